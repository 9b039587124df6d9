"""CSV for spreadsheets."""

import csv
import io
from collections.abc import Sequence

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.review_queue import Item
from giteval.records.base import Json
from giteval.records.codec import as_text
from giteval.reports.escaping import spreadsheet

LABEL_COLUMNS = (
    *("run", "case", "attempt", "criterion", "concern", "input", "expected", "answer"),
    *("judge_verdict", "judge_score", "judge_reason", "label", "reason"),
)


def _cell(value: Json) -> object:
    return value if value is None or isinstance(value, int | float) else spreadsheet(as_text(value))


def as_csv(rows: Sequence[dict[str, Json]], columns: Sequence[str] = ()) -> bytes:
    text = io.StringIO()
    names = list(columns or dict.fromkeys(name for row in rows for name in row))
    csv.writer(text).writerows([names, *([_cell(row.get(name)) for name in names] for row in rows)])
    # Without the byte-order mark, Excel misreads all but ASCII.
    return text.getvalue().encode("utf-8-sig")


def labels(evaluation: Evaluation, items: Sequence[Item]) -> bytes:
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
        }
        for item in items
    ]
    return as_csv(rows, LABEL_COLUMNS)
