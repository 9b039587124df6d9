"""What every protocol has. A class only puts events together; `runtime/messages` reads the messages."""

import re
from dataclasses import dataclass
from typing import ClassVar

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import items_of
from giteval.runtime.llm.refusals import refusal_cause
from giteval.runtime.messages.chat import ChatMessage, read_messages

Event = dict[str, Json]


class Dialect:
    """One reply, as it comes in."""

    # Events that the service fills as it likes, so that a suite's `reply` may find the answer in them.
    open_events: ClassVar[re.Pattern[str] | None] = None

    def __init__(self) -> None:
        self.model: Json = None
        self.id: Json = None
        self.usage: Json = None
        self.finish_reason: Json = None
        self.has_refused = False
        # Once its opening has come, a stream that lacks its ending was cut.
        self.has_begun = self.has_ended = False
        # Whether a reply with no call in it shows that the service made none.
        self.tells_every_call = False
        # How many pieces of text or of calls have come.
        self.pieces = 0

    @staticmethod
    def speaks(kind: str, event: Event) -> bool:
        """Whether this event could be of no other protocol."""
        raise NotImplementedError

    def add(self, kind: str, event: Event) -> bool:
        """False for an event that it does not know."""
        raise NotImplementedError

    def written(self) -> list[Json]:
        """The reply so far, as the protocol's own messages."""
        raise NotImplementedError

    def messages(self) -> list[ChatMessage]:
        return read_messages(self.written())

    @property
    def refusal(self) -> str | None:
        return refusal_cause(self.finish_reason, self.has_refused)


@dataclass(frozen=True)
class ModelRequest:
    model: Json
    messages: list[Json]
    tools: Json
    settings: Json


class ModelProtocol(Dialect):
    """A model's own API, whose requests are read too."""

    path: ClassVar[re.Pattern[str]]

    @staticmethod
    def request(body: Event) -> ModelRequest | None:
        """None where the body shows that the path only looks like a model's."""
        raise NotImplementedError

    def take(self, body: Event) -> None:
        """A reply that was not streamed."""
        raise NotImplementedError


def system_message(content: Json) -> list[Json]:
    return [{"role": "system", "content": content}] if content else []


def objects_in(value: Json) -> list[Event]:
    return [item for item in items_of(value) if isinstance(item, dict)]


def append(holder: Event, key: str, piece: Json) -> None:
    if piece is not None:
        holder[key] = (holder.get(key) or "") + as_text(piece)
