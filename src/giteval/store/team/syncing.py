"""Gets a team's store, and syncs it."""

import os
import shutil

from giteval.errors import GitevalError, refusal
from giteval.store.git.remote import FETCH, usual_remote
from giteval.store.git.repository import GitError, Repository
from giteval.store.location import find_store, find_team, is_store
from giteval.store.store import Store
from giteval.store.team import checkout, worktrees
from giteval.store.team.config import Team
from giteval.store.team.exchange import TRACKING, Synced, SyncError, SyncRound, fetch_log, merge_commit, sync_refs
from giteval.store.write.commits import commit_everything, commit_lock


def obtain_store(path: str | os.PathLike[str] | None = None, *, for_job: bool = True) -> Store:
    """The store, fetched first if this clone lacks it."""
    if not (team := find_team(path)):
        return find_store(path)
    try:
        return set_up(team, for_job=for_job)
    except SyncError as error:
        raise refusal("not_synced", team.path, str(error)) from None


def set_up(team: Team, *, for_job: bool = False, even_offline: bool = False) -> Store:
    theirs = None
    with checkout.preparing(team, for_job=for_job) as store:
        if not store.repository.resolve("HEAD"):
            try:
                _borrow_from_code(store.repository, team)
                theirs = fetch_log(store.repository, team).get(TRACKING)
            except SyncError:
                if not even_offline:
                    raise
            checkout.fill(store, theirs)
        elif not is_store(store.root):
            checkout.fill(store, "HEAD")
    store = Store(team.store_root, team=team)
    store.just_fetched = theirs
    return store


def _borrow_from_code(repository: Repository, team: Team) -> None:
    """A plain clone of the code has downloaded the store's branch already."""
    code = Repository(team.root)
    if team.remote or not (tip := code.resolve(f"refs/remotes/{usual_remote(code)}/{team.branch}")):
        return
    if not (code.is_shallow() or code.settings(r"\.promisor$")):
        repository.ask(*FETCH, str(code.common_dir), f"+{tip}:{TRACKING}")


def sync(store: Store, *, push: bool = True, repair: bool = False, every_run: bool = False) -> Synced:
    """A failure of git is returned as the problem. A store without a giteval.toml has nothing to exchange.

    It fetches the log. `every_run` also fetches every run's bulk, and pushes any that the remote lacks.
    """
    result = Synced()
    if not (team := store.team):
        return result
    is_new, store.just_fetched = bool(store.just_fetched), None
    try:
        has_more = _take_over_removed_worktrees(store, team)
        if (has_more or not is_new) and _has_uncommitted(store) and (problem := commit_everything(store).problem):
            raise SyncError(f"Some records could not be committed: {problem.rstrip('.')}.")
        refs = sync_refs(store.repository) if is_new else fetch_log(store.repository, team)
        SyncRound(store, team, result, push, repair, every_run).run(refs)
    except SyncError as error:
        result.problem = error
    except GitError as error:
        result.problem = SyncError("The store could not be synced.", error)
    except GitevalError as error:
        if error.code not in ("unreachable", "not_committed", "damaged"):
            raise
        result.problem = SyncError(str(error))
    return result


def has_unpushed(store: Store) -> bool:
    """Whether this clone holds records that the remote was not seen to have."""
    return not store.repository.is_ancestor("HEAD", TRACKING) or _has_uncommitted(store)


def _has_uncommitted(store: Store) -> bool:
    is_spooled = store.backups.groups() or (store.bulks and store.bulks.spool.groups())
    return bool(is_spooled or store.repository.run("status", "--porcelain"))


def _take_over_removed_worktrees(store: Store, team: Team) -> bool:
    found = list(worktrees.left_behind(team))
    for git_dir in found:
        with commit_lock(store.repository):
            if tip := worktrees.take_over(store, git_dir):
                merge_commit(store, tip)
                store.repository.update_refs({worktrees.LEFT_BEHIND: None})
        shutil.rmtree(git_dir)
    return bool(found)
