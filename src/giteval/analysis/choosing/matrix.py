"""Reads a matrix: the best variant, those that cannot be told from it, and the cheapest of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from giteval.analysis import statistics
from giteval.analysis.choosing.bradley_terry import Strength, Vote, strengths
from giteval.analysis.choosing.preferences import POINTS, Preferences, preferences
from giteval.analysis.choosing.swap import SwapReading, read_swap
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.figures.changes import figures_by_case
from giteval.analysis.figures.paired import mean_with_interval
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.gate.early_stop import reached_look
from giteval.analysis.statistics import PassCounts
from giteval.records.choosing.variants import MatrixPlace

# The chance that the truly best variant is left out.
_MISS = 0.05


def _level(first: Evaluation, second: Evaluation) -> float:
    """The looks spend a part of the chance of a miss, and whole runs get the rest."""
    if short := [reached_look(run) for run in (first, second) if run.is_short]:
        return min(look.level if look else 0 for look in short)
    return _MISS - sum(look.level for look in (first.run.looks.looks if first.run.looks else ()))


def _is_beaten(run: Evaluation, rival: Evaluation, rivals: int) -> bool:
    """By the gate's test on totals. What is undecided counts for the run, and against its rival."""
    pairs = ((rival.cases[name], own) for name, own in run.cases.items() if name in rival.cases)
    tables = (PassCounts(a.passes, a.due, b.due - b.fails, b.due) for a, b in pairs if a.due and b.due)
    return statistics.total_fall(tables) <= _level(run, rival) / rivals


def among_best(runs: Sequence[Evaluation]) -> list[bool]:
    """Those that no other surely beats. One that crosses a red line is out, unless all do."""
    fit = [run for run in runs if not run.crosses_red_line] or list(runs)
    return [
        run in fit and not any(_is_beaten(run, rival, len(runs) - 1) for rival in fit if rival is not run)
        for run in runs
    ]


@dataclass(frozen=True)
class Level:
    """A figure of one variant, with its 95% interval where the attempts give one."""

    value: float
    interval: tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class VariantResult:
    run: Evaluation
    label: str
    is_among_best: bool

    @property
    def crosses_red_line(self) -> bool:
        return self.run.crosses_red_line

    @property
    def is_undecided(self) -> bool:
        run = self.run
        return bool(
            run.pending_cases or run.incomplete_cases or not run.revision or (run.is_short and self.is_among_best)
        )

    @property
    def pass_rate(self) -> Level | None:
        if (rate := self.run.pass_rate) is None:
            return None
        low, high = (statistics.wilson(min(1, end), self.run.planned) for end in (rate, self.run.best_pass_rate))
        return Level(rate, (low[0], high[1]))

    def _level(self, kind: str) -> Level | None:
        """None unless it is known for every case that was answered."""
        cases = self.run.cases
        known = {name: own for name, all_ in figures_by_case(self.run).items() if (own := getattr(all_, kind))}
        if not known or any(case.valid > case.errors and name not in known for name, case in cases.items()):
            return None
        return Level(*mean_with_interval([(own, cases[name].n) for name, own in known.items()]))

    @cached_property
    def cost(self) -> Level | None:
        level = self._level("cost")
        return level and Level(level.value, level.interval and (max(0, level.interval[0]), level.interval[1]))

    @cached_property
    def latency(self) -> Level | None:
        level = self._level("latency")
        if level is None:
            return None
        ends = level.interval and (math.exp(level.interval[0]), math.exp(min(level.interval[1], 20)))
        return Level(math.exp(level.value), ends)


class MatrixReading:
    def __init__(self, runs: Sequence[Evaluation]) -> None:
        places = {run: run.run.matrix for run in runs if run.run.matrix}
        self.runs = sorted(places, key=lambda run: places[run].position)
        self.place: MatrixPlace = places[self.runs[0]]
        # Where it was not recorded, this is the least that it can have been.
        self._size = self.place.size or max(2, places[self.runs[-1]].position + 1)

    @cached_property
    def variants(self) -> list[VariantResult]:
        labels = [run.run.overrides.label for run in self.runs]
        # Long values are cut, and may then read alike.
        labels = [
            own + f" (run {run.short})" * (labels.count(own) > 1) for run, own in zip(self.runs, labels, strict=True)
        ]
        return list(map(VariantResult, self.runs, labels, among_best(self.runs)))

    @property
    def ranked(self) -> list[VariantResult]:
        """Of those that passed equally often, the cheaper comes first."""
        return sorted(
            self.variants,
            key=lambda v: (not v.is_among_best, -(v.run.pass_rate or 0), v.cost.value if v.cost else math.inf),
        )

    @property
    def absent(self) -> int:
        """The variants that were never started, are pruned, or are not on this branch."""
        return self._size - len(self.runs)

    @cached_property
    def is_alike(self) -> bool:
        """False once some were judged again by other rules."""
        comparisons = (RunComparison(self.runs[0], run) for run in self.runs[1:])
        return all(one.scene.matches and not one.judge_changes for one in comparisons)

    @cached_property
    def best(self) -> VariantResult | None:
        """None while anything that could change it is undecided."""
        is_open = any(variant.is_undecided and variant.is_among_best for variant in self.variants)
        return None if is_open or self.absent or not self.is_alike else self.ranked[0]

    @property
    def cheapest(self) -> VariantResult | None:
        """Among the best, where the cost of them all is known."""
        costs = [(variant.cost, variant) for variant in self.ranked if variant.is_among_best]
        known = [(cost.value, variant) for cost, variant in costs if cost]
        return min(known, key=lambda entry: entry[0])[1] if self.best and len(known) == len(costs) else None

    @property
    def comparisons(self) -> dict[tuple[int, int], RunComparison]:
        return {(i, j): RunComparison(self.runs[i], self.runs[j]) for i, j in combinations(range(len(self.runs)), 2)}

    @cached_property
    def preferences(self) -> dict[tuple[int, int], Preferences]:
        rubric = self.place.rubric
        return {key: preferences(one, rubric) for key, one in self.comparisons.items()} if rubric else {}

    @cached_property
    def ranking(self) -> list[tuple[VariantResult, Strength]]:
        """By preference, the strongest first."""
        votes = [
            Vote(pair.case, second, first, POINTS[pair.outcome])
            for (first, second), table in self.preferences.items()
            for pair in table.pairs
            if pair.outcome in POINTS
        ]
        found = zip(self.variants, strengths(len(self.runs), votes), strict=True) if votes else ()
        return sorted(found, key=lambda entry: -entry[1].share)

    def not_outdone_by(self, variant: VariantResult) -> list[VariantResult]:
        """Those to which its answers are not preferred by more than chance, allowing for their number."""
        own, level = self.variants.index(variant), _MISS / (len(self.runs) * (len(self.runs) - 1))
        tables = ((sum(key) - own, key[1] == own, table) for key, table in self.preferences.items() if own in key)
        return [
            self.variants[other]
            for other, is_newer, table in tables
            if not table.has("win" if is_newer else "loss", level)
        ]

    @property
    def pending_pairs(self) -> int:
        return sum(table.counts.pending for table in self.preferences.values())

    @property
    def swap(self) -> SwapReading | None:
        return read_swap(self.place.role, self.runs) if self.place.role and not self.absent else None

    @property
    def is_settled(self) -> bool:
        return bool(self.best) and not self.pending_pairs and not any(v.is_undecided for v in self.variants)
