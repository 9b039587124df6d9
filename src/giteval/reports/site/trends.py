"""The overview's charts and its list of flaky cases."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate import cost_per_call
from giteval.analysis.scene import scene_between
from giteval.records.metrics import DIMENSIONS, OVERALL
from giteval.reports import phrases
from giteval.reports.site.model import HISTORY, RunView

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 320, 120, 58, 308, 12, 100
_MAX_POINTS = 40
_MAX_FLAKY = 10


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label: str
    view: RunView


@dataclass(frozen=True)
class Chart:
    title: str
    points: list[Point]
    # The line is in pieces: it breaks where the scene changed or a value is unknown.
    lines: list[str]
    breaks: list[float]
    ticks: list[tuple[float, str]]


def _chart(
    title: str,
    views: list[RunView],
    changed: list[bool],
    read: Callable[[Evaluation], float | None],
    show: Callable[[float], str],
    top: float | None = None,
) -> Iterator[Chart]:
    values = [read(view.evaluation) for view in views]
    if not (known := [value for value in values if value is not None]):
        return
    top, step = top or max(known) or 1, (RIGHT - LEFT) / len(views)
    points, lines = [], [[""]]
    for index, (view, value) in enumerate(zip(views, values, strict=True)):
        if value is None or changed[index]:
            lines.append([])
        if value is not None:
            x, y = round(LEFT + step * (index + 0.5), 1), round(BOTTOM - (BOTTOM - TOP) * value / top, 1)
            points.append(Point(x, y, show(value), view))
            lines[-1].append(f"{x},{y}")
    breaks = [round(LEFT + step * index, 1) for index, is_new in enumerate(changed) if is_new]
    ticks = [(BOTTOM, "0"), ((TOP + BOTTOM) / 2, show(top / 2)), (TOP, show(top))]
    yield Chart(title, points, [" ".join(line).strip() for line in lines if any(line)], breaks, ticks)


def charts(runs: list[RunView]) -> Iterator[Chart]:
    views = runs[-_MAX_POINTS:]
    changed = [False, *(not scene_between(old.evaluation, new.evaluation).matches for old, new in pairwise(views))]

    def metric(name: str, evaluation: Evaluation) -> float | None:
        return evaluation.metrics[name].mean if name in evaluation.metrics else None

    yield from _chart("Pass rate", views, changed, lambda e: e.pass_rate, "{:.0%}".format, 1)
    titles = {name: f"{name} {title}" for name, title in DIMENSIONS.items()}
    weighted = [name for name in "ABC" if any(metric(name, view.evaluation) is not None for view in views)]
    # With one dimension, `overall` would be the same line again.
    for name, title in ({OVERALL: "Overall score"} | titles if len(weighted) > 1 else titles).items():
        yield from _chart(title, views, changed, partial(metric, name), "{:.2f}".format, 1)
    yield from _chart("Cost a call", views, changed, lambda e: cost_per_call(e.spend), phrases.money)
    yield from _chart("Median latency", views, changed, lambda e: e.spend.latency.get("p50"), phrases.seconds)


def flaky_cases(runs: list[RunView]) -> list[tuple[str, int, int, RunView]]:
    """Cases that one agent both passed and failed: passes, decided attempts, and the last run that shows it."""
    counts: dict[tuple[str, str, str], tuple[int, int, RunView]] = {}
    for view in runs[-HISTORY:]:
        evaluation = view.evaluation
        for case in evaluation.cases.values():
            if not all(attempt in evaluation.homes for attempt in case.attempts):
                key = (
                    case.id,
                    evaluation.definitions.case_hashes[case.id],
                    f"{evaluation.run.agent} {evaluation.run.collection}",
                )
                passes, decided, _ = counts.get(key, (0, 0, view))
                counts[key] = passes + case.passes, decided + case.passes + case.fails, view
    mixed = {key[0]: found for key, found in counts.items() if 0 < found[0] < found[1]}
    ranked = sorted(mixed.items(), key=lambda item: abs(item[1][0] / item[1][1] - 0.5))
    return [(case, *found) for case, found in ranked[:_MAX_FLAKY]]
