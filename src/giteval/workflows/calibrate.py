"""`giteval calibrate`: runs the suite's judge on examples whose right verdict is known, and stores how it did."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from giteval.analysis.budgets import Budget, uncounted
from giteval.analysis.choosing.preferences import POINTS
from giteval.analysis.human import review_queue
from giteval.analysis.human.calibration import PREFERENCE, Calibrations, agreement, show_kappa
from giteval.analysis.human.review_queue import ReviewItem
from giteval.analysis.sample import judge_reads
from giteval.analysis.statistics import spend
from giteval.engine.outcome import StorePath, commit_notices
from giteval.engine.progress_line import showing_progress
from giteval.engine.review.examples import from_gold_file, from_people, gold_reading
from giteval.engine.review.pair_rulings import chosen_in_store
from giteval.engine.revision.scoring import ScoringOptions, StoreKeeper, backends_for
from giteval.engine.run.preflight import load_name_finder, load_rules, refuse_problems
from giteval.errors import invalid_plan, nearest, refusal
from giteval.judging.grader import Reply, Request
from giteval.judging.llm.preference import both_orders, pair_grade
from giteval.judging.llm.questions import JudgeInput
from giteval.judging.memory import Memory
from giteval.judging.outcomes import score_of
from giteval.judging.registry import Graders
from giteval.judging.scheduler import CallScheduler
from giteval.model_names import JUDGE_MODEL
from giteval.records import identity
from giteval.records.base import now
from giteval.records.calibrations import Calibration, Example, JudgeVersion
from giteval.records.definitions import Criterion, Definitions, Judge
from giteval.records.encoding.attachments import Attachment
from giteval.records.judgments import JudgeCall, Round
from giteval.records.source import Stored
from giteval.reports.exports import markdown
from giteval.runtime.signals import stop_requests
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.store.write.commits import Commit, commit
from giteval.suites.cases.attachments import AttachmentReader
from giteval.suites.cases.choices import read_choices
from giteval.suites.files.tables import ReadOptions
from giteval.suites.judges import stored_rubric
from giteval.suites.loader import LoadedSuite


@dataclass(frozen=True)
class Calibrated:
    hash: str
    record: Calibration
    report: Path
    commit: Commit
    proposals: list[ReviewItem]
    spot_checks: list[ReviewItem]
    notices: list[str]


@dataclass(frozen=True)
class _Measured:
    criterion: str
    version: JudgeVersion
    threshold: float
    examples: list[Example]
    rounds: list[Round]
    made: list[JudgeCall]


def calibrate(
    suite_file: Path,
    criterion_id: str | None,
    store_path: StorePath = None,
    *,
    prefer: str | None = None,
    gold: Path | None = None,
    reading: ReadOptions | None = None,
    fallback: bool = False,
) -> Calibrated:
    """With no criterion, it measures the judge's choices between answers, by `prefer` or by the suite's rubric."""
    store = find_store(store_path)
    suite = load_rules(suite_file, answers_only=True)
    load_name_finder(suite)
    refuse_problems(suite.problems)
    author = store.author
    scope = suite.definitions.suite.name
    if criterion_id is None:
        measured = _measure_choices(store, suite, prefer, gold, reading or ReadOptions(), fallback=fallback)
    else:
        measured = _measure_verdicts(store, suite, criterion_id, gold, reading or ReadOptions(), fallback=fallback)
    record = Calibration(
        scope=scope,
        criterion=measured.criterion,
        version=measured.version,
        threshold=measured.threshold,
        gold=gold.name if gold else "people's labels and reviews",
        examples=measured.examples,
        agreement=agreement(measured.examples, measured.threshold),
        calls=sorted({round_.call for round_ in measured.rounds}),
        spend=spend(measured.made),
        supersedes=Calibrations(store).covering(measured.version),
        author=author,
        created_at=now(),
    )
    digest = store.put(record, durable=True)
    page = store.put_page_beside(Calibration, digest, partial(markdown.calibration, record))
    result = record.agreement
    subject = f"Calibrate {record.version.model} on {scope}/{record.criterion}: kappa {show_kappa(result.kappa)}"
    body = " ".join([f"{result.examples} examples from {record.gold}.", *result.reasons])
    committed = commit(
        store, f"{subject}, {'passed' if result.passed else 'failed'}\n\n{body}", [Calibration, Attachment]
    )
    latest = next(catalog.obtainable(store, catalog.newest_first(store, scope)), None) if criterion_id else None
    items = (
        review_queue.all_items(catalog.open_run(store, latest.id, any_head=True), None, criterion_id) if latest else []
    )
    proposals = review_queue.proposals(items, {example.digest for example in record.examples})
    notices = [*suite.notices, *uncounted(suite.definitions.judge, record.spend), *commit_notices(store, committed)]
    report = store.root / page
    return Calibrated(digest, record, report, committed, proposals, review_queue.spot_checks(items), notices)


def _llm_decider(suite: LoadedSuite, *, fallback: bool) -> tuple[str, Judge]:
    """Its name, and a judge that asks it alone: a fallback's result would not be this model's."""
    if (judge := suite.definitions.judge) is None:
        raise invalid_plan(
            suite.where("judge"), f"choosing between answers needs an LLM judge. Add `judge: {JUDGE_MODEL}`."
        )
    if fallback and judge.fallback is None:
        raise invalid_plan(suite.where("judge"), "--fallback needs a `fallback` in the judge block.")
    name, model = identity.named_models(judge)[-1 if fallback else 0]
    return name, judge.model_copy(update={"model": model, "fallback": None})


def _judged_criteria(definitions: Definitions, name: str) -> list[Criterion]:
    judged = [criterion for criterion in definitions.criteria.values() if definitions.is_judged(criterion)]
    if not (found := [criterion for criterion in judged if criterion.id == name]):
        known = nearest(name, {criterion.id for criterion in judged})
        raise invalid_plan("--criterion", f"no criterion {name!r} is decided by an LLM judge. {known}")
    asked = [(c.metric, c.scale, identity.seen_by(c)) for c in found]
    return [c for c, how in zip(found, asked, strict=True) if how == asked[0]]


def _measure_verdicts(
    store: Store, suite: LoadedSuite, criterion_id: str, gold: Path | None, reading: ReadOptions, *, fallback: bool
) -> _Measured:
    criteria = _judged_criteria(suite.definitions, criterion_id)
    local = suite.definitions.local_judge_of(criteria[0].metric)
    if local and fallback:
        raise invalid_plan("--fallback", f"the local judge decides {criterion_id!r}, and has no fallback.")
    name, judge = (local.name, None) if local else _llm_decider(suite, fallback=fallback)
    attachments = AttachmentReader(gold.parent if gold else suite.base)
    labelled = (
        from_gold_file(suite, criteria, gold, reading, attachments)
        if gold
        else from_people(store, suite.definitions, criteria)
    )
    # Nor may a rule track decide here.
    card = suite.definitions.suite.scorecard.model_copy(update={"merge": "llm_only", "embedding": None})
    alone = suite.definitions.with_rules(judge=judge, scorecard=card)
    builder = Graders(alone, suite.base, suite.masker)
    graders = [builder.for_criterion(item.criterion, item.sample.case) for item in labelled]
    requests = [grader.requests(item.sample) for grader, item in zip(graders, labelled, strict=True)]
    replies, made = _ask(store, suite, alone, requests, attachments)
    grades = [grader.grade(item.sample, own) for grader, item, own in zip(graders, labelled, replies, strict=True)]
    examples = [
        Example(
            where=item.where,
            digest=item.sample.digest(judge_reads(item.criterion)),
            input=item.sample.input,
            answer=item.sample.answer,
            label=item.label,
            score=score_of(grade),
            threshold=None if identity.is_shared(alone, item.criterion) else item.criterion.threshold,
            reason=grade.reason,
        )
        for item, grade in zip(labelled, grades, strict=True)
    ]
    rounds = [round_ for grade in grades for round_ in grade.evidence.rounds or ()]
    version = identity.judge_version(suite.definitions, criteria[0], name)
    return _Measured(criterion_id, version, criteria[0].threshold, examples, rounds, made)


def _measure_choices(
    store: Store, suite: LoadedSuite, prefer: str | None, gold: Path | None, reading: ReadOptions, *, fallback: bool
) -> _Measured:
    rules = suite.definitions.suite
    if not (rubric := stored_rubric(prefer, suite.masker) if prefer else rules.gate.prefer):
        raise invalid_plan("--prefer", "the suite has no `gate.prefer`. Give the rubric, as in --prefer RUBRIC.")
    _, judge = _llm_decider(suite, fallback=fallback)
    attachments = AttachmentReader(gold.parent if gold else suite.base)
    pairs = (
        read_choices(gold, gold_reading(suite, gold, reading), suite.masker, suite.notices, attachments)
        if gold
        else chosen_in_store(store, rules.name, rubric)
    )
    shown = [
        JudgeInput(p.input, p.answer_a, expected=p.expected, rubric=rubric, other_answer=p.answer_b) for p in pairs
    ]
    replies, made = _ask(
        store, suite, suite.definitions.with_rules(judge=judge), [both_orders(judge, s) for s in shown], attachments
    )
    grades = [pair_grade(judge, own) for own in replies]
    examples = [
        Example(
            where=pair.where,
            digest=identity.pair_digest(pair.input, pair.answer_a, pair.answer_b),
            input=pair.input,
            answer=pair.answer_a,
            other_answer=pair.answer_b,
            label=pair.label,
            score=POINTS.get(grade.outcome),
            reason=grade.reason,
        )
        for pair, grade in zip(pairs, grades, strict=True)
    ]
    version = identity.prompt_version(judge, judge.model.name, "preference", rubric=rubric)
    return _Measured(PREFERENCE, version, POINTS["tie"], examples, [r for grade in grades for r in grade.rounds], made)


def _ask(
    store: Store,
    suite: LoadedSuite,
    definitions: Definitions,
    requests: Sequence[Sequence[Request]],
    attachments: AttachmentReader,
) -> tuple[list[list[Reply]], list[JudgeCall]]:
    """The replies about each example, and the calls that were made now."""
    # Calibrating again is how drift is found, so only calls that a crash left over are used again.
    used = {digest for record in Calibrations(store).by_name.values() for digest in record.calls}
    left_over = [Stored(name, None, call) for name, call in store.all(JudgeCall).items() if name not in used]
    memory = Memory(definitions)
    memory.learn_calls(left_over, definitions)
    budget = Budget(definitions.judge)
    suite.notices += attachments.notices()
    for record in attachments.records.values():
        store.put(record, durable=True)
    # An example may be of any run, or of none.
    store.put_attachments(definitions)
    definitions = replace(definitions, attachment=store.attachment)
    backends = backends_for(definitions, ScoringOptions(suite.path, suite.masker, suite=suite), None)
    with stop_requests() as stop, showing_progress("Calibrating"):
        scheduler = CallScheduler(backends, memory, StoreKeeper(store, None), stop, budget)
        for request in chain.from_iterable(requests):
            scheduler.fetch_missing_rounds(request)
        scheduler.drain()
        if stop.is_set():
            raise refusal("interrupted", "calibrate", "it was interrupted. The calls so far are kept for next time.")
    if scheduler.held_back:
        # The examples that happened to come first say nothing sure of the judge.
        fix = "The calls so far are kept. Calibrate again to continue with a fresh budget, or raise the budget first."
        raise refusal("budget_spent", suite.where("judge"), f"{budget.spent}, so there is no calibration yet. {fix}")
    if scheduler.made and all(call.error for call in scheduler.made):
        # Recording that as a failed calibration would blame the judge for an outage.
        raise refusal("judge_unreachable", suite.where("judge"), f"no call was answered. {scheduler.made[0].error}")
    return [list(map(scheduler.reply, asked)) for asked in requests], scheduler.made
