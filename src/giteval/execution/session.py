"""What an agent may know during one attempt, and where it records its steps."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from types import TracebackType
from typing import Any, TypeVar, get_args

from giteval.execution.attachments import AttachedFiles
from giteval.execution.fields import AttemptFields, TraceFields
from giteval.execution.replay.player import Player
from giteval.execution.task import Task
from giteval.execution.wire.asking import model_path
from giteval.execution.wire.heard import HeardCall
from giteval.records.base import Json
from giteval.records.definitions import Agent, Turn
from giteval.records.runs import Context, Failure, StepKind
from giteval.runtime.background import on_loop
from giteval.runtime.jsonable import JsonCopier
from giteval.runtime.llm.failures import StepBudgetError
from giteval.runtime.llm.prices import Prices

T = TypeVar("T")

MAX_STEPS = 10_000
# Each request repeats the ones before it, and they are held until the agent has answered.
_MAX_REQUEST_BYTES = 256 * 2**20
# How long an abandoned attempt is given to tear its world down.
TEARDOWN_SECONDS = 5.0

_open_step: ContextVar["Step | None"] = ContextVar("giteval_step", default=None)
current_session: ContextVar["Session | None"] = ContextVar("giteval_session", default=None)


@dataclass(frozen=True)
class RunConfig:
    """The pinned configuration that every attempt of a run shares. It holds no gold."""

    base: Path
    models: dict[str, str]
    params: dict[str, Json]
    collection: Path | str | None
    blocks: Sequence[Context]
    timeout: float
    max_steps: int | None
    drop_thinking: bool = True
    prices: Prices = None
    recorded_hosts: Sequence[str] = ()

    def for_agent(self, agent: Agent) -> "RunConfig":
        hosts = agent.settings.get("record", ())
        return replace(
            self, models=agent.models, params=agent.params, drop_thinking=agent.drops_thinking, recorded_hosts=hosts
        )


class _Models(dict[str, str]):
    """Notes which roles the agent looks at, so that a model which it never used can be refused."""

    def __init__(self, models: dict[str, str]) -> None:
        super().__init__(models)
        self.used: set[str] = set()

    def __getitem__(self, role: str) -> str:
        model = super().__getitem__(role)
        self.used.add(role)
        return model

    def get(self, role: str, default: Any = None) -> Any:
        return self[role] if role in self else default  # noqa: SIM401

    def __iter__(self) -> Iterator[str]:
        # Defining this makes `dict(models)` and `**models` go through `__getitem__`.
        return super().__iter__()

    def items(self) -> Any:
        return {role: self[role] for role in self}.items()

    def values(self) -> Any:
        return {role: self[role] for role in self}.values()


class Witness(Enum):
    """Who told of a step."""

    AGENT = auto()
    CALLBACKS = auto()
    SPANS = auto()
    WIRE = auto()


@dataclass
class Step:
    """One step of a trace. Used in a `with`, it is timed, and steps made inside become its children."""

    kind: StepKind
    name: str
    input: Json = None
    output: Json = None
    error: str | None = None
    usage: Json = None
    cost: float | None = None
    details: dict[str, Json] = field(default_factory=dict)
    parent: "Step | None" = field(default=None, repr=False)
    began: float | None = field(default=None, repr=False)
    duration: float | None = None
    is_open: bool = field(default=False, repr=False)
    # The rest serves to put the trace together, and is not stored.
    witness: Witness = field(default=Witness.AGENT, repr=False)
    library: str | None = field(default=None, repr=False)
    provider: Json = field(default=None, repr=False)
    reply_id: Json = field(default=None, repr=False)
    call_id: Json = field(default=None, repr=False)
    failure: Failure | None = field(default=None, repr=False)

    def __enter__(self) -> "Step":
        self.is_open = True
        self._token = _open_step.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        _open_step.reset(self._token)
        self.close(error)

    def close(self, error: BaseException | None = None) -> None:
        self.is_open = False
        self.duration = time.perf_counter() - (self.began or 0)
        self.error = f"{type(error).__name__}: {error}" if error else self.error


class Session:
    """The optional second parameter of a Python agent. Each attempt gets a new one."""

    def __init__(self, session_id: str, config: RunConfig, task: Task | None = None) -> None:
        self.id = session_id
        self.models: dict[str, str] = _Models(config.models)
        self.params = deepcopy(config.params) if config.params else {}
        self.collection = config.collection
        self.blocks = config.blocks
        self.world: Any = None
        self._recording = Recording(config, task or Task(""))

    @property
    def attachments(self) -> list[Path]:
        """The files of the case's attachments, inline ones too. A copy lasts as long as the attempt."""
        recording = self._recording
        return list(map(recording.files.path_of, recording.task.attachments.records))

    def step(
        self,
        kind: StepKind,
        name: str,
        *,
        input: object = None,
        output: object = None,
        usage: object = None,
        cost: float | None = None,
        **details: object,
    ) -> Step:
        """Records a step: `model`, `tool`, `retrieval`, `node` or `note`."""
        if kind not in get_args(StepKind):
            raise ValueError(f"a step's kind is one of {', '.join(get_args(StepKind))}, not {kind!r}")
        recording = self._recording
        recording.count_step(kind)
        # Copied now: an agent often goes on changing the list of messages that it passed.
        copy = recording.copier.copy
        step = Step(kind, str(name), copy(input), copy(output), usage=usage, cost=cost, details=copy(details))
        step.parent = _open_step.get()
        step.began = time.perf_counter()
        return recording.add(step)


