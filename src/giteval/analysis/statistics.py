"""Descriptive statistics, and the exact tests that tell a change from chance.

scipy has Fisher's test and Wilson's interval, but is too large and slow to import for those two. It has neither the
stratified test on totals nor Tarone's correction, and its interval takes no fractional count.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from giteval.records.judgments import CaseResult, JudgeCall, Spend
from giteval.records.runs import Attempt

ALPHA = 0.025
Z_95 = 1.959964
_Z_POWER_80 = 0.841621
# Terms this small cannot move a p-value near ALPHA, and dropping them keeps large suites quick.
_NEGLIGIBLE = 1e-40


class PassCounts(NamedTuple):
    """One case's passes and attempts, before and after."""

    before: int
    n_before: int
    after: int
    n_after: int

    @property
    def weight(self) -> int:
        """Its N, which a short run has not reached."""
        return max(self.n_before, self.n_after)


def quantile(ordered: Sequence[float], share: float) -> float:
    """Linear interpolation between sorted values. `statistics.quantiles` rounds otherwise, and records hold these."""
    position = share * (len(ordered) - 1)
    low = math.floor(position)
    high = math.ceil(position)
    return ordered[low] + (ordered[high] - ordered[low]) * (position - low)


def wilson(rate: float, count: float) -> tuple[float, float]:
    """Wilson's 95% interval for a rate seen in `count` independent trials."""
    pull = Z_95**2 / count
    centre = (rate + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(rate, centre - margin)), min(1.0, max(rate, centre + margin))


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
        models=sorted({name for c in calls if isinstance(c, Attempt) for name in c.models or ()}) or None,
    )


def pass_rate(cases: Collection[CaseResult]) -> float | None:
    """Each case counts by its planned attempts, even if the run stopped before it made them all."""
    if not any(case.passes or case.fails for case in cases):
        return None
    return sum(case.passes * case.n / case.due for case in cases if case.due) / sum(c.n for c in cases if c.due)


def undecided_share(cases: Collection[CaseResult]) -> float:
    """How far the pass rate would rise if every pending and missing attempt passed."""
    return sum(c.undecided * c.n / c.due for c in cases if c.due) / (sum(c.n for c in cases if c.due) or 1)


def pass_hat(cases: Sequence[CaseResult], k: int) -> float:
    """The chance that k attempts at a case all pass. Pending and missing attempts are not passes."""
    return math.fsum(math.comb(case.passes, k) / math.comb(case.due, k) for case in cases) / len(cases)


def pass_at(cases: Sequence[CaseResult], k: int) -> float:
    """The chance that at least one of k attempts at a case passes."""
    misses = (math.comb(case.due - case.passes, k) / math.comb(case.due, k) for case in cases)
    return 1 - math.fsum(misses) / len(cases)


@cache
def _hypergeometric(passes: int, n_before: int, n_after: int) -> tuple[int, tuple[float, ...]]:
    """How many of `passes` fall after, if nothing changed: the least count, and the chances from it up."""
    least = max(0, passes - n_before)
    ways = math.comb(n_before + n_after, passes)
    counts = range(least, min(passes, n_after) + 1)
    return least, tuple(math.comb(n_after, x) * math.comb(n_before, passes - x) / ways for x in counts)


def _null(table: PassCounts) -> tuple[int, tuple[float, ...]]:
    return _hypergeometric(table.before + table.after, table.n_before, table.n_after)


def fisher_fall(table: PassCounts) -> float:
    """Fisher's one-sided p-value that this case's passes fell."""
    least, chances = _null(table)
    return min(1.0, math.fsum(chances[: table.after - least + 1]))


