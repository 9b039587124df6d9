"""Each score, cost and latency of two results, with its change over the cases that have it on both sides."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

from giteval.analysis.bindings import Bindings
from giteval.analysis.evaluation import Counts, Evaluation
from giteval.analysis.figures.paired import CasePair, PairedChange, means, paired_change
from giteval.analysis.scorecard import shares_in_groups
from giteval.analysis.statistics import ALPHA
from giteval.records.definitions import Scorecard
from giteval.records.findings import FigureChange, FigureKind
from giteval.records.judgments import CaseFigures, CaseResult, Moments

SPENDING = tuple(kind for kind in get_args(FigureKind) if kind not in ("metric", "criterion"))
# How far two runs of one agent differ in latency, as a standard deviation: a share, and seconds for a quick agent.
LATENCY_DRIFT = 0.10
_DRIFT_SECONDS = 0.003
# Below this the drift dwarfs the latency, so a ratio would say nothing, and the difference is tested.
_QUICK_SECONDS = 0.01
# From here on, the differences between the cases show the noise of a group of metrics well enough.
_CASES_ENOUGH = 12


@dataclass(frozen=True)
class Figure:
    kind: FigureKind
    name: str
    # None where that side does not know it.
    before: float | None
    after: float | None
    # The cases that have it on both sides, with no score pending.
    cases: int = 0
    # Those left out because a score is pending, or because a run answered and does not report it.
    unknown: int = 0
    test: PairedChange | None = None
    is_ratio: bool = False
    # A dimension or `overall` is made of these metrics.
    parts: tuple[str, ...] = ()
    # False where the two sides were not scored by the same rules.
    is_alike: bool = True
    # By more than chance, allowing for the number of figures.
    has_moved: bool = False
    # Each paired case's mean, before and after.
    by_case: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def shown(self, effect: float) -> float:
        return math.expm1(min(effect, 100)) if self.is_ratio else effect

    @property
    def change(self) -> FigureChange | None:
        if not self.cases or self.before is None or self.after is None:
            return None
        test = self.test
        return FigureChange(
            of=self.kind,
            name=self.name,
            before=self.before,
            after=self.after,
            change=round(self.after / self.before - 1 if self.is_ratio else self.after - self.before, 12),
            is_ratio=self.is_ratio,
            interval=test and (self.shown(test.effect - test.reach()), self.shown(test.effect + test.reach())),
        )


def figures_by_case(evaluation: Evaluation) -> dict[str, CaseFigures]:
    """Formats 1 and 2 did not store them, so there they are worked out from the attempts."""
    cases = evaluation.cases
    if not (isinstance(evaluation, Counts) or all(case.figures for case in cases.values())):
        bindings = Bindings.of(evaluation)
        attempts = {name: {one: evaluation.attempt(one) for one in case.attempts} for name, case in cases.items()}
        cases = {name: bindings.result(evaluation.definitions, name, attempts[name], is_short=False) for name in cases}
    return {name: case.figures or CaseFigures() for name, case in cases.items()}


def _reader(kind: FigureKind, name: str) -> Callable[[CaseFigures], Moments | None]:
    if kind in SPENDING:
        return lambda figures: getattr(figures, kind)
    return lambda figures: ((figures.metrics if kind == "metric" else figures.criteria) or {}).get(name)


def _is_pending(case: CaseResult, kind: FigureKind, name: str) -> bool:
    counts = case.metrics.get(name) if kind == "metric" else case.criteria.get(name) if kind == "criterion" else None
    return bool(counts and counts.pending)


def _in_seconds(logs: Moments) -> Moments:
    count, mean, squares = logs
    return count, math.exp(mean), squares * math.exp(2 * mean)


def _tested_latency(figure: Figure, logs: Sequence[CasePair]) -> Figure:
    before, after = map(math.exp, means(logs))
    if is_ratio := min(before, after) >= _QUICK_SECONDS:
        test, drift = paired_change(logs), math.hypot(LATENCY_DRIFT, _DRIFT_SECONDS / math.sqrt(before * after))
    else:
        pairs = [CasePair(_in_seconds(was), _in_seconds(now), weight) for was, now, weight in logs]
        before, after = means(pairs)
        test, drift = paired_change(pairs), math.hypot(LATENCY_DRIFT * (before + after) / 2, _DRIFT_SECONDS)
    test = test and replace(test, drift=drift)
    return replace(figure, before=before, after=after, cases=len(logs), test=test, is_ratio=is_ratio)


def _paired(figure: Figure, pairs: Mapping[str, CasePair]) -> Figure:
    mean = math.exp if figure.kind == "latency" else float
    by_case = {case: (mean(pair.before[1]), mean(pair.after[1])) for case, pair in pairs.items()}
    return replace(_tested(figure, list(pairs.values())), by_case=by_case)


def _tested(figure: Figure, pairs: Sequence[CasePair]) -> Figure:
    if figure.kind == "latency":
        return _tested_latency(figure, pairs)
    before, after = means(pairs)
    is_ratio = figure.kind in SPENDING and before > 0 and after > 0
    test = paired_change(pairs, as_ratio=is_ratio)
    return replace(figure, before=before, after=after, cases=len(pairs), test=test, is_ratio=is_ratio)


class _Pairing:
    def __init__(self, before: Evaluation, after: Evaluation, cases: Sequence[str]) -> None:
        old, new = figures_by_case(before), figures_by_case(after)
        self._rows = [(before.cases[name], after.cases[name], old[name], new[name]) for name in cases]
        # By metric, and then by case.
        self._of_metrics: dict[str, dict[str, CasePair]] = {}

    def figure(self, kind: FigureKind, name: str) -> Figure | None:
        read = _reader(kind, name)
        pairs: dict[str, CasePair] = {}
        alone: tuple[list[CasePair], list[CasePair]] = ([], [])
        unknown = 0
        for old, new, *figures in self._rows:
            was, now = map(read, figures)
            if _is_pending(old, kind, name) or _is_pending(new, kind, name):
                unknown += 1
            elif was and now:
                pairs[new.id] = CasePair(was, now, new.n)
                continue
            unknown += kind in SPENDING and any(c.valid > c.errors for c, own in ((old, was), (new, now)) if not own)
            for side, own in zip(alone, (was, now), strict=True):
                side += [CasePair(own, own, new.n)] if own else []
        figure = Figure(kind, name, None, None, unknown=unknown)
        if kind == "metric":
            self._of_metrics[name] = pairs
        if pairs:
            return _paired(figure, pairs)
        before, after = (_tested(figure, side).before if side else None for side in alone)
        # A criterion that gives no score may be pending too.
        is_figure = any(alone) or (unknown and kind == "metric")
        return replace(figure, before=before, after=after) if is_figure else None

    def group(self, name: str, shares: Mapping[str, float], card: Scorecard, unknown: int) -> Figure:
        """Each case's part in the weighted mean of the metrics. Its spread is bounded by the sum of theirs."""
        parts: dict[str, list[tuple[CasePair, float]]] = {}
        for metric, share in shares.items():
            total = sum(pair.weight for pair in self._of_metrics[metric].values())
            scale = card.scale_of(metric)
            for case, pair in self._of_metrics[metric].items():
                was, now = ((count, scale.share(mean), squares / scale.span**2) for count, mean, squares in pair[:2])
                parts.setdefault(case, []).append((CasePair(was, now, 1), share * pair.weight / total))

        def summed(own: list[tuple[Moments, float]]) -> Moments:
            count = min(moments[0] for moments, _ in own) if len(parts) < _CASES_ENOUGH else 1
            spread = sum(share * math.sqrt(moments[2]) for moments, share in own) if count > 1 else 0
            return count, len(parts) * sum(share * moments[1] for moments, share in own), (len(parts) * spread) ** 2

        pairs = {
            case: CasePair(summed([(p.before, s) for p, s in own]), summed([(p.after, s) for p, s in own]), 1)
            for case, own in parts.items()
        }
        return _paired(Figure("metric", name, None, None, unknown=unknown, parts=tuple(shares)), pairs)


