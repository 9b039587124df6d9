import random

import pytest

from giteval.analysis.human.correction import Unit, corrected_rate
from giteval.analysis.statistics import wilson


def units(*kinds):
    """Each kind is a verdict, a label and a count. Every attempt is a case of its own."""
    pairs = [(judged, label) for judged, label, count in kinds for _ in range(count)]
    return [Unit(str(case), *pair) for case, pair in enumerate(pairs)]


def test_no_label_gives_no_rate():
    assert corrected_rate([]) is corrected_rate(units((True, None, 5))) is None


def test_the_rate_by_hand():
    labelled = (True, True, 18), (True, False, 2), (False, True, 6), (False, False, 14)
    found = corrected_rate(units(*labelled, (True, None, 140), (False, None, 20)))
    assert (found.rate, found.judge_rate, found.labels) == (pytest.approx(0.8 * 0.9 + 0.2 * 0.3), 0.8, 40)


def test_a_judge_that_passes_everything_adds_nothing():
    found = corrected_rate(units((True, True, 50), (True, None, 950)))
    assert (found.rate, found.low, found.high) == (1, pytest.approx(0.9287, abs=1e-4), 1)


def test_a_judge_that_agreed_on_every_label_may_still_err():
    found = corrected_rate(units((True, True, 25), (False, False, 25), (True, None, 5000), (False, None, 5000)))
    assert 0.07 < found.high - found.rate < 0.09


def test_ten_equal_answers_are_worth_one():
    found = corrected_rate([Unit(str(case), case < 7, case < 6) for case in range(10) for _ in range(10)])
    assert (found.low, found.high) == pytest.approx(wilson(0.6, 10), abs=0.02)


@pytest.mark.parametrize(
    ("rate", "accuracy", "cases", "attempts"),
    [(0.6, 0.9, 300, 1), (0.96, 0.95, 300, 1), (0.6, 0.5, 300, 1), (0.7, 0.85, 30, 10)],
)
def test_the_interval_holds_the_true_rate(rate, accuracy, cases, attempts):
    chance, held = random.Random(0), 0
    for _ in range(300):
        truths = [(chance.random() < rate, chance.random() < accuracy) for _ in range(cases)]
        drawn = set(chance.sample(range(cases * attempts), 50))
        run = [
            Unit(str(n % cases), is_good == is_judged_right, is_good if n in drawn else None)
            for n, (is_good, is_judged_right) in enumerate(truths * attempts)
        ]
        found = corrected_rate(run)
        held += found.low <= rate <= found.high
    assert held / 300 >= 0.92
