"""A run's write-ahead log and its lock.

A call is logged, durably, before it is sent; its records are logged before they become files. One
sync therefore covers a whole batch, and whatever a crash interrupts can be told from the log.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import orjson
from filelock import FileLock, Timeout

from giteval.errors import refusal
from giteval.records.base import Json
from giteval.store.store import WORK, Store
from giteval.store.write.writer_process import write_whole

_RESERVE_BYTES = 4 * 2**20
# Seconds: time for another process to publish a revision.
_PATIENCE = 10


@dataclass(frozen=True)
class Contents:
    started: list[dict[str, Json]]
    files: dict[str, bytes]


def _entry(started: list[dict[str, Json]], files: dict[str, bytes]) -> bytes:
    # The leading newline closes a line that a crash or a full disk left torn.
    return b"\n" + orjson.dumps({"started": started, "files": {path: data.decode() for path, data in files.items()}})


class Journal:
    def __init__(self, store: Store, run: str) -> None:
        self._store = store
        self._run = run
        earlier = store.root / WORK / "runs" / f"{run}.journal"
        # A run that an earlier version left open goes on where it is, under the lock that that version takes.
        self._path = earlier if earlier.exists() else store.journals / earlier.name
        self._reserve = self._path.with_suffix(".reserve")
        self._lock = FileLock(self._path.with_suffix(".lock"), timeout=0)
        # Keeps all but reviews out while `_lock` is lent to them.
        self._work_lock = FileLock(self._path.with_suffix(".work-lock"), timeout=0)

    @contextmanager
    def held(self, *, to_review: bool = False) -> Iterator["Journal"]:
        """The operating system frees a lock when its process dies, so none is ever stale."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as locks:
            try:
                if not to_review:
                    locks.enter_context(self._work_lock)
                locks.enter_context(self._lock.acquire(timeout=_PATIENCE))
            except Timeout:
                message = "another giteval process is working on this run. Wait for it, or stop it."
                raise refusal("run_locked", f"run {self._run}", message) from None
            locks.callback(self.release_space)
            with self._store.in_bulk():
                yield self

    @contextmanager
    def lent_to_reviews(self) -> Iterator[None]:
        """For a long wait. Afterwards the run may have newer revisions."""
        self._store.flush()
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire(timeout=-1)

    def is_held_elsewhere(self) -> bool:
        if not self._path.exists():
            return False
        try:
            with self._work_lock, self._lock:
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
        with open(self._path, "ab") as log:
            log.write(_entry(started, files))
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

    def rewrite(self, change: Callable[[str, bytes], bytes]) -> None:
        """Changes the files that it holds, unless the run is still going."""
        contents = self.read()
        files = {path: change(path, data) for path, data in contents.files.items()}
        if files != contents.files and not self.is_held_elsewhere():
            (temporary := self._path.with_suffix(".new")).unlink(missing_ok=True)
            write_whole(str(temporary), str(self._path), _entry(contents.started, files), durable=True)

    def discard(self) -> None:
        """For when all that it holds is committed."""
        self._path.unlink(missing_ok=True)


def journalled_runs(store: Store) -> list[str]:
    return sorted({path.stem for home in (store.home, store.root / WORK) for path in home.glob("runs/*.journal")})
