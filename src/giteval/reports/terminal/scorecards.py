"""A run's metrics, and the list of all metrics."""

from giteval.analysis.evaluation import Evaluation
from giteval.records.metrics import METRICS
from giteval.reports.terminal.layout import bold, dim, line, table
from giteval.reports.words.scorecard import scorecard_rows


def scorecard(evaluation: Evaluation) -> list[str]:
    rows = scorecard_rows(evaluation)
    if not rows:
        return []
    shown = [
        (bold(row.title) if row.is_group else line(row.title, indent=2), row.score, dim(row.detail))
        for row in rows
        if row.applies
    ]
    absent = [row.title for row in rows if not row.applies and not row.is_group]
    return [*table(shown), *([line(dim(f"Not applicable: {', '.join(absent)}."))] if absent else [])]


def catalogue() -> str:
    rows = [
        (m.code, m.name, " and ".join(["rule"] * m.has_rule + ["LLM"] * bool(m.prompt)), m.needs)
        for m in METRICS.values()
    ]
    return "\n".join(table(rows, ("code", "name", "scored by", "needs")))