class Recording:
    """All that giteval tracks during one attempt. The agent sees only the `Session`."""

    def __init__(self, config: RunConfig, task: Task) -> None:
        self.config = config
        self.task = task
        self.files = AttachedFiles(task.attachments)
        # The turn under way, in a conversation.
        self.turn: Turn | None = None
        # What an adapter keeps from one turn to the next, such as a graph with its thread.
        self.kept: Any = None
        # Fields of the attempt that the adapter measures itself, such as the time to the first token.
        self.observed: AttemptFields = {}
        self.notes: list[str] = []
        self.began = time.perf_counter()
        self.steps: list[Step] = []
        self.copier = JsonCopier()
        self.has_gaps = False
        # OpenTelemetry spans that have ended, and the ids of those that have not.
        self.spans: list[Json] = []
        self.open_spans: set[int] = set()
        # Requests that may be to a model, and the models that such requests have named in any turn.
        self.heard: list[HeardCall] = []
        self.models_asked: set[str] = set()
        self.player = Player(task.script)
        # A call to a model went unseen, so the cost is unknown.
        self.has_unseen_calls = False
        # Calls that a model asked for in an earlier turn, and whose results may yet come.
        self.open_asks: list[Any] = []
        # Tools that leave a step whenever they run.
        self.traced_tools: set[str] = set()
        # The ids of calls that ran no tool: one that was denied, or a model's way to give structured output.
        self.not_calls: set[str] = set()
        self.stop_reason: str | None = None
        # The turns that were answered.
        self.played: list[tuple[Turn, AttemptFields, TraceFields | None]] = []
        # What a simulated user spent. It counts against budgets, but is not the agent's.
        self.user_cost = 0.0
        self.user_tokens = 0
        self.is_calling = self.is_abandoned = False
        self.on_abandon: list[Callable[[], object]] = []
        # Called with the agent's exception, while its world still stands.
        self.on_error: Callable[[BaseException], object] = lambda error: None
        # Teardowns under way, for which the driver waits a short time before it returns.
        self.teardowns: list[Future[Any]] = []
        self._steps_left = config.max_steps
        self._heard_bytes = 0

    def end_turn(self, fields: AttemptFields, trace: TraceFields | None) -> None:
        """The next turn's fields come from its own steps alone."""
        assert self.turn is not None
        self.played.append((self.turn, fields, trace))
        self.turn = self.stop_reason = None
        self.steps, self.spans, self.heard, self.observed, self._heard_bytes = [], [], [], {}, 0

    def note_gap(self, note: str) -> None:
        """Something went unseen or was not understood."""
        self.has_gaps = True
        self.notes.append(note)

    def note_stray(self, note: str) -> None:
        self.player.tape.has_stray = True
        self.note_unseen_call(note)

    def note_unseen_call(self, note: str) -> None:
        if not self.has_unseen_calls:
            self.has_unseen_calls = True
            self.add(Step("note", "unseen call", output=note, began=time.perf_counter(), witness=Witness.WIRE))
        self.note_gap(note)

    def hear(self, call: HeardCall) -> HeardCall | None:
        call.turn = len(self.played)
        self.player.take(call)
        if not model_path(call.method, call.path):
            return call
        self._heard_bytes += len(call.body or "")
        if len(self.heard) >= MAX_STEPS or self._heard_bytes > _MAX_REQUEST_BYTES:
            self.copier.cut = self.has_unseen_calls = True
            return None
        self.heard.append(call)
        return call

    def abandon(self) -> None:
        self.is_abandoned = True
        for release in list(self.on_abandon):
            release()

    def when_abandoned(self, release: Callable[[], object]) -> None:
        """`release` may be called twice."""
        self.on_abandon.append(release)
        if self.is_abandoned:
            release()

    def wait_for(self, awaitable: Awaitable[T]) -> T:
        """Awaits it on the loop, from a thread. It is cancelled with the attempt."""
        future = on_loop(awaitable)
        self.when_abandoned(future.cancel)
        try:
            return future.result()
        finally:
            future.cancel()

    def count_step(self, kind: str) -> None:
        if self._steps_left is not None and kind in ("model", "tool", "retrieval"):
            if not self._steps_left:
                raise StepBudgetError("the attempt took more steps than `policy.max_steps`")
            self._steps_left -= 1

    def add(self, step: Step) -> Step:
        if len(self.steps) < MAX_STEPS:
            self.steps.append(step)
        else:
            self.copier.cut = True
        return step


def open_step() -> Step | None:
    return _open_step.get()


def recording_of(session: Session) -> Recording:
    return session._recording


def roles_read(session: Session) -> set[str]:
    return set(getattr(session.models, "used", session.models))
