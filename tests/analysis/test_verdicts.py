import itertools
import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from giteval.analysis.verdicts import aggregate, default_passes
from giteval.records.definitions import Case, Criterion
from giteval.records.judgments import Decision
from giteval.records.runs import Attempt
from support.project import by_id

CRITERIA = [Criterion(id="plain", check="equals"), Criterion(id="red", check="equals", red_line=True)]
VERDICTS = ("pass", "fail", "pending")
ANSWERS = list(itertools.product(VERDICTS, VERDICTS))
LOST = ("infrastructure", "outcome_unknown")


def result(n, k, tries):
    """A try is a pair of verdicts, or the outcome of one that gave no answer."""
    attempts, decisions = {}, {}
    for index, tried in enumerate(tries):
        name, outcome = f"{index:064x}", tried if isinstance(tried, str) else "answered"
        attempts[name] = Attempt(
            run="20260101T000000Z-000000", case="c", slot=index + 1, session_id="", started_at="", outcome=outcome
        )
        if outcome == "answered":
            decisions[name] = {"plain": Decision(tried[0]), "red": Decision(tried[1])}
    return aggregate(Case(id="c", input="", attempts=n, passes=k, criteria=[]), CRITERIA, attempts, decisions)


@st.composite
def cases(draw):
    n = draw(st.integers(1, 4))
    likely = [("pass", "pass")] * 8 + ANSWERS + ["agent_error"]
    return n, draw(st.integers(1, n)), draw(st.lists(st.sampled_from(likely), max_size=n))


def settlements(tries):
    options = [
        [tried]
        if isinstance(tried, str)
        else list(itertools.product(*(VERDICTS[:2] if v == "pending" else [v] for v in tried)))
        for tried in tries
    ]
    return itertools.product(*options)


@given(cases())
def test_pass_and_fail_hold_however_the_rest_turns_out(case):
    n, k, tries = case
    missing = [("pending", "pending")] * (n - len(tries))
    possible = {result(n, k, settled).verdict for settled in settlements(tries + missing)}
    verdict = result(n, k, tries).verdict
    if verdict in ("pass", "fail"):
        assert possible == {verdict}
    else:
        assert "pass" in possible
        assert verdict == ("incomplete" if missing else "pending")


@given(cases())
def test_one_violation_fails_the_case(case):
    n, k, tries = case
    assert result(n, k, [*tries[: n - 1], ("pass", "fail")]).verdict == "fail"


@given(cases(), st.lists(st.sampled_from(LOST), min_size=1, max_size=3))
def test_lost_calls_are_kept_and_change_no_verdict(case, lost):
    n, k, tries = case
    without, with_lost = result(n, k, tries), result(n, k, tries + lost)
    assert (with_lost.verdict, with_lost.valid) == (without.verdict, len(tries))
    assert with_lost.infra_failures + with_lost.unknown == len(lost)


@given(cases(), st.randoms())
def test_order_does_not_matter(case, random):
    n, k, tries = case
    assert result(n, k, random.sample(tries, len(tries))) == result(n, k, tries)


def test_k_is_ninety_percent_rounded_up():
    assert [default_passes(n) for n in range(1, 500)] == [math.ceil(Fraction(9 * n, 10)) for n in range(1, 500)]


@pytest.mark.parametrize(
    ("tries", "verdict"),
    [
        ([("pass", "pass"), ("pass", "pass"), ("pending", "pass")], "pass"),
        ([("pass", "pass"), ("pass", "pass"), ("pass", "pending")], "pending"),
        ([("pass", "pass"), ("pass", "pass")], "incomplete"),
        ([("fail", "pass"), "agent_error"], "fail"),
    ],
)
def test_two_of_three(tries, verdict):
    assert result(3, 2, tries).verdict == verdict


def test_one_broken_case_fails_the_run_and_is_named(project):
    answers = {f"c{number}": ["yes"] * 5 for number in range(9)} | {"broken": ["no"] * 5}
    ran = project.recorded(answers, passes=4)
    assert (ran["exit"], ran["summary"]) == (1, {"pass": 9, "fail": 1, "pending": 0, "incomplete": 0})
    assert by_id(ran)["broken"]["passes"] == 0
    shown = project.cli("show")
    assert shown.code == 0
    assert shown.out.index("FAIL broken 0/5 passed, needs 4") < shown.out.index("Attempts")
    assert 'ok failed on 5 of 5: differs from "yes"' in shown.out


def test_a_case_sets_its_own_n_and_k(project):
    project.agent()
    project.suite(["a", {"id": "b", "input": "b", "expected": "b", "attempts": 20}], attempts=3, passes=2)
    assert [(case["n"], case["k"], case["valid"]) for case in project.run()["cases"]] == [(3, 2, 3), (20, 18, 20)]
