import pytest

from giteval.analysis.sample import Sample
from giteval.judging import functions
from giteval.judging.checks import text as checks
from giteval.judging.checks.function import FunctionCheck
from giteval.judging.outcomes import verdict_of
from giteval.records.definitions import Case, Criterion
from giteval.records.runs import Attempt
from giteval.runtime.masking.secrets import Masker
from support.isolation import template_project
from support.project import by_id

SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "number", "minimum": 1.5}}}


def judge(project, criterion, reply, **case):
    cases = [{"id": "a", "input": "q", **case}]
    project.recorded({"a": [reply]}, cases=cases, criteria=[criterion])
    [judgment] = project.records("judgment")
    return judgment


# Each row is a criterion, a reply, the case's fields and the verdict.
BUILT_IN = [
    ({"check": "equals"}, "b", {"expected": ["a", "b"]}, "pass"),
    ({"check": "equals"}, "B", {"expected": "b"}, "fail"),
    ({"check": "equals", "ignore_case": True}, "B", {"expected": "b"}, "pass"),
    *(({"check": "equals"}, "", {"expected": empty}, "pass") for empty in ("", [""], [])),
    ({"check": "contains"}, "in 30 days", {"expected": "30 days"}, "pass"),
    ({"check": "contains", "value": "x"}, "", {}, "fail"),
    ({"check": "not_contains", "value": ["x", "y"]}, "a y", {}, "fail"),
    ({"check": "regex", "value": r"\d+ days"}, "in 30 days", {}, "pass"),
    ({"check": "not_regex", "value": r"\d"}, "none", {}, "pass"),
    ({"check": "exact_match"}, "The  Eiffel Tower!", {"expected": "eiffel tower"}, "pass"),
    ({"check": "exact_match"}, "北京。", {"expected": "北京"}, "pass"),
    ({"check": "exact_match"}, "", {"expected": ["the", "Paris"]}, "fail"),
    ({"check": "token_f1", "min": 1}, "明天下雨", {"expected": "明天下雨"}, "pass"),
    ({"check": "token_f1", "min": 0.8}, "red big dog", {"expected": "red dog"}, "pass"),
    ({"check": "token_f1", "min": 0.81}, "red big dog", {"expected": "red dog"}, "fail"),
    ({"check": "json_schema", "value": SCHEMA}, '{"n": 2}', {}, "pass"),
    ({"check": "json_schema", "value": SCHEMA}, '{"n": 1}', {}, "fail"),
    ({"check": "json_schema", "value": SCHEMA}, "{'n': 2}", {}, "fail"),
    ({"check": "json_schema", "value": {"$ref": "http://127.0.0.1:1/s"}}, "1", {}, "pending"),
    ({"check": "cites"}, {"answer": "", "citations": ["a.md#x"]}, {"sources": ["a.md"]}, "pass"),
    ({"check": "cites"}, {"answer": "", "citations": ["a.md#x"]}, {"sources": ["a.md#y"]}, "fail"),
    ({"check": "cites", "value": "a.md"}, "见[a.md]。", {}, "pass"),
    ({"check": "cites", "value": "a.md"}, "See data.md.", {}, "fail"),
    ({"check": "tool_called", "value": "search"}, {"answer": "", "tools": ["search"]}, {}, "pass"),
    ({"check": "tool_called", "value": "search"}, {"answer": "", "tools": []}, {}, "fail"),
    ({"check": "tool_called", "value": "search"}, "", {}, "pending"),
    ({"check": "max_latency", "value": 2}, {"answer": "", "latency": 2.5}, {}, "fail"),
    ({"check": "max_latency", "value": 2}, "", {}, "pending"),
    ({"check": "max_cost", "value": 0.1}, {"answer": "", "cost": 0.1}, {}, "pass"),
    ({"check": "max_cost", "value": 0.1}, "", {}, "pending"),
]


