"""Edits the rows of a JSON Lines file or of a table. A row is known by the line on which it starts."""

import csv
import io
import re

from giteval.records.base import Json
from giteval.suites.editing.yaml_rows import YamlRows, as_flow

_LINE_BREAK = re.compile(r"(?<=\n)|(?<=\r)(?!\n)")


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _ended(text: str) -> str:
    return text if not text or text.endswith(("\n", "\r")) else text + _newline(text)


class JsonLineRows:
    def __init__(self, text: str) -> None:
        self._text = text
        self._lines = _LINE_BREAK.split(text)

    def with_added(self, rows: list[dict[str, Json]]) -> str:
        return _ended(self._text) + "".join(as_flow(row) + _newline(self._text) for row in rows)

    def with_fields(self, line: int, fields: dict[str, Json]) -> str:
        old = self._lines[line - 1]
        new = YamlRows(f"[{old.rstrip()}]", None, is_json=True).with_fields(0, fields)[1:-1]
        return "".join([*self._lines[: line - 1], new, old[len(old.rstrip()) :], *self._lines[line:]])

    def without(self, line: int, remark: str) -> str:
        return "".join(self._lines[: line - 1] + self._lines[line:])


class TableRows:
    def __init__(self, text: str, header: list[str]) -> None:
        self._newline = _newline(text)
        lines = _LINE_BREAK.split(text)
        for self._delimiter in ",;\t|":
            # By the line on which it starts, each row's cells and its text.
            self._rows: dict[int, tuple[list[str], str]] = {}
            reader = csv.reader(lines, delimiter=self._delimiter)
            start = 0
            for cells in reader:
                self._rows[start + 1] = cells, "".join(lines[start : reader.line_num])
                start = reader.line_num
            named = (at for at, (cells, _) in self._rows.items() if [c.strip() for c in cells if c.strip()] == header)
            if top := next(named, 0):
                self._top = top
                return
        raise ValueError("its header cannot be found again")

    @property
    def _columns(self) -> list[str]:
        return [cell.strip() for cell in self._rows[self._top][0]]

    def _written(self, cells: list[str]) -> str:
        out = io.StringIO()
        csv.writer(out, delimiter=self._delimiter, lineterminator=self._newline).writerow(cells)
        return out.getvalue()

    def _add_columns(self, names: list[str]) -> None:
        new = [name for name in dict.fromkeys(names) if name not in self._columns]
        header = self._columns
        for at, (cells, text) in self._rows.items() if new else ():
            if at >= self._top and any(cell.strip() for cell in cells):
                more = new if [cell.strip() for cell in cells] == header else [""] * len(new)
                body = text.rstrip("\r\n")
                self._rows[at] = (
                    cells + more,
                    body + "".join(self._delimiter + cell for cell in more) + text[len(body) :],
                )

    def _text(self) -> str:
        return "".join(text for _, text in self._rows.values())

    def with_added(self, rows: list[dict[str, Json]]) -> str:
        self._add_columns([name for row in rows for name in row])
        added = (self._written([_cell(row.get(name)) for name in self._columns]) for row in rows)
        return _ended(self._text()) + "".join(added)

    def with_fields(self, line: int, fields: dict[str, Json]) -> str:
        self._add_columns(list(fields))
        old = self._rows[line][0]
        cells = [
            _cell(fields[name]) if name in fields else cell for name, cell in zip(self._columns, old, strict=False)
        ]
        self._rows[line] = cells, self._written(cells)
        return self._text()

    def without(self, line: int, remark: str) -> str:
        del self._rows[line]
        return self._text()


def _cell(value: Json) -> str:
    return "" if value is None else value if isinstance(value, str) else as_flow(value)
