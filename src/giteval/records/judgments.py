"""The second layer of fact: what one set of rules made of a run."""

from typing import Literal, NamedTuple

from giteval.records.base import Frozen, Hash, Json, Record, RunId, Scope
from giteval.records.replay.marks import ReplayCounts
from giteval.records.runs import Usage
from giteval.records.settings import GateSettings, Policy

Verdict = Literal["pass", "fail", "pending"]
CaseVerdict = Literal["pass", "fail", "pending", "incomplete", "short"]
Action = Literal["run", "resume", "seal", "judge", "review", "join"]


class JudgeCall(Record):
    """One round of one question to an LLM judge, stored as it arrives."""

    kind: Literal["call"] = "call"
    # Identifies the question: the judge's first-choice model, its parameters and the rendered prompt.
    request: Hash
    round: int
    # The model that really answered, as the suite names it and as its provider does.
    model: str
    provider_model: str | None = None
    # Of the models that were tried, in order. None where the release that made the call did not record them.
    addresses: list[str] | None = None
    params: dict[str, Json] = {}
    messages: list[dict[str, str]]
    reply: str | None = None
    finish_reason: str | None = None
    error: str | None = None
    requests: int
    usage: Usage | None = None
    cost: float | None = None
    # Seconds, with any retries.
    latency: float | None = None
    # The revision in force at the time. A call that no revision follows was left by a crash.
    after: Hash | None = None
    asked_at: str


class Round(Frozen):
    call: Hash
    model: str
    score: float | None = None
    reason: str


class Track(Frozen):
    state: Literal["scored", "pending", "not_applicable"]
    score: float | None = None
    reason: str
    evidence: dict[str, Json] | None = None
    # The embedding call that a rule track needed.
    call: Hash | None = None


class Review(Frozen):
    """Who overruled what. `attempt` and `overrules` are found through `run`."""

    author: str
    reviewed_at: str
    run: RunId
    attempt: Hash
    overrules: Hash | None = None
    # Of one that was imported: the revision that its sheet was exported from.
    sheet: str | None = None


class MaskedView(Frozen):
    """How a model was shown a masked sample, so that it can be asked again when the real text is gone."""

    # Those that differ from the stored ones, because secrets behind equal masks were numbered.
    fields: dict[str, Json] = {}
    # How many samples of the run looked the same before it, with other secrets behind the masks.
    lookalike: int = 0


class Judgment(Record):
    """A grade or a person's ruling as it is stored, on a criterion or on a metric."""

    kind: Literal["judgment"] = "judgment"
    criterion: Hash | None = None
    metric: str | None = None
    # A digest of all that the judgment could depend on, by which equal inputs are recognised.
    input: Hash | None = None
    by: Literal["checker", "judge", "person"]
    version: str
    verdict: Literal["pass", "fail", "pending", "scored", "not_applicable"]
    score: float | None = None
    reason: str
    model: str | None = None
    rounds: list[Round] | None = None
    iqr: float | None = None
    tracks: dict[str, Track] | None = None
    warnings: list[str] | None = None
    review: Review | None = None
    view: MaskedView | None = None

    def calls(self) -> list[str]:
        embeddings = [track.call for track in (self.tracks or {}).values() if track.call]
        return [round_.call for round_ in self.rounds or ()] + embeddings


class Decision(NamedTuple):
    """The part of a judgment that aggregation reads."""

    verdict: str
    score: float | None = None
    # The judgment's hash, if a judge made it.
    opinion: str | None = None


class Tally(Frozen):
    passes: int = 0
    fails: int = 0
    pending: int = 0
    # The mean over the `scored` judgments that have a score.
    score: float | None = None
    scored: int = 0


class Mean(Frozen):
    """A mean with the counts that it covers and lacks."""

    mean: float | None = None
    scored: int = 0
    pending: int = 0
    not_applicable: int = 0
    # Set on a dimension or `overall` that lacks one of its parts.
    partial: bool | None = None


class TrackMeans(Frozen):
    rule: Mean
    llm: Mean
    apart: int


# The number of independent values, their mean, and the sum of their squared distances from it.
Moments = tuple[int, float, float]


class CaseFigures(Frozen):
    """Over a case's valid attempts. A cost or a time that an answered one does not report is left out."""

    cost: Moments | None = None
    tokens: Moments | None = None
    model_calls: Moments | None = None
    # Of the logarithm of the seconds.
    latency: Moments | None = None
    criteria: dict[str, Moments] | None = None
    metrics: dict[str, Moments] | None = None


