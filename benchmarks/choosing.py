"""How often a matrix keeps the truly best variant, and a preference errs: `python -m benchmarks.choosing [TRIALS]`."""

import math
import random
import sys
from itertools import combinations
from statistics import fmean

from benchmarks.simulated import MIXED, courses, drawn_from, evaluation
from giteval.analysis.choosing.bradley_terry import Vote, strengths
from giteval.analysis.choosing.matrix import among_best
from giteval.analysis.choosing.preferences import rate_by_case
from giteval.analysis.gate.bounds.limits import LIMITS_LEVEL
from giteval.analysis.gate.looks import plan_looks
from giteval.records.settings import GateSettings

# The pass rate of each variant, as a share of the first one's. Equal variants are the hardest case.
FIELDS = {
    "2 equal": (1, 1),
    "6 equal": (1,) * 6,
    "6, from 0 to 25% worse": (1, 0.95, 0.9, 0.85, 0.8, 0.75),
}
SIZES = ((100, 1), (30, 10))


def raced(to_come, n):
    """As `matrix --until-sure` goes: the runs at its end."""
    plan, made = plan_looks(n, GateSettings()), [0] * len(to_come)
    going = [True] * len(to_come)
    counts = iter([look.attempts for look in plan.looks])
    while any(is_in and count < n for is_in, count in zip(going, made, strict=True)):
        wanted = next(counts, n)
        made = [wanted if is_in else count for is_in, count in zip(going, made, strict=True)]
        runs = [evaluation([case[:count] for case in run], n, plan) for run, count in zip(to_come, made, strict=True)]
        going = among_best(runs)
    return runs


def matrices(field, cases, n, trials, *, until_sure=False):
    """The share that keep the best, the mean number kept, and the share of the calls that were made."""
    chance, rows = random.Random(0), []
    for _ in range(trials):
        rates = [min(rate, 0.9) for rate in drawn_from(MIXED, cases)(chance)]
        to_come = [courses([rate * share for rate in rates], n, chance) for share in field]
        runs = raced(to_come, n) if until_sure else [evaluation(run, n) for run in to_come]
        kept = among_best(runs)
        rows.append((kept[0], sum(kept), sum(run.spend.calls for run in runs) / (len(field) * cases * n)))
    return [fmean(column) for column in zip(*rows, strict=True)]


def votes_between(logs, cases, n, chance):
    """Each variant has cases that suit it, and a judge ties or splits on near answers."""
    pairs = list(combinations(range(len(logs)), 2))
    votes = []
    for case in range(cases):
        suited = [log + chance.gauss(0, 1) for log in logs]
        for _ in range(n):
            worth = [own + chance.gauss(0, 1) for own in suited]
            gaps = ((i, j, worth[i] - worth[j]) for i, j in pairs)
            votes += [Vote(case, i, j, 0.5 if abs(gap) < 0.4 else float(gap > 0)) for i, j, gap in gaps]
    return votes


def preferences(logs, cases, n, trials):
    """How often the first's strength is in its interval, and how often it is said to lose to the last."""
    chance = random.Random(0)
    truth = strengths(len(logs), votes_between(logs, 20_000, 1, chance))[0].share
    rows = []
    for _ in range(trials):
        votes = votes_between(logs, cases, n, chance)
        low, high = strengths(len(logs), votes)[0].interval
        ends = rate_by_case((v.case, v.points) for v in votes if (v.first, v.second) == (0, len(logs) - 1))
        rows.append((low <= truth <= high, ends.rate < 0.5 and ends.p <= LIMITS_LEVEL))
    return [fmean(column) for column in zip(*rows, strict=True)]


if __name__ == "__main__":
    total = int(sys.argv[1]) if sys.argv[1:] else 2000
    print(f"{total} matrices a cell, give or take {100 * math.sqrt(0.95 * 0.05 / total):.1f} points")
    print("| Variants | Cases, N | The best is kept | Kept | With --until-sure: the best is kept | Calls |")
    print("|---" * 6 + "|")
    for name, shares in FIELDS.items():
        for size in SIZES:
            best, kept, _ = matrices(shares, *size, total)
            sure = matrices(shares, *size, total, until_sure=True) if size[1] > 2 else None
            rest = f"{sure[0]:.1%} | {sure[2]:.0%}" if sure else " | "
            print(f"| {name} | {size[0]}, {size[1]} | {best:.1%} | {kept:.1f} | {rest} |", flush=True)
    print("\n| Variants | Cases, N | Strength in its interval | The first loses to the last |\n|---|---|---|---|")
    for name, worths in {
        "2 equal": (0, 0),
        "2 apart": (0, 1),
        "5 equal": (0,) * 5,
        "5 apart": (0, 0.5, 1, 1.5, 2),
    }.items():
        for size in ((10, 5), (50, 1)):
            covered, lost = preferences(worths, *size, total)
            print(f"| {name} | {size[0]}, {size[1]} | {covered:.1%} | {lost:.1%} |", flush=True)
