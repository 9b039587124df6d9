"""What the driver needs from any kind of agent."""

import asyncio
import inspect
import os
import time
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from giteval.execution.attachments import AttachedFiles
from giteval.execution.attempt_records import Call
from giteval.execution.conversation import converse
from giteval.execution.results import CallResult, answered, failed
from giteval.execution.roles import roles_used
from giteval.execution.session import RunConfig, Session, current_session, recording_of
from giteval.execution.task import Task
from giteval.execution.wire.listening import listening
from giteval.execution.wire.taps import install_taps, remove_taps
from giteval.execution.world import Fixture, in_world
from giteval.records.agent_kinds import kinds_that
from giteval.records.base import Input, Json
from giteval.records.definitions import Agent
from giteval.runtime.background import in_thread, on_loop
from giteval.runtime.llm.caches import bypassing_caches
from giteval.runtime.llm.client import warm_litellm
from giteval.runtime.usercode.footprint import Footprint, is_own_work
from giteval.runtime.usercode.loading import CodeError


class AgentError(Exception):
    """The agent cannot be run. The message says why; the caller knows where it was declared."""


@dataclass(frozen=True)
class AgentDescription:
    """The parts of an agent's record that are known only once it is loaded."""

    prompts: dict[str, str] = field(default_factory=dict)
    graph: dict[str, Json] | None = None
    tools: dict[str, Json] = field(default_factory=dict)
    clients: dict[str, Json] = field(default_factory=dict)

    @classmethod
    def of(cls, agent: Agent) -> "AgentDescription":
        return cls(agent.prompts, agent.graph, agent.tools, agent.clients)

    def added_to(self, agent: Agent) -> Agent:
        return agent.model_copy(update=vars(self))


class Observable(Enum):
    """What giteval can see of what an agent depends on."""

    # It is not even started from this checkout, so the same files do not mean the same agent.
    NOTHING = auto()
    # It is started here, but runs in other processes, so any file may be part of it.
    CHECKOUT = auto()
    # It runs in this process, where each file that it opens or imports is seen.
    PROCESS = auto()


