"""What the driver needs from any kind of agent."""

import asyncio
import inspect
import time
from concurrent.futures import Future
from copy import deepcopy

from giteval.execution.recording import Call
from giteval.execution.results import Result, answered, failed
from giteval.execution.session import Session, Setting, current_session, roles_used
from giteval.records.base import Input, Json
from giteval.records.definitions import Agent
from giteval.runtime.background import in_thread, on_loop


class AgentError(Exception):
    """The agent cannot be run. The message says why; the caller knows where it was declared."""


class Adapter:
    """Building one imports and checks the agent, but never calls it."""

    is_async = False
    # Whether we can see which model roles the agent looks at.
    tracks_roles = False
    # The most calls that it can have under way, whatever the policy allows.
    capacity: int | None = None

    def __init__(self, agent: Agent, setting: Setting) -> None:
        self.agent = agent
        self.setting = setting

    def call(self, case_input: Input, session: Session) -> object:
        """A reply, or an awaitable of one."""
        raise NotImplementedError

    def describe(self) -> dict[str, Json]:
        """What only the loaded agent can tell of itself: prompts, graph, tools and clients."""
        return {}

    def check_input(self, case_input: Input) -> None:
        """Raises `AgentError` for an input that this agent could not be given."""

    def can_answer(self, case: str, slot: int) -> bool:
        return True

    def can_use(self, role: str) -> bool:
        """False when it is certain, before any call, that this role's model cannot reach the agent."""
        return True

    def prepare(self) -> None:
        """Slow set-up, done before any deadline starts."""

    def close(self) -> None:
        """Frees what `prepare` took."""

    def start(self, call: Call, case_input: Input, session: Session) -> Future[Result]:
        # An agent that edits its input must not change the next attempt's.
        own_input = deepcopy(case_input)
        if self.is_async:
            return on_loop(self._perform_async(own_input, session))
        return in_thread(lambda: self.perform(own_input, session))

    def perform(self, case_input: Input, session: Session) -> Result:
        current_session.set(session)
        began = time.perf_counter()
        try:
            value = self.call(case_input, session)
            value = on_loop(value).result() if inspect.isawaitable(value) else value
        except BaseException as error:
            return self._noted(failed(session, error, _since(began)), session)
        return self._noted(answered(session, value, _since(began)), session)

    async def _perform_async(self, case_input: Input, session: Session) -> Result:
        current_session.set(session)
        began = time.perf_counter()
        try:
            value = await self.call(case_input, session)  # type: ignore[misc]
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
                raise
            return self._noted(failed(session, error, _since(began)), session)
        return self._noted(answered(session, value, _since(began)), session)

    def _noted(self, result: Result, session: Session) -> Result:
        if self.tracks_roles and self.setting.models:
            result.fields["roles_used"] = roles_used(session)
        return result


def _since(began: float) -> float:
    return round(time.perf_counter() - began, 6)
