"""Tells which tool a file of cases is from, and reads it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from giteval.errors import invalid_plan
from giteval.suites.cases.column_names import plain_name
from giteval.suites.files.tables import DOCUMENTS, ReadOptions, read_document, read_rows, rows_in
from giteval.suites.files.text import shown
from giteval.suites.importers import datasets, langsmith
from giteval.suites.importers.base import Imported
from giteval.suites.importers.columns import NAMES
from giteval.suites.importers.promptfoo import reader as promptfoo


def read_peer_file(file: Path, encoding: str | None, columns: Mapping[str, str]) -> Imported:
    known = {
        *NAMES["input"],
        *NAMES["turns"],
        *NAMES["scenario"],
        *(plain_name(part) for name in columns.values() for part in (name, name.split(".")[0])),
    }

    def header_score(cells: list[str]) -> int:
        return sum(c.strip().startswith("__") or plain_name(c) in known or langsmith.recognises([c]) for c in cells)

    document: Any = None
    if file.suffix.lower() in DOCUMENTS:
        document = read_document(file, encoding)
        if promptfoo.is_config(document):
            if columns:
                raise invalid_plan(shown(file), "promptfoo's configuration has no columns. Remove `--column`.")
            return promptfoo.read(document, file, encoding)
        rows = rows_in(document, shown(file))
    else:
        rows = read_rows(file, ReadOptions(encoding), header_score)
    if not rows:
        raise invalid_plan(shown(file), "this file holds no cases.")
    if not any(map(promptfoo.recognises, rows)):
        imported = datasets.read(rows, columns, shown(file))
    elif columns:
        raise invalid_plan(shown(file), "in promptfoo's tests, every variable is input. Remove `--column`.")
    else:
        imported = promptfoo.read({"tests": rows}, file, encoding)
    if isinstance(document, dict):
        imported.leave_out_keys(document, [key for key in document if document[key] == rows], shown(file), "the file's")
    return imported
