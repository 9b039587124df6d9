"""For `giteval replay`: no HTTP request leaves this process."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from giteval.execution.session import current_session

_refused: list[list[str]] = []
# True while a recorded reply is fetched from this process's own socket.
is_replaying: ContextVar[bool] = ContextVar("giteval_replaying", default=False)


class UnrecordedRequest(BaseException):
    """It is no `Exception`, so that no client retries it and no tool swallows it."""


@contextmanager
def offline() -> Iterator[list[str]]:
    """Gives the requests that were refused, as they come."""
    _watch_http_client()
    refused: list[str] = []
    _refused.append(refused)
    try:
        yield refused
    finally:
        _refused.pop()


def is_offline() -> bool:
    return bool(_refused)


def refuse_if_offline(method: str, url: str) -> None:
    if _refused and not is_replaying.get():
        address = urlsplit(url)
        _refused[-1].append(said := f"{method} {address.netloc.rpartition('@')[2]}{address.path}")
        # Outside the attempt it may be an exporter of traces, which takes a refused connection in its stride.
        error = UnrecordedRequest if current_session.get() else ConnectionRefusedError
        raise error(not_sent(said))


def not_sent(requests: str) -> str:
    return f"{requests} has no recording, and was not sent. Pass --live to send it."


@cache
def _watch_http_client() -> None:
    """For the clients that no tap wraps. A hook cannot be taken out again."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "http.client.connect":
            refuse_if_offline("A request to", f"//{arguments[1]}")

    sys.addaudithook(hook)
