"""Reads a file of rows in any supported format, and gives its columns our names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from giteval.errors import invalid_plan, nearest
from giteval.runtime.json_paths import items_of, path_keys
from giteval.suites.cases.column_names import plain_name, with_paths
from giteval.suites.files.json_reader import read_json, read_json_lines
from giteval.suites.files.literals import parse_literal
from giteval.suites.files.places import Fields, Plain, where
from giteval.suites.files.spreadsheets import Cell, HeaderScore, read_delimited, read_workbook
from giteval.suites.files.text import shown
from giteval.suites.files.yaml_reader import read_yaml

DOCUMENTS = (".yaml", ".yml", ".json")
DELIMITED = (".csv", ".tsv")
ENDINGS = (*DELIMITED, ".xlsx", ".json", ".jsonl", ".ndjson", ".yaml", ".yml")


@dataclass(frozen=True)
class Layout:
    """What a kind of file holds."""

    # Each field, with other names for it. A name in `last_resort` counts only if no other does.
    names: Mapping[str, tuple[str, ...]]
    required: tuple[str, ...]
    # How a user says that the column NAME holds FIELD.
    mapping: str
    last_resort: Mapping[str, str] = field(default_factory=dict)
    # In a table: fields whose cell is a list, fields whose cell is JSON, and those where empty is a value.
    lists: tuple[str, ...] = ()
    structured: tuple[str, ...] = ()
    may_be_empty: tuple[str, ...] = ()
    # Whether a column that nothing reads goes to `metadata`.
    keeps_others: bool = False
    # For a required field, the fields that do in its place.
    stand_ins: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Columns that have the right name but that nothing uses yet, each with what would.
    idle: Mapping[str, str] = field(default_factory=dict)

    def advice(self, field: str, column: str = "NAME") -> str:
        return self.mapping.replace("FIELD", field).replace("NAME", column)


@dataclass(frozen=True)
class ReadOptions:
    """The user's settings for reading a file."""

    encoding: str | None = None
    sheet: str | None = None
    columns: Mapping[str, str | list[str]] = field(default_factory=dict)
    expected_lines: str | None = None
    # A mapping made for another file, which applies only where this one has the column.
    borrowed: Mapping[str, str | list[str]] = field(default_factory=dict)

    @property
    def mapped_names(self) -> set[str]:
        return {plain_name(name) for value in self.columns.values() for name in items_of(value)}


@dataclass
class Table:
    rows: list[Fields]
    notices: list[str]


def read_document(path: Path, encoding: str | None) -> Any:
    return (read_json if path.suffix.lower() == ".json" else read_yaml)(path, encoding)


def read_rows(path: Path, reading: ReadOptions, score: HeaderScore) -> list[Fields]:
    """The rows under their own column names."""
    ending = path.suffix.lower()
    if ending in DELIMITED:
        return read_delimited(path, reading.encoding, score)
    if ending == ".xlsx":
        return read_workbook(path, reading.sheet, score)
    if ending in (".jsonl", ".ndjson"):
        return read_json_lines(path, reading.encoding)
    if ending not in ENDINGS:
        raise invalid_plan(shown(path), f"cannot tell the format. Save it as one of: {', '.join(ENDINGS)}.")
    return rows_in(read_document(path, reading.encoding), shown(path))


def rows_in(document: Any, file: str) -> list[Fields]:
    if isinstance(document, dict):
        lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        document = lists[0] if len(lists) == 1 else None
    if not isinstance(document, list) or not all(isinstance(row, dict) for row in document):
        raise invalid_plan(file, "this must be a list of mappings, or a mapping that holds one such list.")
    numbered = enumerate(document, 1)
    return [r if isinstance(r, Fields) else Fields(f"{file}, item {n}").like(r) for n, r in numbered]


def read_table(path: Path, layout: Layout, reading: ReadOptions) -> Table:
    return table_of(read_named_rows(path, layout, reading), shown(path), layout, reading)


def read_named_rows(path: Path, layout: Layout, reading: ReadOptions) -> list[Fields]:
    """The rows under the header that fits the layout, with a column for each path that is mapped."""
    mapped = [name for value in {**reading.borrowed, **reading.columns}.values() for name in items_of(value)]
    known = {*layout.names, *layout.last_resort, *(n for names in layout.names.values() for n in names)}
    known.update(plain_name(part) for name in mapped for part in (name, *path_keys(name)[:1]))
    rows = read_rows(path, reading, lambda cells: len(known & set(map(plain_name, cells))))
    if not rows:
        raise invalid_plan(shown(path), "this file holds no rows.")
    return [with_paths(row, mapped, layout.names) for row in rows]


