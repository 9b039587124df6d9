"""Gets a team's store, and exchanges records and tags with its remote."""

import os
import random
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field

from giteval.errors import GitevalError, refusal
from giteval.store.git.remote import REMOTE, address, said, transfer, without_credentials
from giteval.store.git.repository import GitError, Repository, as_input, commit_range
from giteval.store.layout import is_record, is_whole
from giteval.store.location import find_store, find_team, is_store
from giteval.store.store import Store
from giteval.store.team import checkout
from giteval.store.team.config import TEAM_FILE, Team
from giteval.store.team.lazy_fetch import FETCH, WITHOUT_FILES
from giteval.store.write import restoring
from giteval.store.write.commits import commit, commit_everything, commit_lock

# The newest fetched commit whose history was found to have no lasting edit of a record.
CHECKED = "refs/giteval/checked"
_THEIR_TAGS = "refs/giteval/tags/"
_TRACKING = f"refs/remotes/{REMOTE}/store"
_OUR_TAGS = "refs/tags/baseline/"
_TRIES = 8
_TAGS_AT_ONCE = 200
KEPT = "Nothing is lost: the records stay in this clone until `giteval sync` succeeds."


@dataclass
class Synced:
    # Counts of commits.
    received: int = 0
    sent: int = 0
    # Why this clone and the remote may still differ, and what to do.
    problem: str | None = None
    # Whether the problem is that the remote's records were edited or deleted.
    is_refused: bool = False
    notices: list[str] = field(default_factory=list)

    @property
    def pushed(self) -> bool:
        return self.sent > 0


class _SyncError(Exception):
    """A problem, in the words that the user sees."""


class _DamagedRemoteError(_SyncError):
    pass


def obtain_store(path: str | os.PathLike[str] | None = None, *, for_job: bool = True) -> Store:
    """The store, fetched first if this clone lacks it. A job fetches no run before it reads it."""
    if not (team := find_team(path)):
        return find_store(path)
    try:
        return set_up(team, for_job=for_job)
    except _SyncError as error:
        raise refusal("not_synced", team.path, str(error)) from None


def set_up(team: Team, *, for_job: bool = False, even_offline: bool = False) -> Store:
    theirs = None
    with checkout.made(team, for_job=for_job) as store:
        if not store.repository.resolve("HEAD"):
            try:
                theirs = _fetch(store.repository, team, *([WITHOUT_FILES] if for_job else []))
            except _SyncError:
                if not even_offline:
                    raise
            checkout.fill(store, theirs, for_job=for_job)
        elif not is_store(store.root):
            checkout.fill(store, "HEAD", for_job=store.fetcher.is_partial)
    store = Store(team.store_root, team=team)
    store.just_fetched = theirs if for_job else None
    return store


def sync(store: Store, *, push: bool = True, repair: bool = False) -> Synced:
    """Never raises for git's sake. A store without a giteval.toml has nothing to exchange."""
    result = Synced()
    if not store.team:
        return result
    try:
        if not store.just_fetched and _has_uncommitted(store) and (problem := commit_everything(store).problem):
            raise _SyncError(f"Some records could not be committed: {problem.rstrip('.')}. {KEPT}")
        _exchange(store, store.team, result, push=push, repair=repair)
    except _SyncError as error:
        result.problem, result.is_refused = str(error), isinstance(error, _DamagedRemoteError)
    except GitError as error:
        result.problem = f"The store could not be synced. {KEPT} {said(error)}"
    except GitevalError as error:
        if error.code != "not_synced":
            raise
        result.problem = str(error)
    return result


def has_unpushed(store: Store) -> bool:
    """Whether this clone holds records that the remote was not seen to have."""
    repository = store.repository
    return _has_uncommitted(store) or _count(repository, repository.resolve(_TRACKING), repository.head()) > 0


def _has_uncommitted(store: Store) -> bool:
    return bool(store.backups.groups() or store.repository.run("status", "--porcelain"))


def _exchange(store: Store, team: Team, result: Synced, *, push: bool, repair: bool) -> None:
    repository = store.repository
    theirs, store.just_fetched = store.just_fetched or _fetch(repository, team), None
    for attempt in range(_TRIES):
        if theirs:
            result.received += _merge(store, theirs, repair=repair)
        if repair and restoring.from_history(store, None):
            commit(store, "Restore evaluation records that were edited or deleted", None)
        tags = _reconcile_tags(repository, result)
        if not push:
            return
        head = repository.head()
        if damaged := _damage(repository, theirs, head):
            fix = "Run `giteval verify --repair`, then `giteval sync`."
            raise _SyncError(f"Nothing was pushed, since a commit in this clone edited or deleted {damaged}. {fix}")
        try:
            if head != theirs:
                _push(repository, f"{head}:refs/heads/{team.branch}")
                result.sent += _count(repository, theirs, head)
                repository.run("update-ref", CHECKED, head)
            for start in range(0, len(tags), _TAGS_AT_ONCE):
                _push(repository, *tags[start : start + _TAGS_AT_ONCE])
            return
        except GitError as error:
            time.sleep(random.uniform(0, 0.1 * attempt))
            before, theirs = theirs, _fetch(repository, team)
            # The winner of a race may still hold the branch's lock.
            is_race = theirs != before or re.search(r"cannot lock ref|already exists|failed to update ref", str(error))
            if not is_race or attempt == _TRIES - 1:
                fix = "Others kept pushing first." if is_race else "Check that you, or the job's token, may push there."
                raise _SyncError(f"Could not push to {_place(team)}. {fix} {KEPT} {said(error)}") from None


