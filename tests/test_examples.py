import json
import runpy
import shutil
import threading

import pytest
from werkzeug.serving import make_server

from support.project import ROOT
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


@pytest.mark.parametrize(
    "framework_example", ["plain-client", "agents-sdk", "pydantic-ai", "langchain", "node"], indirect=True
)
def test_each_frameworks_agent_is_seen_with_no_glue(project, server, framework_example):
    ran = project.run(code=0)
    assert (len(server.requests), ran["spend"]["tokens"], ran["spend"]["priced"]) == (5, 500, 2)
    assert [attempt["tools"] for attempt in project.attempts()] == [["get_order", "refund"], ["get_order"]]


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


def test_the_gate_catches_the_support_agent_refunding_the_wrong_order(project):
    for name in ("agent.py", "world.py", "suite.yaml"):
        shutil.copy(EXAMPLES / "support-agent" / name, project.folder)
    assert project.run(code=0)["passes"] == 20
    project.json("baseline", "set", "latest")
    project.write("agent.py", project.read("agent.py").replace("ORDER BY placed", "ORDER BY id"))
    assert project.run(code=1)["passes"] == 10
    project.json("gate", code=1)
    refunds = [attempt for attempt in project.attempts() if attempt["case"] == "approved"]
    assert len({tuple(turn["answer"] for turn in attempt["turns"]) for attempt in refunds}) == 1
    assert {attempt["world"]["state"]["B02"] for attempt in refunds} == {"paid", "refunded"}

    project.write(
        "agent.py", (EXAMPLES / "support-agent/agent.py").read_text().replace('"refunded"', '"refunded in full"')
    )
    replay = project.run("--replay", "baseline", "--gate", code=0)["replay"]
    assert (replay["replayed_requests"], replay["live_requests"]) == (50, 10)
    assert replay["divergences"][0]["what"] == "the result of `refund` changed"
