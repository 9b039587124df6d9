"""The labelled examples that a judge is calibrated on: the rows of a gold file, or what people said in the store."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Literal

import orjson

from giteval.analysis.answers.thinking import without_thinking
from giteval.analysis.human.sampling import Sampling
from giteval.analysis.sample import Sample, judge_reads
from giteval.engine.run.preflight import refuse_problems
from giteval.errors import Problem, invalid_plan, refusal
from giteval.records import identity
from giteval.records.definitions import Criterion, Definitions
from giteval.records.labels import Label
from giteval.records.runs import ToolCall, World
from giteval.runtime.messages.tool_calls import read_calls
from giteval.store import catalog
from giteval.store.store import Store
from giteval.suites.cases.attachments import AttachmentReader
from giteval.suites.cases.labels import GoldRow, read_gold
from giteval.suites.files.tables import ReadOptions
from giteval.suites.loader import LoadedSuite


@dataclass(frozen=True)
class LabelledSample:
    where: str
    sample: Sample
    criterion: Criterion
    label: Literal["pass", "fail"]


def gold_reading(suite: LoadedSuite, gold: Path, reading: ReadOptions) -> ReadOptions:
    """With what the suite says of its own files."""
    if suite.collection_path and gold.resolve().is_relative_to(suite.collection_path):
        raise invalid_plan(gold, "this gold file is inside the collection, where the agent could read it. Move it.")
    own = suite.reading
    encoding = reading.encoding or own.encoding
    return replace(reading, encoding=encoding, expected_lines=own.expected_lines, borrowed=own.columns)


def from_gold_file(
    suite: LoadedSuite, criteria: list[Criterion], gold: Path, reading: ReadOptions, attachments: AttachmentReader
) -> list[LabelledSample]:
    definitions = suite.definitions
    drops_thinking = suite.agent is None or suite.agent.record.drops_thinking
    problems: list[Problem] = []
    labelled = []
    for row in read_gold(gold, gold_reading(suite, gold, reading), suite.masker, suite.notices, attachments):
        own = [
            c
            for case in definitions.cases.values()
            if identity.same(case.input, row.input)
            for c in definitions.criteria_of(case.id)
        ]
        candidates = [criterion for criterion in criteria if criterion in own] or criteria
        criterion = candidates[0]
        if row.rubric and row.rubric != criterion.judge:
            if identity.is_shared(definitions, criterion) or criterion.metric:
                problems.append(
                    Problem(row.where, "this `rubric` is not the suite's, which is the one to calibrate. Remove it.")
                )
            criterion = criterion.model_copy(update={"judge": row.rubric})
        elif not row.rubric and len({candidate.judge for candidate in candidates}) > 1:
            problems.append(Problem(row.where, "cases give this criterion different rubrics. Add a `rubric` column."))
        answer = without_thinking(row.answer).answer if drops_thinking else row.answer
        sample = Sample.outside_a_run(row.input, row.expected, answer, row.contexts)
        if definitions.local_judge_of(criterion.metric) and row.expected is None:
            problems.append(Problem(row.where, "the local judge compares the answer with `expected`. Add it."))
        for name in identity.seen_by(criterion) or ():
            try:
                sample = replace(sample, attempt=sample.attempt.model_copy(update={name: _seen_in(row, name)}))
            except (ValueError, TypeError):
                problems.append(
                    Problem(row.where, f"the judge sees `{name}`. Give it as JSON, in a column of that name.")
                )
        labelled.append(LabelledSample(row.where, sample, criterion, row.label))
    refuse_problems(problems[:20])
    return labelled


def _seen_in(row: GoldRow, name: str) -> World | list[ToolCall]:
    if (value := getattr(row, name)) is None:
        raise ValueError(name)
    value = orjson.loads(value) if isinstance(value, str) else value
    return World(state=value) if name == "world" else [ToolCall(**call) for call in read_calls(value)]


def _labelled_blind(store: Store, scope: str) -> Iterator[LabelledSample]:
    for run in catalog.unpruned(store, catalog.newest_first(store, scope, with_variants=True)):
        if store.paths(Label, run.id):
            evaluation = catalog.open_run(store, run.id, any_head=True)
            for ask in Sampling(evaluation).asks:
                if ask.verdict and not (ask.attempt.erased or ask.case.erased):
                    where = f"{evaluation.short} {ask.case.id} #{ask.attempt.slot}"
                    sample = Sample(ask.case, ask.attempt).about(ask.criterion)
                    yield LabelledSample(where, sample, ask.criterion, ask.verdict)


def _reviewed(store: Store, scope: str) -> Iterator[LabelledSample]:
    for run in catalog.unpruned(store, catalog.newest_first(store, scope, with_variants=True)):
        if not any(revision.reviews for revision in store.revision_counts(run.id).values()):
            continue
        evaluation = catalog.open_run(store, run.id, any_head=True)
        for digest, subject, judgment in evaluation.reviews():
            attempt = evaluation.attempt(digest)
            if isinstance(subject, Criterion) and (judgment.verdict == "pass" or judgment.verdict == "fail"):
                sample = Sample(evaluation.definitions.cases[attempt.case], attempt).about(subject)
                if not (attempt.erased or sample.case.erased):
                    where = f"{evaluation.short} {attempt.case} #{attempt.slot}"
                    yield LabelledSample(where, sample, subject, judgment.verdict)


def from_people(store: Store, definitions: Definitions, criteria: list[Criterion]) -> list[LabelledSample]:
    """One example for each distinct input, where the rubric is still the same.

    A blind label comes before a review, since whoever gave it had not seen the judge's verdict.
    """
    if criteria[0].judge and not identity.is_shared(definitions, criteria[0]):
        own = (c for c in definitions.criteria.values() if c.judge and not identity.is_shared(definitions, c))
        criteria = [
            c for c in own if (c.scale, identity.seen_by(c)) == (criteria[0].scale, identity.seen_by(criteria[0]))
        ]
    current = {identity.rubric_key(criterion): criterion for criterion in criteria}
    labelled: dict[tuple[object, str], LabelledSample] = {}
    for found in chain(_labelled_blind(store, definitions.suite.name), _reviewed(store, definitions.suite.name)):
        if (key := identity.rubric_key(found.criterion)) in current:
            labelled.setdefault(
                (key, found.sample.digest(judge_reads(found.criterion))), replace(found, criterion=current[key])
            )
    if not labelled:
        said = f"nobody has labelled or reviewed an answer on {criteria[0].id!r}."
        fix = "Label some with `giteval review latest --sample 30`, or give --gold FILE."
        raise refusal("refused", "--gold", f"{said} {fix}", f"{said} Label a random sample first.")
    return list(labelled.values())
