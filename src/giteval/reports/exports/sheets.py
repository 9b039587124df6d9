"""CSV for spreadsheets."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.human.review_queue import ReviewItem
from giteval.analysis.human.sampling import LabelRequest
from giteval.errors import refusal
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.reports.escaping import spreadsheet
from giteval.reports.exports import as_json
from giteval.reports.words import facts

JUDGE_COLUMNS = ("judge_verdict", "judge_score", "judge_reason")
# The column by which a blind sheet is known, so that its labels never become reviews.
SAMPLE = "sample"
# RUN@REV as it was exported, so that a row overrules only the judgment that it shows.
REVISION = "exported_from"
LABEL_COLUMNS = (
    *("run", "case", "attempt", "criterion", "concern", "input", "expected", "answer"),
    *(*JUDGE_COLUMNS, "label", "reason", REVISION),
)


def _cell(value: Json) -> object:
    return value if value is None or isinstance(value, int | float) else spreadsheet(as_text(value))


def as_csv(rows: Sequence[dict[str, Json]], columns: Sequence[str] = ()) -> bytes:
    text = io.StringIO()
    names = list(columns or dict.fromkeys(name for row in rows for name in row))
    csv.writer(text).writerows([names, *([_cell(row.get(name)) for name in names] for row in rows)])
    # Without the byte-order mark, Excel misreads all but ASCII.
    return text.getvalue().encode("utf-8-sig")


def labels(evaluation: Evaluation, items: Sequence[ReviewItem]) -> bytes:
    """A row for each judgment, with `label` and `reason` left for a person to fill in."""
    rows = [
        {
            "run": evaluation.run.id,
            "case": item.case.id,
            "attempt": " ".join(map(str, item.slots)),
            "criterion": item.criterion.id,
            "concern": item.concern,
            "input": item.case.input,
            "expected": item.case.expected,
            "answer": item.answer,
            "judge_verdict": item.judgment.verdict,
            "judge_score": item.judgment.score,
            "judge_reason": item.judgment.reason,
            REVISION: evaluation.name,
        }
        for item in items
    ]
    return as_csv(rows, LABEL_COLUMNS)


def sample(evaluation: Evaluation, asks: Sequence[LabelRequest]) -> bytes:
    """As `labels`, but in the order of the draw and with nothing of the judge's."""
    rows = [{"run": evaluation.run.id, **as_json.ask(ask)} for ask in asks]
    shown = [name for name in facts.ORDER if any(name in row for row in rows)]
    return as_csv(rows, ["run", SAMPLE, "case", "attempt", "criterion", *shown, "label", "reason"])


def write_new(file: Path, sheet: bytes) -> None:
    if file.exists():
        raise refusal("refused", file, "this file exists, and may hold labels. Name a new one.")
    file.write_bytes(sheet)
