"""Real SDKs and frameworks are answered from a recording, streamed or not."""

import json
from pathlib import Path

import pytest

from giteval.runtime.llm.client import load_litellm
from support.providers import Provider, question, serve_models

SDKS = ("chat", "responses", "messages", "gemini", "gemini_aiohttp", "bedrock")
THROUGH_LITELLM = ("litellm_openai", "litellm_anthropic", "litellm_gemini", "litellm_bedrock")
ADDRESS = "maria.keller@posteo.de"


class Echoing(Provider):
    """It repeats the customer's address, which a stream then sends in two halves."""

    def decide(self, request):
        said = super().decide(request)
        said.text, said.args = f"To {ADDRESS} ({said.total})", json.dumps({"order": ADDRESS})
        return said


def said_and_done(project, ran):
    return [[one.get(key) for key in ("case", "answer", "tool_calls", "usage")] for one in project.attempts(ran["run"])]


@pytest.mark.long
def test_every_client_gets_its_replies_back_with_the_real_values_in_them(project, server, monkeypatch):
    load_litellm()
    serve_models(server, monkeypatch, Echoing())
    clients = Path(__file__).parents[1] / "wire/clients.py"
    source = clients.read_text().replace('f"RESULT of {name}"', 'os.environ["FOUND"]')
    # An address that the project's own files hold is not masked.
    source = source.replace(
        "    client = CLIENTS[name]", f"    client, question = CLIENTS[name], question + ' ' + {ADDRESS[::-1]!r}[::-1]"
    )
    source += f"\ndef is_right(answer):\n    return {ADDRESS[::-1]!r} in answer[::-1]\n"
    project.write("agent.py", source.encode())
    monkeypatch.setenv("FOUND", "RESULT of it")
    names = [f"{name}{how}" for name in SDKS + THROUGH_LITELLM for how in ("", "-stream")]
    cases = [question(name) for name in [*names, "httpx", "requests", "urllib"]]
    project.suite(cases, criteria=[{"check": "python", "value": "agent.py:is_right"}], policy={"concurrency": 8})
    first = project.run(code=0)
    sent = len(server.requests)
    ran = project.run("--replay", first["run"], code=0)
    assert (ran["replay"]["divergences"], ran["replay"]["whole"], len(server.requests)) == ([], len(cases), sent)
    assert said_and_done(project, ran) == said_and_done(project, first)
    for path, data in project.files().items():
        assert not any(part in data for part in (b"maria", b"keller", b"posteo")), path
    monkeypatch.setenv("FOUND", "RESULT of another kind")
    changed = project.run("--replay", first["run"], code=0)
    [group] = changed["replay"]["divergences"]
    assert (group["what"], group["attempts"]) == ("the result of `get_order` changed", len(cases))
    assert len(server.requests) == sent + 2 * len(cases)


@pytest.mark.parametrize("framework_example", ["agents-sdk", "pydantic-ai", "langchain", "node"], indirect=True)
def test_each_frameworks_agent_is_replayed(project, server, framework_example):
    first = project.run(code=0)
    ran = project.run("--replay", first["run"], code=0)
    assert (len(server.requests), ran["replay"]["whole"], ran["replay"]["divergences"]) == (5, 2, [])
    assert said_and_done(project, ran) == said_and_done(project, first)
    assert (ran["replay"]["saved"], ran["replay"]["spent"]) == (pytest.approx(first["spend"]["cost"]), 0)
