"""Two runs that a page compares."""

from dataclasses import dataclass
from itertools import combinations

from giteval.analysis.choosing.preferences import Preferences, preferences, rubrics_between
from giteval.analysis.explanation import headline
from giteval.analysis.gate.decision import Gate
from giteval.analysis.lineage import newest_revisions
from giteval.reports.site.model import RunView, Site, standing_of
from giteval.reports.words import verdicts
from giteval.wording import when

# The static site holds every pair among these of a scope.
NEWEST_RUNS = 5
NEWEST_BASELINES = 2


@dataclass(frozen=True)
class RunPair:
    older: RunView
    newer: RunView
    gate: Gate
    # What the older is to the newer, if anything, such as "the baseline".
    relation: str = ""

    @property
    def preferences(self) -> list[Preferences]:
        """By each rubric that they were compared by."""
        comparison = self.gate.comparison
        assert comparison is not None
        return [preferences(comparison, rubric) for rubric in rubrics_between(comparison.before, comparison.after)]

    @property
    def _is_later_review(self) -> bool:
        """A baseline beside its own later revision has no verdict."""
        return self.newer.as_accepted is self.older

    @property
    def standing(self) -> tuple[str, str]:
        return (
            ("baseline", "revised since it was accepted")
            if self._is_later_review
            else standing_of(self.gate, self.newer)
        )

    @property
    def reasons(self) -> list[str]:
        return [] if self._is_later_review else list(verdicts.reasons(self.gate))

    @property
    def changed_cases(self) -> list[str]:
        """Those that the comparison names."""
        comparison = self.gate.comparison
        assert comparison is not None
        cases = comparison.scene.cases
        moved = [*self.gate.listing.cases, *(case for case, _ in self.gate.violations)]
        return list(dict.fromkeys([*moved, *cases.added, *cases.edited, *cases.removed]))


def with_reference(view: RunView) -> RunPair | None:
    """The run's own comparison."""
    if view.reference is None or view.gate is None:
        return None
    return RunPair(view.reference, view, view.gate, view.relation)


def name_of(view: RunView) -> str:
    """As a command takes it."""
    has_one_head = len(newest_revisions(view.revisions)) <= 1
    return view.evaluation.run.id if view.is_newest and has_one_head else view.evaluation.name


def _folder_of(view: RunView) -> str:
    return name_of(view).replace("@", "-")


def address(older: RunView, newer: RunView) -> str:
    return f"pairs/{_folder_of(older)}/{_folder_of(newer)}.html"


def label(view: RunView) -> str:
    evaluation = view.evaluation
    name = evaluation.short + ("" if view.is_newest else evaluation.name.removeprefix(evaluation.run.id))
    standing = " (baseline)" if view.is_baseline else " (past baseline)" if view.accepted else ""
    standing += f" ({variant})" if (variant := evaluation.run.overrides.label) else ""
    return f"{name}{standing}, {when(evaluation.run.started_at)}: {headline(evaluation)}"


def choices(site: Site, scope: str) -> list[RunView]:
    """Oldest first."""
    views = [view for view in site.views if view.evaluation.run.scope == scope and not view.pruning]
    return sorted(views, key=lambda view: (view.evaluation.run.started_at, view.is_newest))


def prebuilt(site: Site, scope: str) -> list[tuple[RunView, RunView]]:
    """A fixed number at most, however long the history."""
    views = choices(site, scope)
    accepted = [(view.is_baseline, view.accepted.accepted_at, view.folder) for view in views if view.accepted]
    folders = {folder for *_, folder in sorted(accepted)[-NEWEST_BASELINES:]}
    folders |= {view.folder for view in site.scopes[scope][-NEWEST_RUNS:]}
    return list(combinations((view for view in views if view.folder in folders), 2))


def all_prebuilt(site: Site) -> list[tuple[RunView, RunView]]:
    return [pair for scope in site.scopes for pair in prebuilt(site, scope)]


def at_address(site: Site, path: str) -> tuple[RunView, RunView] | None:
    """None if it names no two runs of the site."""
    views = {_folder_of(view): view for view in site.views if not view.pruning}
    old, _, new = path.removeprefix("pairs/").removesuffix(".html").partition("/")
    is_pair = path.startswith("pairs/") and old != new and {old, new} <= views.keys()
    return (views[old], views[new]) if is_pair else None