class Adapter:
    """Calls one kind of agent. Building an adapter imports and checks the agent, but never calls it."""

    observable = Observable.NOTHING
    is_async = False
    # Whether we can see which model roles the agent looks at.
    tracks_roles = False
    # The most calls that it can have under way, whatever the policy allows.
    capacity: int | None = None

    def __init__(self, agent: Agent, config: RunConfig) -> None:
        self.agent = agent
        self.config = config
        # Set for an agent that is Python code of the project: what it has been seen to touch.
        self.footprint: Footprint | None = None
        # The file of its function or graph.
        self.entry_file: Path | None = None
        self._fixtures: dict[str, Fixture] = {}
        self._is_tapped = agent.traits.is_imported and agent.is_heard

    def call(self, case_input: Input, session: Session) -> object:
        """A reply, or an awaitable of one."""
        raise NotImplementedError

    def given(self, case_input: Input, files: AttachedFiles) -> Json:
        """The input for `call`, made from one with labels for its attachments."""
        return files.with_paths(case_input)

    def describe(self) -> AgentDescription:
        return AgentDescription()

    def check_input(self, case_input: Input) -> None:
        """Raises `AgentError` for an input that this agent could not be given."""

    def check_context(self, context: dict[str, Json] | None) -> None:
        """Raises `AgentError` where a case's `context`, with the agent's own, does not fit the agent."""

    def check_task(self, case: str, task: Task) -> None:
        """Raises `AgentError` for turns, a simulated user or a fixture that this agent cannot take."""
        if not self.agent.traits.can_interrupt and any(turn.user is None for turn in task.turns or ()):
            able = "` or `".join(kinds_that(lambda kind: kind.can_interrupt))
            raise AgentError(f"only a `{able}` agent can be interrupted, so no turn can `resume`. Write `user`.")
        user = task.simulated_user
        if user and (name := user.model.api_key_env) and not os.environ.get(name):
            raise AgentError(f"the simulated user's environment variable {name} is not set. Export it.")
        self._fixture(task)

    def _fixture(self, task: Task) -> Fixture | None:
        if task.fixture and task.fixture not in self._fixtures:
            try:
                self._fixtures[task.fixture] = Fixture(self.config.base, task.fixture)
            except CodeError as error:
                raise AgentError(f"fixture: {error}") from None
        return self._fixtures.get(task.fixture or "")

    def prepare_for(self, task: Task) -> None:
        """Like `prepare`, for the fixture and the simulated user of one case."""
        self._fixture(task)
        if task.simulated_user:
            warm_litellm()

    def can_answer(self, case: str, slot: int) -> bool:
        return True

    def can_use(self, role: str) -> bool:
        """False when it is certain, before any call, that this role's model cannot reach the agent."""
        return True

    def can_use_params(self) -> bool:
        """The same, of its `params`."""
        return True

    def prepare(self) -> None:
        """Slow set-up, done before any deadline starts."""
        if self._is_tapped:
            install_taps(self)

    def close(self) -> None:
        """Frees what `prepare` took."""
        remove_taps(self)

    def _listening(self, session: Session) -> AbstractContextManager[None]:
        return listening(recording_of(session)) if self._is_tapped else nullcontext()

    def start(self, call: Call, session: Session) -> Future[CallResult]:
        task = recording_of(session).task
        # A thread for each call would cost an async agent a sixth more CPU time. Conversations, fixtures and
        # attachments do get one, so that neither a synchronous fixture nor a large file blocks the event loop.
        if self.is_async and not (task.is_conversation or task.fixture or task.attachments):
            return on_loop(self._perform_async(_own_input(task), session))
        return in_thread(lambda: self.perform(session))

    def perform(self, session: Session) -> CallResult:
        current_session.set(session)
        is_own_work.set(False)
        task = recording_of(session).task

        def play() -> CallResult:
            if task.is_conversation:
                return converse(session, lambda messages: self._ask(messages, session))
            return self._ask(_own_input(task), session)

        fixture = self._fixture(task)
        return self._with_session_facts(in_world(fixture, session, play) if fixture else play(), session)

    def _ask(self, case_input: Input, session: Session) -> CallResult:
        recording = recording_of(session)
        case_input = self.given(case_input, recording.files) if recording.task.attachments else case_input
        began = time.perf_counter()
        try:
            recording.is_calling = True
            if recording.is_abandoned:
                raise TimeoutError("the attempt was abandoned")
            with bypassing_caches(recording.notes), self._listening(session):
                value = self.call(case_input, session)
                value = recording.wait_for(value) if inspect.isawaitable(value) else value
        except BaseException as error:
            latency = _since(began)
            recording.on_error(error)
            return failed(session, error, latency)
        finally:
            recording.is_calling = False
        return answered(session, value, _since(began))

    async def _perform_async(self, case_input: Input, session: Session) -> CallResult:
        current_session.set(session)
        is_own_work.set(False)
        began = time.perf_counter()
        try:
            with bypassing_caches(recording_of(session).notes), self._listening(session):
                value = await self.call(case_input, session)  # type: ignore[misc]
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
                raise
            return self._with_session_facts(failed(session, error, _since(began)), session)
        return self._with_session_facts(answered(session, value, _since(began)), session)

    def _with_session_facts(self, result: CallResult, session: Session) -> CallResult:
        if self.config.models and (used := roles_used(session, is_watched=self.tracks_roles)) is not None:
            result.fields["roles_used"] = used
        recording = recording_of(session)
        for note in dict.fromkeys(recording.notes):
            result.add_note(note)
        result.take_rest_of(recording)
        recording.files.remove_copies()
        return result


def _own_input(task: Task) -> Input:
    """An agent that edits its input must change neither the next attempt's, nor what its reply is read against."""
    return deepcopy(task.input)


def _since(began: float) -> float:
    return round(time.perf_counter() - began, 6)
