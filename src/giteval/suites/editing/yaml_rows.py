"""Edits a list of mappings in the text of a YAML or JSON file. No library writes the rest back byte for byte."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from giteval.records.base import Json
from giteval.suites.files.yaml_reader import LOADER

# YAML has no place for these, or takes them for the end of a line.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # A block that keeps its blank lines would take in those that follow it in the file.
        is_block = "\n" in data.strip() and not data.endswith("\n")
        # To PyYAML `1e5` is text, and to giteval's reader a number.
        is_quoted = (
            _UNPRINTABLE.search(data) or re.fullmatch(r"(?i)[-\d.]+e[-+]?\d+|true|false|null", data) or "\n" in data
        )
        style = "|" if is_block and not _UNPRINTABLE.search(data) else '"' if is_quoted else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(value: Json) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def as_flow(value: Json) -> str:
    """JSON that YAML reads alike."""
    return _UNPRINTABLE.sub(lambda char: f"\\u{ord(char[0]):04x}", json.dumps(value, ensure_ascii=False))


@dataclass
class _Extent:
    """Where a value is written. It ends at its last character, and not after the comments that follow."""

    start: int
    end: int
    text: str | None = None
    is_flow: bool = False
    is_list: bool = False
    parts: list["_Extent"] = field(default_factory=list)

    def pairs(self) -> Iterator[tuple["_Extent", "_Extent"]]:
        return zip(self.parts[::2], self.parts[1::2], strict=True)


def _extent(event: Any, events: Iterator[Any], text: str) -> _Extent:
    start, end = event.start_mark.index, event.end_mark.index
    if not isinstance(event, yaml.CollectionStartEvent):
        return _Extent(start, start + len(text[start:end].rstrip()), getattr(event, "value", None))
    found = _Extent(start, end, None, bool(event.flow_style), isinstance(event, yaml.SequenceStartEvent))
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        found.parts.append(_extent(inner, events, text))
    found.end = inner.end_mark.index if found.is_flow and inner.end_mark else found.parts[-1].end
    return found


class YamlRows:
    """`key` names the list. Without one, it is the file itself or the file's one list. Rows are known by position."""

    def __init__(self, text: str, key: str | None, *, is_json: bool) -> None:
        self._text, self._is_json = text, is_json
        self._newline = "\r\n" if "\r\n" in text else "\n"
        # JSON may indent with tabs and escape half of a character, which YAML refuses.
        parsed = re.sub(r"\\u[dD]|\t", lambda found: " " * len(found[0]), text) if is_json else text
        events = yaml.parse(parsed, Loader=LOADER)
        self._rows = root = _extent(next(e for e in events if isinstance(e, yaml.NodeEvent)), events, text)
        self._key: _Extent | None = None
        for name, value in () if root.is_list else root.pairs():
            if name.text == key or (key is None and value.is_list and (not value.parts or value.parts[0].parts)):
                self._key, self._rows = name, value

    def _line_start(self, at: int) -> int:
        return self._text.rfind("\n", 0, at) + 1

    def _line_end(self, at: int) -> int:
        """Before the line's break."""
        return at + len(re.split(r"\r?\n", self._text[at:], maxsplit=1)[0])

    def _column(self, at: int) -> int:
        return at - self._line_start(at)

    def _dash(self, row: _Extent) -> int:
        return [*re.finditer(r"(?m)^ *(-)(?=\s)", self._text[: row.start + 1])][-1].start(1)

    def _spliced(self, start: int, end: int, new: str) -> str:
        return self._text[:start] + new.replace("\n", self._newline) + self._text[end:]

    def _with_block(self, after: int, value: Json, indent: int) -> str:
        at = self._line_end(after)
        # A comment that is indented further belongs to what is above it.
        while comment := re.compile(rf"\r?\n {{{indent + 1},}}#").match(self._text, at):
            at = self._line_end(comment.end())
        return self._spliced(at, at, "\n" + re.sub(r"(?m)^(?=.)", " " * indent, as_yaml(value)).rstrip("\n"))

    def _with_flow(self, holder: _Extent, items: list[str], last: _Extent | None) -> str:
        """`last` is where the last of its items starts."""
        if last is None:
            return self._spliced(holder.end - 1, holder.end - 1, ", ".join(items))
        before = self._text[self._line_start(last.start) : last.start]
        gap = " " if before.strip() else f"\n{before}"
        return self._spliced(holder.parts[-1].end, holder.parts[-1].end, "".join(f",{gap}{item}" for item in items))

    def with_added(self, rows: list[dict[str, Json]]) -> str:
        held = self._rows
        if held.parts and not held.is_flow:
            return self._with_block(held.end, rows, self._column(self._dash(held.parts[0])))
        if held.parts or self._is_json or self._key is None or self._text[: self._key.start].strip().startswith("{"):
            return self._with_flow(held, list(map(as_flow, rows)), held.parts[-1] if held.parts else None)
        emptied = YamlRows(self._spliced(held.start, held.end, ""), self._key.text, is_json=False)
        return emptied._with_block(self._key.end, rows, self._column(self._key.start) + 2)

    def with_fields(self, index: int, fields: dict[str, Json]) -> str:
        if len(fields) > 1:
            first, *rest = fields.items()
            once = YamlRows(
                self.with_fields(index, dict([first])), self._key.text if self._key else None, is_json=self._is_json
            )
            return once.with_fields(index, dict(rest))
        [(key, value)] = fields.items()
        row = self._rows.parts[index]
        for name, old in row.pairs():
            if name.text == key:
                colon = self._text.index(":", name.end) + 1
                return self._spliced(colon, max(old.end, colon), f" {as_flow(value)}")
        if row.is_flow:
            return self._with_flow(row, [as_flow(fields)[1:-1]], row.parts[-2] if row.parts else None)
        return self._with_block(row.end, fields, self._column(row.parts[0].start))

    def without(self, index: int, remark: str) -> str:
        """In a list of one row under another, the remark takes its place as a comment."""
        rows = self._rows.parts
        row = rows[index]
        if not self._rows.is_flow:
            return self._spliced(self._dash(row), self._line_end(row.end), f"# {remark}")
        if row is not rows[-1]:
            return self._spliced(row.start, rows[index + 1].start, "")
        return self._spliced(rows[-2].end if index else row.start, row.end if index else self._rows.end - 1, "")
