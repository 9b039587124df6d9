"""Frozen definitions: what was asked, of whom, over which documents, and by which rules."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from giteval.records.agent_kinds import AGENT_KINDS, AgentKind
from giteval.records.base import Frozen, Hash, Input, Json, Record, Scope
from giteval.records.encoding.attachments import Attachment, Finder
from giteval.records.encoding.formats import hash_record
from giteval.records.metrics import LOCAL_METRIC, METRICS
from giteval.records.settings import DEFAULT_MIN, GateSettings, Merge, Price, Scale, scale_from

ToolMatch = Literal["includes", "in_order", "any_order", "exact"]


def rubric_prompt(scale: tuple[float, float] | None) -> str:
    """The name of the judge's prompt for a rubric."""
    return "scaled" if scale else "criterion"


class Criterion(Record):
    """What must hold. Exactly one of `check`, `judge` (a rubric) and `metric` says how it is decided."""

    kind: Literal["criterion"] = "criterion"
    id: str
    check: str | None = None
    judge: str | None = None
    metric: str | None = None
    value: Json = None
    min: float | None = None
    # Of its scores and its `min`, if not 0 to 1. A metric's criterion has that metric's.
    scale: tuple[float, float] | None = None
    ignore_case: bool = False
    tolerance: float | None = None
    exact: Literal[True] | None = None
    partial: Literal[True] | None = None
    unordered: Literal[True] | None = None
    all: Literal[True] | None = None
    # None leaves it open whether 04/03 is in March or in April.
    day_first: bool | None = None
    match: ToolMatch | None = None
    of: Literal["world"] | None = None
    # What a judge is shown besides the answer.
    sees: list[Literal["tool_calls", "world"]] | None = None
    # The turn of a conversation that it is about, from 1.
    turn: int | None = None
    red_line: bool = False
    code: Hash | None = None
    # By module, a hash of the other code that the function uses.
    modules: dict[str, Hash] | None = None
    # Format 2 has this instead: the modules, and the data files that the code names. Format 1 has neither.
    uses: dict[str, Hash] | None = None
    # The fields in which masking changed something.
    masked: list[str] | None = None

    @property
    def threshold(self) -> float:
        return scale_from(self.scale).at(DEFAULT_MIN) if self.min is None else self.min


class JudgeModel(Frozen):
    name: str
    params: dict[str, Json] = {}
    api_base: str | None = None
    api_key_env: str | None = None
    # With no `api_base`, which server the environment chose. Formats 1 and 2 did not record it.
    server: str | None = None


class Turn(Frozen):
    """What the user says, or, without `user`, the value that resumes an interrupt."""

    user: str | None = None
    resume: Json = None


class SimulatedUser(Frozen):
    model: JudgeModel
    goal: str
    max_turns: int
    # The text of its instructions.
    prompt: str


class Case(Record):
    kind: Literal["case"] = "case"
    id: str
    # Of a conversation: the user's messages in `turns`, or else the simulated user's goal.
    input: Input
    # By the label that stands for it in `input`, how each attachment was written.
    attachments: dict[str, str] | None = None
    turns: list[Turn] | None = None
    # Goes on after any `turns`.
    simulated_user: SimulatedUser | None = None
    fixture: str | None = None
    setup: Json = None
    # A graph's `runtime.context`, over the agent's.
    context: dict[str, Json] | None = None
    # Each is {name, args}, or a list of those that may come in any order. An empty list expects no call.
    expected_tools: list[dict[str, Json] | list[dict[str, Json]]] | None = None
    # None means that there is no gold answer; [""] that the right answer is empty.
    expected: list[str] | None = None
    sources: dict[str, float] = {}
    entities: list[str] = []
    aliases: dict[str, list[str]] = {}
    multi_hop: bool = False
    tags: list[str] = []
    metadata: dict[str, Json] = {}
    attempts: int
    passes: int
    criteria: list[Hash]
    # The fields in which masking changed something.
    masked: list[str] | None = None

    @property
    def is_conversation(self) -> bool:
        return bool(self.turns or self.simulated_user)


