"""The quick loop, and `baseline set --push`."""

import pytest

from support.project import by_id, contents
from support.server import verdict
from support.team import Origin

AGENT = """
def answer(question, session):
    log(question)
    with session.step("retrieval", "search", input=question) as step:
        step.output = []
    return "?" if question in {broken!r} else question
"""


def breaks(project, *cases):
    project.agent(AGENT.format(broken=cases))
    (project.folder / "calls.log").unlink(missing_ok=True)


@pytest.fixture
def accepted(project):
    breaks(project)
    project.suite(["a", "b", "c"], attempts=6)
    project.run()
    project.json("baseline", "set", "latest")
    breaks(project)
    return project


@pytest.mark.parametrize("flags", [("--attempts", 1), ("--attempts", 6), ("--failed",), ("--scratch",)])
def test_a_quick_run_never_passes_the_gate_and_is_never_accepted(accepted, flags):
    breaks(accepted, "a", "b", "c")
    accepted.run(code=1)
    breaks(accepted)
    run = accepted.run(*flags, "--gate", code=3)
    assert (run["summary"]["pass"], run["gate"]["comparable"]) == (3, True)
    assert run["gate"]["findings"][0]["kind"] == "quick_run"
    if flags != ("--scratch",):
        for named in ((), (run["run"], "--shared-cases", "--totals-only")):
            assert accepted.json("gate", *named, code=3)["findings"][0]["kind"] == "quick_run"
        assert "quick run" in accepted.refused("baseline", "set", "latest")
        assert accepted.json("ci", "suite.yaml", code=None)["suites"][0]["calls"] == 18


def test_attempts_sets_every_cases_and_the_run_can_be_judged_again(accepted):
    breaks(accepted, "b")
    run = accepted.run("--attempts", 1, code=1)
    assert (sorted(accepted.calls()), by_id(run)["b"]["n"], by_id(run)["a"]["verdict"]) == (["a", "b", "c"], 1, "pass")
    assert accepted.json("judge", "latest", "--suite", "suite.yaml", code=1)["attempts"] == 3
    assert [flip["case"] for flip in accepted.json("compare", "baseline", "latest")["flips"]] == ["b"]


def test_failed_takes_each_cases_last_result(accepted):
    assert "no case failed last time" in accepted.refused("run", "suite.yaml", "--failed")
    breaks(accepted, "b", "c")
    accepted.run("--attempts", 1)
    accepted.run("--cases", "a")
    breaks(accepted, "c")
    assert list(by_id(accepted.run("--failed", "--attempts", 1, code=1))) == ["b", "c"]
    assert list(by_id(accepted.run("--failed", code=1))) == ["c"]
    assert "These did: c" in accepted.refused("run", "suite.yaml", "--failed", "--cases", "a")


def test_scratch_leaves_nothing_and_pays_no_judge_twice(project, server):
    server.script = lambda request: verdict(1)
    breaks(project)
    project.suite(["a"], judge=server.judge(), criteria=[{"judge": "Good?"}], policy={"keep_traces": "failures"})
    project.run()
    project.json("baseline", "set", "latest", "--allow-uncalibrated")
    project.run()
    before, asked = contents(project.store), len(server.requests)
    assert project.run("--scratch", code=0)["rows"][0]["answer"] == "a"
    assert len(server.requests) == asked
    breaks(project, "a")
    assert project.run("--scratch")["commit"] is None
    assert (contents(project.store), len(server.requests)) == (before, asked + 1)


def test_scratch_needs_no_store(bare):
    breaks(bare, "a")
    bare.suite(["a"])
    ended = bare.cli("run", "suite.yaml", "--scratch")
    assert (ended.code, "Nothing was stored" in ended.out, bare.store.exists()) == (1, True, False)


def test_show_prints_the_steps_that_diagnose_cites(accepted):
    breaks(accepted, "b")
    accepted.run()
    assert "--case b --attempt 1 --trace" in accepted.cli("diagnose").out
    command = ("show", "latest", "--case", "b", "--attempt", 3, "--trace")
    assert "The steps of attempt 3.\n  1. retrieval search\n     in: b\n     out: []" in accepted.cli(*command).out
    shown = accepted.json(*command)
    assert ([row["attempt"] for row in shown["rows"]], shown["steps"][0]["step"]) == ([3], 1)
    assert "has no attempt 7" in accepted.refused(*command[:5], 7)


