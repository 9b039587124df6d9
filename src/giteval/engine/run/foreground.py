"""Runs one stored attempt again in this process, and judges it in memory."""

import threading
import uuid
from collections.abc import Callable
from contextlib import closing
from contextvars import copy_context
from dataclasses import replace

from giteval.analysis.bindings import Bindings
from giteval.analysis.divergences import Rerun
from giteval.analysis.evaluation import Evaluation, JudgedAttempt
from giteval.engine.gate.rechecking import MemoryKeeper
from giteval.engine.revision.scoring import ScoringOptions, backends_for
from giteval.engine.run.preflight import Plan, task_of
from giteval.engine.run.recordings import recording_of_attempt
from giteval.engine.run.source_naming import document_namer
from giteval.execution.agents.isolated import IsolatedAgent
from giteval.execution.attempt_records import Call, RecordMaker
from giteval.execution.replay.marking import SourceAttempt
from giteval.execution.replay.player import ReplayScript
from giteval.execution.session import Session, recording_of
from giteval.judging.engine import GradingEngine, GradingLimits
from giteval.judging.masked.originals import Originals
from giteval.judging.masked.unmasking import Unmasker
from giteval.judging.masked.written import WrittenGold
from giteval.judging.memory import Memory
from giteval.judging.registry import Graders
from giteval.judging.scheduler import CallScheduler
from giteval.records.base import now
from giteval.records.encoding.formats import hash_record
from giteval.records.runs import Attempt
from giteval.store.store import Store

# No run has it, so that the attempt is not taken for the stored one.
_NO_RUN = "00000000T000000Z-000000"


def run_again(
    store: Store,
    plan: Plan,
    run: Evaluation,
    was: JudgedAttempt,
    *,
    asks_judge: bool,
    on_error: Callable[[BaseException], object],
) -> Rerun:
    """It has no deadline, since a person may be at a breakpoint."""
    suite, [case] = plan.suite, plan.cases
    adapter = plan.adapter.inner if isinstance(plan.adapter, IsolatedAgent) else plan.adapter
    source = recording_of_attempt(store, was.attempt) if plan.agent.is_heard else "unheard"
    script = ReplayScript(source.traffic, suite.masker.redaction.sources) if isinstance(source, SourceAttempt) else None
    task = replace(task_of(suite, case), script=script)
    call = Call(case.id, was.attempt.slot, None, str(uuid.uuid4()), now())
    session = Session(call.session_id, adapter.config, task)
    recording_of(session).on_error = on_error
    adapter.prepare()
    with closing(adapter):
        adapter.prepare_for(task)
        result = copy_context().run(adapter.perform, session)
        suite.masker.refresh()
        maker = RecordMaker(_NO_RUN, suite.masker, suite.policy, name_document=document_namer(suite))
        records = maker.records(call, result, source)
        judged = _judged(plan, run, records.attempt, asks_judge=asks_judge)
    return Rerun(was, judged, records.trace, notices=list(records.attempt.notes or ()))


def _judged(plan: Plan, run: Evaluation, attempt: Attempt, *, asks_judge: bool) -> JudgedAttempt:
    """By today's criteria, with the replies that the judge gave in that run."""
    suite = plan.suite
    definitions = suite.definitions.with_rules(
        scorecard=suite.definitions.suite.scorecard.model_copy(update={"metrics": []})
    )
    gold = WrittenGold(definitions, suite.written)
    memory = Memory(definitions, gold)
    memory.learn_bound_calls(run)
    backends = backends_for(definitions, ScoringOptions(suite.path, suite.masker, suite=suite), None)
    keeper, bindings = MemoryKeeper(), Bindings()
    graders = Graders(definitions, suite.base, suite.masker, run.titles)
    scheduler = CallScheduler(backends, memory, keeper, threading.Event())
    unmasker = Unmasker(definitions, graders, suite.masker, gold, Originals())
    limits = GradingLimits(cases=None if asks_judge else ())
    engine = GradingEngine(definitions, graders, memory, scheduler, keeper, bindings, limits, unmasker)
    engine.take(name := hash_record(attempt), attempt)
    engine.finish()
    made = {criterion: keeper.judgments[digest] for criterion, digest in bindings.criteria[name].items()}
    return JudgedAttempt(name, attempt, [(c, made.get(c.id)) for c in definitions.criteria_of(attempt.case)])
