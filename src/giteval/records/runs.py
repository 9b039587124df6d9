"""The first layer of fact: what the agent did."""

from typing import Literal

from pydantic import Field

from giteval.records.base import ERASED, Frozen, Hash, Json, Record, RunId, Scope
from giteval.records.choosing.variants import MatrixPlace, Variant
from giteval.records.pins import SaltedDigest
from giteval.records.replay.marks import Divergence, Replayed, ReplaySource, Times
from giteval.records.replay.traffic import Unrecorded
from giteval.records.settings import LookPlan, Policy

AttemptOutcome = Literal["answered", "agent_error", "infrastructure", "outcome_unknown"]
VALID_OUTCOMES = ("answered", "agent_error")
TraceStatus = Literal["complete", "partial", "missing"]
StepKind = Literal["node", "model", "tool", "retrieval", "note"]


class Code(Frozen):
    commit: str | None = None
    dirty: bool


class Job(Frozen):
    """Marks a run that `giteval ci` made."""

    environment: SaltedDigest
    # Set by `--rerun`. Earlier runs of the same code then no longer stand in for calls.
    is_rerun: Literal[True] | None = None


class Quick(Frozen):
    """Marks a run of the quick loop, which never stands for its suite."""

    # In place of each case's own.
    attempts: int | None = None
    failed: bool = False
    scratch: bool = False

    def __str__(self) -> str:
        flags = {f"--attempts {self.attempts}": self.attempts, "--failed": self.failed, "--scratch": self.scratch}
        return " ".join(flag for flag, is_given in flags.items() if is_given)


class Run(Record):
    kind: Literal["run"] = "run"
    id: RunId
    scope: Scope
    suite: Hash
    # Relative to the store, so that it means the same in every clone.
    suite_file: str
    only_cases: list[str] | None = None
    quick: Quick | None = None
    collection: Hash | None = None
    agent: Hash
    model_overrides: dict[str, str] = {}
    # The roles whose override held a secret, which a resume must be given again.
    masked_roles: list[str] | None = None
    # The one of the suite's `variants` that it is of, and what the command laid over that.
    variant: str | None = None
    param_overrides: dict[str, Json] | None = None
    masked_params: list[str] | None = None
    policy: Policy
    code: Code | None = None
    author: str
    started_at: str
    giteval: str
    resume_of: RunId | None = None
    reuse_of: RunId | None = None
    # Attempts that earlier runs made and that count in this one, by the run that holds them.
    carried: dict[RunId, list[Hash]] = {}
    # The id that a carried attempt's case has here, where that is not the one that it was made under.
    carried_as: dict[Hash, str] | None = None
    job: Job | None = None
    # Set on a variant. It is no result of the suite as that is written.
    matrix: MatrixPlace | None = None
    # Set on a probe that `bisect` made of the commit in `code`. It is no result of the suite.
    bisect: Literal[True] | None = None
    # Set when it goes only until the gate is sure.
    looks: LookPlan | None = None
    replay: ReplaySource | None = None

    @property
    def is_as_written(self) -> bool:
        """Whether it is of the whole suite, with the agent that the file declares."""
        return self.is_in_full and not self.overrides.label

    @property
    def is_in_full(self) -> bool:
        """Of every case and attempt, and made for its own sake."""
        return not (self.only_cases or self.quick or self.matrix or self.bisect)

    @property
    def is_scratch(self) -> bool:
        return bool(self.quick and self.quick.scratch)

    @property
    def attempts_each(self) -> int | None:
        """Where the command set them, and not the suite."""
        return self.quick.attempts if self.quick else None

    @property
    def overrides(self) -> Variant:
        return Variant(self.variant, self.param_overrides or {}, self.model_overrides)

    @property
    def repeatable_overrides(self) -> Variant:
        """Without the values that held a secret."""
        params = {k: v for k, v in self.overrides.params.items() if k not in (self.masked_params or ())}
        models = {k: v for k, v in self.model_overrides.items() if k not in (self.masked_roles or ())}
        return Variant(self.variant, params, models)


