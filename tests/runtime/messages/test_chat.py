"""An agent's reply and an imported file are read alike."""

import pytest

from giteval.execution.replies.reading import read_reply
from giteval.suites.importers.trajectories import messages_in, recorded_reply

ARGS = {"order": "007"}
MESSAGES = {
    "openai": {"content": "Done", "tool_calls": [{"function": {"name": "refund", "arguments": '{"order": "007"}'}}]},
    "anthropic": {"content": [{"type": "text", "text": "Done"}, {"type": "tool_use", "name": "refund", "input": ARGS}]},
    "langchain": {"data": {"content": "Done", "tool_calls": [{"name": "refund", "args": ARGS}]}},
    "deepeval": {"content": "Done", "tools_called": [{"name": "refund", "input_parameters": ARGS}]},
    "inspect": {"content": [{"text": "Done"}], "tool_calls": [{"function": "refund", "arguments": ARGS}]},
}


@pytest.mark.parametrize("form", MESSAGES)
def test_each_form_gives_the_same_answer_and_call(form):
    messages = [{"role": "assistant", **MESSAGES[form]}]
    for reply in ({"messages": messages}, recorded_reply(messages_in(messages))):
        fields = read_reply(reply)
        assert (fields["answer"], fields["tool_calls"]) == ("Done", [{"name": "refund", "args": ARGS}])


@pytest.mark.parametrize(
    "value",
    [[], ["a"], [{"type": "function", "name": "refund", "content": "ok"}], [{"type": "tool", "name": "refund"}]],
)
def test_an_import_takes_no_other_list_for_messages(value):
    assert messages_in(value) is None


def said(*blocks, key="content"):
    return {"role": "assistant", key: list(blocks)}


WRITTEN = '{"order": "007"}'
CALLS = {
    "gemini": {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": ARGS}}]},
    "gemini's SDK": {"role": "model", "parts": [{"text": None, "function_call": {"name": "refund", "args": ARGS}}]},
    "bedrock": said({"toolUse": {"toolUseId": "1", "name": "refund", "input": ARGS}}),
    "responses": {"type": "function_call", "call_id": "1", "name": "refund", "arguments": WRITTEN},
    "openai's MCP": {"type": "mcp_call", "id": "1", "server_label": "shop", "name": "refund", "arguments": WRITTEN},
    "anthropic's MCP": said(
        {"type": "mcp_tool_use", "id": "1", "server_name": "shop", "name": "refund", "input": ARGS}
    ),
    "pydantic-ai": {"kind": "response", "parts": [{"part_kind": "tool-call", "tool_name": "refund", "args": WRITTEN}]},
    "vercel": said({"type": "tool-call", "toolCallId": "1", "toolName": "refund", "input": ARGS}),
    "vercel's UI": said(
        {"type": "tool-refund", "toolCallId": "1", "state": "input-available", "input": ARGS}, key="parts"
    ),
    "ag-ui": said(
        {"id": "1", "type": "function", "function": {"name": "refund", "arguments": WRITTEN}}, key="toolCalls"
    ),
    "opentelemetry": said({"type": "tool_call", "id": "1", "name": "refund", "arguments": ARGS}, key="parts"),
    "langchain's hosted": said({"type": "server_tool_call", "id": "1", "name": "refund", "args": ARGS}),
    "langchain's other": said(
        {"type": "non_standard", "value": {"type": "mcp_call", "name": "refund", "arguments": ARGS}}
    ),
}


@pytest.mark.parametrize("form", CALLS)
def test_each_providers_call_is_read_in_a_reply_and_in_an_import(form):
    messages = [{"role": "user", "content": "Refund 007"}, CALLS[form], said("Done")]
    imported = [] if form == "pydantic-ai" else [recorded_reply(messages_in(messages))]
    for reply in ({"messages": messages}, *imported):
        fields = read_reply(reply)
        assert (fields["answer"], fields["tool_calls"]) == ("Done", [{"name": "refund", "args": ARGS}])


@pytest.mark.parametrize(
    ("message", "calls"),
    [
        ({"type": "custom_tool_call", "call_id": "1", "name": "sql", "input": "DROP"}, [("sql", {"input": "DROP"})]),
        (
            said({"type": "custom", "custom": {"name": "sql", "input": "DROP"}}, key="tool_calls"),
            [("sql", {"input": "DROP"})],
        ),
        (
            {"type": "web_search_call", "id": "1", "action": {"query": "q"}},
            [("web_search", {"action": {"query": "q"}})],
        ),
        (
            said({"executableCode": {"code": "1"}}, {"codeExecutionResult": {"output": "1"}}),
            [("code_execution", {"code": "1"})],
        ),
        ({"type": "mcp_approval_request", "id": "1", "name": "refund", "arguments": "{}"}, []),
        (said({"type": "tool-refund", "toolCallId": "1", "state": "output-denied"}, key="parts"), []),
        (said({"type": "thinking", "thinking": "Hm"}, {"type": "image", "source": {}}), []),
        ({"type": "reasoning", "summary": []}, []),
    ],
)
def test_a_providers_own_tools_are_calls_and_what_never_ran_is_none(message, calls):
    fields = read_reply({"answer": "a", "messages": [message]})
    assert [(call["name"], call["args"]) for call in fields["tool_calls"]] == calls


@pytest.mark.parametrize(
    ("message", "named"),
    [
        (said({"type": "teleport", "to": "Mars"}), "`teleport`"),
        (said({"doIt": {"name": "refund"}}), "`doIt`"),
        ({"type": "ToolCallRequestEvent", "content": []}, "`ToolCallRequestEvent`"),
        ({"role": "action", "content": "refund(7)"}, "`action`"),
        ({"role": "assistant", "content": "", "actions": [{"name": "refund"}]}, "`actions`"),
        (said({"name": "refund"}, key="items"), "`items`"),
        (said({"id": "1"}, key="tool_calls"), "no name"),
        ({"role": "tool", "tool_call_id": "1", "content": "refunded"}, "without its call"),
        ({"speaker": "agent"}, "without a role"),
    ],
)
def test_what_is_not_understood_makes_the_calls_unknown_and_is_named(message, named):
    fields = read_reply({"answer": "a", "messages": [message, said("Done")]})
    assert (fields.get("tool_calls"), named in fields["notes"][0]) == (None, True)


def test_an_import_keeps_what_it_does_not_understand_unknown():
    reply = recorded_reply(messages_in([said({"type": "teleport"}), said("Done")]))
    assert "tool_calls" not in read_reply(reply)


def test_results_without_ids_go_to_their_calls_by_name():
    asked = [{"functionCall": {"name": name}} for name in ("a", "b")]
    results = [{"functionResponse": {"name": name, "response": {"from": name}}} for name in ("b", "a")]
    messages = [{"role": "model", "parts": asked}, {"role": "user", "parts": results}, said("Done")]
    calls = read_reply({"messages": messages}, in_conversation=True)["tool_calls"]
    first, second = ({"name": name, "args": {}, "result": {"from": name}} for name in ("a", "b"))
    assert calls == [first, second | {"at_once_with": 1}]
