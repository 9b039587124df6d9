"""OpenAI's Responses."""

import re

from giteval.execution.protocols.base import Event, ModelProtocol, ModelRequest, append, objects_in, system_message
from giteval.records.base import Json
from giteval.runtime.json_paths import value_at
from giteval.runtime.messages.chat import as_messages

_ENDINGS = ("response.completed", "response.incomplete")


class Responses(ModelProtocol):
    path = re.compile(r"/responses/?$")

    def __init__(self) -> None:
        super().__init__()
        self._items: dict[Json, Event] = {}
        self._streamed: Event = {"role": "assistant", "content": ""}

    @staticmethod
    def request(body: Event) -> ModelRequest | None:
        if not (body.keys() & {"model", "prompt"} and body.keys() & {"model", "input"}):
            return None
        said = as_messages(body["input"]) if body.get("input") else []
        # A stored prompt has its tools on the server.
        tools = body.get("tools") or ([{"type": "prompt"}] if body.get("prompt") else None)
        return ModelRequest(body.get("model"), [*system_message(body.get("instructions")), *said], tools, body)

    @staticmethod
    def speaks(kind: str, event: Event) -> bool:
        return kind in (*_ENDINGS, "response.created") or bool(re.fullmatch(r"response\.\w+\.(delta|added|done)", kind))

    def take(self, body: Event) -> None:
        if "output" not in body:
            raise ValueError("it has no output")
        self._end(body)

    def _end(self, body: Event) -> None:
        self.id, self.model, self.usage = body.get("id"), body.get("model"), body.get("usage")
        self.finish_reason = value_at(body, ["incomplete_details", "reason"]) or body.get("status")
        self.has_ended = body.get("status") not in ("queued", "in_progress")
        self._items = dict(enumerate(body.get("output") or ())) or self._items
        parts = (part for item in self._items.values() for part in objects_in(item.get("content")))
        self.has_refused |= any(part.get("type") == "refusal" for part in parts)

    def add(self, kind: str, event: Event) -> bool:
        if kind in _ENDINGS:
            self._end(event.get("response") or {})
        elif kind == "response.created":
            self.has_begun = True
            self.model = value_at(event, ["response", "model"])
        elif kind in ("response.output_text.delta", "response.refusal.delta"):
            append(self._streamed, "content", event.get("delta"))
            self.has_refused |= "refusal" in kind
            self.pieces += 1
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._items[event.get("output_index", event["item"].get("id"))] = dict(event["item"])
        elif kind == "response.function_call_arguments.delta" and (item := self._items.get(event.get("output_index"))):
            append(item, "arguments", event.get("delta"))
            self.pieces += 1
        # The others tell of the progress of an item, which comes whole in the end.
        return kind.startswith("response.")

    def written(self) -> list[Json]:
        items = list(self._items.values())
        has_text = any(item.get("type") == "message" and item.get("content") for item in items)
        return items if has_text else [*items, self._streamed]
