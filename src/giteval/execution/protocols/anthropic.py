"""Anthropic's Messages, also as Vertex and Bedrock serve them."""

import re

from giteval.execution.protocols.base import Event, ModelProtocol, ModelRequest, append, system_message
from giteval.records.base import Json


class AnthropicMessages(ModelProtocol):
    path = re.compile(
        r"/messages/?$|/models?/(?P<model>.+?)(?::(?:streamR|r)awPredict|/invoke(?:-with-response-stream)?)$"
    )

    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[Json, Event] = {}

    @staticmethod
    def request(body: Event) -> ModelRequest | None:
        if not (isinstance(body.get("messages"), list) and body.keys() & {"model", "anthropic_version"}):
            return None
        messages = [*system_message(body.get("system")), *body["messages"]]
        return ModelRequest(body.get("model"), messages, body.get("tools") or body.get("mcp_servers"), body)

    @staticmethod
    def speaks(kind: str, event: Event) -> bool:
        return kind in ("message_start", "content_block_start", "content_block_delta")

    def take(self, body: Event) -> None:
        self._begin(body)
        self._blocks = dict(enumerate(body["content"]))
        self.finish_reason, self.has_ended = body.get("stop_reason"), True

    def _begin(self, message: Event) -> None:
        self.id, self.model, self.usage = message.get("id"), message.get("model"), message.get("usage")
        self._blocks = dict(enumerate(message.get("content") or ()))
        self.has_begun = True

    def add(self, kind: str, event: Event) -> bool:
        delta = event.get("delta") or {}
        if kind == "message_start":
            self._begin(event.get("message") or {})
        elif kind == "content_block_start":
            self._blocks[event.get("index")] = dict(event["content_block"])
        elif kind == "content_block_delta":
            block = self._blocks.setdefault(event.get("index"), {"type": "thinking" if "thinking" in delta else "text"})
            for key in ("text", "thinking", "partial_json"):
                append(block, key, delta.get(key))
            self.pieces += bool(delta.get("text") or delta.get("partial_json"))
        elif kind == "message_delta":
            self.finish_reason = delta.get("stop_reason")
            counts = {key: count for key, count in (event.get("usage") or {}).items() if count is not None}
            self.usage = (self.usage or {}) | counts or None
            self.has_ended = bool(self.finish_reason)
        elif kind == "message_stop":
            self.has_ended = True
        else:
            return kind == "content_block_stop"
        return True

    def written(self) -> list[Json]:
        blocks = [b | {"input": b["partial_json"]} if b.get("partial_json") else b for b in self._blocks.values()]
        return [{"role": "assistant", "content": blocks}]
