"""A revision in the making, and how it is stored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from giteval.analysis.bindings import Bindings
from giteval.analysis.evaluation import Evaluation, by_case
from giteval.analysis.statistics import spend
from giteval.analysis.verdicts import AGGREGATION
from giteval.engine.recovery import journalled_attempts
from giteval.engine.revision.retention import keep_failing_traces
from giteval.records.base import now
from giteval.records.definitions import Definitions
from giteval.records.encoding.deltas import to_store
from giteval.records.judgments import Action, JudgeCall, Reads, Revision
from giteval.records.runs import Attempt, Seal
from giteval.records.settings import GateSettings, Policy
from giteval.store.store import Store
from giteval.store.write.journal import Journal


@dataclass
class Draft:
    """A revision in the making. `parent` is the run as it stood, which may have no revision yet."""

    store: Store
    parent: Evaluation
    definitions: Definitions
    cases: Sequence[str]
    attempts: dict[str, Attempt]
    action: Action
    bindings: Bindings = field(default_factory=Bindings)
    calls: list[JudgeCall] = field(default_factory=list)
    joins: Sequence[str] = ()
    gate: GateSettings | None = None
    ruled_out: float | None = None
    # These start as the parent's.
    is_short: bool = field(init=False)
    versions: dict[str, int] = field(init=False)
    stopped: str | None = field(init=False)
    policy: Policy | None = field(init=False)
    reads: dict[str, Reads] | None = field(init=False)

    def __post_init__(self) -> None:
        earlier = self.parent.revision
        self.is_short = self.parent.is_short
        self.versions = earlier.versions if earlier else {}
        self.stopped = earlier.stopped if earlier else None
        self.policy = earlier.policy if earlier else None
        self.reads = earlier.reads if earlier else None


def rebinding(store: Store, parent: Evaluation, bindings: Bindings, joins: Sequence[str] = ()) -> Draft:
    """The same attempts under the same rules, with other judgments in force."""
    attempts = {digest: parent.attempt(digest) for case in parent.cases.values() for digest in case.attempts}
    action: Action = "join" if joins else "review"
    return Draft(store, parent, parent.definitions, list(parent.cases), attempts, action, bindings, joins=joins)


@contextmanager
def holding(store: Store, run: str, *, to_review: bool = False) -> Iterator[Journal]:
    """Locks a run, and first stores whatever a crash left in its journal."""
    with Journal(store, run).held(to_review=to_review) as journal:
        journalled_attempts(store, journal, run, restore=True)
        yield journal


def revision_of(draft: Draft) -> Revision:
    """It stores nothing."""
    store = draft.store
    parent = draft.parent
    definitions = draft.definitions
    bindings = draft.bindings
    run = parent.run
    judge = definitions.judge
    grouped = by_case(draft.attempts)
    cases = [bindings.result(definitions, name, grouped.get(name, {}), is_short=draft.is_short) for name in draft.cases]
    return Revision(
        run=parent.run_hash,
        seal=next(iter(store.all(Seal, run.id)), None),
        parent=parent.revision_hash,
        joins=list(draft.joins),
        action=draft.action,
        suite=definitions.hash,
        judge=definitions.suite.judge,
        aggregation=AGGREGATION,
        bindings=bindings.criteria,
        metric_bindings=bindings.metrics,
        cases=cases,
        spend=spend(draft.attempts[digest] for case in cases for digest in case.attempts),
        judge_spend=spend(draft.calls),
        deciders=bindings.deciders(),
        reviews=bindings.reviews(),
        calls=bindings.calls(),
        unsteady=bindings.unsteady(judge.iqr_threshold) if judge else [],
        tracks=bindings.tracks(),
        author=store.author,
        created_at=now(),
        versions=draft.versions,
        stopped=draft.stopped,
        policy=draft.policy,
        reads=draft.reads,
        gate=draft.gate,
        ruled_out=draft.ruled_out,
    )


def evaluation_so_far(draft: Draft) -> Evaluation:
    so_far = Evaluation(draft.store, draft.parent.run_hash, draft.parent.run, None, revision_of(draft))
    so_far.include(draft.attempts)
    return so_far


def store_revision(draft: Draft) -> tuple[Evaluation, list[str]]:
    """Also gives notices."""
    store = draft.store
    parent = draft.parent
    revision = revision_of(draft)
    attempts = {digest: draft.attempts[digest] for case in revision.cases for digest in case.attempts}
    withheld, notices = keep_failing_traces(store, attempts, draft.bindings)
    revision = revision.model_copy(update={"withheld_traces": sorted(set(withheld))})
    name = store.put(to_store(revision, parent.revision), parent.run.id, durable=True)
    evaluation = Evaluation(store, parent.run_hash, parent.run, name, revision)
    evaluation.include(attempts)
    return evaluation, notices
