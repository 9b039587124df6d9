"""Descriptive statistics, and the exact tests that tell a change from chance.

scipy has Fisher's test and Wilson's interval, but is too large and slow to import for those two. It has neither the
stratified test on totals nor Tarone's correction, and its interval takes no fractional count.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from giteval.records.judgments import CaseResult, JudgeCall, Spend
from giteval.records.replay.marks import ReplayCounts
from giteval.records.runs import Attempt

ALPHA = 0.025
Z_95 = 1.959964
Z_POWER_80 = 0.841621
# Terms this small cannot move a p-value near ALPHA, and dropping them keeps large suites quick.
_NEGLIGIBLE = 1e-40
# Below this, those terms may be most of a p-value.
LEAST_P = 1e-30


class Paired(NamedTuple):
    """Of a case's attempts, the pairs that began with the same replies, by what the two did."""

    passed: int = 0
    failed: int = 0
    lost: int = 0
    gained: int = 0


class PassCounts(NamedTuple):
    """One case's passes and attempts, before and after."""

    before: int
    n_before: int
    after: int
    n_after: int
    # They are among those counts. An attempt can change places only with the other of its pair.
    paired: Paired = Paired()

    @property
    def reversed(self) -> "PassCounts":
        """A fall in it is a rise."""
        paired = self.paired._replace(lost=self.paired.gained, gained=self.paired.lost)
        return PassCounts(self.after, self.n_after, self.before, self.n_before, paired)

    @property
    def unpaired(self) -> tuple[int, int, int]:
        """The passes on both sides, and the attempts on each."""
        paired, count = self.paired, sum(self.paired)
        passes = self.before + self.after - 2 * paired.passed - paired.lost - paired.gained
        return passes, self.n_before - count, self.n_after - count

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
    attempts = [call for call in calls if isinstance(call, Attempt)]
    return Spend(
        calls=len(calls),
        priced=len(costs),
        cost=math.fsum(costs) if costs else None,
        tokens=sum(tokens) if tokens else None,
        latency=_percentiles(attempt.latency for attempt in attempts if attempt.valid),
        models=sorted({name for attempt in attempts for name in attempt.models or ()}) or None,
        replay=_replay_counts(attempts) if any(a.replayed or a.divergence for a in attempts) else None,
    )


def _percentiles(seconds: Iterable[float | None]) -> dict[str, float]:
    times = sorted(time for time in seconds if time is not None)
    shares = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "max": 1.0} if times else {}
    return {name: quantile(times, share) for name, share in shares.items()}


def _total(amounts: Iterable[float | None]) -> float | None:
    known = list(amounts)
    return None if None in known else math.fsum(filter(None, known))


