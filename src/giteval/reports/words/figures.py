"""A comparison's scores, cost and latency in words."""

from typing import NamedTuple

from giteval.analysis.figures.changes import LATENCY_DRIFT, Figure
from giteval.analysis.gate.comparison import RunComparison
from giteval.records.findings import FigureChange, FigureKind
from giteval.records.metrics import DIMENSIONS, OVERALL
from giteval.reports.words import phrases
from giteval.wording import counted

HEADER = ("", "Before", "After", "Change")
DRIFT = f"The interval on latency allows for the {LATENCY_DRIFT:.0%} by which whole runs drift."
_TITLES = {
    "cost": "Cost an attempt",
    "tokens": "Tokens an attempt",
    "model_calls": "Model calls an attempt",
    "latency": "Typical latency",
}
_GROUPS = {OVERALL: "Overall score"} | {letter: f"{name} score" for letter, name in DIMENSIONS.items()}


class FigureRow(NamedTuple):
    title: str
    before: str
    after: str
    change: str


def title(kind: FigureKind, name: str) -> str:
    return _TITLES.get(kind) or (f"Score of {name}" if kind == "criterion" else _GROUPS.get(name, name))


def amount(kind: FigureKind, value: float | None) -> str:
    if kind == "cost":
        return phrases.money(value)
    if kind == "latency" or value is None:
        return phrases.seconds(value)
    return f"{value:,.0f}" if kind == "tokens" else f"{value:.2f}" if kind == "model_calls" else f"{value:.3f}"


def size(change: FigureChange, value: float) -> str:
    """Of a change like this one, without its sign."""
    return f"{abs(value):.1%}" if change.is_ratio else amount(change.of, abs(value))


def _signed(change: FigureChange, value: float) -> str:
    return ("-" if value < 0 else "+") + size(change, value)


def with_interval(change: FigureChange) -> str:
    if not change.interval:
        return f"{_signed(change, change.change)} (too few attempts for an interval)"
    low, high = (_signed(change, end) for end in change.interval)
    return f"{_signed(change, change.change)} (95% interval {low} to {high})"


def moved(change: FigureChange) -> str:
    verb = "fell" if change.change < 0 else "rose"
    sides = " → ".join(amount(change.of, value) for value in (change.before, change.after))
    return f"{title(change.of, change.name)} {verb} by more than chance: {sides}, {with_interval(change)}."


def _change_of(figure: Figure) -> str:
    if (change := figure.change) is None:
        return "undecided" if figure.unknown and figure.kind in ("metric", "criterion") else ""
    gaps = f"without {counted(figure.unknown, 'case')} where it is pending or unknown" * bool(figure.unknown)
    weight = "more than chance" if figure.has_moved else "" if figure.is_alike else "not measured alike"
    return ", ".join(filter(None, [with_interval(change), weight, gaps]))


def _side(figure: Figure, value: float | None, comparison: RunComparison, side: int) -> str:
    """With no case to pair, each side's own mean is shown, with what it lacks."""
    if figure.kind == "metric" and not figure.cases:
        return phrases.mean_so_far(comparison.metrics.get(figure.name, (None, None))[side])
    return "n/a" if value is None and figure.kind == "criterion" else amount(figure.kind, value)


def _percentiles(comparison: RunComparison) -> list[FigureRow]:
    waits = ", with recorded waits" * any(s.replay and s.replay.replayed_requests > 0 for s in comparison.spends)
    old, new = (spend.comparable_latency for spend in comparison.spends)
    return [
        FigureRow(f"Latency {name}{waits}", phrases.seconds(old.get(name)), phrases.seconds(new.get(name)), "")
        for name in ("p50", "p95")
    ]


def rows(comparison: RunComparison, *, everything: bool = True) -> list[FigureRow]:
    """Those that moved by more than chance come first. Without `everything`, a score that is the same is left out."""
    found = []
    for figure in sorted(comparison.figures, key=lambda figure: not figure.has_moved):
        before, after = _side(figure, figure.before, comparison, 0), _side(figure, figure.after, comparison, 1)
        if everything or before != after or figure.kind in _TITLES:
            found.append(FigureRow(title(figure.kind, figure.name), before, after, _change_of(figure)))
        found += _percentiles(comparison) if figure.kind == "latency" else []
    return found
