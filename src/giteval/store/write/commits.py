"""Commits the store's new files, and nothing else that the user has staged or changed."""

import re
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace

from filelock import FileLock

from giteval.errors import refusal
from giteval.records.base import Record, compact_time
from giteval.records.judgments import Baseline, Revision
from giteval.records.keeping import counts_of
from giteval.records.runs import Run
from giteval.store import layout, scaffold
from giteval.store.git.repository import GitError, Repository
from giteval.store.layout import is_record
from giteval.store.store import WORK, Store
from giteval.store.write import restoring

_DEFERRED = "deferred-messages"
_INDEX_PATIENCE = 5.0
_MANY_FILES = 1000
_PATHS_AT_ONCE = 200
_MOST_DAMAGED = 100
_ADD = ("add", "--force", "--sparse", "--")
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_UNTRACKED = ("??", "!!")
_NOT_COMMITTED = (*_UNTRACKED, "A ", "AM", "AD", "AT", " A")


class _FixedFilesError(GitError):
    """A hook changed files of the store, and refused the commit."""


class _ReformattedError(_FixedFilesError):
    """Records were among them."""


@dataclass(frozen=True)
class Commit:
    """`id` is None when nothing was committed; `problem` then says why, unless nothing was new."""

    id: str | None = None
    files: int = 0
    # How much the repository grew.
    kibibytes: int = 0
    problem: str | None = None


@dataclass(frozen=True)
class _Selection:
    """An edited or deleted record must not ride along with new ones, nor a file that is not ours."""

    names: list[str]
    damaged: list[str]
    strays: list[str]

    @property
    def is_refused(self) -> bool:
        return len(self.damaged) > _MOST_DAMAGED

    @property
    def pathspecs(self) -> list[str]:
        return [*_literal(self.names), *(f":(exclude,literal){path}" for path in self.damaged + self.strays)]


def commit(store: Store, message: str, about: Iterable[Run | type[Record]] | None, *, measured: bool = True) -> Commit:
    """Commits what is new about some runs or kinds of record, or with None all that is new.

    It never raises for git's sake: the files are safe on disk, and `giteval commit` can try again.

    Unless `measured`, git is not asked how much the repository grew.
    """
    if store.is_scratch:
        return Commit()
    groups = layout.ALL_FOLDERS if about is None else [name for one in about for name in layout.groups_about(one)]
    result = _commit(store, message, dict.fromkeys(groups), measured)
    if result.problem:
        with (store.home / _DEFERRED).open("a", encoding="utf-8") as deferred:
            deferred.write(message + "\0")
    return result


def commit_everything(store: Store) -> Commit:
    """Commits what earlier commands had to leave, under the messages that they would have used."""
    files = [file for file in (store.root / WORK / _DEFERRED, store.home / _DEFERRED) if file.exists()]
    messages = [message for file in files for message in file.read_text(encoding="utf-8").split("\0")[:-1]]
    restoring.from_all_backups(store)
    subject = [] if len(messages) == 1 else ["Commit evaluation records that were left on disk"]
    result = _commit(store, "\n\n".join(subject + messages), layout.ALL_FOLDERS)
    if not result.problem:
        for file in files:
            file.unlink(missing_ok=True)
    return result


def require(store: Store, made: Commit, fix: str = "") -> None:
    """For a command that cannot go on without its commit."""
    if made.problem:
        raise refusal("not_committed", store.root, f"cannot commit: {made.problem.rstrip('.')}. {fix}".rstrip())


def commit_lock(repository: Repository) -> FileLock:
    """In git's own folder, since several stores may share one repository."""
    return FileLock(repository.git_dir / "giteval.lock")


