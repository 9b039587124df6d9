"""One case across runs."""

from collections.abc import Sequence

from giteval.analysis import explanation
from giteval.analysis.across_runs.case_history import CaseInRun
from giteval.reports.terminal.layout import badge, table
from giteval.reports.words import phrases
from giteval.wording import listed, when


def _row(entry: CaseInRun) -> tuple[str, ...]:
    run, case = entry.evaluation, entry.result
    marks = [
        "baseline" if entry.is_baseline else "",
        f"{case.pending} pending" if case.pending else "",
        f"{case.missing} missing" if case.missing > 0 else "",
        f"edited: {listed(entry.edits)}" if entry.edits else "",
    ]
    return (
        *(run.short, when(run.run.started_at), run.run.scope, phrases.code_commit(run.run.code)),
        explanation.fraction(case),
        badge(explanation.label(case)),
        "; ".join(filter(None, marks)),
    )


def case_history(entries: Sequence[CaseInRun]) -> str:
    return "\n".join(table(map(_row, entries), ("run", "started (UTC)", "suite", "code", "passes", "verdict", "")))
