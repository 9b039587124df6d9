"""Pairs the calls in a list of messages with their results, and writes messages out in one plain form."""

from dataclasses import dataclass, field

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import items_of
from giteval.runtime.messages.blocks import Blocks, ToolResult, call_id
from giteval.runtime.messages.chat import ChatMessage, text_of
from giteval.runtime.messages.tool_calls import call_fields, marked_at_once, read_call

# Longer text with no space in it is the data of an image or a file.
_LONGEST_WORD = 1000


@dataclass(eq=False)
class SeenCall:
    name: str
    args: Json = None
    result: Json = None
    error: str | None = None
    id: str | None = None
    # The provider ran it, so the agent has no result to send.
    is_hosted: bool = False
    is_answered: bool = False
    is_declined: bool = False
    # Equal for the calls of a transcript that were asked for at once.
    moment: tuple[int, str] | None = None
    # The position of the message that asked for it.
    message: int = 0

    @property
    def fields(self) -> dict[str, Json]:
        return call_fields(self.name, self.args, self.result, self.error)

    @property
    def is_malformed(self) -> bool:
        return isinstance(self.args, str)

    def take(self, result: ToolResult) -> None:
        self.result, self.is_answered, self.is_declined = result.content, True, result.is_declined
        if result.is_error:
            self.error = text_of(result.content) or "error"

    def may_have(self, result: ToolResult) -> bool:
        """Where either has no id, the name and the order decide."""
        return not (self.id and result.id) and result.name in (None, self.name)


@dataclass
class Transcript:
    # In the order in which the model asked.
    calls: list[SeenCall] = field(default_factory=list)
    # Every result, with its call if the messages hold that.
    results: list[tuple[ToolResult, SeenCall | None]] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    @property
    def made(self) -> list[dict[str, Json]]:
        """Where the messages are the agent's own account."""
        return marked_at_once((call.moment, call.fields) for call in self.calls if not call.is_declined)


def _seen(written: Json) -> SeenCall:
    fields = read_call(written)
    is_hosted = isinstance(written, dict) and bool(written.get("hosted"))
    return SeenCall(**fields, id=call_id(written), is_hosted=is_hosted, is_answered="result" in fields)


def transcript_of(messages: list[ChatMessage]) -> Transcript:
    found = Transcript()
    waiting: list[SeenCall] = []
    items: list[SeenCall] = []
    reply = 0
    for number, message in enumerate(messages):
        # In OpenAI's Responses, each call of one reply is an item of its own.
        is_item = message.fields.get("role") is None and "call_id" in message.fields and message.calls
        reply = reply if is_item else number
        found.unread += message.unread
        try:
            asked = list(map(_seen, message.calls))
        except ValueError:
            found.unread.append("a tool call with no name")
            continue
        for seen, step in zip(asked, message.steps, strict=True):
            seen.moment, seen.message = None if step is None else (reply, step), number
        found.calls += asked
        items += asked if is_item else []
        # Models use an id again, so a result belongs to the latest request.
        waiting[:0] = asked
        for result in message.results:
            call = next((call for call in waiting if call.id and call.id == result.id), None)
            if call := call or next((call for call in waiting if call.may_have(result)), None):
                waiting.remove(call)
                call.take(result)
            found.results.append((result, call))
    # Only their results show where a reply ended, and a log may leave those out.
    for item in (item for item in items if not item.is_answered):
        item.moment = None
    return found


def calls_unknown(unread: list[str], where: str) -> str:
    return f"{where} {unread[0]}, which giteval does not understand, so the tool calls are unknown."


def _without_data(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _without_data(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return list(map(_without_data, value))
    is_data = isinstance(value, str) and len(value) > _LONGEST_WORD and value.isascii() and " " not in value
    return f"[{len(value):,} characters of data]" if is_data else value


def _plain_content(text: str, others: list[Json]) -> Json:
    return [*filter(None, [text]), *_without_data(others)] if others else text


def _plain_result(content: Json) -> Json:
    if not isinstance(content, list):
        return content
    blocks = Blocks().add(content)
    if blocks.unread or blocks.calls or blocks.results:
        return _without_data(content)
    if not blocks.text and [block.keys() <= {"type", "json"} for block in blocks.others] == [True]:
        return content[0].get("json")
    return _plain_content(blocks.text, blocks.others)


def _plain_call(call: SeenCall) -> dict[str, Json]:
    fields = {"id": call.id, **call.fields, "result": _plain_result(call.result), "hosted": call.is_hosted or None}
    return {key: value for key, value in fields.items() if value is not None}


def plain_reply(messages: list[ChatMessage]) -> dict[str, Json]:
    """All that a model said at once, as one message. The result of a hosted call stands in the call."""
    text = "".join(message.text for message in messages)
    others = [block for message in messages for block in message.others]
    reply = {"role": "assistant", "content": _plain_content(text, others)}
    for call in transcript_of(messages).calls:
        reply.setdefault("invalid_tool_calls" if call.is_malformed else "tool_calls", []).append(_plain_call(call))
    return reply


def plain_messages(messages: list[ChatMessage]) -> list[dict[str, Json]]:
    """As OpenAI has them, where a result is a message of its own. Reasoning and the data of files are left out."""
    plain: list[dict[str, Json]] = []
    for message in messages:
        said = {"role": message.role, "content": _plain_content(message.text, message.others)}
        if message.calls:
            plain.append(plain_reply([message]))
            continue
        for result in message.results:
            about = {"tool_call_id": result.id, "name": result.name, "status": "error" if result.is_error else None}
            plain.append({"role": "tool", "content": _plain_result(result.content)})
            plain[-1] |= {key: value for key, value in about.items() if value}
        if message.role != "tool" and (said["content"] or (message.role == "user" and not message.results)):
            plain.append(said)
    return plain


def names_in(tools: Json) -> list[str]:
    """Of the tools that a request offers. One of the provider's own goes by its type."""
    names = []
    for tool in items_of(tools):
        if not isinstance(tool, dict):
            continue
        inner = next((value for value in tool.values() if isinstance(value, dict | list) and value), None)
        own = tool.get("name")
        names += [as_text(own)] if own else names_in(inner) or [as_text(tool.get("type") or next(iter(tool), ""))]
    return names
