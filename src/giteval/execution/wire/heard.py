"""One request and its reply, as bytes. They are read after the agent has answered, so that it waits for nothing."""

import time
from dataclasses import dataclass, field
from typing import Any

# A stream takes many times the bytes of its text.
MAX_HEARD_BYTES = 64 * 2**20


@dataclass(eq=False)
class HeardCall:
    host: str
    # Without the query, which may hold a key.
    path: str
    # None where it was streamed to the server, and so could not be read.
    body: bytes | str | None = field(repr=False)
    # The agent's own step that was open.
    parent: Any = field(default=None, repr=False)
    began: float = field(default_factory=time.perf_counter)
    ended: float | None = None
    status: int | None = None
    # They tell the form of the body and how long to wait. None is ever stored.
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    received: bytearray = field(default_factory=bytearray, repr=False)
    is_too_large: bool = False
    # The type of the client's error. Its words may spell out the address.
    failure: str | None = None

    def open(self, status: int, headers: Any) -> None:
        self.status, self.ended = status, time.perf_counter()
        self.headers = {str(name).lower(): str(value) for name, value in headers.items()}

    def receive(self, data: bytes) -> bytes:
        if data:
            self.ended = time.perf_counter()
            self.is_too_large = self.is_too_large or len(self.received) + len(data) > MAX_HEARD_BYTES
            if not self.is_too_large:
                self.received += data
        return data

    def fail(self, error: BaseException) -> None:
        # A reader that stops early is no failure of the connection.
        if not isinstance(error, GeneratorExit):
            self.ended, self.failure = time.perf_counter(), type(error).__name__
