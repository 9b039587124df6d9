"""A matrix's quality against its cost, and against its latency."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from giteval.analysis.choosing.matrix import Level, MatrixReading, VariantResult
from giteval.reports.words import phrases

WIDTH, HEIGHT = 460, 280
LEFT, RIGHT, TOP, BOTTOM = 48, 430, 16, 236
_TICKS = 4


@dataclass(frozen=True)
class Mark:
    number: int
    variant: VariantResult
    x: float
    y: float
    across: tuple[float, float]
    up: tuple[float, float]
    said: str


@dataclass(frozen=True)
class Plot:
    title: str
    axis: str
    marks: list[Mark]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    # The variants that lack one of the two figures.
    left_out: list[str]


def _ends(level: Level) -> tuple[float, float]:
    return level.interval or (level.value, level.value)


def _round_up(step: float) -> float:
    unit = 10.0 ** math.floor(math.log10(step or 1))
    return next(size * unit for size in (1, 1.5, 2, 2.5, 3, 4, 5, 7.5, 10) if size * unit >= step)


def _plot(
    reading: MatrixReading, axis: str, read: Callable[[VariantResult], Level | None], show: Callable[[float], str]
) -> Iterator[Plot]:
    every = [(number, variant, read(variant), variant.pass_rate) for number, variant in enumerate(reading.ranked, 1)]
    known = [(number, variant, across, up) for number, variant, across, up in every if across and up]
    if not known:
        return
    # One wild interval must not squeeze all the marks together.
    most = _TICKS * _round_up(max(min(_ends(across)[1], 2 * across.value) for *_, across, _ in known) / _TICKS)
    least = min(int(5 * min(_ends(up)[0] for *_, up in known)) / 5, 0.8)

    def x(value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * min(1, value / most), 1)

    def y(rate: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (rate - least) / (1 - least), 1)

    marks = []
    for number, variant, across, up in known:
        (left, right), (low, high) = _ends(across), _ends(up)
        said = f"{variant.label}: {phrases.share(up.value)} pass, at {show(across.value)}"
        marks.append(Mark(number, variant, x(across.value), y(up.value), (x(left), x(right)), (y(low), y(high)), said))
    steps = [step / _TICKS for step in range(_TICKS + 1)]
    yield Plot(
        f"Quality against {axis.split()[0].lower()}",
        axis,
        marks[::-1],
        [(x(step * most), show(step * most) if step else "0") for step in steps],
        [(y(rate := least + step * (1 - least)), f"{rate:.0%}") for step in steps],
        [variant.label for _, variant, across, up in every if not (across and up)],
    )


def plots(reading: MatrixReading) -> Iterator[Plot]:
    yield from _plot(reading, "Cost of an attempt", lambda variant: variant.cost, phrases.money)
    yield from _plot(reading, "Latency of a typical attempt", lambda variant: variant.latency, phrases.seconds)
