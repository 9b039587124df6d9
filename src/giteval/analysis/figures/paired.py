"""The test of one figure, paired by case. It asks what running these same cases again would give."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from giteval.analysis.statistics import Z_95, Z_POWER_80
from giteval.records.judgments import Moments

_MANY = 1e9


class CasePair(NamedTuple):
    before: Moments
    after: Moments
    weight: float


def _wallace(freedom: float) -> float:
    """Of Wallace's mapping between Student's t and the normal curve, which spares the slow import of scipy."""
    return (8 * freedom + 1) / (8 * freedom + 3) * math.sqrt(freedom)


def t_for(z: float, freedom: float) -> float:
    return math.sqrt(freedom * math.expm1(min((z / _wallace(freedom)) ** 2, 100)))


def z_for(level: float) -> float:
    return -NormalDist().inv_cdf(level)


@dataclass(frozen=True)
class PairedChange:
    # A difference, or the logarithm of a ratio.
    effect: float
    # The standard error that comes from the attempts, and its degrees of freedom.
    error: float
    freedom: float
    # No shuffle of the attempts within their cases gives a smaller p-value: of these values, and of any at all.
    least_p: float
    least_possible_p: float
    # The standard deviation of what moves whole runs, which no number of attempts reduces.
    drift: float = 0.0

    @property
    def _whole(self) -> tuple[float, float]:
        error = math.hypot(self.error, self.drift)
        return error, min(_MANY, self.freedom * (error / self.error) ** 4) if self.error > 1e-12 else _MANY

    @property
    def p(self) -> float:
        """One-sided, in the direction of the effect."""
        error, freedom = self._whole
        z = _wallace(freedom) * math.sqrt(math.log1p((self.effect / error) ** 2 / freedom)) if error else math.inf
        return max(NormalDist().cdf(-z), self.least_p) if self.effect else 1.0

    def reach(self, z: float = Z_95) -> float:
        """How far chance could take the effect."""
        error, freedom = self._whole
        return error * t_for(z, freedom)

    def unseen(self, level: float) -> float:
        """The effect that a test at this level would catch four times in five."""
        return self.reach(z_for(level)) + self.reach(Z_POWER_80)


def means(pairs: Sequence[CasePair]) -> tuple[float, float]:
    total = math.fsum(pair.weight for pair in pairs)
    before = math.fsum(pair.before[1] * pair.weight for pair in pairs)
    return before / total, math.fsum(pair.after[1] * pair.weight for pair in pairs) / total


def _least_p(pairs: Iterable[CasePair]) -> float:
    sizes = Counter((before[0], after[0]) for before, after, _ in pairs)
    return math.exp(-math.fsum(cases * math.log(math.comb(a + b, a)) for (a, b), cases in sizes.items()))


def paired_change(pairs: Sequence[CasePair], *, as_ratio: bool = False) -> PairedChange | None:
    """None where nothing shows the noise, as with one attempt at one case.

    A case's noise is its spread within both runs, together with how far it strays from the change of all cases.
    So it is Student's paired test at one attempt a case, and his two-sample test on a single case.
    """
    before, after = means(pairs)
    units = (before, after) if as_ratio else (1.0, 1.0)
    common = 0.0 if as_ratio else after - before
    total = math.fsum(pair.weight for pair in pairs)
    variance = concentration = 0.0
    for (n_old, old, old_squares), (n_new, new, new_squares), weight in pairs:
        old, new, share = old / units[0], new / units[1], weight / total
        # A dear case draws the common ratio towards its own, and so strays less than it should.
        pull = share * (old + new) / 2 if as_ratio else share
        if (freedom := n_old + n_new - 1 - pull) < 1e-9:
            return None
        sampling = 1 / n_old + 1 / n_new
        squares = old_squares / units[0] ** 2 + new_squares / units[1] ** 2 + (new - old - common) ** 2 / sampling
        variance += share**2 * sampling * squares / freedom
        concentration += pull**2 / freedom
    varied = (pair for pair in pairs if round(abs(pair.after[1] - pair.before[1]) + pair.before[2] + pair.after[2], 15))
    effect = round(math.log(after / before) if as_ratio else common, 12)
    return PairedChange(effect, math.sqrt(variance), 1 / concentration, _least_p(varied), _least_p(pairs))


def mean_with_interval(cases: Sequence[tuple[Moments, float]]) -> tuple[float, tuple[float, float] | None]:
    """Of one run, from each case's moments and weight. Without repeats, the cases' differences count as noise."""
    total = math.fsum(weight for _, weight in cases)
    mean = math.fsum(own * weight for (_, own, _), weight in cases) / total
    if all(count > 1 for (count, _, _), _ in cases):
        parts = [(weight / total) ** 2 * squares / (count * (count - 1)) for (count, _, squares), weight in cases]
        freedom = sum(count - 1 for (count, _, _), _ in cases)
    elif freedom := len(cases) - 1:
        parts = [(weight / total * (own - mean)) ** 2 * len(cases) / freedom for (_, own, _), weight in cases]
    else:
        return mean, None
    reach = math.sqrt(math.fsum(parts)) * t_for(Z_95, freedom)
    return mean, (mean - reach, mean + reach)