class WrittenCase(Case):
    """A case before masking, which is never stored, with those of its criteria that masking changes."""

    unmasked_criteria: dict[str, Criterion]


class CustomMetric(Frozen):
    python: str | None = None
    code: Hash | None = None
    modules: dict[str, Hash] | None = None
    uses: dict[str, Hash] | None = None
    rubric: str | None = None
    dimension: str | None = None
    scale: tuple[float, float] | None = None


class LocalJudge(Frozen):
    """An NLI model on the CPU, which decides `LOCAL_METRIC` in the place of any LLM judge."""

    # Its name on the hub, or None for a folder.
    model: str | None = None
    # The hub's commit, or a digest of the folder's files.
    revision: str
    # The branch or tag that named the commit.
    ref: str | None = None
    recipe: int
    # From the suite file. An absolute path is not stored.
    folder: str | None = None

    @property
    def name(self) -> str:
        return f"local:{self.model or 'folder'}"


class Scorecard(Frozen):
    metrics: list[str] = []
    merge: Merge = "max"
    top_k: int = 15
    weights: dict[str, float] = {"A": 0.40, "B": 0.35, "C": 0.25, "D": 0}
    limits: dict[str, float] = {
        "stage2": 30,
        "stage3": 60,
        "stage4": 40,
        "latency": 90,
        "neo4j_queries": 20,
        "pg_queries": 15,
    }
    metric_attempts: int | None = None
    # The node or tool that feeds each timing and counter.
    timings: dict[str, str] = {}
    counters: dict[str, str] = {}
    embedding: JudgeModel | None = None
    local_judge: LocalJudge | None = None
    custom: dict[str, CustomMetric] = {}

    def scale_of(self, metric: str) -> Scale:
        return scale_from(self.custom[metric].scale if metric in self.custom else None)


class Suite(Record):
    kind: Literal["suite"] = "suite"
    name: Scope
    description: str | None = None
    cases: list[Hash]
    # The criteria that the suite gives to every case. Each case lists them too.
    criteria: list[Hash] = []
    judge: Hash | None = None
    scorecard: Scorecard = Scorecard()
    gate: GateSettings = GateSettings()
    trace_url: str | None = None
    redact: list[str] = []
    # The names of the agent's variables that hold credentials, where its own record does not show them.
    secret_variables: list[str] | None = None
    keep_personal: Literal[True] | None = None
    mask_names: Literal[True] | None = None
    prices: dict[str, Price] | None = None


class Judge(Record):
    """An LLM judge and how it is called. Prompts hold the text of the templates."""

    kind: Literal["judge"] = "judge"
    model: JudgeModel
    fallback: JudgeModel | None = None
    prompts: dict[str, str]
    rounds: int | None = None
    iqr_threshold: float
    context_chars: int
    concurrency: int
    timeout: float
    queue_timeout: float
    retries: int
    backoff: float
    jitter: float
    max_cost: float | None = None
    max_tokens: int | None = None

    def models(self) -> list[JudgeModel]:
        return [self.model, self.fallback] if self.fallback else [self.model]


def is_lock_file(name: str) -> bool:
    """Office keeps one beside each file that is open. It is no document, though older records list it."""
    return name.rpartition("/")[2].startswith("~$")


class Document(Frozen):
    hash: Hash | None = None
    title: str | None = None
    blocks: dict[str, Hash] = {}
    error: str | None = None

    def is_same_as(self, other: "Document | None") -> bool:
        """A file is the same however it was read and split, and its title comes with the split."""
        if other and self.hash and self.hash == other.hash and (self.blocks, self.error) != (other.blocks, other.error):
            return True
        return self == other


class Collection(Record):
    """A manifest of what the agent may read. An outside index has a name alone."""

    kind: Literal["collection"] = "collection"
    outside: str | None = None
    documents: dict[str, Document] = {}

    def failed(self) -> dict[str, str]:
        return {name: document.error for name, document in self.documents.items() if document.error}

    def holds(self, reference: str) -> bool:
        name, _, block = reference.rpartition("#")
        return reference in self.documents or (name in self.documents and block in self.documents[name].blocks)

    def changes_to(self, other: "Collection") -> list[str]:
        names = sorted(name for name in self.documents.keys() | other.documents.keys() if not is_lock_file(name))
        ours, theirs = self.documents, other.documents
        return [name for name in names if name not in ours or not ours[name].is_same_as(theirs.get(name))]


