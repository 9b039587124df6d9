"""Keeps attempts safe between an agent's reply and the commit, and finds them again after a crash."""

from giteval.execution.recording import Call, lost_attempt
from giteval.records.base import Record
from giteval.records.codec import decode, hash_bytes
from giteval.records.runs import Attempt, Trace
from giteval.store.journal import Journal
from giteval.store.store import WITHHELD, Store


class RunLedger:
    def __init__(self, store: Store, journal: Journal, run: str) -> None:
        self._store, self._journal, self._run = store, journal, run
        self._unsynced: dict[str, bytes] = {}
        self._unwritten: dict[str, bytes] = {}
        self._disk_is_full = False
        self.attempts: dict[str, Attempt] = {}

    def stage(self, record: Record, prefix: str = "") -> str:
        digest, path, data = self._store.prepare(record, self._run)
        self._unsynced[prefix + path] = data
        return digest

    def add(self, attempt: Attempt, trace: Trace | None) -> str:
        if trace:
            self.stage(trace, f"{WITHHELD}/" if attempt.trace_optional else "")
        digest = self.stage(attempt)
        self.attempts[digest] = attempt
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

    def _write(self) -> None:
        for path, data in self._unwritten.items():
            self._store.add(path, data)
        self._unwritten = {}


def journalled_attempts(store: Store, journal: Journal, run: str, *, restore: bool) -> dict[str, Attempt]:
    """The attempts that a journal knows of, with those in flight as `outcome_unknown`.

    With `restore`, which needs the run's lock, they and all else that it holds become files.
    """
    contents = journal.read()
    if not contents.started and not contents.files:
        return {}
    if restore:
        for path, data in contents.files.items():
            store.add(path, data)
    folder = f"{store.folder_of(Attempt, run)}/"
    attempts = store.all(Attempt, run)
    for path, data in contents.files.items():
        if path.startswith(folder) and (digest := hash_bytes(data)) not in attempts:
            attempts[digest] = decode(Attempt, data, path)
    finished = {attempt.session_id for attempt in attempts.values()}
    for call in contents.started:
        if call["session_id"] not in finished:
            lost = lost_attempt(run, Call(**call))
            attempts[store.put(lost, run, durable=True) if restore else store.prepare(lost, run)[0]] = lost
    return attempts
