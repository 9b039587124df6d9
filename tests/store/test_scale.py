import json
import os
import shutil
import subprocess
import sys

import pytest

from support.project import ROOT, Project


@pytest.fixture
def archived(bare):
    bare.json("init", "--no-starter")
    runs = [bare.recorded({"a": [f"yes {n}"]}, criteria=[{"check": "contains"}])["run"] for n in range(4)]
    bare.json("baseline", "set", runs[1])
    assert bare.json("archive", "--keep", 0) | {"notices": []} == {"kept": 1, "runs": 4, "exit": 0, "notices": []}
    return bare, runs


def test_archived_runs_leave_the_tree_and_the_index_and_are_still_read(archived):
    project, runs = archived
    assert os.listdir(project.store / "runs") == [runs[1]]
    assert f"runs/{runs[0]}/" in Project(project.store).git("ls-files", "--sparse").split("\n")
    assert project.json("show", runs[0], "--case", "a")["rows"][0]["answer"] == "yes 0"
    assert project.json("compare", runs[0], runs[2])["verdict"] == "no_change"
    assert (project.json("report")["runs"], len(project.json("log")["runs"]), project.verifies()) == (4, 4, True)


def test_an_archived_store_takes_new_runs_and_revisions_and_can_be_restored(archived):
    project, runs = archived
    ran, again = project.run("--gate", code=0), project.json("judge", runs[0])
    assert (bool(ran["commit"]), ran["growth_kib"] > 0, bool(again["commit"])) == (True, True, True)
    assert (Project(project.store).git("status", "--porcelain"), project.verifies()) == ("", True)
    assert project.json("verify", "--since", "HEAD~1", "--only-new")["records"] < project.json("verify")["records"]
    project.json("archive", "--restore")
    assert len(os.listdir(project.store / "runs")) == 5


def test_a_partial_clone_gates_without_fetching_old_runs(archived):
    project, runs = archived
    Project(project.store).git("config", "uploadpack.allowFilter", "true")
    origin = shutil.move(project.store, project.folder.parent / "origin")
    project.git("clone", "-q", "--filter=blob:none", "--sparse", origin.as_uri(), "eval-data")
    project.json("archive", "--keep", 0)
    project.run("--gate", code=0)
    store = Project(project.store)
    old = store.git("ls-tree", "--object-only", f"HEAD:runs/{runs[0]}/attempts")
    assert f"?{old}" in store.git("rev-list", "--objects", "--missing=print", "HEAD")


def test_a_store_beside_the_code_is_not_archived(in_repo):
    assert "dedicated store" in in_repo.refused("archive")


def test_a_large_run_is_packed_and_still_leaves_staged_work_alone(in_repo):
    in_repo.write("mine.txt", "staged")
    in_repo.git("add", "mine.txt")
    in_repo.recorded({"a": [str(n) for n in range(600)]})
    loose = int(in_repo.git("count-objects").split()[0])
    assert (loose < 50, in_repo.git("status", "--porcelain", "-uno"), in_repo.verifies()) == (True, "A  mine.txt", True)


def can_isolate():
    return shutil.which("unshare") and subprocess.run(["unshare", "-rn", "true"], capture_output=True).returncode == 0


@pytest.mark.skipif(not can_isolate(), reason="needs a network namespace")
@pytest.mark.long
def test_on_ray_a_lost_worker_is_an_unknown_outcome_and_is_not_sent_again(project):
    project.write(
        "agent.py",
        f"""
        import os, time, httpx
        reply = {{"choices": [{{"message": {{"content": "a"}}}}], "usage": {{"total_tokens": 7}}}}
        model = httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(200, json=reply)))
        def answer(q, session):
            model.post("http://127.0.0.1/chat/completions", json={{"model": "m", "messages": []}})
            with open({str(project.folder / "calls.log")!r}, "a") as log:
                log.write(q + "\\n")
            while os.path.exists({str(project.folder / "hold")!r}):
                time.sleep(0.05)
            session.step("note", "done")
            return q
        """,
    )
    project.suite(list("abcd"))
    folders = os.pathsep.join(str(ROOT / name) for name in ("src", "tests"))
    environment = os.environ | {"PYTHONPATH": folders, "RAY_USAGE_STATS_ENABLED": "0"}
    command = ["unshare", "-rn", sys.executable, "-m", "support.ray_cluster", project.folder]
    subprocess.run(command, env=environment, check=True, timeout=300)
    first, calls, resumed, replayed = json.loads(project.read("outcome.json"))
    assert (sorted(calls), first["summary"]["pass"], sum(case["unknown"] for case in first["cases"])) == (
        list("abcd"),
        3,
        1,
    )
    assert (resumed["summary"]["pass"], resumed["sealed"], project.verifies()) == (4, True, True)
    assert resumed["spend"]["tokens"] == 4 * 7
    assert (replayed["replay"]["whole"], replayed["replay"]["saved_tokens"]) == (4, 4 * 7)

    local = project.run()
    shapes = [
        {frozenset(a) - {"replaces"} for a in project.attempts(ran["run"]) if "answer" in a} for ran in (first, local)
    ]
    assert (shapes[0], len(project.records("agent"))) == (shapes[1], 1)


def test_checks_run_while_a_slow_agent_works_and_leave_the_same_judgments(project):
    project.agent("""
        import time

        def answer(question):
            while question == "last" and not list(pathlib.Path("eval-data").glob("runs/*/judgments/*.json")):
                time.sleep(0.01)
            return question
        """)
    project.suite(["first", "last"], policy={"concurrency": 1, "timeout": 30, "replacements": 0})
    ran, judged = project.run(code=0), project.records("judgment")
    project.json("judge", "latest", "--fresh")
    assert (ran["passes"], len(judged), project.records("judgment")) == (2, 2, judged)
