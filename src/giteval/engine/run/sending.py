"""Sends a run's open slots to its agent, all at once or a round at a time."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from giteval.engine.code.pinning import Pinner
from giteval.engine.revision.scoring import DraftScorer
from giteval.engine.run.ledger import RunLedger
from giteval.engine.run.preflight import Plan, task_of
from giteval.engine.run.recordings import StoredRecordings
from giteval.engine.run.source_naming import document_namer
from giteval.errors import refusal
from giteval.execution.attempt_records import AttemptRecords, Call, RecordMaker
from giteval.execution.dispatch import dispatch
from giteval.execution.driver import INTERRUPTED, Driver, Slot
from giteval.execution.slots import open_slots
from giteval.records.runs import Attempt, Run
from giteval.runtime.progress import Meter, current_meter
from giteval.store.store import Store
from giteval.store.write.journal import Journal


class _SendersLedger(RunLedger):
    """What an attempt depended on is journalled with it, so that it survives a crash too."""

    pinner: Pinner
    meter: Meter
    scorer: DraftScorer

    def run_one_follow_up(self) -> bool:
        if self._disk_is_full:
            # The room that is left is for the agent's calls in flight.
            self.scorer.close()
            return False
        return super().run_one_follow_up() or self.scorer.use_gap()

    def add(self, records: AttemptRecords) -> str:
        attempt = records.attempt
        self.meter.agent.charge(attempt.budgeted_cost, is_error=not attempt.valid)
        self.meter.agent_errors += attempt.outcome == "agent_error"
        return super().add(records)

    def sync(self, starting: list[Call]) -> None:
        if news := self.pinner.news():
            self.stage(news)
        super().sync(starting)


class Sender:
    """It adds to `attempts`, and sends no slot twice."""

    def __init__(
        self,
        store: Store,
        journal: Journal,
        plan: Plan,
        run: Run,
        attempts: dict[str, Attempt],
        pinner: Pinner,
        scorer: DraftScorer,
        stop: threading.Event,
        *,
        replace_unknown: bool,
    ) -> None:
        self._store = store
        self._journal = journal
        self._plan = plan
        self._recordings = StoredRecordings(store, plan, run.replay, attempts.values()) if run.replay else None
        self._attempts = attempts
        self.stop = stop
        self._ledger = _SendersLedger(store, journal, run.id, scorer.take_early)
        self._ledger.scorer = scorer
        self._ledger.pinner = pinner
        slots = open_slots(plan.cases, attempts, replace_unknown=replace_unknown)
        self._open = [slot for slot in slots if plan.adapter.can_answer(slot.case, slot.number)]
        self._meter = self._ledger.meter = meter = current_meter()
        meter.begin_sending(
            done=sum(attempt.valid for attempt in attempts.values()),
            errors=sum(attempt.outcome == "agent_error" for attempt in attempts.values()),
            left=len(self._open),
            may_end_early=run.looks is not None and bool(run.matrix or (plan.gate and plan.gate.until_sure)),
        )
        self._driver: Driver | None = None
        # Why no more calls may start.
        self.stopped: str | None = None

    def send(self, wanted: Mapping[str, int] | None = None) -> bool:
        """Up to so many attempts of each case, or else all. It says whether there was any to send."""
        return send_together({self: wanted})

    def _take(self, wanted: Mapping[str, int] | None) -> list[Slot]:
        slots = [slot for slot in self._open if wanted is None or slot.number <= wanted.get(slot.case, 0)]
        taken = set() if self.stopped else set(slots)
        self._open = [slot for slot in self._open if slot not in taken]
        return slots if taken else []

    @contextmanager
    def sending(self, wanted: Mapping[str, int] | None) -> Iterator[Driver | None]:
        """Gives its driver those slots, if there are any, for the caller to dispatch."""
        if not (slots := self._take(wanted)):
            yield None
            return
        with self._ledger.pinner.watching():
            driver = self._driver or self._begin()
            self._journal.reserve_space()
            self._meter.agent.expect(len(slots))
            driver.add(slots, self._meter.agent.advance)
            try:
                yield driver
                if driver.disk_error:
                    raise driver.disk_error
                self.stopped = INTERRUPTED if self.stop.is_set() else driver.stopped
                self._store.flush()
            except OSError as error:
                fix = f"Finished attempts are safe. Make room, then run `giteval resume {self._ledger.run[-6:]}`."
                raise refusal("cannot_write", self._store.root, f"cannot write here: {error.strerror}. {fix}") from None
            finally:
                self._journal.release_space()
        self._attempts |= self._ledger.attempts

    def send_what_replays(self) -> None:
        """Fills up the cases that have cost nothing so far, for as long as they have recordings."""
        if self._recordings:
            live = {attempt.case for attempt in self._attempts.values() if not attempt.is_replayed_whole}
            free = {attempt.case for attempt in self._attempts.values()} - live
            self.send({case: self._recordings.count_of(case) for case in free})

    def _begin(self) -> Driver:
        suite = self._plan.suite
        adapter = self._plan.adapter
        tasks = {case.id: task_of(suite, case) for case in self._plan.cases}
        earlier = self._attempts.values()
        # Recordings of the failures alone would make a replay fail more often than the agent does.
        keeps_traffic = suite.policy.keep_traces == "all" or bool(suite.replay or self._recordings)
        keeps_traffic &= self._plan.agent.is_heard
        maker = RecordMaker(self._ledger.run, suite.masker, suite.policy, keeps_traffic, document_namer(suite))
        driver = Driver(maker, adapter, tasks, self._ledger, earlier, self._recordings)
        adapter.prepare()
        self._driver = driver
        for task in tasks.values():
            adapter.prepare_for(task)
        return driver

    def close(self) -> None:
        self._meter.end_sending(is_stopped=bool(self.stopped))
        if self._driver:
            self._driver = None
            with self._ledger.pinner.watching():
                self._plan.adapter.close()


def send_together(wanted: Mapping[Sender, Mapping[str, int] | None]) -> bool:
    """As `Sender.send`, for runs that take turns."""
    with ExitStack() as sending:
        drivers = [driver for sender, own in wanted.items() if (driver := sending.enter_context(sender.sending(own)))]
        if drivers:
            dispatch(drivers, next(iter(wanted)).stop)
    return bool(drivers)
