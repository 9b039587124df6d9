"""Holds a change to the base branch as it is now, where the baseline says less than that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from giteval.analysis import statistics
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import RunComparison, new_violations
from giteval.analysis.gate.early_stop import guards_flips, whole_run
from giteval.analysis.gate.gathering import GatheredFindings, against, red_lines_broken
from giteval.analysis.gate.rule_files import ChangedPaths, changed_rule_files
from giteval.analysis.gate.scene import CaseChanges, case_changes
from giteval.analysis.statistics import PassCounts
from giteval.records.definitions import Definitions
from giteval.records.findings import (
    BaseNotRun,
    BehindBase,
    CasesChanged,
    CasesFell,
    CasesFlipped,
    CasesUncovered,
    GateFinding,
    HeldToBase,
    PassesFell,
)
from giteval.records.judgments import CaseResult
from giteval.records.settings import GateSettings

# The baseline's tests spend nearly all of the false alarms that the gate allows itself, and this one gets the rest.
# It is low, since the base's run may have been a lucky one.
_FALL_LEVEL = 0.0005
# A weaker rise does not count as a gain, since no test could show that it was lost again.
_GAIN_LEVEL = 0.005


@dataclass(frozen=True)
class BaseState:
    """What the base branch has at one commit."""

    name: str
    commit: str
    content: str
    # None where it has no such suite.
    definitions: Definitions | None = None
    run: Evaluation | None = None
    # False where the run is of an earlier commit, whose code differs.
    is_run_current: bool = True
    # The files that differ between it and the checkout.
    changed_paths: ChangedPaths = lambda: None


@dataclass(frozen=True)
class Base:
    now: BaseState
    # Where the baseline was accepted for this change: the base as the person saw it, and the baseline that it has.
    seen: BaseState | None = None
    own_baseline: Evaluation | None = None
    # Whether the job's code is the base's own.
    is_checked_out: bool = False
    obstacles: Sequence[GateFinding] = ()
    # Whether the checkout's history holds the base's commit.
    is_merged: Callable[[], bool] = lambda: True


@dataclass
class BaseFindings(GatheredFindings):
    # Over the cases that were held to the base's run.
    comparison: RunComparison | None = None
    # The cases that the base has too, under their ids here.
    known: frozenset[str] = frozenset()


def hold_to_base(base: Base, baseline: RunComparison, settings: GateSettings) -> BaseFindings:
    """`baseline` compares the run with the baseline."""
    state, after = base.now, baseline.after
    held = BaseFindings(doubts=list(base.obstacles))
    if state.definitions is None:
        return held
    changes = _changes_since(state, after)
    held.known = frozenset([*changes.shared, *changes.edited])
    held.doubts += _unaccepted(changes, base, baseline)
    lacking = [name for name in changes.shared if name not in baseline.before.cases]
    comparison = _comparison(state, after)
    compared = {new.id for _, new in comparison.pairs} if comparison else set()
    covered = compared if state.is_run_current else set()
    failing = [name for name in lacking if name not in covered and after.cases[name].verdict == "fail"]
    if failing and not base.is_checked_out:
        held.doubts.append(CasesUncovered(cases=failing, against="base"))
    if not (base.is_checked_out or (state.run and state.is_run_current)):
        held.remarks.append(BaseNotRun(decides=False))
    if comparison is None:
        return held
    earlier = [base.own_baseline, base.seen.run if base.seen else None]
    gained = _gained(comparison, [baseline, *(RunComparison(run, after) for run in earlier if run)], settings)
    if names := [
        name for name in after.cases if name in compared and (name in gained or name not in baseline.before.cases)
    ]:
        held.comparison = comparison.over(names)
        short = whole_run(after)
        held.wanted = {name: short[name] for name in names if name in short}
        regressions, doubts = _falls(held.comparison, baseline, settings)
        if not (state.is_run_current or base.is_checked_out) and regressions:
            # The base itself may have broken them since.
            regressions, doubts = [], [*regressions, *doubts, BaseNotRun(decides=True)]
        held.regressions += against("base", regressions)
        held.doubts += against("base", doubts)
        held.remarks += [BehindBase()] if (regressions or doubts) and not base.is_merged() else []
        held.remarks.append(HeldToBase(lacking=len(names) - len(gained), gained=len(gained), against="base"))
    return held


def _changes_since(state: BaseState, after: Evaluation) -> CaseChanges:
    assert state.definitions is not None
    files = changed_rule_files(
        state.run if state.is_run_current else None, state.definitions.cases, after, state.changed_paths
    )
    return case_changes(state.definitions, state.definitions.cases, after.definitions, after.cases, files)


def _unaccepted(changes: CaseChanges, base: Base, baseline: RunComparison) -> list[GateFinding]:
    """Cases of the base that are gone or edited, unless the baseline shows that, or was accepted in view of it."""
    told = baseline.scene.cases
    accounted_for = {*told.removed, *told.edited}
    if base.seen and (seen := base.seen.definitions) and (now := base.now.definitions):
        since = case_changes(seen, seen.cases, now, now.cases)
        accounted_for |= {name for name in since.shared if name not in told.added}
    removed = [name for name in changes.removed if name not in accounted_for]
    edited = {name: parts for name, parts in changes.edited.items() if name not in accounted_for}
    finding = CasesChanged(removed=removed, edited=edited, unchanged=len(changes.shared), against="base")
    return [finding] if removed or edited else []


def _comparison(state: BaseState, after: Evaluation) -> RunComparison | None:
    """Over the cases that the base's run decided under the same rules."""
    if state.run is None:
        return None
    whole = RunComparison(state.run, after, changed_paths=state.changed_paths)
    decided = {new.id for old, new in whole.pairs if old.due and not old.undecided}
    return whole.over([name for name in whole.judged_alike if name in decided])


