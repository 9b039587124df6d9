"""Reads a file of any length piece by piece: JSON or JSON Lines, plain or gzipped, or a table."""

import csv
import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from giteval.errors import invalid_plan
from giteval.records.base import Json
from giteval.suites.files.places import as_json, where
from giteval.suites.files.spreadsheets import HeaderScore
from giteval.suites.files.tables import DELIMITED, ReadOptions, read_rows
from giteval.suites.files.text import MAX_DEPTH, TOO_DEEP, explaining_read_errors, shown

MAX_PIECE_BYTES = 32 * 2**20
# Lists under these keys, from the top of a document down, may be too long to hold.
HOLDERS = {"data", "traces", "runs", "chats", "conversations", "sessions", "threads", "items", "rows", "results"}
HOLDERS |= {"trace", "result", "batches", "resourceSpans", "scopeSpans", "instrumentationLibrarySpans", "spans"}
_TOO_LARGE = f"one item is over the limit of {MAX_PIECE_BYTES // 2**20} MiB. Leave it out of the export."
_PIECE_BYTES = 2**20
# Up to this size a table is read whole, by the reader that finds its header and its separator.
_SMALL_TABLE_BYTES = 8 * 2**20
_LINES = (".jsonl", ".ndjson", ".log")
STREAMED = (".json", *_LINES, *DELIMITED)


def ending_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@dataclass
class Stream:
    """Gives each piece with its place. A long document comes as several of the same shape, each with some items."""

    path: Path
    encoding: str | None
    score: HeaderScore
    # Is told how many of the file's bytes have been read.
    on_progress: Callable[[int], object] = int
    _line: int = 1
    _size: int = 0

    def __iter__(self) -> Iterator[tuple[str, Json]]:
        ending, is_packed = ending_of(self.path), self.path.suffix.lower() == ".gz"
        self._file = shown(self.path)
        with explaining_read_errors(self.path), self.path.open("rb") as raw:
            is_small = not is_packed and self.path.stat().st_size <= _SMALL_TABLE_BYTES
            if ending not in STREAMED or (ending in DELIMITED and is_small):
                rows = read_rows(self.path, ReadOptions(self.encoding), self.score)
                yield from ((where(row), as_json(row, exact=True)) for row in rows)
                return
            read = self._table if ending in DELIMITED else self._lines if ending in _LINES else self._documents
            try:
                text = io.TextIOWrapper(gzip.open(raw) if is_packed else raw, self.encoding or "utf-8-sig")  # noqa: SIM115
                for piece in read(text):
                    yield piece
                    self.on_progress(raw.tell())
            except LookupError:
                raise invalid_plan(self._file, f"{self.encoding!r} is no known encoding.") from None
            except UnicodeError:
                fix = "Save it as UTF-8, or name its encoding with --encoding."
                raise invalid_plan(self._file, f"this is not {self.encoding or 'UTF-8'}. {fix}") from None
            except (EOFError, zlib.error, gzip.BadGzipFile):
                raise invalid_plan(self._file, "this is not a whole gzip file. Export it again.") from None

    @property
    def _place(self) -> str:
        return f"{self._file}:{self._line}"

    def _bounded(self, text: TextIO, most: int = MAX_PIECE_BYTES + 1) -> Iterator[str]:
        """Its lines, or parts of them. Whoever gives out a piece sets the size back."""
        while line := text.readline(most):
            self._size += len(line)
            if self._size > MAX_PIECE_BYTES:
                raise invalid_plan(self._place, _TOO_LARGE)
            yield line
            self._line += line.endswith("\n")

    def _lines(self, text: TextIO) -> Iterator[tuple[str, Json]]:
        for line in self._bounded(text):
            self._size = 0
            try:
                # Not orjson, which refuses the NaN and the half of an emoji that real logs hold.
                value = json.loads(line.lstrip("\ufeff")) if line.strip() else None
            except RecursionError:
                raise invalid_plan(self._place, TOO_DEEP) from None
            except ValueError as error:
                why = getattr(error, "msg", "a number is too long")
                fix = "Mend or remove the line. If the file is one JSON document, give it the ending .json."
                raise invalid_plan(self._place, f"this line is not JSON: {why}. {fix}") from None
            if value is not None:
                yield self._place, value

    def _table(self, text: TextIO) -> Iterator[tuple[str, Json]]:
        csv.field_size_limit(MAX_PIECE_BYTES)
        delimiter = "\t" if ending_of(self.path) == ".tsv" else ","
        try:
            for row in csv.DictReader(self._bounded(text), delimiter=delimiter, strict=True):
                if None in row or None in row.values():
                    raise csv.Error("it has more or fewer cells than the header")
                self._size = 0
                yield self._place, row
        except csv.Error as error:
            fix = "A large table needs its header in the first line, and commas between cells."
            raise invalid_plan(self._place, f"this row cannot be read: {error}. {fix}") from None

    def _documents(self, text: TextIO) -> Iterator[tuple[str, Json]]:
        import ijson

        # A line at a time, so that a fault has its line.
        source = ijson.from_iter(part.encode() for part in self._bounded(text, 2**16))
        start = 1
        try:
            for document in self._built(ijson.basic_parse(source, multiple_values=True, use_float=True)):
                yield f"{self._file}:{start}", document
                start, self._size = self._line, 0
        except ijson.JSONError as error:
            why = str(error).removeprefix("b'").replace("\\n", "\n").partition("\n")[0].rstrip(".")
            raise invalid_plan(self._place, f"this is not whole JSON ({why}). Mend it, or export it again.") from None

    def _built(self, events: Iterator[tuple[str, Any]]) -> Iterator[Json]:
        # Each open container, with the key under which its parent holds it.
        stack: list[tuple[Json, str | None]] = []
        top: Json = None
        key = None
        for event, value in events:
            if event == "map_key":
                key = value
            elif event in ("end_map", "end_array"):
                done = stack.pop()[0]
                top = stack[-1][0] if stack else None
                if not stack:
                    yield done
                elif self._size > _PIECE_BYTES and _may_be_parted(stack):
                    yield stack[0][0]
                    for held, _ in stack:
                        if isinstance(held, list):
                            del held[: None if held is top else -1]
            else:
                value = {} if event == "start_map" else [] if event == "start_array" else value
                if type(top) is dict:
                    top[key] = value
                elif top is not None:
                    top.append(value)
                if event in ("start_map", "start_array"):
                    stack.append((value, key if type(top) is dict else None))
                    top = value
                    if len(stack) > MAX_DEPTH:
                        raise invalid_plan(self._place, TOO_DEEP)


def _may_be_parted(stack: list[tuple[Json, str | None]]) -> bool:
    """Inside an item, only OTLP's lists are: one of a chat's may have any name."""
    keys = [key for _, key in stack if key is not None]
    is_inside = any(isinstance(held, list) for held, _ in stack[:-1])
    is_otlp = any(key.endswith("Spans") for key in keys)
    return isinstance(stack[-1][0], list) and HOLDERS.issuperset(keys) and (is_otlp or not is_inside)
