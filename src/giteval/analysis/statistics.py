"""Descriptive statistics, and the exact tests that tell a change from chance."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from giteval.records.judgments import CaseResult, JudgeCall, Spend
from giteval.records.runs import Attempt

ALPHA = 0.025
Z_95 = 1.959964
_Z_POWER_80 = 0.841621
# Terms this small cannot move a p-value near ALPHA, and dropping them keeps large suites quick.
_NEGLIGIBLE = 1e-40


class Table(NamedTuple):
    """One case's passes and attempts, before and after."""

    before: int
    n_before: int
    after: int
    n_after: int


def quantile(ordered: Sequence[float], share: float) -> float:
    """Linear interpolation between sorted values."""
    position = share * (len(ordered) - 1)
    low, high = math.floor(position), math.ceil(position)
    return ordered[low] + (ordered[high] - ordered[low]) * (position - low)


def spend(calls: Iterable[Attempt | JudgeCall]) -> Spend:
    calls = list(calls)
    costs = [call.cost for call in calls if call.cost is not None]
    tokens = [call.usage.total_tokens for call in calls if call.usage]
    times = sorted(c.latency for c in calls if isinstance(c, Attempt) and c.valid and c.latency is not None)
    shares = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "max": 1.0} if times else {}
    return Spend(
        calls=len(calls),
        priced=len(costs),
        cost=math.fsum(costs) if costs else None,
        tokens=sum(tokens) if tokens else None,
        latency={name: quantile(times, share) for name, share in shares.items()},
    )


def pass_hat(cases: Sequence[CaseResult], k: int) -> float:
    """The chance that k attempts at a case all pass. Pending and missing attempts are not passes."""
    return math.fsum(math.comb(case.passes, k) / math.comb(case.n, k) for case in cases) / len(cases)


def pass_at(cases: Sequence[CaseResult], k: int) -> float:
    """The chance that at least one of k attempts at a case passes."""
    misses = (math.comb(case.n - case.passes, k) / math.comb(case.n, k) for case in cases)
    return 1 - math.fsum(misses) / len(cases)


@cache
def _hypergeometric(passes: int, n_before: int, n_after: int) -> tuple[int, tuple[float, ...]]:
    """How many of `passes` fall after, if nothing changed: the least count, and the chances from it up."""
    least, ways = max(0, passes - n_before), math.comb(n_before + n_after, passes)
    counts = range(least, min(passes, n_after) + 1)
    return least, tuple(math.comb(n_after, x) * math.comb(n_before, passes - x) / ways for x in counts)


def _null(table: Table) -> tuple[int, tuple[float, ...]]:
    return _hypergeometric(table.before + table.after, table.n_before, table.n_after)


def fisher_fall(table: Table) -> float:
    """Fisher's one-sided p-value that this case's passes fell."""
    least, chances = _null(table)
    return min(1.0, math.fsum(chances[: table.after - least + 1]))


def total_fall(tables: Iterable[Table]) -> float:
    """The one-sided p-value that total passes fell, permuting attempts within each case."""
    observed, offset, chances = 0, 0, [1.0]
    for table in tables:
        least, case = _null(table)
        observed, offset = observed + table.after, offset + least
        if len(case) > 1:
            grown = [0.0] * (len(chances) + len(case) - 1)
            for shift, weight in enumerate(case):
                end = shift + len(chances)
                grown[shift:end] = [a + weight * b for a, b in zip(grown[shift:end], chances, strict=True)]
            kept = [index for index, chance in enumerate(grown) if chance > _NEGLIGIBLE]
            offset, chances = offset + kept[0], grown[kept[0] : kept[-1] + 1]
    return min(1.0, math.fsum(chances[: max(0, observed - offset + 1)]))


def tarone_level(tables: Iterable[Table]) -> float:
    """The level for each case: Bonferroni over only those cases that could reach it at all."""
    smallest = Counter(_null(table)[1][0] for table in tables)
    count = 1
    while sum(cases for p, cases in smallest.items() if p <= ALPHA / count) > count:
        count += 1
    return ALPHA / count


def falls(tables: Sequence[Table]) -> list[bool]:
    """For each case, whether it alone fell by more than chance."""
    level = tarone_level(tables)
    return [fisher_fall(table) <= level for table in tables]


def _null_deviation(tables: Sequence[Table]) -> float:
    """The standard deviation of the change in pass rate, from each case's own spread."""
    variance = 0.0
    for table in tables:
        passes, n = table.before + table.after, table.n_before + table.n_after
        if table.n_before and table.n_after:
            spread = passes * (n - passes) / (n * (n - 1))
            variance += spread * table.n_after**2 * (1 / table.n_before + 1 / table.n_after)
    return math.sqrt(variance) / sum(table.n_after for table in tables)


def rate_change(tables: Sequence[Table]) -> tuple[float, float, float]:
    """The change in pass rate on these cases, and a 95% interval for running them again.

    Half an attempt is added on each side, since counts are whole and a suite may show no spread at all.
    """
    total = sum(table.n_after for table in tables)
    change = sum(t.after for t in tables) / total - sum(t.before for t in tables) / sum(t.n_before for t in tables)
    margin = Z_95 * _null_deviation(tables) + 0.5 / total
    return change, max(-1.0, change - margin), min(1.0, change + margin)


def unseen_drop(tables: Sequence[Table]) -> float:
    """The drop in pass rate that the test on totals would catch four times in five.

    A drop of d attempts spread over the cases adds about d to the variance, so this solves
    d = z * sqrt(v + d), which stays above zero for a suite that never wobbled.
    """
    total, z = sum(table.n_after for table in tables), Z_95 + _Z_POWER_80
    variance = (_null_deviation(tables) * total) ** 2
    return min(1.0, (z**2 + z * math.sqrt(z**2 + 4 * variance)) / 2 / total)
