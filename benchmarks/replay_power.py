"""The gate's alarms and power with replay and without, by simulation: `python -m benchmarks.replay_power [TRIALS]`."""

import random
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from statistics import fmean

from benchmarks.simulated import CRITERION, MIXED, drawn_from, evaluation
from giteval.analysis.evaluation import JudgedAttempt
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.gate.decision import GateInputs, decide
from giteval.analysis.gate.looks import plan_looks
from giteval.analysis.statistics import spend
from giteval.records.judgments import Judgment
from giteval.records.replay.marks import Divergence, Replayed, Times
from giteval.records.runs import Attempt
from giteval.records.settings import GateSettings

CASES, N, FALL = 50, 10, 0.05
BASELINE, MAIN, CHANGE = (f"20000101T000000Z-00000{number}" for number in range(3))
SHARES = (0, 0.1, 0.5, 1)
# Where a change first shows, with the share of an attempt's fate that the replies before that have settled.
PLACES = {"The first call": None, "A later call": 0.5, "A later call, with nothing settled": 0}


@cache
def _judged(run, slot, passes, drawn_in):
    first, last = drawn_in
    replayed = Replayed(requests=1, first_drawn_in=first, last_drawn_in=last, answered_at="", times=Times())
    marks = {"divergence": Divergence(cause="request")} if first == run else {"replayed": replayed}
    attempt = Attempt.model_construct(run=run, slot=slot, outcome="answered", **(marks if run == CHANGE else {}))
    judgment = Judgment(by="checker", version="", verdict="pass" if passes else "fail", reason="")
    return JudgedAttempt("", attempt, [(CRITERION, judgment)])


def result(run, cases, looks=None):
    """`cases` has, for each attempt, whether it passed and the runs that its first and last replies came from."""
    made = evaluation(["".join("+" if passes else "-" for passes, _ in case) for case in cases], N, looks)
    judged = [[_judged(run, slot, *attempt) for slot, attempt in enumerate(case, 1)] for case in cases]
    kinds = {one.attempt.drawn_in: one.attempt for case in judged for one in case}
    made.run = made.run.model_copy(update={"id": run})
    made.spend = made.spend.model_copy(update={"replay": spend(kinds.values()).replay})
    made.attempts_at = lambda case: judged[int(case)]
    return made


def exit_code(baseline, source, cases, rules):
    def gate(after):
        other = None if source in (None, baseline) else RunComparison(source, after)
        return decide(GateInputs(after, RunComparison(baseline, after), rules, source=other))

    if not rules.until_sure:
        return gate(result(CHANGE, cases)).exit_code
    plan, made = plan_looks(N, rules), [0] * len(cases)
    while (found := gate(result(CHANGE, [case[:n] for case, n in zip(cases, made, strict=True)], plan))).wanted:
        for name, count in found.wanted.items():
            made[int(name)] = count
        # As a run does, it fills up the cases that have cost nothing so far.
        is_free = (all(drawn_in[1] != CHANGE for _, drawn_in in case[:n]) for case, n in zip(cases, made, strict=True))
        made = [N if free and n else n for free, n in zip(is_free, made, strict=True)]
    return found.exit_code


def trial(chance, share, settled, from_main, rules):
    """Whether the gate raises an alarm: with replay at no fall and at a fall, and without replay at that fall."""
    rates = drawn_from(MIXED, CASES)(chance)

    def draw():
        """An attempt passes if both its early and its late replies are good."""
        parts = (settled or 0, 1 - (settled or 0))
        return [[tuple(chance.random() < rate**part for part in parts) for _ in range(N)] for rate in rates]

    def live(run, fates):
        return result(run, [[(all(fate), (run, run)) for fate in case] for case in fates])

    fates = draw()
    source = baseline = live(BASELINE, fates)
    while from_main:
        source = live(MAIN, fates := draw())
        from_main = decide(GateInputs(source, RunComparison(baseline, source), GateSettings())).exit_code != 0
    fresh, old = draw(), source.run.id
    harm = FALL / (share * fmean(rates)) if share else 0
    harmless, harmful, unreplayed = ([[] for _ in rates] for _ in range(3))
    for case, slot in product(range(CASES), range(N)):
        was, new = fates[case][slot], fresh[case][slot]
        is_touched = chance.random() < share
        is_spared = not is_touched or chance.random() >= harm
        passes, drawn_in = all(was), (old, old)
        if is_touched:
            passes, drawn_in = (all(new), (CHANGE, CHANGE)) if settled is None else (was[0] and new[1], (old, CHANGE))
        harmless[case].append((passes, drawn_in))
        harmful[case].append((passes and is_spared, drawn_in))
        unreplayed[case].append((all(new) and is_spared, (CHANGE, CHANGE)))
    runs = ((source, harmless), (source, harmful), (None, unreplayed))
    return [exit_code(baseline, replayed, cases, rules) != 0 for replayed, cases in runs]


def simulate(share, settled, from_main, trials, until_sure=None):
    chance, rules = random.Random(0), GateSettings(until_sure=until_sure)
    rows = [trial(chance, share, settled, from_main, rules) for _ in range(trials)]
    return [fmean(column) for column in zip(*rows, strict=True)]


def _row(share, place, trials):
    cells = [(False, trials), (True, trials), (False, trials // 4, True)]
    figures = [simulate(share, PLACES[place], *cell) for cell in cells]
    shown = (
        f"{alarms:.1%} | " + (f"{caught:.1%} ({without:.1%})" if share else "") for alarms, caught, without in figures
    )
    return f"| {share:.0%} | {place if share else ''} | {' | '.join(shown)} |"


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 4000
    print(f"{count} comparisons a cell, and {count // 4} until sure; {CASES} cases x {N} attempts")
    print("| Touched | At | Baseline: alarms | Caught | Main: alarms | Caught | Until sure: alarms | Caught |")
    print("|---" * 8 + "|", flush=True)
    rows = [(0, "The first call"), *product(SHARES[1:], PLACES)]
    with ProcessPoolExecutor() as pool:
        for line in pool.map(_row, *zip(*rows, strict=True), [count] * len(rows)):
            print(line, flush=True)
