"""`giteval judge`: a new revision of the same answers. The agent is not called."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from giteval.analysis.evaluation import Evaluation
from giteval.engine.outcome import Outcome, StorePath
from giteval.engine.revision.rejudging import cases_of_run, rejudge
from giteval.engine.revision.scoring import ScoringOptions, frozen_options
from giteval.engine.run.preflight import load_name_finder, load_rules, refuse_problems
from giteval.errors import Problem
from giteval.judging.metrics.local import metrics_beyond
from giteval.records import identity
from giteval.records.identity import Bearing
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.suites.cases.selection import select_cases, select_tagged
from giteval.suites.files.places import where
from giteval.suites.loader import LoadedSuite
from giteval.suites.scorecards import MetricChoice, with_choice


def judge(
    name: str,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    suite: Path | None = None,
    cases: Sequence[str] | None = None,
    tags: Sequence[str] | None = None,
    choice: MetricChoice | None = None,
    fresh: bool = False,
) -> Outcome:
    store = find_store(store_path)
    loaded = load_rules(suite, choice, answers_only=True) if suite else None
    refuse_problems(loaded.problems if loaded else [])
    # With several suites in the store, `latest` and `baseline` mean those of the suite that was named.
    own_scope = loaded.definitions.suite.name if loaded else None
    named = catalog.resolve(store, name, scope or (own_scope if own_scope in catalog.scopes(store) else None))
    ran = cases_of_run(store, named)
    if loaded and (named.run.attempts_each or not loaded.former_ids.keys().isdisjoint(ran)):
        attempts = named.run.attempts_each
        loaded = load_rules(loaded.path, choice, answers_only=True, stored_ids=set(ran), attempts=attempts)
    if loaded and loaded.definitions.judge:
        load_name_finder(loaded)
    problems = [*loaded.problems, *_misfits(store, named, loaded)] if loaded else []
    defined = (loaded or named).definitions.cases
    asked = select_cases(cases, ran, problems)
    asked = select_tagged(tags, {case: defined[case] for case in ran if case in defined}, asked, problems)
    refuse_problems(problems)
    if loaded:
        definitions = loaded.definitions
        options = ScoringOptions(loaded.path, loaded.masker, same_rules=False, suite=loaded)
    else:
        definitions = with_choice(named.definitions, choice or MetricChoice(), keep_others=True)
        refuse_problems([Problem("--metrics", text) for text in metrics_beyond(definitions)])
        options = frozen_options(store, named)
    outcome = rejudge(store, named, definitions, replace(options, fresh=fresh, cases=asked))
    outcome.notices[:0] = loaded.notices if loaded else []
    return outcome


def _misfits(store: Store, evaluation: Evaluation, loaded: LoadedSuite) -> list[Problem]:
    ran = store.definitions(evaluation.run.suite)
    rules = loaded.definitions
    if rules.suite.name != evaluation.run.scope:
        return [Problem(loaded.where("suite"), f"run {evaluation.short} is of the suite {evaluation.run.scope!r}.")]
    if not (shared := [name for name in cases_of_run(store, evaluation) if name in rules.cases]):
        return [Problem(loaded.where("cases"), f"run {evaluation.short} has none of these cases.")]
    fix = f"Judging again cannot change that; `giteval run SUITE --reuse {evaluation.short}` runs only what must be."
    return [
        Problem(where(loaded.case_rows[name], fixed[0]), f"case {name!r}: `{fixed[0]}` differs from the run's. {fix}")
        for name in shared
        if (fixed := identity.changed_fields(ran.cases[name], rules.cases[name], Bearing.ATTEMPTS, Bearing.RUN))
    ]
