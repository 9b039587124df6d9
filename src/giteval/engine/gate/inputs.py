"""Gathers what the gate's verdict rests on. Every verdict is made through here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate import overrules
from giteval.analysis.gate.base_gate import Base
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.gate.decision import Gate, GateInputs, decide
from giteval.analysis.gate.drift import drift, loosening
from giteval.analysis.gate.gathering import untrusted_judges
from giteval.analysis.human.calibration import standings
from giteval.analysis.lineage import baselines_before
from giteval.engine.code.code_log import CodeLog
from giteval.engine.gate.accept_commands import acceptance_of
from giteval.engine.gate.preferring import judged_preferences
from giteval.engine.gate.rechecking import AlignedRules, align_rules
from giteval.records import findings as found
from giteval.records.findings import GateFinding
from giteval.records.judgments import Baseline
from giteval.records.settings import GateSettings, JobGateSettings, with_flags
from giteval.records.verdicts import GateDecision
from giteval.store import catalog
from giteval.store.store import Store

_BASELINES_LOOKED_BACK = 10


@dataclass(frozen=True)
class JobRules:
    """What `giteval ci` holds a run to, besides the baseline."""

    settings: JobGateSettings
    base: Base | None = None
    remarks: Sequence[GateFinding] = ()


def gate_against_baseline(
    store: Store,
    evaluation: Evaluation,
    settings: GateSettings,
    stale: Sequence[GateFinding] = (),
    declared: GateSettings | None = None,
    *,
    job: JobRules | None = None,
) -> Gate:
    """`stale` says why the run is not of the code here, and `declared` is the `gate:` block here, without flags."""
    in_force = catalog.in_force(store, evaluation.run.scope)
    inputs = _inputs(store, in_force, evaluation, settings, stale, declared)
    gate = _with_code(_decide_job(store, in_force, inputs, evaluation, job) if job else decide(inputs), CodeLog(store))
    is_past_accepting = any(isinstance(f, found.BaselineBehind | found.BelowFloor) for f in gate.decision.reasons)
    if gate.exit_code and not (stale or in_force.needs_sync or is_past_accepting):
        return replace(gate, acceptance=acceptance_of(store, evaluation, settings))
    return gate


def _decide_job(
    store: Store, in_force: catalog.InForce, inputs: GateInputs, evaluation: Evaluation, job: JobRules
) -> Gate:
    """The author of a change can review it too, so a run that passes only by overrules must be accepted."""
    inputs = replace(inputs, base=_aligned(job.base, evaluation), remarks=[*job.remarks, *inputs.remarks])
    gate = decide(inputs)
    baseline = evaluation if inputs.accepted else inputs.comparison.before if inputs.comparison else None
    if not (lenient := [one for one in overrules.unaccepted(evaluation, baseline) if one.is_lenient]):
        return gate
    unreviewed = _inputs(store, in_force, overrules.undone(evaluation, lenient), inputs.settings, (), None)
    decides = not gate.exit_code and bool(decide(replace(unreviewed, base=inputs.base)).exit_code)
    finding = found.Overruled(overrules=overrules.by_case(evaluation, lenient), decides=decides)
    change = (
        {"outcome": "cannot_tell", "reasons": [finding]} if decides else {"remarks": [*gate.decision.remarks, finding]}
    )
    return replace(gate, decision=gate.decision.model_copy(update=change))


def _aligned(base: Base | None, after: Evaluation) -> Base | None:
    if not (base and base.now.run):
        return base
    return replace(base, now=replace(base.now, run=align_rules(base.now.run, after).before))


def gate_so_far(
    store: Store, baseline: Evaluation | None, evaluation: Evaluation, settings: GateSettings, job: JobRules | None
) -> Gate:
    """For a run that is still going. It leaves out what decides nothing, since it is asked after every round."""
    if baseline is None:
        return decide(GateInputs(evaluation, None, settings, [found.NoBaseline(scope=evaluation.run.scope)]))
    aligned = align_rules(baseline, evaluation)
    base = _aligned(job.base, evaluation) if job else None
    comparison = _comparison(store, aligned)
    inputs = GateInputs(aligned.after, comparison, settings, aligned.obstacles, standings(evaluation), base=base)
    return decide(replace(inputs, source=_with_source(store, baseline, evaluation)))


def _with_source(store: Store, baseline: Evaluation, after: Evaluation) -> RunComparison | GateFinding | None:
    replay, counts = after.run.replay, after.spend.replay
    if not replay or replay.run == baseline.run.id:
        return None
    source = catalog.open_replayed(store, replay)
    if not (source and source.revision):
        unseen = found.NotJudged(run=replay.run) if source else found.ReplayedRunUnseen(run=replay.run[-6:])
        return unseen if counts and counts.replayed_requests else None
    # Reviews that nobody accepted do not go to the same answers in the new run.
    aligned = align_rules(overrules.undone(source, list(overrules.unaccepted(source, baseline))), after)
    return aligned.obstacles[0] if aligned.obstacles else _comparison(store, aligned)


def _why_no_baseline(store: Store, in_force: catalog.InForce, evaluation: Evaluation) -> list[GateFinding]:
    scope = evaluation.run.scope
    if in_force.problems:
        return [found.BaselineFileFault(where=problem.where, fault=problem.message) for problem in in_force.problems]
    if in_force.current:
        return [found.TwoBaselines(scope=scope, runs=[baseline.run for baseline in in_force.current.values()])]
    return [found.NoBaseline(scope=scope, elsewhere=catalog.unnamed_baseline(store, scope))]


def _inputs(
    store: Store,
    in_force: catalog.InForce,
    evaluation: Evaluation,
    settings: GateSettings,
    stale: Sequence[GateFinding],
    declared: GateSettings | None,
) -> GateInputs:
    current = list(in_force.current.values())
    if len(current) != 1:
        # A floor stands in for a baseline that there never was, and not for one that has gone missing.
        is_floor_enough = settings.min_pass_rate and not (
            in_force.problems or catalog.baselines(store, evaluation.run.scope)
        )
        obstacles = [*stale, *_unjudged(evaluation)]
        obstacles += [] if is_floor_enough else _why_no_baseline(store, in_force, evaluation)
        baselines = [catalog.open_baseline(store, baseline) for baseline in current]
        return GateInputs(evaluation, None, settings, obstacles, standings(evaluation), baselines)
    [baseline] = current
    accepted = evaluation if baseline.revision == evaluation.revision_hash else catalog.open_baseline(store, baseline)
    remarks = list(loosening(accepted.definitions.suite.gate, declared)) if declared else None
    if baseline.revision != evaluation.revision_hash or stale:
        inputs = _inputs_of_pair(store, accepted, evaluation, settings, loosened=remarks)
        return replace(inputs, obstacles=[*stale, *inputs.obstacles], source=_with_source(store, accepted, evaluation))
    if earlier := baselines_before(catalog.baselines(store, baseline.scope), baseline):
        superseded = catalog.open_baseline(store, earlier[0])
        inputs = _inputs_of_pair(store, superseded, evaluation, settings, loosened=remarks or None)
        return replace(inputs, accepted=baseline)
    return GateInputs(evaluation, None, settings, accepted=baseline, remarks=remarks or ())


def _inputs_of_pair(
    store: Store,
    before: Evaluation,
    after: Evaluation,
    settings: GateSettings,
    *,
    loosened: Sequence[GateFinding] | None = None,
    rejudged: Evaluation | None = None,
) -> GateInputs:
    aligned = align_rules(before, after)
    if loosened is None:
        loosened = list(loosening(before.definitions.suite.gate, after.definitions.suite.gate))
    comparison = _comparison(store, aligned, rejudged)
    return GateInputs(
        after=aligned.after,
        comparison=comparison,
        preferences=judged_preferences(comparison, settings.prefer) if settings.prefer else None,
        settings=settings,
        obstacles=[*_unjudged(before), *_unjudged(after), *aligned.obstacles],
        judges=standings(after),
        remarks=[*aligned.remarks, *drift_since(store, aligned.before, aligned.after), *loosened],
    )


def _comparison(store: Store, aligned: AlignedRules, rejudged: Evaluation | None = None) -> RunComparison:
    before, after = aligned.before, aligned.after

    @cache
    def changed_paths() -> dict[str, str] | None:
        return CodeLog(store).changed_paths(before, after)

    return RunComparison(before, after, rejudged, changed_paths)


def _with_code(gate: Gate, code: CodeLog) -> Gate:
    base = gate.decision.base
    return replace(gate, read_code=lambda pair: code.between(pair.before, pair.after, base.commit if base else None))


def _if_preferences_asked(inputs: GateInputs) -> GateInputs:
    """The judge is asked only about a run and its baseline, so other pairs of runs are not held to it."""
    table = inputs.preferences.table if inputs.preferences else None
    return inputs if table and any(pair.record for pair in table.pairs) else replace(inputs, preferences=None)


def gate_pair(
    before: Evaluation, after: Evaluation, accepted: Baseline | None, code: CodeLog, *, is_against_baseline: bool
) -> Gate:
    """For a page about a result that no command gated. `accepted` is given when `after` is the baseline."""
    inputs = _inputs_of_pair(code.store, before, after, after.gate_settings)
    inputs = inputs if is_against_baseline else _if_preferences_asked(inputs)
    gate = decide(replace(inputs, accepted=accepted))
    return _with_code(replace(gate, is_against_baseline=is_against_baseline or bool(accepted)), code)


def stored_gate(decision: GateDecision, before: Evaluation, after: Evaluation, code: CodeLog) -> Gate:
    """What a command decided, beside the two results."""
    comparison = _comparison(code.store, align_rules(before, after))
    return _with_code(Gate(decision, comparison.after, comparison), code)


def compare_pair(
    before: Evaluation,
    after: Evaluation,
    code: CodeLog,
    flags: GateSettings | None = None,
    *,
    rejudged: Evaluation | None = None,
) -> Gate:
    """Any two results, of which neither need be a baseline, nor have a calibrated judge."""
    inputs = _inputs_of_pair(
        code.store, before, after, with_flags(after.definitions.suite.gate, flags), rejudged=rejudged
    )
    inputs = replace(_if_preferences_asked(inputs), judges=())
    if inputs.preferences and untrusted_judges(inputs.preferences.judges, inputs.settings).doubts:
        inputs = replace(inputs, preferences=None)
    was_baseline = any(one.revision == before.revision_hash for one in catalog.baselines(code.store).values())
    return _with_code(replace(decide(inputs), is_against_baseline=was_baseline), code)


def comparison_with_baseline(store: Store, evaluation: Evaluation) -> RunComparison | None:
    baseline = catalog.sole_baseline(store, evaluation.run.scope)
    return _comparison(store, align_rules(baseline, evaluation)) if baseline else None


def drift_since(store: Store, before: Evaluation, after: Evaluation) -> list[found.Drifted]:
    """Over the baselines that led to `before`, if it is or was one."""
    known = catalog.baselines(store, before.run.scope)
    chain = [baseline for baseline in known.values() if baseline.revision == before.revision_hash][:1]
    while chain and len(chain) <= _BASELINES_LOOKED_BACK and (parents := known.keys() & chain[-1].supersedes):
        chain.append(known[min(parents)])
    earlier = (catalog.open_baseline(store, baseline) for baseline in chain[1:])
    return list(drift([align_rules(baseline, after).before for baseline in earlier], before, after))


def _unjudged(evaluation: Evaluation) -> list[GateFinding]:
    return [] if evaluation.revision else [found.NotJudged(run=evaluation.run.id)]
