"""A run's write-ahead log and its lock.

A call is logged, durably, before it is sent; its records are logged before they become files. One
sync therefore covers a whole batch, and whatever a crash interrupts can be told from the log.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import orjson
from filelock import FileLock, Timeout

from giteval.errors import refusal
from giteval.records.base import Json
from giteval.store.store import WORK, Store

_RESERVE_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Contents:
    started: list[dict[str, Json]]
    files: dict[str, bytes]


class Journal:
    def __init__(self, store: Store, run: str) -> None:
        self._store = store
        self._run = run
        self._path = _folder(store) / f"{run}.journal"
        self._reserve = self._path.with_suffix(".reserve")
        self._lock = FileLock(self._path.with_suffix(".lock"), timeout=0)

    @contextmanager
    def held(self) -> Iterator["Journal"]:
        """The operating system frees the lock when its process dies, so none is ever stale."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            message = "another giteval process is working on this run. Wait for it, or stop it."
            raise refusal("run_locked", f"run {self._run}", message) from None
        try:
            yield self
        finally:
            self._reserve.unlink(missing_ok=True)
            self._lock.release()

    def is_held_elsewhere(self) -> bool:
        if not self._path.exists():
            return False
        try:
            with self._lock:
                return False
        except Timeout:
            return True

    def reserve_space(self) -> None:
        """Sets room aside for the calls that are in flight if the disk fills up."""
        try:
            self._reserve.write_bytes(os.urandom(2**16) * (_RESERVE_BYTES // 2**16))
        except OSError:
            self.release_space()

    def release_space(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def append(self, *, started: list[dict[str, Json]], files: dict[str, bytes]) -> None:
        entry = {"started": started, "files": {path: data.decode() for path, data in files.items()}}
        with open(self._path, "ab") as log:
            # The leading newline closes a line that a crash or a full disk left torn.
            log.write(b"\n" + orjson.dumps(entry))
            log.flush()
            os.fsync(log.fileno())

    def read(self) -> Contents:
        contents = Contents([], {})
        with suppress(FileNotFoundError), open(self._path, "rb") as log:
            for line in log:
                with suppress(orjson.JSONDecodeError):
                    entry = orjson.loads(line)
                    contents.started.extend(entry["started"])
                    contents.files.update({path: text.encode() for path, text in entry["files"].items()})
        return contents

    def discard(self) -> None:
        """For when all that it holds is committed."""
        self._path.unlink(missing_ok=True)


def _folder(store: Store) -> Path:
    return store.root / WORK / "runs"


def journalled_runs(store: Store) -> list[str]:
    return sorted(path.stem for path in _folder(store).glob("*.journal"))
