"""A store for a run that is to leave nothing behind."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from giteval.errors import GitevalError
from giteval.records.base import Record
from giteval.records.runs import Attempt
from giteval.store.git.repository import Repository
from giteval.store.location import find_store, store_folder
from giteval.store.store import Store


class ScratchStore(Store):
    """It reads the real store, for its baseline and recordings, and keeps all that is added in memory."""

    is_scratch = True

    def __init__(self, root: Path, journals: Path) -> None:
        super().__init__(root)
        self.journals = journals
        self._held: dict[str, dict[str, bytes]] = {}

    @cached_property
    def author(self) -> str:
        return Repository(self.root.parent).author or "you"

    def add(self, path: str, data: bytes, *, durable: bool = False) -> None:
        self.write(path, data)

    def write(self, path: str, data: bytes, *, durable: bool = False) -> None:
        folder, _, name = path.rpartition("/")
        self._held.setdefault(folder, {})[name] = data

    def put_ahead(self, record: Record, run: str | None = None) -> None:
        """No crash can lose what is never kept."""

    def release_trace(self, attempt: Attempt) -> bool:
        """A withheld trace is read where it is."""
        return True

    @contextmanager
    def in_bulk(self) -> Iterator[None]:
        yield

    def _read(self, path: str) -> bytes | None:
        folder, _, name = path.rpartition("/")
        return self._held.get(folder, {}).get(name) or super()._read(path)

    def names(self, folder: str) -> list[str]:
        return sorted({*super().names(folder), *self._held.get(folder, ())})


@contextmanager
def scratch_store(path: str | os.PathLike[str] | None) -> Iterator[Store]:
    """It needs no real store, unless one was named."""
    try:
        root = find_store(path).root
    except GitevalError as error:
        if path or error.code != "no_store":
            raise
        root = store_folder(None)
    with TemporaryDirectory(prefix="giteval-") as journals:
        yield ScratchStore(root, Path(journals))
