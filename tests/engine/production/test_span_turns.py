"""Which of a trace's spans hold the user's words and the application's answer."""

import json
from typing import TypedDict

import pytest
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from support.traffic import chat, imported


@pytest.fixture
def exported():
    """Gives the spans that OpenInference has made of LangChain so far."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    LangChainInstrumentor().instrument(tracer_provider=provider)
    yield lambda: [json.loads(span.to_json()) for span in exporter.get_finished_spans()]
    LangChainInstrumentor().uninstrument()


def graph(state, *nodes):
    return StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile(InMemorySaver())


def test_a_graph_that_was_resumed_gives_a_turn_that_resumes(project, exported):
    model = GenericFakeChatModel(messages=iter(["Refunded."]))

    def approve(state):
        interrupt("May I?")

    def answer(state):
        return {"messages": model.invoke(state["messages"])}

    agent, config = graph(MessagesState, approve, answer), {"configurable": {"thread_id": "t"}}
    agent.invoke(chat("Refund it"), config)
    agent.invoke(Command(resume="yes"), config)
    assert imported(project, exported()).cases[0]["turns"] == [{"user": "Refund it"}, {"resume": "yes"}]
    project.write("suite.yaml", project.read("suite.yaml") + "criteria: [{check: equals, value: Refunded.}]\n")
    project.run(code=0)


def test_of_a_state_only_what_a_model_said_is_the_answer(bare, exported):
    class State(TypedDict):
        question: str
        documents: str
        draft: str
        grade: str

    model = GenericFakeChatModel(messages=iter(["Thirty days.", "yes"]))

    def write(state):
        return {"documents": "Returns take a month.", "draft": model.invoke(f"Use this. {state['question']}").content}

    def check(state):
        return {"grade": model.invoke(f"Grounded? {state['draft']}").content}

    graph(State, write, check).invoke({"question": "How long?"}, {"configurable": {"thread_id": "t"}})
    made = imported(bare, exported())
    assert (made.asked, made.lines[0]["answer"]) == (["How long?"], "Thirty days.")


def spans(*rows):
    """Each row is a kind, its parent's position, and for a model the texts of its prompt and then its reply."""
    made = []
    for at, (kind, parent, *texts) in enumerate(rows):
        attributes = {"openinference.span.kind": kind}
        if texts:
            attributes |= {"input.value": json.dumps(chat(*texts[:-1])), "output.value": texts[-1]}
        ids = {"trace_id": "t", "span_id": f"s{at}", "parent_id": None if parent is None else f"s{parent}"}
        made.append({**ids, "name": kind, "start_time": (at + 1) * 10**9, "attributes": attributes})
    return made


@pytest.mark.parametrize(
    ("later", "is_a_guess"),
    [
        ([("GUARDRAIL", 0), ("LLM", 2, "Is this safe: Sunny", "SAFE")], False),
        ([("LLM", 0, "Write a title", "A chat")], True),
    ],
)
def test_a_later_call_to_a_model_is_not_the_answer(bare, later, is_a_guess):
    made = imported(bare, spans(("AGENT", None), ("LLM", 0, "Weather?", "Sunny"), *later))
    assert made.lines[0]["answer"] == "Sunny"
    assert ("answer_is_a_guess" in made.cases[0]["metadata"]) == is_a_guess == ("guess" in made.result["notices"][0])


def test_two_runs_of_an_agent_in_one_trace_are_two_turns(bare):
    runs = [
        ("AGENT", 0),
        ("LLM", 1, "Weather?", "Where?"),
        ("AGENT", 0),
        ("LLM", 3, "Weather?", "Where?", "Oslo", "Sun"),
    ]
    made = imported(bare, spans(("CHAIN", None), *runs))
    assert (made.asked, [turn["answer"] for turn in made.lines[0]["turns"]]) == (
        [["Weather?", "Oslo"]],
        ["Where?", "Sun"],
    )


def test_a_call_whose_parent_was_not_exported_says_nothing_of_tools(bare):
    assert "tool_calls" not in imported(bare, spans(("LLM", 9, "Weather?", "Sunny"))).lines[0]


def test_the_spans_of_langfuses_own_sdk_and_a_function_with_several_arguments(bare):
    own = {"type": "span", "input": json.dumps({"args": ["user-77", "Is it open?"], "kwargs": {}}), "output": "Yes."}
    attributes = {f"langfuse.observation.{key}": value for key, value in own.items()}
    made = imported(bare, [{"traceId": "t", "spanId": "s", "name": "ask", "attributes": attributes}])
    assert (made.asked, made.lines[0]["answer"]) == ([{"args": ["user-77", "Is it open?"]}], "Yes.")
