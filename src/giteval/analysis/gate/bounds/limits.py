"""The suite's limits on cost, latency and metrics. One is broken by a change that is past it and more than chance."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from giteval.analysis.figures.changes import Figure
from giteval.analysis.figures.paired import t_for, z_for
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.gate.early_stop import next_look, reached_look
from giteval.analysis.gate.gathering import GatheredFindings
from giteval.analysis.statistics import ALPHA
from giteval.records import findings as found
from giteval.records.base import Json
from giteval.records.settings import GateSettings, Look

# All limits share it. The tests on passes spend the rest of the false alarms that the gate allows itself.
LIMITS_LEVEL = 0.015


@dataclass(frozen=True)
class _HeldFigure:
    key: str
    size: float
    metric: str | None
    figure: Figure
    before: float
    after: float

    @property
    def is_past(self) -> bool:
        excess = self.before - self.after - self.size if self.metric else self.after - self.before * (1 + self.size)
        return round(excess, 12) > 0

    @property
    def worsening(self) -> float:
        return (-1 if self.metric else 1) * self.figure.test.effect if self.figure.test else 0

    def is_sure(self, level: float) -> bool:
        return self.figure.test is not None and self.worsening > 0 and self.figure.test.p <= level

    def is_ruled_out(self, look: Look, level: float) -> bool:
        """Whether the rest of the run could hardly break it. Drift is the same for all of a run's attempts."""
        if self.is_past or not (test := self.figure.test) or test.least_possible_p > level:
            return False
        size = math.log1p(self.size) if self.figure.is_ratio else self.size if self.metric else self.size * self.before
        worst = self.worsening + test.error * t_for(look.clearance, test.freedom)
        return round(worst - max(size, z_for(level) * test.drift), 12) <= 0

    @property
    def facts(self) -> dict[str, Json]:
        named = {"against": "baseline", "key": self.key, "limit": self.size, "metric": self.metric}
        return named | {"before": self.before, "after": self.after, "change": self.figure.change}


def level_of_each(settings: GateSettings) -> float:
    ceilings = (settings.max_cost_increase, settings.max_latency_increase, settings.prefer)
    return LIMITS_LEVEL / max(1, len(settings.max_metric_drop) + sum(ceiling is not None for ceiling in ceilings))


def _held_figures(comparison: RunComparison, settings: GateSettings) -> Iterator[_HeldFigure | found.LimitUnchecked]:
    ceilings = {"cost": settings.max_cost_increase, "latency": settings.max_latency_increase}
    for kind, size in ((kind, size) for kind, size in ceilings.items() if size is not None):
        key, figure = f"max_{kind}_increase", comparison.figure(kind, kind)
        if not (figure and figure.change) or figure.unknown:
            yield found.LimitUnchecked(against="baseline", key=key)
        elif kind == "latency":
            old, new = (spend.comparable_latency["p50"] for spend in comparison.spends)
            yield _HeldFigure(key, size, None, figure, old, new)
        else:
            yield _HeldFigure(key, size, None, figure, figure.change.before, figure.change.after)
    key = "max_metric_drop"
    for metric, size in settings.max_metric_drop.items():
        figure, now = comparison.figure("metric", metric), comparison.metrics.get(metric, (None, None))[1]
        if not (figure and figure.change and now) or now.pending:
            yield found.LimitUnchecked(against="baseline", key=key, metric=metric)
        elif changes := comparison.changes_to_metric(metric):
            yield found.LimitUnchecked(against="baseline", key=key, metric=metric, changes=changes)
        else:
            yield _HeldFigure(key, size, metric, figure, figure.change.before, figure.change.after)


def hold_to_limits(comparison: RunComparison, settings: GateSettings) -> GatheredFindings:
    held = GatheredFindings()
    after, level = comparison.after, level_of_each(settings)
    look = reached_look(after)
    for limit in _held_figures(comparison, settings):
        if isinstance(limit, found.LimitUnchecked):
            held.doubts.append(limit)
            held.wanted |= next_look(after)
        elif not after.is_short:
            _judge_whole_run(limit, level, held, is_strict=settings.strict)
        elif settings.strict:
            held.wanted |= next_look(after) if limit.is_past else {}
        elif look and limit.is_past and limit.is_sure(level * look.level / ALPHA):
            held.regressions.append(found.LimitBroken(**limit.facts))
        elif not (look and limit.is_ruled_out(look, level)):
            held.wanted |= next_look(after)
    return held


def _judge_whole_run(limit: _HeldFigure, level: float, held: GatheredFindings, *, is_strict: bool) -> None:
    if not limit.is_past:
        return
    test = limit.figure.test
    if is_strict or limit.is_sure(ALPHA if limit.figure.has_moved else level):
        held.regressions.append(found.LimitBroken(**limit.facts))
    elif test is None or (test.least_possible_p > level and limit.worsening > z_for(level) * test.drift):
        held.doubts.append(found.LimitUntested(**limit.facts))
    else:
        held.remarks.append(found.LimitWithinNoise(**limit.facts, unseen=limit.figure.shown(test.unseen(level))))