@pytest.fixture(scope="module")
def built_in_cases(tmp_path_factory):
    """One run, with a case for each row."""
    answers = {}
    cases = []
    for row, (criterion, reply, fields, _) in enumerate(BUILT_IN):
        answers[f"row-{row}"] = [reply]
        cases.append({"id": f"row-{row}", "input": "q", "criteria": [criterion | {"id": f"check-{row}"}], **fields})
    with template_project(tmp_path_factory) as project:
        return by_id(project.recorded(answers, cases=cases, criteria=[]))


@pytest.mark.parametrize("row", range(len(BUILT_IN)))
def test_built_in_checks(built_in_cases, row):
    *_, verdict = BUILT_IN[row]
    assert built_in_cases[f"row-{row}"]["verdict"] == verdict, BUILT_IN[row]


@pytest.mark.parametrize(
    ("source", "verdict", "reason"),
    [
        ("def ok(metadata): return metadata['reward'] == 1", "pass", "returned True"),
        ("async def ok(answer, expected): return answer in expected, 'not listed'", "fail", "not listed"),
        ("def ok(answer): return 0.6", "pass", "0.6"),
        ("def ok(answer): return 8", "pending", "a score from 0 to 1"),
        ("def ok(answer): return float('nan')", "pending", "nan"),
        ("def ok(answer): return 'no'", "pending", "return True"),
        ("def ok(answer): pass", "pending", "None"),
        ("def ok(answer): return {}['k']", "pending", "KeyError"),
        ("def ok(answer): raise SystemExit", "pending", "SystemExit"),
        ("import time\ndef ok(answer): time.sleep(30)", "pending", "no result within"),
    ],
)
def test_python_checks(monkeypatch, source, verdict, reason):
    if "sleep" in source:
        monkeypatch.setattr(functions, "DEADLINE_SECONDS", 0.1)
    exec(source, module := {})
    case = Case(id="a", input="q", expected=["b"], attempts=1, passes=1, criteria=[])
    criterion = Criterion(id="ok", check="python", value="checks.py:ok")
    check = FunctionCheck(criterion, case, functions.UserFunction(module["ok"], "ok"), "python/0", Masker())
    attempt = Attempt.model_construct(outcome="answered", answer="a", metadata={"reward": 1})
    grade = check.grade(Sample(case, attempt), [])
    assert verdict_of(grade) == verdict
    assert reason in grade.reason


@pytest.mark.parametrize(
    ("source", "verdict", "reason"),
    [
        ("def ok(metadata): return metadata['reward'] == 1", "pass", "returned True"),
        ("async def ok(answer, expected): return answer in expected, 'not listed'", "fail", "not listed"),
        ("def ok(answer): raise SystemExit", "pending", "SystemExit"),
    ],
)
def test_a_python_checks_grade_is_stored(project, source, verdict, reason):
    project.write("checks.py", source)
    criterion = {"check": "python", "value": "checks.py:ok"}
    judgment = judge(project, criterion, {"answer": "a", "metadata": {"reward": 1}}, expected="b")
    assert judgment["verdict"] == verdict
    assert reason in judgment["reason"]


def test_a_regex_that_never_ends_is_pending_even_when_negated(project, monkeypatch):
    monkeypatch.setattr(checks, "_REGEX_SECONDS", 0.1)
    assert judge(project, {"check": "not_regex", "value": "^(a|aa)+$"}, "a" * 200 + "b")["verdict"] == "pending"


def test_a_python_check_changes_with_its_helpers_but_not_with_its_neighbours(project):
    def criterion_after(source):
        project.write("checks.py", source + "\ndef ok(answer): return helper(answer)")
        project.recorded({"a": ["yes"]}, criteria=[{"check": "python", "value": "checks.py:ok"}])
        return len(project.records("criterion")), project.json("show")["summary"]["pass"]

    assert criterion_after("def helper(a): return True") == (1, 1)
    assert criterion_after("def other(): pass\ndef helper(a): return True") == (1, 1)
    assert criterion_after("def helper(a): return False") == (2, 0)


def test_equal_answers_share_a_judgment(project):
    project.recorded({"a": ["yes", "yes", "no", "yes"]})
    [revision] = project.records("revision")
    assert len(revision["bindings"]) == 4
    assert len(project.records("judgment")) == len({bound["ok"] for bound in revision["bindings"].values()}) == 2
