"""Finds the recording that each attempt of a run is answered from, or why it has none."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import count, takewhile

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.scene import case_changes
from giteval.engine.run.preflight import Plan
from giteval.errors import GitevalError
from giteval.execution.replay.marking import SourceAttempt
from giteval.execution.replay.player import Tape
from giteval.execution.replay.requests import address_of
from giteval.records.base import now
from giteval.records.replay.marks import Obstacle, ReplaySource
from giteval.records.replay.traffic import Traffic
from giteval.records.runs import Attempt
from giteval.store import catalog
from giteval.store.store import Store

_Names = dict[tuple[str, str], set[str]]


def source_named(store: Store, name: str, scope: str, max_age: timedelta) -> ReplaySource:
    """A run that is pruned can be named too. Its attempts then run live."""
    run_id = catalog.resolve_id(store, name, scope)
    revision = None if store.pruning_of(run_id) else catalog.resolve(store, name, scope, any_head=True).revision_hash
    return ReplaySource(run=run_id, revision=revision, max_age=max_age.total_seconds())


def is_too_old(answered_at: str, max_age: float) -> bool:
    return (datetime.fromisoformat(now()) - datetime.fromisoformat(answered_at)).total_seconds() > max_age


def recording_of_attempt(store: Store, attempt: Attempt) -> SourceAttempt | Obstacle:
    if attempt.erased or attempt.unrecorded:
        return attempt.unrecorded or "erased"
    if attempt.traffic is None:
        return "missing"
    try:
        traffic = store.get(Traffic, attempt.traffic, attempt.run)
    except GitevalError:
        return "missing"
    return "erased" if traffic.erased else SourceAttempt(attempt, traffic)


class StoredRecordings:
    def __init__(self, store: Store, plan: Plan, source: ReplaySource, earlier: Iterable[Attempt]) -> None:
        """`earlier` are the attempts that the run has already."""
        self._store = store
        self._source = source
        self._attempts: dict[tuple[str, int], Attempt] = {}
        # Why no attempt can be replayed from now on.
        self.obstacle: Obstacle | None = None
        if not plan.agent.is_heard:
            self.obstacle = "unheard"
        elif store.pruning_of(source.run):
            self.obstacle = "pruned"
        elif run := catalog.open_replayed(store, source):
            self._attempts = _by_slot(run, plan)
        # By the address and the model that was asked for, the names that answered: then, and now.
        self._recorded: _Names = defaultdict(set)
        self._live: _Names = defaultdict(set)
        for attempt in earlier:
            self._recall(attempt)

    def source_of(self, case: str, slot: int) -> SourceAttempt | Obstacle:
        if self.obstacle:
            return self.obstacle
        if (attempt := self._attempts.get((case, slot + self._source.offset))) is None:
            return "missing"
        found = recording_of_attempt(self._store, attempt)
        if isinstance(found, str):
            return found
        if any(is_too_old(request.answered_at, self._source.max_age) for request in found.traffic.requests):
            return "old"
        for request in found.traffic.requests:
            self._learn(self._recorded, found.traffic.parts_of(request)[0], request.models)
        return self.obstacle or found

    def count_of(self, case: str) -> int:
        """How many of its first attempts have a recording, as far as their records say."""
        found = (self._attempts.get((case, slot)) for slot in count(1))
        return 0 if self.obstacle else len(list(takewhile(lambda one: one and one.traffic, found)))

    def notice(self, tape: Tape) -> None:
        for call, party in tape.by_party:
            if call.models and not call.canned:
                self._learn(self._live, address_of(call, party), call.models)

    def _recall(self, attempt: Attempt) -> None:
        """What an earlier process of this run had found out about the models."""
        if not (attempt.divergence and attempt.valid):
            return
        if attempt.divergence.cause == "model":
            self.obstacle = "model"
        own = recording_of_attempt(self._store, attempt) if attempt.divergence.live_requests else None
        if isinstance(own, SourceAttempt):
            self.source_of(attempt.case, attempt.slot)
            for request in (request for request in own.traffic.requests if request.answered_at == attempt.started_at):
                self._learn(self._live, own.traffic.parts_of(request)[0], request.models)

    def _learn(self, names: _Names, address: str, models: tuple[str, str] | None) -> None:
        if models:
            names[key := (address, models[0])].add(models[1])
            if self._live[key] and self._recorded[key] and len(self._live[key] | self._recorded[key]) > 1:
                self.obstacle = "model"


def has_met_another_model(store: Store, plan: Plan, run: Evaluation) -> bool:
    source = run.run.replay
    return bool(source and StoredRecordings(store, plan, source, (one.attempt for one in run)).obstacle == "model")


def _by_slot(run: Evaluation, plan: Plan) -> dict[tuple[str, int], Attempt]:
    """Under the ids that the cases have now."""
    renamed = case_changes(run.definitions, run.cases, plan.suite.definitions, (c.id for c in plan.cases)).renamed
    attempts = (run.attempt(name) for case in run.cases.values() for name in case.attempts)
    return {(renamed.get(a.case, a.case), a.slot): a for a in attempts if a.valid}
