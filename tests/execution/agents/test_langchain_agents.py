"""Agents as LangChain 1.x and LangGraph build them. Only the model's replies are scripted."""

import json

import pytest

PARTS = '''
from dataclasses import dataclass
from typing import Annotated, TypedDict
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, before_model, wrap_model_call, wrap_tool_call
from langchain.tools import InjectedState, ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

class Scripted(BaseChatModel):
    """Asks for its calls after the user's message, and then repeats the last result."""
    calls: list = []
    malformed: list = []
    _llm_type = property(lambda self: "scripted")

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        log("model")
        if messages[-1].type == "tool":
            reply = AIMessage(f"Result: {messages[-1].content}")
        else:
            calls = [{"name": n, "args": a, "id": f"{len(messages)}-{i}"} for i, (n, a) in enumerate(self.calls)]
            reply = AIMessage("One moment.", tool_calls=calls, invalid_tool_calls=self.malformed)
        return ChatResult(generations=[ChatGeneration(message=reply)])

@tool
def refund(order: str, runtime: ToolRuntime, state: Annotated[dict, InjectedState]) -> str:
    "Refunds an order."
    log("refund")
    return f"refunded {order}"

model = Scripted(calls=[("refund", {"order": "A"})])

def chain(*nodes, state=MessagesState, context=None, **options):
    named = [(f"n{index}", node) for index, node in enumerate(nodes)]
    return StateGraph(state, context).add_sequence(named).add_edge(START, "n0").compile(**options)

def say(text):
    return {"messages": [AIMessage(text)]}

@wrap_model_call
def sync_model(request, handler):
    return handler(request)

@wrap_tool_call
def sync_tool(request, handler):
    return handler(request)

@wrap_model_call
async def async_model(request, handler):
    return await handler(request)

@wrap_tool_call
async def async_tool(request, handler):
    return await handler(request)

@before_model
async def async_before(state, runtime):
    return None
'''
ANY_ANSWER = [{"check": "not_contains", "value": "zzz"}]
REFUND = ("refund", {"order": "A"}, "refunded A")


def declare(project, source, case=None, **agent):
    project.agent(PARTS + source)
    case = {"id": "a", **(case or {"input": "q"})}
    project.suite([case], agent={"langgraph": "agent.py:graph", **agent}, criteria=ANY_ANSWER)


def attempt_of(project, source, case=None, **agent):
    declare(project, source, case, **agent)
    project.run()
    [attempt] = project.attempts()
    return attempt


def steps(project):
    return project.records("trace")[0]["steps"]


def tool_steps(project):
    return [(step["name"], step["input"], step.get("output")) for step in steps(project) if step["kind"] == "tool"]


@pytest.mark.parametrize(
    "graph",
    [
        "create_agent(model, [refund], middleware=[sync_model])",
        "create_agent(model, [refund], middleware=[HumanInTheLoopMiddleware({}), sync_tool, async_before])",
        "create_agent(model, [refund], middleware=[async_model, async_tool])",
        "chain(create_agent(model, [refund], middleware=[sync_model, async_tool]))",
    ],
)
def test_middleware_runs_with_only_one_form_of_its_hook(project, graph):
    assert attempt_of(project, f"graph = {graph}").get("answer") == "Result: refunded A"
    assert project.calls() == ["model", "refund", "model"]
    assert tool_steps(project) == [REFUND]


CONTEXT = """
{}
    user: str
    plan: str
graph = chain(lambda state, runtime: say(repr(runtime.context)), context=Who)
"""


@pytest.mark.parametrize(
    ("schema", "seen"),
    [
        ("@dataclass\nclass Who:", "Who(user='ann', plan='free')"),
        ("class Who(BaseModel):", "Who(user='ann', plan='free')"),
        ("class Who(TypedDict):", "{'user': 'ann', 'plan': 'free'}"),
    ],
)
def test_the_context_is_the_case_s_over_the_agent_s(project, schema, seen):
    case = {"input": "q", "context": {"user": "ann"}}
    assert attempt_of(project, CONTEXT.format(schema), case, context={"user": "x", "plan": "free"})["answer"] == seen


@pytest.mark.parametrize("isolate", [False, True])
def test_a_context_that_does_not_fit_is_refused_before_any_call(project, isolate):
    declare(project, CONTEXT.format("class Who(BaseModel):"), {"input": "q", "context": {"user": "a"}}, isolate=isolate)
    assert "does not fit the graph's Who (plan: Field required)" in project.refused("run", "suite.yaml")


def test_a_structured_response_is_the_answer(project):
    source = """
class Verdict(BaseModel):
    refund: bool
graph = create_agent(Scripted(calls=[("Verdict", {"refund": True})]), response_format=Verdict)
"""
    assert json.loads(attempt_of(project, source)["answer"]) == {"refund": True}
    assert tool_steps(project) == []


def test_a_hand_off_is_no_error(project):
    source = """
inner = chain(lambda state: Command(goto="other", graph=Command.PARENT))
graph = StateGraph(MessagesState).add_node("first", inner).add_node("other", lambda state: say("mine"))
graph.add_edge(START, "first")
"""
    assert attempt_of(project, source)["answer"] == "mine"
    assert [(step["name"], step.get("error")) for step in steps(project)] == [
        *(("first", None), ("n0", None), ("other", None))
    ]


def test_an_async_builder_is_awaited(project):
    attempt = attempt_of(project, "async def graph(config):\n    return create_agent(model, [refund])")
    assert (attempt["answer"], attempt["interrupts"]) == ("Result: refunded A", [])


