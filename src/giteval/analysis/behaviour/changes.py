"""The traits whose share of attempts moved by more than chance, paired by case.

Each is tested as passes are: over all the cases that show it, and in each case alone. Either family of tests is held
to ALPHA by Tarone's method, so two runs of one agent list anything at most one time in twenty.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import inf, sqrt
from statistics import fmean, variance
from typing import get_args

from giteval.analysis import statistics
from giteval.analysis.behaviour.traits import CALLS_KNOWN, Amount, Conduct, Kind, Trait, conduct_of
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.statistics import PassCounts
from giteval.records.base import Json
from giteval.records.runs import Attempt

_KINDS = [kind for part in get_args(Kind) for kind in get_args(part)]
# Whole runs drift in their amounts: trials of one tau-bench agent differ by a quarter in turns, far past chance.
# So a mean must also move by this share of itself, or by this many standard deviations of a case's attempts.
_DRIFT_SHARE, _DRIFT_DEVIATIONS = 1 / 3, 2
_Sides = tuple[list[Conduct], list[Conduct]]


@dataclass(frozen=True)
class _Seen:
    """One trait in one case."""

    shown: PassCounts
    tested: PassCounts
    # A value, or the commonest values before and after.
    values: Sequence[Json] = ()
    # Of an amount: each attempt's, before and after, and what a large one is more than.
    amounts: tuple[Sequence[int], Sequence[int]] = ((), ())
    above: int | None = None


@dataclass(frozen=True)
class BehaviourChange:
    trait: Trait
    # Over the cases that show the trait, or those that moved alone where the suite as a whole did not.
    counts: PassCounts
    cases: int
    # Those of them that moved this way, the furthest first.
    moved: list[str]
    p: float
    # Of the first of those: a value, or the commonest values before and after.
    values: Sequence[Json] = ()
    # Of an amount: its means, and what a large one is more than, if that is the same in every case.
    means: tuple[float, float] | None = None
    above: int | None = None
    is_fall: bool = True


@dataclass(frozen=True)
class Behaviour:
    changes: list[BehaviourChange] = field(default_factory=list)
    # On each side: the answered attempts, and those of them whose tool calls are not all known.
    attempts: tuple[int, int] = (0, 0)
    unknown: tuple[int, int] = (0, 0)


def _shares(sides: _Sides) -> Iterator[tuple[Trait, _Seen]]:
    old, new = (Counter(trait for conduct in side for trait in conduct.traits) for side in sides)
    values = {key: value for side in sides for one in side for own in one.values.values() for key, value in own.items()}
    for trait in sorted({*old, *new}):
        if trait.kind in _KINDS and old[given := trait.given] and new[given]:
            counts = PassCounts(old[trait], old[given], new[trait], new[given])
            yield trait, _Seen(counts, counts, [values[trait.value]] if trait.value else ())


def _usual_values(sides: _Sides) -> Iterator[tuple[Trait, _Seen]]:
    """An order's id differs from case to case, so what is counted is whether an attempt kept to its case's."""
    for argument in sorted({argument for conduct in sides[0] for argument in conduct.values}):
        old, new = ([one.values[argument] for one in side if argument in one.values] for side in sides)
        if not (old[1:] and new):
            continue
        was, now = ([frozenset(own) for own in side] for side in (old, new))
        usual = Counter(was).most_common(1)[0][0]
        other = Counter(keys for keys in now if keys != usual).most_common(1)
        examples = [list(old[was.index(usual)].values()), *(list(new[now.index(k)].values()) for k, _ in other)]
        shown = PassCounts(was.count(usual), len(was), now.count(usual), len(now))
        # The commonest value would favour the side that chose it. The first attempt's, left out of the count, does not.
        tested = PassCounts(was[1:].count(was[0]), len(was) - 1, now.count(was[0]), len(now))
        if len({*was, *now}) < len(was) + len(now):
            yield Trait("usual_value", *argument), _Seen(shown, tested, examples)


def _amounts(sides: _Sides) -> Iterator[tuple[Trait, _Seen]]:
    """Mood's median test: the attempts of both runs are cut in two as evenly as their values allow."""
    for kind in get_args(Amount):
        old, new = ([n for one in side if (n := one.amounts[kind]) is not None] for side in sides)
        both = sorted([*old, *new])
        cuts = [at for at in range(1, len(both)) if both[at - 1] < both[at]]
        if old and new and cuts:
            above = both[min(cuts, key=lambda at: abs(2 * at - len(both))) - 1]
            counts = PassCounts(sum(n > above for n in old), len(old), sum(n > above for n in new), len(new))
            yield Trait(kind), _Seen(counts, counts, amounts=(old, new), above=above)


def _fall(counts: PassCounts) -> float:
    return counts.before / counts.n_before - counts.after / counts.n_after


