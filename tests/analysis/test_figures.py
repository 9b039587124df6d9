"""The tests on scores, cost and latency, and those that choose among variants."""

import random

import pytest
from scipy import stats

from benchmarks import choosing, figures
from benchmarks.simulated import gate, measured
from giteval.analysis.choosing.bradley_terry import Vote, strengths
from giteval.analysis.choosing.preferences import rate_by_case
from giteval.analysis.figures.moments import moments
from giteval.analysis.figures.paired import CasePair, paired_change
from giteval.records.settings import GateSettings


def change(before, after, **options):
    return paired_change([CasePair(moments(a), moments(b), 1) for a, b in zip(before, after, strict=True)], **options)


@pytest.mark.parametrize("count", [10, 40])
def test_it_is_students_test_at_one_attempt_a_case_and_on_a_single_case(count):
    chance = random.Random(count)
    before, after = ([chance.gauss(mean, 1) for _ in range(count)] for mean in (0, 0.5))
    for found, expected in (
        (change([[x] for x in before], [[x] for x in after]), stats.ttest_rel(after, before)),
        (change([before], [after]), stats.ttest_ind(after, before)),
    ):
        assert found.p == pytest.approx(expected.pvalue / 2, rel=0.1)
        interval = (found.effect - found.reach(), found.effect + found.reach())
        assert interval == pytest.approx(tuple(expected.confidence_interval()), abs=0.01)


def test_no_p_value_is_smaller_than_a_shuffle_could_give():
    assert change([[1]] * 4, [[2]] * 4).p == pytest.approx(1 / 16)
    assert change([[5]] * 200, [[4]] * 5 + [[5]] * 195).p == pytest.approx(1 / 32)
    assert (change([[1]], [[2]]), change([[1, 1]], [[1, 1]]).p) == (None, 1)


def test_cases_that_all_double_are_a_change_however_unequal_their_costs():
    costs = [0.01 * 1.7**power for power in range(8)]
    assert change([[c] for c in costs], [[2 * c] for c in costs], as_ratio=True).p == pytest.approx(1 / 256)


def test_a_few_cases_that_always_cost_more_are_a_change():
    before = [[1, 1.1, 0.9, 1, 1]] * 40
    assert change(before, [[3, 3.1, 2.9, 3, 3]] * 3 + before[3:], as_ratio=True).p < 0.001


@pytest.mark.parametrize(("slower", "code"), [(1.2, 0), (1.5, 1)])
def test_a_change_in_latency_must_exceed_the_drift_of_whole_runs_however_steady_it_is(slower, code):
    before, after = (
        measured([[{"latency": factor * (1 + case)}] * 5 for case in range(40)], 5) for factor in (1, slower)
    )
    found = gate(before, after, GateSettings(max_latency_increase=0.1))
    assert (found.exit_code, found.comparison.figure("latency", "latency").has_moved) == (code, bool(code))


def test_a_quick_agents_milliseconds_are_drift():
    before, after = (measured([[{"latency": seconds}] * 5] * 40, 5) for seconds in (0.0002, 0.002))
    found = gate(before, after, GateSettings(max_latency_increase=0))
    assert found.exit_code == 0
    assert found.comparison.figure("latency", "latency").change.interval == pytest.approx((-0.004, 0.008), abs=0.001)
    slow = measured([[{"latency": 0.02}] * 5] * 40, 5)
    assert gate(before, slow, GateSettings(max_latency_increase=0)).exit_code == 1


def test_a_cost_that_is_no_longer_reported_for_some_case_cannot_be_checked():
    before, after = (measured([[{"cost": 1}]] * 9 + [[last]], 1) for last in ({"cost": 1}, {}))
    assert gate(before, after, GateSettings(max_cost_increase=0.2)).exit_code == 3


@pytest.mark.parametrize("kind", ["cost", "latency"])
def test_a_limit_is_not_checked_on_the_part_of_the_attempts_that_reports_its_figure(kind):
    whole, half, nothing = [{kind: 1}] * 2, [{kind: 1}, {}], [{}] * 2
    for old, new in ((whole, half), (half, whole), (nothing, whole), (nothing, nothing)):
        before, after = (measured([whole] * 9 + [last], 2) for last in (old, new))
        found = gate(before, after, GateSettings(**{f"max_{kind}_increase": 0.2}))
        assert (found.exit_code, found.comparison.figure(kind, kind).unknown) == (3, 1)


def test_a_cost_that_was_nothing_is_compared_as_a_difference():
    before, after = (measured([[{"cost": cost}]] * 10, 1) for cost in (0, 0.5))
    found = gate(before, after, GateSettings(max_cost_increase=0.2))
    assert (found.exit_code, found.comparison.figure("cost", "cost").change.change) == (1, 0.5)


def test_unchanged_runs_seldom_break_the_tightest_limits():
    gates = list(figures.simulate(10, 3, 200, figures.TIGHTEST))
    assert sum(found.exit_code != 0 for found in gates) <= 10


@pytest.mark.parametrize(("moved", "code"), [({}, 0), ({"cost": 1.6}, 1), ({"score": -0.15}, 1)])
def test_until_sure_settles_limits_early(moved, code):
    rules = GateSettings(until_sure=True, margin=0.2, max_cost_increase=0.3, max_metric_drop={"score": 0.06})
    gates = list(figures.simulate(30, 10, 4, rules, figures.until_sure, **moved))
    assert [(found.exit_code, found.after.is_short) for found in gates] == [(code, True)] * 4


@pytest.mark.parametrize(("fails", "code", "is_short"), [(0, 0, True), (5, 1, True), (1, 0, False)])
def test_until_sure_stops_only_when_it_is_clear_of_the_floor(fails, code, is_short):
    attempts = [[{"passed": (case + slot) % 10 >= fails} for slot in range(10)] for case in range(40)]
    rules = GateSettings(until_sure=True, margin=0.3, min_pass_rate=0.9)
    found = figures.until_sure(measured(attempts, 10), attempts, 10, rules)
    assert (found.exit_code, found.after.is_short) == (code, is_short)


@pytest.mark.parametrize("until_sure", [False, True])
def test_the_truly_best_variant_is_kept(until_sure):
    assert choosing.matrices((1, 1, 1), 12, 5, 100, until_sure=until_sure)[0] >= 0.95


def test_a_win_rate_counts_each_case_once():
    assert rate_by_case([("a", 1)] * 99 + [("b", 0)]).rate == 0.5
    assert rate_by_case([("a", 1)] * 99).interval[0] < 0.5 < rate_by_case((str(n), 1) for n in range(6)).interval[0]


def test_strengths_follow_the_odds_and_stay_finite_when_one_always_wins():
    odds = strengths(2, [Vote(case, 0, 1, float(case % 4 > 0)) for case in range(40)])
    assert odds[0].share == pytest.approx(0.75)
    first, second, third = strengths(3, [Vote(c, i, j, 1) for c in range(10) for i, j in ((0, 1), (1, 2), (0, 2))])
    assert 1 > first.share > second.share > third.share > 0
    assert first.interval[0] > third.interval[1]