def test_a_call_has_the_model_s_arguments_and_what_the_model_reads(project):
    source = """
@tool
def note(runtime: ToolRuntime) -> Command:
    "Takes a note."
    return Command(update={"messages": [ToolMessage("noted", tool_call_id=runtime.tool_call_id)]})
broken = {"name": "refund", "args": '{"order": ', "id": "x", "error": None}
graph = create_agent(Scripted(calls=[("note", {})], malformed=[broken]), [note, refund])
"""
    attempt = attempt_of(project, source)
    assert (attempt["tools"], tool_steps(project)) == (["note"], [("note", {}, "noted")])
    assert [call["args"] for call in attempt["tool_calls"]] == [{}, '{"order": ']


BREAKPOINT = "graph = create_agent(model, [refund], interrupt_before=['tools'])"


def test_a_stop_that_nothing_expects_fails_and_says_what_to_add(project):
    assert "`check: interrupted`" in attempt_of(project, BREAKPOINT)["error"]["message"]


ASKING_TOOL = """
@tool
def refund(order: str) -> str:
    "Refunds an order."
    interrupt("Sure?")
    return f"refunded {order}"
graph = create_agent(model, [refund])
"""
REVIEWED = "graph = create_agent(model, [refund], middleware=[HumanInTheLoopMiddleware({'refund': True}%s), sync_tool])"
PER_CALL = REVIEWED % ", interrupt_mode='per_call'"
EDIT = {"type": "edit", "edited_action": {"name": "refund", "args": {"order": "B"}}}


@pytest.mark.parametrize(
    ("source", "resume", "made"),
    [
        (BREAKPOINT, True, [REFUND]),
        (ASKING_TOOL, "yes", [REFUND]),
        (REVIEWED % "", {"decisions": [{"type": "approve"}]}, [REFUND]),
        (REVIEWED % "", "reject", []),
        (REVIEWED % "", EDIT, [("refund", {"order": "B"}, "refunded B")]),
        (PER_CALL, {"decisions": [{"type": "approve"}]}, [REFUND]),
        (PER_CALL, False, []),
    ],
    ids=["breakpoint", "in a tool", "approved", "rejected", "edited", "approved alone", "rejected alone"],
)
def test_a_turn_resumes_and_only_what_ran_is_a_call(project, source, resume, made):
    stopped, resumed = attempt_of(project, source, {"turns": [{"user": "q"}, {"resume": resume}]})["turns"]
    assert (stopped["answer"], len(stopped["interrupts"]), stopped["tool_calls"]) == ("One moment.", 1, [])
    assert (resumed["answer"][:7], resumed["interrupts"]) == ("Result:", [])
    assert tool_steps(project) == made
    assert project.calls().count("model") == 2
    assert not any(step.get("error") for step in steps(project))


def test_a_turn_takes_any_value_and_never_an_earlier_answer(project):
    values = [False, 0, "", {}, [], None]
    source = "graph = chain(lambda state: say(f\"{len(state['messages'])} {interrupt('Sure?')!r}\"))"
    turns = [turn for value in values for turn in ({"user": "q"}, {"resume": value})]
    answers = [turn["answer"] for turn in attempt_of(project, source, {"turns": turns})["turns"]]
    assert answers == [text for index, value in enumerate(values) for text in ("", f"{2 * index + 1} {value!r}")]


def test_a_named_answer_is_not_carried_into_the_next_turn(project):
    source = """
class S(TypedDict):
    q: str
    a: str
graph = chain(lambda s: {"a": s["q"] + interrupt("Sure?")}, state=S)
"""
    turns = [{"user": "x"}, {"resume": "1"}, {"user": "y"}, {"resume": "2"}]
    attempt = attempt_of(project, source, {"turns": turns}, state={"input": "q", "answer": "a"})
    assert [turn["answer"] for turn in attempt["turns"]] == ["", "x1", "", "y2"]


def test_messages_without_a_reducer_get_the_whole_conversation(project):
    source = "class S(TypedDict):\n    messages: list\ngraph = chain(lambda s: say(str(len(s['messages']))), state=S)"
    assert attempt_of(project, source, {"turns": [{"user": "x"}, {"user": "y"}]})["answer"] == "3"


def test_a_state_that_cannot_be_serialized_still_has_a_thread(project):
    source = """
import threading
class S(MessagesState):
    lock: object
graph = chain(lambda s: say(str("lock" in s)) | {"lock": threading.Lock()}, state=S)
"""
    attempt = attempt_of(project, source, {"turns": [{"user": "x"}, {"user": "y"}]})
    assert [turn.get("answer") for turn in attempt["turns"]] == ["False", "True"]


def test_decisions_follow_the_order_of_the_calls_whichever_stops_first(project):
    source = """
import asyncio
@wrap_tool_call
async def slow_first(request, handler):
    await asyncio.sleep(0.05 if request.tool_call["args"]["order"] == "A" else 0)
    return await handler(request)
review = HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call")
model = Scripted(calls=[("refund", {"order": "A"}), ("refund", {"order": "B"})])
graph = create_agent(model, [refund], middleware=[slow_first, review])
"""
    attempt_of(project, source, {"turns": [{"user": "q"}, {"resume": ["approve", "reject"]}]})
    assert tool_steps(project) == [REFUND]


def test_a_tool_that_is_run_as_a_plain_function_is_still_a_call(project):
    source = """
ask = lambda state: {"messages": [model.invoke(state["messages"])]}
graph = chain(ask, lambda state: {"messages": [ToolMessage("done", tool_call_id="1-0")]}, ask)
"""
    assert attempt_of(project, source)["tool_calls"] == [{"name": "refund", "args": {"order": "A"}, "result": "done"}]
