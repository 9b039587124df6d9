"""One run's calls: deadlines, replacements, budgets and early stops. `dispatch` says when each starts."""

import heapq
import queue
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from giteval.analysis.budgets import Budget
from giteval.execution.agents.base import Adapter
from giteval.execution.attempt_records import LOST, AttemptRecords, Call, RecordMaker
from giteval.execution.exchanges import join_turns
from giteval.execution.replay.marking import SourceAttempt
from giteval.execution.replay.player import ReplayScript, Tape
from giteval.execution.results import CallResult, abandoned, failed
from giteval.execution.session import TEARDOWN_SECONDS, Session, recording_of
from giteval.execution.task import Task
from giteval.records.base import now
from giteval.records.replay.marks import Obstacle
from giteval.records.runs import Attempt, AttemptOutcome, Failure
from giteval.runtime.background import replace_loop_if_blocked
from giteval.runtime.llm.setup_faults import names_setup_fault
from giteval.runtime.signals import POLL_SECONDS

FIRST_CALLS = 5
MAX_BACKOFF = 30.0
MAX_RETRY_AFTER = 900.0
INTERRUPTED = "It was interrupted."


@dataclass(frozen=True, order=True)
class Slot:
    number: int
    case: str
    replaces: str | None = field(default=None, compare=False)


class Ledger(Protocol):
    def add(self, records: AttemptRecords) -> str:
        """Holds a finished attempt until the next `sync`, and gives its hash."""

    def sync(self, starting: list[Call]) -> None:
        """Makes durable what was added, and that these calls are about to be sent."""

    def publish(self) -> None:
        """Writes what was synced as files. It can wait until the next calls are under way."""

    def run_one_follow_up(self) -> bool:
        """Does one small piece of work that could also wait, and says whether there was any."""


class Recordings(Protocol):
    def source_of(self, case: str, slot: int) -> SourceAttempt | Obstacle: ...

    def notice(self, tape: Tape) -> None:
        """Is told of every attempt's requests, since a live reply may show that the recordings no longer hold."""


@dataclass
class _RunningCall:
    source: SourceAttempt | Obstacle | None
    call: Call
    session: Session
    order: int
    began: float


Finished = queue.SimpleQueue[tuple["Driver", Future[CallResult]]]


