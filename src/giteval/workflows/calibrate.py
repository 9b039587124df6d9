"""`giteval calibrate`: the judge that scoring uses, over examples whose right verdict is known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from giteval.analysis import review_queue
from giteval.analysis.calibration import agreement, in_force, judge_version, show_kappa
from giteval.analysis.review_queue import Item
from giteval.analysis.statistics import spend
from giteval.errors import Problem, invalid_plan, nearest, refusal
from giteval.judging.client import JudgeClient
from giteval.judging.panel import Panel, Request
from giteval.judging.planning import Planner
from giteval.judging.sample import JUDGE_READS, Sample
from giteval.records.base import now
from giteval.records.calibrations import Calibration, Example
from giteval.records.definitions import Criterion, Definitions
from giteval.records.judgments import JudgeCall
from giteval.reports import markdown
from giteval.runtime.signals import stop_requests
from giteval.store import catalog
from giteval.store.commits import Commit, commit
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.suites.labels import read_gold
from giteval.suites.loader import LoadedSuite
from giteval.suites.tables import Reading
from giteval.workflows.outcome import StorePath, commit_notices
from giteval.workflows.preflight import load_rules, refuse_problems


@dataclass(frozen=True)
class Calibrated:
    hash: str
    record: Calibration
    report: Path
    commit: Commit
    proposals: list[Item]
    spot_checks: list[Item]
    notices: list[str]


@dataclass(frozen=True)
class _Labelled:
    where: str
    sample: Sample
    criterion: Criterion
    label: Literal["pass", "fail"]


def calibrate(
    suite_file: Path,
    criterion_id: str,
    store_path: StorePath = None,
    *,
    gold: Path | None = None,
    reading: Reading | None = None,
    fallback: bool = False,
) -> Calibrated:
    store, suite = find_store(store_path), load_rules(suite_file, answers_only=True)
    refuse_problems(suite.problems)
    author, criteria = store.author, _judged_criteria(suite.definitions, criterion_id)
    judge, scope = suite.definitions.judge, suite.definitions.suite.name
    assert judge is not None
    model = judge.fallback if fallback else judge.model
    if model is None:
        raise invalid_plan(suite.where("judge"), "--fallback needs a `fallback` in the judge block.")
    labelled = (
        _from_file(suite, criteria, gold, reading or Reading())
        if gold
        else _from_reviews(store, suite.definitions, criteria)
    )
    # Neither a fallback nor a rule track may decide here: the result would not be this model's.
    alone = suite.definitions.with_rules(
        judge=judge.model_copy(update={"model": model, "fallback": None}),
        scorecard=suite.definitions.suite.scorecard.model_copy(update={"merge": "llm_only"}),
    )
    earlier = store.all(Calibration)
    examples, calls, made = _score(store, suite, alone, labelled, earlier)
    version, threshold = judge_version(suite.definitions, criteria[0], model.name), criteria[0].threshold
    record = Calibration(
        scope=scope,
        criterion=criterion_id,
        version=version,
        threshold=threshold,
        gold=gold.name if gold else "the reviews in the store",
        examples=examples,
        agreement=agreement(examples, threshold),
        calls=calls,
        spend=spend(made),
        supersedes=in_force(earlier, version),
        author=author,
        created_at=now(),
    )
    digest = store.put(record, durable=True)
    page = Path(store.path_of(Calibration, digest))
    store.add(page.with_suffix(".md").as_posix(), markdown.calibration(record, page.name).encode())
    result = record.agreement
    subject = f"Calibrate {model.name} on {scope}/{criterion_id}: kappa {show_kappa(result.kappa)}"
    body = " ".join([f"{result.examples} examples from {record.gold}.", *result.reasons])
    committed = commit(store, f"{subject}, {'passed' if result.passed else 'failed'}\n\n{body}", [Calibration.FOLDER])
    latest = next(catalog.newest_first(store, scope), None)
    items = (
        review_queue.all_items(catalog.open_run(store, latest.id, any_head=True), None, criterion_id) if latest else []
    )
    proposals = review_queue.proposals(items, {example.digest for example in examples})
    notices = [*suite.notices, *commit_notices(store, committed)]
    report = store.root / page.with_suffix(".md")
    return Calibrated(digest, record, report, committed, proposals, review_queue.spot_checks(items), notices)


def _judged_criteria(definitions: Definitions, name: str) -> list[Criterion]:
    judged = [criterion for criterion in definitions.criteria.values() if definitions.prompt_of(criterion)]
    if not (found := [criterion for criterion in judged if criterion.id == name]):
        known = nearest(name, {criterion.id for criterion in judged})
        raise invalid_plan("--criterion", f"no criterion {name!r} is decided by an LLM judge. {known}")
    return [criterion for criterion in found if criterion.metric == found[0].metric]


def _from_file(suite: LoadedSuite, criteria: list[Criterion], gold: Path, reading: Reading) -> list[_Labelled]:
    definitions, problems, labelled = suite.definitions, list[Problem](), []
    if suite.collection_path and gold.resolve().is_relative_to(suite.collection_path):
        raise invalid_plan(gold, "this gold file is inside the collection, where the agent could read it. Move it.")
    own_way = suite.reading
    reading = replace(
        reading,
        encoding=reading.encoding or own_way.encoding,
        expected_lines=own_way.expected_lines,
        borrowed=own_way.columns,
    )
    for row in read_gold(gold, reading, suite.masker, suite.notices):
        own = [
            c
            for case in definitions.cases.values()
            if case.input == row.input
            for c in definitions.criteria_of(case.id)
        ]
        candidates = [criterion for criterion in criteria if criterion in own] or criteria
        criterion = candidates[0]
        if row.rubric and row.rubric != criterion.judge:
            if definitions.is_shared(criterion) or criterion.metric:
                problems.append(
                    Problem(row.where, "this `rubric` is not the suite's, which is the one to calibrate. Remove it.")
                )
            criterion = criterion.model_copy(update={"judge": row.rubric})
        elif not row.rubric and len({candidate.judge for candidate in candidates}) > 1:
            problems.append(Problem(row.where, "cases give this criterion different rubrics. Add a `rubric` column."))
        sample = Sample.outside_a_run(row.input, row.expected, row.answer, row.contexts)
        labelled.append(_Labelled(row.where, sample, criterion, row.label))
    refuse_problems(problems[:20])
    return labelled


def _reviewed(store: Store, scope: str) -> Iterator[_Labelled]:
    for run in catalog.newest_first(store, scope):
        evaluation = catalog.open_run(store, run.id, any_head=True)
        for digest, subject, judgment in evaluation.reviews():
            attempt = evaluation.attempt(digest)
            if isinstance(subject, Criterion) and (judgment.verdict == "pass" or judgment.verdict == "fail"):
                sample = Sample(evaluation.definitions.cases[attempt.case], attempt)
                yield _Labelled(f"{evaluation.short} {attempt.case} #{attempt.slot}", sample, subject, judgment.verdict)


def _from_reviews(store: Store, definitions: Definitions, criteria: list[Criterion]) -> list[_Labelled]:
    """One example for each distinct input, from its newest review, where the rubric is still the same."""
    if criteria[0].judge and not definitions.is_shared(criteria[0]):
        criteria = [c for c in definitions.criteria.values() if c.judge and not definitions.is_shared(c)]
    current = {(criterion.id, criterion.judge, criterion.metric): criterion for criterion in criteria}
    labelled: dict[tuple[object, str], _Labelled] = {}
    for found in _reviewed(store, definitions.suite.name):
        if (key := (found.criterion.id, found.criterion.judge, found.criterion.metric)) in current:
            labelled.setdefault((key, found.sample.digest(JUDGE_READS)), replace(found, criterion=current[key]))
    if not labelled:
        fix = "Give --gold FILE, or label some with `giteval review latest --propose`."
        raise refusal("refused", "--gold", f"the store has no reviews of {criteria[0].id!r}. {fix}")
    return list(labelled.values())


def _score(
    store: Store,
    suite: LoadedSuite,
    definitions: Definitions,
    labelled: list[_Labelled],
    earlier: dict[str, Calibration],
) -> tuple[list[Example], list[str], list[JudgeCall]]:
    """The examples, the hashes of their calls, and the calls that were made now."""
    judge = definitions.judge
    assert judge is not None
    # Calibrating again is how drift is found, so only calls that a crash left over are used again.
    used = {digest for record in earlier.values() for digest in record.calls}
    left_over = {(c.request, c.round): c for digest, c in store.all(JudgeCall).items() if digest not in used}
    planner = Planner(definitions, suite.base, suite.masker)
    plans = [planner.for_criterion(item.criterion, item.sample.case).plan(item.sample) for item in labelled]
    with stop_requests() as stop:
        client = JudgeClient(judge, suite.masker, None)
        panel = Panel(judge, client, left_over, lambda call, new: store.put(call, durable=new), stop)
        panel.hear(Request(question) for plan in plans for question in plan.questions)
        if stop.is_set():
            raise refusal("interrupted", "calibrate", "it was interrupted. The calls so far are kept for next time.")
    if panel.made and all(call.error for call in panel.made):
        # Recording that as a failed calibration would blame the judge for an outage.
        raise refusal("judge_unreachable", suite.where("judge"), f"no call was answered. {panel.made[0].error}")
    decided = [plan.decide(panel) for plan in plans]
    examples = [
        Example(
            where=item.where,
            digest=item.sample.digest(JUDGE_READS),
            input=item.sample.case.input,
            answer=item.sample.answer,
            label=item.label,
            score=fields.get("score"),
            threshold=None if definitions.is_shared(item.criterion) else item.criterion.threshold,
            reason=fields["reason"],
        )
        for item, fields in zip(labelled, decided, strict=True)
    ]
    return examples, sorted({round_.call for fields in decided for round_ in fields.get("rounds") or ()}), panel.made
