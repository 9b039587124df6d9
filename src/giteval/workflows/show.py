"""`giteval show` and `giteval log`. They only read."""

from collections.abc import Iterator
from itertools import islice

from giteval.analysis.across_runs.case_history import CaseInRun, case_history
from giteval.analysis.across_runs.flakiness import FLAKY_RUNS, FlakyCase, flaky_cases
from giteval.analysis.choosing.matrix import MatrixReading
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.lineage import newest_revisions
from giteval.engine.outcome import Outcome, StorePath
from giteval.errors import nearest, refusal
from giteval.records.judgments import Revision
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.write.journal import Journal
from giteval.wording import counted


def show(name: str, store_path: StorePath = None, *, scope: str | None = None, case: str | None = None) -> Outcome:
    store = find_store(store_path)
    evaluation = catalog.resolve(store, name, scope, any_head=True)
    run_id = evaluation.run.id
    notices = []
    journal = Journal(store, run_id)
    if journal.is_held_elsewhere():
        notices.append("Another process is working on this run right now.")
    elif not (evaluation.revision and evaluation.sealed):
        # Imported here, since it brings in all that calls an agent.
        from giteval.engine.recovery import journalled_attempts

        attempts = journalled_attempts(store, journal, run_id, restore=False)
        if evaluation.revision is None:
            evaluation.include(attempts)
        elif unseen := attempts.keys() - {d for result in evaluation.cases.values() for d in result.attempts}:
            notices.append(
                f"A resume that died left {counted(len(unseen), 'attempt')} that this revision does not show."
            )
    if len(store.paths(Revision, run_id)) > 1:
        tips = newest_revisions(store.all(Revision, run_id))
        if len(tips) > 1:
            names = " and ".join(f"@{tip[:8]}" for tip in tips)
            notices.append(
                f"Two branches revised this run: {names}. `giteval review {evaluation.short} --join` joins them."
            )
    if case is not None and case not in evaluation.cases:
        raise refusal("refused", "--case", f"the run has no case {case!r}. {nearest(case, evaluation.cases)}")
    if not evaluation.floor:
        return Outcome(evaluation, notices=notices)
    # Imported here, since the gate would add half to the time that `show` and `log` take to start.
    from giteval.engine.gate.above_floor import regression_above_floor

    regression, doubts = regression_above_floor(store, evaluation)
    return Outcome(evaluation, notices=notices + doubts, gate=regression)


def flaky_in(evaluation: Evaluation, store_path: StorePath = None) -> list[FlakyCase]:
    store = find_store(store_path)
    own = evaluation.run
    earlier = (run for run in catalog.newest_first(store, own.scope) if run.started_at < own.started_at)
    recent = [run.id for run in catalog.unpruned(store, islice(earlier, 0 if own.matrix else FLAKY_RUNS - 1))]
    catalog.fetch(store, recent)
    history = [catalog.open_run(store, run, any_head=True) for run in recent]
    return list(flaky_cases([*reversed(history), evaluation]).values())


def log(
    store_path: StorePath = None, *, scope: str | None = None, limit: int | None = None
) -> tuple[list[Evaluation], set[str], set[str]]:
    """The newest runs, the ids of those that are current baselines, and of those that are pruned."""
    store = find_store(store_path)
    runs = [
        catalog.open_counts(store, run.id)
        for run in islice(catalog.newest_first(store, scope, with_variants=True), limit)
    ]
    return runs, catalog.in_force(store).runs, {run.run.id for run in runs if store.pruning_of(run.run.id)}


def case_log(
    case: str, store_path: StorePath = None, *, scope: str | None = None, limit: int | None = None
) -> list[CaseInRun]:
    """The newest runs that have the case."""
    store = find_store(store_path)
    # Refuses a scope or a store that has no run.
    catalog.resolve_id(store, "latest", scope)
    known: set[str] = set()

    def runs() -> Iterator[Evaluation]:
        for run in catalog.newest_first(store, scope):
            evaluation = catalog.open_counts(store, run.id)
            known.update(evaluation.cases)
            yield evaluation

    if not (entries := case_history(runs(), case, catalog.in_force(store).runs, limit)):
        raise refusal("refused", "--case", f"no run has a case {case!r}. {nearest(case, known)}")
    return entries


def matrix_named(name: str, store_path: StorePath = None) -> MatrixReading | None:
    return catalog.open_matrix(find_store(store_path), name)
