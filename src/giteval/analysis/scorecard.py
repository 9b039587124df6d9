"""Means of metrics, dimensions and `overall`. What is pending or does not apply is counted, never averaged."""

import math
from collections.abc import Iterable, Mapping, Sequence

from giteval.records.definitions import Scorecard
from giteval.records.judgments import Mean
from giteval.records.metrics import DIMENSIONS, METRICS, OVERALL
from giteval.records.settings import UNIT, Scale

TRACKS_APART = 0.3


def are_apart(rule: float | None, llm: float | None) -> bool:
    return rule is not None and llm is not None and round(abs(rule - llm), 9) > TRACKS_APART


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


def _as_share(value: Mean, scale: Scale) -> Mean:
    return value if value.mean is None or scale == UNIT else value.model_copy(update={"mean": scale.share(value.mean)})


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
    shares = {name: _as_share(mean, scorecard.scale_of(name)) for name, mean in metrics.items()}
    dimensions = {
        letter: _weighted((mean, 1) for name, mean in shares.items() if dimension_of(scorecard, name) == letter)
        for letter in DIMENSIONS
    }
    weighted = [(dimensions[letter], weight) for letter, weight in scorecard.weights.items() if weight]
    overall = _weighted(weighted, partial=any(mean.mean is None for mean, _ in weighted))
    return {OVERALL: overall, **dimensions, **metrics}


def shares_in_groups(scorecard: Scorecard, scored: Sequence[str]) -> dict[str, dict[str, float]]:
    """For `overall` and each dimension, the weight in it of each of these metrics, if they alone have scores."""
    groups: dict[str, dict[str, float]] = {name: {} for name in (OVERALL, *DIMENSIONS)}
    for metric in scored:
        alone = {name: Mean(mean=scorecard.scale_of(name).at(name == metric), scored=1) for name in scored}
        means = scorecard_over(scorecard, [alone])
        for name, shares in groups.items():
            shares |= {metric: share} if (share := means[name].mean) else {}
    return {name: shares for name, shares in groups.items() if shares}
