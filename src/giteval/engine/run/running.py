"""Sends what a run lacks, then seals, judges and commits it."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.looks import plan_looks
from giteval.engine.code.pinning import Pinner, first_pins
from giteval.engine.code.worktree import Worktree
from giteval.engine.outcome import Outcome
from giteval.engine.progress_line import showing_progress
from giteval.engine.revision.draft import Draft
from giteval.engine.revision.publish import publish
from giteval.engine.revision.scoring import DraftScorer, ScoringOptions
from giteval.engine.run.ledger import RunLedger
from giteval.engine.run.preflight import Plan
from giteval.engine.run.sending import Sender
from giteval.engine.run.until_sure import send_until_sure
from giteval.errors import GitevalError
from giteval.records.base import compact_time, now
from giteval.records.encoding.file_names import recorded_path
from giteval.records.judgments import Action
from giteval.records.pins import Pins
from giteval.records.replay.marks import ReplaySource
from giteval.records.runs import Attempt, Code, Run, Seal, Swap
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
    swap: Swap | None = None
    # The commit that `bisect` probes.
    bisected: Code | None = None
    replay: ReplaySource | None = None


def start(store: Store, plan: Plan, origin: RunOrigin, *, replace_unknown: bool = False) -> Outcome:
    """Makes a new run."""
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
    overrides = {role: suite.masker.text(model) for role, model in plan.overrides.items()}
    with Journal(store, run_id).held() as journal:
        ledger = RunLedger(store, journal, run_id)
        for definition in suite.definitions.records().values():
            ledger.stage(definition)
        record = Run(
            id=run_id,
            scope=suite.definitions.suite.name,
            suite=suite.definitions.hash,
            suite_file=recorded_path(suite.path, store.root),
            only_cases=[case.id for case in plan.cases] if len(plan.cases) < len(suite.definitions.cases) else None,
            collection=ledger.stage(suite.snapshot.record) if suite.snapshot else None,
            agent=ledger.stage(plan.agent),
            model_overrides=overrides,
            masked_roles=[role for role in overrides if overrides[role] != plan.overrides[role]] or None,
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
            swap=origin.swap,
            replay=origin.replay,
            bisect=True if origin.bisected else None,
            looks=plan_looks(max(case.attempts for case in plan.cases), rules) if rules and rules.until_sure else None,
        )
        evaluation = Evaluation(store, ledger.stage(record), record, None, None)
        ledger.stage(pins)
        ledger.sync([])
        ledger.publish()
        return execute(store, journal, plan, evaluation, dict(origin.carried), "run", replace_unknown=replace_unknown)


def execute(
    store: Store,
    journal: Journal,
    plan: Plan,
    evaluation: Evaluation,
    attempts: dict[str, Attempt],
    action: Action,
    *,
    replace_unknown: bool,
) -> Outcome:
    """Sends what the run lacks, seals it if that completes it, then judges and commits."""
    suite = plan.suite
    record = evaluation.run
    job = plan.job.rules if plan.job else None
    draft = Draft(
        store, evaluation, suite.definitions, [case.id for case in plan.cases], attempts, action, gate=plan.gate
    )
    with stop_requests() as stop, showing_progress("Running"), ExitStack() as ending:
        options = ScoringOptions(suite.path, suite.masker, fresh=plan.fresh, suite=suite, beside_agent=True)
        scorer = ending.enter_context(closing(DraftScorer(draft, options, stop)))
        pinner = Pinner(store, suite, plan.adapter, evaluation.pins)
        sender = Sender(store, journal, plan, record, attempts, pinner, scorer, stop, replace_unknown=replace_unknown)
        with closing(sender):
            if record.looks and plan.gate and plan.gate.until_sure:
                send_until_sure(draft, plan.gate, sender, scorer, stop, job)
            else:
                draft.is_short = False
                sender.send()
        for pins in filter(None, (pinner.news(), pinner.at_the_end())):
            store.put(pins, record.id, durable=True)
        complete = sum(attempt.valid for attempt in attempts.values()) == sum(case.attempts for case in plan.cases)
        if complete and not evaluation.sealed:
            seal_run(store, evaluation, attempts, suite, complete=True)
        scorer.finish()
        draft.stopped = None if complete else sender.stopped
        draft.policy = None if suite.policy == record.policy else suite.policy
        outcome = publish(draft, journal, job)
        outcome.interrupted = stop.is_set()
    outcome.notices[:0] = [*suite.notices, *dict.fromkeys(n for a in attempts.values() for n in a.notes or ())]
    return outcome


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
