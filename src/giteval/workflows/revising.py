"""The end of every workflow that makes a revision: judge, write it and its page, and commit."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from giteval.analysis.bindings import Bindings
from giteval.analysis.calibration import standing, standings
from giteval.analysis.comparison import Comparison
from giteval.analysis.evaluation import Evaluation, by_case
from giteval.analysis.gate import decide
from giteval.analysis.scene import judge_changes
from giteval.analysis.statistics import spend
from giteval.analysis.verdicts import AGGREGATION
from giteval.judging.checks import CHECKER
from giteval.judging.client import JudgeClient
from giteval.judging.memory import Memory
from giteval.judging.panel import Panel
from giteval.judging.scoring import Scorer
from giteval.records.base import now
from giteval.records.calibrations import Calibration
from giteval.records.definitions import Definitions
from giteval.records.judgments import JudgeCall, Revision
from giteval.records.runs import Attempt, Seal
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


def masker_for(definitions: Definitions) -> Masker:
    models = definitions.judge.models() if definitions.judge else []
    return Masker(definitions.suite.redact, [model.api_key_env for model in models if model.api_key_env])


def _recall(draft: Draft, *, fresh: bool, same_rules: bool) -> Memory:
    """What is learnt later wins: the baseline, then the run's own past, then what a crash left."""
    store, parent, memory = draft.store, draft.parent, Memory()
    source = parent.run.resume_of or parent.run.reuse_of
    previous = catalog.open_run(store, source, any_head=True) if source and not parent.revision else parent
    own_calls = list(store.all(JudgeCall, parent.run.id).values()) if draft.definitions.judge else []
    if not fresh:
        memory.learn_calls(own_calls)
        if baseline := catalog.sole_baseline(store, parent.run.scope):
            memory.learn_bound_calls(baseline)
            new_judge = judge_changes(baseline.definitions, draft.definitions, draft.cases)
            memory.learn_precedents(baseline, checks_only=bool(new_judge))
        memory.learn_bound_calls(previous)
        if same_rules:
            memory.learn_results(previous)
    memory.learn_reviews(previous, inherited=not fresh)
    left_by_crash = [call for call in own_calls if call.after == parent.revision_hash and not call.error]
    memory.learn_calls(sorted(left_by_crash, key=lambda call: call.asked_at))
    return memory


def _distrusted(store: Store, definitions: Definitions) -> dict[str, set[str]]:
    """Where a fallback with no calibration of its own answered, the first model is asked again."""
    judge = definitions.judge
    if judge is None or judge.fallback is None:
        return {}
    calibrations, name = store.all(Calibration), judge.fallback.name
    return {
        digest: {name}
        for digest, criterion in definitions.criteria.items()
        if definitions.prompt_of(criterion)
        and standing(calibrations, definitions, criterion, name).state != "calibrated"
    }


def score(
    draft: Draft,
    base: Path,
    masker: Masker,
    stop: threading.Event,
    *,
    fresh: bool = False,
    same_rules: bool = True,
    distrust_fallback: bool = False,
) -> None:
    """Fills in the draft's bindings. Once `stop` is set, what still needs a model stays pending."""
    store, run, definitions = draft.store, draft.parent.run.id, draft.definitions
    memory = _recall(draft, fresh=fresh, same_rules=same_rules)
    scorer = Scorer(definitions, base, memory, masker, lambda record: store.put(record, run))
    grouped = by_case(draft.attempts)
    for name in draft.cases:
        scorer.score_case(definitions.cases[name], grouped.get(name, {}))
    panel = None
    if judge := definitions.judge:
        client = JudgeClient(judge, masker, draft.parent.revision_hash)
        panel = Panel(judge, client, memory.calls, lambda call, new: store.put(call, run, durable=new), stop)
    draft.bindings = scorer.finish(panel, _distrusted(store, definitions) if distrust_fallback else {})
    draft.calls = panel.made if panel else []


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
    pages = f"0-review/{run.scope}"
    store.add(f"{pages}/{evaluation.name.replace('@', '-')}.md", review_page(evaluation, gate, parent).encode())
    folders = [pages, "defs", *(f"runs/{name}" for name in (run.id, *run.carried))]
    result = commit(store, revision_message(evaluation, gate), folders)
    if not result.problem:
        journal.discard()
    return Outcome(evaluation, result, commit_notices(store, result))


def store_definitions(store: Store, definitions: Definitions) -> None:
    for record in definitions.records():
        store.put(record)
