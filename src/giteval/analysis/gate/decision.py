"""The gate's rules, in the order in which they apply."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from giteval.analysis.choosing.preferences import Preferences
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.figures.changes import SPENDING
from giteval.analysis.gate.acceptance import Acceptance
from giteval.analysis.gate.base_gate import Base, BaseFindings, hold_to_base
from giteval.analysis.gate.bounds.floor import hold_to_floor
from giteval.analysis.gate.bounds.limits import hold_to_limits
from giteval.analysis.gate.bounds.preferred import JudgedPreferences, hold_to_preference
from giteval.analysis.gate.code_changes import CodeChange
from giteval.analysis.gate.comparison import Flip, RunComparison, new_violations
from giteval.analysis.gate.early_stop import FEW_ATTEMPTS, wanted_attempts, whole_run
from giteval.analysis.gate.gathering import GatheredFindings, against, red_lines_broken, untrusted_judges
from giteval.analysis.gate.listing import CaseListing, listing_of
from giteval.analysis.gate.replay_gate import certain_changes, falls_from_source
from giteval.analysis.human.calibration import CalibrationStatus
from giteval.analysis.statistics import ALPHA, PassCounts, fisher_fall
from giteval.records import findings as found
from giteval.records.findings import GateFinding
from giteval.records.judgments import Baseline
from giteval.records.settings import GateSettings, JobGateSettings
from giteval.records.verdicts import BaseRef, GateDecision, GateOutcome


@dataclass(frozen=True)
class Gate:
    """A decision, with the results that it is about."""

    decision: GateDecision
    after: Evaluation
    comparison: RunComparison | None
    # With the base branch's run, over the cases that were held to it.
    base_comparison: RunComparison | None = None
    # Set where accepting the run would settle the verdict.
    acceptance: Acceptance | None = None
    # Of a short run that has not settled it: by case, the attempts that are needed next.
    wanted: dict[str, int] = field(default_factory=dict)
    # Git is asked only by an output that shows the answer, which decides nothing.
    read_code: Callable[[RunComparison], CodeChange] | None = None
    preferences: Preferences | None = None
    # Of a baseline: the decision against the one before it, had nobody accepted it.
    unaccepted: GateDecision | None = None
    # False for two runs that someone chose, of which the older was never a baseline.
    is_against_baseline: bool = True
    # The one with the baseline, where `for_readers` has put the base's few cases in its place.
    wider: RunComparison | None = None

    @classmethod
    def undecided(cls, comparison: RunComparison) -> "Gate":
        """For showing a comparison that no command gated."""
        outcome: GateOutcome = "regressed" if comparison.totals_fell else "cannot_tell"
        return cls(GateDecision(outcome=outcome, reasons=[]), comparison.after, comparison)

    @property
    def on_its_merits(self) -> GateDecision:
        return self.unaccepted or self.decision

    @cached_property
    def listing(self) -> CaseListing:
        return listing_of(self.comparison, self.on_its_merits.exit_code) if self.comparison else CaseListing()

    @property
    def for_readers(self) -> "Gate":
        """Where the base's run decided, the comparison with it is the one that shows what changed."""
        if not (self.base_comparison and self.decision.rests_on_base):
            return self
        return replace(self, comparison=self.base_comparison, base_comparison=None, wider=self.comparison)

    @property
    def verdict(self) -> GateOutcome:
        return self.decision.outcome

    @property
    def exit_code(self) -> int:
        return self.decision.exit_code

    @property
    def accepted(self) -> Baseline | None:
        """Set when the run is itself the baseline. The comparison is then with the one that it superseded."""
        return next((f.baseline for f in self.decision.reasons if isinstance(f, found.IsBaseline)), None)

    @property
    def violations(self) -> list[tuple[str, str]]:
        """Each case and red line that is newly violated, in the order of the cases."""
        broken = [f for f in self.decision.reasons if isinstance(f, found.RedLineBroken)]
        order = {name: index for index, name in enumerate(self.after.cases)} if broken else {}
        return sorted(((case, f.criterion) for f in broken for case in f.cases), key=lambda pair: order[pair[0]])

    @cached_property
    def worse_than_base(self) -> list[Flip]:
        """Where that is a reason for the verdict."""
        is_reason = any(finding.against == "base" for finding in self.decision.reasons)
        return listing_of(self.base_comparison, self.exit_code).worse if self.base_comparison and is_reason else []

    @property
    def worse(self) -> list[Flip]:
        """Each case that is listed as worse, than in the baseline or else than on the base."""
        own = {flip.case for flip in self.listing.worse}
        return [*self.listing.worse, *(flip for flip in self.worse_than_base if flip.case not in own)]

    @property
    def ruled_out(self) -> float | None:
        """The least fall in pass rate that a run which went until it was sure has ruled out."""
        if self.accepted and self.comparison:
            return _ruled_out(self.comparison)
        return next((f.ruled_out for f in self.decision.reasons if isinstance(f, found.Savings)), None)

    @property
    def code(self) -> CodeChange | None:
        return self.read_code(self.comparison) if self.read_code and self.comparison else None


