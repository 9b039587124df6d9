"""Turns the tool calls and conversations in another tool's file into those of a case and of a recorded answer."""

from typing import Any

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import first_given, value_at
from giteval.runtime.messages.blocks import call_id
from giteval.runtime.messages.chat import CALL_KEYS, ChatMessage, last_assistant_text, read_messages
from giteval.runtime.messages.tool_calls import read_call
from giteval.suites.files.literals import parse_literal
from giteval.suites.files.places import as_json
from giteval.suites.importers.base import UntranslatableError

# Fewer than a reply may have, since here the role is all that tells messages from any other list of mappings.
_ROLES = ("human", "ai", "user", "assistant", "system", "tool", "model")


def tool_call(item: Json) -> dict[str, Json]:
    """It has no `args` where the file gives only a name."""
    try:
        call = read_call(item)
    except ValueError:
        call = {"name": ""}
    if not call["name"].strip():
        raise UntranslatableError("one of its tool calls has no name")
    # A table may hold the arguments as Python printed them.
    if isinstance(call.get("args"), str) and isinstance(parsed := parse_literal(call["args"]), dict):
        call["args"] = as_json(parsed, exact=False)
    return call | {"name": str(call["name"])}


def expected_call(item: Any) -> dict[str, Json]:
    call = tool_call(item)
    if not isinstance(call.get("args", {}), dict):
        raise UntranslatableError(f"the arguments expected of {call['name']} are not a mapping")
    return {key: call[key] for key in ("name", "args") if call.get(key)}


def messages_in(value: Json) -> list[ChatMessage] | None:
    """None if this is not a list of messages."""
    if not (isinstance(value, list) and value and all(isinstance(item, dict) for item in value)):
        return None
    spoken = [item for item in value if (item.get("role") or item.get("type")) in _ROLES]
    # OpenAI's Responses put calls and results between the messages, with a type and no role.
    items = [item for item in value if "role" not in item and isinstance(item.get("type"), str)]
    if not spoken or not all(item in spoken or item in items for item in value):
        return None
    has_content = (message.fields.keys() & {"content", "parts", *CALL_KEYS} for message in read_messages(spoken))
    return read_messages(value) if all(has_content) else None


def plain_message(message: ChatMessage) -> dict[str, Json]:
    given = {"tool_calls": message.calls, "tool_call_id": next((result.id for result in message.results), None)}
    plain = {"role": message.role, "content": message.text} | {key: value for key, value in given.items() if value}
    # Inspect gives a tool's error beside an empty content.
    if message.role == "tool" and (error := message.fields.get("error")):
        return plain | {"content": as_text(value_at(error, ["message"]) or error), "status": "error"}
    return plain | {"status": "error"} if any(result.is_error for result in message.results) else plain


def input_message(message: ChatMessage) -> dict[str, Json]:
    """One that holds an attachment keeps its parts."""
    parts = {"content": first_given(message.fields, "parts", "content")} if message.others else {}
    return plain_message(message) | parts


def said_by(role: str, messages: list[ChatMessage]) -> list[str]:
    return [message.text for message in messages if message.role == role and message.text]


def has_reply(messages: list[ChatMessage] | None) -> bool:
    return last_assistant_text(messages or []) is not None


def written_calls(messages: list[ChatMessage]) -> list[Json]:
    return [call for message in messages for call in message.calls]


def recorded_reply(messages: list[ChatMessage]) -> dict[str, Json]:
    """In OpenAI's shape, where a result follows its call as a message of its own."""
    shaped: list[dict[str, Json]] = []
    waiting: list[str] = []
    for number, read in enumerate(messages):
        if read.unread or (read.results and read.fields.get("role") != "tool" and read.fields.get("type") != "tool"):
            # As it was written, so that no result is lost, and what is not understood stays so.
            shaped.append(read.fields)
            continue
        message = plain_message(read)
        calls, results = [], []
        for index, written in enumerate(message.get("tool_calls", ())):
            call = tool_call(written)
            name = call_id(written) or f"call_{number}_{index}"
            arguments = {"arguments": as_text(call["args"])} if "args" in call else {}
            calls.append({"id": name, "type": "function", "function": {"name": call["name"], **arguments}})
            if "error" in call:
                results.append({"role": "tool", "tool_call_id": name, "content": call["error"], "status": "error"})
            elif "result" in call:
                results.append({"role": "tool", "tool_call_id": name, "content": as_text(call["result"])})
        if calls:
            waiting = [str(call["id"]) for call in calls]
            # One message would say that they were made at once.
            is_one_step = set(read.steps) == {""}
            first, *later = [calls] if is_one_step else [[call] for call in calls]
            shaped.append({**message, "content": None if results else message["content"], "tool_calls": first})
            shaped += [*({"role": "assistant", "content": None, "tool_calls": one} for one in later), *results]
            shaped += [{"role": "assistant", "content": message["content"]}] if results else []
        elif message["role"] == "tool" and "tool_call_id" not in message and waiting:
            shaped.append({**message, "tool_call_id": waiting.pop(0)})
        else:
            shaped.append(message)
    return {"answer": "".join(said_by("assistant", messages)[-1:]), "messages": shaped}
