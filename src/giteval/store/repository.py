"""The git repository that holds a folder, reached through git itself so that the user's settings apply."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from giteval.errors import refusal
from giteval.records.runs import Code

# A hook inherits these, and they would point every command at the repository that ran the hook.
_INHERITED = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_LITERAL_PATHSPECS",
)
_OPERATIONS = {
    "MERGE_HEAD": "a merge",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
}
_environment_lock = threading.RLock()


class GitError(Exception):
    """What git printed when it failed."""


@contextmanager
def _own_environment() -> Iterator[None]:
    # GitPython can add to a command's environment but not take from it.
    with _environment_lock:
        removed = {name: os.environ.pop(name) for name in _INHERITED if name in os.environ}
        try:
            yield
        finally:
            os.environ.update(removed)


class Repository:
    """Commands run in `folder`, so paths and pathspecs are relative to it."""

    def __init__(self, folder: Path) -> None:
        try:
            from git import Git
        except ImportError:
            raise refusal("no_git", "git", "git was not found on PATH. Install git 2.37 or later.") from None
        self.folder = folder
        self._git = Git(folder)
        self._blob_lock = threading.Lock()

    def run(self, *arguments: str, **options: Any) -> str:
        command = ["git", "-c", "core.quotePath=false", "-c", "log.showSignature=false", *arguments]
        with _own_environment():
            status, output, errors = self._git.execute(
                command, with_extended_output=True, with_exceptions=False, **options
            )
        if status:
            raise GitError(f"{output!s}\n{errors}".strip())
        return str(output)

    def start(self, *arguments: str, **options: Any) -> Any:
        """A command that goes on running."""
        with _own_environment():
            return self._git.execute(["git", *arguments], as_process=True, **options)

    def ask(self, *arguments: str) -> str | None:
        """For questions that git answers with a failure."""
        try:
            return self.run(*arguments)
        except GitError:
            return None

    def paths(self, *arguments: str) -> list[str]:
        """For a command that was given `-z`."""
        return [path for path in (self.ask(*arguments) or "").split("\0") if path]

    @cached_property
    def _location(self) -> list[str] | None:
        found = self.ask("rev-parse", "--absolute-git-dir", "--show-toplevel")
        return found.split("\n") if found else None

    @property
    def exists(self) -> bool:
        return self._location is not None

    @property
    def git_dir(self) -> Path:
        assert self._location
        return Path(self._location[0])

    @property
    def top(self) -> Path:
        assert self._location
        return Path(self._location[1]).resolve()

    @cached_property
    def prefix(self) -> str:
        """The path from the top of the repository to the folder: empty, or ending in a slash."""
        relative = self.folder.resolve().relative_to(self.top).as_posix()
        return "" if relative == "." else f"{relative}/"

    @cached_property
    def is_sparse(self) -> bool:
        return self.ask("config", "--bool", "core.sparseCheckout") == "true"

    @cached_property
    def author(self) -> str | None:
        """The configured identity. One that git would guess from the host name is none."""
        identity = self.ask("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT")
        return identity.partition(" <")[0] if identity else None

    def kibibytes(self) -> int:
        """What its objects take on disk."""
        counts = dict(line.split(": ", 1) for line in (self.ask("count-objects", "-v") or "").splitlines())
        return int(counts.get("size", 0)) + int(counts.get("size-pack", 0))

    def resolve(self, name: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def blob(self, name: str) -> bytes | None:
        with self._blob_lock, _own_environment():
            try:
                return self._git.get_object_data(name)[3]
            except ValueError:
                return None

    def tree_names(self, name: str) -> list[str]:
        return self.paths("ls-tree", "-z", "--name-only", "--full-tree", name)

    def first_commits(self, patterns: Iterable[str]) -> dict[str, str]:
        """The commit that added each file that matches."""
        options = ("--format=%H", "--name-only", "--relative", "--no-renames", "--diff-filter=A")
        commits, commit = {}, ""
        for line in (self.ask("log", *options, "--", *(f":(glob){p}" for p in patterns)) or "").split("\n"):
            if "/" in line:
                commits[line] = commit
            elif line:
                commit = line
        return commits

    def obstacle(self) -> str | None:
        """Why a commit made now would be lost or would disturb the user."""
        for marker, operation in _OPERATIONS.items():
            if (self.git_dir / marker).exists():
                return f"{operation} is under way"
        if self.ask("symbolic-ref", "--quiet", "HEAD") is None:
            return "HEAD is detached"
        index = os.environ.get("GIT_INDEX_FILE")
        if index and self.git_dir.resolve() == Path(index).resolve().parent:
            return "this is running inside one of the repository's commit hooks"
        return None

    def code(self, files: list[Path], store: Path) -> Code | None:
        """Dirty means that a tracked file differs from the commit, or that one of `files` is not in it."""
        if not self.exists:
            return None
        status = ("--no-optional-locks", "status", "--porcelain")
        scope = [":/"]
        if store != self.top and store.is_relative_to(self.top):
            scope.append(f":(top,exclude,literal){store.relative_to(self.top).as_posix()}")
        own = [f":(literal){file}" for file in files if file.is_relative_to(self.top)]
        dirty = self.ask(*status, "-uno", "--", *scope) or (own and self.ask(*status, "--", *own))
        return Code(commit=self.resolve("HEAD"), dirty=bool(dirty))
