"""Prints what the workflows hand back. Commands import this late, since it pulls in the records."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from giteval.analysis.gate.decision import Gate
from giteval.cli.output import Output
from giteval.engine.outcome import Outcome
from giteval.reports.exports import as_json, choices_json
from giteval.reports.terminal import choosing, comparisons, results
from giteval.reports.terminal.layout import dim, line, notes, paragraphs
from giteval.store.write.commits import Commit
from giteval.wording import counted

if TYPE_CHECKING:
    from giteval.engine.run.matrix import MatrixOutcome


def committed(commit: Commit) -> list[str]:
    growth = f"the repository grew by {commit.kibibytes:,} KiB"
    return [dim(f"Committed {counted(commit.files, 'file')} as {commit.id[:7]}; {growth}.")] if commit.id else []


def outcome(
    output: Output, made: Outcome, gate: Gate | None = None, *, decides: bool = True, everything: bool = False
) -> None:
    """`decides` is for the commands whose exit code tells how the cases did."""
    evaluation = made.evaluation

    def data() -> dict[str, Any]:
        extra: dict[str, Any] = {
            "commit": made.commit.id,
            "growth_kib": made.commit.kibibytes,
            "notices": made.notices,
            **({"gate": as_json.gate(gate)} if gate else {}),
        }
        if evaluation.run.is_scratch:
            # No later command could show them.
            extra["rows"] = as_json.attempts(evaluation, evaluation.cases)
        return as_json.result(evaluation) | extra

    def text() -> str:
        shown = results.result(evaluation, made.notices, everything=everything, brief=bool(gate and gate.comparison))
        return paragraphs([comparisons.gate(gate, with_result=True)] if gate else [], [shown], committed(made.commit))

    output.finish(data, text, gate.exit_code if gate else evaluation.exit_code if decides else 0)


def matrix(output: Output, made: "MatrixOutcome", html: Path | None = None, more: dict[str, Any] | None = None) -> None:
    reading = made.reading
    if html:
        from giteval.workflows.report import export_matrix

        export_matrix(reading, html)
    page = f"Wrote {html}." if html else f"`giteval report {reading.place.id} --html FILE` writes this as one page."
    output.finish(
        lambda: (more or {}) | choices_json.matrix(reading, made.notices) | ({"html": str(html)} if html else {}),
        lambda: paragraphs([choosing.matrix(reading, made.notices)], [line(page)]),
        0 if reading.is_settled else 3,
    )


def message(output: Output, data: dict[str, Any], lines: Iterable[str], notices: list[str], code: int = 0) -> None:
    """For a result that a few plain lines can tell."""
    output.finish(lambda: data | {"notices": notices}, lambda: paragraphs(map(line, lines), notes(notices)), code)
