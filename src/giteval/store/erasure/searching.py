"""Finds what an erasure has to touch, in every version of every file and message that this clone has."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import orjson

from giteval.errors import GitevalError, refusal
from giteval.records.base import Record, now
from giteval.records.encoding import codec, texts
from giteval.records.encoding.attachments import Attachment
from giteval.records.encoding.formats import decode
from giteval.records.keeping import ErasedLines, ErasedRecord, Erasure
from giteval.records.runs import Run, Text
from giteval.records.verdicts import GateVerdict
from giteval.store import catalog, layout
from giteval.store.erasure import rewriting
from giteval.store.erasure.copies import own_refs, withheld_files
from giteval.store.erasure.fields import Leaf, Role, leaves
from giteval.store.erasure.matching import Matcher
from giteval.store.erasure.stand_ins import second_of, short_hash, stand_in, without_lines
from giteval.store.store import WITHHELD, Store


@dataclass
class Found:
    # By path.
    records: dict[str, ErasedRecord] = field(default_factory=dict)
    pages: list[ErasedLines] = field(default_factory=list)
    messages: list[ErasedLines] = field(default_factory=list)
    # The paths and refs whose own names hold the text. A suite's name is part of both.
    named: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.records or self.pages or self.messages)

    def tombstone(self, reason: str, author: str) -> Erasure:
        records = list({erased.model_dump_json(): erased for erased in self.records.values()}.values())
        return Erasure(
            records=records, pages=self.pages, messages=self.messages, reason=reason, author=author, erased_at=now()
        )


def _spaced(numbers: Collection[int]) -> str:
    return " ".join(map(str, numbers))


class TextSearch:
    """With `only`, it looks at the records of those paths alone. Without `matches`, all of their texts go.

    What the store's tombstones cover already is not found again.
    """

    def __init__(
        self,
        store: Store,
        matches: Matcher | None,
        only: Collection[str] | None = None,
        *,
        names: Mapping[str, str] | None = None,
    ) -> None:
        self._store, self._matches, self._only = store, matches, only
        self._series = os.urandom(2).hex()
        self._names = dict(names or {})

    def run(self) -> Found:
        found, pages = Found(), []
        refs = own_refs(self._store)
        for path, stored in self._files(list(refs.values())):
            data = self._store.erasures.applied(path, stored)
            if not (record := self._decoded(path, data)):
                pages.append((path, data))
            elif erased := self._record(path, data, record):
                found.records[path] = erased
            if isinstance(record, Text) and isinstance(record.text, list):
                found.records |= self._across_lines(path, data, record)
        runs = set(filter(None, map(layout.run_of, found.records)))
        # A run's page may quote any part of what is erased. With no text to look for, so may another run's.
        runs |= set() if self._only is None else self._compared_with(runs)
        for path, data in pages:
            found.pages += self._lines(path, data, is_whole=layout.run_of_page(path) in runs)
        if self._matches and self._only is None:
            found.named = set(filter(self._matches, {*refs, *(path for path, _ in pages)}))
            for message in (
                () if self._store.repository.prefix else rewriting.messages(self._store.repository, refs.values())
            ):
                found.messages += self._lines(second_of(message), self._store.erasures.applied_to_message(message))
        return found

    def pages_of(self, runs: Collection[str]) -> Iterator[ErasedLines]:
        """The whole of each, in a team's store."""
        tips = [tip for ref, tip in own_refs(self._store).items() if not set(ref.split("/")).isdisjoint(runs)]
        for path, stored in self._files(tips):
            yield from self._lines(path, self._store.erasures.applied(path, stored), is_whole=True)

    def _compared_with(self, runs: set[str]) -> set[str]:
        """All runs of each suite in which one of these was a baseline, or the base of a verdict."""
        store = self._store
        scopes = {name: run.scope for name in catalog.run_ids(store) for run in store.all(Run, name).values()}
        bases = (verdict.decision.base for name in scopes for verdict in store.all(GateVerdict, name).values())
        standards = {base.result.run for base in bases if base and base.result}
        standards.update(baseline.run for baseline in catalog.baselines(store).values())
        affected = {scopes.get(name) for name in runs & standards}
        return {name for name, scope in scopes.items() if scope in affected}

    def _files(self, tips: list[str]) -> Iterator[tuple[str, bytes]]:
        repository = self._store.repository
        for path, blob in sorted(rewriting.versions(repository, tips)):
            if not self._is_wanted(path):
                continue
            if (data := repository.blob(blob)) is None:
                fix = "Run this in a whole clone of the store, or online if this one is partial."
                raise refusal("unreachable", path, f"git lacks this file, so it cannot be searched. {fix}")
            yield path, data
        yield from ((path, file.read_bytes()) for path, file in withheld_files(self._store) if self._is_wanted(path))

    def _is_wanted(self, path: str) -> bool:
        # The files at the top only keep formatters away.
        return "/" in path and (self._only is None or path in self._only or layout.run_of_page(path) is not None)

    def _decoded(self, path: str, data: bytes) -> Record | None:
        """A damaged record is searched as a page is."""
        if (place := layout.place_of(path)) and self._store.is_whole(path, data):
            try:
                return decode(place.kind, data, path)
            except GitevalError as error:
                if error.code == "newer_format":
                    raise
        return None

    def _holds(self, leaf: Leaf) -> bool:
        return leaf.role is not Role.FIXED and self._matches is not None and self._matches(str(leaf.value))

    def _across_lines(self, path: str, data: bytes, text: Text) -> dict[str, ErasedRecord]:
        """A text that is stored in lines may hold it where no one line does."""
        if not (matches := self._matches):
            return {}
        lines = [found for line in text.text if (found := self._line(path, data, text, line))[0].strip()]
        alone = ("#" if matches(words) else words for words, _ in lines)
        if not matches("\n".join(alone)):
            return {}
        pairs = (pair for pair in pairwise(lines) if matches(f"{pair[0][0]}\n{pair[1][0]}"))
        holders = [(path, data, text), *(holder for pair in pairs for _, holder in pair)]
        return {holder[0]: erased for holder in holders if (erased := self._record(*holder, is_holder=True))}

    def _line(self, path: str, data: bytes, text: Text, line: str) -> tuple[str, tuple[str, bytes, Text]]:
        """Its words, and the record that holds them."""
        if not line.startswith(texts.MARK):
            return line, (path, data, text)
        path = layout.file_in(layout.texts_beside(path), line.removeprefix(texts.MARK))
        own = self._store.read(path) or self._store.read(f"{WITHHELD}/{path}") or b""
        found = self._decoded(path, own)
        return (found.whole, (path, own, found)) if isinstance(found, Text) else ("", (path, own, text))

    def _record(self, path: str, data: bytes, record: Record, *, is_holder: bool = False) -> ErasedRecord | None:
        matches = None if is_holder else self._matches
        # Any short text is somewhere in enough Base64, by chance.
        if matches and isinstance(record, Attachment):
            return None
        fields = orjson.loads(data)
        # Most records hold nothing, and one search of the whole says so.
        if matches and not matches("\n".join(codec.leaves(fields, with_keys=True))):
            return None
        listed = list(leaves(fields, record))
        holding = {position for position, leaf in enumerate(listed) if self._holds(leaf)}
        units = {leaf.unit for position, leaf in enumerate(listed) if position in holding or not matches}
        roles = (Role.SAID,) if matches else (Role.SAID, Role.PHRASE)
        said = {position for position, leaf in enumerate(listed) if leaf.role in roles and leaf.unit in units}
        if not (holding or said):
            return None
        named = (at for at in sorted(holding) if listed[at].role in (Role.NAME, Role.PHRASE))
        names = {str(at): self._name_for(listed[at].value) for at in named}
        values = _spaced(sorted((holding | said) - set(map(int, names))))
        name = self._store.erasures.name_of(path, data)
        after = stand_in(data, name, values, names)[0]
        decode(type(record), after, f"the stand-in for {path}")
        return ErasedRecord(
            record=name,
            run=None if self._only is None else layout.run_of(path),
            was=short_hash(data) if record.erased else None,
            values=values,
            names=names or None,
            becomes=short_hash(after),
        )

    def _name_for(self, name: str) -> str:
        return self._names.setdefault(name, f"erased-{self._series}-{len(self._names) + 1}")

    def _lines(self, place: str, data: bytes, *, is_whole: bool = False) -> list[ErasedLines]:
        text = data.decode(errors="replace")
        matches = self._matches if self._only is None else None
        if not (is_whole or (matches and matches(text))):
            return []
        lines = text.split("\n")
        holding = [] if is_whole or not matches else [number for number, line in enumerate(lines) if matches(line)]
        # It may also run over the end of a line.
        if not holding or (matches and matches(without_lines(data, _spaced(holding)).decode(errors="replace"))):
            holding = [number for number, line in enumerate(lines) if line]
        after = without_lines(data, _spaced(holding))
        return [] if after == data else [ErasedLines(place=place, lines=_spaced(holding), becomes=short_hash(after))]
