"""What a revision keeps of each case's scores, cost and latency, so that a comparison need read no attempt."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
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


def _spent(attempts: Sequence[Attempt], read: Callable[[Attempt], float | None]) -> Moments | None:
    """None if an answered attempt does not report it, since those that do need not be typical."""
    values = [(attempt.outcome, read(attempt)) for attempt in attempts]
    return None if ("answered", None) in values else moments(value for _, value in values)


def _log_latency(attempt: Attempt) -> float | None:
    seconds = attempt.comparable_latency
    return None if seconds is None else math.log(max(seconds, _INSTANT))


def case_figures(
    attempts: Iterable[Attempt], criteria: Mapping[str, Sequence[Decision]], metrics: Mapping[str, Sequence[Decision]]
) -> CaseFigures:
    valid = [attempt for attempt in attempts if attempt.valid]
    return CaseFigures(
        cost=_spent(valid, lambda a: a.cost),
        tokens=_spent(valid, lambda a: a.usage.total_tokens if a.usage else None),
        model_calls=_spent(
            valid, lambda a: (a.trace_summary or {}).get("model") if a.trace_status == "complete" else None
        ),
        latency=_spent(valid, _log_latency),
        criteria=_scored(criteria),
        metrics=_scored(metrics),
    )
