"""Answers questions from the calls that were already made, and asks the judge only for the rest."""

import asyncio
import queue
import threading
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from giteval.judging.client import JudgeClient
from giteval.judging.questions import Question
from giteval.records.base import Json
from giteval.records.definitions import Judge
from giteval.records.judgments import JudgeCall
from giteval.runtime.background import on_loop
from giteval.runtime.llm import load_litellm
from giteval.runtime.progress import progress
from giteval.runtime.signals import POLL_SECONDS


@dataclass(frozen=True)
class Plan:
    """The questions that a judgment needs answered, and how its fields follow from the answers."""

    questions: list[Question]
    decide: Callable[["Panel | None"], dict[str, Json]]


class Request(NamedTuple):
    question: Question
    # Fallback models whose earlier answers will not do.
    distrusted: Container[str] = ()


class Panel:
    """`keep` stores a call and gives its hash. Once `stop` is set, nothing more is asked.

    `spent` are the known calls that may not answer a question again, as under `--fresh`.
    """

    def __init__(
        self,
        judge: Judge,
        client: JudgeClient,
        known: Mapping[tuple[str, int], JudgeCall],
        keep: Callable[[JudgeCall, bool], str],
        stop: threading.Event,
        spent: Container[tuple[str, int]] = (),
    ) -> None:
        self._judge, self._client, self._keep, self._stop = judge, client, keep, stop
        self._calls, self._spent = dict(known), spent
        self.made: list[JudgeCall] = []

    def _missing(self, question: Question, distrusted: Container[str]) -> list[int]:
        models = {model.name: model.params for model in self._judge.models() if model.name not in distrusted}
        numbers = range(1, question.rounds + 1)
        keys = [(question.request, n) for n in numbers]
        known = {key[1]: self._calls[key] for key in keys if key in self._calls and key not in self._spent}
        known = {n: call for n, call in known.items() if call.error or models.get(call.model) == call.params}
        usable = {n for n, call in known.items() if question.is_usable(call)}
        # Enough usable rounds have decided it, so a round that failed beside them is not paid for again.
        settled = known.keys() if len(usable) >= question.quorum else usable
        return [n for n in numbers if n not in settled]

    def hear(self, requests: Iterable[Request]) -> None:
        wanted = {(q.request, n): q for q, distrusted in requests for n in self._missing(q, distrusted)}
        for key in wanted:
            self._calls.pop(key, None)
        if not wanted or self._stop.is_set():
            return
        load_litellm()
        arrivals: queue.SimpleQueue[JudgeCall] = queue.SimpleQueue()
        waiting = iter(wanted.items())

        async def work() -> None:
            # A call is due, and its time in the queue starts, only when a worker takes it.
            for (_, number), question in waiting:
                arrivals.put(await self._client.round(question, number))

        async def work_together() -> None:
            await asyncio.gather(*(work() for _ in range(self._judge.concurrency)))

        working, received = on_loop(work_together()), 0
        try:
            with progress("Judging", len(wanted)) as advance:
                while received < len(wanted) and not (arrivals.empty() and (self._stop.is_set() or working.done())):
                    with suppress(queue.Empty):
                        call = arrivals.get(timeout=POLL_SECONDS)
                        self._keep(call, True)
                        self._calls[call.request, call.round] = call
                        self.made.append(call)
                        received += 1
                        advance()
            if working.done():
                working.result()
        finally:
            working.cancel()

    def calls(self, question: Question) -> list[tuple[str, JudgeCall]]:
        found = (self._calls.get((question.request, n)) for n in range(1, question.rounds + 1))
        return [(self._keep(call, False), call) for call in found if call]
