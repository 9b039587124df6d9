"""Commits the store's new files, and nothing else that the user has staged or changed."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

from filelock import FileLock

from giteval.records.base import compact_time
from giteval.records.judgments import Baseline
from giteval.store.repository import GitError, Repository
from giteval.store.store import RECORD_NAME, WORK, Store

_DEFERRED = f"{WORK}/deferred-messages"
_INDEX_PATIENCE = 5.0
_MANY_FILES = 1000
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
ALL_FOLDERS = ["0-review", "baselines", "calibrations", "defs", "runs"]


@dataclass(frozen=True)
class Commit:
    """`id` is None when nothing was committed; `problem` then says why, unless nothing was new."""

    id: str | None = None
    files: int = 0
    # How much the repository grew.
    kibibytes: int = 0
    problem: str | None = None


def commit(store: Store, message: str, folders: Iterable[str]) -> Commit:
    """Never raises for git's sake: the files are safe on disk, and `giteval commit` can try again."""
    result = _commit(store, message, folders)
    if result.problem:
        with (store.root / _DEFERRED).open("a", encoding="utf-8") as deferred:
            deferred.write(message + "\0")
    return result


def commit_everything(store: Store) -> Commit:
    """Commits what earlier commands had to leave, under the messages that they would have used."""
    deferred = store.root / _DEFERRED
    messages = deferred.read_text(encoding="utf-8").split("\0")[:-1] if deferred.exists() else []
    subject = [] if len(messages) == 1 else ["Commit evaluation records that were left on disk"]
    result = _commit(store, "\n\n".join(subject + messages), ALL_FOLDERS)
    if not result.problem:
        deferred.unlink(missing_ok=True)
    return result


def commit_lock(repository: Repository) -> FileLock:
    """In git's own folder, since several stores may share one repository."""
    return FileLock(repository.git_dir / "giteval.lock")


def _commit(store: Store, message: str, folders: Iterable[str]) -> Commit:
    repository = store.repository
    (store.root / WORK).mkdir(exist_ok=True)
    size = repository.kibibytes()
    store.packer.finish()
    if obstacle := repository.obstacle():
        return Commit(problem=obstacle)
    names = [name for name in (".gitattributes", ".gitignore", *folders) if (store.root / name).exists()]
    paths = [f":(literal){name}" for name in names]
    with commit_lock(repository):
        try:
            _widen_checkout(repository, [name for name in names if name.startswith("runs/")])
            made = _commit_paths(store, _CONTROLS.sub(" ", message), paths)
        except GitError as error:
            # Left staged, they would slip into the user's next commit.
            repository.ask("reset", "--quiet", "--", *paths)
            return Commit(problem=f"git said: {error}")
        return replace(made, kibibytes=max(0, repository.kibibytes() - size))


def _widen_checkout(repository: Repository, runs: list[str]) -> None:
    """In an archived store, a file outside the cone would make git expand the whole index."""
    if runs and not repository.prefix and repository.is_sparse:
        repository.ask("sparse-checkout", "add", *runs)


def _is_record(path: str) -> bool:
    return RECORD_NAME.fullmatch(path.rpartition("/")[2]) is not None


def _commit_paths(store: Store, message: str, paths: list[str]) -> Commit:
    repository = store.repository
    # An edited or deleted record must not ride along with new ones, nor a file that is not ours.
    changed = ("diff", "-z", "--name-only", "--relative", "--no-renames", "--diff-filter=MDT", "HEAD")
    damaged = [path for path in repository.paths(*changed, "--", *paths) if _is_record(path)]
    if len(damaged) > 100:
        return Commit(problem=f"{len(damaged)} committed records were edited or deleted; see `giteval verify`")
    new = repository.paths("ls-files", "-z", "--sparse", "--others", "--", *paths)
    strays = [path for path in new if "/" in path and not (_is_record(path) or path.endswith((".md", ".txt")))]
    paths = [*paths, *(f":(exclude,literal){path}" for path in damaged + strays)]
    _patiently(repository, "add", "--force", "--sparse", "--", *paths)
    staged = ("diff", "-z", "--cached", "--name-only", "--no-renames")
    files = repository.paths(*staged, "--", *paths)
    if not files:
        return Commit()
    message_file = store.root / WORK / "commit-message"
    message_file.write_text(message, encoding="utf-8")
    # `--only` hashes every file again and expands a sparse index, so it is skipped where that would hurt
    # and nothing else is staged.
    is_costly = len(files) > _MANY_FILES or not repository.prefix
    only = () if is_costly and len(repository.paths(*staged)) == len(files) else ("--only", "--", *paths)
    _patiently(repository, "commit", "--quiet", f"--file={message_file}", *only)
    head = repository.run("rev-parse", "HEAD")
    if any(path.startswith(f"{repository.prefix}{Baseline.FOLDER}/") for path in files):
        for digest, baseline in store.all(Baseline).items():
            if repository.prefix + store.path_of(Baseline, digest) in files:
                _tag(repository, digest, baseline, head)
    return Commit(id=head, files=len(files))


def _patiently(repository: Repository, *arguments: str) -> None:
    """An editor's `git status` holds the index for a moment. The lock is never ours to delete."""
    deadline = time.monotonic() + _INDEX_PATIENCE
    while True:
        try:
            repository.run(*arguments)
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
