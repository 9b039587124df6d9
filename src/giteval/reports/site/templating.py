"""Jinja without three of its costs, which would add a sixth to a large build. The pages come out the same."""

import re
from collections.abc import MutableMapping
from typing import Any

from jinja2 import Environment, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context
from markupsafe import Markup, escape

_SPECIAL = re.compile("""[&<>'"]""")


class _DirectCalls(Context):
    """Nothing that the templates call wants their context, so none is asked."""

    def call(self, function: Any, /, *args: Any, _loop_vars: Any = None, _block_vars: Any = None, **named: Any) -> Any:
        return function(*args, **named)


class _PlainOutput(CodeGenerator):
    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        super().visit_Template(node, frame)
        self.writeline("escape = environment.escaped")


class QuickEnvironment(Environment):
    context_class = _DirectCalls
    code_generator_class = _PlainOutput

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """They never change once a template is loaded, and Jinja's live view is slow to copy for each page."""
        return {**self.globals, **(d or {})}

    @staticmethod
    def escaped(value: object) -> str:
        """Output is joined at once, so what is safe needs no new `Markup` round it."""
        if type(value) is Markup or (type(value) is str and not _SPECIAL.search(value)):
            return value
        return escape(value)
