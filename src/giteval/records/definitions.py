"""Frozen definitions: what was asked, of whom, over which documents, and by which rules."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from giteval.records.base import Frozen, Hash, Input, Json, Record, Scope
from giteval.records.codec import hash_record
from giteval.records.metrics import METRICS
from giteval.records.settings import DEFAULT_MIN, GateSettings, Merge


class Criterion(Record):
    """What must hold. Exactly one of `check`, `judge` (a rubric) and `metric` says how it is decided."""

    FOLDER = "defs/criteria"
    kind: Literal["criterion"] = "criterion"
    id: str
    check: str | None = None
    judge: str | None = None
    metric: str | None = None
    value: Json = None
    min: float | None = None
    ignore_case: bool = False
    red_line: bool = False
    code: Hash | None = None

    @property
    def threshold(self) -> float:
        return DEFAULT_MIN if self.min is None else self.min

    def by_value(self) -> "Criterion":
        """With its default filled in, so that writing the default out changes nothing."""
        return self.model_copy(update={"min": self.threshold})


class Case(Record):
    FOLDER = "defs/cases"
    kind: Literal["case"] = "case"
    id: str
    input: Input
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


class JudgeModel(Frozen):
    name: str
    params: dict[str, Json] = {}
    api_base: str | None = None
    api_key_env: str | None = None


class CustomMetric(Frozen):
    python: str | None = None
    code: Hash | None = None
    rubric: str | None = None
    dimension: str | None = None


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
    custom: dict[str, CustomMetric] = {}


class Suite(Record):
    FOLDER = "defs/suites"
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


class Judge(Record):
    """An LLM judge and how it is called. Prompts hold the text of the templates."""

    FOLDER = "defs/judges"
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

    def models(self) -> list[JudgeModel]:
        return [self.model, self.fallback] if self.fallback else [self.model]


class Document(Frozen):
    hash: Hash | None = None
    title: str | None = None
    blocks: dict[str, Hash] = {}
    error: str | None = None


class Collection(Record):
    """A manifest of what the agent may read. An outside index has a name alone."""

    FOLDER = "defs/collections"
    kind: Literal["collection"] = "collection"
    outside: str | None = None
    documents: dict[str, Document] = {}

    def failed(self) -> dict[str, str]:
        return {name: document.error for name, document in self.documents.items() if document.error}

    def holds(self, reference: str) -> bool:
        name, _, block = reference.rpartition("#")
        return reference in self.documents or (name in self.documents and block in self.documents[name].blocks)

    def changes_to(self, other: "Collection") -> list[str]:
        names = sorted(self.documents.keys() | other.documents.keys())
        return [name for name in names if self.documents.get(name) != other.documents.get(name)]


class Agent(Record):
    """Everything that identifies the agent under test."""

    FOLDER = "defs/agents"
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


@dataclass(frozen=True)
class Definitions:
    """A suite with its references resolved."""

    hash: str
    suite: Suite
    cases: dict[str, Case]
    criteria: dict[str, Criterion]
    judge: Judge | None

    @cached_property
    def case_hashes(self) -> dict[str, str]:
        return dict(zip(self.cases, self.suite.cases, strict=True))

    def criteria_of(self, case_id: str) -> list[Criterion]:
        return [self.criteria[digest] for digest in self.cases[case_id].criteria]

    def is_shared(self, criterion: Criterion) -> bool:
        return any(self.criteria[digest] == criterion for digest in self.suite.criteria)

    def metric_prompt(self, name: str) -> str | None:
        if custom := self.suite.scorecard.custom.get(name):
            return "criterion" if custom.rubric else None
        return METRICS[name].prompt if name in METRICS else None

    def prompt_of(self, criterion: Criterion) -> str | None:
        """The name of the judge's prompt that decides it, if one does."""
        if self.judge is None or criterion.check:
            return None
        if criterion.metric is None:
            return "criterion"
        by_rule = criterion.metric in METRICS and METRICS[criterion.metric].has_rule
        return None if by_rule and self.suite.scorecard.merge == "rule_only" else self.metric_prompt(criterion.metric)

    def runs_user_code(self, subject: Criterion | str) -> bool:
        metric = subject if isinstance(subject, str) else subject.metric
        owner = self.suite.scorecard.custom.get(metric) if metric else subject
        return getattr(owner, "code", None) is not None

    def with_rules(self, *, scorecard: Scorecard | None = None, judge: Judge | None = None) -> "Definitions":
        judge = judge or self.judge
        changes = {"scorecard": scorecard or self.suite.scorecard, "judge": hash_record(judge) if judge else None}
        suite = self.suite.model_copy(update=changes)
        return self if suite == self.suite else replace(self, hash=hash_record(suite), suite=suite, judge=judge)

    def records(self) -> list[Record]:
        """In an order that stores each record before anything points to it."""
        judge = [self.judge] if self.judge else []
        return [*judge, *self.criteria.values(), *self.cases.values(), self.suite]
