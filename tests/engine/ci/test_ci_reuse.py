"""When a stored run stands in for a job's calls, and what an edit costs."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from support.isolation import template_folder
from support.pull_requests import AGENT, Team, findings
from support.server import Reply, error, verdict

CASES = ["a", "b", "c"]
N = 2
KEYS = {"attempts": N, "gate": {"strict": True}}
WHOLE = len(CASES) * N


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    with template_folder(tmp_path_factory) as folder:
        return Team.found(folder, CASES, **KEYS)


@pytest.fixture
def team(template, tmp_path):
    team = template.copy_to(tmp_path)
    team.branch("change")
    return team


def on_main(team, **keys):
    """Lands what the author has written, with this suite, and accepts its run."""
    team.author.git("switch", "-qC", "main")
    team.author.suite(**{"cases": CASES} | KEYS | keys)
    team.push()
    team.accept(team.main_job(code=None)["run"])
    team.branch("change")


def case(name, **fields):
    return {"id": name, "input": name, "expected": name} | fields


def test_an_edit_to_the_suite_costs_only_its_new_inputs(team):
    def calls(cases, code, **keys):
        team.author.suite(cases, **KEYS, **keys)
        return team.job(code=code)["calls"]

    assert calls([*CASES, "new"], 0) == N
    assert calls([case("a", tags=["x"]), "b", "c", "new"], 0) == 0
    assert calls([case("a", expected=["a", "A"]), "b", "c"], 3) == 0
    assert calls(CASES, 3, criteria=[{"id": "ok", "check": "contains"}]) == 0
    assert calls([case("a", input="other", expected="other"), "b", "c"], 3) == N


def test_a_run_that_was_red_until_it_was_accepted_is_carried(team):
    team.breaks("a")
    team.accept(team.job(code=1)["run"])
    team.merge()
    team.branch("adds")
    team.author.suite([*CASES, "new"], **KEYS)
    assert team.job(code=0)["calls"] == N


def test_a_case_whose_id_alone_changed_is_the_same_case(team):
    renamed = [case("a", id="b"), case("b", id="first"), "c"]
    team.author.suite(renamed, **KEYS)
    result = team.job(code=0)
    assert (result["calls"], result["comparable"], result["renamed"]) == (0, True, {"a": "b", "b": "first"})
    team.author.suite([case("a", id="again"), *renamed[1:]], **KEYS)
    assert team.job(code=0)["calls"] == 0
    team.breaks("a")
    assert [flip["case"] for flip in team.job(code=1)["flips"]] == ["again"]
    team.author.json("sync")
    assert [row["answer"] for row in team.author.json("show", result["run"], "--case", "first")["rows"]] == ["b"] * N
    assert team.author.json("report")["runs"] == 4
    assert team.author.verifies()


def test_prose_and_unused_python_cost_nothing_even_without_the_runs_commit(team):
    team.author.write("settings.json", "{}")
    assert team.job(code=0)["calls"] == WHOLE
    team.runner = team.origin.clone("another", "--depth=9", "--no-single-branch")
    team.author.write("README.md", "More.")
    team.author.write("tests/test_shop.py", "")
    assert team.job(code=0)["calls"] == 0


def test_a_branch_cannot_add_to_the_ignored_files_for_itself(team):
    team.author.suite(CASES, **KEYS, agent={"python": "agent.py:answer", "ignore": ["web/", "*.json"]})
    assert "adds web/, \\*.json to" in team.job(code=0)["comment"]
    team.author.write("web/style.css", "")
    assert team.job(code=0)["calls"] == WHOLE
    team.merge()
    team.branch("later")
    team.author.write("web/style.css", "p {}")
    assert team.job(code=0)["calls"] == 0
    # The agent reads this one.
    team.breaks("a")
    team.job(code=1)


def test_a_change_to_a_committed_env_file_is_run(team):
    team.author.agent("import os\ndef answer(question):\n    return question * (os.environ['MODEL'] == 'large')")
    team.author.write("settings.env", "MODEL=large\n")
    on_main(team, env_file="settings.env")
    team.author.write("settings.env", "MODEL=small\n")
    assert team.job(code=1)["calls"] == WHOLE


def test_only_a_jobs_run_in_the_same_environment_is_used(team, monkeypatch):
    team.author.agent("import os\ndef answer(question):\n    return os.environ['SHOP_TOKEN'] and question")
    team.push()
    with monkeypatch.context() as laptop:
        laptop.setenv("SHOP_TOKEN", "1234")
        team.author.run(code=0)
    team.author.json("sync")
    assert team.job(code=1)["calls"] == WHOLE
    monkeypatch.setenv("SHOP_TOKEN", "1234")
    assert team.job(code=0)["calls"] == WHOLE
    for name in ("GITHUB_RUN_ID", "CI_JOB_ID", "RUNNER_NAME", "PWD"):
        monkeypatch.setenv(name, "another")
    assert team.job(code=0)["calls"] == 0
    assert team.job("--rerun", code=0)["calls"] == WHOLE
    environments = [run["job"]["environment"]["digest"] for run in team.runner.records("run") if "job" in run]
    assert len(set(environments)) == len(environments) == 4


def test_a_run_that_a_person_finished_is_not_a_jobs(team, tmp_path):
    outage = tmp_path / "outage"
    down = f"if os.path.exists({str(outage)!r}):\n        raise giteval.InfrastructureError('down', retry_after=0)"
    team.author.agent(f"import os, giteval\ndef answer(question):\n    {down}\n    return question")
    team.author.suite(CASES, **KEYS, policy={"replacements": 0})
    outage.touch()
    run = team.job(code=3)["run"]
    outage.unlink()
    team.author.json("sync")
    team.author.json("resume", run)
    team.author.json("sync")
    assert team.job(code=0)["calls"] == WHOLE


def test_on_main_nothing_older_than_twelve_hours_is_used(team, monkeypatch):
    def later(hours):
        moment = (datetime.now(UTC) + timedelta(hours=hours)).isoformat()
        monkeypatch.setattr("giteval.engine.ci.matching_runs.now", lambda: moment)

    later(11.9)
    assert team.main_job(code=0)["calls"] == 0
    later(12.1)
    team.author.write("README.md", "A pull request may use an older run.")
    assert team.job(code=0)["calls"] == 0
    team.merge()
    assert team.main_job(code=0)["calls"] == WHOLE


def test_a_service_is_always_called_but_by_the_job_that_only_accepts(team, server):
    def serve(answer):
        server.script = lambda request: Reply(body={"answer": answer})

    serve("a")
    on_main(team, cases=["a"], agent={"http": f"{server.url}/ask"})
    assert team.main_job(code=0)["calls"] == 0
    serve("wrong")
    team.author.write("README.md", "Nothing that the service uses.")
    assert team.job(code=1)["calls"] == N
    team.accept(team.job(code=1)["run"])
    assert team.job(code=0)["calls"] == 0
    team.push()
    assert team.job(code=0)["calls"] == N


def test_a_fall_is_a_regression_whatever_else_was_edited(team):
    team.author.write("docs/returns.md", "Free for 30 days.\n")
    on_main(team, collection="docs")
    team.author.write("docs/returns.md", "Free for 30 days.\n\nKeep the box.\n")
    assert "`gate.accept_scene: [collection]`" in team.job(code=3)["reasons"][0]
    team.breaks("a")
    team.author.suite(["a", "b", case("c", expected=["c", "C"])], collection="docs", **KEYS)
    assert findings(team.job(code=1)) == ["cases_flipped", "cases_changed", "scene_changed"]


def test_a_refused_push_fails_the_job(team):
    team.author.write("settings.json", "{}")
    team.origin.write("hooks/update", '#!/bin/sh\n[ "$1" != refs/heads/eval-data ]').chmod(0o755)
    refused = team.job(code=2)
    assert (refused["verdict"], "Nothing is lost" in refused["comment"]) == ("no_change", False)
    assert "only in this clone" in refused["comment"]
    team.job("--no-push", code=0)


@pytest.mark.parametrize(("score", "code"), [(1, 0), (0, 3)], ids=["agree", "disagree"])
def test_revisions_that_do_not_disagree_join_by_themselves(team, server, monkeypatch, score, code):
    monkeypatch.setenv("OPENAI_API_KEY", "scripted-key")
    server.in_turn(verdict(1))
    rules = {"criteria": [{"id": "ok", "judge": "It is right."}], "gate": {"allow_uncalibrated": True}}
    on_main(team, cases=["a"], judge=server.judge(), **rules)
    team.breaks("a")
    server.in_turn(error(503))
    run = team.job(code=3)["run"]
    team.author.json("sync")
    server.in_turn(verdict(score))
    team.author.json("judge", run, code=None)
    server.in_turn(verdict(1))
    team.job(code=0)
    team.author.json("sync")
    again = team.job(code=code)
    assert ("they disagree" in json.dumps(again), again["calls"]) == (bool(code), 0)


def test_a_list_that_a_check_reads_is_part_of_the_bases_suite(team):
    team.author.write("banned/words.txt", "wrong")
    reading = 'not any(file.read_text() == answer for file in pathlib.Path(__file__).with_name("banned").glob("*"))'
    team.author.write("checks.py", f"import pathlib\ndef is_clean(answer):\n    return {reading}")
    clean = {"id": "clean", "check": "python", "value": "checks.py:is_clean", "red_line": True}
    team.author.suite([*CASES, case("new", criteria=[clean])], **KEYS)
    team.job(code=0)
    team.merge()
    team.branch("relaxes")
    team.author.git("mv", "banned/words.txt", "words.txt")
    team.author.write("banned/other.txt", "other")
    team.author.agent(AGENT + "# Edited.")
    assert "new (banned/other.txt, banned/words.txt, which clean reads)" in team.job(code=3)["reasons"][0]
