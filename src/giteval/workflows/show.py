"""`giteval show` and `giteval log`. They only read."""

from itertools import islice

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.lineage import current_baselines, heads
from giteval.analysis.text import counted
from giteval.errors import nearest, refusal
from giteval.records.judgments import Revision
from giteval.store import catalog
from giteval.store.journal import Journal
from giteval.store.location import find_store
from giteval.workflows.ledger import journalled_attempts
from giteval.workflows.outcome import Outcome, StorePath


def show(name: str, store_path: StorePath = None, *, scope: str | None = None, case: str | None = None) -> Outcome:
    store = find_store(store_path)
    evaluation = catalog.resolve(store, name, scope, any_head=True)
    run_id, notices = evaluation.run.id, []
    journal = Journal(store, run_id)
    if journal.is_held_elsewhere():
        notices.append("Another process is working on this run right now.")
    elif not (evaluation.revision and evaluation.sealed):
        attempts = journalled_attempts(store, journal, run_id, restore=False)
        if evaluation.revision is None:
            evaluation.include(attempts)
        elif unseen := attempts.keys() - {d for result in evaluation.cases.values() for d in result.attempts}:
            notices.append(
                f"A resume that died left {counted(len(unseen), 'attempt')} that this revision does not show."
            )
    if len(store.names(store.folder_of(Revision, run_id))) > 1:
        tips = heads({digest: revision.parents() for digest, revision in store.all(Revision, run_id).items()})
        if len(tips) > 1:
            names = " and ".join(f"@{tip[:8]}" for tip in tips)
            notices.append(
                f"Two branches revised this run: {names}. `giteval review {evaluation.short} --join` joins them."
            )
    if case is not None and case not in evaluation.cases:
        raise refusal("refused", "--case", f"the run has no case {case!r}. {nearest(case, evaluation.cases)}")
    return Outcome(evaluation, notices=notices)


def log(
    store_path: StorePath = None, *, scope: str | None = None, limit: int | None = None
) -> tuple[list[Evaluation], set[str]]:
    """The newest runs, and the ids of those that are current baselines."""
    store = find_store(store_path)
    runs = [catalog.open_run(store, run.id, any_head=True) for run in islice(catalog.newest_first(store, scope), limit)]
    return runs, {baseline.run for baseline in current_baselines(catalog.baselines(store)).values()}