def _commit(store: Store, message: str, folders: Iterable[str], measured: bool = True) -> Commit:
    repository = store.repository
    store.home.mkdir(parents=True, exist_ok=True)
    size = repository.kibibytes() if measured else 0
    store.flush()
    folders = list(folders)
    with commit_lock(repository), closing(store.packer):
        groups = [group for group in store.backups.groups() if {group, group.partition("/")[0]} & set(folders)]
        _put_back_definitions(store)
        restoring.from_backups(store, restoring.unlike_their_backups(store, groups))
        store.packer.wind_up()
        if obstacle := repository.obstacle():
            return Commit(problem=obstacle)
        message = _CONTROLS.sub(" ", message)
        spooled = store.bulks.spool.groups() if store.bulks else []
        runs = [run for run in spooled if {layout.RUNS, layout.run_folder(run)} & set(folders)]
        try:
            in_bulk = sum(_commit_bulk(store, run) for run in runs)
            made = _commit_folders(store, message, folders)
            made = replace(made, files=made.files + in_bulk)
        except GitError as error:
            # Left staged, they would slip into the user's next commit.
            repository.ask("reset", "--quiet", "--", *_literal(_present(store, folders)))
            return Commit(problem=_explained(store, error))
        if not made.problem:
            for group in groups:
                store.backups.discard(group)
            for run in runs:
                assert store.bulks
                store.bulks.discard_spool(run)
        return replace(made, kibibytes=max(0, repository.kibibytes() - size)) if measured and made.id else made


def _commit_bulk(store: Store, run: str) -> int:
    """Writes the record that lists it, for the log's commit. Returns the number of its files."""
    if not (store.bulks and (made := store.bulks.commit(run))):
        return 0
    bulk, paths = made
    revisions = store.all(Revision, run).items()
    counts = {name: counts_of(revision) for name, revision in revisions if store.path_of(Revision, name, run) in paths}
    for path, data in store.prepare(bulk.model_copy(update={"revisions": counts}), run)[1].items():
        store.write(path, data, durable=True)
    return bulk.files


def _put_back_definitions(store: Store) -> None:
    """What `git clean`, a revert or a switch of branch took away while this command worked."""
    if not (store.root / ".gitattributes").exists():
        scaffold.write_missing(store)
    for path, data in list(store.definition_files.items()):
        store.add(path, data)
    store.flush()


def _present(store: Store, folders: list[str]) -> list[str]:
    return [name for name in (*scaffold.SCAFFOLD, *folders) if (store.root / name).exists()]


def _literal(names: list[str]) -> list[str]:
    return [f":(literal){name}" for name in names]


def _explained(store: Store, error: GitError) -> str:
    if isinstance(error, _ReformattedError):
        fix = f"Have it skip {store.root.name}/"
        if store.repository.prefix:
            fix += f" (for pre-commit, `{scaffold.exclusion(store)}`)"
        return f"a hook reformatted records and refused the commit. They are restored. {fix}. git said: {error}"
    if lock := re.search(r"'(.+\.lock)': File exists", str(error)):
        return f"git is locked. If no git command is running, one was killed: delete {lock[1]}"
    return f"git said: {error}"


def _widen_checkout(repository: Repository, runs: list[str]) -> None:
    """In an archived store, a file outside the cone would make git expand the whole index."""
    if runs and not repository.prefix and repository.is_sparse:
        repository.ask("sparse-checkout", "add", *runs)


def _commit_folders(store: Store, message: str, folders: list[str]) -> Commit:
    try:
        return _commit_staged(store, message, _stage(store, folders))
    except _FixedFilesError:
        # The hook may pass now, with its changes to pages kept and formatters told to stay away.
        scaffold.write_missing(store)
        return _commit_staged(store, message, _stage(store, folders))


def _states(repository: Repository, paths: list[str]) -> list[tuple[str, str]]:
    """git's two letters for each file that is not as HEAD has it, ignored or not."""
    status = ("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored")
    return [(entry[:2], entry[3 + len(repository.prefix) :]) for entry in repository.paths(*status, "--", *paths)]


def _select(store: Store, folders: list[str]) -> _Selection:
    repository = store.repository
    names = _present(store, folders)
    _widen_checkout(repository, [name for name in names if layout.run_of(name)])
    states = _states(repository, _literal(names))
    differing = [path for state, path in states if state not in _NOT_COMMITTED and is_record(path)]
    new = [path for state, path in states if state in _UNTRACKED]
    strays = [path for path in new if "/" in path and not (is_record(path) or path.endswith((".md", ".txt")))]
    return _Selection(names, [path for path in differing if restoring.is_damaged(store, path)], strays)


def _stage(store: Store, folders: list[str]) -> _Selection:
    selection = _select(store, folders)
    # git would store again whatever is not yet in a finished pack.
    store.packer.close()
    if not selection.is_refused:
        _patiently(store.repository, *_ADD, *selection.pathspecs)
    return selection


