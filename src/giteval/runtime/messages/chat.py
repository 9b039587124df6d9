"""Reads chat messages, as OpenAI, Anthropic and LangChain write them, for their text and their tool calls."""

from dataclasses import dataclass

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.messages.tool_calls import first_given, read_call

_ROLES = {
    **dict.fromkeys(("ai", "AIMessageChunk", "model", "function_call"), "assistant"),
    **dict.fromkeys(("function", "function_call_output"), "tool"),
    "human": "user",
}
_CALL_BLOCKS = ("tool_use", "server_tool_use", "tool_call", "function_call")


@dataclass(frozen=True)
class ChatMessage:
    role: str
    text: str
    # Both as they were written.
    calls: list[Json]
    results: list[dict[str, Json]]

    @property
    def is_users(self) -> bool:
        """Anthropic sends a tool's result in the user's name."""
        return self.role == "user" and not self.results


def text_of(content: Json) -> str:
    if isinstance(content, list):
        return "".join(map(text_of, content))
    if isinstance(content, dict):
        is_text = content.get("type") in ("text", "output_text", "input_text", "refusal")
        return text_of(first_given(content, "text", "content", "refusal")) if is_text else ""
    return "" if content is None else as_text(content)


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value] if value else []


def read_message(value: Json) -> ChatMessage:
    if isinstance(value, list) and len(value) == 2:
        value = {"role": value[0], "content": value[1]}
    if not isinstance(value, dict):
        raise ValueError("a message is {role, content}")
    # LangChain's two ways to serialize a message.
    fields = next((value | value[key] for key in ("data", "kwargs") if isinstance(value.get(key), dict)), value)
    if not isinstance(role := first_given(fields, "role", "type"), str):
        raise ValueError("a message needs `role`")
    role = _ROLES.get(role, role)
    content = first_given(fields, "content", "parts")
    blocks = [block for block in (fields, *_listed(content)) if isinstance(block, dict)]
    calls = [*_listed(fields.get("tool_calls")), *_listed(fields.get("invalid_tool_calls"))]
    # LangChain repeats in `tool_calls` what the blocks hold.
    calls = calls or _listed(fields.get("function_call")) or [b for b in blocks if b.get("type") in _CALL_BLOCKS]
    results = [block for block in blocks if block.get("type") == "tool_result"] or [fields] * (role == "tool")
    return ChatMessage(role, text_of(content) or text_of(fields.get("refusal")), calls, results)


def read_messages(value: Json) -> list[ChatMessage]:
    if not isinstance(value, list):
        raise ValueError("must be a list")
    return [read_message(item) for item in value]


def after_last_user(messages: list[ChatMessage]) -> list[ChatMessage]:
    return messages[max((at + 1 for at, message in enumerate(messages) if message.is_users), default=0) :]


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
