"""Goes on with a run that lacks attempts."""

from dataclasses import replace

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.scene import case_changes
from giteval.engine.code.staleness import harness_changes
from giteval.engine.code.worktree import Worktree
from giteval.engine.outcome import Outcome
from giteval.engine.run.preflight import Plan
from giteval.engine.run.running import OpenRun, RunOrigin, execute, start
from giteval.errors import refusal
from giteval.records.judgments import Revision
from giteval.records.pins import Pins
from giteval.records.runs import Seal
from giteval.records.settings import GateSettings
from giteval.store import catalog
from giteval.store.store import Store
from giteval.store.write.journal import Journal


def changes_since(store: Store, evaluation: Evaluation, plan: Plan) -> list[str]:
    """Why the plan cannot go on with this run."""
    cases = case_changes(evaluation.definitions, evaluation.cases, plan.suite.definitions, (c.id for c in plan.cases))
    harness = harness_changes(Worktree(plan.suite, store), evaluation, plan.harness, is_resuming=True)
    renamed = [f"the case {old} became {new}" for old, new in cases.renamed.items()]
    return [*dict.fromkeys(harness), *([str(cases)] if cases else renamed)]


def go_on(store: Store, journal: Journal, evaluation: Evaluation, plan: Plan, *, replace_unknown: bool) -> Outcome:
    """One that was sealed incomplete goes on in a new run."""
    run_id = evaluation.run.id
    attempts = evaluation.stored_attempts()
    plan = replace(plan, gate=_rules_to_go_on_by(store, evaluation, plan.gate))
    seal = next(iter(store.all(Seal, run_id).values()), None)
    if seal and not seal.complete:
        _refuse_second_resume(store, evaluation)
        run = evaluation.run
        origin = RunOrigin(attempts, run.carried_as, evaluation.pins or Pins(), resume_of=run_id, replay=run.replay)
        return start(store, plan, origin, replace_unknown=replace_unknown)
    store.put_definitions(plan.suite.definitions)
    return execute(store, OpenRun(journal, plan, evaluation, attempts, "resume"), replace_unknown=replace_unknown)


def _rules_to_go_on_by(store: Store, evaluation: Evaluation, asked: GateSettings | None) -> GateSettings | None:
    """A run that was cut off before it was sure keeps to its plan of looks. One that was sure is filled up."""
    if (looks := evaluation.run.looks) and not evaluation.run.matrix:
        revisions = store.all(Revision, evaluation.run.id).values()
        was_sure = any(case.spared for revision in revisions for case in revision.cases)
        if not (was_sure or evaluation.sealed) and looks.satisfies(asked or looks.gate):
            return asked or looks.gate
    return asked and asked.model_copy(update={"until_sure": None})


def _refuse_second_resume(store: Store, sealed: Evaluation) -> None:
    for later in catalog.newest_first(store, with_variants=True):
        if later.id == sealed.run.id:
            return
        if later.resume_of == sealed.run.id:
            message = f"run {later.id} already continues it, and no attempt is made twice. Resume that one."
            raise refusal("refused", f"run {sealed.run.id}", message)
