import itertools
import math
from fractions import Fraction

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import gate_power
from giteval.analysis.statistics import PassCounts, falls, fisher_fall, quantile, rate_change, tarone_level, total_fall


@pytest.fixture(scope="module")
def stats():
    """Imported late, so that only the worker that runs these tests has its hundreds of modules."""
    from scipy import stats

    return stats


@st.composite
def tables(draw, most=3):
    before, after = draw(st.integers(1, most)), draw(st.integers(1, most))
    return PassCounts(draw(st.integers(0, before)), before, draw(st.integers(0, after)), after)


@given(tables(40))
def test_fisher_agrees_with_scipy(stats, table):
    cells = [[table.after, table.n_after - table.after], [table.before, table.n_before - table.before]]
    assert fisher_fall(table) == pytest.approx(stats.fisher_exact(cells, alternative="less").pvalue)


@given(st.lists(tables(), min_size=1, max_size=3))
def test_the_test_on_totals_agrees_with_brute_force(cases):
    def deals(table):
        passes = table.before + table.after
        attempts = [1] * passes + [0] * (table.n_before + table.n_after - passes)
        return [sum(hand) for hand in itertools.combinations(attempts, table.n_after)]

    totals = [sum(deal) for deal in itertools.product(*map(deals, cases))]
    exact = Fraction(sum(total <= sum(table.after for table in cases) for total in totals), len(totals))
    assert total_fall(cases) == pytest.approx(float(exact))


@pytest.mark.parametrize(("attempts", "drop"), [(10, 0), (10, 0.12), (20, 0.03)])
def test_the_test_on_totals_of_many_noisy_cases_agrees_with_whole_numbers(attempts, drop):
    random = numpy.random.default_rng(0)
    rates = random.uniform(0.2, 1, 120)
    draws = zip(random.binomial(attempts, rates), random.binomial(attempts, rates - drop), strict=True)
    cases = [PassCounts(int(before), attempts, int(after), attempts) for before, after in draws]
    ways = numpy.array([1], dtype=object)
    for passes in (case.before + case.after for case in cases):
        deals = [math.comb(attempts, x) * math.comb(attempts, passes - x) for x in range(min(passes, attempts) + 1)]
        ways = numpy.convolve(ways, numpy.array(deals, dtype=object))
    exact = Fraction(sum(ways[: sum(case.after for case in cases) + 1]), sum(ways))
    assert total_fall(cases) == pytest.approx(float(exact), rel=1e-10, abs=0)


def test_with_one_attempt_it_is_mcnemars_test(stats):
    cases = [PassCounts(1, 1, 0, 1)] * 249 + [PassCounts(0, 1, 1, 1)] * 84 + [PassCounts(1, 1, 1, 1)] * 500
    assert total_fall(cases) == pytest.approx(stats.binomtest(84, 333, alternative="less").pvalue, rel=1e-9)


def test_tarone_does_not_pay_for_cases_that_could_never_be_significant():
    dropped, steady = PassCounts(10, 10, 5, 10), PassCounts(10, 10, 10, 10)
    assert (tarone_level([dropped] + [steady] * 99), falls([dropped] + [steady] * 99)[0]) == (0.025, True)
    assert not falls([dropped] + [PassCounts(5, 10, 5, 10)] * 99)[0]


@given(st.lists(st.floats(0, 100), min_size=1), st.floats(0, 1))
def test_quantiles_agree_with_numpy(values, share):
    assert quantile(sorted(values), share) == pytest.approx(numpy.quantile(values, share), abs=1e-9)


def test_the_interval_covers_the_true_change():
    random, rates = numpy.random.default_rng(0), numpy.linspace(0.3, 1, 30)
    draws = (zip(random.binomial(10, rates), random.binomial(10, rates - 0.1), strict=True) for _ in range(300))
    intervals = [rate_change([PassCounts(int(a), 10, int(b), 10) for a, b in draw]) for draw in draws]
    assert sum(low <= -0.1 <= high for _, low, high in intervals) >= 0.93 * 300


def test_a_short_simulation_of_the_gate():
    assert gate_power.alarms(gate_power.MIXED, gate_power.unchanged, 100) <= 0.06
    assert gate_power.alarms(gate_power.MIXED, gate_power.one_breaks, 30) == 1


def test_a_lucky_run_on_main_adds_few_false_alarms_and_a_case_of_its_own_is_guarded():
    assert gate_power.job_alarms(gate_power.MIXED, 100, lacking=25, best_of=5) <= 0.07
    assert gate_power.job_alarms(gate_power.MIXED, 20, lacking=25, change=gate_power.one_breaks) == 1
