"""`giteval resume` and `giteval seal`: the two ways in which an open run ends."""

from contextlib import suppress
from pathlib import Path

from giteval.analysis.choosing.matrix import MatrixReading
from giteval.analysis.evaluation import Evaluation
from giteval.engine.gate.inputs import gate_against_baseline
from giteval.engine.outcome import Outcome, StorePath
from giteval.engine.progress_line import showing_progress
from giteval.engine.revision.draft import Draft, holding
from giteval.engine.revision.publish import commit_revision, publish
from giteval.engine.revision.scoring import DraftScorer, frozen_options
from giteval.engine.run.matrix import MatrixOutcome, continue_matrix, lacks_attempts, recovered
from giteval.engine.run.preflight import Plan, on_cluster, preflight
from giteval.engine.run.resuming import changes_since, go_on
from giteval.engine.run.running import seal_run
from giteval.engine.run.unused_models import refuse_unused
from giteval.engine.suite_files import required_suite, suite_path
from giteval.errors import GitevalError, Problem, refusal
from giteval.records.choosing.variants import Variant
from giteval.records.runs import Run, Seal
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
    variant: Variant | None = None,
    replace_unknown: bool = False,
    ray: str | None = None,
) -> Outcome | MatrixOutcome:
    """`variant` repeats the values that held a secret. A run of an unfinished matrix goes on with all the others."""
    store = find_store(store_path)
    if reading := _matrix_to_continue(store, name, scope):
        if variant and variant.label:
            raise refusal(
                "usage", f"matrix {reading.place.id}", "to give it a secret, repeat its `giteval matrix` command."
            )
        reading = recovered(store, reading)
        plans = [on_cluster(_same_plan(store, run, suite, Variant()), ray) for run in reading.runs]
        return continue_matrix(store, reading, plans, replace_unknown=replace_unknown)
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
        plan = on_cluster(_same_plan(store, evaluation, suite, variant or Variant()), ray)
        outcome = go_on(store, journal, evaluation, plan, replace_unknown=replace_unknown)
    outcome.notices += refuse_unused([outcome.evaluation], "--model")
    return outcome


def _matrix_to_continue(store: Store, name: str, scope: str | None) -> MatrixReading | None:
    if reading := catalog.open_matrix(store, name):
        return reading
    newest = next(catalog.newest_first(store, scope, with_variants=True), None) if name == "latest" else None
    runs = [newest] if newest else store.all(Run, catalog.resolve_id(store, name, scope)).values()
    for run in runs:
        # One that was sealed goes on by itself, as does one that lost in a matrix which is finished.
        if run.matrix and (newest or all(seal.complete for seal in store.all(Seal, run.id).values())):
            reading = catalog.open_matrix(store, run.matrix.id)
            return reading if reading and (any(map(lacks_attempts, reading.runs)) or reading.pending_pairs) else None
    return None


def _same_plan(store: Store, evaluation: Evaluation, suite: Path | None, given: Variant) -> Plan:
    record = evaluation.run
    if record.bisect:
        raise refusal("refused", f"run {record.id}", "it is of an older commit. `giteval bisect` continues it.")
    path = required_suite(store, evaluation, suite)
    for flag, masked, repeated in (
        ("model", record.masked_roles, given.models),
        ("param", record.masked_params, given.params),
    ):
        for name in sorted(set(masked or ()) - repeated.keys()):
            again = "giteval matrix ..." if record.matrix else f"giteval resume {evaluation.short} --{flag} {name}=..."
            message = f"its {flag} for {name!r} held a secret, which is not stored. Give it again: `{again}`."
            raise refusal("refused", f"run {record.id}", message)
    own = record.overrides
    variant = Variant(own.name, {**own.params, **given.params}, {**own.models, **given.models})
    whole = len(evaluation.cases) == len(evaluation.definitions.cases)
    only = None if whole else list(evaluation.cases)
    plan = preflight(store, path, only, variant, stored_ids=evaluation.definitions.cases, quick=record.quick)
    if changes := changes_since(store, evaluation, plan):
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
            return Outcome(evaluation, notices=["This run was closed already."])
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
