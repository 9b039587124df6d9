"""The LLM tracks: what each one asks, and when it need not ask at all."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from giteval.analysis.text import sentences
from giteval.judging.llm.parsing import Reading, read_verdict
from giteval.judging.llm.questions import JudgeInput, as_it_is
from giteval.judging.metrics import readings
from giteval.judging.metrics.base import Measure, NotApplicableError, Subject
from giteval.judging.metrics.retrieval import chunk_entities, need_chunks
from giteval.records.judgments import JudgeCall

Derive = Callable[[Reading], Reading]
_NOTHING_RETRIEVED = Measure(0, "nothing was retrieved")


@dataclass(frozen=True)
class Asking:
    shown: JudgeInput
    read: Callable[[JudgeCall], Reading] = read_verdict
    derive: Derive = as_it_is
    # Applied when the judge saw only part of the context.
    when_cut: Derive = as_it_is


def _shown(subject: Subject, *, fused: bool = False) -> JudgeInput:
    """A prompt gets the chunks or the fused context, whichever its metric is about, and not both."""
    shown = JudgeInput.of(subject.sample)
    if fused or shown.contexts is None:
        subject.need_text(subject.fused)
        return shown if shown.fused_context is None else replace(shown, contexts=None)
    subject.need_text(subject.retrieved)
    return replace(shown, fused_context=None)


def _need_gold(subject: Subject) -> None:
    if not any(subject.sample.case.expected or ()):
        raise NotApplicableError("the case has no `expected` text")


def _context_recall(subject: Subject) -> Asking | Measure:
    shown = _shown(subject)
    _need_gold(subject)
    if not subject.retrieved:
        return _NOTHING_RETRIEVED
    return Asking(shown, readings.read_points, when_cut=partial(readings.unless_cut, "a missed point"))


def _graded(derive: Derive, subject: Subject) -> Asking | Measure:
    if not subject.chunks:
        return _NOTHING_RETRIEVED
    shown = _shown(subject)
    top = (shown.contexts or [])[: subject.scorecard.top_k]
    return Asking(replace(shown, contexts=top), partial(readings.read_grades, len(top)), derive)


def _about_all_chunks(subject: Subject) -> Asking | Measure:
    shown = _shown(subject)
    return Asking(shown) if subject.retrieved else _NOTHING_RETRIEVED


def _entity_utilization(subject: Subject) -> Asking:
    return Asking(
        replace(_shown(subject, fused=True), entities=chunk_entities(subject)),
        when_cut=partial(readings.unless_cut, "an entity"),
    )


def _context_diversity(subject: Subject) -> Asking:
    need_chunks(subject)
    return Asking(_shown(subject))


def _contamination(subject: Subject) -> Asking:
    if not subject.fused.strip():
        raise NotApplicableError("the fused context is empty")
    return Asking(_shown(subject, fused=True))


def _correctness(subject: Subject) -> Asking:
    if subject.sample.case.expected is None:
        raise NotApplicableError("the case has no `expected`")
    return Asking(JudgeInput.of(subject.sample))


def _completeness(subject: Subject) -> Asking:
    _need_gold(subject)
    return Asking(JudgeInput.of(subject.sample), readings.read_points)


def _about_the_answer(read: Callable[[JudgeCall], Reading], subject: Subject) -> Asking:
    if not subject.sample.answer.strip():
        raise NotApplicableError("the answer is empty")
    return Asking(JudgeInput.of(subject.sample), read)


def _claims(derive: Derive, subject: Subject) -> Asking:
    shown = _shown(subject, fused=True)
    if not (count := len(sentences(subject.sample.answer))):
        raise NotApplicableError("the answer makes no factual claim")
    return Asking(
        shown, partial(readings.read_claims, count), derive, partial(readings.unless_cut, "the support for a claim")
    )


def _citation_f1(subject: Subject) -> Asking | Measure:
    chunks = subject.chunks
    given = subject.sample.attempt.citations
    shown = _shown(subject)
    citations = list(
        dict.fromkeys(
            re.findall(r"\[(\d+|[^\[\]\s]+\.\w[^\[\]\s]*)\]", subject.sample.answer) if given is None else given
        )
    )
    if not citations:
        if given is None or not subject.sample.answer.strip():
            raise NotApplicableError("the agent gave no citations" if given is None else "the answer is empty")
        return Measure(0, "the answer cites nothing")
    attempt = subject.sample.attempt
    addresses = {name for chunk in chunks for name in attempt.addresses_of(chunk)} | {
        str(n + 1) for n in range(len(chunks))
    }
    addresses |= {citation for citation in citations if attempt.own_name(citation) in addresses}
    # Chunks that do not say where they are from leave the question of existence to the judge.
    existing = addresses if subject.sources_are_known else addresses | {c for c in citations if not c.isdigit()}
    read = partial(readings.read_citations, citations, existing)
    return Asking(replace(shown, citations=citations), read, when_cut=readings.citations_unless_cut)


def _multi_hop(subject: Subject) -> Asking:
    if not subject.sample.case.multi_hop:
        raise NotApplicableError("the case is not marked `multi_hop`")
    return Asking(JudgeInput.of(subject.sample))


TRACKS: dict[str, Callable[[Subject], Asking | Measure]] = {
    "context_recall": _context_recall,
    "context_precision": partial(_graded, readings.graded_precision),
    "context_relevancy": _about_all_chunks,
    "entity_utilization": _entity_utilization,
    "mrr": partial(_graded, readings.graded_mrr),
    "ndcg": partial(_graded, readings.graded_ndcg),
    "context_diversity": _context_diversity,
    "cross_doc_coverage": _about_all_chunks,
    "context_json_contamination": _contamination,
    "answer_correctness": _correctness,
    "answer_completeness": _completeness,
    "answer_relevancy": lambda subject: Asking(JudgeInput.of(subject.sample)),
    "faithfulness": partial(_claims, readings.faithfulness),
    "hallucination_rate": partial(_claims, readings.uninvented),
    "factual_consistency": partial(_about_the_answer, read_verdict),
    "citation_f1": _citation_f1,
    "conciseness": partial(_about_the_answer, read_verdict),
    "answer_readability": partial(_about_the_answer, read_verdict),
    "cot_quality": partial(_about_the_answer, readings.read_on_scale),
    "reasoning_depth": partial(_about_the_answer, readings.read_on_scale),
    "multi_hop_accuracy": _multi_hop,
}
