"""Reads and writes records. It commits nothing: see `commits`."""

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import cast
from urllib.parse import quote

from giteval.errors import refusal
from giteval.records.base import R, Record
from giteval.records.definitions import Case, Criterion, Definitions, Judge, Suite
from giteval.records.encoding.attachments import Attachment, name_in
from giteval.records.encoding.codec import hash_bytes
from giteval.records.encoding.deltas import RevisionDelta, completed
from giteval.records.encoding.formats import decode, encode, texts_named
from giteval.records.judgments import Revision
from giteval.records.keeping import Bulk, Erasure, Pruning
from giteval.records.runs import Attempt, Text, Trace
from giteval.records.source import Stored
from giteval.runtime.messages.attached import Attached
from giteval.store import layout
from giteval.store.erasure.stand_ins import Erasures, tombstones_among
from giteval.store.git.objects import Head
from giteval.store.git.remote import connect
from giteval.store.git.repository import Repository
from giteval.store.team.bulks import Bulks
from giteval.store.team.config import Team, team_of
from giteval.store.write.background_writer import BackgroundWriter
from giteval.store.write.backups import Backups
from giteval.store.write.fast_import import Packer
from giteval.store.write.writer_process import write_whole

WORK = ".work"
WITHHELD = f"{WORK}/withheld"
_TEMPORARY = f"{WORK}/tmp"
_WRITE_RETRIES = 5
_TEXTS_KEPT = 2048
NO_IDENTITY = (
    "git does not know who you are, so nothing can be committed. Run "
    '`git config --global user.name "Your Name"` and `git config --global user.email you@example.com`.'
)
_ADVICE = "`giteval verify` lists the damage, and with --repair undoes it."


def _contents(file: str) -> bytes | None:
    try:
        with open(file, "rb", buffering=0) as opened:
            return opened.readall()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _with_labels(case: Case, records: dict[str, Attachment]) -> Case:
    """Earlier releases left inline data in the input. It is added to `records`."""
    attached = Attached(records)
    labelled = case.input if case.attachments else attached.labelled(case.input)
    if not attached.spellings:
        return case
    turns = case.turns and [turn.model_copy(update={"user": attached.labelled(turn.user)}) for turn in case.turns]
    return case.model_copy(update={"input": labelled, "turns": turns, "attachments": attached.spellings})


