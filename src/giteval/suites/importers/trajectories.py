"""Tool calls and conversations, as DeepEval, Ragas, LangChain, Inspect and OpenAI write them."""

from typing import Any

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.suites.files.literals import parse_literal
from giteval.suites.files.places import as_json
from giteval.suites.importers.base import UntranslatableError, items_of

_ROLES = {"human": "user", "ai": "assistant"} | {role: role for role in ("user", "assistant", "system", "tool")}
_ARGUMENTS = ("args", "arguments", "input_parameters", "inputParameters")
_CALLS = ("tool_calls", "tools_called", "toolsCalled")


def tool_call(item: Any) -> dict[str, Json]:
    """Without `args` where the file gives only a name."""
    if not isinstance(item, dict):
        item = {"name": item}
    call = item["function"] if isinstance(item.get("function"), dict) else item
    name = call.get("name") or call.get("function")
    if not isinstance(name, str) or not name.strip():
        raise UntranslatableError("one of its tool calls has no name")
    args = next((call[key] for key in _ARGUMENTS if call.get(key) is not None), None)
    if isinstance(args, str) and isinstance(parsed := parse_literal(args or "{}"), dict):
        args = as_json(parsed, exact=False)
    known = {"name": str(name), "args": args, "result": call.get("output")}
    return {key: value for key, value in known.items() if value is not None}


def expected_call(item: Any) -> dict[str, Json]:
    call = tool_call(item)
    if not isinstance(call.get("args", {}), dict):
        raise UntranslatableError(f"the arguments expected of {call['name']} are not a mapping")
    return {key: call[key] for key in ("name", "args") if call.get(key)}


def messages_in(value: Any) -> list[dict[str, Json]] | None:
    """Each with `role`, `content` and any `tool_calls`. None if this is no list of messages."""
    if not (isinstance(value, list) and value and all(isinstance(item, dict) for item in value)):
        return None
    messages = []
    for item in value:
        fields = item["data"] if isinstance(item.get("data"), dict) else item
        role = _ROLES.get(str(item.get("role") or item.get("type")))
        if role is None or not fields.keys() & {"content", *_CALLS}:
            return None
        calls = [call for key in _CALLS for call in items_of(fields.get(key))]
        answered = {"tool_call_id": fields["tool_call_id"]} if fields.get("tool_call_id") else {}
        messages.append(
            {"role": role, "content": _text(fields.get("content")), **({"tool_calls": calls} if calls else {})}
            | answered
        )
    return messages


def _text(content: Any) -> str:
    parts = (part.get("text") if isinstance(part, dict) else part for part in items_of(content))
    return "".join(as_text(part) for part in parts if part is not None)


def said_by(role: str, messages: list[dict[str, Json]]) -> list[str]:
    return [message["content"] for message in messages if message["role"] == role and message["content"]]


def calls_in(messages: list[dict[str, Json]]) -> list[Json]:
    return [call for message in messages for call in message.get("tool_calls", ())]


def has_reply(messages: list[dict[str, Json]] | None) -> bool:
    return any(message["role"] == "assistant" for message in messages or ())


def recorded_reply(messages: list[dict[str, Json]]) -> dict[str, Json]:
    """In OpenAI's shape, where a result follows its call as a message of its own."""
    shaped: list[dict[str, Json]] = []
    waiting: list[str] = []
    for number, message in enumerate(messages):
        calls, results = [], []
        for index, written in enumerate(message.get("tool_calls", ())):
            call = tool_call(written)
            name = (isinstance(written, dict) and written.get("id")) or f"call_{number}_{index}"
            arguments = {"arguments": as_text(call["args"])} if "args" in call else {}
            calls.append({"id": name, "type": "function", "function": {"name": call["name"], **arguments}})
            if "result" in call:
                results.append({"role": "tool", "tool_call_id": name, "content": as_text(call["result"])})
        if calls:
            waiting = [str(call["id"]) for call in calls]
            shaped += [{**message, "content": None if results else message["content"], "tool_calls": calls}, *results]
            shaped += [{"role": "assistant", "content": message["content"]}] if results else []
        elif message["role"] == "tool" and "tool_call_id" not in message and waiting:
            shaped.append({**message, "tool_call_id": waiting.pop(0)})
        else:
            shaped.append(message)
    return {"answer": "".join(said_by("assistant", messages)[-1:]), "messages": shaped}
