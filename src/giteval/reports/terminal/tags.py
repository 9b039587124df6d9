"""The tables of tags."""

from collections.abc import Sequence

from giteval.analysis import slices
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import RunComparison
from giteval.reports.terminal.layout import line, table
from giteval.reports.words import by_tag
from giteval.wording import counted, preview


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], everything: bool, command: str) -> list[str]:
    if not rows:
        return []
    shown = rows if everything else [(preview(tag, 40), *figures) for tag, *figures in rows[: by_tag.AT_FIRST]]
    lines = table(shown, [name.lower() for name in header])
    if hidden := len(rows) - len(shown):
        lines.append(line(f"... and {counted(hidden, 'more tag')}. `giteval {command} --all` lists them."))
    return lines


def tags_of_run(evaluation: Evaluation, everything: bool) -> list[str]:
    rows = list(map(by_tag.run_row, slices.of_run(evaluation)))
    return _table(by_tag.RUN_HEADER, rows, everything, f"show {evaluation.short}")


def tags_of_comparison(comparison: RunComparison, everything: bool) -> list[str]:
    rows = list(map(by_tag.change_row, slices.of_comparison(comparison)))
    return _table(by_tag.CHANGE_HEADER, rows, everything, f"compare {comparison.before.short} {comparison.after.short}")
