"""A job's dealings with the store: it gets it, checks it, and pushes what it made."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from giteval.analysis.gate.job import JobVerdict
from giteval.engine.ci.base_branch import BaseBranch
from giteval.engine.outcome import StorePath
from giteval.errors import GitevalError, refusal
from giteval.store import verification
from giteval.store.git.remote import said, transfer
from giteval.store.git.repository import GitError, Repository
from giteval.store.store import Store
from giteval.store.team.syncing import CHECKED, KEPT, has_unpushed, obtain_store, sync

_IDENTITY = {"NAME": "giteval ci", "EMAIL": "ci@giteval.invalid"}


@contextmanager
def committing_as_job() -> Iterator[None]:
    """Where git knows nobody. The clone's settings are left as they are."""
    lent = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _IDENTITY.items()}
    is_known = Repository(Path.cwd()).author is not None
    added = {name: value for name, value in lent.items() if not (is_known or name in os.environ)}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def open_store(path: StorePath, job: JobVerdict) -> Store:
    """Offline, a clone that has the store goes on with what it holds."""
    store = obtain_store(path)
    synced = sync(store, push=False)
    if synced.is_refused:
        raise refusal("damaged", "", str(synced.problem))
    job.unsynced = synced.problem
    job.notices += synced.notices
    return store


def refuse_damage(store: Store, base: BaseBranch | None) -> None:
    """`base` is given for a store beside the code, where it is what the branch did that is checked."""
    repository = store.repository
    if base:
        names = [f"origin/{base.name}", base.name, base.commit]
        since = next(name for name in names if repository.resolve(name) == base.commit)
    else:
        since = next(filter(repository.resolve, [CHECKED] if store.team else ["origin/HEAD", "origin/main"]), "")
    if problems := verification.verify(store, since or None, only_new=True).problems:
        raise GitevalError("damaged", problems)


def push_records(store: Store, job: JobVerdict) -> None:
    """A push that fails changes no suite's verdict, but the job has not done its work."""
    if not store.team:
        _push_own_branch(store.repository, job)
        return
    if not (job.unsynced or has_unpushed(store)):
        return
    synced = sync(store)
    job.pushed, job.unsynced = synced.pushed, synced.problem
    job.notices += synced.notices
    if synced.problem and has_unpushed(store):
        _strand(job, synced.problem.replace(f" {KEPT}", ""))


def _strand(job: JobVerdict, why: str) -> None:
    job.is_stranded = True
    loss = "The records are only in this clone, and a runner does not keep them. --no-push allows that."
    job.unsynced = f"{why.rstrip('.')}. {loss}"


def _push_own_branch(repository: Repository, job: JobVerdict) -> None:
    """Without a giteval.toml, records go where the store's branch is pushed. Code is never pushed with them."""
    if not repository.remotes():
        return
    branch = repository.ask("symbolic-ref", "--quiet", "--short", "HEAD")
    remote, target = (repository.ask("config", f"branch.{branch}.{key}") for key in ("remote", "merge"))
    is_tracked = branch and remote and target == f"refs/heads/{branch}" and repository.resolve("@{upstream}")
    unpushed = ("rev-list", "-1", "--full-history", "@{upstream}..HEAD", "--")
    if not is_tracked:
        job.unsynced = "The records are not pushed, since the store is not on a branch that tracks its namesake."
    elif repository.prefix and repository.run(*unpushed, ":/", ":(exclude)."):
        job.unsynced = "The records are not pushed, since commits of code would go with them. `git push` sends both."
    elif repository.run(*unpushed):
        try:
            transfer(repository, "push", "--quiet", "--follow-tags", "--", str(remote), f"HEAD:{target}")
            job.pushed = True
        except GitError as error:
            _strand(job, f"The records could not be pushed. {said(error)}")
