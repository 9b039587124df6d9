"""Reads and writes records. It commits nothing: see `commits`."""

import itertools
import os
import re
from functools import cached_property
from pathlib import Path
from typing import cast

from giteval.errors import refusal
from giteval.records.base import Record
from giteval.records.codec import NAME_DIGITS, R, decode, encode, hash_bytes
from giteval.records.definitions import Case, Criterion, Definitions, Judge, Suite
from giteval.records.runs import Attempt, Trace
from giteval.store.packer import Packer
from giteval.store.repository import Repository

WORK = ".work"
RECORD_NAME = re.compile(rf"[0-9a-f]{{{NAME_DIGITS}}}\.json")
WITHHELD = f"{WORK}/withheld"
_TEMPORARY = f"{WORK}/tmp"
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
NO_IDENTITY = (
    "git does not know who you are, so nothing can be committed. Run "
    '`git config --global user.name "Your Name"` and `git config --global user.email you@example.com`.'
)
_ADVICE = "`giteval verify` lists the damage and how to undo it."


class Store:
    def __init__(self, root: Path, *, sees_withheld: bool = True) -> None:
        self.root = root.resolve()
        self._trace_places = ("", f"{WITHHELD}/") if sees_withheld else ("",)
        self._base = str(self.root)
        self._listings: dict[str, set[str]] = {}
        self._writer, self._writes = os.urandom(8).hex(), itertools.count()
        self._decoded: dict[str, Record] = {}
        self._definitions: dict[str, Definitions] = {}

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.root)

    @cached_property
    def packer(self) -> Packer:
        return Packer(self.repository)

    @cached_property
    def author(self) -> str:
        if not self.repository.exists:
            message = "this store is in no git repository that git will read. Run `giteval init`."
            raise refusal("no_store", self.root, message)
        if self.repository.author is None:
            raise refusal("no_identity", "git", NO_IDENTITY)
        return self.repository.author

    @staticmethod
    def folder_of(kind: type[Record], run: str | None = None) -> str:
        if not kind.IN_RUN:
            return kind.FOLDER
        # A judge's calls that belong to no run were made for a calibration.
        return f"runs/{run}/{kind.FOLDER}" if run else f"calibrations/{kind.FOLDER}"

    def path_of(self, kind: type[R], digest: str, run: str | None = None) -> str:
        return f"{self.folder_of(kind, run)}/{digest[:NAME_DIGITS]}.json"

    def prepare(self, record: Record, run: str | None = None) -> tuple[str, str, bytes]:
        """A record's hash, path and bytes."""
        data = encode(record)
        digest = hash_bytes(data)
        return digest, self.path_of(type(record), digest, run), data

    def put(self, record: Record, run: str | None = None, *, durable: bool = False) -> str:
        digest, path, data = self.prepare(record, run)
        self.add(path, data, durable=durable)
        return digest

    def add(self, path: str, data: bytes, *, durable: bool = False) -> None:
        """Never overwrites, except the empty file that a power cut can leave behind a rename."""
        folder, _, name = path.rpartition("/")
        if name not in self._listing(folder) or not self._is_filled(path):
            self.write(path, data, durable=durable)
            if not path.startswith(WORK):
                self.packer.add(data)

    def _is_filled(self, path: str) -> bool:
        try:
            return os.stat(f"{self._base}/{path}").st_size > 0
        except FileNotFoundError:
            return False

    def _listing(self, folder: str) -> set[str]:
        """Makes the folder, and lists it once. What another process adds since has the same bytes as ours."""
        if folder not in self._listings:
            os.makedirs(f"{self._base}/{folder}", exist_ok=True)
            self._listings[folder] = set(os.listdir(f"{self._base}/{folder}"))
        return self._listings[folder]

    def write(self, path: str, data: bytes, *, durable: bool = False) -> None:
        """Atomic: the file appears whole or not at all."""
        folder, _, name = path.rpartition("/")
        self._listing(_TEMPORARY)
        listing, temporary = self._listing(folder), f"{self._base}/{_TEMPORARY}/{self._writer}-{next(self._writes)}"
        try:
            # Not `open`, whose checks and buffers cost as much again as the write of a small record.
            file = os.open(temporary, _CREATE, 0o666)
            try:
                written = 0
                while written < len(data):
                    written += os.write(file, data[written:])
                if durable:
                    os.fsync(file)
            finally:
                os.close(file)
            os.replace(temporary, f"{self._base}/{path}")
        except BaseException:
            Path(temporary).unlink(missing_ok=True)
            raise
        listing.add(name)

    def read(self, path: str) -> bytes | None:
        """From disk, or from git where a sparse checkout leaves the file out."""
        try:
            with open(f"{self._base}/{path}", "rb", buffering=0) as file:
                return file.readall()
        except (FileNotFoundError, NotADirectoryError):
            if not self.repository.is_sparse:
                return None
            return self.repository.blob(f"HEAD:{self.repository.prefix}{path}")

    def names(self, folder: str) -> list[str]:
        path = self.root / folder
        names = set(os.listdir(path)) if path.is_dir() else set()
        if self.repository.is_sparse:
            tree = f"HEAD:{self.repository.prefix}{folder}"
            names.update(self.repository.tree_names(tree))
        return sorted(names)

    def _load(self, kind: type[R], path: str, expected: str) -> tuple[str, R]:
        data = self.read(path)
        if data is None:
            raise refusal("damaged_store", self.root / path, f"this record is missing. {_ADVICE}")
        digest = hash_bytes(data)
        if not digest.startswith(expected):
            raise refusal("damaged_store", self.root / path, f"this record was edited. {_ADVICE}")
        return digest, decode(kind, data, f"{self._base}/{path}")

    def get(self, kind: type[R], digest: str, run: str | None = None) -> R:
        if digest in self._decoded:
            return cast(R, self._decoded[digest])
        _, record = self._load(kind, self.path_of(kind, digest, run), digest)
        if not kind.IN_RUN:
            self._decoded[digest] = record
        return record

    def all(self, kind: type[R], run: str | None = None) -> dict[str, R]:
        folder = self.folder_of(kind, run)
        names = filter(RECORD_NAME.fullmatch, self.names(folder))
        return dict(self._load(kind, f"{folder}/{name}", name[:NAME_DIGITS]) for name in names)

    def trace(self, attempt: Attempt) -> Trace | None:
        """None when there were no steps, or when the trace was withheld and is not on this machine."""
        if attempt.trace:
            path = self.path_of(Trace, attempt.trace, attempt.run)
            for candidate in (place + path for place in self._trace_places):
                if self.read(candidate) is not None:
                    return self._load(Trace, candidate, attempt.trace)[1]
        return None

    def definitions(self, suite: str) -> Definitions:
        if suite not in self._definitions:
            record = self.get(Suite, suite)
            cases = [self.get(Case, digest) for digest in record.cases]
            named = dict.fromkeys([*record.criteria, *(digest for case in cases for digest in case.criteria)])
            self._definitions[suite] = Definitions(
                hash=suite,
                suite=record,
                cases={case.id: case for case in cases},
                criteria={digest: self.get(Criterion, digest) for digest in named},
                judge=self.get(Judge, record.judge) if record.judge else None,
            )
        return self._definitions[suite]

    def remember(self, definitions: Definitions) -> None:
        """Spares reading back what was just written."""
        self._definitions[definitions.hash] = definitions
