"""What the site shows, gathered from the records before any page is made."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from giteval.analysis.across_runs.flakiness import FlakyCase, flaky_cases
from giteval.analysis.choosing.matrix import MatrixReading
from giteval.analysis.diagnosis.suggestions import Diagnosis, stored_diagnosis
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.explanation import acceptance
from giteval.analysis.gate.acceptance import objections_to
from giteval.analysis.gate.decision import Gate
from giteval.analysis.human.calibration import CalibrationStatus, standings
from giteval.analysis.human.disagreements import Disagreement
from giteval.analysis.human.people_rates import PeopleRates, people_rates
from giteval.analysis.human.sampling import obstacle
from giteval.analysis.lineage import baselines_before, leading_to, newest_revisions
from giteval.records.calibrations import Calibration
from giteval.records.encoding.codec import digest
from giteval.records.judgments import Baseline, Revision
from giteval.records.keeping import Erasure, Pruning
from giteval.records.runs import Run
from giteval.records.verdicts import GateVerdict
from giteval.reports.words import behaviour, verdicts

HISTORY = 12
ALL_RUNS = "Leave out `--last` to get them all."
# Gives a view its gate: the verdict that a command stored, or else a comparison with its reference.
GateOf = Callable[["RunView"], Gate]


@dataclass
class RunView:
    evaluation: Evaluation
    # The newest revision has the run's own address, so that links to it survive a review.
    is_newest: bool
    revisions: Mapping[str, Revision]
    gate_of: GateOf
    # Set when only its counts are left. It is then compared with nothing.
    pruning: Pruning | None = None
    # Its baseline record, if it is or was one; and what it is compared with.
    accepted: Baseline | None = None
    is_baseline: bool = False
    # A baseline may be a variant, and the runs of that variant then stand for the suite too.
    is_of_baselines_variant: bool = False
    # The earlier revision of its run that was accepted, where this one came after.
    as_accepted: "RunView | None" = None
    # The run's other newest revisions, which other clones made, and where people disagree between them.
    rivals: list["RunView"] = field(default_factory=list)
    disputes: Sequence[Disagreement] = ()
    # Those of its scope, by hash.
    baselines_in_force: list[str] = field(default_factory=list)
    reference: "RunView | None" = None
    # Or is the base branch's run, where that decided a job's verdict.
    reference_is_baseline: bool = False
    # The runs of its scope up to and including it. Later ones are left out, so that its pages stay as they are.
    history: list["RunView"] = field(default_factory=list)
    # How many runs of its scope came before it, on the site or not.
    earlier_runs: int = 0

    @property
    def folder(self) -> str:
        return f"runs/{self.evaluation.run.id if self.is_newest else self.evaluation.name.replace('@', '-')}"

    @cached_property
    def judges(self) -> list[CalibrationStatus]:
        return standings(self.evaluation)

    @cached_property
    def verdict(self) -> GateVerdict | None:
        """The last that a command gave this revision. A job's stands until the next job, whatever is reviewed."""
        given = self.evaluation.verdicts
        own = [verdict for verdict in given if verdict.revision == self.evaluation.revision_hash]
        standing = own or [verdict for verdict in given if verdict.decision.in_job and self.is_newest]
        return standing[-1] if standing and not (self.accepted or self.as_accepted) else None

    @property
    def relation(self) -> str:
        """What its reference is to it."""
        base = self.verdict.decision.base if self.verdict and self.verdict.decision.rests_on_base else None
        if base and self.reference and base.result == self.reference.evaluation.reference:
            return f"the run of {base.name}"
        return "the baseline" if self.reference_is_baseline else "the run before"

    @cached_property
    def gate(self) -> Gate | None:
        return self.gate_of(self) if self.reference else None

    @property
    def held(self) -> "RunView":
        """The revision whose verdict stands for the run."""
        return self.as_accepted or self

    @property
    def is_whole(self) -> bool:
        """Whether it stands for its suite."""
        run = self.evaluation.run
        is_usual = run.is_as_written or (run.is_in_full and self.is_of_baselines_variant)
        return is_usual or bool(self.accepted or self.as_accepted)

    @property
    def standing(self) -> tuple[str, str]:
        """Its verdict, as a state and in words."""
        return standing_of(self.gate, self) if self.gate else ("baseline" if self.accepted else "cannot_tell", "")

    @property
    def reasons(self) -> list[str]:
        return list(verdicts.reasons(self.gate)) if self.gate else []

    @property
    def acceptance(self) -> str:
        assert self.accepted
        return verdicts.acceptance(self.gate) if self.gate and self.gate.accepted else acceptance(self.accepted)

    @cached_property
    def objections(self) -> list[str]:
        """Why it cannot be a baseline, whatever is waived. Joining reviews may settle some, so then it has none."""
        found = () if self.rivals else objections_to(self.evaluation, allow_uncalibrated=True)
        return [problem.on_page or problem.message for problem in found]

    @property
    def other_behaviour(self) -> str:
        """Nobody would open the comparison of a run that is green."""
        gate = self.gate
        is_green = gate and not gate.on_its_merits.exit_code
        return behaviour.headline(behaviour.of(gate.comparison)) if gate and is_green and gate.comparison else ""

    @cached_property
    def corrected(self) -> PeopleRates | None:
        return people_rates(self.evaluation)

    @property
    def can_be_sampled(self) -> bool:
        return self.is_newest and obstacle(self.evaluation) is None

    @cached_property
    def flaky(self) -> dict[str, FlakyCase]:
        return (
            {}
            if self.pruning or self.evaluation.run.matrix
            else flaky_cases([view.evaluation for view in self.history or [self]])
        )

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return stored_diagnosis(self.evaluation)