class CaseResult(Frozen):
    id: str
    verdict: CaseVerdict
    n: int
    k: int
    passes: int
    valid: int
    pending: int
    violations: int
    errors: int
    infra_failures: int
    unknown: int
    criteria: dict[str, Tally]
    metrics: dict[str, Mean] = {}
    # Every attempt, valid or not, by slot and then in the order of the tries.
    attempts: list[Hash]
    # Only in a run that stopped once it was sure. A mark for each slot that was needed: + passed, - failed, ? neither.
    course: str | None = None
    figures: CaseFigures | None = None

    @property
    def due(self) -> int:
        """The attempts that it should have: N, less those that were never needed."""
        return self.n if self.course is None else len(self.course)

    @property
    def spared(self) -> int:
        return self.n - self.due

    @property
    def missing(self) -> int:
        return self.due - self.valid

    @property
    def fails(self) -> int:
        return self.valid - self.passes - self.pending

    @property
    def undecided(self) -> int:
        """The attempts that may yet pass or fail."""
        return self.pending + self.missing

    @property
    def has_pending_criterion(self) -> bool:
        """On some attempt, whatever the verdict."""
        return any(tally.pending for tally in self.criteria.values())


class Spend(Frozen):
    """What some calls took. Sums cover the calls that said; `priced` of `calls` had a cost."""

    calls: int = 0
    priced: int = 0
    cost: float | None = None
    tokens: int | None = None
    latency: dict[str, float] = {}
    # The models that answered an agent.
    models: list[str] | None = None
    replay: ReplayCounts | None = None

    @property
    def comparable_latency(self) -> dict[str, float]:
        """The attempts that went live are no fair sample of a run that replayed others."""
        return self.replay.latency if self.replay else self.latency


class Reads(Frozen):
    """What a user's check or metric was seen to read, besides the code that its definition holds."""

    # By path from the suite's folder, a hash of its content; "" if there was no such file.
    files: dict[str, str] = {}
    # By path, the case for which a file was read, where that is only one.
    readers: dict[str, str] = {}
    # Of each folder that it listed, a digest of the names.
    folders: dict[str, str] = {}
    # What it did that cannot be followed, such as starting a program.
    blind_spots: list[str] = []


class Revision(Record):
    kind: Literal["revision"] = "revision"
    run: Hash
    seal: Hash | None = None
    parent: Hash | None = None
    # Further parents, when this revision joins the reviews of two branches.
    joins: list[Hash] = []
    action: Action
    suite: Hash
    judge: Hash | None = None
    # The version of each built-in check and metric that it used.
    versions: dict[str, int] = {}
    aggregation: int
    # Attempt, then criterion id or metric name, to the judgment in force.
    bindings: dict[Hash, dict[str, Hash]]
    metric_bindings: dict[Hash, dict[str, Hash]] = {}
    cases: list[CaseResult]
    spend: Spend
    judge_spend: Spend = Spend()
    # The models that decided each criterion, fallbacks included.
    deciders: dict[Hash, list[str]] = {}
    # Indexes into the bindings, so that a later run need not read every judgment to find these.
    reviews: list[Hash] = []
    calls: list[Hash] = []
    unsteady: list[Hash] = []
    # For each metric with two tracks: the mean of each, and on how many attempts they are far apart.
    tracks: dict[str, TrackMeans] = {}
    withheld_traces: list[Hash] = []
    # By `identity.function_of`. Formats 1 and 2 did not watch users' functions.
    reads: dict[str, Reads] | None = None
    # Set when a resume ran under other budgets than the run's.
    policy: Policy | None = None
    stopped: str | None = None
    # Set when the command that made it also gated it: the suite's rules, with its flags.
    gate: GateSettings | None = None
    # The fall in pass rate that a run which went until it was sure ruled out, against the baseline of its day.
    ruled_out: float | None = None
    author: str
    created_at: str

    def parents(self) -> list[str]:
        return [self.parent, *self.joins] if self.parent else []


class Baseline(Record):
    kind: Literal["baseline"] = "baseline"
    scope: Scope
    run: RunId
    revision: Hash
    supersedes: list[Hash] = []
    # Criteria whose judge had no calibration when a person accepted this all the same.
    waived: list[str] = []
    author: str
    reason: str | None = None
    accepted_at: str
