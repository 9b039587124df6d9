"""What a bisection found."""

from giteval.analysis.across_runs.bisection import Bisection, CommitEvidence
from giteval.reports.escaping import printable
from giteval.reports.terminal.layout import bold, dim, line, notes, paragraphs, table
from giteval.reports.words import replays
from giteval.wording import counted, listed

_MAX_DIFF_LINES = 120
_MAX_SUSPECTS = 20


def _headline(found: Bisection) -> list[str]:
    cases = listed(found.cases)
    if found.commit:
        return [line(bold(found.commit[:7]), f"made {cases} worse:", found.subjects[found.commit])]
    suspects = found.narrowed.suspects
    lines: list[str] = [line(bold(f"No commit was placed for {cases}."), found.reason)]
    if suspects:
        span = f"{found.narrowed.good[:7]}..{found.narrowed.bad[:7]}"
        lines.append(line(f"The range is {span}, with {counted(len(suspects), 'commit')}:"))
    return lines + table(([commit[:7], found.subjects[commit]] for commit in suspects[:_MAX_SUSPECTS]), indent=2)


def _row(tried: CommitEvidence, found: Bisection) -> list[object]:
    passed = "skipped" if tried.skipped else tried.total
    return [tried.commit[:7], passed, tried.subject + " ← first bad" * (tried.commit == found.commit)]


def _diff(found: Bisection) -> list[str]:
    lines = [printable(text) for text in found.diff.split("\n")] if found.diff else []
    if len(lines) > _MAX_DIFF_LINES:
        rest = f"... `git diff {found.narrowed.good[:7]} {found.narrowed.bad[:7]}` shows the rest."
        return [*lines[:_MAX_DIFF_LINES], dim(rest)]
    return lines


def bisection_text(found: Bisection) -> str:
    rows = [_row(tried, found) for tried in found.evidence]
    reused = f", and {found.reused_calls:,} were read from the store" if found.reused_calls else ""
    return paragraphs(
        _headline(found),
        _diff(found),
        table(rows, ["Commit", "Passed", "Subject"]) if rows else [],
        [line(f"Skipped {tried.commit[:7]}:", tried.skipped) for tried in found.evidence if tried.skipped],
        [line(f"It made {counted(found.calls, 'attempt')}{reused}.")],
        [line(f"Replay: {replays.counts(found.replay)}.")] if found.replay else [],
        notes(found.notices),
    )
