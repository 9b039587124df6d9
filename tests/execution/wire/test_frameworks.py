"""Frameworks as people use them: as objects, and under their instrumentors."""

import sys

import pytest

from support.providers import ANSWER, ARGS, NO_REFUND, Breaking, question, serve_models, verdicts

TOOLS = '''
def get_order(order: str) -> str:
    """Looks an order up."""
    return "RESULT of get_order"

def refund(order: str) -> str:
    """Refunds an order."""
    return "RESULT of refund"
'''
AGENTS_SDK = f"""
from agents import Agent, Runner, function_tool
{TOOLS}
tools = [function_tool(get_order), function_tool(refund)]
agent = Agent(name="support", model="scripted", tools=tools)
"""
PYDANTIC_AI = f"""
from pydantic_ai import Agent
{TOOLS}
agent = Agent("openai:scripted", tools=[get_order, refund])
"""
LANGCHAIN = f"""
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
{TOOLS}
graph = create_agent(ChatOpenAI(model="scripted", max_retries=0), [get_order, refund])
"""
MADE = [{"name": name, "args": ARGS, "result": f"RESULT of {name}"} for name in ("get_order", "refund")]


@pytest.fixture
def provider(server, monkeypatch):
    return serve_models(server, monkeypatch)


def attempts(project, source, cases, agent, **keys):
    project.write("agent.py", source.encode())
    project.suite(cases, agent=agent, criteria=[NO_REFUND], **keys)
    run = project.run()["run"]
    return {attempt["case"]: attempt for attempt in project.attempts(run)}


def assert_counted_once(got, provider):
    for name, attempt in got.items():
        assert (name, attempt.get("error"), attempt.get("notes"), attempt["trace_status"]) == (
            name,
            None,
            None,
            "complete",
        )
        assert (attempt["trace_summary"]["model"], attempt["usage"]) == (
            len(provider.billed[name]),
            provider.usage(name),
        )


@pytest.mark.parametrize("source", [AGENTS_SDK, PYDANTIC_AI], ids=["agents-sdk", "pydantic-ai"])
def test_an_agent_is_taken_as_it_is(project, server, provider, source):
    talk = {"id": "talk", "turns": [{"user": "Q-talk:get_order"}, {"user": "Q-talk:refund"}]}
    said = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    chat = {"id": "chat", "input": [*said, {"role": "user", "content": "Q-chat:get_order,refund"}]}
    got = attempts(project, source, [question("one"), talk, chat], {"python": "agent.py:agent"})
    assert_counted_once(got, provider)
    assert [(a["answer"], a["tool_calls"], a.get("unconfirmed_calls")) for a in got.values()] == [
        (ANSWER, MADE, None)
    ] * 3
    assert [turn["tool_calls"] for turn in got["talk"]["turns"]] == [MADE[:1], MADE[1:]]
    [*_, last] = (str(request.body) for request in server.requests if "Q-talk" in str(request.body))
    assert "RESULT of get_order" in last
    [limited] = attempts(
        project, source, [question("a")], {"python": "agent.py:agent"}, policy={"max_steps": 2}
    ).values()
    assert limited["error"]["type"] == "StepBudgetError"