def table_of(rows: list[Fields], file: str, layout: Layout, reading: ReadOptions) -> Table:
    table = Table([], [])
    present = set(map(plain_name, rows[0]))
    fitting = {
        target: name
        for target, name in reading.borrowed.items()
        if target in layout.names and isinstance(name, str) and plain_name(name) in present
    }
    reading = replace(reading, columns={**fitting, **reading.columns})
    sources: dict[tuple[str, ...], dict[str, str | list[str]]] = {}
    _check_mapping(rows, layout, reading, file)
    unread: dict[str, None] = {}
    for row in rows:
        # The rows of a JSON file need not have the same keys.
        if (keys := tuple(row)) not in sources:
            sources[keys] = _sources(row, layout, reading)
        used = {name for value in sources[keys].values() for name in items_of(value)}
        others = {name: value for name, value in row.items() if name not in used}
        table.rows.append(_renamed(row, sources[keys], layout, reading, others if layout.keeps_others else {}))
        unread.update(dict.fromkeys(name for name, value in others.items() if value))
    for name in layout.required:
        if not any(found.keys() & {name, *layout.stand_ins.get(name, ())} for found in sources.values()):
            listed = ", ".join(repr(column[:40]) for column in list(rows[0])[:20])
            message = f"no column holds {name!r}; it has {listed}. To name it, {layout.advice(name)}."
            raise invalid_plan(file, message)
    idle = {name: layout.idle[plain_name(name)] for name in unread if plain_name(name) in layout.idle}
    if (unknown := [name for name in unread if name not in idle]) and not layout.keeps_others:
        table.notices.append(f"{file}: not read: {', '.join(unknown)}. To use one, {layout.advice('FIELD')}.")
    table.notices += [f"{file}: nothing reads `{name}`. {advice}" for name, advice in idle.items()]
    lined = [row for row in table.rows if isinstance(row.get("expected"), Cell) and "\n" in row["expected"].strip()]
    if lined and reading.expected_lines is None:
        table.notices.append(
            f"{where(lined[0])}: an `expected` cell of several lines is read as one answer. Set "
            "`expected_lines: list` if each line is an acceptable answer, or `text` if not."
        )
    return table


def _check_mapping(rows: list[Fields], layout: Layout, reading: ReadOptions, file: str) -> None:
    present = {name for row in rows for name in row}
    for target, value in reading.columns.items():
        if target not in layout.names:
            raise invalid_plan(file, f"no column can be mapped to {target!r} here. {nearest(target, layout.names)}")
        for name in items_of(value):
            if plain_name(name) not in map(plain_name, present):
                raise invalid_plan(file, f"the column {name!r} is mapped, but is not here. {nearest(name, present)}")


def _sources(row: Fields, layout: Layout, reading: ReadOptions) -> dict[str, str | list[str]]:
    """Which of the row's columns each field comes from."""
    free = list(row)

    def take(*names: str) -> list[str]:
        wanted = set(map(plain_name, names))
        found = [column for column in free if plain_name(column) in wanted]
        free[:] = [column for column in free if column not in found]
        return found

    sources: dict[str, str | list[str]] = {}
    for target, value in reading.columns.items():
        if found := take(*items_of(value)):
            sources[target] = found if isinstance(value, list) or target == "metadata" else found[0]
    for target, aliases in layout.names.items():
        fallbacks = [name for name, meaning in layout.last_resort.items() if meaning == target]
        if target not in reading.columns and (found := take(target) or take(*aliases) or take(*fallbacks)):
            if len(found) > 1:
                message = f"both {found[0]!r} and {found[1]!r} could be {target!r}."
                raise invalid_plan(where(row), f"{message} To choose, {layout.advice(target, found[0])}.")
            sources[target] = found[0]
    absent = layout.names.keys() - sources.keys()
    for column in free:
        if not layout.keeps_others and (close := get_close_matches(plain_name(column), absent, 1, 0.85)):
            message = f"unknown column {column!r}. Did you mean {close[0]!r}?"
            raise invalid_plan(where(row, column), f"{message} If so, {layout.advice(close[0], column)}.")
    return sources


def _renamed(
    row: Fields, sources: dict[str, str | list[str]], layout: Layout, reading: ReadOptions, others: dict[str, Any]
) -> Fields:
    renamed = row.like({})
    for target, source in sources.items():
        if isinstance(source, list):
            renamed[target] = {name: row[name] for name in source}
            continue
        if source in row.lines:
            renamed.lines[target] = row.lines[source]
        value = row[source]
        if not isinstance(value, Cell):
            renamed[target] = value
        elif value.strip() or target in layout.may_be_empty:
            plural = plain_name(source).endswith("s") and reading.expected_lines is None
            by_line = target == "expected" and (plural or reading.expected_lines == "list")
            renamed[target] = _cell(value, source, target, row, layout, is_list=target in layout.lists or by_line)
    if others and isinstance(metadata := renamed.get("metadata") or {}, dict):
        renamed["metadata"] = {name: Plain(v) if isinstance(v, Cell) else v for name, v in others.items()} | metadata
    return renamed


def _cell(cell: Cell, column: str, target: str, row: Fields, layout: Layout, *, is_list: bool) -> Any:
    text = cell.strip()
    is_structured = target in layout.structured and text.startswith(("[", "{"))
    if is_structured or (text.startswith("[") and text.endswith("]") and (is_list or target == "expected")):
        value = parse_literal(text)
        if value is None and (is_structured or re.match(r"""\[\s*['"“‘]""", text)):
            fix = 'Write it as ["a", "b"].' if text.startswith("[") else 'Write it as {"a": "b"}.'
            raise invalid_plan(where(row), f"the {column!r} cell, {text[:40]!r}, is not JSON or Python. {fix}")
        # `[1, 2]` is far more often the answer itself than two acceptable answers.
        if value is not None and (is_structured or is_list or all(type(item) is str for item in value)):
            return value
    if is_list:
        return [line.strip() for line in text.split("\n") if line.strip()]
    return cell if target in ("input", "expected", "answer") else text