class Driver:
    def __init__(
        self,
        maker: RecordMaker,
        agent: Adapter,
        tasks: Mapping[str, Task],
        ledger: Ledger,
        earlier: Iterable[Attempt],
        recordings: Recordings | None = None,
    ) -> None:
        self._maker = maker
        self._agent = agent
        self._tasks = tasks
        self._policy = policy = maker.policy
        self._recordings = recordings
        self._ledger = ledger
        self.concurrency = min(policy.concurrency, agent.capacity or policy.concurrency)
        self.waiting: deque[Slot] = deque()
        self._delayed: list[tuple[float, Slot]] = []
        self._running: dict[Future[CallResult], _RunningCall] = {}
        self._teardowns: list[Future[Any]] = []
        self._replaced: Counter[str] = Counter()
        self._paused_until = 0.0
        self._sent = self._first_failures = 0
        self._budget = Budget(policy)
        self._answered_now = self._answered_ever = False
        # Why no more calls may start.
        self.stopped: str | None = None
        self.disk_error: OSError | None = None
        for attempt in earlier:
            self._count(attempt)

    def add(self, slots: Iterable[Slot], advance: Callable[[], object]) -> None:
        self.waiting.extend(slots)
        self._advance = advance

    @property
    def in_flight(self) -> int:
        return len(self._running)

    @property
    def is_done(self) -> bool:
        return not self._running and bool(self.stopped or not (self.waiting or self._delayed))

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def goes_on(self) -> bool:
        """It stops here if its budget is spent."""
        if (self.waiting or self._delayed) and not self.stopped and (spent := self._budget.spent):
            self.stopped = f"{spent}."
        return not self.stopped

    def take_replacement(self) -> Slot | None:
        is_due = self._delayed and self._delayed[0][0] <= time.monotonic() and not self.is_paused
        return heapq.heappop(self._delayed)[1] if is_due else None

    def run_one_follow_up(self) -> bool:
        return self._ledger.run_one_follow_up()

    def refresh_masker(self) -> None:
        self._maker.masker.refresh()

    def wind_up(self, finished: Finished) -> None:
        for future in list(self._running):
            self._abandon(future, "outcome_unknown", LOST)
        self.start([], finished)
        wait(self._teardowns, TEARDOWN_SECONDS)

    def start(self, slots: list[Slot], finished: Finished) -> None:
        started_at = now()
        calls = [Call(s.case, s.number, s.replaces, str(uuid.uuid4()), started_at) for s in slots]
        try:
            self._ledger.sync(calls)
            for call in calls:
                task = self._tasks[call.case]
                source = self._recordings.source_of(call.case, call.slot) if self._recordings else None
                if isinstance(source, SourceAttempt):
                    task = replace(task, script=ReplayScript(source.traffic, self._maker.masker.redaction.sources))
                session = Session(call.session_id, self._agent.config, task)
                began = time.monotonic()
                future = self._agent.start(call, session)
                self._running[future] = _RunningCall(source, call, session, self._sent, began)
                self._sent += 1
                future.add_done_callback(lambda done: finished.put((self, done)))
            self._ledger.publish()
        except OSError as error:
            # The calls in flight are paid for, so wait for them: the ledger kept room.
            self.disk_error = self.disk_error or error
            self.stopped = "The store cannot be written."

    def seconds_to_wait(self) -> float:
        moment = time.monotonic()
        times = [self._paused_until, *(due for due, _ in self._delayed[:1])]
        if oldest := next(iter(self._running.values()), None):
            times.append(max(oldest.began + self._policy.timeout, moment + 1e-4))
        return min([POLL_SECONDS, *(when - moment for when in times if when > moment)])

    def receive(self, future: Future[CallResult]) -> None:
        if running := self._running.pop(future, None):
            error = RuntimeError("the agent's task was cancelled") if future.cancelled() else future.exception()
            self._finish(running, failed(running.session, error, None) if error else future.result())

    def expire(self) -> None:
        limit = time.monotonic() - self._policy.timeout
        late = [future for future, running in self._running.items() if running.began <= limit and not future.done()]
        if late:
            hint = " An async agent is blocking the event loop." if replace_loop_if_blocked() else ""
            message = f"no reply within {self._policy.timeout:g} s (`policy.timeout`).{hint}"
            for future in late:
                self._abandon(future, "infrastructure", Failure(type="Timeout", message=message))

    def _abandon(self, future: Future[CallResult], outcome: AttemptOutcome, failure: Failure) -> None:
        running = self._running.pop(future)
        result = abandoned(running.session, outcome, failure, time.monotonic() - running.began)
        recording = recording_of(running.session)
        if recording.task.is_conversation:
            # The time since the attempt began is not that of its last turn.
            result.fields["latency"] = None
            result = join_turns(recording, result)
        result.take_rest_of(recording)
        future.cancel()
        recording.abandon()
        self._teardowns += recording.teardowns
        self._finish(running, result)

    def _finish(self, running: _RunningCall, result: CallResult) -> None:
        records = self._maker.records(running.call, result, running.source)
        attempt, digest = records.attempt, self._ledger.add(records)
        if self._recordings:
            self._recordings.notice(result.tape)
        self._count(attempt)
        self._budget.add(result.user_cost, result.user_tokens)
        self._answered_now |= attempt.valid and not attempt.is_replayed_whole
        if attempt.outcome == "infrastructure" and attempt.error:
            if attempt.error.status == 429 and self._policy.replacements:
                # A rate limit has to outlast a wait before it shows that nothing will get through.
                self._first_failures += attempt.replaces is not None
            else:
                self._first_failures += running.order < FIRST_CALLS
            self.stopped = self.stopped or self._setup_fault(attempt.error)
            if self._replace(attempt, digest, attempt.error.retry_after):
                return
        self._advance()

    def _count(self, attempt: Attempt) -> None:
        self._answered_ever |= attempt.valid and not attempt.is_replayed_whole
        if attempt.run == self._maker.run:
            self._budget.add(attempt.budgeted_cost, attempt.paid_tokens)

    def _replace(self, attempt: Attempt, digest: str, retry_after: float | None) -> bool:
        moment = time.monotonic()
        used = self._replaced[attempt.case]
        if retry_after is not None:
            # The server is speaking of all our calls, not of this one alone.
            self._paused_until = max(self._paused_until, moment + retry_after)
        if used >= self._policy.replacements:
            return False
        self._replaced[attempt.case] += 1
        delay = min(MAX_BACKOFF, 2.0 ** min(used, 5)) if retry_after is None else retry_after
        heapq.heappush(self._delayed, (moment + delay, Slot(attempt.slot, attempt.case, digest)))
        return True

    def _setup_fault(self, failure: Failure) -> str | None:
        # Once calls have worked, a bare 403 or 404 is more likely about one input than about the set-up.
        about_one_input = self._answered_ever and failure.status in (403, 404)
        if failure.setup and (not about_one_input or names_setup_fault(failure.message)):
            return f"The set-up is at fault; check the key, the model's name and the address. {failure}"
        if self._first_failures == FIRST_CALLS and not self._answered_now:
            advice = "the fixture" if failure.type == "FixtureError" else "that the agent can be reached"
            return f"The first {FIRST_CALLS} attempts all failed; check {advice}. {failure}"
        if (failure.retry_after or 0) > MAX_RETRY_AFTER:
            return f"The server asked for a wait of {failure.retry_after:.0f} s. {failure}"
        return None