def total_fall(tables: Iterable[PassCounts]) -> float:
    """The one-sided p-value that total passes fell, permuting attempts within each case."""
    reach = 0
    alike: Counter[tuple[float, ...]] = Counter()
    for table, count in Counter(tables).items():
        least, case = _null(table)
        reach += (table.after - least) * count
        if len(case) > 1:
            alike[case] += count
    if not alike:
        return 1.0
    # Imported here, since most commands test nothing and would wait for it.
    import numpy as np

    # Each binary digit of the counts doubles the cases summed so far, so 5,000 take a few hundred convolutions.
    least, chances = 0, np.ones(1)
    for digit in reversed(range(max(alike.values()).bit_length())):
        least, chances = 2 * least, np.convolve(chances, chances)
        for case, count in alike.items():
            if count >> digit & 1:
                chances = np.convolve(chances, case)
        kept = np.flatnonzero(chances > _NEGLIGIBLE)
        least, chances = least + int(kept[0]), chances[kept[0] : kept[-1] + 1]
    return min(1.0, math.fsum(chances[: max(0, reach - least + 1)]))


def tarone_level(tables: Iterable[PassCounts]) -> float:
    """The level for each case: Bonferroni over only those cases that could reach it at all."""
    smallest = Counter(_null(table)[1][0] for table in tables)
    count = 1
    while sum(cases for p, cases in smallest.items() if p <= ALPHA / count) > count:
        count += 1
    return ALPHA / count


def falls(tables: Sequence[PassCounts]) -> list[bool]:
    """For each case, whether it alone fell by more than chance."""
    level = tarone_level(tables)
    return [fisher_fall(table) <= level for table in tables]


def _null_deviation(tables: Sequence[PassCounts]) -> float:
    """The standard deviation of the change in pass rate, from each case's own spread."""
    variance = 0.0
    for table in tables:
        passes = table.before + table.after
        n = table.n_before + table.n_after
        if table.n_before and table.n_after:
            spread = passes * (n - passes) / (n * (n - 1))
            variance += spread * table.weight**2 * (1 / table.n_before + 1 / table.n_after)
    return math.sqrt(variance) / sum(table.weight for table in tables)


def rates(tables: Sequence[PassCounts]) -> tuple[float, float]:
    """The pass rates before and after."""
    total = sum(table.weight for table in tables)
    before = sum(table.before * table.weight / table.n_before for table in tables)
    return before / total, sum(table.after * table.weight / table.n_after for table in tables) / total


def rate_change(tables: Sequence[PassCounts]) -> tuple[float, float, float]:
    """The change in pass rate on these cases, and a 95% interval for running them again.

    Half an attempt is added on each side, since counts are whole and a suite may show no spread at all.
    """
    before, after = rates(tables)
    change = after - before
    margin = Z_95 * _null_deviation(tables) + 0.5 / sum(table.n_after for table in tables)
    return change, max(-1.0, change - margin), min(1.0, change + margin)


def established_change(pairs: Sequence[tuple[CaseResult, CaseResult]]) -> tuple[float, float, float] | None:
    """The change that holds however the undecided attempts turn out, in an interval that covers every way.

    None where one side has nothing decided.
    """
    pairs = [(old, new) for old, new in pairs if old.due and new.due]
    if not pairs or any(pass_rate(side) is None for side in zip(*pairs, strict=True)):
        return None
    least, low, _ = rate_change([PassCounts(a.passes + a.undecided, a.due, b.passes, b.due) for a, b in pairs])
    most, _, high = rate_change([PassCounts(a.passes, a.due, b.passes + b.undecided, b.due) for a, b in pairs])
    return min(max(least, 0.0), most), low, high


def unseen_drop(tables: Sequence[PassCounts]) -> float:
    """The drop in pass rate that the test on totals would catch four times in five.

    A drop of d attempts spread over the cases adds about d to the variance, so this solves
    d = z * sqrt(v + d), which stays above zero for a suite that never varied.
    """
    total = sum(table.n_after for table in tables)
    z = Z_95 + _Z_POWER_80
    variance = (_null_deviation(tables) * total) ** 2
    return min(1.0, (z**2 + z * math.sqrt(z**2 + 4 * variance)) / 2 / total)


def cost_per_call(spend: Spend) -> float | None:
    return spend.cost / spend.priced if spend.cost is not None and spend.priced else None
