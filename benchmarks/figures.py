"""How often a score, a cost or a latency is said to have moved, by simulation: `python -m benchmarks.figures [TRIALS]`.

With GITEVAL_PUBLIC_DATA it also compares real runs that differ by nothing.
"""

import os
import random
import sys
from itertools import permutations, product
from statistics import fmean

from benchmarks.common import public_data, read_lines
from benchmarks.simulated import gate, measured
from giteval.analysis.gate.looks import plan_looks
from giteval.records.findings import FigureMoved, LimitBroken
from giteval.records.settings import GateSettings

SIZES = ((8, 1), (50, 1), (3, 10), (20, 5), (50, 10))
TIGHTEST = GateSettings(max_cost_increase=0, max_latency_increase=0, max_metric_drop={"score": 0}, totals_only=True)
USUAL = GateSettings(max_cost_increase=0.2, max_latency_increase=0.2, max_metric_drop={"score": 0.02})
# Between two real runs of one agent, the logarithm of the latency drifts by 0.085.
DRIFT_OF_A_RUN = 0.06
CHANGES = {"score": {"score": -0.06}, "cost": {"cost": 1.35}, "latency": {"latency": 1.5}}


def drawn_cases(count, chance):
    """Each has its own usual score, cost and latency. A few cost many times what most do."""
    return [
        (chance.uniform(0.55, 0.9), chance.lognormvariate(-5, 1), chance.lognormvariate(0, 0.7)) for _ in range(count)
    ]


def attempts_at(cases, n, chance, *, score=0, cost=1, latency=1):
    drift = chance.lognormvariate(0, DRIFT_OF_A_RUN)

    def attempt(usual_score, usual_cost, usual_latency):
        dollars = cost * usual_cost * chance.lognormvariate(0, 0.3)
        return {
            "score": min(1, max(0, round(chance.gauss(usual_score + score, 0.12), 1))),
            "cost": dollars,
            "tokens": round(1e6 * dollars),
            "latency": latency * drift * usual_latency * chance.lognormvariate(0, 0.3),
        }

    return [[attempt(*case) for _ in range(n)] for case in cases]


def has(found, kind):
    return any(isinstance(finding, kind) for finding in found.decision.reasons)


def until_sure(before, to_come, n, rules):
    plan, made = plan_looks(n, rules), [[] for _ in to_come]
    while (found := gate(before, measured(made, n, plan), rules)).wanted:
        for name, count in found.wanted.items():
            made[int(name)] = to_come[int(name)][:count]
    return found


def simulate(count, n, trials, rules, decide=None, **change):
    """The gates of so many comparisons."""
    chance = random.Random(0)
    for _ in range(trials):
        cases = drawn_cases(count, chance)
        before, after = measured(attempts_at(cases, n, chance), n), attempts_at(cases, n, chance, **change)
        yield decide(before, after, n, rules) if decide else gate(before, measured(after, n), rules)


def covers(found, kind):
    """Whether the interval holds the truth, which is no change."""
    low, high = found.comparison.figure(*kind).change.interval
    return low <= 0 <= high


def row(count, n, trials):
    kinds = (("metric", "score"), ("cost", "cost"), ("latency", "latency"))
    same = [
        (found.exit_code == 1, has(found, FigureMoved | LimitBroken), *(covers(found, kind) for kind in kinds))
        for found in simulate(count, n, trials, TIGHTEST)
    ]
    broken, said, *covered = map(fmean, zip(*same, strict=True))
    caught = [fmean(f.exit_code == 1 for f in simulate(count, n, trials // 4, USUAL, **c)) for c in CHANGES.values()]
    return f"| {count}, {n} | " + " | ".join(f"{x:.1%}" for x in (broken, said, min(covered), *caught)) + " |"


def row_until_sure(name, rules, change, trials):
    gates = simulate(50, 10, trials, rules.model_copy(update={"until_sure": True}), until_sure, **change)
    red, calls = map(
        fmean, zip(*((found.exit_code == 1, found.after.spend.calls / 500) for found in gates), strict=True)
    )
    return f"| {name} | {red:.1%} | {calls:.0%} |"


def real_runs(system):
    rows = read_lines(public_data() / f"repeated-runs/{system}.jsonl")

    def attempt(row):
        tokens = sum(row["usage"].values())
        return {"passed": row["answer"] == "solved", "cost": row["cost"], "latency": row["latency"], "tokens": tokens}

    return [measured([[attempt(row)] for row in rows if row["metadata"]["run"] == run], 1) for run in range(1, 6)]


def on_real_runs():
    systems = {name: real_runs(name) for name in ("gpt4t", "gpt4t-retry", "gpt4t-warming", "gpt35-0125", "gpt35-0613")}
    rules = TIGHTEST.model_copy(update={"max_metric_drop": {}})
    same = [gate(*pair, rules) for runs in systems.values() for pair in permutations(runs, 2)]
    limited = GateSettings(max_cost_increase=0.2, max_latency_increase=0.2, totals_only=True)
    dearer = [gate(*pair, limited) for pair in product(systems["gpt4t"], systems["gpt4t-retry"])]
    return {
        "unchanged pairs": len(same),
        "exit 1 at limits of 0": sum(found.exit_code == 1 for found in same),
        "said to have moved": sum(any(figure.has_moved for figure in found.comparison.figures) for found in same),
        "said to have moved in latency": sum(found.comparison.figure("latency", "latency").has_moved for found in same),
        "dearer pairs": len(dearer),
        "break the limit on cost": sum(
            any(isinstance(f, LimitBroken) and "cost" in f.key for f in found.decision.reasons) for found in dearer
        ),
    }


if __name__ == "__main__":
    total = int(sys.argv[1]) if sys.argv[1:] else 2000
    print(f"{total} unchanged comparisons a row, and {total // 4} for each change")
    print(
        "| Cases, N | Exit 1 at limits of 0 | Anything said | Least coverage | Score -0.06 | Cost +35% | Latency +50% |"
    )
    print("|---" * 7 + "|")
    for size in SIZES:
        print(row(*size, total), flush=True)
    print("\n| Until sure, 50 x 10 | Exit 1 | Calls |\n|---|---|---|")
    print(row_until_sure("No change, limits of 0", TIGHTEST, {}, total // 2))
    for label, moved in {"No change": {}, **CHANGES}.items():
        print(row_until_sure(label, USUAL, moved, total // 4), flush=True)
    if os.environ.get("GITEVAL_PUBLIC_DATA"):
        print("\n" + "\n".join(f"{name}: {count}" for name, count in on_real_runs().items()))
