"""Tells an export by its shape, and gives its entries one by one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from giteval.engine.production.exports import chats, langfuse, langsmith, otel
from giteval.engine.production.exports.entries import Entry
from giteval.errors import GitevalError, invalid_plan
from giteval.records.base import Json
from giteval.suites.cases.column_names import GOLD_NAMES, plain_name, says_gold
from giteval.suites.documents.collection import files_in
from giteval.suites.files.streams import HOLDERS, STREAMED, Stream, ending_of
from giteval.suites.files.text import TOO_DEEP, shown

_FORMS = (langsmith, langfuse, otel)


def export_files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the exports in it."""
    files = []
    for path in paths:
        found = [file for file in files_in(path) if ending_of(file) in STREAMED] if path.is_dir() else [path]
        if not found:
            raise invalid_plan(shown(path), "this folder holds no JSON, JSON Lines or CSV file.")
        files += found
    return list(dict.fromkeys(files))


def _is_message(item: Json) -> bool:
    return isinstance(item, dict) and not item.keys().isdisjoint(chats.COLUMNS["role"])


def _items(piece: Json, place: str, *, is_line: bool) -> Iterator[Json]:
    """Out of the lists and the envelopes that hold them."""
    if isinstance(piece, list) and not (is_line and piece and _is_message(piece[0])):
        for item in piece:
            yield from _items(item, place, is_line=True)
        return
    is_envelope = isinstance(piece, dict) and not any(form.recognises(piece) for form in _FORMS)
    held = {key: one for key, one in piece.items() if key in HOLDERS and _holds_items(one)} if is_envelope else {}
    filled = [key for key in held if held[key]]
    if not held or (is_line and chats.is_row(piece, holds_items=bool(filled))):
        yield piece
    elif filled[1:]:
        raise invalid_plan(place, f"both `{filled[0]}` and `{filled[1]}` hold items. Give each list a file of its own.")
    elif filled:
        yield from _items(held[filled[0]], place, is_line=False)


def _holds_items(value: Json) -> bool:
    if isinstance(value, dict):
        return otel.recognises(value)
    return isinstance(value, list) and (not value or (isinstance(value[0], dict) and not _is_message(value[0])))


def _has_gold(row: dict[str, Json]) -> bool:
    """Then it is a data set or an experiment, though it has a trace's fields."""
    names = [plain_name(key).split(".")[0] for key, value in row.items() if value]
    return any(name in ("expected", "reference_outputs", *GOLD_NAMES) or says_gold(name) for name in names)


def is_trace_export(file: Path, encoding: str | None) -> bool:
    with suppress(GitevalError, RecursionError):
        for place, piece in Stream(file, encoding, chats.header_score) if ending_of(file) in STREAMED else ():
            for item in _items(piece, place, is_line=False):
                is_case = not isinstance(item, dict) or _has_gold(item) or ("spans" in item and "input" in item)
                return not is_case and any(form.recognises(item) for form in _FORMS)
    return False


@dataclass
class Exports:
    files: Sequence[Path]
    encoding: str | None
    # None unless the files may be logs of chats.
    log: chats.ChatLog | None
    # The names of the forms that were met.
    forms: dict[str, None] = field(default_factory=dict)

    def entries(self, on_progress: Callable[[int], object]) -> Iterator[tuple[str, Entry]]:
        """Each with its place. `on_progress` is told how many bytes have been read."""
        before = 0
        for file in self.files:
            name, is_document = shown(file), ending_of(file) == ".json"
            stream = Stream(file, self.encoding, chats.header_score, lambda at, to=before: on_progress(to + at))  # type: ignore[misc]
            count = 0
            for place, piece in stream:
                try:
                    for item in _items(piece, place, is_line=not is_document):
                        count += 1
                        here = f"{name}, item {count}" if is_document else place
                        for entry in self._entries_of(item, here):
                            entry.trace = entry.trace or (name if entry.kind == "span" else None)
                            yield here, entry
                except RecursionError:
                    raise invalid_plan(place, TOO_DEEP) from None
            before += file.stat().st_size

    def _entries_of(self, item: Json, place: str) -> list[Entry]:
        is_mapped = self.log is not None and self.log.mapped
        form = next(
            (form for form in _FORMS if isinstance(item, dict) and not is_mapped and form.recognises(item)), None
        )
        if form is None and self.log is None:
            fix = "If the file is a log of chats, add `--from production`."
            raise invalid_plan(place, f"this is no trace, span or run of a form that giteval knows. {fix}")
        name = (form or chats).NAME
        self.forms[name] = None
        try:
            return list(form.entries(item)) if form else [self.log.entry(item, place)] if self.log else []
        except (ValueError, AttributeError, KeyError, TypeError) as error:
            why = f"{type(error).__name__}: {str(error)[:80]}"
            raise invalid_plan(place, f"this cannot be read as {name} has it ({why}). Mend or remove it.") from None
