"""What each kind of agent gets of a case's attachments."""

import json
import sys
from pathlib import Path

import pytest

from support.media import asking, b64, image_part, parts_sent, png, text_sent, url
from support.server import chat

PNG = png(side=40)
ANY = [{"id": "ok", "check": "contains", "value": "cat"}]
NOTING = """
import json

def answer(given, session):
    log(json.dumps([given, [[str(path), path.stat().st_size] for path in session.attachments]]))
    session.step("model", "m", input=given)
    return "A cat."
"""


def ran(project, cases, **keys):
    project.write("data/a.png", PNG)
    project.suite([{"id": str(n), **case} for n, case in enumerate(cases)], **{"criteria": ANY, **keys})
    result = project.run()
    assert [case["passes"] for case in result["cases"]] == [1] * len(cases), project.attempts()
    holders = [path.parent.name for path, data in project.files().items() if b64(PNG)[100:200].encode() in data]
    assert holders == ["attachments"]


def test_a_function_gets_inline_data_as_written_and_a_path_that_opens(project):
    project.agent(NOTING)
    inline = asking({"type": "image", "source": {"type": "base64", "data": b64(PNG)}}, image_part(PNG))
    ran(project, [{"input": inline}, {"input": {"file": "data/a.png", "ask": "x"}}], policy={"concurrency": 1})
    project.lines("data/cases.jsonl", [{"input": {"photo": {"file": "a.png"}}}])
    project.suite("data/cases.jsonl", criteria=ANY)
    project.run()

    (first, copies), (second, files), (third, _) = map(json.loads, project.calls())
    whole = str(project.folder / "data/a.png")
    assert (first, second, third) == (inline, {"file": "data/a.png", "ask": "x"}, {"photo": {"file": whole}})
    assert (files, copies[0][1], Path(copies[0][0]).exists()) == ([[whole, len(PNG)]], len(PNG), False)


def test_a_python_check_gets_the_input_as_written(project):
    project.agent("def answer(given):\n    return 'A cat.'")
    given = {"file": "data/a.png", "inline": url(PNG)}
    project.write("checks.py", f"def same(input):\n    return input == {given!r}")
    ran(project, [{"input": given}], criteria=[{"check": "python", "value": "checks.py:same"}], redact=["a[.]png"])


def test_a_service_gets_the_bytes_and_a_command_a_path(project, server):
    server.script = lambda request: {"answer": "A cat."}
    cases = [{"input": asking({"file": "data/a.png"})}, {"input": {"photo": {"file": "data/a.png"}}}]
    ran(project, cases, agent={"http": server.url}, policy={"concurrency": 1})
    sent = [asking(image_part(PNG)), {"photo": {"file": "data/a.png", "url": url(PNG)}}]
    assert [request.body["input"] for request in server.requests] == sent

    ran(project, cases[1:], agent={"http": {"url": server.url, "request": {"image": "{{ input.photo.url }}"}}})
    assert server.requests[-1].body == {"image": url(PNG)}

    program = "import json, sys; print('cat' * (b'PNG' in open(json.load(sys.stdin)['photo']['file'], 'rb').read()))"
    ran(project, cases[1:], agent={"command": [sys.executable, "-c", program]})


GRAPH = """
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

model = ChatOpenAI(model="scripted", base_url="URL", api_key="unused")
agent = StateGraph(MessagesState).add_node("ask", lambda state: {"messages": model.invoke(state["messages"])})
agent = agent.add_edge(START, "ask").compile()
"""
AGENTS_SDK = """
import agents, openai

agents.set_tracing_disabled(True)
client = openai.AsyncOpenAI(base_url="URL", api_key="unused")
agent = agents.Agent("a", model=agents.OpenAIChatCompletionsModel("scripted", client))
"""
PYDANTIC_AI = """
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

agent = Agent(OpenAIChatModel("scripted", provider=OpenAIProvider(base_url="URL", api_key="unused")))
"""


@pytest.mark.parametrize(("kind", "source"), [("langgraph", GRAPH), ("python", AGENTS_SDK), ("python", PYDANTIC_AI)])
def test_a_frameworks_model_gets_the_files_of_each_turn(project, server, kind, source):
    server.script = lambda request: chat("A cat.")
    project.agent(source.replace("URL", f"{server.url}/v1"))
    turns = ["Hello.", {"user": ["What is it?", {"file": "data/a.png"}]}, {"user": [image_part(png(1))]}]
    ran(project, [{"turns": turns}], agent={kind: "agent.py:agent"})

    assert list(map(parts_sent, server.requests)) == [[], [PNG], [PNG, png(1)]]


def test_a_simulated_user_gets_a_label_and_a_prompt_is_followed_by_the_part(project, server):
    server.script = lambda request: chat("[DONE]" if request.body["model"] == "user" else "A cat.")
    user = {"model": "openai/user", "api_base": f"{server.url}/v1", "goal": "Ask."}
    agent = {"model": "openai/scripted", "api_base": f"{server.url}/v1"}
    ran(project, [{"turns": ["Hello.", {"user": {"file": "data/a.png"}}], "simulated_user": user}], agent=agent)
    ran(project, [{"input": {"ask": "Who?", "photo": url(PNG)}}], agent=agent | {"prompt": "Say: {{ ask }}"})

    assert list(map(parts_sent, server.requests)) == [[], [PNG], [], [PNG]]
    assert "[image " in text_sent(server.requests[2])
    assert text_sent(server.requests[3]).startswith("Say: Who?")


def test_an_answer_to_a_request_that_lost_its_image_does_not_count(project, server, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "unused")
    server.script = lambda request: chat("A cat.")
    agent = {"model": "deepseek/scripted", "api_base": f"{server.url}/v1"}
    project.suite([{"input": asking(image_part(PNG))}], agent=agent, criteria=ANY)

    assert project.run()["cases"][0]["passes"] == 0
    assert {(a["outcome"], a["error"]["type"]) for a in project.attempts()} == {("infrastructure", "DroppedPart")}
