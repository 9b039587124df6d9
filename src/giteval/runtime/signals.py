"""Turns Ctrl-C and SIGTERM into a request to stop, so that work ends at a point of our choosing."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# How long a waiting loop may take to notice the request.
POLL_SECONDS = 0.1


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """A second signal interrupts at once."""
    requested = threading.Event()

    def handle(number: int, frame: object) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
