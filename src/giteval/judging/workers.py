"""Makes one back end's calls in the background, and has each on disk before it makes the next."""

import asyncio
import queue
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from giteval.analysis.budgets import GO_ON, Budget
from giteval.judging.backends.base import Backend
from giteval.judging.grader import Request
from giteval.records.judgments import JudgeCall
from giteval.runtime.background import on_judges_loop
from giteval.runtime.usercode.footprint import is_own_work


@dataclass(frozen=True)
class HeldBack:
    """A round that was due after the budget was spent."""

    request: str
    reason: str


Arrivals = queue.SimpleQueue[JudgeCall | HeldBack | Exception]


class Workers:
    """A call is due, and its time in the queue starts, only when a worker takes it."""

    def __init__(
        self,
        backend: Backend,
        arrivals: Arrivals,
        budget: Budget,
        secure: Callable[[JudgeCall], None],
        stop: threading.Event,
        beside_agent: threading.Event,
    ) -> None:
        backend.prepare()
        self._budget = budget
        self._backend = backend
        self._arrivals = arrivals
        self._secure = secure
        self._stop = stop
        self._beside_agent = beside_agent
        self._waiting: deque[tuple[Request, int]] = deque()
        self._lock = threading.Lock()
        self._writing = threading.Lock()
        self._busy = 0
        self._started: list[Future[None]] = []
        self._cannot_write = self._is_cancelled = False

    def add(self, request: Request, number: int) -> None:
        self._waiting.append((request, number))
        self._start_one()

    def catch_up(self) -> None:
        """Starts on what had to wait for the agent's end."""
        self._backend.prepare()
        for _ in range(self._backend.concurrency):
            self._start_one()

    def _has_work(self) -> bool:
        must_wait = self._beside_agent.is_set() and (self._cannot_write or not self._backend.may_run_beside_agent)
        return bool(self._waiting) and not (must_wait or self._stop.is_set())

    def _start_one(self) -> None:
        with self._lock:
            if self._busy < self._backend.concurrency and self._has_work():
                self._busy += 1
                self._started = [*(task for task in self._started if not task.done()), on_judges_loop(self._work())]

    def _take(self) -> tuple[Request, int] | None:
        with self._lock:
            if self._has_work():
                return self._waiting.popleft()
            self._busy -= 1
            return None

    async def _work(self) -> None:
        is_own_work.set(True)
        while due := self._take():
            if (spent := self._budget.spent) and not due[0].is_free:
                self._arrivals.put(HeldBack(due[0].key, f"not asked: {spent}. {GO_ON}"))
                continue
            try:
                call = await self._backend.ask(*due)
                self._budget.charge(call)
                await asyncio.to_thread(self._hand_in, call)
            except Exception as error:
                self._arrivals.put(error)

    def _hand_in(self, call: JudgeCall) -> None:
        with self._writing:
            if self._is_cancelled:
                return
            try:
                self._secure(call)
            except OSError:
                # Whoever collects it tries again, and reports it.
                self._cannot_write = True
            self._arrivals.put(call)

    def cancel(self) -> None:
        """Afterwards nothing more is written."""
        with self._lock:
            self._waiting.clear()
        with self._writing:
            self._is_cancelled = True
        for task in self._started:
            task.cancel()
