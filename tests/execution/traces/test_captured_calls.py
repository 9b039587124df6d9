import csv
import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

from giteval.execution.replies.reading import read_reply
from support.server import chat

OPENAI_CALL = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}
ASKED = {"name": "refund", "args": {"order": 7}}
MADE = {**ASKED, "result": "ok"}
OPENAI = [
    {"role": "user", "content": "Refund 7"},
    {"role": "assistant", "content": None, "tool_calls": [OPENAI_CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "ok"},
    {"role": "assistant", "content": "Done"},
]
ANTHROPIC = [
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "refund", "input": {"order": 7}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]},
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Done"}]},
]
LANGCHAIN = [
    HumanMessage("Refund 7"),
    AIMessage("", tool_calls=[{**ASKED, "id": "1"}]),
    ToolMessage("ok", tool_call_id="1"),
    AIMessage("Done"),
]


@pytest.mark.parametrize(
    ("reply", "answer", "calls"),
    [
        *(({"messages": said}, "Done", [MADE]) for said in (OPENAI, ANTHROPIC, LANGCHAIN, messages_to_dict(LANGCHAIN))),
        ({"answer": "Mine", "messages": OPENAI}, "Mine", [MADE]),
        ({"content": None, "tool_calls": [OPENAI_CALL]}, "", [ASKED]),
        ({"answer": "a", "tools": [OPENAI_CALL]}, "a", [ASKED]),
        ({"answer": "a", "tools": ["refund"]}, "a", [{"name": "refund"}]),
        ({"answer": "a", "tool_calls": [{"name": "x", "args": "{7"}]}, "a", [{"name": "x", "args": "{7"}]),
        ({"answer": "a", "tool_calls": []}, "a", []),
        ({"answer": "a", "tool_calls": 3}, "a", None),
        ({"answer": "a", "messages": ["a line of a log"]}, "a", None),
    ],
)
def test_a_reply_tells_of_its_calls(reply, answer, calls):
    fields = read_reply(reply)
    assert (fields["answer"], fields.get("tool_calls")) == (answer, calls)
    assert reply.keys() & {"messages", "tool_calls"} <= fields.get("metadata", {}).keys()


def test_calls_in_an_echoed_history_are_not_the_replys():
    history = [*OPENAI, OPENAI[0]]
    for said in ([*history, OPENAI[-1]], OPENAI[-1:]):
        assert read_reply({"messages": said}, history)["tool_calls"] == []
        assert read_reply({"messages": said}, in_conversation=True)["tool_calls"] == []
    assert read_reply({"messages": [*history, *OPENAI[1:]]}, history)["tool_calls"] == [MADE]


def test_traced_calls_keep_the_models_order_and_outlive_the_trace(project):
    project.agent("""
        def answer(question, session):
            asked = [{"name": "get", "args": {"n": n}} for n in (1, 2)] + [{"name": "put", "args": "{bad"}]
            session.step("model", "m", output={"tool_calls": asked})
            for n in (2, 1):
                session.step("tool", "get", input={"n": n}, output="name of 4242")
            if question == "gap":
                session.step("node", "unfinished").__enter__()
            return {"answer": question, "tools": ["get", "get"]}
    """)
    project.suite(["a", "gap"], policy={"keep_traces": "failures"}, redact=["name|args"])
    project.run(code=0)
    whole, gap = project.attempts()
    assert [call["args"] for call in whole["tool_calls"]] == [{"n": 1}, {"n": 2}, "{bad"]
    assert "name" not in whole["tool_calls"][0]["result"]
    assert "tool_calls" not in gap


def test_spans_of_each_convention_give_calls(project):
    args = json.dumps(ASKED["args"])
    traceloop = {"traceloop.span.kind": "tool", "traceloop.entity.name": "refund"}
    spans = {
        "genai": {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "refund",
            "gen_ai.tool.call.arguments": args,
        },
        "inference": {"openinference.span.kind": "TOOL", "tool.name": "refund", "input.value": args},
        "decorator": {**traceloop, "traceloop.entity.input": json.dumps({"args": [], "kwargs": ASKED["args"]})},
        "callback": {**traceloop, "traceloop.entity.input": json.dumps({"input_str": "", "inputs": ASKED["args"]})},
        "only-asked": {
            "gen_ai.request.model": "m",
            "gen_ai.prompt.0.content": "Refund 7",
            "gen_ai.completion.0.tool_calls.0.name": "refund",
        },
    }
    project.recorded(
        {case: [{"answer": "yes", "spans": [{"name": "s", "attributes": a}]}] for case, a in spans.items()}
    )
    calls = {attempt["case"]: attempt.get("tool_calls") for attempt in project.attempts()}
    assert calls == {case: [] if case == "only-asked" else [ASKED] for case in spans}
    assert [a["unconfirmed_calls"] for a in project.attempts() if a["case"] == "only-asked"] == [[{"name": "refund"}]]


def test_a_recorded_table_may_hold_only_messages(project):
    with (project.folder / "answers.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("case", "messages"), ("Done", json.dumps(OPENAI))])
    project.suite(["Done"], agent={"recorded": "answers.csv"})
    project.run(code=0)
    [attempt] = project.attempts()
    assert (attempt["tool_calls"], attempt["tools"]) == ([MADE], ["refund"])
    assert attempt["metadata"] == {"messages": json.dumps(OPENAI)}
    project.write("answers.csv", "case,messages\nDone,[{cut\n")
    assert "`messages` is not a list" in str(project.refused("run", "suite.yaml"))


def test_a_model_agents_calls_keep_their_arguments(project, server):
    server.in_turn(chat(None, "tool_calls", tool_calls=[OPENAI_CALL]))
    project.suite(agent={"model": "openai/scripted", "api_base": server.url})
    project.run()
    [attempt] = project.attempts()
    assert (attempt["answer"], attempt["tool_calls"], attempt["tools"]) == ("", [ASKED], ["refund"])
