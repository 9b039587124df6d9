"""Finds a gradual fall over several baselines, and gate settings that were loosened."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import RunComparison
from giteval.records.findings import Drifted, RulesLoosened
from giteval.records.settings import GateSettings

_SWITCHES = {"strict": False, "totals_only": True, "shared_cases": True, "allow_uncalibrated": True}
_CEILINGS = ("max_cost_increase", "max_latency_increase")


def drift(earlier: Sequence[Evaluation], before: Evaluation, after: Evaluation) -> Iterator[Drifted]:
    """`earlier` are the baselines that came before `before`, the nearest first."""
    comparisons = [RunComparison(baseline, after) for baseline in (before, *earlier)] if earlier else []
    falls = [-comparison.change[0] if comparison.change else 0 for comparison in comparisons]
    worst = max(range(len(falls)), key=falls.__getitem__, default=0)
    if worst == 0 or falls[worst] <= 0:
        return
    steps = [farther - nearer for nearer, farther in pairwise([0, *falls[: worst + 1]])]
    is_steady = min(steps) >= 0 and sum(step > 0 for step in steps) > 1
    comparison = comparisons[worst]
    # A fall that is all this run's own is the gate's to tell.
    earlier_change = RunComparison(comparison.before, before).change
    is_own = earlier_change is not None and earlier_change[0] >= 0
    if not is_own and (is_steady or comparison.totals_fell):
        yield Drifted(baselines=worst + 1, since=comparison.before.short, totals=comparison.totals, p=comparison.p_fall)


def _loosened_keys(before: GateSettings, after: GateSettings) -> Iterator[str]:
    for name, lenient in _SWITCHES.items():
        if getattr(before, name) != getattr(after, name) == lenient:
            yield f"{name} is now {str(lenient).lower()}"
    yield from (f"accept_scene now has {name}" for name in after.accept_scene if name not in before.accept_scene)
    if after.until_sure and not before.until_sure:
        yield "until_sure is now true"
    if after.margin_in_force > before.margin_in_force:
        yield f"margin went from {before.margin_in_force:g} to {after.margin_in_force:g}"
    if before.min_pass_rate and (floor := after.min_pass_rate or 0) < before.min_pass_rate:
        yield f"min_pass_rate went from {before.min_pass_rate:g} to {f'{floor:g}' if floor else 'unset'}"
    if before.prefer and after.prefer != before.prefer:
        yield f"prefer is now {'another rubric' if after.prefer else 'unset'}"
    ceilings = {name: (getattr(before, name), getattr(after, name)) for name in _CEILINGS}
    ceilings |= {
        f"max_metric_drop.{n}": (drop, after.max_metric_drop.get(n)) for n, drop in before.max_metric_drop.items()
    }
    for name, (was, now) in ceilings.items():
        if was is not None and (now is None or now > was):
            yield f"{name} went from {was:g} to {'unset' if now is None else f'{now:g}'}"


def stricter(own: GateSettings, base: GateSettings) -> tuple[GateSettings, list[str]]:
    """The stricter of the two, key by key, and what of `own` is overruled."""
    sides = (own, base)
    keys: dict[str, object] = {
        name: lenient if all(getattr(side, name) == lenient for side in sides) else not lenient
        for name, lenient in _SWITCHES.items()
    }
    for name in _CEILINGS:
        keys[name] = min((limit for side in sides if (limit := getattr(side, name)) is not None), default=None)
    keys["min_pass_rate"] = max(side.min_pass_rate or 0 for side in sides) or None
    keys["prefer"] = base.prefer or own.prefer
    keys["until_sure"] = own.until_sure and base.until_sure
    keys["margin"] = min(sides, key=lambda side: side.margin_in_force).margin
    keys["accept_scene"] = [name for name in own.accept_scene if name in base.accept_scene]
    keys["max_metric_drop"] = own.max_metric_drop | {
        name: min(drop, own.max_metric_drop.get(name, drop)) for name, drop in base.max_metric_drop.items()
    }
    return own.model_copy(update=keys), list(_loosened_keys(base, own))


def loosening(before: GateSettings, after: GateSettings) -> Iterator[RulesLoosened]:
    if keys := list(_loosened_keys(before, after)):
        yield RulesLoosened(changes=keys, against="baseline")