def _replay_counts(attempts: Sequence[Attempt]) -> ReplayCounts:
    """An attempt that was carried from a run which replayed nothing is in no count, and only in the latency."""
    marked = [attempt for attempt in attempts if attempt.replayed or attempt.divergence]
    valid = [attempt for attempt in marked if attempt.valid]
    marks = [attempt.replayed for attempt in valid if attempt.replayed]
    whole = sum(attempt.is_replayed_whole for attempt in valid)
    tokens = _total(mark.tokens for mark in marks)
    return ReplayCounts(
        whole=whole,
        live=len(valid) - whole,
        replayed_requests=sum(mark.requests for mark in marks),
        live_requests=sum(attempt.divergence.live_requests for attempt in valid if attempt.divergence),
        spent=_total(attempt.paid_cost for attempt in marked if attempt.valid or attempt.cost),
        saved=_total(mark.cost for mark in marks),
        saved_tokens=None if tokens is None else int(tokens),
        oldest_reply=min((mark.answered_at for mark in marks), default=None),
        latency=_percentiles(attempt.comparable_latency for attempt in attempts if attempt.valid),
        drawn_in=sorted({run for attempt in valid if attempt.replayed for run in attempt.drawn_in}),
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


@cache
def _with_coins(chances: tuple[float, ...], coins: int) -> tuple[float, ...]:
    """Of a count to which each of some fair coins may add one."""
    for _ in range(coins):
        chances = tuple((fewer + same) / 2 for fewer, same in zip((0, *chances), (*chances, 0), strict=True))
    return chances


def _null(table: PassCounts) -> tuple[int, tuple[float, ...]]:
    least, chances = _hypergeometric(*table.unpaired)
    if not any(paired := table.paired):
        return least, chances
    return least + paired.passed, _with_coins(chances, paired.lost + paired.gained)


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


def _tarone(least_ps: Iterable[float]) -> float:
    """The level for each test: Bonferroni over only those that could reach it at all."""
    smallest = Counter(p for p in least_ps if p <= ALPHA)
    count = 1
    while sum(tests for p, tests in smallest.items() if p <= ALPHA / count) > count:
        count += 1
    return ALPHA / count


@cache
def _least_p(table: PassCounts) -> float:
    return _null(table)[1][0]


def tarone_level(tables: Iterable[PassCounts]) -> float:
    return _tarone(map(_least_p, tables))


def falls(tables: Sequence[PassCounts]) -> list[bool]:
    """For each case, whether it alone fell by more than chance."""
    level = tarone_level(tables)
    fell = {table: fisher_fall(table) <= level for table in set(tables)}
    return [fell[table] for table in tables]


def total_falls(totals: Sequence[Sequence[PassCounts]]) -> list[float | None]:
    """For each total of some cases, its p-value if it fell by more than chance, allowing for how many there are."""
    least = [math.prod(map(_least_p, tables)) for tables in totals]
    level = _tarone(least)
    found = (total_fall(tables) if p <= level else 1.0 for tables, p in zip(totals, least, strict=True))
    return [p if p <= level else None for p in found]


def _null_deviation(tables: Sequence[PassCounts]) -> float:
    """The standard deviation of the change in pass rate, from each case's own spread."""
    variance = 0.0
    for table in tables:
        passes, n_before, n_after = table.unpaired
        n = n_before + n_after
        if n_before and n_after:
            spread = passes * (n - passes) / (n * (n - 1))
            variance += spread * (table.weight - sum(table.paired)) ** 2 * (1 / n_before + 1 / n_after)
        variance += table.paired.lost + table.paired.gained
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


def established_change(
    pairs: Sequence[tuple[CaseResult, CaseResult]], paired: Mapping[str, Paired] | None = None
) -> tuple[float, float, float] | None:
    """The change that holds however the undecided attempts turn out, in an interval that covers every way.

    None where one side has nothing decided.
    """
    pairs = [(old, new) for old, new in pairs if old.due and new.due]
    if not pairs or any(pass_rate(side) is None for side in zip(*pairs, strict=True)):
        return None
    cases = [(a, b, (paired or {}).get(b.id, Paired())) for a, b in pairs]
    least, low, _ = rate_change([PassCounts(a.passes + a.undecided, a.due, b.passes, b.due, p) for a, b, p in cases])
    most, _, high = rate_change([PassCounts(a.passes, a.due, b.passes + b.undecided, b.due, p) for a, b, p in cases])
    return min(max(least, 0.0), most), low, high


def unseen_drop(tables: Sequence[PassCounts], twins: int = 0) -> float:
    """The drop in pass rate that the test on totals would catch four times in five.

    A drop of d attempts spread over the cases adds about d to the variance, so this solves
    d = z * sqrt(v + d), which stays above zero for a suite that never varied.
    Among the `twins`, which had the same replies, a single lost attempt is caught.
    """
    total = sum(table.n_after for table in tables)
    z = Z_95 + Z_POWER_80
    variance = (_null_deviation(tables) * total) ** 2
    return min(total, (z**2 + z * math.sqrt(z**2 + 4 * variance)) / 2, total - twins + math.log(5)) / total


def cost_per_call(spend: Spend) -> float | None:
    return spend.cost / spend.priced if spend.cost is not None and spend.priced else None
