"""What the site shows, gathered from the records before any page is made."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from giteval.analysis.calibration import Standing, standings
from giteval.analysis.comparison import Comparison
from giteval.analysis.diagnosis.suggestions import Diagnosis, stored_diagnosis
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate import Gate, decide
from giteval.analysis.lineage import current_baselines
from giteval.analysis.swap import SwapReading, read_swap
from giteval.records.calibrations import Calibration
from giteval.records.codec import digest
from giteval.records.judgments import Baseline, Revision

HISTORY = 12


@dataclass
class RunView:
    evaluation: Evaluation
    # The newest revision has the run's own address, so that links to it survive a review.
    is_newest: bool
    revisions: Mapping[str, Revision]
    # Its baseline record, if it is or was one; and what it is compared with.
    accepted: Baseline | None = None
    is_baseline: bool = False
    reference: "RunView | None" = None
    reference_is_baseline: bool = False
    # The runs of its scope up to and including it. Later ones are left out, so that its pages stay as they are.
    history: list["RunView"] = field(default_factory=list)

    @property
    def folder(self) -> str:
        return f"runs/{self.evaluation.run.id if self.is_newest else self.evaluation.name.replace('@', '-')}"

    @cached_property
    def judges(self) -> list[Standing]:
        return standings(self.evaluation)

    @cached_property
    def gate(self) -> Gate | None:
        if self.reference is None:
            return None
        comparison = Comparison(self.reference.evaluation, self.evaluation)
        return decide(self.evaluation, comparison, self.evaluation.definitions.suite.gate, judges=self.judges)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return stored_diagnosis(self.evaluation)


def case_name(case: str) -> str:
    """Safe as a file name and as an anchor, whatever the id holds."""
    return f"case-{digest(case)[:12]}"


@dataclass
class Site:
    # Oldest first. A run has a view for each newest revision and each revision that was a baseline.
    views: list[RunView]
    baselines: Mapping[str, Baseline]
    calibrations: Mapping[str, Calibration]
    # For the paths of records that people make, the commit that added each.
    commits: Mapping[str, str]

    def __post_init__(self) -> None:
        self.current = current_baselines(self.baselines)
        self._by_revision = {view.evaluation.revision_hash: view for view in self.views}
        ordered = sorted(self.baselines.items(), key=lambda item: item[1].accepted_at)
        for name, baseline in ordered:
            if view := self.view_of(baseline):
                view.accepted, view.is_baseline = baseline, view.is_baseline or name in self.current
        for scope, runs in self.scopes.items():
            position = {view.evaluation.run.id: index for index, view in enumerate(runs)}
            for view in (view for view in self.views if view.evaluation.run.scope == scope):
                earlier = runs[: position[view.evaluation.run.id]]
                view.history = [*earlier[1 - HISTORY :], view]
                standard = self._baseline_for(view, [b for _, b in ordered if b.scope == scope], view is runs[-1])
                view.reference_is_baseline = standard is not None
                view.reference = standard or (earlier[-1] if earlier else None)

    def view_of(self, baseline: Baseline) -> RunView | None:
        return self._by_revision.get(baseline.revision)

    def _baseline_for(self, view: RunView, baselines: list[Baseline], is_latest: bool) -> RunView | None:
        """For a baseline, the one that it superseded; for the latest run, the current one; else that of its day."""
        if view.accepted:
            found = [self.baselines[name] for name in view.accepted.supersedes if name in self.baselines]
        elif is_latest:
            found = [baseline for baseline in baselines if baseline in self.current.values()]
            found = found if len(found) == 1 else []
        else:
            revision = view.evaluation.revision
            found = [baseline for baseline in baselines if revision and baseline.accepted_at < revision.created_at]
        return next((other for b in reversed(found) if (other := self.view_of(b)) and other is not view), None)

    @cached_property
    def scopes(self) -> dict[str, list[RunView]]:
        grouped: dict[str, list[RunView]] = {}
        for view in self.views:
            if view.is_newest:
                grouped.setdefault(view.evaluation.run.scope, []).append(view)
        return dict(sorted(grouped.items()))

    def swaps(self) -> Iterator[tuple[str, SwapReading, list[RunView]]]:
        grouped: dict[tuple[str, str], list[RunView]] = {}
        for view in self.views:
            if view.is_newest and (swap := view.evaluation.run.swap):
                grouped.setdefault((swap.id, swap.role), []).append(view)
        for (name, role), views in grouped.items():
            yield f"swaps/{digest(name)[:12]}.html", read_swap(role, [view.evaluation for view in views]), views
