"""A new revision of a run's stored answers."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from giteval.analysis.evaluation import Evaluation
from giteval.engine.gate.inputs import JobRules
from giteval.engine.outcome import Outcome
from giteval.engine.progress_line import showing_progress
from giteval.engine.revision.draft import Draft, holding
from giteval.engine.revision.publish import publish
from giteval.engine.revision.scoring import DraftScorer, ScoringOptions
from giteval.records.definitions import Definitions
from giteval.runtime.signals import stop_requests
from giteval.store import catalog
from giteval.store.store import Store
from giteval.suites.judges import with_needed_prompts, with_servers_here
from giteval.wording import counted, listed


def cases_of_run(store: Store, evaluation: Evaluation) -> Sequence[str]:
    """Those that it ran, which a later revision may have left out."""
    return evaluation.run.only_cases or list(store.definitions(evaluation.run.suite).cases)


def _follow(draft: Draft, newest: Evaluation, options: ScoringOptions, stop: threading.Event) -> None:
    """Takes in the reviews that were made while the judge worked, as if they had come before. No judge is asked."""
    known, now = list(draft.parent.reviews()), list(newest.reviews())
    for attempt, topic, _ in (one for one in (*known, *now) if (one in known) != (one in now)):
        draft.bindings.unbind(attempt, topic)
    draft.parent, calls = newest, draft.calls
    DraftScorer(draft, replace(options, fresh=False, cases=()), stop).finish()
    draft.calls = [*calls, *draft.calls]


def rejudge(
    store: Store, named: Evaluation, definitions: Definitions, options: ScoringOptions, job: JobRules | None = None
) -> Outcome:
    """Follows the run's newest revision, even when an older one was named, so that history does not fork."""
    definitions = with_servers_here(with_needed_prompts(definitions))
    with holding(store, named.run.id) as journal, stop_requests() as stop, showing_progress("Judging"):
        parent = catalog.open_run(store, named.run.id)
        cases = [name for name in cases_of_run(store, parent) if name in definitions.cases]
        store.put_definitions(definitions)
        draft = Draft(
            store, parent, definitions, cases, parent.stored_attempts(), "judge", gate=job.settings if job else None
        )
        scorer = DraftScorer(draft, replace(options, distrust_fallback=True), stop)
        with journal.lent_to_reviews():
            scorer.finish()
        if (newest := catalog.open_run(store, named.run.id)).revision_hash != parent.revision_hash:
            _follow(draft, newest, options, stop)
            parent = newest
        outcome = publish(draft, journal, job, scorer)
        outcome.interrupted = stop.is_set()
    if dropped := [name for name in parent.cases if name not in definitions.cases]:
        outcome.notices.append(f"The suite no longer has {listed(dropped)}, so this revision leaves them out.")
    kept = {(attempt, judgment.input) for attempt, _, judgment in outcome.evaluation.reviews()}
    if lapsed := [a for a, _, judgment in parent.reviews() if (a, judgment.input) not in kept]:
        outcome.notices.append(f"{counted(len(lapsed), 'review')} lapsed, because what they ruled on has changed.")
    return outcome
