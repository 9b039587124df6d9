"""The file of a suite's cases, and that of its recorded answers, as things to edit."""

import os
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from giteval.errors import invalid_plan, refusal
from giteval.records.base import Json
from giteval.suites.agents import recorded_file
from giteval.suites.cases.column_names import gold_columns, plain_name
from giteval.suites.cases.layouts import CASES, RECORDED
from giteval.suites.editing.line_rows import JsonLineRows, TableRows
from giteval.suites.editing.yaml_rows import YamlRows
from giteval.suites.files.places import Fields, where
from giteval.suites.files.tables import DELIMITED, DOCUMENTS, Layout, ReadOptions, read_named_rows, read_table
from giteval.suites.files.text import read_bytes, shown
from giteval.suites.loader import LoadedSuite

_DROPPED = re.compile(r"(?m)^ *# Dropped: (.+?)\r?$")
_Editor = YamlRows | JsonLineRows | TableRows


@dataclass(frozen=True)
class FileEdit:
    path: Path
    # None where there is no file.
    before: bytes | None
    after: bytes | None

    def undone(self) -> "FileEdit":
        return FileEdit(self.path, self.after, self.before)

    @property
    def is_stale(self) -> bool:
        return self.before != (self.path.read_bytes() if self.path.exists() else None)

    def apply(self) -> None:
        """A file that exists is replaced whole or not at all, behind any link, and keeps its mode."""
        target = self.path.resolve()
        try:
            if self.after is None:
                target.unlink()
            elif self.before is None:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(self.after)
            else:
                with NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.", delete=False) as file:
                    file.write(self.after)
                shutil.copymode(target, file.name)
                os.replace(file.name, target)
        except OSError as error:
            raise refusal("refused", shown(self.path), f"cannot write this: {error.strerror}.") from None


@dataclass(frozen=True)
class RowFile:
    path: Path
    layout: Layout
    reading: ReadOptions
    # The rows, where they are in the suite file itself.
    inline: list[Fields] | None = None

    @classmethod
    def of_cases(cls, suite: LoadedSuite) -> "RowFile":
        if isinstance(named := suite.document.get("cases"), str):
            return cls(suite.base / named, CASES, suite.reading)
        if "cases" not in suite.document:
            raise invalid_plan(shown(suite.path), "this suite has no `cases`. Add the line `cases: []`.")
        return cls(suite.path, CASES, ReadOptions(), named or [])

    @classmethod
    def of_answers(cls, suite: LoadedSuite) -> "RowFile":
        """The agent's own. For an agent that runs, the file beside the suite that `import` writes."""
        if suite.agent and suite.agent.record.traits.is_recorded:
            file, reading = recorded_file(suite.agent, suite.base, suite.reading.encoding)
            return cls(file, RECORDED, reading)
        return cls(answers_beside(suite.path), RECORDED, ReadOptions())

    @property
    def is_empty(self) -> bool:
        return not self.path.exists() or read_bytes(self.path).strip() in (b"", b"[]")

    def _rows(self) -> list[Fields]:
        if self.inline is not None or self.is_empty:
            return self.inline or []
        return read_named_rows(self.path, self.layout, self.reading)

    def read(self) -> list[Fields]:
        """With the fields under giteval's own names."""
        return [] if self.is_empty else read_table(self.path, self.layout, self.reading).rows

    def _column(self, field: str, present: list[str]) -> str:
        """The file's own name for a field."""
        if self.inline is not None:
            return field
        if isinstance(mapped := self.reading.columns.get(field), str):
            names = [plain_name(mapped)]
        elif field == "expected":
            names = [*map(plain_name, gold_columns(present)), field]
        else:
            last = (name for name, meaning in self.layout.last_resort.items() if meaning == field)
            names = [field, *self.layout.names.get(field, ()), *last]
        return next((column for name in names for column in present if plain_name(column) == name), names[0])

    def _edit(self, change: Callable[[_Editor, Callable[[Mapping[str, Json]], dict[str, Json]]], str]) -> FileEdit:
        ending = self.path.suffix.lower()
        if ending == ".xlsx":
            fix = "Save it as CSV, and name that in the suite."
            raise refusal(
                "refused", shown(self.path), f"giteval writes no workbook, which would lose its formats. {fix}"
            )
        present = list(dict.fromkeys(column for row in self._rows() for column in row))
        before = read_bytes(self.path) if self.path.exists() else None
        encoding = self.reading.encoding or "utf-8"

        def renamed(fields: Mapping[str, Json]) -> dict[str, Json]:
            return {
                self._column(key, present): _in_cell(key, v) if ending in DELIMITED else v for key, v in fields.items()
            }

        try:
            whole = (before or b"").decode(encoding)
            text = whole.removeprefix("\ufeff")
            editor: _Editor
            if self.inline is not None or ending in DOCUMENTS:
                editor = YamlRows(text, None if self.inline is None else "cases", is_json=ending == ".json")
            else:
                editor = TableRows(text, present) if ending in DELIMITED else JsonLineRows(text)
            after = whole[: len(whole) - len(text)] + change(editor, renamed)
            return FileEdit(self.path, before, after.encode(encoding))
        except UnicodeError:
            raise refusal(
                "refused", shown(self.path), f"{encoding} cannot hold the new text. Save it as UTF-8."
            ) from None
        except (ValueError, LookupError, StopIteration):
            raise refusal(
                "refused", shown(self.path), "giteval cannot edit a file in this layout. Edit it by hand."
            ) from None

    def _address(self, row: Fields, among: list[Fields]) -> int:
        """Its line, or in YAML and JSON its position. `among` are the rows as they were read with it."""
        if self.inline is None and self.path.suffix.lower() not in DOCUMENTS:
            return row.line or 0
        rows, among = self._rows(), self.inline or among
        # Several may start on one line.
        nth = [one is row for one in among if where(one) == where(row)].index(True)
        return [at for at, one in enumerate(rows) if where(one) == where(row)][nth]

    def adding(self, rows: list[dict[str, Json]]) -> FileEdit:
        return self._edit(lambda editor, renamed: editor.with_added(list(map(renamed, rows))))

    def setting(self, row: Fields, among: list[Fields], fields: dict[str, Json]) -> FileEdit:
        return self._edit(lambda editor, renamed: editor.with_fields(self._address(row, among), renamed(fields)))

    def dropping(self, row: Fields, among: list[Fields], name: str) -> FileEdit:
        return self._edit(lambda editor, _: editor.without(self._address(row, among), _remark(name)))


def dropped_from(suite: LoadedSuite) -> set[str]:
    """The ids of the cases that a person dropped."""
    files = (file for file in suite.gold_files if file == suite.path or file.suffix.lower() in (".yaml", ".yml"))
    return {name for file in files for name in _DROPPED.findall(read_bytes(file).decode(errors="replace"))}


def noting_drop(suite: LoadedSuite, name: str) -> FileEdit:
    """At the suite file's end, for a case whose own place can hold no comment."""
    before = read_bytes(suite.path)
    newline = b"\r\n" if b"\r\n" in before else b"\n"
    return FileEdit(
        suite.path, before, before + newline * (not before.endswith(b"\n")) + f"# {_remark(name)}".encode() + newline
    )


def _remark(name: str) -> str:
    return f"Dropped: {' '.join(name.split())}"


def answers_beside(suite: Path) -> Path:
    return suite.with_suffix(".answers.jsonl")


def _in_cell(field: str, value: Json) -> Json:
    """In a list, a gold of several lines stays one answer, and one that starts with `=` is no formula."""
    return [value] if field == "expected" and isinstance(value, str) and re.search(r"\n|^[\[=+@-]", value) else value
