"""Keeps the calls of one run going, or those of several runs in turn.

It is one plain loop on the caller's thread. Agents run elsewhere, so none can hold it up, and
all that finished since the last pass shares one journal sync with the calls that start next.
"""

import queue
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from giteval.execution.driver import Driver, Finished, Slot


def dispatch(drivers: Sequence[Driver], stop: threading.Event) -> None:
    """They share one limit on the calls in flight."""
    finished: Finished = queue.SimpleQueue()
    with ExitStack() as ending:
        for driver in drivers:
            ending.callback(driver.wind_up, finished)
        ending.callback(_collect, finished, 0)
        while not stop.is_set():
            for driver, slots in _due(drivers).items():
                driver.start(slots, finished)
            if all(driver.is_done for driver in drivers):
                break
            until = time.monotonic() + min(driver.seconds_to_wait() for driver in drivers)
            while finished.empty() and time.monotonic() < until and any(d.run_one_follow_up() for d in drivers):
                pass
            _collect(finished, max(0, until - time.monotonic()))
            for driver in drivers:
                driver.expire()


def _due(drivers: Sequence[Driver]) -> dict[Driver, list[Slot]]:
    """No run gets ahead of another, so that a slow or a bad hour falls on all alike."""
    due: dict[Driver, list[Slot]] = {driver: [] for driver in drivers}
    going = [driver for driver in drivers if driver.goes_on()]
    room = min(driver.concurrency for driver in drivers) - sum(driver.in_flight for driver in drivers)
    for driver in going:
        while room > 0 and (slot := driver.take_replacement()):
            due[driver].append(slot)
            room -= 1
    while room > 0 and (most := max((len(driver.waiting) for driver in going), default=0)):
        # The first to ask about a case may warm a cache for the others, so they take turns at being first.
        first = most % len(going)
        driver = next(driver for driver in going[first:] + going[:first] if len(driver.waiting) == most)
        if driver.is_paused:
            break
        due[driver].append(driver.waiting.popleft())
        room -= 1
    return due


def _collect(finished: Finished, seconds: float) -> None:
    refreshed = set()
    with suppress(queue.Empty):
        driver, future = finished.get(timeout=seconds) if seconds else finished.get_nowait()
        while True:
            if driver not in refreshed:
                driver.refresh_masker()
                refreshed.add(driver)
            driver.receive(future)
            driver, future = finished.get_nowait()
