"""Gemini's `generateContent`, on Google's own API and on Vertex."""

import re

from giteval.execution.protocols.base import Event, ModelProtocol, ModelRequest, objects_in, system_message
from giteval.records.base import Json
from giteval.runtime.json_paths import first_given, items_of, value_at


class Gemini(ModelProtocol):
    path = re.compile(r"/(?P<model>[^/]+):(?:streamG|g)enerateContent$")

    def __init__(self) -> None:
        super().__init__()
        self._parts: list[Json] = []
        self._searches: Json = None

    @staticmethod
    def request(body: Event) -> ModelRequest | None:
        system = value_at(first_given(body, "systemInstruction", "system_instruction"), ["parts"])
        # A cache may hold the tools.
        tools = body.get("tools") or ([{"type": "cachedContent"}] if body.get("cachedContent") else None)
        messages = [*system_message(system), *items_of(body.get("contents"))]
        return ModelRequest(None, messages, tools, first_given(body, "generationConfig", "generation_config"))

    @staticmethod
    def speaks(kind: str, event: Event) -> bool:
        return "promptFeedback" in event or any(
            "finishReason" in candidate or value_at(candidate, ["content", "parts"]) is not None
            for candidate in objects_in(event.get("candidates"))
        )

    def take(self, body: Event) -> None:
        if not self.add("", body):
            raise ValueError("it has no candidates")
        self.has_ended = True

    def add(self, kind: str, event: Event) -> bool:
        self.has_begun = True
        self.id, self.model = event.get("responseId") or self.id, event.get("modelVersion") or self.model
        self.usage = event.get("usageMetadata") or self.usage
        if blocked := value_at(event, ["promptFeedback", "blockReason"]):
            self.finish_reason, self.has_refused = blocked, True
        for at, candidate in enumerate(objects_in(event.get("candidates"))):
            parts = objects_in(value_at(candidate, ["content", "parts"]))
            if candidate.get("index", at):
                # With several candidates, the agent may act on any.
                self._parts += [part for part in parts if "text" not in part]
                continue
            self._parts += parts
            self.pieces += sum(not part.get("thought") for part in parts)
            self.finish_reason = candidate.get("finishReason") or self.finish_reason
            self._searches = value_at(candidate, ["groundingMetadata", "webSearchQueries"]) or self._searches
        self.has_ended = bool(self.finish_reason)
        return bool(event.keys() & {"candidates", "usageMetadata", "promptFeedback"})

    def written(self) -> list[Json]:
        searches = [{"type": "google_search_call", "queries": self._searches}] if self._searches else []
        return [{"role": "model", "parts": [*searches, *filter(_is_whole, self._parts)]}]


def _is_whole(part: Event) -> bool:
    """Vertex can stream a call's arguments in parts that have no name. The next request holds them whole."""
    return "functionCall" not in part or bool(value_at(part, ["functionCall", "name"]))
