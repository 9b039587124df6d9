"""How often `bisect` places the right commit, by simulation: `python -m benchmarks.bisect [TRIALS]`.

The attempts are drawn in memory and go through the same `Search` as real ones.
"""

import random
import statistics
import sys
from typing import NamedTuple

from giteval.analysis.across_runs.bisection import ProbeCounts, Search, attempts_per_case

COMMITS, LIMIT = 40, 120
LINE = [str(number) for number in range(COMMITS + 1)]
BATCH = attempts_per_case(1)


class Placements(NamedTuple):
    right: float
    right_within_limit: float
    wrong: float
    median_calls: float


def _trial(before, after, chance):
    guilty = chance.randint(1, COMMITS)

    def probe(commit):
        rate = before if int(commit) < guilty else after
        return ProbeCounts(sum(chance.random() < rate for _ in range(BATCH)), BATCH)

    search = Search(probe)
    narrowed = search.narrow(LINE)
    is_placed = narrowed.ending == "placed"
    is_right = is_placed and before > after and narrowed.bad == str(guilty)
    calls = len(search.probes) * BATCH
    return is_right, is_right and calls <= LIMIT, is_placed and not is_right, calls


def placements(before, after, trials):
    chance = random.Random(0)
    *shares, calls = zip(*(_trial(before, after, chance) for _ in range(trials)), strict=True)
    return Placements(*map(statistics.mean, shares), statistics.median(calls))


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(
        f"| Pass rate | Placed rightly | And within {LIMIT} calls | Placed wrongly | Median calls |\n"
        + "|---" * 5
        + "|"
    )
    for rates in ((0.97, 0.05), (0.9, 0.3), (0.9, 0.6), (0.8, 0.8)):
        *shares, calls = placements(*rates, count)
        cells = " | ".join(f"{share:.1%}" for share in shares)
        print(f"| {rates[0]:.0%} to {rates[1]:.0%} | {cells} | {calls:.0f} |")
