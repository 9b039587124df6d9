"""Keeps attempts safe between an agent's reply and the commit."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress

from giteval.execution.attempt_records import AttemptRecords, Call
from giteval.records.base import Record
from giteval.records.runs import Attempt
from giteval.store.store import WITHHELD, Store
from giteval.store.write.journal import Journal


class RunLedger:
    """`follow_up` is work on a stored attempt that may be done early, and that its owner does later if not."""

    def __init__(
        self, store: Store, journal: Journal, run: str, follow_up: Callable[[str, Attempt], None] | None = None
    ) -> None:
        self._store = store
        self._journal = journal
        self.run = run
        self._follow_up = follow_up
        self._to_follow_up: deque[str] = deque()
        self._unsynced: dict[str, bytes] = {}
        self._unwritten: dict[str, bytes] = {}
        self._texts: set[str] = set()
        self._disk_is_full = False
        self.attempts: dict[str, Attempt] = {}

    def stage(self, record: Record, prefix: str = "") -> str:
        digest, files = self._store.prepare(record, self.run)
        *texts, _ = files
        for path in texts:
            if prefix + path in self._texts:
                del files[path]
            self._texts.add(prefix + path)
        for path, data in files.items():
            self._unsynced[prefix + path] = data
        return digest

    def add(self, records: AttemptRecords) -> str:
        attempt = records.attempt
        if records.trace:
            self.stage(records.trace, f"{WITHHELD}/" if attempt.trace_optional else "")
        if records.traffic:
            self.stage(records.traffic)
        digest = self.stage(attempt)
        self.attempts[digest] = attempt
        self._to_follow_up.append(digest)
        return digest

    def sync(self, starting: list[Call]) -> None:
        if not (starting or self._unsynced):
            return
        self._unwritten |= self._unsynced
        try:
            self._journal.append(started=[vars(call) for call in starting], files=self._unsynced)
        except OSError:
            self._rescue()
            raise
        self._unsynced = {}

    def _rescue(self) -> None:
        """Spends the reserve on what has finished: in the journal if it fits, or else as files."""
        self._disk_is_full = True
        self._journal.release_space()
        try:
            self._journal.append(started=[], files=self._unsynced)
        except OSError:
            self._write()
        self._unsynced = {}

    def publish(self) -> None:
        # On a full disk, the room that is left goes to the journal.
        if not self._disk_is_full:
            try:
                self._write()
            except OSError:
                self._disk_is_full = True
                raise

    def run_one_follow_up(self) -> bool:
        if self._disk_is_full:
            return False
        # A disk that is full shows itself at the next sync, which knows what to do.
        if not (self._follow_up and self._to_follow_up):
            with suppress(OSError):
                self._store.catch_up()
            return False
        digest = self._to_follow_up.popleft()
        with suppress(OSError):
            self._follow_up(digest, self.attempts[digest])
        return True

    def _write(self) -> None:
        for path, data in self._unwritten.items():
            self._store.add(path, data)
        self._unwritten = {}
