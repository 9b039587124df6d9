"""The stored preferences between two results, as the judge of the newer one gave them."""

from giteval.analysis.choosing.preferences import preferences
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.bounds.preferred import JudgedPreferences
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.human.calibration import Calibrations, preference_standing
from giteval.records import identity
from giteval.records.definitions import Definitions
from giteval.suites.judges import with_needed_prompts


def preference_rules(evaluation: Evaluation) -> Definitions:
    return with_needed_prompts(evaluation.definitions, "preference")


def judged_preferences(comparison: RunComparison, rubric: str, rules: Definitions | None = None) -> JudgedPreferences:
    judge = (rules or preference_rules(comparison.after)).judge
    table = preferences(comparison, rubric, identity.judge_label(judge, "preference") if judge else "")
    calibrations = Calibrations(comparison.after.records)
    judges = [preference_standing(calibrations, judge, rubric, model) for model in table.models if judge]
    return JudgedPreferences(table, judges)