def _gained(base: RunComparison, standards: Sequence[RunComparison], settings: GateSettings) -> set[str]:
    """The cases in which the base's run beat the baseline, and every other of `standards` that has them."""
    results = {new.id: old for old, new in base.pairs}
    gained = {new.id for _, new in standards[0].pairs} & results.keys()
    for standard in standards:
        pairs = {new.id: (old, results[new.id]) for old, new in standard.pairs if new.id in results and old.due}
        rises = [PassCounts(now.passes, now.due, old.due - old.fails, old.due) for old, now in pairs.values()]
        if statistics.total_fall(rises) > _GAIN_LEVEL:
            gained -= {
                name
                for (name, (old, now)), rose in zip(pairs.items(), statistics.falls(rises), strict=True)
                if not (rose or (guards_flips(now, settings) and (old.verdict, now.verdict) == ("fail", "pass")))
            }
    return gained


def _falls(
    held: RunComparison, baseline: RunComparison, settings: GateSettings
) -> tuple[list[GateFinding], list[GateFinding]]:
    """Regressions, and doubts. What the comparison with the baseline says already is left out."""

    def table(old: CaseResult, new: CaseResult) -> PassCounts:
        return PassCounts(old.passes, old.due, new.n - new.fails, new.n)

    tables = {new.id: table(old, new) for old, new in held.pairs}
    told = new_violations([baseline.before], held.after)
    violations = [found for found in new_violations([held.before], held.after) if found[0] in tables]
    regressions = list(red_lines_broken([found for found in violations if found not in told]))
    if (p := statistics.total_fall(tables.values())) <= _FALL_LEVEL:
        regressions.append(PassesFell(totals=held.totals, p=p))
    # One family of tests with the baseline's, so that a second reference is no second chance of a false alarm.
    level = statistics.tarone_level(({new.id: table(old, new) for old, new in baseline.pairs} | tables).values())
    if fallen := [name for name, counts in tables.items() if statistics.fisher_fall(counts) <= level]:
        regressions.append(CasesFell(cases=fallen))
    told_broken = {case.id for case in baseline.broken}
    flipped = [case.id for case in held.broken if guards_flips(case, settings) and case.id not in told_broken]
    if flipped and settings.strict:
        regressions.append(CasesFlipped(cases=flipped, rule="strict"))
    return regressions, [CasesFlipped(cases=flipped, rule="few_attempts")] if flipped and not regressions else []
