"""Real SDKs against a loopback provider. Each attempt is held to what that provider counted."""

import json
from pathlib import Path

import pytest

from giteval.runtime.llm.client import load_litellm
from support.providers import ANSWER, ANSWERED_BY, ARGS, BREAKS, NO_REFUND, Breaking, question, serve_models, verdicts
from support.server import Reply

SDKS = ("chat", "responses", "messages", "gemini", "gemini_aiohttp", "bedrock")
THROUGH_LITELLM = ("litellm_openai", "litellm_anthropic", "litellm_gemini", "litellm_bedrock")
PRICES = {"scripted": {"input": 2, "output": 10, "cached": 0.5}}


@pytest.fixture
def clients(project):
    return project.write("agent.py", Path(__file__).with_name("clients.py").read_bytes())


@pytest.mark.long
def test_every_client_is_heard_with_attempts_running_at_once(project, server, monkeypatch, clients):
    load_litellm()
    provider = serve_models(server, monkeypatch)
    names = [f"{name}{how}" for name in SDKS + THROUGH_LITELLM for how in ("", "-stream")] + [
        "httpx",
        "requests",
        "urllib",
    ]
    cases = [*map(question, names), question("chat-harmless", "get_order"), question("chat-idle", "")]
    project.suite(cases, criteria=[{"check": "equals"}, NO_REFUND], prices=PRICES, policy={"concurrency": 8})
    ran = project.run(code=1)
    for attempt in project.attempts():
        name = attempt["case"]
        billed = provider.billed[name]
        assert (name, attempt.get("error"), attempt.get("answer")) == (name, None, ANSWER)
        assert (name, attempt["trace_status"], attempt.get("notes")) == (name, "complete", None)
        assert (name, attempt["trace_summary"]["model"], attempt["usage"]) == (name, len(billed), provider.usage(name))
        assert [(call["name"], call["args"]) for call in attempt["tool_calls"]] == [(s.tool, ARGS) for s in billed[:-1]]
        assert all(f"RESULT of {call['name']}" in json.dumps(call["result"]) for call in attempt["tool_calls"])
        assert "unconfirmed_calls" not in attempt
        if name.startswith("litellm_bedrock"):
            assert attempt["cost"] > 0
            continue
        assert attempt["cost"] == pytest.approx(sum(2 * s.uncached + 0.5 * s.cached + 10 * s.got for s in billed) / 1e6)
        assert attempt["models"] == ["scripted" if "bedrock" in name else ANSWERED_BY]
    assert verdicts(project, "no-refund") == dict.fromkeys(names, "fail") | {
        "chat-harmless": "pass",
        "chat-idle": "pass",
    }
    assert ran["spend"]["tokens"] == sum(said.total for billed in provider.billed.values() for said in billed)
    for trace in project.records("trace"):
        last = trace["steps"][-1]
        assert last["output"] == {"role": "assistant", "content": ANSWER}
        assert last["input"][0]["content"].startswith("Q-")
        assert (last["details"]["tools"], last["duration"] > 0) == (["get_order", "refund"], True)


@pytest.mark.parametrize("capture", ["on", "off"])
def test_an_error_inside_a_stream_is_infrastructure(project, server, monkeypatch, clients, capture):
    serve_models(server, monkeypatch, Breaking())
    # Only the wire shows an error that the client keeps to itself.
    names = [f"{name}-stream" for name in BREAKS if capture == "on" or name != "responses"] + ["chat-stream-dropped"]
    cases = [question("chat", ""), *(question(name, "") for name in [*names, "messages-stream-too-long"])]
    agent = {"python": "agent.py:answer", "capture": capture}
    project.suite(cases, agent=agent, policy={"replacements": 0, "concurrency": 1})
    project.run()
    outcomes = {attempt["case"]: attempt["outcome"] for attempt in project.attempts()}
    assert outcomes == dict.fromkeys(names, "infrastructure") | {
        "chat": "answered",
        "messages-stream-too-long": "agent_error",
    }
    assert bool(project.records("trace")) == (capture == "on")


@pytest.mark.parametrize("limits", ["API usage limits", "workspace API usage limits"])
def test_a_reached_usage_limit_stops_the_run(project, server, monkeypatch, clients, limits):
    serve_models(server, monkeypatch)
    said = f"You have reached your specified {limits}. You will regain access on 2027-01-01 at 00:00 UTC."
    server.in_turn(Reply({"type": "error", "error": {"type": "invalid_request_error", "message": said}}, 400))
    project.suite([question("messages")], attempts=8, policy={"concurrency": 1})
    assert "usage limits" in project.run(code=3)["stopped"]
    assert [attempt["outcome"] for attempt in project.attempts()] == ["infrastructure"]
