"""Reads chat messages, as providers, frameworks, tracers and other evaluation tools write them."""

import re
from dataclasses import dataclass

from giteval.records.base import Input, Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import first_given, items_of, value_at
from giteval.runtime.messages.blocks import NAME_KEYS, Blocks, ToolResult, read_result

_ROLES = {
    **dict.fromkeys(("assistant", "ai", "aimessagechunk", "model", "chatbot", "response"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython"), "tool"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("system", "request"), "system"),
    "developer": "developer",
}
_CONTENT_KEYS = ("content", "parts", "contents", "blocks")
# These list all that a turn did, and not what one reply of the model asked for.
_KEYS_OF_A_TURN = ("tools_called", "toolsCalled", "toolInvocations")
CALL_KEYS = ("tool_calls", "invalid_tool_calls", "toolCalls", *_KEYS_OF_A_TURN)
_READ_KEYS = {*CALL_KEYS, "function_call", "tool_call_chunks"}
_MAY_HOLD_CALLS = re.compile(r"(?i)tool|function|call|action")


@dataclass(frozen=True)
class ChatMessage:
    role: str
    text: str
    reasoning: str
    # As it was written.
    fields: dict[str, Json]
    calls: list[Json]
    results: list[ToolResult]
    others: list[Json]
    # What it holds that was not understood, and so may be a call.
    unread: list[str]

    @property
    def is_from_user(self) -> bool:
        """Anthropic, Gemini and Bedrock send a tool's result in the user's name."""
        return self.role == "user" and not self.results

    @property
    def steps(self) -> list[str | None]:
        """For each call, a name that it shares with those that were asked for at once. None where that is unknown."""
        calls = [call if isinstance(call, dict) else {} for call in self.calls]
        has_outcomes = self.results or any(first_given(call, "result", "output") is not None for call in calls)
        whole = None if has_outcomes or any(map(self.fields.get, _KEYS_OF_A_TURN)) else ""
        return [
            None if call.get("hosted") else whole if call.get("step") is None else as_text(call["step"])
            for call in calls
        ]


def is_chat(value: Json) -> bool:
    """Whether it has the form of a case's `input` of several messages."""
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) and "role" in item for item in value)


def as_messages(case_input: Input) -> list[dict[str, Json]]:
    return case_input if isinstance(case_input, list) else [{"role": "user", "content": as_text(case_input)}]


def usual_role(written: str) -> str:
    """OpenAI's name for a role."""
    return _ROLES.get(written.lower(), written)


def text_of(content: Json) -> str:
    return Blocks().add(content).text


def _listed_calls(fields: dict[str, Json]) -> list[Json]:
    for place in (fields, fields.get("additional_kwargs")):
        if isinstance(place, dict):
            calls = [call for key in CALL_KEYS for call in items_of(place.get(key) or None)]
            if calls := calls or items_of(place.get("function_call") or place.get("tool_outputs") or None):
                return calls
    return []


def _unread_keys(fields: dict[str, Json]) -> list[str]:
    """In a message with no content that we know, any list or mapping could be where its calls are."""
    is_bare = fields.keys().isdisjoint((*_CONTENT_KEYS, *_READ_KEYS, "refusal", "text"))
    held = (key for key, value in fields.items() if value and isinstance(value, list | dict) and key not in _READ_KEYS)
    return [f"a message with `{key[:60]}`" for key in held if is_bare or _MAY_HOLD_CALLS.search(key)]


def _read_item(fields: dict[str, Json]) -> ChatMessage:
    """OpenAI's Responses put calls, results and reasoning beside the messages, and not in them."""
    found = Blocks().add(fields)
    role = "tool" if found.results else str(fields["type"]) if found.unread else "assistant"
    unread = [f"a message of type `{role[:60]}`"] if found.unread else []
    return ChatMessage(role, found.text, found.reasoning, fields, found.calls, found.results, found.others, unread)


def read_message(value: Json) -> ChatMessage:
    if isinstance(value, list) and len(value) == 2:
        value = {"role": value[0], "content": value[1]}
    if not isinstance(value, dict):
        raise ValueError("a message is {role, content}")
    # LangChain's two ways to serialize a message.
    fields = next((value | value[key] for key in ("data", "kwargs") if isinstance(value.get(key), dict)), value)
    role = first_given(fields, "role", "type", "kind") or ("user" if "parts" in fields else None)
    if not isinstance(role, str):
        raise ValueError("a message needs `role`")
    is_item = fields.get("role") is None or fields.get("type") == "additional_tools"
    if is_item and isinstance(fields.get("type"), str) and fields["type"].lower() not in _ROLES:
        return _read_item(fields)
    # Vercel's messages have their text in `content`, and everything in `parts`.
    content = fields.get("parts") or first_given(fields, *_CONTENT_KEYS)
    found = Blocks().add(content)
    if role == "request" and "user-prompt" in (value_at(content, ["*", "part_kind"]) or ()):
        role = "user"
    if role.lower() not in _ROLES:
        found.unread.append(f"a message with the role `{role[:60]}`")
    if usual_role(role) == "tool" and not found.results:
        return ChatMessage("tool", found.text, "", fields, [], [read_result(fields)], [], [])
    listed = _listed_calls(fields)
    # LangChain repeats in `tool_calls` what the blocks hold.
    names = [value_at(call, path) for call in listed for path in (["function", "name"], *([k] for k in NAME_KEYS))]
    calls = [call for call in found.calls if not call.get("name") or call["name"] not in names] + listed
    text = found.text or text_of(fields.get("refusal"))
    reasoning = found.reasoning or text_of(first_given(fields, "reasoning_content", "reasoning"))
    unread = found.unread + _unread_keys(fields)
    return ChatMessage(usual_role(role), text, reasoning, fields, calls, found.results, found.others, unread)


def read_messages(value: Json) -> list[ChatMessage]:
    if not isinstance(value, list):
        raise ValueError("must be a list")
    return [read_message(item) for item in value]


def after_last_user(messages: list[ChatMessage]) -> list[ChatMessage]:
    return messages[max((at + 1 for at, message in enumerate(messages) if message.is_from_user), default=0) :]


def after_history(messages: list[ChatMessage], history: list[ChatMessage]) -> list[ChatMessage]:
    """What the agent added, whether or not it echoes the history that it was given."""
    if not history:
        return messages

    def places(among: list[ChatMessage]) -> list[int]:
        last = history[-1]
        return [at for at, message in enumerate(among) if (message.role, message.text) == (last.role, last.text)]

    if echoes := places(messages)[: len(places(history))]:
        return messages[echoes[-1] + 1 :]
    return after_last_user(messages)


def added_by_agent(messages: list[ChatMessage], case_input: Input) -> list[ChatMessage]:
    """Without those that repeat an input of chat messages."""
    try:
        history = read_messages(case_input.get("messages") if isinstance(case_input, dict) else case_input)
    except ValueError:
        return messages
    return after_history(messages, history)


def last_assistant_text(messages: list[ChatMessage]) -> str | None:
    """None where the assistant has no message at all."""
    texts = [message.text for message in messages if message.role == "assistant"]
    return next((text for text in reversed(texts) if text.strip()), "") if texts else None
