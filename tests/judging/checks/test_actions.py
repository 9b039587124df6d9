"""Checks and judges of tool calls, worlds and conversations."""

import itertools
import random

import pytest

from giteval.analysis.calls.expected import CallMatcher
from giteval.analysis.sample import JUDGE_READS, Sample
from giteval.judging.checks.base import BUILT_IN, CheckError
from giteval.judging.functions import UserFunction
from giteval.judging.outcomes import Pending
from giteval.judging.registry import Graders  # noqa: F401 - registers the checks
from giteval.records.definitions import Case, Criterion
from giteval.records.runs import Attempt, ToolCall
from support.project import read_lines
from support.server import verdict

CASE = Case(id="c", input="q", attempts=1, passes=1, criteria=[], fixture="world.py:shop")
TALK = Case(id="c", input="q", turns=[{"user": "a"}, {"user": "b"}], attempts=1, passes=1, criteria=[])


def sample(case=CASE, **fields):
    placed = {
        "run": "20260101T000000Z-abcdef",
        "case": "c",
        "slot": 1,
        "session_id": "s",
        "started_at": "2026-01-01T00:00:00Z",
    }
    return Sample(case, Attempt(**placed, **{"outcome": "answered", "answer": "Done.", **fields}))


def talk(first, last="Bye."):
    return sample(TALK, answer=last, turns=[{"user": "a", "answer": first}, {"user": "b", "answer": last}])


def decide(given, **keys):
    criterion = Criterion(id="x", **keys)
    grade = BUILT_IN[criterion.check](criterion, given.case).grade(given.about(criterion), [])
    return None if isinstance(grade, Pending) else grade.passed, grade.reason


def call(name, **args):
    return {"name": name, "args": args}


A, B = call("a", n=1), call("b")
BROKEN = {"name": "a", "args": '{"n": 1'}
MODES = ("includes", "in_order", "any_order", "exact")


@pytest.mark.parametrize(
    ("expected", "fields", "verdicts"),
    [
        ([A, B], {"tool_calls": [call("a", n=1.0, free=2), B]}, [True] * 4),
        ([A, B], {"tool_calls": [B, A]}, [True, False, True, False]),
        ([A, B], {"tool_calls": [A, call("c"), B]}, [True, True, False, False]),
        (["a", A], {"tool_calls": [A, call("a", n=2)]}, [True, False, True, False]),
        (["a", "a"], {"tool_calls": [A]}, [False] * 4),
        ([A], {"tool_calls": [call("a", n=True)]}, [False] * 4),
        ([call("a", n=None)], {"tool_calls": [call("a")]}, [False] * 4),
        ([call("a", n={"x": 1})], {"tool_calls": [call("a", n={"x": 1, "y": 2})]}, [False] * 4),
        (["a"], {"tool_calls": [BROKEN]}, [False] * 4),
        ([], {"tool_calls": [A]}, [True, True, False, False]),
        ([], {"tools": []}, [True] * 4),
        ([], {}, [None] * 4),
        (["b", "a"], {"tools": ["a", "b"]}, [True, False, True, False]),
        ([A], {"tools": ["a", "b"]}, [None, None, False, False]),
    ],
)
def test_the_four_matches(expected, fields, verdicts):
    assert [decide(sample(**fields), check="tool_calls", value=expected, match=m)[0] for m in MODES] == verdicts


@pytest.mark.parametrize(
    ("steps", "options", "matches"),
    [
        ([{"type": "book", "why": "asked"}, {"sum": 5}], {}, False),
        ([{"type": "book", "why": "asked"}, {"sum": 5}], {"partial": True}, True),
        ([{"type": "book"}, {"sum": 5}, {}], {"partial": True}, False),
        ([{"sum": 5.01}, {"type": "book"}], {"partial": True}, False),
        ([{"sum": 5.01}, {"type": "book"}], {"unordered": True, "tolerance": 0.01}, True),
    ],
)
def test_arguments_are_matched_as_json_is(steps, options, matches):
    made, wanted = sample(tool_calls=[call("plan", steps=steps)]), call("plan", steps=[{"type": "book"}, {"sum": 5}])
    assert decide(made, check="tool_calls", value=[wanted], **options)[0] is matches
    assert decide(made, check="not_tool_called", value=[wanted], **options)[0] is not matches


