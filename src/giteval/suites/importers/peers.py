"""Tells which tool a file of cases is from, and reads it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from giteval.errors import invalid_plan
from giteval.suites.cases.column_names import plain_name
from giteval.suites.files.places import Fields
from giteval.suites.files.tables import DOCUMENTS, ReadOptions, read_document, read_rows, rows_in
from giteval.suites.files.text import shown
from giteval.suites.files.unfilled_rows import filled_rows
from giteval.suites.importers import datasets, langsmith, pydantic_evals
from giteval.suites.importers.adk import eval_sets
from giteval.suites.importers.base import Imported, UntranslatableError
from giteval.suites.importers.columns import NAMES
from giteval.suites.importers.inspect_ai import logs
from giteval.suites.importers.inspect_ai.archives import read_archive
from giteval.suites.importers.promptfoo import reader as promptfoo

_ARCHIVE = ".eval"


def read_peer_file(file: Path, encoding: str | None, columns: Mapping[str, str]) -> Imported:
    document = _document(file, encoding, columns)
    if own := _own_format(document, file, encoding):
        name, read = own
        if columns:
            raise invalid_plan(shown(file), f"{name} has no columns. Remove `--column`.")
        try:
            return read()
        except UntranslatableError as error:
            raise invalid_plan(
                shown(file), f"this looks like {name}, but {error}. Save it again from that tool."
            ) from None
    if not (rows := rows_in(document, shown(file))):
        raise invalid_plan(shown(file), "this file holds no cases.")
    filled, skipped = filled_rows(rows, columns, shown(file))
    if not any(map(promptfoo.recognises, filled)):
        imported = datasets.read(filled, columns, shown(file))
    elif columns:
        raise invalid_plan(shown(file), "in promptfoo's tests, every variable is input. Remove `--column`.")
    else:
        imported = promptfoo.read({"tests": filled}, file, encoding)
    imported.notices += skipped
    if isinstance(document, dict):
        imported.leave_out_keys(document, [key for key in document if document[key] == rows], shown(file), "the file's")
    return imported


def _document(file: Path, encoding: str | None, columns: Mapping[str, str]) -> Any:
    """What the file holds. For a table, that is its rows."""
    if file.suffix.lower() == _ARCHIVE:
        return read_archive(file)
    return read_document(file, encoding) if file.suffix.lower() in DOCUMENTS else _rows(file, encoding, columns)


def _rows(file: Path, encoding: str | None, columns: Mapping[str, str]) -> list[Fields]:
    known = {
        *NAMES["input"],
        *NAMES["turns"],
        *NAMES["scenario"],
        *(plain_name(part) for name in columns.values() for part in (name, name.split(".")[0])),
    }

    def header_score(cells: list[str]) -> int:
        return sum(c.strip().startswith("__") or plain_name(c) in known or langsmith.recognises([c]) for c in cells)

    return read_rows(file, ReadOptions(encoding), header_score)


def _own_format(document: Any, file: Path, encoding: str | None) -> tuple[str, Callable[[], Imported]] | None:
    """The name and the reader of a format that is more than a list of rows."""
    if promptfoo.is_config(document):
        return "promptfoo's configuration", partial(promptfoo.read, document, file, encoding)
    if file.suffix.lower() in DOCUMENTS and eval_sets.recognises(document, file):
        return "an eval set of ADK's", partial(eval_sets.read, document, file, encoding)
    if pydantic_evals.recognises(document):
        return "a data set of pydantic-evals", partial(pydantic_evals.read, document, shown(file))
    if logs.recognises(document):
        return "an Inspect log", partial(logs.read, document, shown(file))
    return None
