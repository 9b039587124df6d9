"""Reads CSV, TSV and xlsx into rows of text, finding the header under whatever stands above it."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from giteval.errors import GitevalError, Problem, invalid_plan
from giteval.suites.files.places import Fields
from giteval.suites.files.text import MAX_BYTES, MAX_VALUES, read_bytes, read_text, shown
from giteval.wording import counted

Line = tuple[int, list[str]]
# How many of a row's cells are column names that the caller knows; 0 if it cannot be the header.
HeaderScore = Callable[[list[str]], int]

_HEADER_SEARCH = 20
_DELIMITERS = ",;\t|"


class Cell(str):
    """Text from a table, where a list has to be spelled out."""


def read_delimited(path: Path, encoding: str | None, score: HeaderScore) -> list[Fields]:
    text = read_text(path, encoding)
    file = shown(path)
    csv.field_size_limit(MAX_BYTES)

    def fitness(delimiter: str) -> tuple[int, int]:
        top = [cells for _, cells in islice(_lines(text, delimiter, file, strict=False), _HEADER_SEARCH)]
        return max(((score(cells), len(cells)) if score(cells) else (0, 0) for cells in top), default=(0, 0))

    # The first wins a tie, which is what a file of one column gives.
    delimiter = max("\t" + _DELIMITERS if path.suffix.lower() == ".tsv" else _DELIMITERS, key=fitness)
    return _rows(list(_lines(text, delimiter, file, strict=True)), file, score, ragged=False)


def _lines(text: str, delimiter: str, file: str, *, strict: bool) -> Iterator[Line]:
    # A header written `id, input` shows that the space after a comma is only layout.
    spaced = re.search(rf'(?m)\A(?:\s*\n)*"?[\w ]+"?(?:{re.escape(delimiter)} +"?[\w ]+"?)+ *$', text[:2000])
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=strict, skipinitialspace=bool(spaced))
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        message = f'the quotes in this row do not pair up ({error}). Inside a quoted cell, write " as "".'
        raise invalid_plan(f"{file}:{line}", message) from None


def read_workbook(path: Path, sheet: str | None, score: HeaderScore) -> list[Fields]:
    file = shown(path)
    sheets = _sheets(read_bytes(path), file)
    if sheet is not None and sheet not in sheets:
        raise invalid_plan(file, f"there is no sheet {sheet!r}. It has: {', '.join(sheets)}.")
    fitting = [name for name, lines in sheets.items() if any(score(c) for _, c in lines[:_HEADER_SEARCH])]
    if sheet is None and len(fitting) > 1:
        raise invalid_plan(file, f"several sheets hold rows: {', '.join(fitting)}. Name one with `sheet:`.")
    lines = sheets[sheet or next(iter(fitting or sheets))]
    for number, cells in lines:
        if unsaved := next((cell for cell in cells if isinstance(cell, _Formula)), None):
            message = f"the formula {unsaved} has no saved value. Open and save the file, or make it text."
            raise invalid_plan(f"{file}:{number}", message)
    return _rows(lines, file, score, ragged=True)


class _Formula(str):
    pass


def _sheets(data: bytes, file: str) -> dict[str, list[Line]]:
    import openpyxl

    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_BYTES:
            raise invalid_plan(file, f"unpacked, this is over the limit of {MAX_BYTES // 2**20} MiB.")
        with warnings.catch_warnings(action="ignore"):
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=only) for only in (True, False)
            )
            return {sheet.title: list(_sheet_lines(sheet, formulas[sheet.title], file)) for sheet in values}
    except GitevalError:
        raise
    except Exception as error:
        raise invalid_plan(file, f"this is not an xlsx workbook ({error}). Save it as .xlsx or .csv.") from None


def _sheet_lines(values: Any, formulas: Any, file: str) -> Iterator[Line]:
    # The size that a sheet states is often wrong.
    values.reset_dimensions()
    formulas.reset_dimensions()
    count = 0
    for number, (row, written) in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
        if (count := count + len(row)) > MAX_VALUES:
            raise invalid_plan(f"{file}:{number}", f"this sheet is over the limit of {MAX_VALUES:,} cells.")
        cells = [
            _Formula(source.value) if source.data_type == "f" and cell.value is None and cell.data_type == "n"
            else _displayed(cell.value, cell.number_format or "")
            for cell, source in zip(row, written, strict=True)
        ]  # fmt: skip
        if any(cell.strip() for cell in cells):
            yield number, cells


def _displayed(value: object, number_format: str) -> str:
    """A cell as its author sees it, for the formats that change digits: `007`, `1.10` and `15%`."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int | float):
        if match := re.fullmatch(r"(#,##)?(0+)(?:\.(0+))?(%?)", number_format):
            whole = len(match[2])
            decimals = len(match[3] or "")
            width = whole + decimals + bool(decimals)
            return f"{value * (100 if match[4] else 1):0{width}{',' if match[1] else ''}.{decimals}f}{match[4]}"
        return f"{value:.15g}"
    return str(value).replace("_x000D_", "").replace("\r\n", "\n")


def _rows(lines: list[Line], file: str, score: HeaderScore, *, ragged: bool) -> list[Fields]:
    if not lines:
        return []
    # With no name that we know, the first row is the header, and the caller says which columns it needs.
    scores = [score(cells) for _, cells in lines[:_HEADER_SEARCH]]
    start = scores.index(max(scores))
    header_line = lines[start][0]
    header = [name.strip() for name in lines[start][1]]
    while not header[-1]:
        header.pop()
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise invalid_plan(f"{file}:{header_line}", f"two columns are named {twice[0]!r}. Rename one.")
    rows = []
    problems = []
    for number, cells in lines[start + 1 :]:
        if [cell.strip() for cell in cells[: len(header)]] == header:
            continue
        if any(cell.strip() for cell in cells[len(header) :]) or (len(cells) < len(header) and not ragged):
            fix = "Name every column." if ragged else "Quote cells that hold the separator, and remove notes."
            message = f"this row has {counted(len(cells), 'cell')}, and the header has {len(header)}. {fix}"
            if len(header) < len(cells) <= len(lines[start][1]):
                message = f"this row has {cells[-1][:40]!r} in a column with no name. Mend the row, or name the column."
            problems.append(Problem(f"{file}:{number}", message))
        padded = cells + [""] * len(header)
        rows.append(Fields(file, number).like({name: Cell(padded[i]) for i, name in enumerate(header) if name}))
    if problems:
        raise GitevalError("invalid_plan", problems[:20])
    return rows
