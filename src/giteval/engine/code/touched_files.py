"""Names and hashes the files that a user's code is seen to touch, and tells the project's from the machine's."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from giteval.engine.code.code_paths import CodePaths
from giteval.records.encoding.codec import digest
from giteval.records.encoding.file_names import local_path, recorded_name, recorded_path
from giteval.runtime.usercode.file_hashes import hash_file
from giteval.store.git.repository import GitError, Repository, as_input


class TouchedFiles:
    """`base` is the suite's folder."""

    def __init__(self, paths: CodePaths, base: Path, env_file: Path | None, collection: Path | None = None) -> None:
        self._paths = paths
        self._base = base
        self._env_file = env_file
        self._collection = collection

    def path_of(self, name: str) -> Path:
        return local_path(name, self._base)

    def is_tracked(self, path: Path) -> bool:
        return self._paths.has_git and bool(self._paths.git.ask("ls-files", "--", f":(literal){path}"))

    def tracked(self) -> list[str]:
        listed = self._paths.git.paths("ls-files", "-z", *self._paths.pathspecs) if self._paths.has_git else []
        return [self.name(path) for path in self.own(str(self._paths.top / path) for path in listed)]

    def name(self, path: Path) -> str:
        """As pins have it."""
        return recorded_path(path, self._base)

    def content(self, path: Path, left_out: Iterable[Path] = ()) -> str | None:
        """A hash of a file, or of a folder's list of names. None where there is neither."""
        with suppress(OSError, ValueError):
            if path.is_dir():
                entries = self.own(str(entry) for entry in path.iterdir() if not entry.name.startswith((".", "__")))
                return digest(sorted(recorded_name(entry.name) for entry in set(entries).difference(left_out)))
            return hash_file(path) if path.is_file() else None
        return None

    def is_document(self, path: Path) -> bool:
        """Whether the collection's manifest covers it."""
        collection = self._collection
        is_inside = collection is not None and path.is_relative_to(collection)
        return is_inside and not any(part.startswith(".") for part in path.relative_to(collection or "").parts)

    def own(self, paths: Iterable[str]) -> list[Path]:
        """Those that are the project's: not ignored by git, and not in the store, the collection or the `env_file`."""
        secret = self._env_file
        kept = [
            path
            for path in map(Path, paths)
            if not (self._paths.is_in_store(path) or ".git" in path.parts or self.is_document(path))
            and not (secret and path in (secret, secret.resolve()))
        ]
        inside = [path for path in kept if path.is_relative_to(self._paths.top)]
        outside = [path for path in kept if not path.is_relative_to(self._paths.top) and _is_shared_code(path)]
        if not (inside and self._paths.has_git):
            return inside + outside
        # One path in a submodule, or beyond a link, would make git refuse them all.
        asked = [
            p for p in inside if p.parent == p.parent.resolve() and not any(map(p.is_relative_to, self._submodules))
        ]
        ignored: set[str] = set()
        with as_input(map(str, asked), "\0") as listing, suppress(GitError):
            ignored.update(self._paths.git.run("check-ignore", "-z", "--stdin", istream=listing).split("\0"))
        # What lies beyond a link is here under its real name too, which decides.
        return [p for p in inside if not {str(p), os.path.realpath(p)} & ignored or p.is_symlink()] + outside

    @cached_property
    def _submodules(self) -> list[Path]:
        if not (self._paths.top / ".gitmodules").exists():
            return []
        listed = self._paths.git.ask("config", "--file", ".gitmodules", "--get-regexp", r"\.path$") or ""
        return [self._paths.top / line.partition(" ")[2] for line in listed.splitlines()]


def _is_shared_code(path: Path) -> bool:
    """Outside the project: Python of the user's, or a file that another repository tracks."""
    if path.suffix == ".py" and not any(part.startswith(".") for part in path.parts):
        return True
    around = Repository(path.parent) if path.parent.is_dir() else None
    return bool(around and around.exists and around.ask("ls-files", "--", f":(literal){path.name}"))