def _place(team: Team) -> str:
    return f"the branch {team.branch} of {without_credentials(address(team) or 'origin')}"


def _push(repository: Repository, *refspecs: str) -> None:
    transfer(repository, "push", "--quiet", "--no-follow-tags", "--no-recurse-submodules", REMOTE, *refspecs)


def _fetch(repository: Repository, team: Team, *options: str) -> str | None:
    """The remote's newest commit, or None if it has no such branch yet."""
    if not address(team):
        fix = "Add one with `git remote add origin URL`."
        raise _SyncError(f"The code's repository has no remote named origin to sync with. {fix} {KEPT}")
    branch = f"refs/heads/{team.branch}"
    try:
        try:
            refspecs = (f"+{branch}:{_TRACKING}", f"+{_OUR_TAGS}*:{_THEIR_TAGS}*")
            transfer(repository, *FETCH, "--prune", *options, REMOTE, *refspecs)
        except GitError as error:
            if f"couldn't find remote ref {branch}" not in str(error):
                raise
            for name in _tags(repository, _THEIR_TAGS):
                repository.run("update-ref", "-d", _THEIR_TAGS + name)
            return None
        theirs = repository.run("rev-parse", _TRACKING)
    except GitError as error:
        fix = "Check the network and your access, then run `giteval sync`."
        raise _SyncError(f"Could not fetch {_place(team)}. {fix} {KEPT} {said(error)}") from None
    if not checkout.holds_store(repository, theirs, may_be_new=team.remote is not None):
        message = f"{_place(team)} holds something other than a store. Name a new branch, with --branch or here."
        raise refusal("refused", TEAM_FILE, message)
    return theirs


def _count(repository: Repository, start: str | None, end: str) -> int:
    return 0 if start == end else int(repository.run("rev-list", "--count", commit_range(start, end)))


def _damage(repository: Repository, start: str | None, end: str) -> str | None:
    """Names the records that these commits edited or deleted, and left so."""
    if start == end:
        return None
    log = ("log", "--format=", "-z", "--name-only", "--no-renames", "--diff-filter=MDT", "--diff-merges=separate")
    touched = sorted(set(filter(is_record, repository.run(*log, commit_range(start, end), "--").split("\0"))))
    return _first_broken(repository, end, touched)


def _rewritten(repository: Repository, theirs: str) -> str | None:
    """After an amend and a force push no commit shows the edit, but the record differs from ours."""
    diff = ("diff", "-z", "--name-only", "--no-renames", "--diff-filter=MT", "HEAD", theirs, "--")
    return _first_broken(repository, theirs, list(filter(is_record, repository.run(*diff).split("\0"))))


def _first_broken(repository: Repository, end: str, touched: list[str]) -> str | None:
    first = next((path for path in touched if not is_whole(path, repository.blob(f"{end}:{path}") or b"")), None)
    return f"{first}{' and other records' if len(touched) > 1 else ''}" if first else None


def _merge(store: Store, theirs: str, *, repair: bool) -> int:
    repository = store.repository
    with commit_lock(repository):
        received = _count(repository, "HEAD", theirs)
        if not repair:
            checked = repository.resolve(CHECKED)
            if damaged := _damage(repository, checked, theirs) or (received and _rewritten(repository, theirs)):
                fix = "`giteval sync --repair` restores what was changed, for everyone."
                message = f"The remote's store is refused: a commit there edited or deleted {damaged}. {fix}"
                raise _DamagedRemoteError(message)
            if checked != theirs:
                repository.run("update-ref", CHECKED, theirs)
        if not received:
            return 0
        # Records never conflict, and nothing reads the pages that may.
        options = ("--ff", "--allow-unrelated-histories", "-Xtheirs", "-Xno-renames", "--no-verify", "--no-stat")
        try:
            message = "--message=Merge evaluation records"
            repository.run("merge", "--quiet", *options, message, theirs, env=checkout.stand_in(repository))
        except GitError:
            repository.ask("merge", "--abort")
            raise
    store.fetcher.forget()
    return received


def _tags(repository: Repository, prefix: str) -> dict[str, str]:
    lines = repository.run("for-each-ref", "--format=%(refname) %(objectname)", prefix).splitlines()
    return {name.removeprefix(prefix): target for name, _, target in (line.partition(" ") for line in lines)}


def _reconcile_tags(repository: Repository, result: Synced) -> list[str]:
    """Takes the remote's tags, and returns those that it lacks. In a clash, ours is kept under a longer name."""
    ours, theirs = _tags(repository, _OUR_TAGS), _tags(repository, _THEIR_TAGS)
    new = {name: target for name, target in theirs.items() if ours.get(name) != target}
    for name in sorted(new.keys() & ours.keys()):
        new[kept := f"{name}-{ours[name][:8]}"] = ours[name]
        result.notices.append(f"The remote has another tag baseline/{name}. Yours is now baseline/{kept}.")
    if new:
        # The records decide, so a tag that git refuses is no failure.
        with suppress(GitError), as_input(f"update {_OUR_TAGS}{name} {new[name]}" for name in new) as updates:
            repository.run("update-ref", "--stdin", istream=updates)
        ours = _tags(repository, _OUR_TAGS)
    return [_OUR_TAGS + name for name in ours if name not in theirs]
