"""Means of metrics, dimensions and `overall`. What is pending or does not apply is counted, never averaged."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from giteval.analysis.verdicts import Decision
from giteval.records.definitions import Scorecard
from giteval.records.judgments import Mean
from giteval.records.metrics import DIMENSIONS, METRICS, OVERALL

TRACKS_APART = 0.3


def are_apart(rule: float | None, llm: float | None) -> bool:
    return rule is not None and llm is not None and round(abs(rule - llm), 9) > TRACKS_APART


def mean_of(decisions: Sequence[Decision]) -> Mean:
    scores = [decision.score for decision in decisions if decision.score is not None]
    pending = sum(decision.verdict == "pending" for decision in decisions)
    return Mean(
        mean=fmean(scores) if scores else None,
        scored=len(scores),
        pending=pending,
        not_applicable=len(decisions) - len(scores) - pending,
    )


def _weighted(parts: Iterable[tuple[Mean, float]], *, partial: bool = False) -> Mean:
    parts = list(parts)
    known = [(part.mean, weight) for part, weight in parts if part.mean is not None and weight]
    return Mean(
        mean=math.fsum(mean * weight for mean, weight in known) / math.fsum(w for _, w in known) if known else None,
        scored=sum(part.scored for part, _ in parts),
        pending=sum(part.pending for part, _ in parts),
        not_applicable=sum(part.not_applicable for part, _ in parts),
        partial=partial or any(part.partial or (part.pending and part.mean is None) for part, _ in parts) or None,
    )


def dimension_of(scorecard: Scorecard, name: str) -> str | None:
    return METRICS[name].dimension if name in METRICS else scorecard.custom[name].dimension


def scorecard_over(scorecard: Scorecard, cases: Sequence[Mapping[str, Mean]]) -> dict[str, Mean]:
    """`overall`, then the dimensions, then each metric."""
    metrics = {
        name: _weighted((case[name], case[name].scored) for case in cases if name in case).model_copy(
            update={"partial": None}
        )
        for name in scorecard.metrics
    }
    if not metrics:
        return {}
    dimensions = {
        letter: _weighted((mean, 1) for name, mean in metrics.items() if dimension_of(scorecard, name) == letter)
        for letter in DIMENSIONS
    }
    weighted = [(dimensions[letter], weight) for letter, weight in scorecard.weights.items() if weight]
    overall = _weighted(weighted, partial=any(mean.mean is None for mean, _ in weighted))
    return {OVERALL: overall, **dimensions, **metrics}
