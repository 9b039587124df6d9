"""One request and its reply, as bytes. They are read after the agent has answered, so that it waits for nothing."""

import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from giteval.records.replay.traffic import Party, RecordedRequest

# A stream takes many times the bytes of its text.
MAX_HEARD_BYTES = 64 * 2**20


@dataclass(frozen=True)
class CannedReply:
    """What a client is handed in place of sending its request."""

    status: int
    headers: dict[str, str]
    body: bytes

    def as_http(self) -> bytes:
        headers = self.headers | {"content-length": str(len(self.body)), "connection": "close"}
        lines = [f"HTTP/1.1 {self.status} Replayed", *(f"{name}: {value}" for name, value in headers.items())]
        return "\r\n".join([*lines, "", ""]).encode() + self.body


@dataclass(eq=False)
class HeardCall:
    method: str
    # Its query may hold a key.
    url: str = field(repr=False)
    # None where it was streamed to the server, and so could not be read.
    body: bytes | str | None = field(repr=False)
    # Whose it is, unless its body shows that it is to a model.
    party: Party | None = None
    # The agent's own step that was open.
    parent: Any = field(default=None, repr=False)
    # From 0, in a conversation.
    turn: int = 0
    began: float = field(default_factory=time.perf_counter)
    ended: float | None = None
    status: int | None = None
    # Of the reply.
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    received: bytearray = field(default_factory=bytearray, repr=False)
    is_whole: bool = False
    is_too_large: bool = False
    # The type of the client's error. Its words may spell out the address.
    failure: str | None = None
    # The model that it asked for, and the one that answered.
    models: tuple[str, str] | None = None
    # In a replay: the same request of the recording, and the reply if that has one.
    recorded: RecordedRequest | None = field(default=None, repr=False)
    canned: CannedReply | None = field(default=None, repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def path(self) -> str:
        return urlsplit(self.url).path

    def open(self, status: int, headers: Any) -> None:
        self.status, self.ended = status, time.perf_counter()
        self.headers = {str(name).lower(): str(value) for name, value in headers.items()}
        self.is_whole = self.method == "HEAD" or status in (204, 304) or self.headers.get("content-length") == "0"

    def receive(self, data: bytes) -> bytes:
        if data:
            self.ended = time.perf_counter()
            self.is_too_large = self.is_too_large or len(self.received) + len(data) > MAX_HEARD_BYTES
            if not self.is_too_large:
                self.received += data
        return data

    def receive_all(self, data: bytes) -> None:
        self.receive(data)
        self.is_whole = True

    def fail(self, error: BaseException) -> None:
        # A reader that stops early is no failure of the connection.
        if not isinstance(error, GeneratorExit):
            self.ended, self.failure = time.perf_counter(), type(error).__name__
