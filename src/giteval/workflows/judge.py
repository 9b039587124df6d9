"""`giteval judge`: a new revision of the same answers. The agent is not called."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.scene import case_edits
from giteval.analysis.text import counted, listed
from giteval.errors import Problem
from giteval.records.definitions import Definitions
from giteval.runtime.signals import stop_requests
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.suites.loader import LoadedSuite
from giteval.suites.places import where
from giteval.suites.scorecards import MetricChoice, with_choice
from giteval.workflows.outcome import Outcome, StorePath
from giteval.workflows.preflight import load_rules, refuse_problems, select_cases
from giteval.workflows.revising import Draft, holding, publish, store_definitions
from giteval.workflows.scoring import Judging, Scoring, frozen_scoring

_FIXED = ("input", "attempts", "passes")


def judge(
    name: str,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    suite: Path | None = None,
    cases: Sequence[str] | None = None,
    choice: MetricChoice | None = None,
    fresh: bool = False,
) -> Outcome:
    store = find_store(store_path)
    loaded = load_rules(suite, choice, answers_only=True) if suite else None
    refuse_problems(loaded.problems if loaded else [])
    # With several suites in the store, `latest` and `baseline` mean those of the suite that was named.
    own_scope = loaded.definitions.suite.name if loaded else None
    named = catalog.resolve(store, name, scope or (own_scope if own_scope in catalog.scopes(store) else None))
    problems = _misfits(store, named, loaded) if loaded else []
    asked = select_cases(cases, _run_cases(store, named), problems)
    refuse_problems(problems)
    if loaded:
        definitions, how = loaded.definitions, Scoring(loaded.base, loaded.masker, same_rules=False)
    else:
        definitions = with_choice(named.definitions, choice or MetricChoice(), keep_others=True)
        how = frozen_scoring(store, named)
    outcome = rejudge(store, named, definitions, replace(how, fresh=fresh, cases=asked))
    outcome.notices[:0] = loaded.notices if loaded else []
    return outcome


def _run_cases(store: Store, evaluation: Evaluation) -> Sequence[str]:
    return evaluation.run.only_cases or list(store.definitions(evaluation.run.suite).cases)


def _misfits(store: Store, evaluation: Evaluation, loaded: LoadedSuite) -> list[Problem]:
    ran, rules = store.definitions(evaluation.run.suite), loaded.definitions
    if rules.suite.name != evaluation.run.scope:
        return [Problem(loaded.where("suite"), f"run {evaluation.short} is of the suite {evaluation.run.scope!r}.")]
    if not (shared := [name for name in _run_cases(store, evaluation) if name in rules.cases]):
        return [Problem(loaded.where("cases"), f"run {evaluation.short} has none of these cases.")]
    fix = f"Judging again cannot change that; `giteval run SUITE --reuse {evaluation.short}` runs only what must be."
    return [
        Problem(where(loaded.case_rows[name], fixed[0]), f"case {name!r}: `{fixed[0]}` differs from the run's. {fix}")
        for name in shared
        if (fixed := [edit for edit in case_edits(ran, rules, name) if edit in _FIXED])
    ]


def rejudge(store: Store, named: Evaluation, definitions: Definitions, how: Scoring) -> Outcome:
    """Follows the run's newest revision, even when an older one was named, so that history does not fork."""
    with holding(store, named.run.id) as journal, stop_requests() as stop:
        parent = catalog.open_run(store, named.run.id)
        cases = [name for name in _run_cases(store, parent) if name in definitions.cases]
        store_definitions(store, definitions)
        draft = Draft(store, parent, definitions, cases, parent.stored_attempts())
        same_rules = how.same_rules and parent.definitions.cases == definitions.cases
        Judging(draft, replace(how, same_rules=same_rules, distrust_fallback=True)).finish(stop)
        outcome = publish(draft, journal, "judge")
        outcome.interrupted = stop.is_set()
    if dropped := [name for name in parent.cases if name not in definitions.cases]:
        outcome.notices.append(f"The suite no longer has {listed(dropped)}, so this revision leaves them out.")
    kept = {(attempt, judgment.input) for attempt, _, judgment in outcome.evaluation.reviews()}
    if lapsed := [a for a, _, judgment in parent.reviews() if (a, judgment.input) not in kept]:
        outcome.notices.append(f"{counted(len(lapsed), 'review')} lapsed, because what they ruled on has changed.")
    return outcome
