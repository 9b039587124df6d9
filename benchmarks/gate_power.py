"""How often the gate raises an alarm, by simulation: `python -m benchmarks.gate_power [TRIALS]`.

The results are made in memory and go through the same `aggregate`, `Comparison` and `decide` as real ones.
"""

import random
import sys
from functools import cache
from types import SimpleNamespace

from giteval.analysis.comparison import Comparison
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate import decide
from giteval.analysis.verdicts import Decision, aggregate
from giteval.records.definitions import Case, Criterion, Definitions, Suite
from giteval.records.judgments import Revision
from giteval.records.runs import Attempt, Run
from giteval.records.settings import GateSettings, Policy

CASES, N, K = 50, 10, 9
# True pass rates, with the share of cases that have each.
MIXED = {1: 0.45, 0.97: 0.25, 0.9: 0.15, 0.6: 0.10, 0.1: 0.05}
HASH = "0" * 64
CRITERION = Criterion(id="ok", check="equals")
DEFINITIONS = Definitions(
    HASH,
    Suite(name="simulated", cases=[]),
    {str(i): Case(id=str(i), input="", attempts=N, passes=K, criteria=[HASH]) for i in range(CASES)},
    {HASH: CRITERION},
    None,
)
RECORDS = SimpleNamespace(definitions=lambda _: DEFINITIONS)
RUN = Run.model_construct(id="simulated", suite=HASH, collection=None, policy=Policy())
ATTEMPTS = {f"{slot:064x}": Attempt.model_construct(slot=slot, outcome="answered") for slot in range(N)}


def unchanged(rates):
    return rates


def five_points_worse(rates):
    scale = 1 - 0.05 * len(rates) / sum(rates)
    return [rate * scale for rate in rates]


def one_breaks(rates):
    best = rates.index(max(rates))
    return [0 if index == best else rate for index, rate in enumerate(rates)]


@cache
def _case(name, passes):
    decisions = {digest: {"ok": Decision("pass" if i < passes else "fail")} for i, digest in enumerate(ATTEMPTS)}
    return aggregate(DEFINITIONS.cases[name], [CRITERION], ATTEMPTS, decisions)


def _evaluation(rates, chance):
    cases = [_case(str(index), sum(chance.random() < rate for _ in range(N))) for index, rate in enumerate(rates)]
    revision = Revision.model_construct(suite=HASH, cases=cases, checker=1, aggregation=1, spend=None)
    return Evaluation(RECORDS, HASH, RUN, HASH, revision)


def alarms(population, change, trials):
    chance, raised = random.Random(0), 0
    for _ in range(trials):
        rates = chance.choices(list(population), list(population.values()), k=CASES)
        before, after = _evaluation(rates, chance), _evaluation(change(rates), chance)
        raised += decide(after, Comparison(before, after), GateSettings()).exit_code != 0
    return raised / trials


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 4000
    print(f"{count} comparisons a cell, {CASES} cases x {N} attempts")
    print("| Suite | No change | 5 points worse | One case falls to never |\n|---|---|---|---|")
    for name, rates in (("Mixed", MIXED), ("Every case at 0.9", {0.9: 1}), ("Every case at 0.8", {0.8: 1})):
        shares = [alarms(rates, change, count) for change in (unchanged, five_points_worse, one_breaks)]
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")
