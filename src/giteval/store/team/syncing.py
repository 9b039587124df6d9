"""Gets a team's store, and exchanges records and tags with its remote."""

import os
import random
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field

from giteval.errors import GitevalError, refusal
from giteval.store.git.identity import stand_in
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

# The id that each ref points to, by its full name.
Refs = dict[str, str]
# The newest fetched commit whose history was found to have no lasting edit of a record.
CHECKED = "refs/giteval/checked"
_THEIR_TAGS = "refs/giteval/tags/"
_TRACKING = f"refs/remotes/{REMOTE}/store"
_OUR_TAGS = "refs/tags/baseline/"
_TRIES = 8
_TAGS_AT_ONCE = 200
_KEPT = "Nothing is lost: the records stay in this clone until `giteval sync` succeeds."


class SyncError(Exception):
    """Why this clone and the remote still differ, and what to do about it."""

    def __init__(self, problem: str, cause: GitError | None = None) -> None:
        self.problem = problem
        self.git_said = said(cause) if cause else ""

    def followed_by(self, consequence: str) -> str:
        """The whole message. What becomes of the records depends on whether this clone will be kept."""
        return f"{self.problem} {consequence} {self.git_said}".rstrip()

    def __str__(self) -> str:
        return self.followed_by(_KEPT)


class _DamageError(SyncError):
    def __str__(self) -> str:
        return self.problem


class _DamagedRemoteError(_DamageError):
    pass


@dataclass
class Synced:
    # Counts of commits.
    received: int = 0
    sent: int = 0
    problem: SyncError | None = None
    notices: list[str] = field(default_factory=list)

    @property
    def is_refused(self) -> bool:
        """Whether the problem is that the remote's records were edited or deleted."""
        return isinstance(self.problem, _DamagedRemoteError)


def obtain_store(path: str | os.PathLike[str] | None = None) -> Store:
    """A job's store, fetched first if this clone lacks it. A run's files are fetched only when they are read."""
    if not (team := find_team(path)):
        return find_store(path)
    try:
        return set_up(team, for_job=True)
    except SyncError as error:
        raise refusal("not_synced", team.path, str(error)) from None


def set_up(team: Team, *, for_job: bool = False, even_offline: bool = False) -> Store:
    theirs = None
    with checkout.preparing(team, for_job=for_job) as store:
        if not store.repository.resolve("HEAD"):
            try:
                theirs = _fetch(store.repository, team, *([WITHOUT_FILES] if for_job else [])).get(_TRACKING)
            except SyncError:
                if not even_offline:
                    raise
            checkout.fill(store, theirs, for_job=for_job)
        elif not is_store(store.root):
            checkout.fill(store, "HEAD", for_job=store.fetcher.is_partial)
    store = Store(team.store_root, team=team)
    store.just_fetched = theirs if for_job else None
    return store


def sync(store: Store, *, push: bool = True, repair: bool = False) -> Synced:
    """A failure of git is returned as the problem. A store without a giteval.toml has nothing to exchange."""
    result = Synced()
    if not (team := store.team):
        return result
    is_new, store.just_fetched = bool(store.just_fetched), None
    try:
        if not is_new and _has_uncommitted(store) and (problem := commit_everything(store).problem):
            raise SyncError(f"Some records could not be committed: {problem.rstrip('.')}.")
        refs = _refs(store.repository) if is_new else _fetch(store.repository, team)
        _exchange(store, team, refs, result, push=push, repair=repair)
    except SyncError as error:
        result.problem = error
    except GitError as error:
        result.problem = SyncError("The store could not be synced.", error)
    except GitevalError as error:
        if error.code != "not_synced":
            raise
        result.problem = SyncError(str(error))
    return result


def has_unpushed(store: Store) -> bool:
    """Whether this clone holds records that the remote was not seen to have."""
    return not store.repository.is_ancestor("HEAD", _TRACKING) or _has_uncommitted(store)


def _has_uncommitted(store: Store) -> bool:
    return bool(store.backups.groups() or store.repository.run("status", "--porcelain"))


