"""`giteval run`: preflight, execute, seal, judge, commit."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from giteval.engine.ci.replay_source import usual_source_here
from giteval.engine.code.staleness import harness_changes
from giteval.engine.code.worktree import Worktree
from giteval.engine.outcome import Outcome, StorePath
from giteval.engine.run.carried_attempts import carrying
from giteval.engine.run.failed_cases import failed_last_time
from giteval.engine.run.preflight import Plan, on_cluster, preflight
from giteval.engine.run.recordings import source_named
from giteval.engine.run.running import RunOrigin, start
from giteval.engine.run.unused_models import refuse_unreachable, refuse_unused
from giteval.errors import refusal
from giteval.records.choosing.variants import Variant
from giteval.records.runs import Quick
from giteval.records.settings import GateSettings, with_flags
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.scratch import scratch_store
from giteval.store.store import Store
from giteval.suites.scorecards import MetricChoice
from giteval.wording import listed


def run(
    suite: Path,
    store_path: StorePath = None,
    *,
    cases: Sequence[str] | None = None,
    tags: Sequence[str] | None = None,
    variant: Variant | None = None,
    choice: MetricChoice | None = None,
    reuse: str | None = None,
    replay: str | bool | None = None,
    fresh: bool = False,
    ray: str | None = None,
    gate: GateSettings | None = None,
    until_sure: bool | None = None,
    attempts: int | None = None,
    failed: bool = False,
    scratch: bool = False,
) -> Outcome:
    """With `gate`, which holds the command's flags, the outcome has the gate's verdict.

    `until_sure` gates too. Left out, it is the suite's, once there is a baseline to be sure against.
    `replay` names a run, or says whether to replay the usual one. Left out, it is the suite's.
    """
    quick = Quick(attempts=attempts, failed=failed, scratch=scratch) if attempts or failed or scratch else None
    if quick and until_sure:
        raise refusal("usage", "--until-sure", f"a run with {quick} can never pass the gate. Leave out one of them.")
    with scratch_store(store_path) if scratch else nullcontext(find_store(store_path)) as store:
        plan = preflight(store, suite, cases, variant, choice, tags, quick=quick)
        refuse_unreachable(plan, "--model")
        plan = _only_failed(store, plan) if failed else plan
        rules = plan.suite.definitions.suite
        if until_sure is None:
            until_sure = bool(rules.gate.until_sure and not quick and catalog.in_force(store, rules.name).current)
        if gate and gate.margin and not until_sure:
            raise refusal("usage", "--margin", "it needs --until-sure.")
        settings = with_flags(rules.gate, gate).model_copy(update={"until_sure": until_sure or None})
        plan = replace(plan, fresh=fresh, gate=settings if gate or until_sure else None)
        origin = _origin(store, plan, reuse, replay)
        outcome = start(store, on_cluster(plan, ray), origin)
    outcome.notices += refuse_unused([outcome.evaluation], "--model")
    return outcome


def _only_failed(store: Store, plan: Plan) -> Plan:
    failed = failed_last_time(store, plan)
    if not (cases := [case for case in plan.cases if case.id in failed]):
        raise refusal(
            "refused", "--failed", f"none of these cases failed last time. These did: {listed(sorted(failed))}."
        )
    return replace(plan, cases=cases)


def _refuse_quick_source(store: Store, plan: Plan, flag: str, name: str | bool | None) -> None:
    """Its attempts would reach the gate under another run's name."""
    if isinstance(name, str) and not plan.quick:
        source = catalog.open_counts(store, catalog.resolve_id(store, name, plan.suite.definitions.suite.name)).run
        if source.quick:
            said = f"run {source.id[-6:]} was a quick run, which only another quick run may build on"
            raise refusal("refused", flag, f"{said}. Name a whole run, or leave out {flag}.")


def _origin(store: Store, plan: Plan, reuse: str | None, replay: str | bool | None) -> RunOrigin:
    rules = plan.suite.definitions.suite
    origin = RunOrigin()
    for flag, name in (("--reuse", reuse), ("--replay", replay)):
        _refuse_quick_source(store, plan, flag, name)
    if reuse is not None:
        source = catalog.resolve(store, reuse, rules.name, any_head=True)
        changes = list(dict.fromkeys(harness_changes(Worktree(plan.suite, store), source, plan.harness)))
        origin = RunOrigin(reuse_of=source.run.id) if changes else carrying(plan, source)
        if not origin.carried:
            why = "; ".join(changes) or "no case has the same input and number of attempts"
            plan.suite.notices.append(f"Nothing of run {source.short} could be reused: {why}.")
    max_age = plan.suite.max_reply_age
    if isinstance(replay, str):
        origin = replace(origin, replay=source_named(store, replay, rules.name, max_age))
    elif replay or (replay is None and plan.suite.replay):
        origin = replace(origin, replay=usual_source_here(store, plan.suite, max_age))
    return origin