def standing_of(gate: Gate, view: RunView) -> tuple[str, str]:
    """Green is only for the whole suite."""
    run, state, label = view.evaluation, verdicts.state(gate), verdicts.label(gate)
    if run.unrun_cases and not gate.exit_code:
        return "partial", f"{label} {verdicts.coverage(gate)}"
    if view.accepted and not gate.accepted and state == "regressed":
        return state, f"{label}, accepted"
    return state, "past baseline" if state == "baseline" and not view.is_baseline else label


def case_name(case: str) -> str:
    """Safe as a file name and as an anchor, whatever the id holds."""
    return f"case-{digest(case)[:12]}"


def _relate(view: RunView, of_its_run: list[RunView]) -> None:
    others = [other for other in of_its_run if other is not view]
    heads = newest_revisions(view.revisions) if others else []
    if view.evaluation.revision_hash not in heads:
        return
    view.rivals = [other for other in others if other.evaluation.revision_hash in heads]
    is_gated = any(verdict.revision == view.evaluation.revision_hash for verdict in view.evaluation.verdicts)
    if not (view.accepted or is_gated):
        accepted = [
            (other.is_baseline, other.accepted.accepted_at, at) for at, other in enumerate(others) if other.accepted
        ]
        view.as_accepted = others[max(accepted)[2]] if accepted else None


