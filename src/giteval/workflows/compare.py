"""`giteval compare`: what changed from one result to another."""

from dataclasses import replace

from giteval.analysis.comparison import Comparison
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate import Gate, decide
from giteval.records.definitions import Scorecard
from giteval.records.settings import GateSettings
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.workflows.judge import rejudge as judge_again
from giteval.workflows.outcome import StorePath
from giteval.workflows.revising import masker_for
from giteval.workflows.scoring import frozen_scoring


def with_flags(settings: GateSettings, flags: GateSettings | None) -> GateSettings:
    """Flags add to what the suite's `gate:` block allows."""
    if flags is None:
        return settings
    accepted = list(dict.fromkeys([*settings.accept_scene, *flags.accept_scene]))
    return settings.model_copy(update={**flags.model_dump(exclude_defaults=True), "accept_scene": accepted})


def unjudged(evaluation: Evaluation) -> list[str]:
    fix = f"Run `giteval resume {evaluation.short}`."
    return [] if evaluation.revision else [f"Run {evaluation.run.id} is not judged yet. {fix}"]


def compare(
    first: str,
    second: str,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    flags: GateSettings | None = None,
    rejudge: bool = False,
) -> Gate:
    store = find_store(store_path)
    after = catalog.resolve(store, second, scope)
    before = catalog.resolve(store, first, scope or after.run.scope)
    comparison = Comparison(before, after)
    if rejudge and comparison.judge_changes:
        comparison = Comparison(before, after, _under_newer_judge(store, before, after))
    settings = with_flags(after.definitions.suite.gate, flags)
    return decide(after, comparison, settings, unjudged(before) + unjudged(after))


def _under_newer_judge(store: Store, before: Evaluation, after: Evaluation) -> Evaluation:
    """A revision like any other, so that nobody pays for it twice. No baseline moves."""
    definitions = before.definitions.with_rules(judge=after.definitions.judge, scorecard=_scorecard(before, after))
    return judge_again(
        store, before, definitions, replace(frozen_scoring(store, before), masker=masker_for(definitions))
    ).evaluation


def _scorecard(before: Evaluation, after: Evaluation) -> Scorecard:
    """The newer settings, for the metrics that the older run has."""
    older, newer = before.definitions.suite.scorecard, after.definitions.suite.scorecard
    return newer.model_copy(update={"metrics": older.metrics, "custom": older.custom | newer.custom})
