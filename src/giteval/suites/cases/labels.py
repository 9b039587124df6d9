"""Reads a gold set: answers whose right verdict is known."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from giteval.errors import GitevalError, Problem, invalid_plan
from giteval.records.base import Frozen, Input, Json
from giteval.records.runs import Context
from giteval.runtime.masking.secrets import Masker
from giteval.suites.cases.attachments import AttachmentReader
from giteval.suites.cases.layouts import GOLD
from giteval.suites.files.places import Fields, where
from giteval.suites.files.tables import Layout, ReadOptions, read_table
from giteval.suites.files.text import shown
from giteval.suites.schema import CaseInput, Golds
from giteval.suites.validation import validate

_LABELS: dict[str, Literal["pass", "fail"]] = {
    **dict.fromkeys(("pass", "passed", "true", "yes", "1"), "pass"),
    **dict.fromkeys(("fail", "failed", "false", "no", "0"), "fail"),
}


class _Row(Frozen):
    input: CaseInput
    answer: str
    label: str
    expected: Golds | None = None
    contexts: list[str | Context] | None = None
    rubric: str | None = None
    tool_calls: Json = None
    world: Json = None


@dataclass(frozen=True)
class GoldRow:
    where: str
    input: Input
    answer: str
    label: Literal["pass", "fail"]
    expected: list[str] | None
    contexts: list[Context] | None
    rubric: str | None
    # As written: they are read only for a judge that sees them.
    tool_calls: Json
    world: Json


def read_label(value: Any) -> Literal["pass", "fail"] | None:
    return _LABELS.get(str(value).strip().lower().removesuffix(".0"))


def _masked_context(context: str | Context, masker: Masker) -> Context:
    fields = {"text": context} if isinstance(context, str) else context.model_dump()
    return Context(**{name: masker.json(value) for name, value in fields.items()})


def labelled_rows(path: Path, layout: Layout, reading: ReadOptions, notices: list[str], labels: str) -> list[Fields]:
    table = read_table(path, layout, reading)
    labelled = [row for row in table.rows if row.get("label") is not None]
    if not labelled:
        raise invalid_plan(shown(path), f"no row has a `label`. Write {labels} in each.")
    notices += table.notices
    if skipped := len(table.rows) - len(labelled):
        notices.append(f"{path.name}: {skipped} rows have no label, and were left out.")
    return labelled


def read_gold(
    path: Path, reading: ReadOptions, masker: Masker, notices: list[str], attachments: AttachmentReader
) -> list[GoldRow]:
    masker = masker.for_test_data()
    rows = []
    problems: list[Problem] = []
    for fields in labelled_rows(path, GOLD, reading, notices, "pass or fail"):
        if (row := validate(_Row, fields, problems)) is None:
            continue
        if (label := read_label(row.label)) is None:
            problems.append(Problem(where(fields), f"the label is {row.label[:40]!r}. Write pass or fail."))
            continue
        row = row.model_copy(update={"input": attachments.read(row.input, where(fields))[0]})
        contexts = None if row.contexts is None else [_masked_context(context, masker) for context in row.contexts]
        masked = {name: masker.json(value) for name, value in row.model_dump(exclude={"label", "contexts"}).items()}
        if row.expected == []:
            masked["expected"] = [""]
        rows.append(GoldRow(where=f"{path.name}:{fields.line}", label=label, contexts=contexts, **masked))
    if problems:
        raise GitevalError("invalid_plan", problems[:20])
    return rows
