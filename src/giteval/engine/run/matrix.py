"""Runs the variants of a matrix side by side, and then has their answers compared."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from giteval.analysis.budgets import Budget
from giteval.analysis.choosing.matrix import MatrixReading, among_best
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.looks import plan_looks
from giteval.engine.outcome import commit_notices
from giteval.engine.progress_line import showing_progress
from giteval.engine.revision.draft import holding
from giteval.engine.revision.pair_judging import ask_about_pairs
from giteval.engine.revision.scoring import ScoringOptions, SharedJudging
from giteval.engine.run.preflight import Plan
from giteval.engine.run.running import OpenRun, RunInProgress, RunOrigin, new_run
from giteval.engine.run.sending import send_together
from giteval.engine.run.unused_models import never_used, refuse_unused
from giteval.records.choosing.variants import MatrixPlace
from giteval.runtime.signals import stop_requests
from giteval.store import catalog
from giteval.store.store import Store
from giteval.store.write.commits import commit


@dataclass(frozen=True)
class MatrixOutcome:
    reading: MatrixReading
    notices: list[str]


def lacks_attempts(run: Evaluation) -> bool:
    return not (run.revision and (run.sealed or (run.is_short and not run.incomplete_cases)))


def recovered(store: Store, reading: MatrixReading) -> MatrixReading:
    """With what a crash left in its runs' journals."""
    for run in filter(lacks_attempts, reading.runs):
        with holding(store, run.run.id):
            pass
    return MatrixReading([catalog.open_run(store, run.run.id) for run in reading.runs])


def start_matrix(store: Store, plans: Sequence[Plan], place: MatrixPlace, *, until_sure: bool) -> MatrixOutcome:
    rules = plans[0].suite.definitions.suite.gate
    looks = plan_looks(max(case.attempts for case in plans[0].cases), rules) if until_sure else None
    with ExitStack() as held:
        origins = (RunOrigin(matrix=place.model_copy(update={"position": n}), looks=looks) for n in range(len(plans)))
        runs = [held.enter_context(new_run(store, *pair)) for pair in zip(plans, origins, strict=True)]
        return _go_on(store, place, plans[0], runs, [], replace_unknown=False)


def continue_matrix(
    store: Store, reading: MatrixReading, plans: Sequence[Plan], *, replace_unknown: bool
) -> MatrixOutcome:
    """`plans` are in the order of its runs, and the caller has found that nothing changed since those began."""
    # While any is open, one that has lost so far may yet come back.
    is_open = any(lacks_attempts(v.run) or (v.run.is_short and v.is_among_best) for v in reading.variants)
    runs, finished = [], []
    with ExitStack() as held:
        for earlier, plan in zip(reading.runs, plans, strict=True):
            was_given_up = earlier.seal and not earlier.seal.complete
            if was_given_up or not (lacks_attempts(earlier) or earlier.pending_cases or (is_open and earlier.is_short)):
                finished.append(earlier)
                continue
            journal = held.enter_context(holding(store, earlier.run.id))
            run = catalog.open_run(store, earlier.run.id)
            store.put_definitions(plan.suite.definitions)
            runs.append(OpenRun(journal, plan, run, run.stored_attempts(), "resume"))
        return _go_on(store, reading.place, plans[0], runs, finished, replace_unknown=replace_unknown)


def _go_on(
    store: Store,
    place: MatrixPlace,
    plan: Plan,
    runs: list[OpenRun],
    finished: list[Evaluation],
    *,
    replace_unknown: bool,
) -> MatrixOutcome:
    shared = SharedJudging(Budget(plan.suite.definitions.judge))
    with stop_requests() as stop:
        with showing_progress("Running"), ExitStack() as ending:
            going = [
                ending.enter_context(closing(RunInProgress(store, r, stop, replace_unknown, shared))) for r in runs
            ]
            _send(going, finished, stop)
            outcomes = [run.finish() for run in going]
        reading = MatrixReading([*finished, *(outcome.evaluation for outcome in outcomes)])
        notices = [notice for outcome in outcomes for notice in outcome.notices]
        notices += refuse_unused(reading.runs, "--role" if place.role else "--model")
        if not stop.is_set():
            stopped = ((variant.label, variant.run.revision) for variant in reading.variants)
            notices += [f"{label} stopped early. {own.stopped}" for label, own in stopped if own and own.stopped]
            notices += _compare_answers(store, reading, plan, stop, shared)
    return MatrixOutcome(reading, list(dict.fromkeys(notices)))


def _compare_answers(
    store: Store, reading: MatrixReading, plan: Plan, stop: threading.Event, shared: SharedJudging
) -> list[str]:
    """Gives notices."""
    suite, place = plan.suite, reading.place
    if not (place.rubric and suite.definitions.judge):
        return []
    options = ScoringOptions(suite.path, suite.masker, suite=suite)
    with showing_progress("Comparing"):
        asked = ask_about_pairs(
            store, list(reading.comparisons.values()), place.rubric, suite.definitions, options, stop, shared
        )
    message = f"Compare the answers of matrix {place.id} of {suite.definitions.suite.name}"
    problems = commit_notices(store, commit(store, message, asked.holders)) if asked.holders else []
    return [*asked.notices(suite.definitions.judge), *problems]


def _send(runs: list[RunInProgress], finished: list[Evaluation], stop: threading.Event) -> None:
    """Leaves short the runs that surely lost."""

    def send(some: list[RunInProgress], attempts: int | None) -> bool:
        wanted = {run.sender: dict.fromkeys(run.draft.cases, attempts) if attempts else None for run in some}
        return not stop.is_set() and send_together(wanted)

    def contenders() -> list[RunInProgress]:
        for run in runs:
            run.draft.is_short = True
        flags = among_best([*(run.so_far() for run in runs), *finished])
        return [run for run, is_in in zip(runs, flags, strict=False) if is_in]

    if not runs:
        return
    first = runs[0].draft.parent.run
    going, plan = runs, first.looks
    if first.model_overrides and not finished:
        # Variants that differ in a model which the agent ignores are all the same, so the rest is not paid for.
        send(runs, 1)
        if never_used(first, (attempt for run in runs for attempt in run.draft.attempts.values())):
            return
    if plan and runs[0].draft.action == "resume":
        going = contenders()
    for look in plan.looks if plan else ():
        if send(going, look.attempts):
            going = contenders()
    # One that had lost comes back if its rivals' later attempts were worse.
    while send(going, None) and plan:
        going = contenders()
    for run in runs:
        run.draft.is_short = run not in going
