"""The end of every workflow that makes a revision: write it and its page, and commit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from giteval.analysis.bindings import Bindings
from giteval.analysis.calibration import standings
from giteval.analysis.comparison import Comparison
from giteval.analysis.evaluation import Evaluation, by_case
from giteval.analysis.gate import decide
from giteval.analysis.statistics import spend
from giteval.analysis.verdicts import AGGREGATION
from giteval.judging.checks import CHECKER
from giteval.records.base import now
from giteval.records.definitions import Definitions
from giteval.records.judgments import JudgeCall, Revision
from giteval.records.runs import Attempt, Run, Seal
from giteval.reports.history import revision_message
from giteval.reports.markdown import review_page
from giteval.runtime.secrets import Masker
from giteval.store import catalog
from giteval.store.commits import commit
from giteval.store.journal import Journal
from giteval.store.store import Store
from giteval.workflows.ledger import journalled_attempts
from giteval.workflows.outcome import Outcome, commit_notices
from giteval.workflows.retention import keep_failing_traces


@dataclass
class Draft:
    """A revision in the making. `parent` is the run as it stood, which may have no revision yet."""

    store: Store
    parent: Evaluation
    definitions: Definitions
    cases: Sequence[str]
    attempts: dict[str, Attempt]
    bindings: Bindings = field(default_factory=Bindings)
    calls: list[JudgeCall] = field(default_factory=list)


@contextmanager
def holding(store: Store, run: str) -> Iterator[Journal]:
    """Locks a run, and first stores whatever a crash left in its journal."""
    with Journal(store, run).held() as journal:
        journalled_attempts(store, journal, run, restore=True)
        yield journal


def suite_path(store: Store, evaluation: Evaluation) -> Path:
    return (store.root / evaluation.run.suite_file).resolve()


def run_folders(run: Run) -> list[str]:
    """All that a commit must hold for nothing about this run to dangle."""
    return [f"0-review/{run.scope}", "defs", *(f"runs/{name}" for name in (run.id, *run.carried))]


def masker_for(definitions: Definitions) -> Masker:
    models = [*(definitions.judge.models() if definitions.judge else []), definitions.suite.scorecard.embedding]
    return Masker(definitions.suite.redact, [model.api_key_env for model in models if model and model.api_key_env])


def publish(draft: Draft, journal: Journal, action: str, **details: Any) -> Outcome:
    """`details` are further fields of the revision."""
    store, parent, definitions, bindings = draft.store, draft.parent, draft.definitions, draft.bindings
    run, judge, grouped = parent.run, definitions.judge, by_case(draft.attempts)
    cases = [bindings.result(definitions, name, grouped.get(name, {})) for name in draft.cases]
    attempts = {digest: draft.attempts[digest] for case in cases for digest in case.attempts}
    withheld, notices = keep_failing_traces(store, attempts, bindings)
    earlier = parent.revision
    fields = {
        "checker": CHECKER,
        "stopped": earlier.stopped if earlier else None,
        "policy": earlier.policy if earlier else None,
        **details,
    }
    revision = Revision(
        run=parent.run_hash,
        seal=next(iter(store.all(Seal, run.id)), None),
        parent=parent.revision_hash,
        action=action,
        suite=definitions.hash,
        judge=definitions.suite.judge,
        aggregation=AGGREGATION,
        bindings=bindings.criteria,
        metric_bindings=bindings.metrics,
        cases=cases,
        spend=spend(attempts.values()),
        judge_spend=spend(draft.calls),
        deciders=bindings.deciders(),
        reviews=bindings.reviews(),
        calls=bindings.calls(),
        unsteady=bindings.unsteady(judge.iqr_threshold) if judge else [],
        tracks=bindings.tracks(),
        withheld_traces=withheld,
        author=store.author,
        created_at=now(),
        **fields,
    )
    store.remember(definitions)
    evaluation = Evaluation(store, parent.run_hash, run, store.put(revision, run.id, durable=True), revision)
    evaluation.include(attempts)
    outcome = commit_revision(store, journal, evaluation, parent if earlier else None)
    outcome.notices[:0] = notices
    return outcome


def commit_revision(store: Store, journal: Journal, evaluation: Evaluation, parent: Evaluation | None) -> Outcome:
    run, gate = evaluation.run, None
    if baseline := catalog.sole_baseline(store, run.scope):
        settings = evaluation.definitions.suite.gate
        gate = decide(evaluation, Comparison(baseline, evaluation), settings, judges=standings(evaluation))
    store.add(
        f"0-review/{run.scope}/{evaluation.name.replace('@', '-')}.md", review_page(evaluation, gate, parent).encode()
    )
    result = commit(store, revision_message(evaluation, gate), run_folders(run))
    if not result.problem:
        journal.discard()
    return Outcome(evaluation, result, commit_notices(store, result))


def store_definitions(store: Store, definitions: Definitions) -> None:
    for record in definitions.records():
        store.put(record)