class Agent(Record):
    """Everything that identifies the agent under test."""

    kind: Literal["agent"] = "agent"
    type: str
    settings: dict[str, Json]
    models: dict[str, str] = {}
    params: dict[str, Json] = {}
    pins: dict[str, Hash] = {}
    prompts: dict[str, str] = {}
    graph: dict[str, Json] | None = None
    tools: dict[str, Json] = {}
    clients: dict[str, Json] = {}

    @property
    def traits(self) -> AgentKind:
        """A kind that this release does not know is taken to have none."""
        return AGENT_KINDS.get(self.type, AgentKind())

    @property
    def drops_thinking(self) -> bool:
        return self.settings.get("drop_thinking") is not False

    @property
    def is_heard(self) -> bool:
        """Whether its requests to models pass through giteval."""
        capture = self.settings.get("capture")
        return self.traits.is_one_model_call or capture == "proxy" or (self.traits.is_imported and capture != "off")


@dataclass(frozen=True)
class Definitions:
    """A suite with its references resolved."""

    hash: str
    suite: Suite
    cases: dict[str, Case]
    criteria: dict[str, Criterion]
    judge: Judge | None
    # It reads a stored attachment only when that is asked for.
    attachment: Finder = field(default=dict[str, Attachment]().__getitem__, compare=False, repr=False)

    @cached_property
    def case_hashes(self) -> dict[str, str]:
        return dict(zip(self.cases, self.suite.cases, strict=True))

    def criteria_of(self, case_id: str) -> list[Criterion]:
        return [self.criteria[digest] for digest in self.cases[case_id].criteria]

    def local_judge_of(self, metric: str | None) -> LocalJudge | None:
        return self.suite.scorecard.local_judge if metric == LOCAL_METRIC else None

    def is_judged(self, criterion: Criterion) -> bool:
        """Whether a judge of either kind decides it."""
        return bool(self.local_judge_of(criterion.metric) or self.prompt_of(criterion))

    def metric_rubric(self, criterion: Criterion) -> str | None:
        custom = self.suite.scorecard.custom.get(criterion.metric or "")
        return custom.rubric if custom else None

    def metric_prompt(self, name: str) -> str | None:
        if self.local_judge_of(name):
            return None
        if custom := self.suite.scorecard.custom.get(name):
            return rubric_prompt(custom.scale) if custom.rubric else None
        return METRICS[name].prompt if name in METRICS else None

    def prompt_of(self, criterion: Criterion) -> str | None:
        """The name of the judge's prompt that decides it, if one does."""
        if self.judge is None or criterion.check:
            return None
        if criterion.metric is None:
            return rubric_prompt(criterion.scale)
        by_rule = criterion.metric in METRICS and METRICS[criterion.metric].has_rule
        return None if by_rule and self.suite.scorecard.merge == "rule_only" else self.metric_prompt(criterion.metric)

    def runs_user_code(self, subject: Criterion | str) -> bool:
        metric = subject if isinstance(subject, str) else subject.metric
        owner = self.suite.scorecard.custom.get(metric) if metric else subject
        return getattr(owner, "code", None) is not None

    def with_rules(self, *, scorecard: Scorecard | None = None, judge: Judge | None = None) -> "Definitions":
        changes = {
            "scorecard": scorecard or self.suite.scorecard,
            "judge": hash_record(judge) if judge else self.suite.judge,
        }
        suite = self.suite.model_copy(update=changes)
        if suite == self.suite:
            return self
        return replace(self, hash=hash_record(suite), suite=suite, judge=judge or self.judge)

    def records(self) -> dict[str, Record]:
        """But for the attachments. By hash, in an order that stores each before anything points to it."""
        judge = {self.suite.judge: self.judge} if self.suite.judge and self.judge else {}
        cases = dict(zip(self.suite.cases, self.cases.values(), strict=True))
        return {**judge, **self.criteria, **cases, self.hash: self.suite}