@dataclass(frozen=True)
class GateInputs:
    """All that a verdict rests on."""

    after: Evaluation
    comparison: RunComparison | None
    settings: GateSettings
    # Reasons, found outside the two results, why nothing can be told.
    obstacles: Sequence[GateFinding] = ()
    judges: Sequence[CalibrationStatus] = ()
    # With no comparison, the baselines that a merge left, whose red lines are not new.
    baselines: Sequence[Evaluation] = ()
    accepted: Baseline | None = None
    remarks: Sequence[GateFinding] = ()
    base: Base | None = None
    # With the run that was replayed, unless that is the one in `comparison`, or why there can be none.
    source: RunComparison | GateFinding | None = None
    # By the rubric of `gate.prefer`.
    preferences: JudgedPreferences | None = None

    @property
    def in_job(self) -> bool:
        return isinstance(self.settings, JobGateSettings)


def decide(inputs: GateInputs) -> Gate:
    after, comparison = inputs.after, inputs.comparison
    held = _against_base(inputs)
    if inputs.accepted:
        own = GatheredFindings()
        # An accepted run is still held to the base. If it fails that, the previous baseline is not shown.
        comparison = None if held.regressions or held.doubts else comparison
    else:
        own = _against_baseline(inputs, held)
    own.add(hold_to_floor(after, None if after.run.quick else inputs.settings.min_pass_rate))
    regressions = [*own.regressions, *held.regressions]
    doubts = [*own.doubts, *held.doubts]
    # Only a whole run can be accepted, which is how most doubts are settled.
    wanted = {} if regressions else whole_run(after) if doubts else own.wanted or held.wanted
    outcome: GateOutcome
    if regressions or doubts or wanted:
        has_fallen = any(not isinstance(finding, found.BelowFloor) for finding in regressions)
        outcome = "regressed" if has_fallen else "failed" if regressions else "cannot_tell"
        reasons = [*regressions, *doubts] or [found.StoppedUnsure()]
    elif inputs.accepted:
        outcome, reasons = "no_change", [found.IsBaseline(baseline=inputs.accepted)]
        reasons += [found.FollowsBaseline(previous=comparison.before.name)] if comparison else []
    elif comparison is None:
        outcome, reasons = _with_only_a_floor(after, inputs.settings)
    else:
        outcome, reasons = _with_no_regression(inputs, own.waivers)
    if comparison and not (inputs.accepted or inputs.obstacles):
        moved = [*_moved_figures(comparison, reasons), *own.remarks]
        reasons = [*moved, *reasons] if outcome in ("no_change", "improved") else [*reasons, *moved]
    if after.run.looks and not (inputs.accepted or after.run.matrix):
        ruled_out = _ruled_out(comparison) if comparison and outcome in ("improved", "no_change") else None
        reasons.append(found.Savings(calls=after.spend.calls, saved=after.spared, ruled_out=ruled_out))
    state = inputs.base.now if inputs.base else None
    decision = GateDecision(
        outcome=outcome,
        reasons=reasons,
        waivers=own.waivers,
        remarks=[*inputs.remarks, *held.remarks],
        in_job=inputs.in_job,
        base=state
        and BaseRef(
            name=state.name, commit=state.commit, content=state.content, result=state.run and state.run.reference
        ),
    )
    table = inputs.preferences.table if inputs.preferences and not inputs.accepted else None
    unaccepted = None
    if inputs.accepted and comparison:
        # Whoever accepted it has answered for its judge.
        unaccepted = decide(replace(inputs, accepted=None, base=None, judges=(), preferences=None)).decision
    return Gate(decision, after, comparison, held.comparison, wanted=wanted, preferences=table, unaccepted=unaccepted)


