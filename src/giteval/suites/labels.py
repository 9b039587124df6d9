"""Reads a gold set: answers whose right verdict is known."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from giteval.errors import GitevalError, Problem, invalid_plan
from giteval.records.base import Frozen, Input
from giteval.records.runs import Context
from giteval.runtime.secrets import Masker
from giteval.suites.layouts import GOLD
from giteval.suites.places import where
from giteval.suites.schema import CaseInput, Texts
from giteval.suites.tables import Reading, read_table
from giteval.suites.text import shown
from giteval.suites.validation import validate

_LABELS: dict[str, Literal["pass", "fail"]] = {
    **dict.fromkeys(("pass", "passed", "true", "yes", "1"), "pass"),
    **dict.fromkeys(("fail", "failed", "false", "no", "0"), "fail"),
}


class _Row(Frozen):
    input: CaseInput
    answer: str
    label: str
    expected: Texts | None = None
    contexts: list[str | Context] | None = None
    rubric: str | None = None


@dataclass(frozen=True)
class GoldRow:
    where: str
    input: Input
    answer: str
    label: Literal["pass", "fail"]
    expected: list[str] | None
    contexts: list[Context] | None
    rubric: str | None


def read_label(value: Any) -> Literal["pass", "fail"] | None:
    return _LABELS.get(str(value).strip().lower())


def read_gold(path: Path, reading: Reading, masker: Masker, notices: list[str]) -> list[GoldRow]:
    table, rows, problems = read_table(path, GOLD, reading), [], list[Problem]()
    labelled = [row for row in table.rows if row.get("label") is not None]
    notices += table.notices
    if skipped := len(table.rows) - len(labelled):
        notices.append(f"{path.name}: {skipped} rows have no label, and were left out.")
    for fields in labelled:
        if (row := validate(_Row, fields, problems)) is None:
            continue
        if (label := read_label(row.label)) is None:
            problems.append(Problem(where(fields), f"the label is {row.label[:40]!r}. Write pass or fail."))
            continue
        row = _Row.model_validate(masker.json(row.model_dump()))
        contexts = row.contexts and [Context(text=c) if isinstance(c, str) else c for c in row.contexts]
        expected = [""] if row.expected == [] else row.expected
        rows.append(GoldRow(f"{path.name}:{fields.line}", row.input, row.answer, label, expected, contexts, row.rubric))  # type: ignore[arg-type]
    if problems:
        raise GitevalError("invalid_plan", problems[:20])
    if not rows:
        raise invalid_plan(shown(path), "no row has a `label`. Write pass or fail in each.")
    return rows