def test_push_commits_only_the_baseline_and_pushes_only_its_own_branch(tmp_path):
    origin = Origin(tmp_path)
    team = origin.found()
    main = origin.git("rev-parse", "main")
    team.git("switch", "-qc", "work", "origin/main")
    run = team.run()["run"]
    team.write("notes.txt", "Not for this commit.\n")
    team.git("add", "notes.txt")
    hook = origin.write("hooks/update", '#!/bin/sh\ntest "$1" != refs/heads/work\n')
    hook.chmod(0o755)
    stuck = team.json("baseline", "set", "latest", "--push", code=3)
    assert (stuck["pushed"], "declined" in stuck["problem"]) == (False, True)
    hook.unlink()
    assert team.json("baseline", "set", run, "--push")["baseline"] == stuck["baseline"]
    assert (origin.git("diff", "--name-only", "main", "work"), origin.git("rev-parse", "main")) == (
        "suite.baseline",
        main,
    )
    assert team.git("status", "--porcelain") == "A  notes.txt"
    other = origin.clone("other", "-b", "work")
    other.json("sync")
    assert other.json("show", "baseline")["run"] == run


def test_push_refuses_before_it_changes_anything(accepted):
    accepted.run()
    assert "has no remote" in accepted.refused("baseline", "set", "latest", "--push")
    assert len(accepted.records("baseline")) == 1


@pytest.mark.parametrize("flag", ["--reuse", "--replay"])
def test_only_a_quick_run_builds_on_a_quick_run(accepted, flag):
    accepted.run("--attempts", 6)
    assert "was a quick run" in accepted.refused("run", "suite.yaml", flag, "latest")
    assert accepted.run(flag, "latest", "--attempts", 6)["quick"]["attempts"] == 6


def test_failed_goes_by_runs_of_the_same_variant(accepted):
    accepted.agent(
        "def answer(question, session):\n    return '?' if question == session.params.get('x', 'a') else question"
    )
    accepted.run()
    accepted.run("--param", "x=b")
    assert list(by_id(accepted.run("--failed"))) == ["a"]
    assert list(by_id(accepted.run("--failed", "--param", "x=b"))) == ["b"]
    assert "no run of this variant" in accepted.refused("run", "suite.yaml", "--failed", "--param", "x=c")


def test_a_quick_run_has_no_floor_and_edits_no_case(project):
    breaks(project, "a")
    project.suite(["a", "b", "c", "d"], attempts=2, gate={"min_pass_rate": 0.7})
    project.run(code=0)
    said = project.cli("run", "suite.yaml", "--failed", "--gate")
    assert (said.code, said.out.partition("\n")[0]) == (3, "CANNOT TELL s in 1 of 4 cases")
    project.run("--attempts", 1, code=1)
    assert project.json("check", "suite.yaml")["estimate"]["changes"] == []
    assert not any(run["edited"] for run in project.json("log", "--case", "a")["runs"])


def test_nobody_is_told_to_accept_a_quick_run(project):
    breaks(project)
    project.suite(["a", "b"])
    assert (
        "`giteval baseline set latest`, after a whole run"
        in project.cli("run", "suite.yaml", "--scratch", "--gate").out
    )
    assert "This was not the whole suite" in project.cli("run", "suite.yaml", "--attempts", 1).out.splitlines()[1]


def test_push_takes_the_teams_file_and_refuses_code_that_the_branch_would_lack(bare):
    bare.git("init", "-q", "--bare", "-b", "main", "../origin.git")
    bare.git("init", "-q", "-b", "main")
    bare.git("remote", "add", "origin", bare.folder.parent / "origin.git")
    bare.write("agent.py", "def answer(question):\n    return question\n")
    bare.suite(["a"])
    bare.commit_all()
    bare.json("init", "--branch", "eval-data")
    bare.write("agent.py", "def answer(question):\n    return '?'\n")
    bare.run()
    assert "uncommitted changes to agent.py" in bare.refused("baseline", "set", "latest", "--push")
    bare.git("stash", "-q")
    assert "your files differ from those now" in bare.refused("baseline", "set", "latest", "--push")
    bare.git("stash", "pop", "-q")
    bare.git("commit", "-qam", "Change the agent")
    bare.json("baseline", "set", "latest", "--push")
    assert bare.git("diff", "--name-only", "origin/main^", "origin/main").split() == ["giteval.toml", "suite.baseline"]
    assert bare.json("baseline", "set", "latest", "--push", "--reason", "Cheaper")["reason"] == "Cheaper"


def test_push_sends_no_tag_but_the_baselines(accepted):
    store = accepted.store_repo
    store.git("init", "-q", "--bare", "-b", "main", "../../origin.git")
    store.git("remote", "add", "origin", accepted.folder.parent / "origin.git")
    store.git("config", "push.followTags", "true")
    accepted.run()
    store.git("tag", "-a", "v9", "-m", "Mine")
    made = accepted.json("baseline", "set", "latest", "--push")
    assert store.git("ls-remote", "--tags", "--refs", "origin").split()[1::2] == [f"refs/tags/{made['tag']}"]


def test_one_attempt_is_not_called_noise(accepted):
    breaks(accepted, "b")
    said = accepted.cli("run", "suite.yaml", "--attempts", 1, "--gate").out
    assert ("too few attempts to tell from chance" in said, "within noise" in said) == (True, False)
