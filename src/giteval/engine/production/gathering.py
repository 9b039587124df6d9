"""Sorts entries into traces and conversations. They wait on the disk, so that an export need not fit in memory."""

import math
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from giteval.engine.production.exports.entries import Entry, as_id
from giteval.engine.production.filters import Filter, conversation_rank, facts, is_feedback
from giteval.errors import invalid_plan
from giteval.records.base import Json
from giteval.runtime.masking.personal.clues import is_about_a_person
from giteval.suites.files.streams import MAX_PIECE_BYTES
from giteval.suites.schema import MAX_TURNS

MAX_TRACES = 200_000


@dataclass(slots=True)
class TraceIndex:
    name: str | None
    place: str
    # Where its last entry lies. Each entry says where the one before it does.
    offset: int | None = None
    size: int = 0
    start: float = math.inf
    marks: int = 0
    # The rank of its conversation's id, when that was written, and the id.
    conversation: tuple[int, float, str] | None = None


class Gathering:
    """`spool` is an empty file that only this process can reach."""

    def __init__(self, spool: IO[bytes], wanted: Filter) -> None:
        self._spool = spool
        self._filter = wanted
        self._traces: dict[str | int, TraceIndex] = {}
        # Ids that so many traces share that they name no conversation.
        self.crowded: list[str] = []

    @property
    def count(self) -> int:
        return sum(bool(trace.size) for trace in self._traces.values())

    def add(self, place: str, entry: Entry) -> None:
        key = entry.trace or len(self._traces)
        trace = self._traces.get(key) or self._traces.setdefault(key, TraceIndex(entry.trace, place))
        if len(self._traces) > MAX_TRACES:
            fix = "Export a shorter period, and add the next with `--into`."
            raise invalid_plan(place, f"this is past the limit of {MAX_TRACES:,} traces. {fix}")
        found = list(facts(entry.fields, with_said=bool(self._filter.conditions)))
        trace.marks |= self._filter.marks(found)
        start = math.inf if entry.start is None else entry.start
        trace.start = min(trace.start, start)
        ranked = ((conversation_rank(path), value) for path, value in found)
        ids = [(rank, start, name) for rank, value in ranked if rank is not None and (name := as_id(value))]
        ids += [(-1, start, entry.conversation)] if entry.conversation else []
        trace.conversation = min(filter(None, [trace.conversation, *ids]), default=None)
        # Of the other fields, only these are needed again.
        kept = [(path, value) for path, value in found if is_feedback(path) or is_about_a_person(path)]
        data = pickle.dumps((trace.offset, entry.kind, entry.content, entry.start, dict(kept)))
        trace.offset = self._spool.tell()
        trace.size += len(data) if entry.kind != "score" else 0
        if trace.size > MAX_PIECE_BYTES:
            raise invalid_plan(place, f"this trace is over the limit of {MAX_PIECE_BYTES // 2**20} MiB. Leave it out.")
        self._spool.write(data)

    def conversations(self) -> list[list[TraceIndex]]:
        """Those with a trace that passes the filter, each in the order of time."""
        groups: dict[Any, list[TraceIndex]] = {}
        for trace in (trace for trace in self._traces.values() if trace.size):
            groups.setdefault(trace.conversation[2] if trace.conversation else id(trace), []).append(trace)
        self.crowded = [name for name, group in groups.items() if len(group) > MAX_TURNS]
        alone = [[trace] for name in self.crowded for trace in groups.pop(name)]
        passing = (g for g in (*groups.values(), *alone) if any(self._filter.passes(trace.marks) for trace in g))
        return [sorted(group, key=lambda trace: trace.start) for group in passing]

    def entries_of(self, trace: TraceIndex) -> list[Entry]:
        return list(self._backwards(trace))[::-1]

    def _backwards(self, trace: TraceIndex) -> Iterator[Entry]:
        offset = trace.offset
        while offset is not None:
            self._spool.seek(offset)
            fields: dict[str, Json]
            offset, kind, content, start, fields = pickle.load(self._spool)
            yield Entry(trace.name, fields, kind, content, start)
