"""Reads a sheet that people have filled in: their rulings on judgments, or their blind labels of a sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from giteval.engine.review.conflicts import Place
from giteval.errors import GitevalError, Problem, refusal
from giteval.records.labels import LabelVerdict
from giteval.reports.escaping import from_spreadsheet
from giteval.reports.exports.sheets import JUDGE_COLUMNS, REVISION, SAMPLE
from giteval.suites.cases.column_names import plain_name
from giteval.suites.cases.labels import read_label
from giteval.suites.cases.layouts import LABELS
from giteval.suites.files.places import Fields, where
from giteval.suites.files.tables import ReadOptions, read_table
from giteval.wording import quoted


@dataclass(frozen=True)
class SheetEntry:
    """What one row says of one attempt."""

    place: Place
    verdict: LabelVerdict
    reason: str
    where: str
    # Of a sample's sheet: the mark of the question that was exported.
    mark: str
    # Of any other sheet: the revision that it was exported from, if it says so.
    revision: str | None


class Sheet:
    def __init__(self, file: Path, encoding: str | None) -> None:
        self.file = file
        self._rows = read_table(file, LABELS, ReadOptions(encoding)).rows
        self.is_sample = any(SAMPLE in row for row in self._rows)

    def entries(self, run_id: str, *, blind: bool) -> list[SheetEntry]:
        """Skips the rows that have no label. A blind label is of one attempt, and a ruling may be on several."""
        if blind and any(_other_cell(row, column) is not None for row in self._rows for column in JUDGE_COLUMNS):
            message = "this sheet shows the judge's verdicts, so it is not blind. Export one with --sample."
            raise refusal("refused", self.file, message)
        entries: list[SheetEntry] = []
        problems = []
        for row in (row for row in self._rows if _text(row, "label")):
            try:
                entries += _entries_of(row, run_id, blind)
            except GitevalError as error:
                problems += error.problems
        if problems or not entries:
            raise GitevalError("refused", problems or [Problem(str(self.file), "no row has a `label`. Fill some in.")])
        return entries


def _text(row: Fields, column: str) -> str:
    return "" if row.get(column) is None else from_spreadsheet(str(row[column]))


def _other_cell(row: Fields, column: str) -> str | None:
    """Of a column that the layout does not name. Its header too may have another case, or spaces for underscores."""
    cells = row.get("metadata", {}).items()
    return next((str(cell) for name, cell in cells if plain_name(name) == plain_name(column)), None)


def _entries_of(row: Fields, run_id: str, blind: bool) -> Iterator[SheetEntry]:
    if (verdict := read_label(row["label"])) is None:
        raise refusal("refused", where(row), f"`label` is {quoted(_text(row, 'label'), 40)}. Write pass or fail.")
    # A spreadsheet may save 1 as 1.0.
    slots = [slot.removesuffix(".0") for slot in _text(row, "attempt").replace(",", " ").split()]
    are_numbers = slots and all(slot.isdecimal() and len(slot) <= 9 for slot in slots)
    if not are_numbers or (blind and len(slots) > 1):
        wanted = "one number" if blind else "one number or more"
        raise refusal("refused", where(row), f"`attempt` is {quoted(_text(row, 'attempt'), 40)}. Write {wanted}.")
    if row.get("run", run_id) != run_id:
        raise refusal("refused", where(row), f"this row is from run {row['run']}, not {run_id}.")
    case, criterion, reason, mark = (_text(row, column) for column in ("case", "criterion", "reason", SAMPLE))
    run, _, revision = (_other_cell(row, REVISION) or "").partition("@")
    seen = revision if run == run_id else None
    return (SheetEntry((case, int(slot), criterion), verdict, reason, where(row), mark, seen) for slot in slots)
