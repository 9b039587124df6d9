import json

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
    assert got["calls"]["tool_calls"] == [{"name": "a", "args": {"q": 1}}, {"name": "b", "args": "{oops"}]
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
