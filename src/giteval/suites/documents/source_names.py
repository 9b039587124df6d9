"""Gives a source that an agent reports the name that the collection has for the same file."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import unquote

from giteval.records.encoding.file_names import local_name, recorded_name

_LONGEST_PATH = 4096
_FILE_URL = re.compile(r"(?i)file:(?://(?:localhost)?(?=/|[a-z]:))?(?:/(?=[a-z]:))?")
_OTHER_URL = re.compile(r"(?i)[a-z][a-z0-9+.-]+://")
_ABSOLUTE = re.compile(r"(?i)([a-z]:)?/")
# How a link opens a PDF at a page.
_PDF_PAGE = re.compile(r"^#page=(?=[1-9][0-9]*$)")
# What a path leads to: a document's name, or None for another file.
_Target = str | None


def _spelling(path: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(path.replace("\\", "/")))


def _identity(path: str) -> tuple[int, int] | None:
    """The same for every path to one file, in whichever form its accents are written."""
    for written in dict.fromkeys([path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)]):
        try:
            found = os.stat(local_name(written))
        except (OSError, ValueError):
            continue
        return found.st_dev, found.st_ino
    return None


def _splits(reported: str) -> Iterator[tuple[str, str]]:
    """Into a path and a `#block`, with the longest path first, since a file's name may hold a `#` too."""
    url = _FILE_URL.match(reported)
    for at in reversed([found.start() for found in re.finditer(r"#|\Z", reported)]):
        path, block = reported[:at], reported[at:]
        if url:
            path, block = unquote(path[url.end() :]), unquote(block)
        yield path.replace("\\", "/"), block


class SourceNames:
    """For a collection that is a folder, whose path is given as the suite has it, with any link in it.

    `folders` are those that a relative path may start from besides: the suite's, the current one and the repository's.
    """

    def __init__(self, collection: Path, folders: Iterable[Path], documents: Iterable[str]) -> None:
        self._documents = set(documents)
        self._roots = _with_real_paths([collection])
        self._bases = _with_real_paths([collection, *folders])
        self.own_name = lru_cache(maxsize=2**16)(self._own_name)

    def _own_name(self, reported: str) -> str:
        """As it was reported, unless it leads to one document and to no other file."""
        if len(reported) > _LONGEST_PATH or (_OTHER_URL.match(reported) and not _FILE_URL.match(reported)):
            return reported
        for path, block in _splits(reported):
            written = reported.removesuffix(block)
            if targets := {written} if written in self._documents else self._targets(path):
                name = targets.pop()
                if name is None or targets:
                    break
                return name + (_PDF_PAGE.sub("#page-", block) if name.lower().endswith(".pdf") else block)
        return reported

    def _targets(self, path: str) -> set[_Target]:
        if not _ABSOLUTE.match(path):
            return self._under(self._bases, path) if path else set()
        if here := self._at(path):
            return here
        is_local = any(_spelling(path).startswith(f"{_spelling(base)}/") for base in self._bases)
        return set() if is_local else self._from_elsewhere(path)

    def _under(self, bases: Iterable[str], path: str) -> set[_Target]:
        return {target for base in bases for target in self._at(posixpath.join(base, path))}

    def _at(self, path: str) -> set[_Target]:
        spelled = self._by_spelling.get(_spelling(path), set())
        # Windows would connect to the host of such a path.
        is_remote = path.startswith("//") and not path.startswith(tuple(self._bases))
        if is_remote or (identity := _identity(path)) is None:
            return {*spelled}
        same = self._by_identity.get(identity, set())
        # Links may give one file several names in the collection.
        return {*(same & spelled or same)} or {None}

    def _from_elsewhere(self, path: str) -> set[_Target]:
        """On another machine, only the collection's folder and what follows it need be the same."""
        parts = _spelling(path).split("/")
        starts = {
            (index, root) for index in range(len(parts) - 1) for root in self._roots if parts[index] == _name_of(root)
        }
        targets = {found for index, root in starts for found in self._under([root], "/".join(parts[index + 1 :]))}
        # The longest end of it that the project has too says which `docs` it is, where there are several.
        ends = ("/".join(parts[first:]) for first in range(1, max((index for index, _ in starts), default=0) + 1))
        return targets and targets | next(filter(None, (self._under(self._bases, end) for end in ends)), set())

    @cached_property
    def _by_spelling(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for name in self._documents:
            for root in self._roots:
                found.setdefault(_spelling(f"{root}/{name}"), set()).add(name)
        return found

    @cached_property
    def _by_identity(self) -> dict[tuple[int, int] | None, set[str]]:
        found: dict[tuple[int, int] | None, set[str]] = {}
        for name in self._documents:
            found.setdefault(_identity(f"{self._roots[0]}/{name}"), set()).add(name)
        return found


def _name_of(folder: str) -> str:
    return posixpath.basename(_spelling(folder))


def _with_real_paths(folders: Iterable[Path]) -> list[str]:
    forms = (form(folder) for folder in folders for form in (os.path.realpath, os.path.abspath))
    return list(dict.fromkeys(recorded_name(Path(form).as_posix()) for form in forms))
