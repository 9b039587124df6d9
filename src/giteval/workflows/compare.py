"""`giteval compare`: what changed from one result to another."""

from dataclasses import replace

from giteval.analysis.budgets import Budget
from giteval.analysis.choosing.preferences import Preferences
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.gate.decision import Gate
from giteval.engine.code.code_log import CodeLog
from giteval.engine.gate.inputs import compare_pair
from giteval.engine.gate.preferring import judged_preferences, preference_rules
from giteval.engine.maskers import masker_for
from giteval.engine.outcome import StorePath, commit_notices
from giteval.engine.progress_line import showing_progress
from giteval.engine.revision.pair_judging import ask_about_pairs
from giteval.engine.revision.rejudging import rejudge as judge_again
from giteval.engine.revision.scoring import ScoringOptions, SharedJudging, frozen_options
from giteval.engine.run.preflight import load_rules, refuse_problems
from giteval.engine.suite_files import suite_here
from giteval.errors import refusal
from giteval.model_names import JUDGE_MODEL
from giteval.records.definitions import Scorecard
from giteval.records.settings import GateSettings
from giteval.runtime.signals import stop_requests
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.store.write.commits import commit
from giteval.suites.judges import stored_rubric


def compare(
    first: str,
    second: str,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    flags: GateSettings | None = None,
    rejudge: bool = False,
    prefer: str | None = None,
    notices: list[str] | None = None,
) -> Gate:
    """With a rubric to `prefer` by, the judge chooses between their answers. What that took joins the `notices`."""
    store = find_store(store_path)
    after = catalog.resolve(store, second, scope)
    before = catalog.resolve(store, first, scope or after.run.scope)
    needs_rejudging = rejudge and RunComparison(before, after).judge_changes
    rejudged = _under_newer_judge(store, before, after) if needs_rejudging else None
    table = (
        _preferences(store, RunComparison(before, after), prefer, [] if notices is None else notices)
        if prefer
        else None
    )
    gate = compare_pair(before, after, CodeLog(store), flags, rejudged=rejudged)
    return replace(gate, preferences=table or gate.preferences)


def _preferences(store: Store, comparison: RunComparison, prefer: str, notices: list[str]) -> Preferences:
    """By the newer run's judge, or by that of its suite file if it had none."""
    after = comparison.after
    rules, options = preference_rules(after), frozen_options(store, after)
    if rules.judge is None and (path := suite_here(store, after)) and path.is_file():
        suite = load_rules(path, answers_only=True)
        refuse_problems(suite.problems)
        rules, options = suite.definitions, ScoringOptions(suite.path, suite.masker, suite=suite)
    if rules.judge is None:
        raise refusal("usage", "--prefer", f"it needs an LLM judge. Add `judge: {JUDGE_MODEL}` to the suite.")
    rubric = stored_rubric(prefer, options.masker)
    with stop_requests() as stop, showing_progress("Comparing"):
        asked = ask_about_pairs(store, [comparison], rubric, rules, options, stop, SharedJudging(Budget(rules.judge)))
    if asked.holders:
        message = f"Compare the answers of {after.run.scope} {comparison.before.short} and {after.short}"
        notices += commit_notices(store, commit(store, message, asked.holders))
    if stop.is_set():
        raise KeyboardInterrupt
    judged = judged_preferences(comparison, rubric, rules)
    notices += asked.notices(rules.judge)
    notices += [
        f"The judge {one.model} has no passed calibration on this rubric."
        for one in judged.judges
        if one.state != "calibrated"
    ]
    return judged.table


def _under_newer_judge(store: Store, before: Evaluation, after: Evaluation) -> Evaluation:
    """A revision like any other, so that nobody pays for it twice. No baseline moves."""
    definitions = before.definitions.with_rules(judge=after.definitions.judge, scorecard=_scorecard(before, after))
    return judge_again(
        store,
        before,
        definitions,
        replace(frozen_options(store, before), masker=masker_for(before, definitions, for_storing=True)),
    ).evaluation


def _scorecard(before: Evaluation, after: Evaluation) -> Scorecard:
    """The newer settings, for the metrics that the older run has."""
    older = before.definitions.suite.scorecard
    newer = after.definitions.suite.scorecard
    return newer.model_copy(update={"metrics": older.metrics, "custom": older.custom | newer.custom})
