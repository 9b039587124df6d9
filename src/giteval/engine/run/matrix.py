"""Runs the variants of a matrix side by side, and then has their answers compared."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace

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
from giteval.suites.judges import with_needed_prompts


@dataclass
class MatrixOutcome:
    reading: MatrixReading
    notices: list[str] = field(default_factory=list)
    is_interrupted: bool = False


def lacks_attempts(run: Evaluation) -> bool:
    return not (run.revision and (run.sealed or (run.is_short and not run.incomplete_cases)))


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
    runs, finished = [], []
    needs_sending = any(map(lacks_attempts, reading.runs)) or any(
        v.run.is_short and v.is_undecided for v in reading.variants
    )
    with ExitStack() as held:
        for earlier, plan in zip(reading.runs, plans, strict=True):
            if not (earlier.pending_cases or (needs_sending and not (earlier.sealed and earlier.revision))):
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
    suite = plan.suite
    shared = SharedJudging(Budget(suite.definitions.judge))
    with stop_requests() as stop, showing_progress("Running"), ExitStack() as ending:
        going = [
            ending.enter_context(closing(RunInProgress(store, run, stop, replace_unknown, shared))) for run in runs
        ]
        _send(going, finished, stop)
        for run in going:
            run.sender.close()
        outcomes = [run.finish() for run in going]
    made = MatrixOutcome(
        MatrixReading([*finished, *(outcome.evaluation for outcome in outcomes)]), is_interrupted=stop.is_set()
    )
    notices = [notice for outcome in outcomes for notice in outcome.notices]
    for evaluation in made.reading.runs:
        notices += refuse_unused(evaluation, "--role" if place.role else "--model")
    if place.rubric and not stop.is_set():
        rules = with_needed_prompts(suite.definitions, "preference")
        options = ScoringOptions(suite.path, suite.masker, suite=suite)
        comparisons = list(made.reading.comparisons.values())
        with stop_requests() as stop, showing_progress("Comparing"):
            asked = ask_about_pairs(store, comparisons, place.rubric, rules, options, stop, shared)
        message = f"Compare the answers of matrix {place.id} of {rules.suite.name}"
        notices += commit_notices(store, commit(store, message, asked.holders)) if asked.holders else []
        notices += asked.notices(rules.judge)
        made.is_interrupted = stop.is_set()
    stopped = ((run.run, run.revision.stopped) for run in made.reading.runs if run.revision and not stop.is_set())
    notices += [f"{run.overrides.label} stopped early. {why}" for run, why in stopped if why]
    return replace(made, notices=list(dict.fromkeys(notices)))


def _send(runs: list[RunInProgress], finished: list[Evaluation], stop: threading.Event) -> None:
    def send(some: list[RunInProgress], attempts: int | None) -> bool:
        wanted = {run.sender: dict.fromkeys(run.draft.cases, attempts) if attempts else None for run in some}
        return not stop.is_set() and send_together(wanted)

    def contenders() -> list[RunInProgress]:
        flags = among_best([*(run.so_far() for run in runs), *finished])
        return [run for run, is_in in zip(runs, flags, strict=False) if is_in]

    for run in runs:
        run.draft.is_short = run.draft.parent.run.looks is not None
    # Variants that differ in a model which the agent ignores would all be the same, so the rest is not paid for.
    is_new = all(run.draft.action == "run" for run in runs)
    is_pointless = (
        is_new and send(runs, 1) and all(never_used(r.draft.parent.run, r.draft.attempts.values()) for r in runs)
    )
    going = runs
    if runs and not is_pointless:
        plan = runs[0].draft.parent.run.looks
        # On a resume, it is the attempts so far that say who has lost.
        going = contenders() if plan and not is_new else runs
        for look in plan.looks if plan else ():
            if send(going, look.attempts):
                going = contenders()
        # One that had lost comes back if its rivals' later attempts were worse.
        while send(going, None) and plan:
            going = contenders()
    for run in runs:
        run.draft.is_short = run.draft.is_short and run not in going
