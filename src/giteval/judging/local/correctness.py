"""Whether an answer says what a reference says: rules for the clear cases, and a fitted score for the rest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from giteval.analysis.answers.overlap import exact_match
from giteval.judging.local.nli import Nli
from giteval.judging.local.wording import Overlap, declines, hedge, is_latin, only_repeats, overlap, plain
from giteval.wording import listed, quoted

# Raise it with any change to this package that can move a score.
RECIPE_VERSION = 4
# From `python -m benchmarks.local_judge`. The score is the fitted chance that a person accepts the answer.
WEIGHTS = {"bias": -0.34, "entailment": 0.71, "recall": 1.89, "precision": 0.61}
MAX_CONTRADICTION = 0.7
MAX_CHARACTERS = 20_000
# A reference this long stands alone. With the question before it, any paragraph on the topic seems to imply it.
_SENTENCE_WORDS = 12


@dataclass(frozen=True)
class Assessment:
    """A `score` of None means that the judge cannot decide, and `reason` says why."""

    score: float | None
    reason: str
    evidence: dict[str, Any]


def assess(nli: Nli, question: str, answer: str, golds: Sequence[str]) -> Assessment:
    if max(map(len, [question, answer, *golds])) > MAX_CHARACTERS:
        return _too_long(f"a text has over {MAX_CHARACTERS:,} characters", nli)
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
        return _ruled("language", None, "the local judge reads English only. Use an LLM judge, or review it")
    if guesses := hedge(question, answer, golds):
        return _ruled("hedge", 0.0, f"offers several answers: {quoted(guesses)}")

    overlaps = {gold: overlap(question, answer, gold) for gold in golds}
    nearest = sorted(golds, key=lambda gold: (-overlaps[gold].recall, -overlaps[gold].precision))
    objections = {gold: _objection(question, answer, gold, overlaps[gold]) for gold in nearest}
    candidates = [gold for gold in nearest if objections[gold] is None]
    if not candidates:
        return next(filter(None, objections.values()))
    # The model reads only the nearest, so that more references cost no more.
    return _inferred(nli, question, answer, candidates[0], overlaps[candidates[0]])


def score(features: Mapping[str, float], weights: Mapping[str, float]) -> float:
    # People accept some such answers from their own knowledge, which the judge lacks, so the curve is too high here.
    if not features["recall"] and features["entailment"] <= 0.5:
        return 0.0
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


def _inferred(nli: Nli, question: str, answer: str, gold: str, shared: Overlap) -> Assessment:
    def stated(text: str) -> str:
        return f"{question.rstrip('?')}? {text}" if question else text

    said = stated(answer)
    is_sentence = len(gold.split()) >= _SENTENCE_WORDS
    claim = gold if is_sentence else stated(gold)
    if (length := nli.length(said, claim)) > nli.window:
        return _too_long(f"the question, answer and reference take {length:,} tokens", nli)
    inference, reference = nli.infer(said, claim), quoted(gold, 60)
    evidence: dict[str, Any] = {
        "reference": gold,
        "entailment": inference.entailment,
        "contradiction": inference.contradiction,
        "recall": round(shared.recall, 3),
        "precision": round(shared.precision, 3),
    }
    if inference.contradiction > MAX_CONTRADICTION:
        reason = f"contradicts {reference} (contradiction {inference.contradiction:.2f})"
        return Assessment(0.0, reason, {"rule": "contradiction", **evidence})
    reason = f"against {reference}: entailment {inference.entailment:.2f}, and {shared.recall:.0%} of its key words"
    # Any paragraph on the topic has some of a sentence's words.
    if is_sentence and max(inference.entailment, shared.recall) <= 0.5:
        return Assessment(0.0, f"{reason}; one must be over half", {"rule": "unsupported", **evidence})
    return Assessment(score(evidence, WEIGHTS), reason, {"rule": "fitted", **evidence})


def _ruled(rule: str, value: float | None, reason: str) -> Assessment:
    return Assessment(value, reason, {"rule": rule})


def _too_long(size: str, nli: Nli) -> Assessment:
    return _ruled("window", None, f"{size}, and the window is {nli.window} tokens. Use an LLM judge, or review it")