def _figures(before: Evaluation, after: Evaluation, cases: Sequence[str]) -> Iterator[Figure | None]:
    pairing = _Pairing(before, after, cases)
    yield from (pairing.figure(kind, kind) for kind in SPENDING)
    # One that holds a metric to a `min` has that metric's scores.
    criteria = (c.id for case in cases for c in after.definitions.criteria_of(case) if c.turn or not c.metric)
    yield from (pairing.figure("criterion", name) for name in dict.fromkeys(criteria))
    card = after.definitions.suite.scorecard
    names = dict.fromkeys([*card.metrics, *before.definitions.suite.scorecard.metrics])
    metrics = {name: figure for name in names if (figure := pairing.figure("metric", name))}
    for name, shares in shares_in_groups(card, [name for name, figure in metrics.items() if figure.cases]).items():
        yield pairing.group(name, shares, card, max(metrics[metric].unknown for metric in shares))
    yield from metrics.values()


def compared_figures(
    before: Evaluation, after: Evaluation, cases: Sequence[str], is_alike: Callable[[Figure], bool]
) -> list[Figure]:
    """Which have moved is decided by Holm's method, among those that vary enough to reach any level at all."""
    figures = [replace(f, is_alike=is_alike(f)) for f in filter(None, _figures(before, after, cases))]
    tested = sorted(
        (figure.test.p, index)
        for index, figure in enumerate(figures)
        if figure.test and figure.is_alike and figure.test.least_p <= ALPHA
    )
    for rank, (p, index) in enumerate(tested):
        if p > ALPHA / (len(tested) - rank):
            break
        figures[index] = replace(figures[index], has_moved=True)
    return figures
