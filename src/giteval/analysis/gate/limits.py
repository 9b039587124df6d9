"""The suite's limits on cost, latency and metrics."""

from collections.abc import Iterator

from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.statistics import cost_per_call
from giteval.records.findings import LimitBroken, LimitUnchecked
from giteval.records.settings import GateSettings


def limit_findings(comparison: RunComparison, settings: GateSettings) -> Iterator[LimitBroken | LimitUnchecked]:
    growths = (
        ("max_cost_increase", settings.max_cost_increase, cost_per_call),
        ("max_latency_increase", settings.max_latency_increase, lambda spend: spend.comparable_latency.get("p50")),
    )
    for key, limit, read in growths:
        if limit is None:
            continue
        old, new = map(read, comparison.spends)
        if old is None or new is None:
            yield LimitUnchecked(key=key)
        elif round(new - old * (1 + limit), 12) > 0:
            yield LimitBroken(key=key, limit=limit, before=old, after=new)
    key = "max_metric_drop"
    measured = comparison.after.definitions.suite.scorecard.metrics
    for metric, drop in settings.max_metric_drop.items():
        was, now = comparison.metrics.get(metric, (None, None))
        if not (was and now) or was.mean is None or now.mean is None or now.pending:
            yield LimitUnchecked(key=key, metric=metric)
        elif changes := [c for c in comparison.metric_changes if metric not in measured or c != "the metrics changed"]:
            yield LimitUnchecked(key=key, metric=metric, changes=changes)
        elif round(was.mean - now.mean, 12) > drop:
            yield LimitBroken(key=key, limit=drop, before=was.mean, after=now.mean, metric=metric)
