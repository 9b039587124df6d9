"""When a run has shown enough: the plan of looks, and what it says of the attempts so far.

`follow` reads attempts by slot, never by arrival, so it says the same while the run goes and from its records.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Literal, NamedTuple

from giteval.analysis import statistics
from giteval.analysis.gate.shared_replies import AttemptPair, as_evidence
from giteval.analysis.statistics import PassCounts
from giteval.records.settings import GateSettings, Look, LookPlan


class Course(NamedTuple):
    """A case that both runs have: its passes in the baseline, its N, and `CaseResult.course`."""

    before: int
    n: int
    marks: str
    shared: Sequence[AttemptPair] = ()

    def evidence(self, table: PassCounts, seen: int) -> PassCounts:
        return as_evidence(table, [pair for pair in self.shared if pair.slot <= seen])

    def first(self, attempts: int) -> PassCounts:
        """What is undecided counts as a pass."""
        seen = min(attempts, self.n)
        return PassCounts(self.before, self.n, seen - self.marks.count("-", 0, seen), seen)

    def projected(self, seen: int) -> PassCounts:
        """At N, if the attempts after `seen` went as the baseline's did."""
        to_come = (self.n - seen) * self.before // self.n
        return self.evidence(PassCounts(self.before, self.n, self.first(seen).after + to_come, self.n), seen)


@dataclass(frozen=True)
class LookResult:
    """What the last look showed. `clear` and `rose` both mean that a fall of the margin is ruled out."""

    finding: Literal["fell", "rose", "clear"] | None = None
    # The first attempts of each case that it saw.
    attempts: int = 0
    p_fall: float = 1.0
    p_rise: float = 1.0
    fallen: list[str] = field(default_factory=list)
    # How many attempts these cases must have before more can be said.
    wanted: dict[str, int] = field(default_factory=dict)


def plan_looks(most_attempts: int, rules: GateSettings) -> LookPlan:
    """Looks after 2, 3, 4, 6, 8, 12, 16, ... attempts, with bounds that ease as the run nears N."""
    counts = sorted(base * 2**doubling for base in (2, 3) for doubling in range(most_attempts.bit_length()))
    counts = [count for count in counts if count < most_attempts]
    # Each look is a further chance to be wrong, so a longer plan asks more of each.
    caution = 0.6 * math.log2(max(1, len(counts) / 5))
    looks = []
    for count in counts:
        share = count / most_attempts
        level = NormalDist().cdf(-(3.05 - 0.7 * share + caution / 3))
        clearance = 2.35 - 0.55 * share + caution
        looks.append(Look(attempts=count, level=round(level, 5), clearance=round(clearance, 2)))
    return LookPlan(margin=rules.margin_in_force, looks=looks, gate=rules)


def follow(plan: LookPlan, cases: Mapping[str, Course]) -> LookResult:
    """Applies the looks in turn. If none of them decides, every case is wanted at N."""
    seen = _look_through(plan, cases)
    # A case may have reached N for another reason, such as a red line.
    fallen = seen.fallen or _fallen(cases, {name: len(case.marks) for name, case in cases.items()})
    return replace(seen, fallen=fallen, wanted={}) if fallen else seen


def _look_through(plan: LookPlan, cases: Mapping[str, Course]) -> LookResult:
    seen = LookResult()
    for look in plan.looks if cases else ():
        if wanted := _lacking(cases, dict.fromkeys(cases, look.attempts)):
            return replace(seen, wanted=wanted)
        tables = [case.first(look.attempts) for case in cases.values()]
        tested = [case.evidence(table, look.attempts) for case, table in zip(cases.values(), tables, strict=True)]
        seen = LookResult(attempts=look.attempts, p_fall=statistics.total_fall(tested))
        if seen.p_fall <= look.level:
            return replace(seen, finding="fell")
        followed = {name: _followed(case, look.attempts) for name, case in cases.items()}
        if wanted := _lacking(cases, followed):
            return replace(seen, wanted=wanted)
        if fallen := _fallen(cases, followed):
            return replace(seen, fallen=fallen)
        is_decided = not any("?" in case.marks[: followed[name]] for name, case in cases.items())
        if is_decided and _upper_bound_of_fall(tables, look.clearance, plan.margin) < plan.margin:
            p_rise = statistics.total_fall(table.reversed for table in tested)
            return replace(seen, finding="rose" if p_rise <= look.level else "clear", p_rise=p_rise)
    return replace(seen, wanted=_lacking(cases, {name: case.n for name, case in cases.items()}))


def _lacking(cases: Mapping[str, Course], counts: Mapping[str, int]) -> dict[str, int]:
    counts = {name: min(count, cases[name].n) for name, count in counts.items()}
    return {name: count for name, count in counts.items() if len(cases[name].marks) < count}


def _fallen(cases: Mapping[str, Course], followed: Mapping[str, int]) -> list[str]:
    """The full gate's test of single cases, on those followed to N, at the level that a full run would have."""
    tables = {name: case.projected(followed[name]) for name, case in cases.items()}
    falls = zip(tables, statistics.falls(list(tables.values())), strict=True)
    return [name for name, fell in falls if fell and followed[name] == cases[name].n]


def _followed(case: Course, seen: int) -> int:
    """The attempts after which it is no longer suspect, taking those not yet made for passes."""
    seen = min(seen, case.n)
    while seen < case.n and _is_suspect(case, seen):
        seen += 1
    return seen


def _is_suspect(case: Course, seen: int) -> bool:
    fails = case.marks.count("-", 0, seen)
    passes = seen - fails
    # A quarter or more have failed, and failing the rest would be a fall beyond chance.
    at_worst = PassCounts(case.before, case.n, passes, case.n)
    return 4 * fails >= seen and statistics.fisher_fall(at_worst) <= statistics.ALPHA / 10


def least_fall_ruled_out(tables: Sequence[PassCounts]) -> float:
    """Of a whole run: the least margin that it clears, rounded up."""
    clearance, fall = NormalDist().inv_cdf(1 - statistics.ALPHA), 1.0
    while (less := max(0.0, math.ceil(1000 * _upper_bound_of_fall(tables, clearance, fall)) / 1000)) < fall:
        fall = less
    return fall


def _upper_bound_of_fall(tables: Sequence[PassCounts], clearance: float, margin: float) -> float:
    """The largest fall in pass rate that these counts leave possible, with each case counted by its planned attempts.

    The variance is that of a run which had fallen by `margin`, so a suite that never varied still needs attempts.
    """
    total = sum(table.n_before for table in tables)
    fall = from_before = expected = observed = 0.0
    for table in tables:
        weight = table.n_before / total
        change = table.before / table.n_before - table.after / table.n_after
        spread = _spread(table.before, table.n_before, change)
        fall += weight * change
        from_before += weight**2 * spread / table.n_before
        expected += weight**2 * (spread + 0.8 * margin) / table.n_after
        observed += weight**2 * _spread(table.after, table.n_after, change) / table.n_after
    return fall + clearance * math.sqrt(from_before + max(expected, observed))


def _spread(passes: int, attempts: int, change: float) -> float:
    """The variance of one attempt. A single attempt shows it only by differing from the other run's."""
    return passes * (attempts - passes) / (attempts * (attempts - 1)) if attempts > 1 else change**2 / 2
