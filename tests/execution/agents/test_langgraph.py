import pytest

IMPORTS = """
from typing import TypedDict
from langchain_core.documents import Document
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy, interrupt
"""
REMEMBERING = """
store, saver, cache = InMemoryStore(), InMemorySaver(), InMemoryCache()
store.put(("facts",), "seeded", {"by": "the module"})

def remember(state, *, store):
    log("ran")
    known = len(store.search(("facts",)))
    store.put(("facts",), f"note {known}", {})
    return {"messages": [AIMessage(f"{len(state['messages'])} message, {known} fact")]}

def build():
    policy = CachePolicy(key_func=lambda state: "same")
    builder = StateGraph(MessagesState).add_node(remember, cache_policy=policy).add_edge(START, "remember")
    return builder.compile(checkpointer=saver, store=store, cache=cache)

compiled = build()
nested = StateGraph(MessagesState).add_node("inner", build()).add_edge(START, "inner").compile()
"""
TOOL_CALLING = """
PROMPT = ChatPromptTemplate.from_messages([("system", "Use the tools."), ("placeholder", "{messages}")])

class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document("30 days", metadata={"source": "returns.md", "block": "top"})]

@tool
def search(query: str) -> str:
    "Searches the handbook."
    return Shelf().invoke(query)[0].page_content

def think(state, config):
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    about = {"model_name": config["configurable"]["models"]["reason"], "finish_reason": "stop"}
    calls = [{"name": "search", "args": {"query": "returns"}, "id": "1"}] if len(state["messages"]) == 1 else []
    reply = AIMessage("" if calls else "a", tool_calls=calls, usage_metadata=usage, response_metadata=about)
    return {"messages": [(PROMPT | GenericFakeChatModel(messages=iter([reply]))).invoke(state)]}

builder = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([search]))
builder.add_edge(START, "think").add_conditional_edges("think", tools_condition)
graph = builder.add_edge("tools", "think").compile()
"""


@pytest.mark.parametrize("name", ["compiled", "build", "nested"])
def test_every_attempt_is_a_fresh_session(project, name):
    project.agent(IMPORTS + REMEMBERING)
    case = {"id": "a", "input": "q", "expected": "1 message, 1 fact"}
    project.suite([case], agent={"langgraph": f"agent.py:{name}"}, attempts=4, policy={"concurrency": 1})
    project.run()
    assert [attempt.get("answer") or attempt["error"] for attempt in project.attempts()] == [case["expected"]] * 4
    assert len(project.calls()) == 4


@pytest.mark.parametrize("isolate", [False, True])
def test_a_graph_is_traced_and_pinned_with_no_change_to_it(project, warm_workers, isolate):
    project.agent(IMPORTS + TOOL_CALLING)
    agent = {"langgraph": "agent.py:graph", "models": {"reason": "gpt-4o-mini", "idle": "x"}, "isolate": isolate}
    project.suite(agent=agent, criteria=[{"check": "equals"}, {"check": "tool_called", "value": "search"}])
    project.run(code=0)
    [attempt], [trace], [pinned] = project.attempts(), project.records("trace"), project.records("agent")
    steps = trace["steps"]
    assert [(step["kind"], step.get("parent")) for step in steps] == [
        *(("node", None), ("model", 0), ("node", None), ("tool", 2), ("retrieval", 3), ("node", None), ("model", 5))
    ]
    assert steps[1]["input"] == [{"role": "system", "content": "Use the tools."}, {"role": "user", "content": "a"}]
    assert steps[1]["output"]["tool_calls"] == [{"id": "1", "name": "search", "args": {"query": "returns"}}]
    assert (steps[3]["input"], steps[3]["output"]) == ({"query": "returns"}, "30 days")
    assert attempt["contexts"] == [{"text": "30 days", "source": "returns.md", "block": "top"}]
    assert (attempt["usage"]["total_tokens"], attempt["trace_status"], attempt["roles_used"]) == (
        220,
        "complete",
        ["reason"],
    )
    assert attempt["cost"] == pytest.approx(2 * (100 * 0.15e-6 + 10 * 0.6e-6))
    assert "tools -> think" in pinned["graph"]["edges"]
    assert pinned["tools"]["search"]["parameters"]["required"] == ["query"]
    assert "Use the tools." in pinned["prompts"]["PROMPT"]
    assert list(pinned["pins"]) == ["agent.py"]


def test_other_state_keys_can_be_named(project):
    project.agent(
        IMPORTS + "class S(TypedDict):\n    q: str\n    a: str\n"
        "graph = StateGraph(S).add_node('n', lambda s: {'a': s['q']}).add_edge(START, 'n')"
    )
    project.suite(agent={"langgraph": "agent.py:graph"})
    assert "state: {input: question" in project.refused("run", "suite.yaml")
    project.suite(agent={"langgraph": "agent.py:graph", "state": {"input": "q", "answer": "a"}})
    assert project.run()["passes"] == 1


@pytest.mark.parametrize(
    ("node", "then", "stop_reason", "steps"),
    [("{}", "'n'", "step_budget", 6), ("interrupt('Sure?')", "END", "interrupt", 1), ("1 / 0", "END", "error", 1)],
)
def test_a_graph_that_does_not_finish_fails_with_its_trace(project, node, then, stop_reason, steps):
    project.agent(
        IMPORTS + f"graph = StateGraph(MessagesState).add_node('n', lambda s: {node})"
        f".add_edge(START, 'n').add_edge('n', {then})"
    )
    project.suite(agent={"langgraph": "agent.py:graph"}, policy={"max_steps": 5})
    assert project.run(code=1)["cases"][0]["errors"] == 1
    [trace] = project.records("trace")
    assert (trace["stop_reason"], len(trace["steps"])) == (stop_reason, steps)


def test_a_graph_may_use_its_whole_step_budget(project):
    project.agent(IMPORTS + TOOL_CALLING)
    project.suite(agent={"langgraph": "agent.py:graph", "models": {"reason": "x"}}, policy={"max_steps": 3})
    assert project.run()["passes"] == 1
