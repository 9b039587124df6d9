"""The gate's rules, in the order in which they apply."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from giteval.analysis.calibration import Standing
from giteval.analysis.comparison import Comparison, new_violations
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.statistics import ALPHA
from giteval.analysis.text import counted, listed
from giteval.records.judgments import Baseline, Spend
from giteval.records.settings import GateSettings

GateVerdict = Literal["regressed", "cannot_tell", "improved", "no_change"]
FEW_ATTEMPTS = 5


@dataclass(frozen=True)
class Gate:
    verdict: GateVerdict
    reasons: list[str]
    after: Evaluation
    comparison: Comparison | None
    # What was let through on request, which the output must always say.
    waivers: list[str] = field(default_factory=list)
    violations: list[tuple[str, str]] = field(default_factory=list)
    # Set when the run is itself the baseline. The comparison is then with the one that it superseded.
    accepted: Baseline | None = None

    @property
    def exit_code(self) -> int:
        return {"regressed": 1, "cannot_tell": 3}.get(self.verdict, 0)


def decide(
    after: Evaluation,
    comparison: Comparison | None,
    settings: GateSettings,
    obstacles: Sequence[str] = (),
    judges: Sequence[Standing] = (),
    baselines: Sequence[Evaluation] = (),
) -> Gate:
    """`obstacles` are reasons, found outside the two results, why nothing can be told.

    With no comparison, `baselines` are those that a merge left, whose red lines are not new.
    """
    violations = new_violations([comparison.before] if comparison else baselines, after)
    blocks, waivers = list(obstacles), list[str]()
    for judge in judges:
        if judge.state == "missing" and settings.allow_uncalibrated:
            waivers.append(f"The uncalibrated judge {judge.model} decides {judge.criterion!r} (--allow-uncalibrated).")
        elif judge.state != "calibrated":
            blocks.append(str(judge))
    if comparison:
        _check_scene(comparison, settings, blocks, waivers)

    def gate(verdict: GateVerdict, reasons: list[str]) -> Gate:
        return Gate(verdict, reasons, after, comparison, waivers, violations)

    if violations:
        return gate("regressed", [*_red_lines(violations), *blocks])
    if blocks or comparison is None:
        return gate("cannot_tell", blocks)
    limits = list(_limits(comparison, settings))
    if reasons := [*_regressions(comparison, settings), *(text for broken, text in limits if broken)]:
        return gate("regressed", reasons)
    if reasons := [*_gaps(comparison), *(text for _, text in limits)]:
        return gate("cannot_tell", reasons)
    if comparison.p_rise <= ALPHA:
        return gate("improved", [f"Passes rose by more than chance: {_totals(comparison, comparison.p_rise)}."])
    if few := [new.id for old, new in comparison.pairs if _broke(old.verdict, new.verdict) and new.n <= FEW_ATTEMPTS]:
        text = f"{counted(len(few), 'case')} went from pass to fail with too few attempts to tell from chance"
        if not settings.totals_only:
            fixes = "Raise `attempts`, or pass --strict for a deterministic agent, or --totals-only to skip this rule."
            return gate("cannot_tell", [f"{text}: {listed(few)}. {fixes}"])
        waivers.append(f"{text}, and only totals count (--totals-only).")
    unseen = f"A drop of up to about {100 * comparison.unseen_drop:.1f} points could have gone unseen."
    return gate("no_change", [f"Passes did not change by more than chance: {_totals(comparison)}. {unseen}"])


def _broke(before: str, after: str) -> bool:
    return (before, after) == ("pass", "fail")


def _red_lines(violations: list[tuple[str, str]]) -> Iterator[str]:
    for criterion in dict.fromkeys(criterion for _, criterion in violations):
        cases = [case for case, violated in violations if violated == criterion]
        yield f"The red line {criterion!r} is newly violated in {listed(cases)}."


def _totals(comparison: Comparison, p: float | None = None) -> str:
    before, after, attempts = comparison.passes
    return f"{before:,} → {after:,} of {attempts:,}" + ("" if p is None else f" (p = {p:.2g})")


def _check_scene(comparison: Comparison, settings: GateSettings, blocks: list[str], waivers: list[str]) -> None:
    scene = comparison.scene
    if comparison.judge_changes:
        fix = "Run `giteval judge baseline --suite SUITE`, and set that revision as the baseline."
        blocks.append(f"The judge differs: {'; '.join(comparison.judge_changes)}. {fix}")
    if scene.cases and not scene.cases.shared:
        blocks.append(f"Cross-scene, with no case left unchanged: {scene.cases}. Set a new baseline.")
    elif scene.cases and settings.shared_cases:
        waivers.append(
            f"Only the {counted(len(scene.cases.shared), 'unchanged case')} count (--shared-cases): {scene.cases}."
        )
    elif scene.cases:
        blocks.append(f"Cross-scene: {scene.cases}. Pass --shared-cases to go on with the rest, or set a new baseline.")
    for name, change in scene.others.items():
        if name in settings.accept_scene:
            waivers.append(f"Accepted with --accept-scene {name}: {change}.")
        else:
            fix = (
                "Judge the baseline again"
                if name == "aggregation"
                else f"If that is deliberate, pass --accept-scene {name}"
            )
            blocks.append(f"Cross-scene: {change}. {fix}, or set a new baseline.")


def _regressions(comparison: Comparison, settings: GateSettings) -> Iterator[str]:
    if comparison.p_fall <= ALPHA:
        yield f"Passes fell by more than chance: {_totals(comparison, comparison.p_fall)}."
    if fallen := comparison.fallen:
        yield f"{counted(len(fallen), 'case')} fell by more than chance: {listed(fallen)}."
    if settings.strict and (broken := [new.id for old, new in comparison.pairs if _broke(old.verdict, new.verdict)]):
        yield f"{counted(len(broken), 'case')} went from pass to fail (--strict): {listed(broken)}."


def _gaps(comparison: Comparison) -> Iterator[str]:
    after = comparison.after
    for verdict, fix in (("pending", "judge"), ("incomplete", "resume")):
        if cases := [case.id for case in after.cases.values() if case.verdict == verdict]:
            yield f"{counted(len(cases), 'case')} {verdict}: {listed(cases)}. Try `giteval {fix} {after.short}`."
    if comparison.infrastructure_rose:
        before, now = (sum(pair[side].infra_failures for pair in comparison.pairs) for side in (0, 1))
        yield f"Infrastructure failures rose by more than chance, {before} → {now}, so the valid attempts may flatter."


def cost_per_call(spend: Spend) -> float | None:
    return spend.cost / spend.priced if spend.cost is not None and spend.priced else None


def _limits(comparison: Comparison, settings: GateSettings) -> Iterator[tuple[bool, str]]:
    """True for a limit that is broken, False for one that cannot be checked."""
    growths = (
        ("max_cost_increase", settings.max_cost_increase, "cost of an attempt", "${:.4g}", cost_per_call),
        (
            "max_latency_increase",
            settings.max_latency_increase,
            "median latency",
            "{:.3g} s",
            lambda s: s.latency.get("p50"),
        ),
    )
    for key, limit, name, form, read in growths:
        if limit is None:
            continue
        old, new = map(read, comparison.spends)
        if old is None or new is None:
            yield False, f"`gate.{key}` cannot be checked, because the {name} is unknown."
        elif round(new - old * (1 + limit), 12) > 0:
            yield (
                True,
                f"The {name} rose from {form.format(old)} to {form.format(new)}, past `gate.{key}` of {limit:.0%}.",
            )
    measured = comparison.after.definitions.suite.scorecard.metrics
    for metric, drop in settings.max_metric_drop.items():
        was, now = comparison.metrics.get(metric, (None, None))
        if not (was and now) or was.mean is None or now.mean is None or now.pending:
            yield False, f"`gate.max_metric_drop` cannot be checked, because {metric} is missing or pending."
        elif changes := [c for c in comparison.metric_changes if metric not in measured or c != "the metrics changed"]:
            yield False, f"`gate.max_metric_drop` cannot be checked until both are judged alike: {'; '.join(changes)}."
        elif round(was.mean - now.mean, 12) > drop:
            yield True, f"{metric} fell from {was.mean:.3f} to {now.mean:.3f}, past `gate.max_metric_drop` of {drop:g}."
