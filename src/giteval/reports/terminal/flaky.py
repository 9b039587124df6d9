"""The flaky cases of a run."""

from collections.abc import Collection

from giteval.analysis.across_runs.flakiness import FlakyCase
from giteval.analysis.evaluation import Evaluation
from giteval.reports.terminal.layout import bold, dim, line, paragraphs, table
from giteval.wording import counted


def flaky_list(evaluation: Evaluation, found: Collection[FlakyCase]) -> str:
    title = f"{evaluation.run.scope}: {counted(len(found), 'flaky case')} of {len(evaluation.cases):,}"
    rows = [(flaky.case, f"{flaky.passes:,} of {flaky.decided:,}", len(flaky.runs)) for flaky in found]
    meaning = (
        f"A flaky case both passed and failed, in run {evaluation.short} "
        "or in the runs just before it that had the same code, case and judge."
    )
    return paragraphs([line(bold(title))], table(rows, ("case", "passed", "runs")) if rows else [], [dim(meaning)])
