"""Rows of a sheet that were numbered ahead, and that nobody has filled in yet."""

from collections.abc import Mapping
from typing import Any

from giteval.errors import invalid_plan
from giteval.runtime.json_paths import items_of
from giteval.suites.cases.column_names import ID_NAMES, plain_name
from giteval.suites.files.places import Fields, where
from giteval.suites.files.spreadsheets import Cell
from giteval.wording import counted, listed

# The last three are promptfoo's name for a test, pandas's for its index, and the usual one in Chinese.
_LABELS = (*ID_NAMES, "name", "#", "no", "no.", "nr", "nr.", "index", "_description", "unnamed:_0", "序号")


def is_filled(value: Any) -> bool:
    return value is not None and not (isinstance(value, Cell) and not value.strip())


def filled_rows(rows: list[Fields], mapped: Mapping[str, str | list[str]], file: str) -> tuple[list[Fields], list[str]]:
    """The rows that hold more than an id, and one notice of the others. `mapped` is the user's `columns`."""
    named = {plain_name(name): field for field, names in mapped.items() for name in items_of(names)}
    columns = {column: plain_name(column) for column in {column for row in rows for column in row}}
    labels = {c for c, name in columns.items() if (named[name] == "id" if name in named else name in _LABELS)}
    kept: list[Fields] = []
    skipped: list[Fields] = []
    for row in rows:
        filled = {column for column, value in row.items() if is_filled(value)}
        (skipped if filled and filled <= labels and labels != columns.keys() else kept).append(row)
    if not kept:
        raise invalid_plan(file, "no row holds more than an id. Fill in a case.")
    if not skipped:
        return kept, []
    places = listed(map(where, skipped), 3)
    return kept, [f"Skipped {counted(len(skipped), 'row')} with nothing but an id: {places}."]