@dataclass
class Site:
    # Oldest first. A run has a view for each newest revision and each revision that was a baseline.
    views: list[RunView]
    baselines: Mapping[str, Baseline]
    current: Mapping[str, Baseline]
    calibrations: Mapping[str, Calibration]
    # For the paths of records that people make, the commit that added each.
    commits: Mapping[str, str]
    # The store's runs that have no pages here.
    left_out: Sequence[Run] = ()
    removals: Mapping[str, Pruning | Erasure] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._by_revision = {view.evaluation.revision_hash: view for view in self.views if not view.pruning}
        ordered = sorted(leading_to(self.baselines, self.current).items(), key=lambda item: item[1].accepted_at)
        for name, baseline in ordered:
            if view := self.view_of(baseline):
                view.accepted = baseline
                view.is_baseline = view.is_baseline or name in self.current
        variants = [
            (view.evaluation.run.scope, view.evaluation.run.overrides) for view in self.views if view.is_baseline
        ]
        by_run: dict[str, list[RunView]] = {}
        for view in self.views:
            by_run.setdefault(view.evaluation.run.id, []).append(view)
        for view in self.views:
            _relate(view, by_run[view.evaluation.run.id])
            scope = view.evaluation.run.scope
            view.is_of_baselines_variant = (scope, view.evaluation.run.overrides) in variants
            view.baselines_in_force = sorted(name for name, b in self.current.items() if b.scope == scope)
        for scope, runs in self.scopes.items():
            position = {view.evaluation.run.id: index for index, view in enumerate(runs)}
            latest = self.latest(scope)
            absent = sorted(run.started_at for run in self.left_out if run.scope == scope and not run.matrix)
            for view in (view for view in self.views if view.evaluation.run.id in position and not view.pruning):
                earlier = runs[: position[view.evaluation.run.id]]
                view.history = [other for other in (*earlier[1 - HISTORY :], view) if not other.pruning]
                skipped = bisect_left(absent, view.evaluation.run.started_at)
                view.earlier_runs = len(earlier) + skipped
                last = next((other for other in reversed(earlier) if other.is_whole or not view.is_whole), None)
                follows = last and not last.pruning and bisect_left(absent, last.evaluation.run.started_at) == skipped
                is_latest = view is runs[-1] or view is latest
                standard = view.as_accepted or self._baseline_for(
                    view, [b for _, b in ordered if b.scope == scope], is_latest
                )
                view.reference_is_baseline = standard is not None
                view.reference = standard or (last if follows else None)

    def latest(self, scope: str) -> RunView:
        """The newest run that stands for the suite, or else the newest of all."""
        runs = self.scopes[scope]
        return next((view for view in reversed(runs) if view.is_whole), runs[-1])

    def standing(self, scope: str) -> tuple[str, str]:
        latest = self.latest(scope)
        held, baselines = latest.held, len(latest.baselines_in_force)
        if not baselines and held.is_whole and held.verdict and held.verdict.decision.outcome in ("passed", "failed"):
            return held.verdict.decision.outcome, ""
        if baselines == 1 and held.is_baseline:
            return held.standing if held.gate and held.standing[0] in ("regressed", "improved") else ("baseline", "")
        is_told = baselines == 1 and held.reference_is_baseline and held.is_whole and not held.accepted
        return held.standing if is_told else ("cannot_tell", "")

    @property
    def extent(self) -> str | None:
        """What a site that leaves runs out must say."""
        shown = sum(view.is_newest for view in self.views)
        said = f"This site has {shown:,} of {shown + len(self.left_out):,} runs, without the others' reviews."
        return f"{said} {ALL_RUNS}" if self.left_out else None

    def view_of(self, baseline: Baseline) -> RunView | None:
        return self._by_revision.get(baseline.revision)

    def _baseline_for(self, view: RunView, baselines: list[Baseline], is_latest: bool) -> RunView | None:
        """The one that its verdict names. Without that, a baseline has the one that it superseded, the latest run the
        current one, and any other that of its start.
        """
        if verdict := view.verdict:
            base = verdict.decision.base if verdict.decision.rests_on_base else None
            for named in (base and base.result, verdict.baseline):
                if named and named.revision in self._by_revision:
                    return self._by_revision[named.revision]
        if view.accepted:
            found = baselines_before(self.baselines, view.accepted)
        elif is_latest:
            found = [baseline for baseline in baselines if baseline in self.current.values()]
            found = found if len(found) == 1 else []
        else:
            found = [baseline for baseline in baselines if baseline.accepted_at < view.evaluation.run.started_at]
        return next((other for b in reversed(found) if (other := self.view_of(b)) and other is not view), None)

    @cached_property
    def scopes(self) -> dict[str, list[RunView]]:
        """Without the variants of a matrix, which are no results of the suite as it is written."""
        grouped: dict[str, list[RunView]] = {}
        for view in self.views:
            if view.is_newest and not view.evaluation.run.matrix:
                grouped.setdefault(view.evaluation.run.scope, []).append(view)
        return dict(sorted(grouped.items()))

    @cached_property
    def matrices(self) -> list[MatrixReading]:
        grouped: dict[str, list[Evaluation]] = {}
        for view in self.views:
            if view.is_newest and not view.pruning and (place := view.evaluation.run.matrix):
                grouped.setdefault(place.id, []).append(view.evaluation)
        return list(map(MatrixReading, grouped.values()))
