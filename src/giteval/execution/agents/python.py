"""`python: file.py:name`: a function, plain or async, or a framework's own agent."""

import inspect
from collections.abc import Callable
from types import ModuleType

from giteval.execution.agents.base import Adapter, AgentDescription, AgentError, Observable
from giteval.execution.agents.frameworks import as_function
from giteval.execution.agents.inventory import describe_module
from giteval.execution.attachments import AttachedFiles
from giteval.execution.session import RunConfig, Session
from giteval.execution.traces.span_listener import collect_spans
from giteval.records.base import Input, Json
from giteval.records.definitions import Agent
from giteval.runtime.usercode.loading import load


def _takes_session(function: Callable[..., object], target: str) -> bool:
    try:
        signature = inspect.signature(function)
    except ValueError:
        return False
    positional = [p for p in signature.parameters.values() if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    # `answer(question, top_k=3)` has a second parameter that is not meant for us.
    wanted = len(positional) > 1 and positional[1].default in (inspect.Parameter.empty, None)
    try:
        signature.bind(*[None] * (1 + wanted))
    except TypeError:
        raise AgentError(f"{target} must take the input, and may take a session; it takes {signature}.") from None
    return wanted


class PythonAgent(Adapter):
    observable = Observable.PROCESS
    tracks_roles = True

    def __init__(self, agent: Agent, config: RunConfig) -> None:
        super().__init__(agent, config)
        target = agent.settings[agent.type]
        function, self._module = self._load(target)
        wrapped = as_function(function)
        self._is_a_frameworks = wrapped is not None
        function = wrapped or function
        if not callable(function):
            hint = " For a graph, write `langgraph:`." if hasattr(function, "get_graph") else ""
            raise AgentError(f"{target} is neither a function nor an Agents SDK or pydantic-ai agent.{hint}")
        self._function: Callable[..., object] = function
        self._takes_session = _takes_session(function, target)
        self._reads_models = self._takes_session and wrapped is None
        self.is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))

    def _load(self, target: str) -> tuple[object, ModuleType]:
        return load(self.config.base, target)

    def given(self, case_input: Input, files: AttachedFiles) -> Json:
        """A framework's own agent hands a chat straight to its model."""
        return files.with_paths(
            files.attachments.with_files_as_parts(case_input) if self._is_a_frameworks else case_input
        )

    def call(self, case_input: Input, session: Session) -> object:
        collect_spans(self._module)
        return self._function(case_input, session) if self._takes_session else self._function(case_input)

    def can_use(self, role: str) -> bool:
        return self.can_use_params()

    def can_use_params(self) -> bool:
        return self._reads_models

    def describe(self) -> AgentDescription:
        return describe_module(self._module)
