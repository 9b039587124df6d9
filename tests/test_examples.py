import json
import os
import runpy
import shutil
import subprocess
import threading

import pytest
import yaml
from werkzeug.serving import make_server

from support.project import ROOT, Project
from support.server import chat

EXAMPLES = ROOT / "examples"


def test_the_tool_calling_agent(project, server, monkeypatch):
    def model(request):
        last = request.body["messages"][-1]
        if last["role"] == "tool":
            return chat(f"It is {last['content']}.")
        arguments = json.dumps({"order_id": "A17" if "A17" in last["content"] else "B02"})
        return chat(
            None,
            "tool_calls",
            tool_calls=[{"id": "1", "type": "function", "function": {"name": "order_status", "arguments": arguments}}],
        )

    server.script = model
    monkeypatch.setenv("MODEL_API_BASE", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    ran = project.json("run", EXAMPLES / "tool-agent/suite.yaml")
    assert (ran["passes"], len(server.requests), ran["spend"]["tokens"]) == (20, 40, 4400)


def test_the_http_service(project, monkeypatch):
    service = make_server("127.0.0.1", 0, runpy.run_path(EXAMPLES / "http-service/service.py")["app"], threaded=True)
    threading.Thread(target=service.serve_forever, daemon=True).start()
    monkeypatch.setenv("SERVICE_URL", f"http://127.0.0.1:{service.server_port}")
    monkeypatch.setenv("SERVICE_KEY", "any")
    try:
        ran = project.json("run", EXAMPLES / "http-service/suite.yaml")
    finally:
        service.shutdown()
    assert (ran["passes"], ran["metrics"]["mrr"]) == (20, 1)


def test_the_chinese_suite(project):
    ran = project.json("run", EXAMPLES / "chinese-rag/suite.yaml")
    assert (ran["passes"], ran["metrics"]["ndcg"]) == (3, 1)
    assert project.json("baseline", "set", "latest")["tag"].startswith("baseline/客服/")


@pytest.mark.skipif(not (shutil.which("actionlint") or os.environ.get("CI")), reason="needs actionlint on PATH")
def test_the_workflows_pass_actionlint():
    done = subprocess.run(["actionlint", *EXAMPLES.glob("github-actions/*.yml")], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def job(runner, workflow, *names, **variables):
    """Runs the named steps' own scripts, and gives their exit codes."""
    steps = {
        step.get("name"): step
        for step in yaml.safe_load((EXAMPLES / "github-actions" / workflow).read_bytes())["jobs"]["gate"]["steps"]
    }
    return [
        subprocess.run(
            ["bash", "-ec", steps[name]["run"]],
            cwd=runner.folder / steps[name].get("working-directory", ""),
            env=os.environ | variables,
        ).returncode
        for name in names
    ]


def start_pull_request(project):
    project.agent("def answer(q): return q")
    project.suite(attempts=6)
    project.commit_all()
    project.run()
    project.json("baseline", "set", "latest")
    project.git("checkout", "-q", "-b", "change")
    project.agent("def answer(q): return 'other'")
    project.commit_all()


def test_the_workflow_for_a_store_beside_the_code(project, installed_commands):
    start_pull_request(project)
    project.git("config", "receive.denyCurrentBranch", "updateInstead")
    steps = ("in-repo.yml", "Sign as the workflow", "Verify", "Evaluate", "Keep the records")
    assert job(project.clone("first"), *steps, BASE="origin/main") == [0, 0, 1, 0]
    project.json("baseline", "set", "latest")
    assert job(project.clone("second"), *steps, BASE="origin/main") == [0, 0, 0, 0]
    assert len(project.json("log")["runs"]) == 2


def test_the_workflow_for_a_dedicated_store(bare, installed_commands):
    bare.git("init", "-q", "-b", "main")
    bare.json("init", "--no-starter")
    start_pull_request(bare)
    store = Project(bare.store)
    store.git("config", "receive.denyCurrentBranch", "updateInstead")

    def run(name, *steps, attempt):
        runner = bare.clone(name)
        runner.git("clone", "-q", "-b", "main", store.folder, "eval-data")
        return job(
            runner,
            "dedicated-store.yml",
            "Switch to this pull request's store branch",
            "Verify",
            *steps,
            BRANCH="pr/1",
            ATTEMPT=attempt,
        )

    assert run("first", "Evaluate", "Keep the records", attempt="1") == [0, 0, 1, 0]
    store.git("switch", "-q", "pr/1")
    bare.json("baseline", "set", "latest")
    store.git("switch", "-q", "main")
    assert run("second", "Evaluate", attempt="2") == [0, 0, 0]
    assert run("merged", "Land the records with the code", attempt="1") == [0, 0, 0]
    assert (len(bare.json("log")["runs"]), bare.json("gate")["accepted"] is not None) == (2, True)
