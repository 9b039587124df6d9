"""Whether an answer says what a reference says: rules over shared words and a model's readings of the two."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import Any

from giteval.analysis.answers.overlap import exact_match
from giteval.analysis.text import sentences, words
from giteval.judging.local.guesses import Guesses, guesses
from giteval.judging.local.nli import Inference, Nli
from giteval.judging.local.statements import as_answer, nearest_part, other_part, statements
from giteval.judging.local.variants import spellings, with_initials_of, with_number_of
from giteval.judging.local.wording import (
    Overlap,
    declines,
    denies,
    is_latin,
    is_yes_or_no,
    looks_alike,
    only_repeats,
    overlap,
    plain,
    terms,
)
from giteval.wording import counted, listed, quoted

# Raise it with any change to this package that can move a score.
RECIPE_VERSION = 5
# From `python -m benchmarks.local_judge`. The score is the fitted chance that a person accepts the answer.
WEIGHTS = {"bias": 1.17, "entailment": 0.77, "contradiction": -1.1, "recall": 0.49, "precision": 0.38}
MAX_CHARACTERS = 20_000
# The model's chances from which a thing is likely, sure and certain.
_LIKELY, _SURE, _CERTAIN = 0.5, 0.8, 0.9
# Of what the answer adds to the question, the share below which the reference's words may be there by chance.
_IN_PASSING = 0.2
# The share of a claim's key words with which an answer states it, if the model does not object.
_NEARLY_ALL = 0.85
# A reference this long is a claim in itself. With the question before it, any paragraph on the topic implies it.
_SENTENCE_WORDS = 12
_ASK_ANOTHER = "Use an LLM judge, or review it"


@dataclass(frozen=True)
class Assessment:
    """A `score` of None means that the judge cannot decide, and `reason` says why."""

    score: float | None
    reason: str
    evidence: dict[str, Any]


def assess(nli: Nli, question: str, answer: str, golds: Sequence[str]) -> Assessment:
    if max(map(len, [question, answer, *golds])) > MAX_CHARACTERS:
        return _too_long(f"a text has over {MAX_CHARACTERS:,} characters", nli)
    golds = [spelling for gold in golds for spelling in spellings(gold)]
    if matched := [gold for gold in golds if exact_match(answer, [gold])]:
        return _ruled("match", 1.0, f"matches {quoted(matched[0], 60)}")
    question, answer = plain(question), plain(answer)
    golds = sorted({plain(gold) for gold in golds} - {""})
    if not golds:
        return _ruled("no reference", None, "there is no reference answer. Give the case an `expected`")
    if not any(map(str.isalnum, answer)):
        return _ruled("empty", 0.0, "the answer has no words")
    golds = list(filter(is_latin, golds))
    if not (golds and is_latin(answer) and is_latin(question)):
        return _ruled("language", None, f"the local judge reads English only. {_ASK_ANOTHER}")
    golds = [with_number_of(answer, with_initials_of(answer, gold, question), question) for gold in golds]
    answer = with_initials_of(" . ".join(golds), answer, question)
    if (offered := guesses(question, answer, golds)) and offered.kind == "sure":
        return _ruled("hedge", 0.0, f"offers several answers: {quoted(offered.words)}")

    overlaps = {gold: overlap(question, answer, gold) for gold in golds}
    nearest = sorted(golds, key=lambda gold: (-overlaps[gold].recall, -overlaps[gold].precision))
    objections = {gold: _objection(question, answer, gold, overlaps[gold]) for gold in nearest}
    # The model reads only the nearest, so that more references cost no more.
    if (gold := next((gold for gold in nearest if objections[gold] is None), None)) is None:
        return next(filter(None, objections.values()))
    if (length := nli.length(*next(statements(question, "", gold))) + nli.length(answer, "")) > nli.window:
        return _too_long(f"the question, answer and reference take {length:,} tokens", nli)
    if len(gold.split()) >= _SENTENCE_WORDS:
        found = _of_claims(nli, question, answer, gold, overlaps[gold])
        unread = [(rest, claim) for claim in sentences(gold) if (rest := other_part(answer, claim))]
    else:
        found = _of_short_reference(nli, question, answer, gold, overlaps[gold], offered)
        unread = [as_answer(question, rest, gold)] if (rest := other_part(answer, gold)) else []
    # A pass must hold for the whole answer, and not only for the sentences that are nearest to the reference.
    if found.score and any(nli.infer(*pair).contradiction > _SURE for pair in unread):
        return _ruled("unclear", None, f"states {quoted(gold, 60)}, but may deny it elsewhere. {_ASK_ANOTHER}")
    return found


def score(features: Mapping[str, float], weights: Mapping[str, float]) -> float:
    total = sum(weight * (1 if name == "bias" else features[name]) for name, weight in weights.items())
    return round(1 / (1 + math.exp(-total)), 2)


def _objection(question: str, answer: str, gold: str, shared: Overlap) -> Assessment | None:
    reference = quoted(gold, 60)
    if shared.changes_a_number:
        said, wanted = (listed(f"{n:f}" for n in found) for found in (shared.other_numbers, shared.missing_numbers))
        return _ruled("number", 0.0, f"has {said} where {reference} has {wanted}")
    if shared.recall <= 0.5 and declines(answer) and not declines(gold):
        return _ruled("declined", 0.0, f"declines to answer, and the reference is {reference}")
    if only_repeats(question, answer, gold):
        return _ruled("repeat", 0.0, f"only repeats the question, and the reference is {reference}")
    return None


def _evidence(gold: str, shared: Overlap, entailment: float, contradiction: float) -> dict[str, Any]:
    figures = {"entailment": entailment, "contradiction": contradiction}
    figures |= {"recall": shared.recall, "precision": shared.precision}
    return {"reference": gold} | {name: round(value, 3) for name, value in figures.items()}


def _readings(nli: Nli, pairs: Iterable[tuple[str, str]], recall: float) -> Iterator[Inference]:
    """One statement after another, until the model clearly agrees with the words."""
    for premise, claim in pairs:
        yield (reading := nli.infer(premise, claim))
        if reading.entailment > _SURE if recall == 1 else reading.contradiction > _CERTAIN and recall < 0.5:
            return


def _of_short_reference(
    nli: Nli, question: str, answer: str, gold: str, shared: Overlap, offered: Guesses | None
) -> Assessment:
    is_held, is_asked = shared.recall == 1, set(terms(gold)) <= set(terms(question))
    # The later statements take any mention of the reference for an answer.
    is_only_mentioned = offered or (is_asked and "or" not in words(question))
    count = 1 if is_only_mentioned or denies(question, answer, gold) else None if is_held else 2
    readings = list(_readings(nli, islice(statements(question, answer, gold), count), shared.recall))
    contradictions = [reading.contradiction for reading in readings]
    # Where the answer has every word of the reference, a contradiction is more often the model's slip than true.
    entailment = (max if is_held else fmean)([reading.entailment for reading in readings])
    evidence, reference = _evidence(gold, shared, entailment, fmean(contradictions)), quoted(gold, 60)
    reason = f"against {reference}: entailment {entailment:.2f}, and {shared.recall:.0%} of its key words"
    is_unsure, is_unlikely = entailment <= _SURE, entailment <= _LIKELY
    if is_unsure and (min if is_held else fmean)(contradictions) > _LIKELY:
        return _contradicted(evidence)
    if is_unlikely and offered:
        return _ruled("hedge", 0.0, f"offers {reference} as only one of several answers", evidence)
    # A yes or a no is often given without that word.
    if is_unlikely and not shared.recall and not is_yes_or_no(gold):
        return _ruled("unsupported", 0.0, reason, evidence)
    is_shaky = entailment <= _CERTAIN or shared.missing_numbers or looks_alike(question, answer, gold)
    is_late = shared.precision < _IN_PASSING and overlap(question, sentences(answer)[0], gold).recall < 1
    doubts = {
        f"may mean {reference}, but has none of its words": not shared.recall and is_shaky,
        f"has only a part of {reference}, which may not be enough": entailment <= _CERTAIN and shared.lacks_main_part,
        f"has words of {reference}, but perhaps not as its answer": is_unsure
        and (is_only_mentioned or evidence["contradiction"] > _LIKELY or (is_unlikely and (is_late or is_asked))),
        f"has {reference} as one item of a list": offered and offered.kind == "bare",
    }
    if doubt := next((said for said, holds in doubts.items() if holds), None):
        return _ruled("unclear", None, f"{doubt}. {_ASK_ANOTHER}", evidence)
    return _ruled("fitted", score(evidence, WEIGHTS), reason, evidence)


def _of_claims(nli: Nli, question: str, answer: str, gold: str, shared: Overlap) -> Assessment:
    """Each sentence of a long reference is looked for by itself."""
    # A few words mean nothing without their question.
    lead = f"{question} " if len(answer.split()) < _SENTENCE_WORDS else ""
    claims = sentences(gold) or [gold]
    readings = [nli.infer(lead + nearest_part(answer, claim), claim) for claim in claims]
    stated = 0
    for claim, reading in zip(claims, readings, strict=True):
        recall = overlap("", answer, claim).recall
        is_implied = recall > 0 and reading.entailment > _LIKELY
        stated += is_implied or (recall >= _NEARLY_ALL and reading.contradiction < 1 - _SURE)
    entailments = [reading.entailment for reading in readings]
    evidence = _evidence(gold, shared, fmean(entailments), max(reading.contradiction for reading in readings))
    reason = f"states {stated} of {counted(len(claims), 'sentence')} of {quoted(gold, 60)}"
    reason += f", with {shared.recall:.0%} of the key words"
    if evidence["contradiction"] > _SURE:
        return _contradicted(evidence)
    if stated == len(claims) and shared.recall > 1 - _NEARLY_ALL:
        return _ruled("claims", round((1 + max(fmean(entailments), shared.recall)) / 2, 2), reason, evidence)
    if shared.recall <= 0.5 and max(entailments) <= _SURE:
        return _ruled("unsupported", 0.0, reason, evidence)
    return _ruled("unclear", None, f"{reason}, which may or may not be enough. {_ASK_ANOTHER}", evidence)


def _contradicted(evidence: Mapping[str, Any]) -> Assessment:
    reason = f"contradicts {quoted(evidence['reference'], 60)} (contradiction {evidence['contradiction']:.2f})"
    return _ruled("contradiction", 0.0, reason, evidence)


def _ruled(rule: str, value: float | None, reason: str, evidence: Mapping[str, Any] | None = None) -> Assessment:
    return Assessment(value, reason, {"rule": rule, **(evidence or {})})


def _too_long(size: str, nli: Nli) -> Assessment:
    return _ruled("window", None, f"{size}, and the window is {nli.window} tokens. {_ASK_ANOTHER}")
