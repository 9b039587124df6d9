"""The overview's charts and its list of flaky cases."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from giteval.analysis.across_runs.flakiness import FlakyCase
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.scene import scene_between
from giteval.analysis.statistics import cost_per_call
from giteval.records.metrics import DIMENSIONS, OVERALL
from giteval.reports.site.model import HISTORY, RunView
from giteval.reports.words import figures, phrases
from giteval.wording import when

WIDTH = 320
HEIGHT = 120
LEFT = 58
RIGHT = 308
TOP = 12
BOTTOM = 100
MAX_POINTS = 40


class _Figure(NamedTuple):
    """A figure that is undecided has words and no value, since a point would read as a rise or a fall."""

    value: float | None
    label: str


@dataclass(frozen=True)
class Point:
    x: float
    y: float | None
    label: str
    view: RunView


@dataclass(frozen=True)
class Chart:
    title: str
    # One for each run, so the last is the latest run's.
    points: list[Point]
    # The line is in pieces: it breaks where the scene changed or a value is unknown.
    lines: list[str]
    breaks: list[float]
    ticks: list[tuple[float, str]]

    @property
    def dates(self) -> list[tuple[float, str, str]]:
        """Of the first run and the last, each with its place and how it is anchored there. Runs are evenly spaced."""
        first, last = (when(point.view.evaluation.run.started_at) for point in (self.points[0], self.points[-1]))
        if len(self.points) == 1:
            return [(self.points[0].x, "centred", last)]
        return [(LEFT, "start", first), (RIGHT, "end", last[11:] if first[:10] == last[:10] else last)]


def _chart(
    title: str,
    views: list[RunView],
    changed: list[bool],
    read: Callable[[Evaluation], _Figure],
    tick: Callable[[float], str],
    top: float | None = None,
) -> Iterator[Chart]:
    readings = [read(view.evaluation) for view in views]
    if not (known := [value for value, _ in readings if value is not None]):
        return
    top = top or max(known) or 1
    step = (RIGHT - LEFT) / len(views)
    points = []
    lines = [[""]]
    for index, (view, (value, label)) in enumerate(zip(views, readings, strict=True)):
        x = round(LEFT + step * (index + 0.5), 1)
        y = None if value is None else round(BOTTOM - (BOTTOM - TOP) * value / top, 1)
        points.append(Point(x, y, label, view))
        if y is None or changed[index]:
            lines.append([])
        if y is not None:
            lines[-1].append(f"{x},{y}")
    breaks = [round(LEFT + step * index, 1) for index, is_new in enumerate(changed) if is_new]
    ticks = [(BOTTOM, "0"), ((TOP + BOTTOM) / 2, tick(top / 2)), (TOP, tick(top))]
    yield Chart(title, points, [" ".join(line).strip() for line in lines if any(line)], breaks, ticks)


def _is_one_scene(before: Evaluation, after: Evaluation) -> bool:
    return len(before.cases) == len(after.cases) and scene_between(before, after).matches


def _pass_rate(evaluation: Evaluation) -> _Figure:
    cases = evaluation.cases.values()
    return _Figure(None if any(case.undecided for case in cases) else evaluation.pass_rate, phrases.rate(cases))


def _metric(name: str, evaluation: Evaluation) -> _Figure:
    mean = evaluation.metrics.get(name)
    return _Figure(mean.mean if mean and not mean.pending else None, phrases.mean_so_far(mean))


def _cost(evaluation: Evaluation) -> _Figure:
    cost = cost_per_call(evaluation.spend)
    return _Figure(cost, phrases.money(cost))


def _latency(evaluation: Evaluation) -> _Figure:
    median = evaluation.spend.comparable_latency.get("p50")
    return _Figure(median, phrases.seconds(median))


def charts(runs: list[RunView]) -> Iterator[Chart]:
    views = runs[-MAX_POINTS:]
    changed = [False, *(not _is_one_scene(old.evaluation, new.evaluation) for old, new in pairwise(views))]
    yield from _chart("Pass rate", views, changed, _pass_rate, "{:.0%}".format, 1)
    weighted = [name for name in "ABC" if any(_metric(name, view.evaluation).value is not None for view in views)]
    # With one dimension, `overall` would be the same line again.
    for name in (OVERALL, *DIMENSIONS) if len(weighted) > 1 else DIMENSIONS:
        yield from _chart(figures.title("metric", name), views, changed, partial(_metric, name), "{:.2f}".format, 1)
    yield from _chart("Cost an attempt", views, changed, _cost, phrases.money)
    yield from _chart("Median latency", views, changed, _latency, phrases.seconds)


def flaky_cases(runs: list[RunView]) -> list[tuple[FlakyCase, RunView]]:
    """Each case that is flaky in one of the recent runs, with the newest such run. The least steady come first."""
    newest = {name: (flaky, view) for view in runs[-HISTORY:] for name, flaky in view.flaky.items()}
    return sorted(newest.values(), key=lambda entry: entry[0].steadiness)
