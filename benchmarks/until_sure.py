"""The errors and the calls of `run --until-sure`, by simulation: `python -m benchmarks.until_sure [TRIALS]`."""

import os
import random
import sys
from collections import defaultdict
from statistics import fmean

from benchmarks.common import public_data, read_lines
from benchmarks.simulated import MIXED, courses, drawn_from, evaluation, five_points_worse, gate, one_breaks, unchanged
from giteval.analysis.gate.looks import plan_looks
from giteval.records.settings import GateSettings

RULES = GateSettings(until_sure=True)
TOTALS_ONLY = GateSettings(until_sure=True, totals_only=True)


def last_gate(before, to_come, n, rules):
    """Reveals the attempts that the gate asks for, until it asks for none."""
    plan, made = plan_looks(n, rules), [""] * len(to_come)
    while (found := gate(before, evaluation(made, n, plan), rules)).wanted:
        for name, count in found.wanted.items():
            made[int(name)] = to_come[int(name)][:count]
    return found


def simulate(draw, n, rules, change, trials):
    """The share of alarms, the share that exits 0 before N, and the mean calls a case."""
    chance, rows = random.Random(0), []
    for _ in range(trials):
        rates = draw(chance)
        found = last_gate(evaluation(courses(rates, n, chance), n), courses(change(rates), n, chance), n, rules)
        is_alarm = found.exit_code != 0
        rows.append((is_alarm, found.after.is_short and not is_alarm, found.after.spend.calls / len(rates)))
    return [fmean(column) for column in zip(*rows, strict=True)]


def suites():
    for cases, n in ((50, 10), (50, 20), (200, 10)):
        yield f"Mixed | {cases}, {n}", drawn_from(MIXED, cases), n, RULES
    for rate in (0.9, 0.8):
        yield f"Every case at {rate} | 50, 10", drawn_from({rate: 1}, 50), 10, RULES
    if os.environ.get("GITEVAL_PUBLIC_DATA"):
        rewards = defaultdict(list)
        for trial in read_lines(public_data() / "tau-airline/trials.jsonl"):
            rewards[trial["id"]].append(trial["reward"])
        rates = [fmean(case) for case in rewards.values()]
        for flag, rules in (("", RULES), (", `totals_only`", TOTALS_ONLY)):
            yield f"tau-airline{flag} | {len(rates)}, 4", lambda _: rates, 4, rules


def row(name, draw, n, rules, trials):
    same, worse, broken = (
        simulate(draw, n, rules, change, trials) for change in (unchanged, five_points_worse, one_breaks)
    )
    figures = f"{same[0]:.1%} | {same[2] / 10:.0%} | {worse[0]:.1%} | {worse[1]:.1%} | {broken[0]:.1%}"
    return f"| {name} | {figures} |"


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 400
    print(f"{count} comparisons a cell; calls are a share of cases x 10")
    print("| Suite | Cases, N | No change: alarms | Calls | 5 points worse: caught | Cleared early | One case breaks |")
    print("|---" * 7 + "|")
    for suite in suites():
        print(row(*suite, count), flush=True)
