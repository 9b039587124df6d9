"""Bedrock's Converse."""

import re

from giteval.execution.protocols.base import Event, ModelProtocol, ModelRequest, append, system_message
from giteval.records.base import Json
from giteval.runtime.json_paths import items_of, value_at


class Converse(ModelProtocol):
    path = re.compile(r"/model/(?P<model>.+)/converse(?:-stream)?$")

    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[Json, Event] = {}

    @staticmethod
    def request(body: Event) -> ModelRequest | None:
        messages = [*system_message(body.get("system")), *items_of(body.get("messages"))]
        return ModelRequest(None, messages, value_at(body, ["toolConfig", "tools"]), body.get("inferenceConfig"))

    @staticmethod
    def speaks(kind: str, event: Event) -> bool:
        return kind in ("messageStart", "contentBlockDelta")

    def take(self, body: Event) -> None:
        self._blocks = dict(enumerate(body["output"]["message"]["content"]))
        self.add("metadata", body)
        self.add("messageStop", body)

    def add(self, kind: str, event: Event) -> bool:
        if kind in ("contentBlockStart", "contentBlockDelta"):
            block = self._blocks.setdefault(event.get("contentBlockIndex"), {})
            for key, value in (event.get("start") or event.get("delta") or {}).items():
                self._add_to(block, key, value)
        elif kind == "messageStop":
            self.finish_reason, self.has_ended = event.get("stopReason"), True
        elif kind == "metadata":
            self.usage = event.get("usage")
            self.model = value_at(event, ["trace", "promptRouter", "invokedModelId"])
        else:
            self.has_begun |= kind == "messageStart"
            return kind in ("messageStart", "contentBlockStop")
        return True

    def _add_to(self, block: Event, key: str, value: Json) -> None:
        self.pieces += key in ("text", "toolUse")
        if key == "text":
            append(block, key, value)
        elif key == "toolUse":
            block[key] = {"input": "", **value} if "name" in value else block.get(key, {})
            append(block[key], "input", value.get("input"))
        elif key == "reasoningContent":
            append(block.setdefault(key, {}), "text", value.get("text"))
        elif isinstance(value, list):
            block.setdefault(key, {}).setdefault("content", []).extend(value)
        elif key != "citation":
            block[key] = value

    def written(self) -> list[Json]:
        return [{"role": "assistant", "content": list(self._blocks.values())}]