def _against_base(inputs: GateInputs) -> BaseFindings:
    if inputs.base is None:
        return BaseFindings()
    baseline = RunComparison(inputs.after, inputs.after) if inputs.accepted else inputs.comparison
    if baseline is None or (inputs.obstacles and not inputs.accepted):
        return BaseFindings(doubts=list(inputs.base.obstacles))
    return hold_to_base(inputs.base, baseline, inputs.settings)


def _ruled_out(comparison: RunComparison) -> float | None:
    after = comparison.after
    if not (after.run.looks and comparison.change):
        return None
    return after.run.looks.margin if after.is_short else comparison.least_fall_ruled_out


def _against_baseline(inputs: GateInputs, held: BaseFindings) -> GatheredFindings:
    after, comparison, settings = inputs.after, inputs.comparison, inputs.settings
    violations = new_violations([comparison.before] if comparison else inputs.baselines, after)
    own = GatheredFindings(against("baseline", red_lines_broken(violations)), list(inputs.obstacles))
    own.add(judges := untrusted_judges(inputs.judges, settings))
    untrusted = {finding.criterion for finding in judges.doubts if isinstance(finding, found.JudgeUntrusted)}
    if after.run.quick:
        own.doubts.insert(0, found.QuickRun(flags=str(after.run.quick)))
    elif after.unrun_cases:
        own.waivers.append(found.PartOfSuite(ran=len(after.cases), whole=len(after.definitions.cases)))
    if comparison is None:
        return own
    _check_scene(comparison, inputs, held, own)
    if inputs.obstacles or "aggregation" in comparison.scene.others:
        return own
    # A fall in the cases that are unchanged is a regression, whatever else was edited.
    unchanged = _judged_alike(comparison, untrusted)
    if violations:
        own.regressions += against("baseline", _falls(unchanged, settings))
        return own
    own.wanted = wanted_attempts(comparison, settings)
    rises = [rise for rise in _red_line_rises(unchanged) if rise.is_sure]
    own.regressions += against("baseline", [*_falls(unchanged, settings), *rises])
    if unchanged.pairs:
        # Its doubts are told with the other gaps.
        own.add(replace(hold_to_limits(unchanged, settings), doubts=[]))
    if inputs.preferences:
        own.add(hold_to_preference(inputs.preferences, settings))
    if isinstance(inputs.source, GateFinding):
        own.doubts.append(inputs.source)
    elif inputs.source and not own.regressions:
        own.regressions += falls_from_source(_judged_alike(inputs.source, untrusted))
    return own


def _judged_alike(comparison: RunComparison, untrusted: set[str]) -> RunComparison:
    """Without the cases that rest on a judge which differs, or which has not earned trust."""
    if not (untrusted or comparison.judge_changes):
        return comparison
    cases = comparison.after.cases
    return comparison.over([name for name in comparison.judged_alike if untrusted.isdisjoint(cases[name].criteria)])


def _moved_figures(comparison: RunComparison, told: list[GateFinding]) -> list[GateFinding]:
    """A dimension or `overall` is left out where one of its metrics says the same."""
    said = [finding.change for finding in told if isinstance(finding, found.PastLimit)]
    moved = [figure for figure in comparison.figures if figure.has_moved]
    metrics = {figure.name for figure in moved if figure.kind == "metric"}
    moved.sort(key=lambda figure: figure.kind in SPENDING)
    changes = (figure.change for figure in moved if metrics.isdisjoint(figure.parts))
    return [found.FigureMoved(change=change, against="baseline") for change in changes if change and change not in said]


def _with_only_a_floor(after: Evaluation, settings: GateSettings) -> tuple[GateOutcome, list[GateFinding]]:
    if gaps := list(_undecided(after)):
        return "cannot_tell", gaps
    assert settings.min_pass_rate is not None
    return "passed", [found.AboveFloor(floor=settings.min_pass_rate, rate=after.best_pass_rate)]


def _with_no_regression(inputs: GateInputs, waivers: list[GateFinding]) -> tuple[GateOutcome, list[GateFinding]]:
    comparison = inputs.comparison
    assert comparison is not None
    if gaps := list(_gaps(inputs)):
        return "cannot_tell", gaps
    if comparison.totals_rose:
        still = [found.StillBroken(cases=[case.id for case in comparison.broken])] if comparison.broken else []
        return "improved", against(
            "baseline", [found.PassesRose(totals=comparison.totals, p=comparison.p_rise), *still]
        )
    if few := [case.id for case in comparison.broken if case.n <= FEW_ATTEMPTS]:
        if not inputs.settings.totals_only:
            return "cannot_tell", [found.CasesFlipped(cases=few, rule="few_attempts", against="baseline")]
        waivers.append(found.CasesFlipped(cases=few, rule="totals_only", against="baseline"))
    if (mended := list(certain_changes(comparison, is_fall=False))) and comparison.apparent_fall < 0:
        return "improved", against("baseline", mended)
    unseen = None if inputs.after.is_short else comparison.unseen_drop
    return "no_change", [found.PassesSteady(totals=comparison.totals, unseen_drop=unseen, against="baseline")]


