"""`giteval resume` and `giteval seal`: the two ways in which an open run ends."""

from contextlib import suppress
from pathlib import Path

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.scene import case_changes
from giteval.errors import GitevalError, Problem, refusal
from giteval.records.runs import Seal
from giteval.runtime.signals import stop_requests
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.suites.loader import load_suite
from giteval.workflows.outcome import Outcome, StorePath
from giteval.workflows.preflight import Plan, on_cluster, preflight
from giteval.workflows.revising import (
    Draft,
    commit_revision,
    holding,
    publish,
    store_definitions,
    suite_path,
)
from giteval.workflows.run import execute, harness_changes, seal_run, start
from giteval.workflows.scoring import Judging, frozen_scoring


def resume(
    name: str,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    suite: Path | None = None,
    replace_unknown: bool = False,
    ray: str | None = None,
) -> Outcome:
    store = find_store(store_path)
    run_id = catalog.resolve_id(store, name, scope)
    with holding(store, run_id) as journal:
        evaluation = catalog.open_run(store, run_id)
        seal = next(iter(store.all(Seal, run_id).values()), None)
        if seal and seal.complete and evaluation.sealed and evaluation.revision:
            # A crash may have come between its revision and its commit.
            outcome = commit_revision(store, journal, evaluation, None)
            outcome.notices.append("This run was already complete, so nothing was sent.")
            return outcome
        plan, attempts = on_cluster(_same_plan(store, evaluation, suite), ray), evaluation.stored_attempts()
        if seal and not seal.complete:
            _refuse_second_resume(store, evaluation)
            return start(store, plan, attempts, replace_unknown=replace_unknown, resume_of=run_id)
        store_definitions(store, plan.suite.definitions)
        return execute(store, journal, plan, evaluation, attempts, "resume", replace_unknown=replace_unknown)


def _refuse_second_resume(store: Store, sealed: Evaluation) -> None:
    for later in catalog.newest_first(store):
        if later.id == sealed.run.id:
            return
        if later.resume_of == sealed.run.id:
            message = f"run {later.id} already goes on from it, and no call is sent twice. Resume that one."
            raise refusal("refused", f"run {sealed.run.id}", message)


def _same_plan(store: Store, evaluation: Evaluation, suite: Path | None) -> Plan:
    record = evaluation.run
    path = suite or suite_path(store, evaluation)
    if not path.is_file():
        raise refusal("invalid_plan", path, "the run's suite file is not here. Name it with --suite.")
    whole = len(evaluation.cases) == len(evaluation.definitions.cases)
    plan = preflight(store, path, None if whole else list(evaluation.cases), record.model_overrides)
    cases = case_changes(evaluation.definitions, evaluation.cases, plan.suite.definitions, (c.id for c in plan.cases))
    if changes := [*harness_changes(plan, evaluation), *([str(cases)] if cases else [])]:
        fix = f"Undo that, or start a new run; `--reuse {evaluation.short}` keeps the attempts that still apply."
        where = f"run {record.id}"
        raise GitevalError(
            "changed", [*(Problem(where, f"since it started, {c}") for c in changes), Problem(where, fix)]
        )
    # The run may have been given other metrics than the file lists.
    plan.suite.definitions = plan.suite.definitions.with_rules(scorecard=evaluation.definitions.suite.scorecard)
    return plan


def seal(name: str, store_path: StorePath = None, *, scope: str | None = None) -> Outcome:
    store = find_store(store_path)
    run_id = catalog.resolve_id(store, name, scope)
    with holding(store, run_id) as journal, stop_requests() as stop:
        evaluation = catalog.open_run(store, run_id)
        if evaluation.revision and evaluation.sealed:
            return Outcome(evaluation, notices=["This run was already sealed."])
        attempts, path, suite = evaluation.stored_attempts(), suite_path(store, evaluation), None
        with suppress(GitevalError):
            suite = load_suite(path)
        if not store.all(Seal, run_id):
            complete = sum(attempt.valid for attempt in attempts.values()) == evaluation.planned
            seal_run(store, evaluation, attempts, suite, complete=complete)
        draft = Draft(store, evaluation, evaluation.definitions, list(evaluation.cases), attempts)
        Judging(draft, frozen_scoring(store, evaluation)).finish(stop)
        return publish(draft, journal, "seal")
