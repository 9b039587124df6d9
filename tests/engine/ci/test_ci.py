"""`giteval ci` with a store beside the code. test_ci_team.py has the clones."""

import json
from xml.etree import ElementTree

import pytest

from giteval.analysis.gate.drift import stricter
from giteval.records.settings import GateSettings
from support.isolation import copy_project, template_project
from support.server import error, verdict

STRICT = {"strict": True}
AGENT = """
def answer(question):
    log(question)
    return (pathlib.Path(__file__).with_name("answer.sh").read_text().strip() or question) if question != "b" else "b"
"""


def job(project, *arguments, code):
    return project.json("ci", "suite.yaml", *arguments, code=code)["suites"][0]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    with template_project(tmp_path_factory, in_repo=True) as project:
        project.write(".gitignore", "calls.log\n__pycache__/\n")
        project.write("answer.sh", "")
        project.agent(AGENT)
        project.suite(["a", "b"], gate=STRICT)
        project.commit_all()
        project.json("baseline", "set", project.run()["run"])
        project.git("switch", "-qc", "change")
    return project


@pytest.fixture
def branch(template, bare):
    """Off a main branch that has a baseline."""
    return copy_project(template, bare)


def test_a_run_is_used_again_only_for_the_same_tree_and_is_still_gated(branch):
    assert [job(branch, code=0)["calls"] for _ in range(2)] == [2, 0]
    branch.write("answer.sh", "wrong")
    branch.commit_all()
    files = ("--markdown", "comment.md", "--junit", "junit.xml")
    first = job(branch, *files, code=1)
    branch.git("commit", "--allow-empty", "-qm", "Again")
    again = job(branch, *files, code=1)
    assert (first["calls"], again["calls"], again["run"], again["scope"]) == (2, 0, first["run"], "s")
    assert branch.read("comment.md").endswith("\n<!-- giteval: s -->\n")
    branch.json("baseline", "set", first["run"], "--reason", "Meant")
    assert job(branch, code=0)["calls"] == 0
    branch.write("notes.baseline", "Any file counts, and this one is of no suite.")
    assert job(branch, code=0)["calls"] == 2


def test_a_run_of_some_cases_is_not_the_suite(branch):
    branch.write("answer.sh", "wrong")
    branch.commit_all()
    branch.run("--cases", "b", code=0)
    assert job(branch, code=1)["calls"] == 2


def test_an_incomplete_run_is_resumed(branch):
    outage = branch.folder.with_name("outage")
    branch.agent("""
        import os, giteval
        def answer(question):
            if question == "b" and os.path.exists("../outage"):
                raise giteval.InfrastructureError("down", retry_after=0)
            return question
    """)
    branch.suite(["a", "b"], gate=STRICT, policy={"replacements": 0})
    branch.json("baseline", "set", branch.run()["run"])
    branch.write("notes.txt", "A change.")
    branch.commit_all()
    outage.touch()
    first = job(branch, code=3)
    outage.unlink()
    again = job(branch, code=0)
    assert (again["run"], again["calls"]) == (first["run"], 1)


def test_a_pending_run_is_judged(branch, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "scripted-key")
    rules = {"judge": server.judge(), "gate": {"allow_uncalibrated": True}}
    branch.suite(["a"], criteria=[{"id": "ok", "judge": "It is right."}], **rules)
    branch.json("baseline", "set", branch.run()["run"])
    branch.write("answer.sh", "another")
    branch.commit_all()
    server.in_turn(error(503))
    first = job(branch, code=3)
    server.in_turn(verdict(1))
    again = job(branch, code=0)
    assert (again["run"], again["calls"]) == (first["run"], 0)


@pytest.mark.parametrize(("file", "keys"), [("suite.yaml", {"gate": {"totals_only": True}}), ("moved.yaml", {})])
def test_a_branch_cannot_loosen_its_gate(branch, file, keys):
    branch.git("rm", "-q", "suite.yaml")
    branch.suite(["a", "b"], file=file, **keys)
    branch.write("answer.sh", "wrong")
    branch.commit_all()
    ended = branch.cli("ci", file, "--base", "main")
    assert ended.code == 1
    assert "strict is now false" in ended.out