class Context(Frozen):
    text: str
    source: str | None = None
    block: str | None = None

    @property
    def reference(self) -> str | None:
        return f"{self.source}#{self.block}" if self.source and self.block else self.source

    @property
    def addresses(self) -> set[str]:
        """Every name that this chunk answers to: its block's and its document's."""
        return {self.reference or "", self.source, self.source.partition("#")[0]} if self.source else set()


class Usage(Frozen):
    input_tokens: int | None = Field(None, ge=0, lt=2**48)
    output_tokens: int | None = Field(None, ge=0, lt=2**48)
    total_tokens: int = Field(ge=0, lt=2**50)
    # Parts of the input and of the output, where any were reported.
    cached_tokens: int | None = Field(None, ge=0, lt=2**48)
    cache_write_tokens: int | None = Field(None, ge=0, lt=2**48)
    reasoning_tokens: int | None = Field(None, ge=0, lt=2**48)


class Failure(Frozen):
    type: str
    message: str
    status: int | None = None
    retry_after: float | None = None
    # A wrong key or an unknown model: no replacement can succeed.
    setup: bool = False
    traceback: str | None = None

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


class TraceStep(Frozen):
    kind: StepKind
    name: str
    # The position, from 0, of the step that this one ran inside.
    parent: int | None = None
    start: float | None = None
    duration: float | None = None
    input: Json = None
    output: Json = None
    error: str | None = None
    usage: Usage | None = None
    cost: float | None = None
    details: dict[str, Json] | None = None


class Trace(Record):
    kind: Literal["trace"] = "trace"
    steps: list[TraceStep]
    stop_reason: str | None = None
    cut: bool = False


class Text(Record):
    """A long text that other records of its folder refer to. They are read with it in place."""

    kind: Literal["text"] = "text"
    # Or its lines.
    text: str | list[str]

    @property
    def whole(self) -> str:
        return ERASED if self.erased else self.text if isinstance(self.text, str) else "\n".join(self.text)


class StepTotal(Frozen):
    count: int
    seconds: float


class ToolCall(Frozen):
    name: str
    # A mapping; the text itself where a model's was malformed; None where only the name is known.
    args: Json = None
    result: Json = None
    error: str | None = None
    # Where it was made at once with earlier calls: how many places back the first of them is.
    at_once_with: int | None = None


# As the name of an unconfirmed call: something was not seen or not understood, so any call may have been made.
ANY_CALL = "*"


class Exchange(Frozen):
    """One turn of a conversation, as it went. It has `user`, or else it resumed an interrupt."""

    user: str | None = None
    resume: Json = None
    # None where the agent failed on this turn.
    answer: str | None = None
    # What the agent stopped to ask. None means that it cannot say; an empty list that it did not stop.
    interrupts: list[Json] | None = None
    tool_calls: list[ToolCall] | None = None
    unconfirmed_calls: list[ToolCall] | None = None
    contexts: list[Context] | None = None
    citations: list[str] | None = None
    latency: float | None = None
    cost: float | None = None
    metadata: dict[str, Json] | None = None


class World(Frozen):
    """What an attempt left in its fixture."""

    state: Json = None


