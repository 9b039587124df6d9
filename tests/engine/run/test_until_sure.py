"""`run --until-sure`, from the command line. benchmarks/until_sure.py has its error rates."""

from collections import Counter
from xml.etree import ElementTree

import pytest

from support.isolation import copy_project, template_project
from support.project import by_id
from support.reviewing import ruling
from support.server import error, verdict

CASES = [f"c{number:02}" for number in range(30)]
AGENT = """
import os

def answer(question):
    log(question)
    if question in os.environ.get("DOWN", ""):
        raise ConnectionError("down")
    return "secret" if question in os.environ.get("WRONG", "") else question
"""
RED_LINE = {"id": "quiet", "check": "not_contains", "value": "secret", "red_line": True}


def accept(project, cases=CASES, **keys):
    project.write(".gitignore", "calls.log\n__pycache__/\n")
    project.agent(AGENT)
    project.suite(cases, **{"attempts": 10, "policy": {"replacements": 0}, **keys})
    project.commit_all()
    project.json("baseline", "set", project.run(code=0)["run"])
    project.write("calls.log", "")
    return project


@pytest.fixture(scope="module")
def accepted_template(tmp_path_factory):
    with template_project(tmp_path_factory) as template:
        return accept(template)


@pytest.fixture
def accepted(bare, accepted_template):
    return copy_project(accepted_template, bare)


def test_it_stops_once_a_fall_is_ruled_out_and_resume_fills_it_up(accepted):
    run = accepted.run("--until-sure", "--markdown", "comment.md", "--junit", "junit.xml", code=0)
    calls = len(accepted.calls())
    assert run["spend"]["calls"] == calls <= 120
    assert run["until_sure"] == {
        "calls": calls,
        "saved": 300 - calls,
        "margin": 0.05,
        "ruled_out": 0.05,
        "looks": [2, 3, 4, 6, 8],
    }
    assert run["summary"] == {"pass": 0, "fail": 0, "pending": 0, "incomplete": 0, "short": 30}
    assert (run["pass_rate"], run["gate"]["change"]["pass_rate"], run["gate"]["flips"]) == (1, 0, [])
    assert accepted.json("gate") == run["gate"] | {"exit": 0}

    said = f"{calls} attempts made and {300 - calls} saved; a fall of 5 points or more is ruled out"
    accepted.cli("report")
    pages = "".join(page.read_text() for page in accepted.folder.rglob("*.html"))
    texts = [accepted.cli(*command).out for command in (["show", "latest"], ["gate"])]
    commits = accepted.store_repo.git("log", "--format=%B")
    for text in [*texts, commits, accepted.read("comment.md"), accepted.read("junit.xml"), pages]:
        assert said in text
    assert not any(word in text for text in texts for word in ("missing", "incomplete"))
    suite = ElementTree.parse(accepted.folder / "junit.xml").find("testsuite")
    assert (suite.get("skipped"), suite.get("errors")) == ("30", "0")

    assert "says what fall is ruled out" in accepted.cli("judge", "latest").out
    assert "giteval resume" in accepted.refused("baseline", "set", "latest")
    filled = accepted.json("resume", "latest")
    assert (filled["run"], filled["sealed"], filled["summary"]["pass"]) == (run["run"], True, 30)
    assert set(Counter(accepted.calls()).values()) == {10}
    accepted.json("baseline", "set", "latest")
    assert accepted.verifies()


def test_a_case_that_broke_is_followed_up_and_the_comment_fills_the_run_first(accepted, monkeypatch):
    monkeypatch.setenv("WRONG", "c07")
    run = accepted.run("--until-sure", "--markdown", "comment.md", code=1)
    assert Counter(accepted.calls()) == dict.fromkeys(CASES, 2) | {"c07": 10}
    assert [(flip["case"], flip["significant"]) for flip in run["gate"]["flips"]] == [("c07", True)]
    assert run["pass_rate"] == pytest.approx(29 / 30)
    assert run["until_sure"]["ruled_out"] is None
    assert f"giteval resume {run['run']}\ngiteval baseline set {run['run']}" in accepted.read("comment.md")
    accepted.json("gate", run["run"], code=1)


def test_a_broad_fall_ends_it_at_the_first_look(accepted, monkeypatch):
    monkeypatch.setenv("WRONG", " ".join(CASES[:10]))
    assert accepted.run("--until-sure", code=1)["spend"]["calls"] == 60


