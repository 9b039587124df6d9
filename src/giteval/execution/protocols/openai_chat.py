"""OpenAI's Chat Completions, which most other providers and gateways speak too."""

import re

from giteval.execution.protocols.base import Event, ModelProtocol, ModelRequest, append, objects_in
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import first_given, items_of, value_at
from giteval.runtime.messages.chat import text_of

_JOINED = {"role", "content", "refusal", "reasoning", "reasoning_content", "tool_calls", "function_call"}


class ChatCompletions(ModelProtocol):
    path = re.compile(r"(?:/deployments/(?P<model>[^/]+))?/chat/completions/?$")

    def __init__(self) -> None:
        super().__init__()
        self._message: Event = {"role": "assistant", "content": ""}
        self._calls: list[Json] = []
        self._by_index: dict[str, Event] = {}

    @staticmethod
    def request(body: Event) -> ModelRequest | None:
        if not isinstance(body.get("messages"), list):
            return None
        return ModelRequest(body.get("model"), body["messages"], first_given(body, "tools", "functions"), body)

    @staticmethod
    def speaks(kind: str, event: Event) -> bool:
        return any(choice.keys() & {"delta", "finish_reason"} for choice in objects_in(event.get("choices")))

    def take(self, body: Event) -> None:
        self._note(body)
        first, *others = body["choices"]
        self._message, self.finish_reason = {"role": "assistant", **first["message"]}, first.get("finish_reason")
        # With `n` over 1, the agent may act on any choice.
        self._calls = [call for other in others for call in items_of(other["message"].get("tool_calls"))]
        self.has_ended, self.has_refused = True, bool(self._message.get("refusal"))

    def add(self, kind: str, event: Event) -> bool:
        self._note(event)
        for choice in objects_in(event.get("choices")):
            self.has_begun = True
            delta = choice.get("delta") or {"content": choice.get("text")}
            for piece in objects_in(delta.get("tool_calls")) or objects_in(delta.get("function_call")):
                self._add_to_call(choice.get("index"), piece)
            if not choice.get("index"):
                self._add_to_message(delta)
                self.finish_reason = choice.get("finish_reason") or self.finish_reason
        self.has_ended = bool(self.finish_reason)
        return "choices" in event or "usage" in event

    def _note(self, event: Event) -> None:
        self.id, self.model = event.get("id") or self.id, event.get("model") or self.model
        self.usage = event.get("usage") or value_at(event, ["x_groq", "usage"]) or self.usage

    def _add_to_message(self, delta: Event) -> None:
        text = text_of(delta.get("content"))
        append(self._message, "content", text)
        append(self._message, "refusal", delta.get("refusal"))
        append(self._message, "reasoning", first_given(delta, "reasoning_content", "reasoning"))
        # For the reader of messages to say whether they matter.
        self._message |= {key: value for key, value in delta.items() if value and key not in _JOINED}
        self.has_refused |= bool(delta.get("refusal"))
        self.pieces += bool(text or delta.get("refusal"))

    def _add_to_call(self, choice: Json, piece: Event) -> None:
        index, given_id = as_text([choice, piece.get("index")]), piece.get("id")
        call = self._by_index.get(index)
        # Some servers give every call the same index.
        if call is None or (given_id and call["id"] and given_id != call["id"]):
            call = self._by_index[index] = {"id": given_id, "name": "", "arguments": ""}
            self._calls.append(call)
            self.pieces += 1
        part = first_given(piece, "function", "custom") or piece
        if part.get("name") != call["name"]:
            append(call, "name", part.get("name"))
        append(call, "arguments", first_given(part, "arguments", "input"))
        if piece.get("custom"):
            call["type"] = "custom_tool_call"
            call["call_id"] = call["id"]

    def written(self) -> list[Json]:
        return [self._message | {"tool_calls": items_of(self._message.get("tool_calls")) + self._calls}]
