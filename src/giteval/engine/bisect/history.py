"""The code's commits, as a bisection walks them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from giteval.engine.code.code_paths import CodePaths
from giteval.errors import refusal
from giteval.store.git.repository import GitError
from giteval.store.store import Store

_UNSHALLOW = "This clone is shallow: run `git fetch --unshallow`."


class CodeHistory:
    def __init__(self, suite: Path, store: Store) -> None:
        paths = CodePaths.around(suite, store)
        if not paths.has_git:
            message = "the suite is in no git repository, so there are no commits to search."
            raise refusal("refused", suite.parent, message)
        self.top = paths.top
        self._git = paths.git
        self._code = paths.pathspecs

    def _advice(self, otherwise: str) -> str:
        return _UNSHALLOW if self._git.is_shallow() else otherwise

    def resolve(self, name: str, where: str) -> str:
        if name.startswith("-") or not name.isprintable():
            raise refusal("usage", where, f"{name!r} cannot name a commit. Give a hash, a branch or a tag.")
        if commit := self._git.resolve(name):
            return commit
        raise refusal(
            "refused", where, f"there is no commit {name!r} here. {self._advice('Fetch it, or name another.')}"
        )

    def fork(self, good: str, bad: str) -> str:
        """The newest commit that both descend from."""
        if commit := self._git.ask("merge-base", good, bad):
            return commit
        advice = self._advice("Name an ancestor of the bad commit.")
        raise refusal("refused", "--good", f"{good[:7]} and {bad[:7]} share no history. {advice}")

    def parents(self, commit: str) -> list[str]:
        return self._git.run("rev-parse", f"{commit}^@").split()

    def line(self, good: str, bad: str) -> list[str]:
        """From `good` to `bad` by first parents where those lead there, without commits that change no code."""
        rows = self._git.run("rev-list", "--parents", "--ancestry-path", f"{good}..{bad}", "--").splitlines()
        parents = {commit: others for commit, *others in map(str.split, rows)}
        path = [bad]
        while path[-1] != good:
            path.append(next(parent for parent in parents[path[-1]] if parent == good or parent in parents))
        return [good, *(new for old, new in pairwise(reversed(path)) if self._differs(old, new))]

    def _differs(self, *commits: str) -> bool:
        return self._git.ask("--no-optional-locks", "diff", "--quiet", "--no-ext-diff", *commits, *self._code) is None

    def has_uncommitted_changes(self) -> bool:
        return bool(self._git.ask("--no-optional-locks", "status", "--porcelain", *self._code))

    def subject(self, commit: str) -> str:
        return self._git.run("log", "-1", "--format=%s", commit, "--")

    def diff(self, old: str, new: str, secret: Path | None) -> str:
        hidden = [f":(exclude,literal){secret}"] if secret and secret.is_relative_to(self.top) else []
        return self._git.run("diff", "--no-color", "--no-ext-diff", "--stat", "-p", old, new, *self._code, *hidden)

    @contextmanager
    def checked_out(self, commit: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="giteval-bisect-", ignore_cleanup_errors=True) as folder:
            tree = Path(folder).resolve() / (self.top.name or "code")
            no_hooks = ("-c", f"core.hooksPath={folder}/.no-hooks")
            try:
                self._git.run(*no_hooks, "worktree", "add", "--quiet", "--detach", str(tree), commit)
                yield tree
            except GitError as error:
                raise refusal("git_failed", f"commit {commit[:7]}", str(error)) from None
            finally:
                self._git.ask("worktree", "remove", "--force", "--force", str(tree))
