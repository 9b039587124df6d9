"""The metrics of dimension D: time, tokens and queries, each against a limit."""

from collections.abc import Callable
from functools import partial

from giteval.analysis.text import words
from giteval.judging.metrics.base import Measure, NotApplicableError, Subject

_FLOOR = 0.1


def _observed(subject: Subject, group: str, key: str) -> float | None:
    """What the agent reported, or else what the node or tool that the suite names for it took."""
    attempt = subject.sample.attempt
    times = attempt.times
    if group == "latency":
        return times.latency
    reported = (times.timings if group == "timings" else attempt.counters) or {}
    step = getattr(subject.scorecard, group).get(key)
    if key in reported or step is None:
        return reported.get(key)
    if group == "timings":
        return times.steps.get(step)
    total = (attempt.step_totals or {}).get(step)
    return total.count if total else 0 if attempt.trace_status == "complete" else None


def _against_limit(group: str, key: str, subject: Subject) -> Measure:
    value = _observed(subject, group, key)
    limit = subject.scorecard.limits[key]
    name = group if group == key else f"{group}.{key}"
    if value is None:
        raise NotApplicableError(f"the attempt has no {name}")
    return Measure(1 - min(1, value / limit), f"{name} is {value:.4g}, of a limit of {limit:g}")


def token_efficiency(subject: Subject) -> Measure:
    gold = max((len(words(text)) for text in subject.sample.case.expected or ()), default=0)
    said = len(words(subject.sample.answer))
    if not gold or not said:
        raise NotApplicableError("the answer is empty" if gold else "the case has no `expected` text")
    return Measure(min(1, max(_FLOOR, gold / said)), f"{said} tokens, where the gold answer has {gold}")


RULES: dict[str, Callable[[Subject], Measure]] = {
    **{f"{key}_latency_norm": partial(_against_limit, "timings", key) for key in ("stage2", "stage3", "stage4")},
    "end_to_end_norm": partial(_against_limit, "latency", "latency"),
    "token_efficiency": token_efficiency,
    "neo4j_query_norm": partial(_against_limit, "counters", "neo4j_queries"),
    "pg_query_norm": partial(_against_limit, "counters", "pg_queries"),
}
