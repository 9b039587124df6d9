"""What a revision keeps of each case's scores, cost and latency, so that a comparison need read no attempt."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from giteval.records.judgments import CaseFigures, Decision, Moments
from giteval.records.runs import Attempt

# A logarithm needs more than 0.
_INSTANT = 1e-6


def moments(values: Iterable[float | None]) -> Moments | None:
    if not (known := [value for value in values if value is not None]):
        return None
    mean = fmean(known)
    return len(known), mean, math.fsum((value - mean) ** 2 for value in known)


def _of_scores(decisions: Sequence[Decision]) -> Moments | None:
    """Equal answers share one verdict of the judge, and so hide how much it varies. Their case is then one draw."""
    found = moments(decision.score for decision in decisions)
    opinions = [decision.opinion for decision in decisions if decision.opinion and decision.score is not None]
    return (1, found[1], 0.0) if found and len(set(opinions)) < len(opinions) else found


def _scored(topics: Mapping[str, Sequence[Decision]]) -> dict[str, Moments] | None:
    return {name: found for name, decisions in topics.items() if (found := _of_scores(decisions))} or None


def case_figures(
    attempts: Iterable[Attempt], criteria: Mapping[str, Sequence[Decision]], metrics: Mapping[str, Sequence[Decision]]
) -> CaseFigures:
    valid = [attempt for attempt in attempts if attempt.valid]
    times = (attempt.comparable_latency for attempt in valid)
    return CaseFigures(
        cost=moments(attempt.cost for attempt in valid),
        tokens=moments(attempt.usage.total_tokens for attempt in valid if attempt.usage),
        model_calls=moments((a.trace_summary or {}).get("model") for a in valid if a.trace_status == "complete"),
        latency=moments(math.log(max(time, _INSTANT)) for time in times if time is not None),
        criteria=_scored(criteria),
        metrics=_scored(metrics),
    )