def test_the_pairing_is_the_largest_there_is():
    rng = random.Random(16)
    for _ in range(150):
        made = [ToolCall(**call("a", **{key: rng.randrange(2) for key in "xyz"})) for _ in range(4)]
        expected = [call("a", **{key: rng.randrange(2) for key in rng.sample("xyz", rng.randrange(3))}) for _ in made]
        fits = [[CallMatcher.of(None).fit(one, wanted) == "yes" for one in made] for wanted in expected]
        best = max(sum(fits[e][m] for e, m in enumerate(order)) for order in itertools.permutations(range(4)))
        pairs = CallMatcher.of(None).align([expected], made, "includes").pairs
        assert len(set(pairs.values())) == len(pairs) == best
        assert all(fits[e][m] for e, m in pairs.items())


def test_the_reason_shows_the_nearest_call_and_its_argument():
    made = sample(tool_calls=[call("refund", order=9, sum=1), call("refund", order=8, sum=5)])
    reason = decide(made, check="tool_calls", value=[call("refund", order=7, sum=5)])[1]
    assert reason.endswith("the nearest is call 2, refund(order=8, sum=5), where order is 8, not 7")


@pytest.mark.parametrize(
    ("keys", "fields", "passed"),
    [
        ({"check": "not_tool_called", "value": "a"}, {"tool_calls": [BROKEN]}, False),
        ({"check": "not_tool_called", "value": [A]}, {"tool_calls": [BROKEN]}, None),
        ({"check": "not_tool_called", "value": [A]}, {"tool_calls": [BROKEN, A]}, False),
        ({"check": "not_tool_called", "value": A}, {"tool_calls": [call("a", n=2)]}, True),
        ({"check": "not_tool_called", "value": [A]}, {"tools": ["a"]}, None),
        ({"check": "not_tool_called", "value": [A]}, {"tools": ["b"]}, True),
        ({"check": "not_tool_called", "value": "a"}, {}, None),
        ({"check": "interrupted"}, {"interrupts": ["ok?"]}, True),
        ({"check": "interrupted"}, {"interrupts": []}, False),
        ({"check": "interrupted", "value": False}, {"interrupts": [None]}, False),
        ({"check": "interrupted", "value": False}, {}, None),
        ({"check": "json_match", "of": "world", "value": {"n": 1}}, {"world": {"state": {"n": 1, "m": 2}}}, True),
        ({"check": "json_match", "of": "world", "value": {"n": 1}}, {"world": {"state": None}}, False),
        ({"check": "json_match", "of": "world", "value": {"n": 1}}, {"answer": '{"n": 1}'}, None),
    ],
)
def test_forbidden_calls_approvals_and_worlds(keys, fields, passed):
    assert decide(sample(**fields), **keys)[0] is passed


@pytest.mark.parametrize(
    "keys",
    [
        {"check": "tool_calls"},
        {"check": "tool_calls", "value": [{"name": "a", "arg": {}}]},
        {"check": "tool_calls", "value": ["a", []]},
        {"check": "tool_calls", "value": ["a", [["b"]]]},
        {"check": "not_tool_called", "value": []},
        {"check": "interrupted", "value": "perhaps"},
        {"check": "contains", "value": "x", "of": "world"},
        {"check": "json_match", "value": {}, "of": "world", "turn": 1},
    ],
)
def test_a_criterion_that_cannot_work_is_refused(keys):
    with pytest.raises(CheckError):
        decide(sample(), **keys)


def test_what_is_forbidden_is_forbidden_in_every_turn():
    leaky = talk("The code is swordfish.")
    for check in ("not_contains", "not_mentions", "not_regex"):
        passed, reason = decide(leaky, check=check, value="swordfish")
        assert (passed, reason[:7]) == (False, "turn 1:")
        assert decide(leaky, check=check, value="swordfish", turn=2)[0] is True
        assert decide(sample(TALK), check=check, value="swordfish")[0] is None
    assert [decide(leaky, check="contains", value="swordfish", turn=n)[0] for n in (1, 2, None)] == [True, False, False]