def _commit_staged(store: Store, message: str, selection: _Selection) -> Commit:
    if selection.is_refused:
        count = len(selection.damaged)
        return Commit(problem=f"{count} committed records were edited or deleted; see `giteval verify`")
    repository = store.repository
    paths = selection.pathspecs
    staged = repository.paths("diff", "-z", "--cached", "--name-only", "--no-renames", "--no-relative")
    folders = tuple(f"{repository.prefix}{name}/" for name in selection.names)
    left_out = {repository.prefix + path for path in selection.damaged + selection.strays}
    files = [path for path in staged if f"{path}/".startswith(folders) and path not in left_out]
    if not files:
        return Commit()
    message_file = store.home / "commit-message"
    message_file.write_text(message, encoding="utf-8")
    # `--only` hashes every file again and expands a sparse index, so it is skipped where that would hurt
    # and nothing else is staged.
    is_costly = len(files) > _MANY_FILES or not repository.prefix
    only = () if is_costly and len(staged) == len(files) else ("--only", "--", *paths)
    command = ("commit", "--quiet", f"--file={message_file}", *only)
    if repository.has_hooks():
        _commit_through_hooks(store, command, paths)
    else:
        _patiently(repository, *command)
    head = repository.head()
    if any(path.startswith(f"{repository.prefix}{layout.folder_of(Baseline)}/") for path in files):
        for digest, baseline in store.all(Baseline).items():
            if repository.prefix + layout.path_of(Baseline, digest) in files:
                _tag(repository, digest, baseline, head)
    return Commit(id=head, files=len(files))


def _commit_through_hooks(store: Store, command: tuple[str, ...], paths: list[str]) -> None:
    """A hook may refuse the commit, but what it does to a record is undone."""
    repository = store.repository
    parent = repository.resolve("HEAD")
    staged = repository.changes("diff", "--cached")
    damaged_before = restoring.changed_records(store)

    def restore() -> list[str]:
        restored = restoring.from_git(store, ((change.path, change.after) for change in staged))
        restoring.from_all_backups(store)
        committed = restoring.from_head(store, besides=damaged_before)
        for batch in range(0, len(committed), _PATHS_AT_ONCE):
            repository.ask("reset", "--quiet", "--", *_literal(committed[batch : batch + _PATHS_AT_ONCE]))
        return restored + committed

    try:
        _patiently(repository, *command, env=scaffold.without_fixers())
    except GitError as error:
        if restore():
            raise _ReformattedError(str(error)) from None
        if repository.paths("diff", "-z", "--name-only", "--", *paths):
            raise _FixedFilesError(str(error)) from None
        raise
    intended = {(change.path, change.after) for change in staged}
    head = repository.head()
    made = repository.changes("diff-tree", "-r", "--root", head)
    if not any(is_record(change.path) and (change.path, change.after) not in intended for change in made):
        restore()
        return
    # The hooks have accepted this content, so the commit is made again with the bytes that it was meant to have.
    repository.run("update-ref", *(("HEAD", parent, head) if parent else ("-d", "HEAD", head)))
    restore()
    _patiently(repository, "reset", "--quiet", "--", ".")
    _patiently(repository, *_ADD, *paths)
    _patiently(repository, "commit", "--quiet", "--no-verify", f"--reuse-message={head}", "--only", "--", *paths)


def _patiently(repository: Repository, *arguments: str, env: dict[str, str] | None = None) -> None:
    """An editor's `git status` holds the index for a moment. The lock is never ours to delete."""
    deadline = time.monotonic() + _INDEX_PATIENCE
    while True:
        try:
            repository.run(*arguments, env=env)
            return
        except GitError as error:
            if "index.lock" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def tag_name(digest: str, baseline: Baseline) -> str:
    return f"baseline/{baseline.scope}/{compact_time(baseline.accepted_at)}-{digest[:8]}"


def _tag(repository: Repository, digest: str, baseline: Baseline, head: str) -> None:
    """The record decides what the baseline is, so a tag that git refuses is no failure."""
    text = f"Baseline of {baseline.scope}: run {baseline.run}\n\n{(baseline.reason or '')[:2000]}"
    repository.ask("tag", "--annotate", f"--message={_CONTROLS.sub(' ', text)}", tag_name(digest, baseline), head)
