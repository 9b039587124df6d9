"""`giteval resume` and `giteval seal`: the two ways in which an open run ends."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.scene import case_changes
from giteval.engine.code.staleness import harness_changes
from giteval.engine.code.worktree import Worktree
from giteval.engine.gate.inputs import gate_against_baseline
from giteval.engine.outcome import Outcome, StorePath
from giteval.engine.progress_line import showing_progress
from giteval.engine.revision.draft import Draft, holding
from giteval.engine.revision.publish import commit_revision, publish
from giteval.engine.revision.scoring import DraftScorer, frozen_options
from giteval.engine.run.preflight import Plan, on_cluster, preflight
from giteval.engine.run.resuming import go_on
from giteval.engine.run.running import seal_run
from giteval.engine.run.unused_models import refuse_unused
from giteval.engine.suite_files import required_suite, suite_path
from giteval.errors import GitevalError, Problem, refusal
from giteval.records.runs import Seal
from giteval.runtime.signals import stop_requests
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.suites.loader import load_suite


def resume(
    name: str,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    suite: Path | None = None,
    models: Mapping[str, str] | None = None,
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
            rules = None if evaluation.run.job else evaluation.revision.gate
            gate = gate_against_baseline(store, evaluation, rules) if rules else None
            outcome = commit_revision(store, journal, evaluation, None, gate)
            outcome.notices.append("This run was already complete, so nothing was sent.")
            return outcome
        plan = on_cluster(_same_plan(store, evaluation, suite, dict(models or {})), ray)
        outcome = go_on(store, journal, evaluation, plan, replace_unknown=replace_unknown)
    outcome.notices += refuse_unused(outcome.evaluation, "--model")
    return outcome


def _same_plan(store: Store, evaluation: Evaluation, suite: Path | None, models: dict[str, str]) -> Plan:
    record = evaluation.run
    if record.bisect:
        raise refusal("refused", f"run {record.id}", "it is of an older commit. `giteval bisect` continues it.")
    path = required_suite(store, evaluation, suite)
    for role in sorted(set(record.masked_roles or ()) - models.keys()):
        fix = f"Give it again: `giteval resume {evaluation.short} --model {role}=...`."
        raise refusal(
            "refused", f"run {record.id}", f"its model for {role!r} held a secret, which is not stored. {fix}"
        )
    whole = len(evaluation.cases) == len(evaluation.definitions.cases)
    only = None if whole else list(evaluation.cases)
    plan = preflight(store, path, only, record.model_overrides | models, stored_ids=evaluation.definitions.cases)
    cases = case_changes(evaluation.definitions, evaluation.cases, plan.suite.definitions, (c.id for c in plan.cases))
    changes = list(
        dict.fromkeys(harness_changes(Worktree(plan.suite, store), evaluation, plan.harness, is_resuming=True))
    )
    changes += [str(cases)] if cases else [f"the case {old} became {new}" for old, new in cases.renamed.items()]
    if changes:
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
    with holding(store, run_id) as journal, stop_requests() as stop, showing_progress("Sealing"):
        evaluation = catalog.open_run(store, run_id)
        if evaluation.revision and evaluation.sealed:
            return Outcome(evaluation, notices=["This run was already sealed."])
        attempts = evaluation.stored_attempts()
        path = suite_path(store, evaluation)
        suite = None
        with suppress(GitevalError):
            suite = load_suite(path)
        if not store.all(Seal, run_id):
            complete = sum(attempt.valid for attempt in attempts.values()) == evaluation.planned + evaluation.spared
            seal_run(store, evaluation, attempts, suite, complete=complete)
        draft = Draft(store, evaluation, evaluation.definitions, list(evaluation.cases), attempts, "seal")
        DraftScorer(draft, frozen_options(store, evaluation), stop).finish()
        return publish(draft, journal)