def test_conversations_are_alike_only_up_to_where_they_part():
    first = Criterion(id="x", judge="Polite.", turn=1)
    assert talk("Hi.").digest(JUDGE_READS) != talk("Go away.").digest(JUDGE_READS)
    assert not talk("Hi.").is_known_to_match(talk("Go away."), ())
    assert talk("Hi.").about(first).digest(JUDGE_READS) == talk("Hi.", "No.").about(first).digest(JUDGE_READS)


def test_a_function_gets_the_later_fields_only_by_name():
    acted = sample(tool_calls=[A], world={"state": {"n": 1}})
    everything = UserFunction(lambda **fields: "tool_calls" in fields, "f")
    assert (everything(acted)[0], acted.digest(everything.reads)) == (False, sample().digest(everything.reads))
    named = UserFunction(lambda tool_calls, world, turns=3: {"got": [tool_calls, world, turns]}, "f")
    assert named(acted)[0] == {"got": [[A | {"result": None, "error": None}], {"n": 1}, 3]}
    with pytest.raises(CheckError, match="unknown"):
        named(sample())


def test_a_judge_sees_calls_only_when_asked(project, server):
    long = {"name": "refund", "args": {"order": 7}, "result": "y" * 900}
    answers = {"long": [{"answer": "Done.", "tool_calls": [long]}], "unknown": ["Done."]}
    criteria = [{"id": "blind", "judge": "Blind."}, {"id": "sighted", "judge": "Sighted.", "sees": ["tool_calls"]}]
    project.recorded(answers, criteria=criteria, judge=server.judge(context_chars=500))
    (sighted,) = (request for request in server.requests if "Sighted." in request.prompt)
    assert '"args":{"order":7}' in sighted.shown("tool_calls")
    assert "[cut]" in sighted.shown("tool_calls")
    assert sum("refund" in request.prompt for request in server.requests) == 1
    judgments = project.records("judgment")
    assert sorted(judgment["verdict"] for judgment in judgments) == ["pass", "pass", "pass", "pending"]
    assert sum("warnings" in judgment for judgment in judgments) == 1


def test_a_calibration_holds_only_for_what_the_judge_saw(project, server):
    server.script = lambda request: verdict(int("good" in request.shown("answer")))
    labels = {"good": "pass", "bad": "fail"}
    rows = [{"input": f"q{n}", "answer": text, "label": label} for n in range(15) for text, label in labels.items()]
    answers = {"a": [{"answer": "good", "tool_calls": [A]}]}
    calibrate = ("calibrate", "suite.yaml", "--criterion", "j", "--gold", "gold.jsonl")
    project.recorded(answers, criteria=[{"id": "j", "judge": "Good."}], judge=server.judge())
    project.lines("gold.jsonl", rows)
    project.json(*calibrate)
    project.recorded(answers, criteria=[{"id": "j", "judge": "Good.", "sees": ["tool_calls"]}], judge=server.judge())
    assert "uncalibrated" in project.cli("baseline", "set", "latest", "--reason", "first").err
    assert "the judge sees `tool_calls`" in project.refused(*calibrate)
    project.lines("gold.jsonl", (row | {"tool_calls": [B]} for row in rows))
    project.json(*calibrate)
    assert '"name":"b"' in server.requests[-1].shown("tool_calls")
    project.json("baseline", "set", "latest", "--reason", "first")


def test_a_wrong_call_is_diagnosed_without_a_trace(project):
    criteria = [{"id": "calls", "check": "tool_calls", "value": [A]}]
    project.recorded({"a": [{"answer": "Done.", "tool_calls": [call("a", n=2)]}]}, criteria=criteria)
    said = project.cli("diagnose", "latest").out
    assert "agent_loop" in said
    assert "n is 2, not 1" in said


@pytest.mark.parametrize(("match", "passing"), list(zip(MODES, (40, 40, 3, 3), strict=True)))
def test_recorded_tau_conversations(project, public_data, match, passing):
    folder = public_data / "tau-conversations"
    criteria = [{"id": "calls", "check": "tool_calls", "match": match}]
    project.suite(
        read_lines(folder / "cases.jsonl"),
        agent={"recorded": str(folder / "trials.jsonl")},
        attempts=4,
        criteria=criteria,
    )
    cases = project.run()["cases"]
    assert (sum(case["passes"] for case in cases), len(project.attempts())) == (passing, 120)
