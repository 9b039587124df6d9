"""Nothing is paid for twice, lapses or is shared, unless what it rests on says so."""

import shutil

import pytest

import giteval
from giteval.judging.checks import text
from giteval.judging.outcomes import Decided
from support.reviewing import ruling
from support.server import verdict

RULING = ruling("latest", "a", "pass", criterion="ok")


@pytest.mark.parametrize("case_input", [{"to": "nb", "text": "hi"}, [{"role": "user", "content": "hi"}]])
def test_judging_a_structured_input_again_asks_nothing(project, server, case_input):
    server.in_turn(verdict(1), verdict(0))
    cases = [{"id": "a", "input": case_input}]
    project.recorded({"a": ["x"]}, cases=cases, judge=server.judge(), criteria=[{"judge": "Good."}])
    assert (project.json("judge", "latest")["passes"], len(server.requests)) == (1, 1)


def test_a_review_holds_whatever_the_order_of_keys(project):
    def run(schema, **keys):
        return project.recorded({"a": ["1"]}, criteria=[{"id": "ok", "check": "json_schema", "value": schema}], **keys)

    run({"type": "object", "required": ["b"]})
    project.json(*RULING)
    project.json("baseline", "set", "latest")
    assert run({"required": ["b"], "type": "object"}, description="New.")["passes"] == 1
    assert project.json("gate", "--strict")["verdict"] == "no_change"


def test_a_judgment_is_shared_only_where_all_that_its_prompt_reads_is_equal(project, server):
    server.script = lambda request: verdict(float(request.prompt == "good"))
    project.write("mine.j2", "{{ answer }}")
    replies = [{"answer": answer, "contexts": ["the same"]} for answer in ("good", "bad", "good")]
    judge = server.judge(prompts={"context_relevancy": "mine.j2"}, rounds=1)
    project.recorded({"a": replies}, judge=judge, metrics=["context_relevancy"], merge="llm_only")
    assert [row["metric.context_relevancy"] for row in project.json("show", "--case", "a")["rows"]] == [1, 0, 1]
    assert len(server.requests) == 2


def test_a_reused_attempt_is_checked_against_the_corrected_gold(project):
    project.agent()
    project.write("checks.py", "def ok(answer, expected): return answer in expected")
    criteria = [{"check": "python", "value": "checks.py:ok"}]
    project.suite([{"id": "a", "input": "a", "expected": "typo"}], criteria=criteria)
    project.run(code=1)
    project.suite(["a"], criteria=criteria)
    assert project.run("--reuse", "latest", code=0)["reused"] == 1


def test_a_corrected_check_is_applied_to_the_baseline_in_memory(project, monkeypatch):
    answers = {"a": ["YES"] * 10, "b": ["yes!"] * 10}
    project.recorded(answers, criteria=[{"id": "ok", "check": "contains"}])
    project.json(*RULING, "--same-answer")
    assert project.json("baseline", "set", "latest")
    with monkeypatch.context() as later:
        later.setattr(text.Contains, "version", 99)
        later.setattr(text.Contains, "check", lambda self, sample: Decided("stricter", sample.answer == "yes"))
        gate = project.run("--gate", "--strict", code=0)["gate"]
        assert (gate["before"]["passes"], gate["flips"], "checked again" in gate["reasons"][-1]) == (10, [], True)
        assert project.json("show", "baseline")["passes"] == 20
    assert "Upgrade giteval" in project.json("gate", code=3)["reasons"][0]


def test_every_output_has_the_verdict_that_the_command_exits_with(project):
    project.recorded({"a": ["yes"] * 10})
    project.json("baseline", "set", "latest")
    project.lines("answers.jsonl", [{"case": "a", "answer": answer} for answer in ["yes"] * 8 + ["no"] * 2])
    ran = project.run("--gate", "--strict", "--markdown", "comment.md", code=1)
    project.json("report")
    page = next(project.store.glob(f"0-review/s/{ran['run']}*")).read_text(encoding="utf-8")
    site = project.read(f"giteval-report/runs/{ran['run']}/index.html")
    for output in (project.store_repo.git("log", "-1"), page, project.read("comment.md"), site):
        assert ("regressed" in output, "no change" in output) == (True, False)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: giteval.gate(strcit=True), "'strcit'. Did you mean 'strict'"),
        (lambda: giteval.compare("a", "b", max_cost_increase="much"), "max_cost_increase"),
        (lambda: giteval.run("suite.yaml", merge="mean"), "merge"),
    ],
)
def test_a_wrong_argument_is_named(call, named):
    with pytest.raises(giteval.GitevalError, match=named):
        call()


def test_scopes_come_from_records_and_not_from_pages(project):
    for scope in ("one", "two"):
        project.recorded({"a": ["yes"]}, suite=scope)
    shutil.rmtree(project.store / "0-review")
    project.write("eval-data/0-review/stray/page.md", "")
    assert "--scope: one, two." in project.refused("gate")
