"""Keeps git's answers about a checkout's configuration, for as long as the files behind them stay the same."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

_MOST_CHECKOUTS = 32
_VARIABLES = ("GIT_", "HOME", "XDG_CONFIG_HOME", "PATH")


def _content(file: Path) -> bytes | None:
    try:
        with open(file, "rb", buffering=0) as opened:
            return opened.readall()
    except OSError:
        return None


class GitMemory:
    def __init__(self) -> None:
        self.answers: dict[object, Any] = {}
        self._sources: dict[Path, bytes | None] = {}

    def watch(self, files: Iterable[Path]) -> None:
        """A file that is absent counts too, since it may appear."""
        self._sources = {file: _content(file) for file in files} | self._sources

    def holds(self) -> bool:
        return all(_content(file) == content for file, content in self._sources.items())


_memories: dict[tuple[object, ...], GitMemory] = {}


def _checkout(folder: Path) -> tuple[Path, tuple[object, ...]] | None:
    """The nearest `.git`, and a key that changes whenever git might find another repository from `folder`."""
    folder = Path(os.path.realpath(folder))
    for parent in (folder, *folder.parents):
        with suppress(OSError):
            link = (parent / ".git").stat()
            variables = [(name, os.environ.get(name)) for name in list(os.environ) if name.startswith(_VARIABLES)]
            below = folder if "GIT_CEILING_DIRECTORIES" in os.environ else None
            return parent / ".git", (parent, below, link.st_ino, link.st_uid, parent.stat().st_uid, *variables)
    return None


def may_be_in_repository(folder: Path) -> bool:
    """False where git would find neither a checkout nor a bare repository, and so need not be asked."""
    folder = Path(os.path.realpath(folder))
    return any(os.path.lexists(parent / name) for parent in (folder, *folder.parents) for name in (".git", "HEAD"))


def _shared_configuration() -> list[Path]:
    home = os.path.expanduser("~")
    return [
        Path(os.environ.get("GIT_CONFIG_SYSTEM") or "/etc/gitconfig"),
        Path(os.environ.get("GIT_CONFIG_GLOBAL") or f"{home}/.gitconfig"),
        Path(os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config", "git/config"),
    ]


def memory_of(folder: Path) -> GitMemory:
    """Outside a checkout, it is always empty."""
    if not (os.path.isdir(folder) and (found := _checkout(folder))):
        return GitMemory()
    link, key = found
    memory = _memories.get(key)
    if memory is None or not memory.holds():
        if len(_memories) >= _MOST_CHECKOUTS:
            _memories.clear()
        memory = GitMemory()
        memory.watch([link, link / "config", link / "HEAD", *_shared_configuration()])
        _memories[key] = memory
    return memory
