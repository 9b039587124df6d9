"""From exports to cases: gathers, filters, folds, samples, and replaces people's details."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import Never

from tqdm import tqdm

from giteval.engine.production.cases import LoggedConversation
from giteval.engine.production.choosing import Candidate, likeness_of, most_varied_first, without_slips, word_bits
from giteval.engine.production.exports import chats
from giteval.engine.production.exports.files import Exports
from giteval.engine.production.filters import Filter
from giteval.engine.production.gathering import Gathering, TraceIndex
from giteval.engine.production.known import KnownCases
from giteval.engine.production.privacy import Privacy
from giteval.errors import invalid_plan, nearest, refusal
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.suites.cases.default_ids import case_id_for
from giteval.suites.files.text import shown
from giteval.suites.importers.base import Imported
from giteval.wording import counted, listed

MAX_CASES = 10_000
_MAX_WRITTEN_BYTES = 64 * 2**20
_FIX = {
    True: "Name its columns, as in `--column input=HEADER --column answer=HEADER` or `--column turns=HEADER`.",
    False: "Have the tracer record the content of messages, and export the inputs and outputs too.",
}


@dataclass(frozen=True)
class TrafficChoice:
    is_log: bool = False
    where: Sequence[str] = ()
    sample: int | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None


@dataclass
class TrafficCounts:
    traces: int = 0
    # Those that passed the filter, those of them that were left after folding, and those that were taken.
    conversations: int = 0
    distinct: int = 0
    taken: int = 0


def _bar(label: str, total: int, unit: str) -> "tqdm[Never]":
    """Only on a terminal."""
    return tqdm(desc=label, total=total, unit=unit, unit_scale=True, leave=False, disable=not sys.stderr.isatty())


class TrafficReader:
    def __init__(self, files: Sequence[Path], choice: TrafficChoice, privacy: Privacy, known: KnownCases) -> None:
        for name in choice.columns.keys() - chats.COLUMNS.keys():
            raise refusal("usage", "--column", f"a log has no field {name!r}. {nearest(name, chats.COLUMNS)}")
        if choice.columns and not choice.is_log:
            raise refusal("usage", "--column", "an export of traces has no columns to name. Remove it.")
        self._exports = Exports(files, choice.encoding, chats.ChatLog(choice.columns) if choice.is_log else None)
        self._choice, self._privacy, self._known = choice, privacy, known
        self._filter = Filter(list(choice.where))
        self._name = listed(map(shown, files), 2)
        self._shows_calls = False
        self._size = 0
        self.imported = Imported("")
        self.tally = TrafficCounts()

    def read(self) -> Imported:
        # It has no name in the file system, so no customer's words outlast the process.
        with TemporaryFile() as spool:
            self._gathering = Gathering(spool, self._filter)
            with _bar("Reading", sum(file.stat().st_size for file in self._exports.files if file.exists()), "B") as bar:
                for place, entry in self._exports.entries(lambda at: bar.update(at - bar.n)):
                    self._gathering.add(place, entry)
            self.imported.tool = " and ".join(self._exports.forms)
            self._write(self._chosen(self._candidates(self._conversations())))
        return self.imported

    def _conversations(self) -> list[list[TraceIndex]]:
        self.tally.traces = self._gathering.count
        if not self.tally.traces:
            raise invalid_plan(self._name, "this holds no traces.")
        self._filter.refuse_unknown_fields()
        if not (found := self._gathering.conversations()):
            message = f"none of {counted(self.tally.traces, 'trace')} meets every condition."
            raise refusal("usage", "--where", f"{message} {self._filter.values_seen()}")
        if time := self._exports.log and self._exports.log.odd_time:
            self.imported.note(f"{time} is not in ISO 8601, so turns are in the file's order. Sort it oldest first.")
        if self._gathering.crowded:
            self.imported.note("Over 1,000 traces share one conversation's id, so each of them is taken alone.")
        return found

    def _candidates(self, conversations: list[list[TraceIndex]]) -> list[Candidate]:
        alike: dict[tuple[str, str], Candidate] = {}
        continued: set[str | None] = set()
        with _bar("Folding", len(conversations), " conversations") as bar:
            for traces in conversations:
                bar.update()
                if (read := self._read(traces)) is None:
                    continue
                self.tally.conversations += 1
                self._shows_calls |= read.shows_calls
                continued.add(read.history)
                texts, conduct = read.texts, sys.intern(read.conduct)
                rank = (read.turns[-1].reply is None, not read.went_wrong, traces[0].start, read.whole)
                one = Candidate(likeness_of(texts, conduct), conduct, word_bits(" ".join(texts)), traces, rank)
                if (first := alike.setdefault(one.likeness, one)) is not one:
                    first.take_in(one)
        if not alike:
            reasons = " ".join(f"{entry}." for entry in self.imported.untranslated[:2])
            raise invalid_plan(self._name, f"no case can be made. {reasons} {_FIX[chats.NAME in self._exports.forms]}")
        # A service that keeps no state logs each turn apart, and the last of them holds them all.
        return without_slips([one for one in alike.values() if one.count > 1 or one.rank[-1] not in continued])

    def _read(self, traces: list[TraceIndex]) -> LoggedConversation | None:
        try:
            read = LoggedConversation.of(traces, self._gathering)
        except (ValueError, AttributeError, KeyError, TypeError) as error:
            self.imported.leave_out(
                traces[0].place, f"a conversation that cannot be read ({str(error)[:90]})", "unread"
            )
            return None
        for place in read.unplaced if read.turns else [traces[0].place]:
            self.imported.leave_out(place, "a trace with no message from a user")
        return read if read.turns else None

    def _chosen(self, candidates: list[Candidate]) -> Iterable[Candidate]:
        self.tally.distinct = len(candidates)
        if (size := self._choice.sample) and size < len(candidates):
            return most_varied_first(candidates, size)
        if len(candidates) > MAX_CASES:
            message = f"this would make {counted(len(candidates), 'case')}, and the limit is {MAX_CASES:,}."
            raise invalid_plan(self._name, f"{message} Take fewer with `--sample 40` or `--where`.")
        return sorted(candidates, key=lambda one: (-one.count, one.traces[0].start, one.likeness))

    def _write(self, chosen: Iterable[Candidate]) -> None:
        """The sample is the same whatever the suite has, so that importing a file again adds nothing."""
        metadata: dict[str, dict[str, Json]] = {}
        for candidate in chosen:
            read = LoggedConversation.of(candidate.traces, self._gathering)
            case, line = read.case_and_line()
            if not self._shows_calls and chats.NAME in self._exports.forms:
                line = _without_calls(line)
            whole: Json = {"case": case | {"metadata": read.metadata(candidate.count)}, "line": line}
            found = self._privacy.details_of(whole, read.fields)
            name = case_id_for(*likeness_of(self._privacy.blanked(read.texts, found), candidate.conduct))
            if name in metadata:
                # They differed only in who asked.
                metadata[name]["times_seen"] += candidate.count
                self.tally.distinct -= 1
                continue
            if not self._known.has_conversation(name, read.texts, read.trace_ids):
                self._add(name, whole := self._privacy.cleaned(whole, found, name))
            metadata[name] = whole["case"]["metadata"]
            if len(metadata) == self._choice.sample:
                break
        self.tally.taken = len(metadata)
        if guessed := [case["id"] for case in self.imported.cases if "answer_is_a_guess" in case["metadata"]]:
            fix = "Check those, or record the output on each trace's top span."
            self.imported.note(
                f"No span says which step gave the answer, so it is a guess in {listed(guessed, 3)}. {fix}"
            )

    def _add(self, name: str, whole: dict[str, Json]) -> None:
        self.imported.cases.append({"id": name, **whole["case"]})
        self.imported.answers += [{"case": name, **whole["line"]}] if whole["line"] else []
        self._size += len(as_text(whole))
        if self._size > _MAX_WRITTEN_BYTES:
            message = f"the cases and their answers are over the limit of {_MAX_WRITTEN_BYTES // 2**20} MiB."
            raise invalid_plan(self._name, f"{message} Take fewer with `--sample`.")


def _without_calls(line: Json) -> Json:
    """Many logs leave the tools out, so one that shows no call at all does not show that none was made."""
    if not isinstance(line, dict):
        return line
    turns = {"turns": list(map(_without_calls, line["turns"]))} if "turns" in line else {}
    return {key: value for key, value in line.items() if key not in ("tool_calls", "calls_unknown")} | turns