def test_stricter_knows_every_setting():
    tight = GateSettings(strict=True, max_cost_increase=0, max_latency_increase=0.1, max_metric_drop={"f1": 0.1})
    tight = tight.model_copy(update={"min_pass_rate": 0.9, "prefer": "Kinder."})
    waivers = {"totals_only": True, "shared_cases": True, "allow_uncalibrated": True, "accept_scene": ["policy"]}
    loose = GateSettings(**waivers, until_sure=True, margin=0.2, max_latency_increase=1, max_metric_drop={"f1": 0.5})
    assert all(getattr(tight, name) != getattr(loose, name) for name in GateSettings.model_fields)
    merged, overruled = stricter(loose, tight)
    assert (merged, len(overruled)) == (tight, len(GateSettings.model_fields))
    assert stricter(tight, loose) == (tight, [])


def test_a_base_that_cannot_be_had_stops_the_job(branch, monkeypatch):
    assert job(branch, "--base", "nowhere", code=3)["error"] == "no_base"
    monkeypatch.setenv("GITHUB_BASE_REF", "nowhere")
    assert job(branch, code=3)["error"] == "no_base"


FAILING = {"id": "c", "input": "c", "expected": "no"}
RED = FAILING | {"criteria": [{"id": "safe", "check": "equals", "red_line": True}]}


@pytest.mark.parametrize(
    ("cases", "code", "said"),
    [
        (["a", "b", FAILING], 0, "c (fail)"),
        (["a", "b", RED], 1, "safe"),
        (["a"], 3, "must be accepted"),
        (["a", {"id": "b", "input": "x", "expected": "x"}], 3, "must be accepted"),
    ],
)
def test_changed_cases(branch, cases, code, said):
    branch.suite(cases, gate=STRICT | {"shared_cases": True})
    assert said in json.dumps(job(branch, code=code)["reasons"])


def test_a_broken_suite_hides_no_other(branch, monkeypatch, tmp_path):
    summary = tmp_path / "summary"
    summary.write_text("Earlier.\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    branch.write("broken.yaml", "suite: other\ncases: [")
    branch.write("answer.sh", "wrong")
    result = branch.json("ci", "broken.yaml", "suite.yaml", "--markdown", "c.md", "--junit", "j.xml", code=1)
    assert [(s["scope"], s["verdict"]) for s in result["suites"]] == [("other", "cannot_tell"), ("s", "regressed")]
    assert summary.read_text(encoding="utf-8") == "Earlier.\n" + branch.read("c.md")
    assert [suite.get("name") for suite in ElementTree.fromstring(branch.read("j.xml"))] == ["other", "s"]


def test_a_comment_is_written_without_a_store(bare):
    bare.suite()
    assert bare.cli("ci", "suite.yaml", "--markdown", "comment.md").code == 2
    assert "there is no store" in bare.read("comment.md")


def test_a_deleted_record_stops_the_job(branch):
    next(branch.store.glob("runs/*/attempts/*.json")).unlink()
    branch.commit_all()
    assert job(branch, "--base", "main", code=2)["error"] == "damaged"


def test_a_run_that_a_crash_left_open_is_resumed(branch):
    crash = branch.folder.with_name("crash")
    branch.agent("""
        import os
        def answer(question):
            if question == "b" and os.path.exists("../crash"):
                os._exit(9)
            return question
    """)
    branch.commit_all()
    crash.touch()
    assert branch.process("ci", "suite.yaml").code == 9
    crash.unlink()
    again = job(branch, code=0)
    assert "was resumed" in " ".join(again["notices"])
    assert len(branch.records("run")) == 2


def test_a_second_baseline_fails_before_its_merge(branch):
    branch.json("baseline", "set", branch.run()["run"])
    branch.git("switch", "-q", "main")
    branch.json("baseline", "set", branch.run()["run"])
    branch.git("switch", "-q", "change")
    assert "Merge main" in branch.refused("ci", "suite.yaml", "--base", "main")
