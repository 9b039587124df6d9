"""A plan of looks says the same from the records as it said while the run went."""

import random

import pytest

from benchmarks.simulated import courses, evaluation, gate
from giteval.analysis.gate.looks import Course, follow, plan_looks
from giteval.records.settings import GateSettings

RULES = GateSettings(until_sure=True)


@pytest.mark.parametrize("seed", range(60))
def test_the_finding_does_not_depend_on_how_the_attempts_came(seed):
    chance = random.Random(seed)
    sizes = {str(name): chance.choice([1, 3, 10, 10, 10, 20]) for name in range(chance.randint(1, 40))}
    plan = plan_looks(max(sizes.values()), GateSettings(margin=chance.choice([0.05, 0.2])))
    kept, undecided = chance.choice([1, 1, 0.8]), chance.choice([0, 0, 0.02])
    before, to_come = {}, {}
    for name, n in sizes.items():
        rate = chance.choice([1, 1, 0.9, 0.5])
        before[name] = sum(chance.random() < rate for _ in range(n))
        rate *= kept * (chance.random() > 0.02)
        to_come[name] = "".join(chance.choices("+-?", [rate, 1 - rate, undecided], k=n))

    def look(made):
        return follow(plan, {name: Course(before[name], sizes[name], to_come[name][:n]) for name, n in made.items()})

    def finish(made):
        while (seen := look(made)).wanted:
            assert all(made[name] < count <= sizes[name] for name, count in seen.wanted.items())
            # A round may be cut off anywhere.
            made = made | {name: chance.randint(made[name], count) for name, count in seen.wanted.items()}
        return seen, made

    running, made = finish(dict.fromkeys(sizes, 0))
    assert look(dict(reversed(made.items()))).finding == running.finding
    # More attempts, as a red line asks for, leave the look that stopped as it was.
    whole = look(sizes)
    if running.finding:
        assert (whole.finding, whole.attempts, whole.p_fall) == (running.finding, running.attempts, running.p_fall)
    again, _ = finish(dict.fromkeys(sizes, 0))
    assert (again.finding, bool(again.fallen)) == (running.finding, bool(running.fallen))


def test_a_fall_after_the_look_that_cleared_is_not_waved_through():
    before = evaluation(courses([1] * 200, 10, random.Random(0)), 10)
    plan = plan_looks(10, RULES)
    assert gate(before, evaluation(["++"] * 200, 10, plan), RULES).exit_code == 0
    found = gate(before, evaluation(["++"] + ["+++++++---"] * 199, 10, plan), RULES)
    assert (found.exit_code, found.wanted) == (3, {"0": 10})
