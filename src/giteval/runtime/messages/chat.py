"""Reads the text and the tool calls of chat messages, as OpenAI, Anthropic, LangChain and DeepEval write them."""

from dataclasses import dataclass

from giteval.records.base import Input, Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import first_given, items_of
from giteval.runtime.messages.tool_calls import read_call

_ROLES = {
    **dict.fromkeys(("ai", "AIMessageChunk", "model", "function_call"), "assistant"),
    **dict.fromkeys(("function", "function_call_output"), "tool"),
    "human": "user",
}
CALL_KEYS = ("tool_calls", "invalid_tool_calls", "tools_called", "toolsCalled")
_CALL_BLOCKS = ("tool_use", "server_tool_use", "tool_call", "function_call")


@dataclass(frozen=True)
class ChatMessage:
    role: str
    text: str
    # These three are as they were written.
    fields: dict[str, Json]
    calls: list[Json]
    results: list[dict[str, Json]]

    @property
    def is_from_user(self) -> bool:
        """Anthropic sends a tool's result in the user's name."""
        return self.role == "user" and not self.results


def is_chat(value: Json) -> bool:
    """Whether it has the form of a case's `input` of several messages."""
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) and "role" in item for item in value)


def as_messages(case_input: Input) -> list[dict[str, Json]]:
    return case_input if isinstance(case_input, list) else [{"role": "user", "content": as_text(case_input)}]


def usual_role(written: str) -> str:
    """OpenAI's name for a role."""
    return _ROLES.get(written, written)


def text_of(content: Json) -> str:
    if isinstance(content, list):
        return "".join(map(text_of, content))
    if isinstance(content, dict):
        is_text = content.get("type", "text") in ("text", "output_text", "input_text", "refusal")
        return text_of(first_given(content, "text", "content", "refusal")) if is_text else ""
    return "" if content is None else as_text(content)


def read_message(value: Json) -> ChatMessage:
    if isinstance(value, list) and len(value) == 2:
        value = {"role": value[0], "content": value[1]}
    if not isinstance(value, dict):
        raise ValueError("a message is {role, content}")
    # LangChain's two ways to serialize a message.
    fields = next((value | value[key] for key in ("data", "kwargs") if isinstance(value.get(key), dict)), value)
    if not isinstance(role := first_given(fields, "role", "type"), str):
        raise ValueError("a message needs `role`")
    role = usual_role(role)
    content = first_given(fields, "content", "parts")
    blocks = [block for block in (fields, *items_of(content)) if isinstance(block, dict)]
    calls = [call for key in CALL_KEYS for call in items_of(fields.get(key) or None)]
    # LangChain repeats in `tool_calls` what the blocks hold.
    in_blocks = [block for block in blocks if block.get("type") in _CALL_BLOCKS]
    calls = calls or items_of(fields.get("function_call") or in_blocks)
    results = [block for block in blocks if block.get("type") == "tool_result"] or [fields] * (role == "tool")
    return ChatMessage(role, text_of(content) or text_of(fields.get("refusal")), fields, calls, results)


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


def last_assistant_text(messages: list[ChatMessage]) -> str | None:
    """None where the assistant has no message at all."""
    texts = [message.text for message in messages if message.role == "assistant"]
    return next((text for text in reversed(texts) if text.strip()), "") if texts else None


def calls_in(messages: list[ChatMessage]) -> list[dict[str, Json]]:
    """In the order in which the model asked, each with its result."""
    calls = []
    waiting: dict[str, list[dict[str, Json]]] = {}
    for message in messages:
        asked_now: dict[str, list[dict[str, Json]]] = {}
        for written in message.calls:
            calls.append(read_call(written))
            call_id = first_given(written, "call_id", "id") if isinstance(written, dict) else None
            asked_now.setdefault(as_text(call_id), []).append(calls[-1])
        # Models use an id again, so a result belongs to the latest request.
        waiting |= asked_now
        for result in message.results:
            call_id = first_given(result, "tool_call_id", "tool_use_id", "call_id")
            if asked := waiting.get(as_text(call_id)) or waiting.get(as_text(None)):
                call = asked.pop(0)
                call["result"] = first_given(result, "content", "output")
                if result.get("is_error") or result.get("status") == "error":
                    call["error"] = text_of(call["result"]) or "error"
    return calls
