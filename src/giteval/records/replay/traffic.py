"""An attempt's requests, with their replies."""

from typing import Literal

from giteval.records.base import Frozen, Record

Party = Literal["model", "user", "service"]
Framing = Literal["plain", "events", "list", "aws"]
# Why an attempt that sent requests has no `Traffic`.
Unrecorded = Literal["cut", "masked", "not_kept"]


class RecordedReply(Frozen):
    """In its texts, a masked value stands between ⟦ and ⟧."""

    status: int
    headers: dict[str, str]
    framing: Framing = "plain"
    # The body, or the distinct events of a stream without their pieces of text.
    reply: list[str]
    # Those pieces, joined, so that a value which came in several is found by masks and erasures.
    text: list[str] | None = None
    # For each event, its position in `reply` and the length of each of its pieces, as in `0:3 0:5 1`.
    order: str | None = None


class RecordedRequest(Frozen):
    party: Party
    # Positions in `Traffic.parts`: the address, the body's fields, and then its messages.
    sent: str
    # None where a service's reply could not be kept.
    reply: RecordedReply | None = None
    # When the reply was really made. A replay hands this on, so that it makes no reply younger.
    answered_at: str
    # How much longer the attempt took for it. Requests that overlap share their time.
    seconds: float
    at_once: bool = False
    # The model that it asked for, and the one that answered.
    models: tuple[str, str] | None = None


class Traffic(Record):
    """An attempt's recording."""

    kind: Literal["traffic"] = "traffic"
    # Each request repeats most of the one before it, so its parts are stored once.
    parts: list[str]
    requests: list[RecordedRequest]

    def parts_of(self, request: RecordedRequest) -> list[str]:
        return [self.parts[int(position)] for position in request.sent.split()]