class Attempt(Record):
    """One try at one case. `slot` counts from 1 to N; a replacement has the slot of what it replaces."""

    kind: Literal["attempt"] = "attempt"
    run: RunId
    case: str
    slot: int
    replaces: Hash | None = None
    session_id: str
    started_at: str
    outcome: AttemptOutcome
    error: Failure | None = None
    answer: str | None = None
    # None means that the agent did not say; an empty list that there were none.
    contexts: list[Context] | None = None
    fused_context: str | None = None
    citations: list[str] | None = None
    # The collection's name for each source or citation that the agent gave by another path to the same file.
    source_names: dict[str, str] | None = None
    entities: list[str] | None = None
    tools: list[str] | None = None
    tool_calls: list[ToolCall] | None = None
    # What the model asked for, where nothing shows whether it was done.
    unconfirmed_calls: list[ToolCall] | None = None
    # Of a conversation, `answer` and `interrupts` are the last turn's, and the other fields cover every turn.
    turns: list[Exchange] | None = None
    interrupts: list[Json] | None = None
    world: World | None = None
    latency: float | None = None
    # Seconds until a streamed answer began.
    first_token: float | None = None
    usage: Usage | None = None
    cost: float | None = None
    timings: dict[str, float] | None = None
    counters: dict[str, float] | None = None
    metadata: dict[str, Json] | None = None
    # The models that answered, as they named themselves.
    models: list[str] | None = None
    roles_used: list[str] | None = None
    notes: list[str] | None = None
    trace: Hash | None = None
    trace_status: TraceStatus = "missing"
    # Set under `keep_traces: failures`: the trace is committed only once something needs it.
    trace_optional: bool | None = None
    # Steps by kind and by name. Judging reads these and never the trace, which may be withheld.
    trace_summary: dict[str, int] | None = None
    step_totals: dict[str, StepTotal] | None = None
    trace_id: str | None = None
    traffic: Hash | None = None
    unrecorded: Unrecorded | None = None
    # In a run that replays, every attempt that came to an end has one of these, or both.
    replayed: Replayed | None = None
    divergence: Divergence | None = None
    # The fields in which masking changed something. Never a digest of it: a short secret could be guessed from one.
    masked: list[str] | None = None
    # False where `masked` says nothing, and any field may be masked. It is set on reading, and never stored.
    is_masking_noted: bool = Field(True, exclude=True, repr=False)
    # False where a reasoning block may be in the answer without the suite having asked for that. It is set likewise.
    is_thinking_handled: bool = Field(True, exclude=True, repr=False)

    def own_name(self, reference: str) -> str:
        return (self.source_names or {}).get(reference, reference)

    def addresses_of(self, context: Context) -> set[str]:
        """As the agent gave them, and as the collection has them."""
        if own := (self.source_names or {}).get(context.source or ""):
            return context.addresses | context.model_copy(update={"source": own}).addresses
        return context.addresses

    @property
    def cited(self) -> list[str]:
        """Each citation, under both of its names."""
        return list(dict.fromkeys(name for one in self.citations or () for name in (one, self.own_name(one))))

    @property
    def valid(self) -> bool:
        """Whether it counts in N."""
        return self.outcome in VALID_OUTCOMES

    @property
    def drawn_in(self) -> tuple[str, str]:
        """The runs that really asked for its first reply and for its last."""
        return (self.replayed.first_drawn_in, self.replayed.last_drawn_in) if self.replayed else (self.run, self.run)

    @property
    def is_replayed_whole(self) -> bool:
        return self.drawn_in[1] != self.run

    @property
    def times(self) -> Times:
        if self.replayed:
            return self.replayed.times
        steps = {name: total.seconds for name, total in (self.step_totals or {}).items()}
        turns = [turn.latency for turn in self.turns or ()]
        return Times(latency=self.latency, turns=turns, timings=self.timings, steps=steps)

    @property
    def comparable_latency(self) -> float | None:
        """With the recorded waits of what was replayed."""
        return self.replayed.times.latency if self.replayed else self.latency

    @property
    def paid_cost(self) -> float | None:
        """Without what was replayed. None if that is unknown."""
        return self.replayed.paid if self.replayed else self.cost

    @property
    def budgeted_cost(self) -> float | None:
        """All of its cost, where the part that was paid is unknown."""
        return self.cost if self.paid_cost is None else self.paid_cost

    @property
    def paid_tokens(self) -> int | None:
        saved = self.replayed.tokens if self.replayed else 0
        return max(0, self.usage.total_tokens - (saved or 0)) if self.usage else None


class LiveAttempt(Attempt):
    """A masked attempt in the process that made it. What the agent really said is never stored or shown."""

    unmasked: Attempt = Field(exclude=True, repr=False)


class Seal(Record):
    kind: Literal["seal"] = "seal"
    run: Hash
    attempts: list[Hash]
    complete: bool
    changed_documents: list[str] = []
    author: str
    sealed_at: str
