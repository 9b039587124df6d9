"""The pass rate that people would have given, from a judge's verdicts on all attempts and labels on a random few.

This is PPI++ (Angelopoulos, Duchi and Zrnic, 2023): the labels' rate, moved by how far the judge's rate on all
attempts lies from its rate on the labelled ones, in proportion to how well the judge predicts the labels.

The interval is for people's pass rate on cases like these, so the case is the independent unit. It holds their rate
on this very run at least as often, since that leaves out the chance in which cases were written.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from giteval.analysis.statistics import Z_95, wilson

# How many pairs of labels within cases weigh as much as the judge's verdicts do, in saying how alike attempts are.
_PRIOR_PAIRS = 5


@dataclass(frozen=True)
class Unit:
    """One attempt. Those with a label were drawn uniformly, without replacement."""

    case: str
    judged: bool
    label: bool | None


@dataclass(frozen=True)
class CorrectedRate:
    rate: float
    low: float
    high: float
    judge_rate: float
    labels: int


@dataclass(frozen=True)
class _Variation:
    """How some values vary, and how much of that is shared within cases."""

    count: int
    squares: float
    pairs: int
    products: float

    @classmethod
    def of(cls, values: Sequence[tuple[str, float]]) -> "_Variation":
        mean = fmean(value for _, value in values)
        totals: dict[str, float] = defaultdict(float)
        for case, value in values:
            totals[case] += value - mean
        squares = math.fsum((value - mean) ** 2 for _, value in values)
        pairs = sum(math.comb(size, 2) for size in Counter(case for case, _ in values).values())
        return cls(len(values), squares, pairs, (math.fsum(total**2 for total in totals.values()) - squares) / 2)

    def likeness(self, prior: float) -> float:
        """The correlation within cases. Values that never vary cannot show that attempts are independent."""
        if self.squares < 1e-9 or self.pairs == math.comb(self.count, 2):
            return 1.0
        seen = self.products / (self.squares / self.count)
        return min(1.0, max(0.0, (seen + _PRIOR_PAIRS * prior) / (self.pairs + _PRIOR_PAIRS)))

    def worth(self, likeness: float) -> float:
        """As many independent values, by Kish's design effect."""
        return self.count / (1 + likeness * 2 * self.pairs / self.count)


def corrected_rate(units: Sequence[Unit]) -> CorrectedRate | None:
    """None until there is a label."""
    labelled = [unit for unit in units if unit.label is not None]
    if not labelled:
        return None
    judge_rate = fmean(unit.judged for unit in units)
    trust = _trust(labelled)
    errors = [(unit.case, bool(unit.label) - trust * unit.judged) for unit in labelled]
    rate = min(1.0, max(0.0, trust * judge_rate + fmean(error for _, error in errors)))

    verdicts = _Variation.of([(unit.case, unit.judged) for unit in units])
    alike = verdicts.likeness(prior=1.0)
    labels = _Variation.of([(unit.case, bool(unit.label)) for unit in labelled])
    missed = _Variation.of(errors)
    worth = missed.worth(missed.likeness(prior=alike))
    # A judge that agreed on every label may still err as often as Wilson's bound for none in so many.
    error_variance = max(missed.squares / max(1, missed.count - 2), Z_95**2 / worth)
    variance = error_variance / worth + trust**2 * judge_rate * (1 - judge_rate) / verdicts.worth(alike)
    # Wilson's interval at the number of labels that would be as precise, which the judge can only raise.
    effective = max(rate * (1 - rate) / variance, min(worth, labels.worth(labels.likeness(prior=alike))))
    return CorrectedRate(rate, *wilson(rate, effective), judge_rate, len(labelled))


def _trust(labelled: Sequence[Unit]) -> float:
    """PPI++'s lambda. The labelled attempts are among the judged, so the best is the slope of label on verdict."""
    passed, failed = ([bool(unit.label) for unit in labelled if unit.judged == side] for side in (True, False))
    return max(0.0, fmean(passed) - fmean(failed)) if passed and failed else 0.0