def _exchange(store: Store, team: Team, refs: Refs, result: Synced, *, push: bool, repair: bool) -> None:
    repository = store.repository
    for attempt in range(_TRIES):
        if theirs := refs.get(_TRACKING):
            result.received += _merge(store, theirs, refs.get(CHECKED), repair=repair)
        if repair and restoring.from_history(store, None):
            commit(store, "Restore evaluation records that were edited or deleted", None)
        tags = _reconcile_tags(repository, refs, result)
        if not push:
            return
        head = repository.head()
        if damaged := _damage(repository, theirs, head):
            fix = "Run `giteval verify --repair`, then `giteval sync`."
            raise _DamageError(f"Nothing was pushed, since a commit in this clone edited or deleted {damaged}. {fix}")
        try:
            if head != theirs:
                _push(repository, f"{head}:refs/heads/{team.branch}")
                result.sent += _count(repository, theirs, head)
                _update_refs(repository, {CHECKED: head, _TRACKING: head})
            for start in range(0, len(tags), _TAGS_AT_ONCE):
                _push(repository, *tags[start : start + _TAGS_AT_ONCE])
            return
        except GitError as error:
            time.sleep(random.uniform(0, 0.1 * attempt))
            refs = _fetch(repository, team)
            # The winner of a race may still hold the branch's lock.
            is_locked = re.search(r"cannot lock ref|already exists|failed to update ref", str(error))
            is_race = refs.get(_TRACKING) != theirs or is_locked
            if not is_race or attempt == _TRIES - 1:
                fix = "Others kept pushing first." if is_race else "Check that you, or the job's token, may push there."
                raise SyncError(f"Could not push to {_place(team)}. {fix}", error) from None


def _place(team: Team) -> str:
    return f"the branch {team.branch} of {without_credentials(address(team) or 'origin')}"


def _push(repository: Repository, *refspecs: str) -> None:
    transfer(repository, "push", "--quiet", "--no-follow-tags", "--no-recurse-submodules", REMOTE, *refspecs)


def _refs(repository: Repository) -> Refs:
    """All that a sync works with, from one process."""
    names = (_TRACKING, CHECKED, _OUR_TAGS, _THEIR_TAGS)
    lines = repository.run("for-each-ref", "--format=%(refname) %(objectname)", *names).split("\n")
    return dict(line.split(" ") for line in lines if line)


def _update_refs(repository: Repository, refs: Refs) -> None:
    with as_input(f"update {name} {target}" for name, target in refs.items()) as updates:
        repository.run("update-ref", "--stdin", istream=updates)


def _fetch(repository: Repository, team: Team, *options: str) -> Refs:
    """Returns the refs after the fetch. They lack the remote's branch if it has none yet."""
    if not address(team):
        fix = "Add one with `git remote add origin URL`."
        raise SyncError(f"The code's repository has no remote named origin to sync with. {fix}")
    branch = f"refs/heads/{team.branch}"
    try:
        refspecs = (f"+{branch}:{_TRACKING}", f"+{_OUR_TAGS}*:{_THEIR_TAGS}*")
        transfer(repository, *FETCH, "--prune", *options, REMOTE, *refspecs)
    except GitError as error:
        if f"couldn't find remote ref {branch}" not in str(error):
            fix = "Check the network and your access, then run `giteval sync`."
            raise SyncError(f"Could not fetch {_place(team)}. {fix}", error) from None
        for name in _refs(repository):
            if name.startswith((_TRACKING, _THEIR_TAGS)):
                repository.run("update-ref", "-d", name)
    refs = _refs(repository)
    theirs = refs.get(_TRACKING)
    is_unchecked = theirs != refs.get(CHECKED)
    if theirs and is_unchecked and not checkout.holds_store(repository, theirs, may_be_new=team.remote is not None):
        message = f"{_place(team)} holds something other than a store. Name a new branch, with --branch or here."
        raise refusal("refused", TEAM_FILE, message)
    return refs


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


def _merge(store: Store, theirs: str, checked: str | None, *, repair: bool) -> int:
    """Returns the number of commits that were new here."""
    repository = store.repository
    with commit_lock(repository):
        received = _count(repository, repository.head(), theirs)
        if not repair:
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
            repository.run("merge", "--quiet", *options, message, theirs, env=stand_in(repository))
        except GitError:
            repository.ask("merge", "--abort")
            raise
    store.fetcher.forget()
    return received


def _tags(refs: Refs, prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): target for name, target in refs.items() if name.startswith(prefix)}


def _reconcile_tags(repository: Repository, refs: Refs, result: Synced) -> list[str]:
    """Takes the remote's tags, and returns those that it lacks. In a clash, ours is kept under a longer name."""
    ours, theirs = _tags(refs, _OUR_TAGS), _tags(refs, _THEIR_TAGS)
    new = {name: target for name, target in theirs.items() if ours.get(name) != target}
    for name in sorted(new.keys() & ours.keys()):
        new[kept := f"{name}-{ours[name][:8]}"] = ours[name]
        result.notices.append(f"The remote has another tag baseline/{name}. Yours is now baseline/{kept}.")
    if new:
        # The records decide, so a tag that git refuses is no failure.
        with suppress(GitError):
            _update_refs(repository, {_OUR_TAGS + name: target for name, target in new.items()})
            ours |= new
    return [_OUR_TAGS + name for name in ours if name not in theirs]
