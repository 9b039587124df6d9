"""Which attempts a run with `--until-sure` still needs before the gate may pass it."""

import math

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.statistics import ALPHA, PassCounts, fisher_fall
from giteval.records.judgments import CaseResult
from giteval.records.settings import GateSettings, JobGateSettings, Look

FEW_ATTEMPTS = 5


def guards_flips(case: CaseResult, settings: GateSettings) -> bool:
    """Whether a change of its verdict counts even where no test can tell it from chance."""
    return settings.strict or (case.n <= FEW_ATTEMPTS and not settings.totals_only)


def _may_have_gained(old: CaseResult, new: CaseResult, settings: GateSettings) -> bool:
    could_count = guards_flips(new, settings) or fisher_fall(PassCounts(new.n, new.n, old.passes, old.n)) <= ALPHA
    return old.verdict == "fail" and not new.fails and could_count


def whole_run(evaluation: Evaluation) -> dict[str, int]:
    return {case.id: case.n for case in evaluation.cases.values() if case.spared}


def reached_look(evaluation: Evaluation) -> Look | None:
    """The last for which every case has its attempts."""
    made = min((case.due for case in evaluation.cases.values() if case.spared), default=math.inf)
    looks = evaluation.run.looks.looks if evaluation.run.looks else []
    return next((look for look in reversed(looks) if look.attempts <= made), None)


def next_look(evaluation: Evaluation) -> dict[str, int]:
    """By case, the attempts that it must have for that, or for the whole run after the last."""
    short = [case for case in evaluation.cases.values() if case.spared]
    made = min((case.due for case in short), default=math.inf)
    looks = evaluation.run.looks.looks if evaluation.run.looks else []
    count = next((look.attempts for look in looks if look.attempts > made), None)
    return {case.id: wanted for case in short if (wanted := min(count or case.n, case.n)) > case.due}


def wanted_attempts(comparison: RunComparison, settings: GateSettings) -> dict[str, int]:
    """By case, the attempts that it must have before the gate may exit 0."""
    after = comparison.after
    if comparison.last_look is None:
        return {}
    if comparison.last_look.wanted:
        return comparison.last_look.wanted
    # Some cases continue after the last look, and a fall that they then show must still be tested.
    if after.run.looks and comparison.apparent_fall >= after.run.looks.margin:
        return whole_run(after)
    before = {old.id: old for old, _ in comparison.pairs}
    owed = {}
    for name, n in whole_run(after).items():
        case = after.cases[name]
        if name not in before or any(criterion.red_line for criterion in after.definitions.criteria_of(name)):
            owed[name] = n
        elif isinstance(settings, JobGateSettings) and _may_have_gained(before[name], case, settings):
            # Once this is merged, later changes are held to the gain, which only the whole case shows.
            owed[name] = n
        elif (
            guards_flips(case, settings)
            and before[name].verdict == "pass"
            and case.verdict != "fail"
            and case.passes < case.k
        ):
            owed[name] = min(n, case.due + case.k - case.passes)
    return owed