RESULTS = {
    "agents-sdk": AGENTS_SDK
    + """
import asyncio
@function_tool
async def specialist(order: str) -> str:
    await Runner.run(agent, "Q-nested:refund")
    return "RESULT"

async def answer(question):
    if "stream" in question:
        result = Runner.run_streamed(agent, question)
        async for _ in result.stream_events():
            pass
        return result
    last = {"tool_use_behavior": "stop_on_first_tool"} if "last" in question else {}
    return await Runner.run(agent.clone(tools=[*tools, specialist], **last), question)
""",
    "pydantic-ai": PYDANTIC_AI
    + """
import pydantic
class Ticket(pydantic.BaseModel):
    order: str

@agent.tool_plain
async def specialist(order: str) -> str:
    await agent.run("Q-nested:refund")
    return "RESULT"

def answer(question):
    return agent.run_sync(question, output_type=Ticket if "final_result" in question else str)
""",
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_function_may_return_a_result_object(project, provider, name):
    own = [question("stream"), question("last", "refund")] if "sdk" in name else [question("typed", "final_result")]
    cases = [question("plain"), question("nested", "specialist"), *own]
    got = attempts(project, RESULTS[name], cases, {"python": "agent.py:answer"}, policy={"concurrency": 1})
    assert_counted_once(got, provider)
    made = {"plain": ["get_order", "refund"], "stream": ["get_order", "refund"], "last": ["refund"], "typed": []}
    assert {case: a["tools"] for case, a in got.items()} == {c: made.get(c, ["specialist", "refund"]) for c in got}
    assert [case for case, attempt in got.items() if "unconfirmed_calls" in attempt or "metadata" in attempt] == []
    assert "typed" not in got or got["typed"]["answer"].replace(" ", "") == '{"order":"A17"}'
    [unheard] = attempts(
        project, RESULTS[name], [question("off")], {"python": "agent.py:answer", "capture": False}
    ).values()
    assert (unheard["tool_calls"], unheard["usage"], unheard["trace_status"]) == (
        MADE,
        provider.usage("off"),
        "missing",
    )


def test_a_graphs_callbacks_and_the_wire_tell_of_one_call(project, provider):
    got = attempts(project, LANGCHAIN, [question("a"), question("b")], {"langgraph": "agent.py:graph"})
    assert_counted_once(got, provider)
    assert [attempt["tool_calls"] for attempt in got.values()] == [MADE, MADE]


def test_a_graphs_callbacks_tell_of_a_request_that_the_wire_cannot_read(project, provider):
    source = """
import os, httpx
from langchain.agents import create_agent
from langchain_core.language_models import SimpleChatModel

class Native(SimpleChatModel):
    _llm_type = "native"

    def _call(self, messages, *others, **named):
        return httpx.post(os.environ["ANTHROPIC_BASE_URL"] + "/api/chat", json={"model": "m", "messages": []}).text

graph = create_agent(Native())
"""
    [got] = attempts(project, source, ["a"], {"langgraph": "agent.py:graph"}).values()
    assert (got["trace_status"], got["tool_calls"], got.get("notes")) == ("complete", [], None)


def test_structured_output_is_no_call_in_doubt(project, provider):
    source = """
import pydantic
from langchain.agents.structured_output import ToolStrategy
from langgraph.graph import START, MessagesState, StateGraph
class Ticket(pydantic.BaseModel):
    order: str

model = ChatOpenAI(model="scripted")
inner = create_agent(model, [refund], response_format=ToolStrategy(Ticket))
def route(state):
    ticket = model.with_structured_output(Ticket, method="function_calling").invoke(state["messages"])
    return {"messages": [("ai", ticket.order)]}
router = StateGraph(MessagesState).add_node(route).add_edge(START, "route").compile()
"""
    for graph in ("inner", "router"):
        got = attempts(project, LANGCHAIN + source, [question(graph, "Ticket")], {"langgraph": f"agent.py:{graph}"})
        assert (got[graph]["tool_calls"], got[graph].get("unconfirmed_calls")) == ([], None)


def test_an_error_inside_a_stream_is_infrastructure_through_langchain(project, server, monkeypatch):
    serve_models(server, monkeypatch, Breaking())
    source = """
def answer(question):
    chat = ChatOpenAI(model="scripted", max_retries=0, use_responses_api="responses" in question)
    model = ChatAnthropic(model="scripted", max_retries=0) if "messages" in question else chat
    return "".join(chunk.text for chunk in model.stream(question))
"""
    cases = [question(name, "") for name in ("chat", "responses", "messages")]
    got = attempts(project, LANGCHAIN + source, cases, {"python": "agent.py:answer"}, policy={"replacements": 0})
    assert [attempt["outcome"] for attempt in got.values()] == ["infrastructure"] * 3


TRACED = """
from opentelemetry.sdk.trace import TracerProvider
from openinference.instrumentation.{0} import {1}Instrumentor as Instrumentor
tracing = TracerProvider()
if Instrumentor().is_instrumented_by_opentelemetry:
    Instrumentor().uninstrument()
Instrumentor().instrument(tracer_provider=tracing)
"""
INSTRUMENTED = {
    ("openai", "OpenAI"): """
import openai
def answer(question):
    messages = [{"role": "user", "content": question}]
    asked = {"model": "scripted", "messages": messages, "tools": [{"type": "function", "function": {"name": "refund"}}]}
    while calls := (said := openai.OpenAI().chat.completions.create(**asked).choices[0].message).tool_calls:
        result = f"RESULT of {calls[0].function.name}"
        messages += [said, {"role": "tool", "tool_call_id": calls[0].id, "content": result}]
    return said.content
""",
    ("anthropic", "Anthropic"): """
import anthropic
client = anthropic.Anthropic(open_telemetry={"tracer_provider": tracing})
def answer(question):
    messages = [{"role": "user", "content": question}]
    asked = {"model": "scripted", "max_tokens": 9, "messages": messages, "tools": [{"name": "refund"}]}
    while (said := client.messages.create(**asked).content[0]).type == "tool_use":
        result = {"type": "tool_result", "tool_use_id": said.id, "content": f"RESULT of {said.name}"}
        messages += [{"role": "assistant", "content": [said]}, {"role": "user", "content": [result]}]
    return said.text
""",
    ("langchain", "LangChain"): LANGCHAIN
    + """
def answer(question):
    return graph.invoke({"messages": [question]})["messages"][-1].text
""",
    ("openai_agents", "OpenAIAgents"): AGENTS_SDK
    + """
import agents
agents.set_tracing_disabled(False)
async def answer(question):
    desk = Agent(name="desk", model="scripted", tools=tools, handoffs=[agent])
    return (await Runner.run(desk, question)).final_output
""",
}


@pytest.mark.parametrize("capture", ["on", "off"])
@pytest.mark.parametrize(("package", "name"), INSTRUMENTED)
def test_spans_give_the_models_calls_once_with_or_without_the_wire(project, provider, package, name, capture):
    source = TRACED.format(package, name) + INSTRUMENTED[package, name]
    cases = [question("a"), question("b"), question("idle", "")]
    cases += [question("handoff", "transfer_to_support")] * (package == "openai_agents")
    decide = provider.decide

    def without_a_second_handoff(request):
        said = decide(request)
        if said.tool == "transfer_to_support":
            said.tool, said.args = None if len(provider.billed["handoff"]) > 1 else said.tool, "{}"
        return said

    provider.decide = without_a_second_handoff
    try:
        got = attempts(project, source, cases, {"python": "agent.py:answer", "capture": capture})
    finally:
        if agents := sys.modules.get("agents"):
            agents.set_tracing_disabled(True)
        getattr(sys.modules[f"openinference.instrumentation.{package}"], f"{name}Instrumentor")().uninstrument()
    for case, attempt in got.items():
        assert (attempt.get("notes"), attempt["trace_status"]) == (None, "complete")
        assert attempt["trace_summary"]["model"] == len(provider.billed[case])
        assert attempt["usage"]["total_tokens"] == provider.usage(case)["total_tokens"]
    assert (got["a"]["tool_calls"], got["b"]["tool_calls"], got["idle"]["tool_calls"]) == (MADE, MADE, [])
    assert verdicts(project, "no-refund") == dict.fromkeys(got, "pass") | {"a": "fail", "b": "fail"}
    if "handoff" in got:
        assert [(call["name"], call["args"]) for call in got["handoff"]["tool_calls"]] == [("transfer_to_support", {})]
