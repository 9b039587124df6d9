"""Answers graders' requests from stored calls, and asks a back end only for the rounds that are missing."""

import queue
import threading
from collections import Counter
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from typing import Protocol

from giteval.analysis.budgets import Budget
from giteval.judging.backends.base import Backend
from giteval.judging.grader import Reply, Request
from giteval.judging.memory import Memory, RoundKey
from giteval.judging.workers import Arrivals, HeldBack, Workers
from giteval.records.base import R, Record
from giteval.records.judgments import JudgeCall
from giteval.records.source import Stored
from giteval.runtime.progress import current_meter
from giteval.runtime.signals import POLL_SECONDS


class Keeper(Protocol):
    """Where judgments and calls go."""

    @property
    def run(self) -> str | None: ...

    def add(self, record: Record, *, durable: bool = False) -> str: ...

    def adopt(self, stored: Stored[R]) -> None: ...

    def secure(self, call: JudgeCall) -> None:
        """Journals a call, so that a crash before `add` does not lose it. Any thread may call this."""


class CallScheduler:
    """Calls run in the background, and are collected on the caller's thread. Once `stop` is set, none starts."""

    def __init__(
        self,
        backends: Mapping[type[Request], Backend],
        memory: Memory,
        keeper: Keeper,
        stop: threading.Event,
        budget: Budget | None = None,
        shared: dict[RoundKey, Stored[JudgeCall]] | None = None,
    ) -> None:
        """It takes replies from `shared`, and leaves its own there for the command's other runs."""
        self._shared = {} if shared is None else shared
        self._budget = budget or Budget()
        # By request.
        self.held_back: dict[str, str] = {}
        self._backends = backends
        self._calls = dict(memory.calls)
        self._spent = memory.spent
        self._keeper = keeper
        self._stop = stop
        self._workers: dict[type[Request], Workers] = {}
        self._beside_agent = threading.Event()
        self._arrivals: Arrivals = queue.SimpleQueue()
        self._asked: set[RoundKey] = set()
        self._in_flight: Counter[str] = Counter()
        self._counts = current_meter().judge
        self.made: list[JudgeCall] = []

    def make_way_for_agent(self) -> None:
        self._beside_agent.set()

    def catch_up(self) -> None:
        """The agent is done, for now."""
        self._beside_agent.clear()
        for workers in self._workers.values():
            workers.catch_up()

    def knows(self, request: Request) -> bool:
        return (request.key, 1) in self._calls

    def is_waiting_for(self, request: Request) -> bool:
        return request.key in self._in_flight

    def fetch_missing_rounds(self, request: Request, distrusted: Container[str] = ()) -> None:
        """`distrusted` are fallback models whose earlier answers will not do."""
        kind = type(request)
        for key in ((request.key, number) for number in range(1, request.rounds + 1)):
            if key in self._shared and key not in self._calls:
                self._calls[key] = self._shared[key]
        for number in self._missing(request, distrusted) if kind in self._backends else ():
            self._calls.pop((request.key, number), None)
            self._asked.add((request.key, number))
            if not self._stop.is_set():
                if kind not in self._workers:
                    self._workers[kind] = Workers(
                        self._backends[kind],
                        self._arrivals,
                        self._budget,
                        self._keeper.secure,
                        self._stop,
                        self._beside_agent,
                    )
                self._in_flight[request.key] += 1
                self._counts.expect()
                self._workers[kind].add(request, number)

    def _missing(self, request: Request, distrusted: Container[str]) -> list[int]:
        backend = self._backends[type(request)]
        keys = [(request.key, number) for number in range(1, request.rounds + 1)]
        spent = self._spent if request.is_opinion else ()
        stored = {key: self._calls[key].record for key in keys if key in self._calls and key not in spent}
        known = {
            key: call
            for key, call in stored.items()
            if call.error or (call.model not in distrusted and backend.can_reuse(call))
        }
        usable = {key for key, call in known.items() if request.is_usable(call)}
        # Enough usable rounds have decided it, so a round that failed beside them is not paid for again.
        answered = known.keys() if len(usable) >= request.quorum else usable
        return [key[1] for key in keys if key not in answered and key not in self._asked]

    def collect(self, patience: float = 0) -> list[str]:
        """Stores the calls that have arrived, and gives the keys of the requests that they complete."""
        completed = []
        with suppress(queue.Empty):
            while self._in_flight:
                call = self._arrivals.get(timeout=patience) if patience else self._arrivals.get_nowait()
                patience = 0
                try:
                    if isinstance(call, Exception):
                        raise call
                    self._note(call)
                except Exception:
                    # Put back, so that an error raised while the agent runs is raised again once its calls are stored.
                    self._arrivals.put(call)
                    raise
                self._counts.advance(call.latency if isinstance(call, JudgeCall) else None)
                self._in_flight[call.request] -= 1
                if not self._in_flight[call.request]:
                    del self._in_flight[call.request]
                    completed.append(call.request)
        return completed

    def _note(self, call: JudgeCall | HeldBack) -> None:
        if isinstance(call, HeldBack):
            self.held_back[call.request] = call.reason
            return
        self._calls[call.request, call.round] = Stored(self._keeper.add(call, durable=True), self._keeper.run, call)
        if not call.error:
            self._shared[call.request, call.round] = self._calls[call.request, call.round]
        self.made.append(call)
        self._counts.charge(call.cost, is_error=bool(call.error))

    def drain(self, on_completed: Callable[[list[str]], object] = list) -> None:
        """Waits until every call has arrived, or `stop` is set."""
        try:
            while self._in_flight and not (self._stop.is_set() and self._arrivals.empty()):
                on_completed(self.collect(POLL_SECONDS))
            for workers in self._workers.values():
                workers.cancel()
            on_completed(self.collect())
        finally:
            self.cancel()

    def cancel(self) -> None:
        for workers in self._workers.values():
            workers.cancel()
        self._workers.clear()
        self._in_flight.clear()

    def reply(self, request: Request) -> Reply:
        found = [self._calls[key] for n in range(1, request.rounds + 1) if (key := (request.key, n)) in self._calls]
        for call in found:
            self._keeper.adopt(call)
        return Reply(request, {call.hash: call.record for call in found}, self.held_back.get(request.key))
