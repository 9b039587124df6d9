"""The gate's rules, as tables. The results are made in memory, and added up as a stored run's are."""

from types import SimpleNamespace

import pytest

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.gate.decision import GateInputs, decide
from giteval.analysis.statistics import spend
from giteval.analysis.verdicts import aggregate, default_passes
from giteval.records.definitions import Case, Criterion, Definitions, Suite
from giteval.records.encoding.codec import digest
from giteval.records.judgments import Decision, Revision
from giteval.records.runs import Attempt, Run
from giteval.records.settings import GateSettings, Policy

HASH = "0" * 64
CHECK = Criterion(id="ok", check="equals")
RED_LINE = Criterion(id="secret", check="not_contains", value="no", red_line=True)
EXIT_CODES = {"regressed": 1, "cannot_tell": 3, "improved": 0, "no_change": 0}


def passing(n=10, **passes):
    return {case: ["pass"] * count + ["fail"] * (n - count) for case, count in passes.items()}


def result(verdicts, criterion=CHECK, **reply):
    """`verdicts` maps each case to those of its attempts. N is the length of the longest."""
    n = max(map(len, verdicts.values()))
    cases, results, attempts = {}, [], {}
    for name, listed in verdicts.items():
        cases[name] = Case(id=name, input=name, attempts=n, passes=default_passes(n), criteria=[HASH])
        hashes = [digest([name, slot]) for slot in range(len(listed))]
        own = {
            key: Attempt.model_construct(case=name, slot=slot, outcome="answered", **reply)
            for slot, key in enumerate(hashes, 1)
        }
        decisions = {key: {criterion.id: Decision(verdict)} for key, verdict in zip(hashes, listed, strict=True)}
        results.append(aggregate(cases[name], [criterion], own, decisions))
        attempts |= own
    definitions = Definitions(HASH, Suite(name="s", cases=[HASH] * len(cases)), cases, {HASH: criterion}, None)
    run = Run.model_construct(id="20000101T000000Z-000000", suite=HASH, collection=None, policy=Policy())
    revision = Revision.model_construct(suite=HASH, cases=results, aggregation=1, spend=spend(attempts.values()))
    evaluation = Evaluation(SimpleNamespace(definitions=lambda _: definitions), HASH, run, HASH, revision)
    evaluation.include(attempts)
    return evaluation


def gate(before, after, **settings):
    decided = decide(GateInputs(after, RunComparison(before, after), GateSettings(**settings)))
    assert decided.exit_code == EXIT_CODES[decided.verdict]
    return decided


@pytest.mark.parametrize(
    ("before", "after", "settings", "expected"),
    [
        (passing(a=10, b=9), passing(a=10, b=8), {}, "no_change"),
        (passing(a=10, b=9), passing(a=10, b=8), {"strict": True}, "regressed"),
        (passing(a=10, b=10, c=10, d=10), passing(a=8, b=8, c=8, d=8), {}, "regressed"),
        (passing(a=8, b=8, c=8, d=8), passing(a=10, b=10, c=10, d=10), {}, "improved"),
        (passing(a=8), passing(a=0), {}, "regressed"),
        (passing(3, a=3, b=3), passing(3, a=3, b=0), {}, "cannot_tell"),
        (passing(3, a=3, b=3), passing(3, a=3, b=0), {"totals_only": True}, "no_change"),
        (passing(a=10, b=10), {"a": ["pass"] * 10, "b": ["pass"]}, {}, "cannot_tell"),
        (passing(a=10, b=10), {"a": ["fail"] * 10, "b": ["pass"]}, {}, "regressed"),
    ],
)
def test_verdicts(before, after, settings, expected):
    assert gate(result(before), result(after), **settings).verdict == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"cost": 0.12, "latency": 1}, "no_change"),
        ({"cost": 0.13, "latency": 1}, "regressed"),
        ({"cost": 0.1, "latency": 2}, "regressed"),
        ({"latency": 1}, "cannot_tell"),
    ],
)
def test_limits_on_cost_and_latency(reply, expected):
    limits = {"max_cost_increase": 0.2, "max_latency_increase": 0.5}

    def verdict(n, **settings):
        before, after = result(passing(n, a=n), cost=0.1, latency=1), result(passing(n, a=n), **reply)
        return gate(before, after, **limits, **settings).verdict

    assert verdict(10) == verdict(1, strict=True) == expected
    assert verdict(1) == verdict(3) == expected.replace("regressed", "cannot_tell")


@pytest.mark.parametrize(("leaks", "codes"), [(1, {0}), (2, {1, 3}), (5, {1, 3})])
def test_a_red_line_gets_no_benefit_of_the_doubt(leaks, codes):
    assert gate(result(passing(a=9), RED_LINE), result(passing(a=10 - leaks), RED_LINE)).exit_code in codes
