"""Renders users' templates. Data is only ever a value in a template, never parsed as one."""

from functools import cache
from typing import TYPE_CHECKING

from giteval.records.encoding.codec import as_text

if TYPE_CHECKING:
    from jinja2 import Environment, Template


@cache
def _environment() -> "Environment":
    from jinja2 import StrictUndefined, Undefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    # A template can come out of the store, and so from someone else's branch.
    return ImmutableSandboxedEnvironment(
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Undefined) else as_text(value),
    )


@cache
def template(source: str) -> "Template":
    return _environment().from_string(source)


def evaluate(expression: str, variables: dict[str, object]) -> object:
    """An expression's value, with its type kept."""
    value = _environment().compile_expression(expression, undefined_to_none=False)(**variables)
    # Using an undefined value is what raises the error that names it.
    bool(value)
    return value


@cache
def variables_of(source: str) -> frozenset[str]:
    from jinja2 import meta

    return frozenset(meta.find_undeclared_variables(_environment().parse(source)))
