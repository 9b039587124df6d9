"""Chooses the runs whose bulk may go, for `giteval prune` and for the weekly job."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from giteval.analysis.evaluation import Evaluation
from giteval.engine.ci.base_branch import BaseBranch, fetch_branch
from giteval.engine.ci.stored_runs import content_of
from giteval.engine.code.code_paths import CodePaths
from giteval.engine.suite_files import suite_path
from giteval.records.base import now
from giteval.records.encoding.file_names import files_digest
from giteval.records.judgments import Baseline
from giteval.records.keeping import Bulk, Pruning
from giteval.records.runs import Attempt, Run
from giteval.store import catalog, layout
from giteval.store.store import Store
from giteval.store.write.commits import commit, require
from giteval.wording import counted

_COMMITS_LOOKED_BACK = 20


@dataclass
class Prunable:
    runs: list[str] = field(default_factory=list)
    # Of the runs that are old enough, how many stay for each reason.
    kept: Counter[str] = field(default_factory=Counter)


def prunable(store: Store, older_than: timedelta, default_branch: BaseBranch | None) -> Prunable:
    assert store.bulks
    pruned = store.bulks.pruned
    # A checkout of that branch is its own base, and may be behind.
    if default_branch and (tip := fetch_branch(default_branch.repository, default_branch.name)):
        default_branch = replace(default_branch, commit=tip)
    every = (
        Evaluation(store, name, run, None, None)
        for run_id in catalog.run_ids(store)
        if not store.pruning_of(run_id)
        for name, run in store.all(Run, run_id).items()
    )
    runs = sorted(every, key=lambda run: run.run.started_at, reverse=True)
    today = datetime.fromisoformat(now())
    old = [run.run for run in runs if today - datetime.fromisoformat(run.run.started_at) >= older_than]
    unfinished = [run.run for run in runs if _is_open(store, run.run.id)]
    reasons = {
        "in the branch's own history": {run.id for run in old if _is_on_branch(store, run.id)},
        "a baseline, now or once": {baseline.run for baseline in store.all(Baseline).values()},
        "reviewed or labelled": pruned.relied_on,
        "open": {run.id for run in unfinished},
        "the newest of its suite, or of the default branch": set(_newest(store, runs, default_branch)),
    }
    staying = {run.run.id for run in runs} - {run.id for run in old}
    staying.update(*reasons.values(), filter(None, (run.resume_of or run.reuse_of for run in unfinished)))
    reasons["needed by a run that stays"] = pruned.with_their_sources(staying)
    found = Prunable()
    for run in reversed(old):
        if reason := next((reason for reason, kept in reasons.items() if run.id in kept), None):
            found.kept[reason] += 1
        else:
            found.runs.append(run.id)
    return found


def _is_open(store: Store, run: str) -> bool:
    return not store.revision_counts(run) or catalog.open_counts(store, run).state == "open"


def _is_on_branch(store: Store, run: str) -> bool:
    """As the runs are that were stored before the store was a team's, or by an earlier release."""
    return not store.paths(Bulk, run) or bool(store.names_on_log(layout.folder_of(Attempt, run)))


def _newest(store: Store, newest_first: list[Evaluation], branch: BaseBranch | None) -> Iterator[str]:
    """Of each suite: the newest run, and the newest of the branch, by its commit and by its content."""
    by_scope: dict[str, list[Evaluation]] = {}
    for run in (run for run in newest_first if not (run.run.bisect or run.run.matrix)):
        by_scope.setdefault(run.run.scope, []).append(run)
    for runs in by_scope.values():
        yield runs[0].run.id
        if not branch:
            continue
        whole = [run for run in runs if run.run.is_as_written]
        if not (made_there := _made_on(branch, runs)) and branch.repository.is_shallow():
            fetch_branch(branch.repository, branch.name, "--unshallow")
            if not (made_there := _made_on(branch, runs)) and branch.repository.is_shallow():
                # Any of them may be of a commit that this clone cannot see.
                yield from (run.run.id for run in runs)
        clean = [run for run in made_there if run in whole and run.run.code and not run.run.code.dirty]
        # After a squash merge, the branch's run is that of the pull request.
        paths = CodePaths.around(suite_path(store, runs[0]), store)
        walk = ("rev-list", "--first-parent", f"--max-count={_COMMITS_LOOKED_BACK}", branch.commit, "--")
        recent = [commit for commit in branch.repository.run(*walk).split() if paths.git.has_commit(commit)]
        contents = {files_digest(paths.files_at(commit)) for commit in recent}
        alike = [run for run in whole if content_of(run) in contents]
        yield from (some[0].run.id for some in (made_there, clean, alike) if some)


def _made_on(branch: BaseBranch, runs: list[Evaluation]) -> list[Evaluation]:
    commits = set(branch.repository.run("rev-list", branch.commit, "--").split())
    return [run for run in runs if run.run.code and run.run.code.commit in commits]


def record_pruning(store: Store, runs: list[str], older_than: timedelta) -> None:
    """Each clone drops the runs when it syncs, and this one takes them off the remote."""
    days = older_than / timedelta(days=1)
    store.put(Pruning(runs=runs, older_than_days=days, author=store.author, pruned_at=now()), durable=True)
    require(store, commit(store, f"Prune {counted(len(runs), 'run')} older than {days:g} days", [Pruning]))
    store.forget()
