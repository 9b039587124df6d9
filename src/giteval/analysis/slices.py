"""A run, or a comparison, tag by tag. A case counts under each of its tags. No verdict rests on a slice."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from giteval.analysis import statistics
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import RunComparison
from giteval.records.definitions import Definitions
from giteval.records.judgments import CaseResult


@dataclass(frozen=True)
class Slice:
    # None for the cases that have no tag.
    tag: str | None
    cases: list[CaseResult]
    # The suite's cases with this tag that the run left out.
    unrun: int = 0

    @property
    def passes(self) -> int:
        return sum(case.passes for case in self.cases)

    @property
    def planned(self) -> int:
        return sum(case.due for case in self.cases)

    @property
    def pass_rate(self) -> float | None:
        return statistics.pass_rate(self.cases)

    @property
    def undecided(self) -> int:
        return sum(case.undecided for case in self.cases)


@dataclass(frozen=True)
class SliceChange:
    """Both sides are of the same cases."""

    before: Slice
    after: Slice
    # The newer run's cases with this tag that were added or edited.
    uncompared: int

    @property
    def tag(self) -> str | None:
        return self.after.tag

    @property
    def is_decided(self) -> bool:
        return self.change is not None and not (self.before.undecided or self.after.undecided)

    @cached_property
    def change(self) -> tuple[float, float, float] | None:
        return statistics.established_change(list(zip(self.before.cases, self.after.cases, strict=True)))


def _by_tag(definitions: Definitions, names: Iterable[str]) -> dict[str | None, list[str]]:
    grouped: dict[str | None, list[str]] = {}
    for name in names:
        tags: set[str | None] = {tag for tag in definitions.cases[name].tags if tag.strip()}
        for tag in tags or {None}:
            grouped.setdefault(tag, []).append(name)
    return grouped


def _tagged(evaluation: Evaluation) -> list[tuple[str | None, list[str]]]:
    """By name, and then the cases with no tag. Nothing, where no case has one."""
    grouped = _by_tag(evaluation.definitions, evaluation.cases)
    return sorted(grouped.items(), key=lambda item: (item[0] is None, item[0])) if any(grouped) else []


def of_run(evaluation: Evaluation) -> list[Slice]:
    """Those that failed most often come first."""
    unrun = _by_tag(evaluation.definitions, evaluation.unrun_cases)
    found = [
        Slice(tag, [evaluation.cases[name] for name in names], len(unrun.get(tag, ())))
        for tag, names in _tagged(evaluation)
    ]
    return sorted(found, key=lambda one: (-sum(c.fails for c in one.cases) / (one.planned or 1), not one.undecided))


def of_comparison(comparison: RunComparison) -> list[SliceChange]:
    """The largest fall first, and what stayed as it was last.

    The newer run's tags group both sides, so that moving a tag to another case is no change.
    """
    shared = set(comparison.scene.cases.shared)
    found = []
    for tag, names in _tagged(comparison.after):
        compared = [name for name in names if name in shared]
        old, new = (Slice(tag, [run.cases[name] for name in compared]) for run in (comparison.before, comparison.after))
        found.append(SliceChange(old, new, len(names) - len(compared)))

    def urgency(one: SliceChange) -> tuple[bool, float]:
        change = one.change[0] if one.change else 0.0
        return not change and (one.is_decided or not one.after.cases), change

    return sorted(found, key=urgency)
