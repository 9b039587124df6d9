"""`giteval run`: preflight, execute, seal, judge, commit."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.scene import agent_changes, collection_change, policy_change
from giteval.errors import GitevalError, refusal
from giteval.execution.driver import Driver
from giteval.execution.slots import open_slots
from giteval.records.base import compact_time, now
from giteval.records.runs import Attempt, Run, Seal
from giteval.runtime.progress import progress
from giteval.runtime.signals import stop_requests
from giteval.store import catalog
from giteval.store.journal import Journal
from giteval.store.location import find_store
from giteval.store.repository import Repository
from giteval.store.store import Store
from giteval.suites.collection import snapshot
from giteval.suites.loader import LoadedSuite
from giteval.suites.scorecards import MetricChoice
from giteval.version import __version__
from giteval.workflows.ledger import RunLedger
from giteval.workflows.outcome import Outcome, StorePath
from giteval.workflows.preflight import Plan, on_cluster, preflight
from giteval.workflows.revising import Draft, publish
from giteval.workflows.scoring import Judging, Scoring


def run(
    suite: Path,
    store_path: StorePath = None,
    *,
    cases: Sequence[str] | None = None,
    models: Mapping[str, str] | None = None,
    choice: MetricChoice | None = None,
    reuse: str | None = None,
    fresh: bool = False,
    ray: str | None = None,
) -> Outcome:
    store = find_store(store_path)
    plan = replace(preflight(store, suite, cases, models, choice), fresh=fresh)
    if reuse is None:
        return start(store, on_cluster(plan, ray))
    source = catalog.resolve(store, reuse, plan.suite.definitions.suite.name, any_head=True)
    return start(store, on_cluster(plan, ray), reusable(plan, source), reuse_of=source.run.id)


def harness_changes(plan: Plan, earlier: Evaluation) -> list[str]:
    """Why the earlier run's attempts are not attempts of this plan."""
    collection = plan.suite.snapshot.record if plan.suite.snapshot else None
    scene = collection_change(earlier.collection, collection), policy_change(earlier.run.policy, plan.suite.policy)
    return [*agent_changes(earlier.agent, plan.agent), *filter(None, scene)]


def reusable(plan: Plan, source: Evaluation) -> dict[str, Attempt]:
    if changes := harness_changes(plan, source):
        plan.suite.notices.append(f"Nothing of run {source.short} could be reused: {'; '.join(changes)}.")
        return {}
    earlier = source.definitions.cases
    unchanged = {
        case.id
        for case in plan.cases
        if case.id in earlier and (case.input, case.attempts) == (earlier[case.id].input, earlier[case.id].attempts)
    }
    return {digest: attempt for digest, attempt in source.stored_attempts().items() if attempt.case in unchanged}


def start(
    store: Store,
    plan: Plan,
    carried: Mapping[str, Attempt] | None = None,
    *,
    replace_unknown: bool = False,
    **lineage: Any,
) -> Outcome:
    """Makes a new run. `lineage` is further fields of its record."""
    suite, started_at = plan.suite, now()
    run_id = f"{compact_time(started_at)}-{os.urandom(3).hex()}"
    homes: dict[str, list[str]] = {}
    for digest, attempt in (carried or {}).items():
        homes.setdefault(attempt.run, []).append(digest)
    files = [*suite.gold_files, *(suite.agent.files if suite.agent else ())]
    with Journal(store, run_id).held() as journal:
        ledger = RunLedger(store, journal, run_id)
        for definition in suite.definitions.records():
            ledger.stage(definition)
        record = Run(
            id=run_id,
            scope=suite.definitions.suite.name,
            suite=suite.definitions.hash,
            suite_file=Path(os.path.relpath(suite.path, store.root)).as_posix(),
            only_cases=[case.id for case in plan.cases] if len(plan.cases) < len(suite.definitions.cases) else None,
            collection=ledger.stage(suite.snapshot.record) if suite.snapshot else None,
            agent=ledger.stage(plan.agent),
            model_overrides=plan.overrides,
            policy=suite.policy,
            code=Repository(suite.base).code([file.resolve() for file in files], store.root),
            author=store.author,
            started_at=started_at,
            giteval=__version__,
            carried=homes,
            **lineage,
        )
        evaluation = Evaluation(store, ledger.stage(record), record, None, None)
        ledger.sync([])
        ledger.publish()
        store.remember(suite.definitions)
        return execute(store, journal, plan, evaluation, dict(carried or {}), "run", replace_unknown=replace_unknown)


def execute(
    store: Store,
    journal: Journal,
    plan: Plan,
    evaluation: Evaluation,
    attempts: dict[str, Attempt],
    action: str,
    *,
    replace_unknown: bool,
) -> Outcome:
    """Sends what the run lacks, seals it if that completes it, then judges and commits."""
    suite, record = plan.suite, evaluation.run
    draft = Draft(store, evaluation, suite.definitions, [case.id for case in plan.cases], attempts)
    judging = Judging(draft, Scoring(suite.base, suite.masker, fresh=plan.fresh))
    with stop_requests() as stop:
        ledger = RunLedger(store, journal, record.id, judging.scorer.score_early)
        stopped = _send(store, journal, plan, ledger, attempts, stop, replace_unknown)
        complete = sum(attempt.valid for attempt in attempts.values()) == sum(case.attempts for case in plan.cases)
        if complete and not evaluation.sealed:
            seal_run(store, evaluation, attempts, suite, complete=True)
        judging.finish(stop)
        policy = None if suite.policy == record.policy else suite.policy
        outcome = publish(draft, journal, action, stopped=None if complete else stopped, policy=policy)
        outcome.interrupted = stop.is_set()
    outcome.notices[:0] = [*suite.notices, *dict.fromkeys(n for a in attempts.values() for n in a.notes or ())]
    return outcome


def _send(
    store: Store,
    journal: Journal,
    plan: Plan,
    ledger: RunLedger,
    attempts: dict[str, Attempt],
    stop: threading.Event,
    replace_unknown: bool,
) -> str | None:
    """Adds to `attempts`, and returns why it stopped early, if it did."""
    suite, adapter = plan.suite, plan.adapter
    slots = open_slots(plan.cases, attempts, replace_unknown=replace_unknown)
    if not (slots := [slot for slot in slots if adapter.can_answer(slot.case, slot.number)]):
        return None
    driver = Driver(ledger.run, adapter, suite.inputs, suite.policy, suite.masker, ledger, attempts.values())
    adapter.prepare()
    journal.reserve_space()
    try:
        with progress("Running", len(slots)) as advance:
            stopped = driver.drive(slots, stop, advance)
    except OSError as error:
        fix = f"Finished attempts are safe. Make room, then run `giteval resume {ledger.run[-6:]}`."
        raise refusal("cannot_write", store.root, f"cannot write here: {error.strerror}. {fix}") from None
    finally:
        journal.release_space()
        adapter.close()
    attempts |= ledger.attempts
    return stopped


def seal_run(
    store: Store, evaluation: Evaluation, attempts: Mapping[str, Attempt], suite: LoadedSuite | None, *, complete: bool
) -> None:
    changed = []
    if suite and suite.collection_path and evaluation.collection:
        try:
            changed = evaluation.collection.changes_to(snapshot(suite.collection_path, suite.masker).record)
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
