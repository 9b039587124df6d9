"""How often a corrected pass rate's interval holds people's rate: `python -m benchmarks.corrected_rates [TRIALS]`."""

import random
import sys
from collections import defaultdict
from functools import cache
from statistics import fmean

from benchmarks.common import public_data, read_lines
from giteval.analysis.human.correction import Unit, corrected_rate
from giteval.analysis.statistics import wilson

# Making millions of equal units would take most of the time.
unit = cache(Unit)


def questions(folder):
    """For each question, the judge's verdict and people's on each of its answers."""
    found = defaultdict(list)
    for row in read_lines(folder / "nq301/labels.jsonl"):
        if row["judge"] is not None:
            found[row["question"]].append((row["judge"], row["human"]))
    return list(found.values())


def settings(cases):
    chance = random.Random(0)
    yield "nq301 as recorded", cases
    mostly_right = ([pair for pair in case if pair[1] or chance.random() < 0.05] for case in cases)
    yield "A rate near 1", list(filter(None, mostly_right))
    yield "A judge that tosses a coin", [[(chance.random() < 0.5, human) for _, human in case] for case in cases]
    yield "A judge that is always right", [[(human, human) for _, human in case] for case in cases]
    for count in (100, 20):
        usual = [(case, chance.choice(case)) for case in chance.sample(cases, count)]
        repeated = [[pair if chance.random() < 0.9 else chance.choice(case) for _ in range(10)] for case, pair in usual]
        yield f"{count} cases of 10 near-identical attempts", repeated


def peoples_rate(cases):
    return fmean(human for case in cases for _, human in case)


def intervals(cases, labels, chance):
    """The corrected one, then Wilson's around the labels alone and around the judge's verdicts."""
    attempts = [(str(name), *pair) for name, case in enumerate(cases) for pair in case]
    drawn = set(chance.sample(range(len(attempts)), labels))
    units = [unit(name, judged, human if i in drawn else None) for i, (name, judged, human) in enumerate(attempts)]
    found = corrected_rate(units)
    alone = wilson(fmean(units[i].label for i in drawn), labels)
    return (found.low, found.high), alone, wilson(found.judge_rate, len(units))


def simulate(cases, labels, trials, *, resample):
    """For each of the three intervals, the share that holds people's rate on `cases`, and the mean width."""
    chance, truth = random.Random(0), peoples_rate(cases)
    runs = (chance.choices(cases, k=len(cases)) if resample else cases for _ in range(trials))
    return [
        (fmean(low <= truth <= high for low, high in kind), fmean(high - low for low, high in kind))
        for kind in zip(*(intervals(run, labels, chance) for run in runs), strict=True)
    ]


def row(name, cases, labels, trials):
    (held, width), (_, width_alone), _ = simulate(cases, labels, trials, resample=False)
    resampled = " | ".join(f"{share:.1%}" for share, _ in simulate(cases, labels, trials, resample=True))
    figures = f"{width * 100:.1f} | {1 - width / width_alone:.1%} | {held:.1%} | {resampled}"
    return f"| {name} | {peoples_rate(cases):.1%} | {labels} | {figures} |"


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(f"{count} draws a cell")
    print("| Run | People | Labels | Width | Narrower | Holds, same run | Resampled | Labels alone | Judge alone |")
    print("|---" * 9 + "|")
    for setting in settings(questions(public_data())):
        for size in (50, 100):
            print(row(*setting, size, count), flush=True)
