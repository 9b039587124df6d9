import json

import pytest

from support.providers import ANSWER, ARGS, Said, generate_content, halves, messages, responses, streamed
from support.server import Reply, chat


def events(*items, end="\n\n", **headers):
    lines = (item if isinstance(item, str) else f"data: {json.dumps(item, ensure_ascii=False)}" for item in items)
    return Reply("\n\n".join(lines) + end, headers={"Content-Type": "text/event-stream", **headers})


def delta(finish_reason=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


def piece(index, arguments, name=None):
    return delta(tool_calls=[{"index": index, "id": name, "function": {"name": name, "arguments": arguments}}])


def served(project, server, replies, **http):
    server.script = lambda request: replies[request.body["input"]]
    project.suite(
        list(replies), agent={"http": {"url": server.url, **http}}, policy={"replacements": 0, "concurrency": 1}
    )
    project.run()
    return {attempt["case"]: attempt for attempt in project.attempts()}


DONE = "data: [DONE]"
WORDS = [delta(role="assistant"), ": ping", delta(content="30 da"), delta(content="ys\u2028天")]
CALL = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}


def test_openais_shape_needs_no_configuration(project, server):
    usage = {"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 4}}
    got = served(
        project,
        server,
        {
            "text": events(*WORDS, delta("stop"), usage, DONE),
            "calls": events(
                piece(0, '{"q"', "a"), piece(1, "{oops", "b"), piece(0, ": 1}"), delta("tool_calls"), DONE, end=""
            ),
            "plain": events("data: 4", "data: 2 days", "event: end\ndata: bye"),
            "refused": events(delta(refusal="No."), delta("stop")),
            "whole": chat(None, tool_calls=[CALL]),
            "cut": events(*WORDS),
            "half": events(*WORDS, 'data: {"choi', end=""),
            "dropped": events(*WORDS, Connection="close", **{"Content-Length": 9999}),
            "error": events(*WORDS, {"error": {"message": "overloaded"}}, DONE),
            "named": events("data: Hi", "event: error\ndata: boom"),
            "too-long": events(*WORDS, {"error": {"code": "context_length_exceeded"}}),
            "unmapped": events({"token": "x"}),
            "flood": events("data: " + "x" * 17 * 2**20),
        },
    )
    assert {case: attempt.get("answer", attempt["outcome"]) for case, attempt in got.items()} == {
        "text": "30 days\u2028天",
        "calls": "",
        "plain": "42 days",
        "refused": "No.",
        "whole": "",
        **dict.fromkeys(("cut", "half", "dropped", "error", "named"), "infrastructure"),
        **dict.fromkeys(("too-long", "unmapped", "flood"), "agent_error"),
    }
    assert 0 < got["text"]["first_token"] <= got["text"]["latency"]
    assert got["text"]["usage"]["total_tokens"] == 7
    assert "tool_calls" not in got["text"]
    assert got["calls"]["tool_calls"] == [
        {"name": "a", "args": {"q": 1}},
        {"name": "b", "args": "{oops", "at_once_with": 1},
    ]
    assert got["whole"]["tool_calls"] == [{"name": "refund", "args": {"order": 7}}]
    assert "reply: {answer: PATH}" in got["unmapped"]["error"]["message"]


def test_paths_apply_to_each_event(project, server):
    words = [{"type": "message_start"}, {"delta": {"text": "30 "}, "hits": ["a"]}, {"delta": {"text": "days"}}]
    replies = {"whole": events(*words, {"hits": ["b"]}, {"type": "message_stop"}), "cut": events(*words)}
    got = served(project, server, replies, reply={"answer": "delta.text", "contexts": "hits"})
    assert (got["whole"]["answer"], got["whole"]["contexts"]) == ("30 days", [{"text": "a"}, {"text": "b"}])
    assert got["cut"]["outcome"] == "infrastructure"


def test_a_streamed_conversation_keeps_its_session(project, server):
    server.script = lambda request: events(delta(content=request.body["input"]), delta("stop"), DONE)
    project.suite(
        [{"id": "a", "turns": [{"user": "one"}, {"user": "two"}], "expected": "two"}], agent={"http": server.url}
    )
    project.run(code=0)
    first, second = (request.body for request in server.requests)
    assert first["session_id"] == second["session_id"]
    assert [message["content"] for message in second["messages"]] == ["one", "one", "two"]
    assert project.attempts()[0]["first_token"] > 0


def dify(event, **fields):
    return {"event": event, "task_id": "t", "conversation_id": "c", **fields}


def typed(kind, **fields):
    return {"type": kind, **fields}


VERCEL = [
    typed("start"),
    typed("start-step"),
    typed("reasoning-delta", id="r", delta="Hmm."),
    typed("tool-input-start", toolCallId="1", toolName="refund"),
    typed("tool-input-delta", toolCallId="1", inputTextDelta='{"order": "A17"}'),
    typed("tool-input-available", toolCallId="1", toolName="refund", input=ARGS),
    typed("tool-output-available", toolCallId="1", output="ok"),
    typed("text-start", id="t"),
    *(typed("text-delta", id="t", delta=words) for words in halves(ANSWER)),
    typed("finish", finishReason="stop"),
]
AG_UI = [
    typed("RUN_STARTED", threadId="t", runId="r"),
    typed("REASONING_MESSAGE_CONTENT", messageId="r", delta="Hmm."),
    typed("TOOL_CALL_START", toolCallId="1", toolCallName="refund"),
    typed("TOOL_CALL_ARGS", toolCallId="1", delta='{"order": "A17"}'),
    typed("TOOL_CALL_RESULT", toolCallId="1", messageId="x", content="ok"),
    typed("STATE_DELTA", delta=[{"op": "add", "path": "/a", "value": 1}]),
    *(typed("TEXT_MESSAGE_CONTENT", messageId="m", delta=words) for words in halves(ANSWER)),
    typed("RUN_FINISHED", threadId="t", runId="r"),
]
DIFY = [
    dify("agent_thought", id="1", tool="refund", tool_input=json.dumps({"refund": ARGS})),
    dify("agent_thought", id="1", tool="refund", tool_input=json.dumps({"refund": ARGS}), observation="ok"),
    *(dify("agent_message", answer=words) for words in halves(ANSWER)),
    dify("message", answer=ANSWER),
    dify("message_end", metadata={"usage": {"prompt_tokens": 3, "completion_tokens": 4}}),
]


def of_model(protocol, tool=None):
    return protocol(Said(tool, 1, 2, 3, 4))[1]


@pytest.mark.parametrize("paths", [{}, {"answer": "delta"}])
def test_a_known_stream_gives_only_its_text_and_needs_no_mapping(project, server, paths):
    models = {protocol.__name__: protocol for protocol in (responses, messages, generate_content)}
    streams = {name: of_model(protocol) for name, protocol in models.items()}
    streams |= {f"{name}-call": of_model(protocol, "refund") for name, protocol in models.items()}
    streams |= {"vercel": VERCEL, "ag-ui": AG_UI, "dify": DIFY}
    got = served(project, server, {name: streamed(each) for name, each in streams.items()}, reply=paths)
    assert {case: attempt.get("answer") for case, attempt in got.items()} == {
        c: "" if "-call" in c else ANSWER for c in got
    }
    calls = {case: [(c["name"], c["args"]) for c in a["tool_calls"]] for case, a in got.items() if "tool_calls" in a}
    assert calls == {case: [("refund", ARGS)] for case in streams if case not in models}
    assert [got[name]["usage"]["total_tokens"] for name in (*models, "dify")] == [10, 10, 10, 7]
    assert [case for case, attempt in got.items() if attempt.get("notes")] == []


def test_half_an_answer_is_never_scored(project, server):
    half = [dify("workflow_started"), dify("message", answer="It is")]
    streams = {
        "dify": [*half, dify("workflow_finished", data={"status": "failed", "error": "boom"}), dify("message_end")],
        "dify-stopped": [*half, dify("workflow_finished", data={"status": "stopped"})],
        "dify-cut": half,
        "vercel": [*VERCEL[:-2], typed("abort"), "[DONE]"],
        "vercel-error": [*VERCEL[:-2], typed("error", errorText="boom"), VERCEL[-1]],
        "vercel-cut": VERCEL[:-2],
        "ag-ui": [*AG_UI[:-2], typed("RUN_ERROR", message="boom")],
        "ag-ui-cut": AG_UI[:-2],
        "gemini-cut": of_model(generate_content)[:-1],
        "responses": [
            *of_model(responses)[:-3],
            typed("response.failed", response={"error": {"code": "server_error"}}),
        ],
    }
    got = served(project, server, {name: streamed(each) for name, each in streams.items()})
    # The run stops after five such failures, so the rest are sent again.
    while got.keys() < streams.keys():
        got |= served(project, server, {name: streamed(streams[name]) for name in streams.keys() - got.keys()})
    assert {case: attempt["outcome"] for case, attempt in got.items()} == dict.fromkeys(streams, "infrastructure")


def test_a_refusal_an_unknown_event_and_an_answer_in_an_event_of_the_services_own(project, server):
    opening, *_, stop = of_model(messages)
    streams = {
        "refused": [opening, typed("message_delta", delta={"stop_reason": "refusal"}), stop],
        "no-call": [*VERCEL[:3], *VERCEL[7:]],
        "unknown": [*VERCEL[:3], typed("tool-teleport"), *VERCEL[7:]],
        "own": [*VERCEL[:-1], typed("data-final", data={"said": "Mine"}), VERCEL[-1]],
    }
    got = served(
        project, server, {name: streamed(each) for name, each in streams.items()}, reply={"answer": "data.said"}
    )
    assert (got["refused"]["answer"], got["refused"]["metadata"]) == ("", {"refusal": "refusal"})
    assert (got["no-call"]["tool_calls"], got["unknown"].get("tool_calls"), got["own"]["answer"]) == ([], None, "Mine")
    assert "`tool-teleport`" in got["unknown"]["notes"][0]
