"""Reads people's choices between two answers, on which a judge's preferences are calibrated."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from giteval.errors import GitevalError, Problem
from giteval.records.base import Frozen, Input
from giteval.runtime.masking.secrets import Masker
from giteval.suites.cases.attachments import AttachmentReader
from giteval.suites.cases.column_names import plain_name
from giteval.suites.cases.labels import labelled_rows
from giteval.suites.cases.layouts import CHOICES
from giteval.suites.files.places import where
from giteval.suites.files.tables import ReadOptions
from giteval.suites.schema import CaseInput, Golds
from giteval.suites.validation import validate

Choice = Literal["a", "b", "tie"]
_CHOICES: dict[str, Choice] = {
    **dict.fromkeys(("a", "1", "first", "left", "answer_a", "answer_1", "model_a"), "a"),
    **dict.fromkeys(("b", "2", "second", "right", "answer_b", "answer_2", "model_b"), "b"),
    **dict.fromkeys(("tie", "draw", "equal", "same"), "tie"),
}


class _ChoiceRow(Frozen):
    input: CaseInput
    answer_a: str
    answer_b: str
    label: str
    expected: Golds | None = None


@dataclass(frozen=True)
class LabelledPair:
    where: str
    input: Input
    answer_a: str
    answer_b: str
    label: Choice
    expected: list[str] | None


def read_choices(
    path: Path, reading: ReadOptions, masker: Masker, notices: list[str], attachments: AttachmentReader
) -> list[LabelledPair]:
    masker = masker.for_test_data()
    pairs = []
    problems: list[Problem] = []
    for fields in labelled_rows(path, CHOICES, reading, notices, "A, B or tie"):
        if (row := validate(_ChoiceRow, fields, problems)) is None:
            continue
        if (label := _CHOICES.get(plain_name(row.label).removesuffix(".0"))) is None:
            problems.append(Problem(where(fields), f"the label is {row.label[:40]!r}. Write A or 1, B or 2, or tie."))
            continue
        row = row.model_copy(update={"input": attachments.read(row.input, where(fields))[0]})
        masked = {name: masker.json(value) for name, value in row.model_dump(exclude={"label"}).items()}
        pairs.append(LabelledPair(where=f"{path.name}:{fields.line}", label=label, **masked))
    if problems:
        raise GitevalError("invalid_plan", problems[:20])
    return pairs