def _change(trait: Trait, cases: dict[str, _Seen], p: float, *, is_fall: bool) -> BehaviourChange:
    sizes = {name: _fall(seen.shown) * (1 if is_fall else -1) for name, seen in cases.items()}
    moved = sorted((name for name in cases if sizes[name] > 0), key=lambda name: -sizes[name]) or list(cases)
    before, n_before, after, n_after = map(sum, zip(*(seen.shown[:4] for seen in cases.values()), strict=True))
    made = BehaviourChange(trait, PassCounts(before, n_before, after, n_after), len(cases), moved, p, is_fall=is_fall)
    if trait.kind not in get_args(Amount):
        return replace(made, values=cases[moved[0]].values)
    cuts = {seen.above for seen in cases.values()}
    return replace(made, means=_means(cases), above=cuts.pop() if len(cuts) == 1 else None)


def _means(cases: dict[str, _Seen]) -> tuple[float, float]:
    old, new = (fmean(fmean(seen.amounts[side]) for seen in cases.values()) for side in (0, 1))
    return old, new


def _may_be_drift(cases: dict[str, _Seen]) -> bool:
    old, new = _means(cases)
    spreads = ([variance(own) for seen in cases.values() if (own := seen.amounts[side])[1:]] for side in (0, 1))
    steadier = min((sqrt(fmean(side)) for side in spreads if side), default=inf)
    return abs(new - old) <= min(_DRIFT_SHARE * min(old, new), _DRIFT_DEVIATIONS * steadier)


def _significant(seen: dict[Trait, dict[str, _Seen]]) -> Iterator[BehaviourChange]:
    tests = {
        (trait, is_fall): {name: one.tested if is_fall else one.tested.reversed for name, one in cases.items()}
        for trait, cases in seen.items()
        # A value that only one case has is covered by that case's usual value.
        if trait.kind != "value" or len(cases) > 1
        for is_fall in ((True,) if trait.kind == "usual_value" else (True, False))
    }
    overall = statistics.total_falls([list(tables.values()) for tables in tests.values()])
    singles = [(test, name) for test, tables in tests.items() if test[0].kind != "value" for name in tables]
    alone: dict[tuple[Trait, bool], list[str]] = {}
    for (test, name), fell in zip(singles, statistics.falls([tests[t][name] for t, name in singles]), strict=True):
        if fell:
            alone.setdefault(test, []).append(name)
    for test, p in zip(tests, overall, strict=True):
        trait, is_fall = test
        cases = seen[trait] if p is not None else {name: seen[trait][name] for name in alone.get(test, ())}
        if cases and not (trait.kind in get_args(Amount) and _may_be_drift(cases)):
            p = min(statistics.fisher_fall(tests[test][name]) for name in cases) if p is None else p
            yield _change(trait, cases, p, is_fall=is_fall)


def _without_echoes(changes: list[BehaviourChange]) -> list[BehaviourChange]:
    """Leaves out what another change already says."""
    fallen = {change.trait for change in changes if change.is_fall}
    new_tools = {c.trait.tool for c in changes if c.trait.kind == "tool" and not c.counts.before}

    def is_echo(change: BehaviourChange) -> bool:
        kind, tool, other, _ = change.trait
        if kind == "order" and not change.is_fall:
            return tool in new_tools or Trait("order", other, tool) in fallen
        return kind == "value" and Trait("usual_value", tool, other) in fallen

    return [change for change in changes if not is_echo(change)]


def changes_in(cases: dict[str, _Sides]) -> list[BehaviourChange]:
    seen: dict[Trait, dict[str, _Seen]] = {}
    for case, sides in cases.items():
        for trait, found in (*_shares(sides), *_usual_values(sides), *_amounts(sides)):
            seen.setdefault(trait, {})[case] = found
    return sorted(_without_echoes(list(_significant(seen))), key=lambda c: (_KINDS.index(c.trait.kind), c.p))


def behaviour_between(comparison: RunComparison, turns_in: Callable[[Attempt], int | None]) -> Behaviour:
    """Over the answered attempts at the unchanged cases. An agent that failed was cut off in whatever it did."""

    def conduct(side: Evaluation, case: str) -> list[Conduct]:
        attempts = map(side.attempt, side.cases[case].attempts)
        return [conduct_of(attempt, turns_in(attempt)) for attempt in attempts if attempt.outcome == "answered"]

    shared = comparison.scene.cases.shared
    cases = {case: (conduct(comparison.before, case), conduct(comparison.after, case)) for case in shared}
    old, new = ([one for sides in cases.values() for one in sides[at]] for at in (0, 1))
    unknown = [sum(CALLS_KNOWN not in one.traits for one in side) for side in (old, new)]
    return Behaviour(changes_in(cases), (len(old), len(new)), (unknown[0], unknown[1]))