def _check_scene(comparison: RunComparison, inputs: GateInputs, held: BaseFindings, own: GatheredFindings) -> None:
    settings = inputs.settings
    cases = comparison.scene.cases
    if comparison.judge_changes:
        own.doubts.append(found.JudgeChanged(changes=comparison.judge_changes, against="baseline"))
    if inputs.in_job and cases.shared and not (cases.removed or cases.edited):
        if added := {name: comparison.after.cases[name].verdict for name in cases.added if name not in held.known}:
            own.waivers.append(found.CasesAdded(verdicts=added))
    elif cases:
        is_waived = bool(cases.shared) and settings.shared_cases and not inputs.in_job
        finding = found.CasesChanged(
            added=cases.added,
            removed=cases.removed,
            edited=cases.edited,
            unchanged=len(cases.shared),
            is_waived=is_waived,
            against="baseline",
        )
        (own.waivers if is_waived else own.doubts).append(finding)
    for part, change in comparison.scene.others.items():
        is_waived = part in settings.accept_scene
        changed = found.SceneChanged(part=part, change=change, is_waived=is_waived, against="baseline")
        (own.waivers if is_waived else own.doubts).append(changed)


def _falls(comparison: RunComparison, settings: GateSettings) -> Iterator[GateFinding]:
    yield from certain_changes(comparison, is_fall=True)
    if comparison.totals_fell:
        yield found.PassesFell(totals=comparison.totals, p=comparison.p_fall)
    if comparison.fallen:
        yield found.CasesFell(cases=comparison.fallen)
    if settings.strict and comparison.broken:
        yield found.CasesFlipped(cases=[case.id for case in comparison.broken], rule="strict")


def _undecided(after: Evaluation) -> Iterator[GateFinding]:
    if cases := after.pending_cases:
        undecided = {
            criterion.id
            for name in cases
            for criterion in after.definitions.criteria_of(name)
            if criterion.red_line and after.cases[name].criteria[criterion.id].pending
        }
        yield found.CasesPending(cases=cases, red_lines=sorted(undecided))
    if cases := after.incomplete_cases:
        yield found.CasesIncomplete(cases=cases, has_unknown=any(after.cases[name].unknown for name in cases))


def _gaps(inputs: GateInputs) -> Iterator[GateFinding]:
    """What was left undecided."""
    after, comparison = inputs.after, inputs.comparison
    assert comparison is not None
    yield from _undecided(after)
    added = (after.cases[name] for name in comparison.scene.cases.added if inputs.in_job)
    if cases := [case.id for case in added if case.errors and case.errors == case.valid]:
        yield found.CasesUnanswered(cases=cases)
    if comparison.before.is_short:
        yield found.TooShortToCompare(run=comparison.before.short)
    if comparison.infrastructure_rose:
        before, now = (sum(pair[side].infra_failures for pair in comparison.pairs) for side in (0, 1))
        yield found.InfrastructureRose(before=before, after=now, against="baseline")
    yield from against("baseline", _red_line_rises(comparison))
    yield from hold_to_limits(comparison, inputs.settings).doubts


def _red_line_rises(comparison: RunComparison) -> Iterator[found.RedLineRose]:
    """Red lines that the baseline violated too, but less often. Even a rise that may be chance blocks."""
    for new in comparison.after.cases.values():
        old = comparison.before.cases.get(new.id)
        for criterion in comparison.after.definitions.criteria_of(new.id) if new.violations else ():
            was = old.criteria[criterion.id].fails if old and criterion.id in old.criteria else 0
            now = new.criteria[criterion.id].fails
            if criterion.red_line and old and was and now * old.n > was * new.n:
                kept = PassCounts(old.n - was, old.n, new.n - now, new.n)
                is_sure = fisher_fall(kept) <= ALPHA and new.id in comparison.scene.cases.shared
                yield found.RedLineRose(
                    criterion=criterion.id, case=new.id, before=(was, old.n), after=(now, new.n), is_sure=is_sure
                )