class Store:
    is_scratch = False

    def __init__(
        self, root: Path, *, sees_withheld: bool = True, as_it_is: bool = False, team: Team | None = None
    ) -> None:
        """`as_it_is` reads only what lies in its place: no backup, nothing from the remote, and nothing erased anew."""
        self._team = team
        # The remote's commit, where a job has only just got the store, so that its first sync need not ask again.
        self.just_fetched: str | None = None
        self._as_it_is = as_it_is
        # The definitions that this command needs, which a revert or a switch of branch may take away.
        self.definition_files: dict[str, bytes] = {}
        self.root = root.resolve()
        self._trace_places = ("", f"{WITHHELD}/") if sees_withheld else ("",)
        self._base = str(self.root)
        self._listings: dict[str, set[str]] = {}
        self._writer = os.urandom(8).hex()
        self._writes = itertools.count()
        self._background: BackgroundWriter | None = None
        self._uncopied: set[str] = set()
        self._decoded: dict[str, Record] = {}
        self._definitions: dict[str, Definitions] = {}
        self._text = lru_cache(maxsize=_TEXTS_KEPT)(self._read_text)

    @cached_property
    def team(self) -> Team | None:
        """None for a store that no giteval.toml names."""
        return self._team or team_of(self.root)

    @cached_property
    def repository(self) -> Repository:
        repository = Repository(self.root)
        if self.team:
            connect(repository, self.team)
        return repository

    @cached_property
    def _head(self) -> Head:
        return Head(self.repository)

    @cached_property
    def bulks(self) -> Bulks | None:
        if not (self.team and self.repository.exists):
            return None
        fetches = not self._as_it_is
        return Bulks(self, self.repository, self.team, self.home, self.packer, self.is_whole, fetches=fetches)

    @cached_property
    def erasures(self) -> Erasures:
        return tombstones_among({path: self._read(path) or b"" for path in self.paths(Erasure)})

    def is_whole(self, path: str, data: bytes) -> bool:
        """Whether these are the bytes that the record is named after, or its stand-in."""
        return self.erasures.is_whole(path, data)

    def pruning_of(self, run: str) -> Pruning | None:
        return self.bulks.pruned.by(run) if self.bulks else None

    def forget(self, *, keeps_erasures: bool = False) -> None:
        """For when git has changed what the store holds."""
        if not keeps_erasures:
            self.__dict__.pop("erasures", None)
        for cache in (self._listings, self._decoded, self._definitions):
            cache.clear()
        self._text.cache_clear()
        if self.bulks:
            self.bulks.forget()

    @cached_property
    def home(self) -> Path:
        """For what is not committed and must outlive `git clean`. Several stores may share one repository."""
        if not self.repository.exists:
            return self.root / WORK
        return self.repository.git_dir / "giteval" / quote(f"store/{self.repository.prefix}".rstrip("/"), safe="")

    @cached_property
    def journals(self) -> Path:
        return self.home / "runs"

    @cached_property
    def backups(self) -> Backups:
        # The folder keeps its name, since it may hold the only copy of what a release left uncommitted.
        return Backups(self.home / "spares")

    def _place(self, path: str) -> str:
        """Journals name a withheld trace by where earlier versions kept it."""
        return f"{self.home}{path[len(WORK) :]}" if path.startswith(WITHHELD) else f"{self._base}/{path}"

    @cached_property
    def packer(self) -> Packer:
        return Packer(self.repository, tightly=bool(self.team))

    @cached_property
    def author(self) -> str:
        if not self.repository.exists:
            raise self.repository.absence()
        if self.repository.author is None:
            raise refusal("no_identity", "git", NO_IDENTITY)
        return self.repository.author

    def path_of(self, kind: type[Record], digest: str, run: str | None = None) -> str:
        """For a link or a message. Callers do not take it apart."""
        return layout.path_of(kind, digest, run)

    def folder_of_run(self, run: str) -> str:
        return layout.run_folder(run)

    def paths(self, kind: type[Record], run: str | None = None) -> list[str]:
        """Of the records of one kind. It reads none."""
        folder = layout.folder_of(kind, run)
        return [f"{folder}/{name}" for name in self.names(folder) if layout.is_record(name)]

    def raw(self, kind: type[Record], digest: str, run: str | None = None) -> bytes | None:
        """A record's bytes, unchecked."""
        return self.read(layout.path_of(kind, digest, run))

    def prepare(self, record: Record, run: str | None = None) -> tuple[str, dict[str, bytes]]:
        """A record's hash, and by path the files that store it: its long texts, and then itself."""
        texts: dict[str, bytes] = {}
        data = encode(record, texts)
        digest = hash_bytes(data)
        files = {layout.path_of(Text, name, run): text for name, text in texts.items()} if texts else {}
        files[layout.path_of(type(record), digest, run)] = data
        return digest, files

    def put(self, record: Record, run: str | None = None, *, durable: bool = False) -> str:
        digest, files = self.prepare(record, run)
        for path, data in files.items():
            self.add(path, data, durable=durable)
        return digest

    def put_ahead(self, record: Record, run: str | None = None) -> None:
        """The durable write of `put` alone, which another thread may do. `put` must follow, and makes the copies."""
        for path, data in self.prepare(record, run)[1].items():
            if self.bulks and layout.is_bulk(path, data):
                self.add(path, data, durable=True)
            elif not self.size_of(path):
                self.write(path, data, durable=True)
                self._uncopied.add(path)

    def adopt(self, stored: Stored[R], run: str | None) -> None:
        """Copies a record into another run byte for byte, so that it keeps its name whatever its format."""
        if stored.run != run:
            self._copy_record(type(stored.record), stored.hash, stored.run, run)

    def release_trace(self, attempt: Attempt) -> bool:
        """Moves its withheld trace into the store. False if that is gone."""
        path = f"{WITHHELD}/{layout.path_of(Trace, attempt.trace or '', attempt.run)}"
        if self.read(path) is None:
            return False
        self._copy_record(Trace, attempt.trace or "", attempt.run, attempt.run, f"{WITHHELD}/")
        # Its other copy may be on its way.
        self.flush()
        Path(self._place(path)).unlink(missing_ok=True)
        (self.root / path).unlink(missing_ok=True)
        return True

    def _copy_record(self, kind: type[Record], digest: str, old: str | None, new: str | None, place: str = "") -> None:
        data = self._verified(place + layout.path_of(kind, digest, old), digest)[1]
        for name in texts_named(data):
            self._copy_record(Text, name, old, new, place)
        self.add(layout.path_of(kind, digest, new), data)

    def put_attachments(self, definitions: Definitions) -> None:
        """They are too large to go through a run's journal."""
        for label in {label for case in definitions.cases.values() for label in case.attachments or ()}:
            if data := self.read(path := layout.path_of(Attachment, name_in(label))):
                self.definition_files[path] = data
            else:
                self.put(definitions.attachment(label), durable=True)

    def attachment(self, label: str) -> Attachment:
        """It is not kept in memory."""
        name = name_in(label)
        return self._load(Attachment, layout.path_of(Attachment, name), name)[1]

    def put_definitions(self, definitions: Definitions) -> None:
        self.put_attachments(definitions)
        for digest, record in definitions.records().items():
            path = layout.path_of(type(record), digest)
            if data := self.read(path):
                self.definition_files[path] = data
            else:
                self.put(record)

    def put_page(self, scope: str, name: str, text: str) -> None:
        """Markdown for a pull request."""
        self.add(layout.page_of(scope, name), text.encode())

    def put_page_beside(self, kind: type[Record], digest: str, write: Callable[[str], str]) -> str:
        """Stores Markdown about one record, and returns its path. `write` is given the link to the record."""
        page, link = layout.page_beside(kind, digest)
        self.add(page, write(link).encode())
        return page

    def add(self, path: str, data: bytes, *, durable: bool = False) -> None:
        """Never overwrites, except the empty file that a power cut can leave behind a rename."""
        if self.erasures:
            data = self.erasures.applied(path, data)
        if self.bulks and layout.is_bulk(path, data):
            self.bulks.add(path, data, durable=durable)
            return
        if path in self._uncopied:
            self._uncopied.remove(path)
            self._copy({path: data})
            return
        folder, _, name = path.rpartition("/")
        listing = self._listing(folder)
        if durable:
            # It may name any record before it.
            self.flush()
        if name not in listing or not self._is_filled(path):
            if path.startswith(WORK):
                self.write(path, data, durable=durable)
            elif self._background and not durable and self._background.take(path, data):
                listing.add(name)
            else:
                self.write(path, data, durable=durable)
                self._copy({path: data})
        if path.startswith(f"{layout.DEFINITIONS}/"):
            self.definition_files[path] = data

    def _copy(self, files: dict[str, bytes]) -> None:
        self.backups.keep(files)
        self.packer.add(files.values())

    @contextmanager
    def in_bulk(self) -> Iterator[None]:
        """Inside, records that need not be durable may become files a moment after `add`. Reads see them at once."""
        if self._background:
            yield
            return
        temporary = f"{self._place(_TEMPORARY)}/{self._writer}-{next(self._writes)}"
        with closing(BackgroundWriter(self._base, temporary, self.write, self._copy)) as self._background:
            try:
                yield
                self.flush()
            finally:
                with suppress(OSError):
                    self.flush()
                self._background = None

    def catch_up(self) -> None:
        """For an idle moment: starts on what is waiting to become a file."""
        if self._background:
            self._background.hand_over()
        if self.bulks:
            self.bulks.flush()

    def flush(self) -> None:
        """Waits until all that was added is on disk."""
        if self._background:
            self._background.flush()
        if self.bulks:
            self.bulks.flush()

    def _is_filled(self, path: str) -> bool:
        return bool((self._background and path in self._background.held) or self.size_of(path))

    def size_of(self, path: str) -> int | None:
        """Of the file on disk, if there is one."""
        try:
            return os.stat(self._place(path)).st_size
        except OSError:
            return None

    def _listing(self, folder: str) -> set[str]:
        """Makes the folder, and lists it once. What another process adds since has the same bytes as ours."""
        if folder not in self._listings:
            os.makedirs(self._place(folder), exist_ok=True)
            self._listings[folder] = set(os.listdir(self._place(folder)))
        return self._listings[folder]

    def write(self, path: str, data: bytes, *, durable: bool = False) -> None:
        """Atomic: the file appears whole or not at all. What was erased never comes back through here."""
        data = self.erasures.applied(path, data)
        for _ in range(_WRITE_RETRIES):
            try:
                return self._write(path, data, durable)
            except FileNotFoundError:
                # git has removed a folder since it was listed.
                self._listings.clear()
        return self._write(path, data, durable)

    def _write(self, path: str, data: bytes, durable: bool) -> None:
        folder, _, name = path.rpartition("/")
        # git's folder may be on another file system, which a rename cannot reach.
        scratch = f"{WITHHELD}/tmp" if path.startswith(WITHHELD) else _TEMPORARY
        self._listing(scratch)
        listing = self._listing(folder)
        temporary = f"{self._place(scratch)}/{self._writer}-{next(self._writes)}"
        write_whole(temporary, self._place(path), data, durable=durable)
        listing.add(name)

    def read_file(self, path: str) -> bytes | None:
        return (self._background and self._background.held.get(path)) or _contents(self._place(path))

    def read(self, path: str) -> bytes | None:
        data = self._read(path)
        return self.erasures.applied(path, data) if data and self.erasures and not self._as_it_is else data

    def _read(self, path: str) -> bytes | None:
        """From disk, or else from its backup, or from git where it is no file."""
        bulks = self.bulks if self.bulks and layout.is_bulky(path.rpartition("/")[0]) else None
        if (data := (bulks and bulks.at_hand(path)) or self.read_file(path)) is not None:
            return data
        if path.startswith(WITHHELD):
            return _contents(f"{self._base}/{path}")
        if not self._as_it_is and (data := self.backups.read(path) or self.definition_files.get(path)):
            return data
        if self.repository.is_sparse and (data := self._head.read(path)):
            return data
        return bulks.read(path) if bulks else None

    def names(self, folder: str) -> list[str]:
        names = self.names_on_log(folder)
        return sorted(names | self.bulks.names(folder) if self.bulks and layout.is_bulky(folder) else names)

    def names_on_log(self, folder: str) -> set[str]:
        """Without those that a team's store keeps under a run's own refs."""
        self.flush()
        path = self.root / folder
        names = set(os.listdir(path)) if path.is_dir() else set()
        if not self._as_it_is:
            names.update(self.backups.names(folder))
        if self.repository.is_sparse:
            names.update(self._head.names(folder))
        return names

    def _verified(self, path: str, expected: str) -> tuple[str, bytes]:
        data = self.read(path)
        if data is None:
            raise refusal("damaged_store", self.root / path, f"this record is missing. {_ADVICE}")
        digest = self.erasures.name_of(path, data)
        if not (layout.is_named(path, digest) and digest.startswith(expected)):
            raise refusal("damaged_store", self.root / path, f"this record was edited. {_ADVICE}")
        return digest, data

    def _load(self, kind: type[R], path: str, expected: str = "") -> tuple[str, R]:
        digest, data = self._verified(path, expected)
        return digest, decode(kind, data, f"{self._base}/{path}", partial(self._text, layout.texts_beside(path)))

    def _read_text(self, folder: str, name: str) -> str:
        return self._load(Text, layout.file_in(folder, name), name)[1].whole

    def get(self, kind: type[R], digest: str, run: str | None = None) -> R:
        if digest in self._decoded:
            return cast(R, self._decoded[digest])
        _, record = self._load(kind, layout.path_of(kind, digest, run), digest)
        if isinstance(record, RevisionDelta):
            return cast(R, self._completed({digest: record}, run)[digest])
        if layout.is_shared(kind):
            self._decoded[digest] = record
        return record

    def all(self, kind: type[R], run: str | None = None) -> dict[str, R]:
        records = dict(self._load(kind, path) for path in self.paths(kind, run))
        if kind is Revision:
            return cast(dict[str, R], self._completed(cast(dict[str, Revision], records), run))
        return records

    def revision_counts(self, run: str) -> dict[str, Revision]:
        """Its revisions as the log has them, where they may lack their attempts and judgments. It fetches nothing."""
        folder = layout.folder_of(Revision, run)
        if not self.bulks or self.bulks.spool.index(run):
            return self.all(Revision, run)
        listed = (
            self._load(Revision, f"{folder}/{name}") for name in self.names_on_log(folder) if layout.is_record(name)
        )
        counted = {name: counts for bulk in self.all(Bulk, run).values() for name, counts in bulk.revisions.items()}
        return self._completed(counted | dict(listed), run)

    def _completed(self, revisions: dict[str, Revision], run: str | None) -> dict[str, Revision]:
        """Reads the parents that they lack, which also names one that is missing."""
        unread = list(revisions.values())
        for revision in unread:
            if isinstance(revision, RevisionDelta) and (parent := revision.parent or "") not in revisions:
                revisions[parent] = self._load(Revision, layout.path_of(Revision, parent, run), parent)[1]
                unread.append(revisions[parent])
        return completed(revisions)

    def trace(self, attempt: Attempt) -> Trace | None:
        """None when there were no steps, or when the trace was withheld and is not on this machine."""
        if attempt.trace:
            path = layout.path_of(Trace, attempt.trace, attempt.run)
            for candidate in (place + path for place in self._trace_places):
                if self.read(candidate) is not None:
                    return self._load(Trace, candidate, attempt.trace)[1]
        return None

    def definitions(self, suite: str) -> Definitions:
        if suite not in self._definitions:
            record = self.get(Suite, suite)
            inline: dict[str, Attachment] = {}
            cases = [_with_labels(self.get(Case, digest), inline) for digest in record.cases]
            named = dict.fromkeys([*record.criteria, *(digest for case in cases for digest in case.criteria)])
            self._definitions[suite] = Definitions(
                hash=suite,
                suite=record,
                cases={case.id: case for case in cases},
                criteria={digest: self.get(Criterion, digest) for digest in named},
                judge=self.get(Judge, record.judge) if record.judge else None,
                attachment=lambda label: inline.get(label) or self.attachment(label),
            )
        return self._definitions[suite]
