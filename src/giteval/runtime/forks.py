"""Shares work between cores. A fork starts with all that its parent has imported and read."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar, cast

from giteval.errors import refusal

T = TypeVar("T")
# Each fork gets its own copy of the memory that it touches, so more of them would cost too much.
_MOST = 4
# Set only in a fork.
_jobs: list[Callable[[], object]] = []


def usable_cores() -> int:
    """Only on Linux are the system's libraries safe in a fork."""
    return min(len(os.sched_getaffinity(0)), _MOST) if sys.platform == "linux" else 1


def _end_with_parent() -> None:
    cast(multiprocessing.Process, multiprocessing.parent_process()).join()
    os._exit(1)


def _begin(jobs: Sequence[Callable[[], object]]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _jobs[:] = jobs


def _do(number: int) -> object:
    return _jobs[number]()


def in_forks(jobs: Sequence[Callable[[], T]], cores: int) -> Iterator[T]:
    """The results as they come. The caller must have no other thread."""
    pool = ProcessPoolExecutor(cores, multiprocessing.get_context("fork"), _begin, (jobs,))
    try:
        for done in as_completed(pool.submit(_do, number) for number in range(len(jobs))):
            yield cast(T, done.result())
    except BrokenProcessPool:
        raise refusal(
            "interrupted", "", "One of giteval's processes was killed. Free some memory, and try again."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
