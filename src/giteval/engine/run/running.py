"""Sends what a run lacks, then seals, judges and commits it."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.looks import plan_looks
from giteval.engine.code.pinning import Pinner, first_pins
from giteval.engine.code.worktree import Worktree
from giteval.engine.outcome import Outcome
from giteval.engine.progress_line import showing_progress
from giteval.engine.revision.draft import Draft, evaluation_so_far
from giteval.engine.revision.publish import publish
from giteval.engine.revision.scoring import DraftScorer, ScoringOptions, SharedJudging
from giteval.engine.run.ledger import RunLedger
from giteval.engine.run.preflight import Plan
from giteval.engine.run.sending import Sender
from giteval.engine.run.until_sure import send_until_sure
from giteval.errors import GitevalError
from giteval.records.base import compact_time, now
from giteval.records.choosing.variants import MatrixPlace
from giteval.records.encoding.file_names import recorded_path
from giteval.records.judgments import Action
from giteval.records.pins import Pins
from giteval.records.replay.marks import ReplaySource
from giteval.records.runs import Attempt, Code, Run, Seal
from giteval.records.settings import LookPlan
from giteval.runtime.signals import stop_requests
from giteval.store.store import Store
from giteval.store.write.journal import Journal
from giteval.suites.loader import LoadedSuite
from giteval.version import __version__


@dataclass(frozen=True)
class RunOrigin:
    """What a new run follows from."""

    carried: Mapping[str, Attempt] = field(default_factory=dict)
    # By attempt, the id of its case where that is not the one that it was made under.
    carried_as: dict[str, str] | None = None
    # What the carried attempts depended on.
    pins: Pins | None = None
    resume_of: str | None = None
    reuse_of: str | None = None
    matrix: MatrixPlace | None = None
    # Of a matrix. Any other run has those of its gate.
    looks: LookPlan | None = None
    # The commit that `bisect` probes.
    bisected: Code | None = None
    replay: ReplaySource | None = None


@dataclass(frozen=True)
class OpenRun:
    """A run whose journal is held, with the attempts that it has."""

    journal: Journal
    plan: Plan
    evaluation: Evaluation
    attempts: dict[str, Attempt]
    action: Action


def start(store: Store, plan: Plan, origin: RunOrigin, *, replace_unknown: bool = False) -> Outcome:
    with new_run(store, plan, origin) as run:
        return execute(store, run, replace_unknown=replace_unknown)


@contextmanager
def new_run(store: Store, plan: Plan, origin: RunOrigin) -> Iterator[OpenRun]:
    suite = plan.suite
    rules = plan.gate
    started_at = now()
    mark = plan.job.mark if plan.job else ""
    run_id = f"{compact_time(started_at)}-{mark}{os.urandom(3).hex()[len(mark) :]}"
    worktree = Worktree(suite, store)
    tree = plan.tree or worktree.snapshot()
    pins = first_pins(suite, plan.adapter, tree, plan.job.ignore if plan.job else suite.ignore, origin.pins)
    homes: dict[str, list[str]] = {}
    for digest, attempt in origin.carried.items():
        homes.setdefault(attempt.run, []).append(digest)
    given, stored = plan.variant, plan.stored_variant
    looks = plan_looks(max(case.attempts for case in plan.cases), rules) if rules and rules.until_sure else origin.looks
    with Journal(store, run_id).held() as journal:
        ledger = RunLedger(store, journal, run_id)
        store.put_attachments(suite.definitions)
        for definition in suite.definitions.records().values():
            ledger.stage(definition)
        record = Run(
            id=run_id,
            scope=suite.definitions.suite.name,
            suite=suite.definitions.hash,
            suite_file=recorded_path(suite.path, store.root),
            only_cases=[case.id for case in plan.cases] if len(plan.cases) < len(suite.definitions.cases) else None,
            quick=plan.quick,
            collection=ledger.stage(suite.snapshot.record) if suite.snapshot else None,
            agent=ledger.stage(plan.agent),
            model_overrides=dict(stored.models),
            masked_roles=[role for role, model in given.models.items() if stored.models[role] != model] or None,
            variant=stored.name,
            param_overrides=dict(stored.params) or None,
            masked_params=[name for name, value in given.params.items() if stored.params.get(name) != value] or None,
            policy=suite.policy,
            code=origin.bisected or worktree.code(tree),
            author=store.author,
            started_at=started_at,
            giteval=__version__,
            carried=homes,
            carried_as=origin.carried_as,
            job=plan.job.record if plan.job else None,
            resume_of=origin.resume_of,
            reuse_of=origin.reuse_of,
            matrix=origin.matrix,
            replay=origin.replay,
            bisect=True if origin.bisected else None,
            looks=looks,
        )
        evaluation = Evaluation(store, ledger.stage(record), record, None, None)
        ledger.stage(pins)
        ledger.sync([])
        ledger.publish()
        yield OpenRun(journal, plan, evaluation, dict(origin.carried), "run")


class RunInProgress:
    """Its `sender` sends what it lacks. `finish` then seals it if that completed it, and judges and commits it."""

    def __init__(
        self,
        store: Store,
        run: OpenRun,
        stop: threading.Event,
        replace_unknown: bool,
        shared: SharedJudging | None = None,
    ) -> None:
        plan, suite, evaluation = run.plan, run.plan.suite, run.evaluation
        self._store, self._run, self._stop = store, run, stop
        cases = [case.id for case in plan.cases]
        self.draft = Draft(store, evaluation, suite.definitions, cases, run.attempts, run.action, gate=plan.gate)
        options = ScoringOptions(suite.path, suite.masker, fresh=plan.fresh, suite=suite, beside_agent=shared is None)
        self._pinner = Pinner(store, suite, plan.adapter, evaluation.pins)
        self.scorer = DraftScorer(self.draft, options, stop, shared)
        self.sender = Sender(
            store,
            run.journal,
            plan,
            evaluation.run,
            run.attempts,
            self._pinner,
            self.scorer,
            stop,
            replace_unknown=replace_unknown,
        )

    def close(self) -> None:
        with closing(self.scorer):
            self.sender.close()

    def so_far(self) -> Evaluation:
        self.scorer.finish()
        return evaluation_so_far(self.draft)

    def finish(self) -> Outcome:
        store, draft, plan, evaluation = self._store, self.draft, self._run.plan, self._run.evaluation
        suite, attempts = plan.suite, draft.attempts
        self.sender.close()
        for pins in filter(None, (self._pinner.news(), self._pinner.at_the_end())):
            store.put(pins, evaluation.run.id, durable=True)
        complete = sum(attempt.valid for attempt in attempts.values()) == sum(case.attempts for case in plan.cases)
        if complete and not evaluation.sealed:
            seal_run(store, evaluation, attempts, suite, complete=True)
        self.scorer.finish()
        draft.stopped = None if complete else self.sender.stopped
        draft.policy = None if suite.policy == evaluation.run.policy else suite.policy
        outcome = publish(draft, self._run.journal, plan.job.rules if plan.job else None, self.scorer)
        outcome.interrupted |= self._stop.is_set()
        outcome.notices[:0] = [*suite.notices, *dict.fromkeys(n for a in attempts.values() for n in a.notes or ())]
        return outcome


def execute(store: Store, run: OpenRun, *, replace_unknown: bool) -> Outcome:
    plan = run.plan
    with (
        stop_requests() as stop,
        showing_progress("Running"),
        closing(RunInProgress(store, run, stop, replace_unknown)) as going,
    ):
        if run.evaluation.run.looks and plan.gate and plan.gate.until_sure:
            send_until_sure(
                going.draft, plan.gate, going.sender, going.scorer, stop, plan.job.rules if plan.job else None
            )
        else:
            going.draft.is_short = False
            going.sender.send()
        return going.finish()


def seal_run(
    store: Store, evaluation: Evaluation, attempts: Mapping[str, Attempt], suite: LoadedSuite | None, *, complete: bool
) -> None:
    changed = []
    if suite and suite.collection_path and evaluation.collection:
        try:
            changed = evaluation.collection.changes_to(suite.snapshot_of(suite.collection_path).record)
        except GitevalError:
            changed = list(evaluation.collection.documents)
    seal = Seal(
        run=evaluation.run_hash,
        attempts=sorted(attempts),
        complete=complete,
        changed_documents=changed,
        author=store.author,
        sealed_at=now(),
    )
    store.put(seal, evaluation.run.id, durable=True)