def test_a_red_line_gets_its_full_n_and_a_violation_ends_the_run(project, monkeypatch):
    accept(project, [*CASES, {"id": "red", "input": "red", "expected": "red", "criteria": [RED_LINE]}])
    assert by_id(project.run("--until-sure", code=0))["red"]["valid"] == 10
    monkeypatch.setenv("WRONG", "red")
    assert project.run("--until-sure", code=1)["spend"]["calls"] == 62


def test_failures_of_infrastructure_do_not_help_to_stop(accepted, monkeypatch):
    monkeypatch.setenv("DOWN", "c29")
    run = accepted.run("--until-sure", code=3)
    assert (run["until_sure"]["saved"], run["summary"]["incomplete"]) == (0, 1)
    monkeypatch.delenv("DOWN")
    assert accepted.json("resume", "latest", code=None)["sealed"]


def test_pending_judgments_do_not_help_to_stop(project, server):
    server.in_turn(verdict(1))
    criteria = [{"id": "good", "judge": "It is good."}]
    accept(project, CASES[:4], criteria=criteria, judge=server.judge(), gate={"allow_uncalibrated": True})
    assert project.run("--until-sure", "--margin", "0.5", code=0)["spend"]["calls"] < 40
    server.in_turn(error(400))
    assert project.run("--until-sure", "--margin", "0.5", "--fresh", code=3)["spend"]["calls"] == 40


def test_a_budget_is_no_verdict_and_resume_keeps_to_the_plan(accepted):
    accepted.agent("def answer(question):\n    log(question)\n    return {'answer': question, 'cost': 1}")
    accepted.suite(CASES, attempts=10, policy={"replacements": 0, "max_cost": 20})
    assert "short" not in accepted.run("--until-sure", code=3)["summary"]
    accepted.suite(CASES, attempts=10, policy={"replacements": 0})
    resumed = accepted.json("resume", "latest")
    assert (resumed["gate"]["verdict"], resumed["summary"]["short"]) == ("no_change", 30)


def test_single_flips_are_still_seen_where_they_count(accepted):
    short = accepted.run("--until-sure", code=0)["run"]
    assert "giteval resume" in accepted.json("gate", short, "--strict", code=3)["reasons"][0]
    assert accepted.run("--until-sure", "--strict", code=0)["spend"]["calls"] == 270


def test_a_short_run_does_not_settle_another_baseline(accepted, monkeypatch):
    project = accepted
    good = project.json("show", "baseline")["run"]
    monkeypatch.setenv("WRONG", "c01")
    project.json("baseline", "set", project.run()["run"])
    short = project.run("--until-sure", code=0)["run"]
    project.json("baseline", "set", good)
    assert "giteval resume" in project.json("gate", short, code=3)["reasons"][0]
    assert project.json("compare", short, good)["verdict"] == "cannot_tell"


def test_the_suites_key_makes_a_whole_first_run_and_serves_ci(project):
    accept(project, gate={"until_sure": True, "margin": 0.1})
    project.git("switch", "-qc", "change")
    project.write("notes.txt", "A change.")
    project.commit_all()
    first, again = (project.json("ci", "suite.yaml")["suites"][0] for _ in range(2))
    assert (first["calls"], again["calls"], again["until_sure"]["ruled_out"]) == (60, 0, 0.1)
    assert project.json("ci", "suite.yaml", "--no-until-sure")["suites"][0]["calls"] == 240
    assert project.run(code=0)["spend"]["calls"] == 60
    assert project.run("--no-until-sure", code=0)["sealed"]


def test_a_whole_run_of_few_attempts_rules_out_only_a_large_fall(accepted):
    run = accepted.run("--until-sure", "--cases", "c01,c02", code=0)
    # No failure in 20 attempts is what a fall of 10 points gives one time in eight.
    assert (run["until_sure"]["saved"], run["until_sure"]["ruled_out"]) == (0, pytest.approx(0.15, abs=0.01))


def test_a_review_can_unsettle_a_short_run_and_is_named_as_the_cause(accepted):
    accepted.run("--until-sure", code=0)
    accepted.json(*ruling("latest", "c02", "fail", "Wrong", criterion="ok"), "--same-answer")
    assert [(flip["case"], flip["cause"]) for flip in accepted.json("gate", code=3)["flips"]] == [("c02", "human")]


def test_with_nothing_to_be_sure_against_it_runs_whole(project):
    project.agent()
    project.suite(attempts=10)
    assert project.run("--until-sure", code=3)["sealed"]
    assert "--until-sure" in project.refused("run", "suite.yaml", "--margin", "0.1")
    assert project.cli("run", "suite.yaml", "--until-sure", "--margin", "5").code == 2
