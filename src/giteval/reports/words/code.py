"""The change in the code between two runs, in words."""

import re

from giteval.analysis.gate.code_changes import ChangedFile, CodeChange, CodeCommit, FileDiff
from giteval.records.base import Json
from giteval.reports.escaping import one_line, printable
from giteval.wording import counted, listed


def summary(code: CodeChange) -> str:
    counts = [
        *([counted(code.gained, "commit")] if code.gained else []),
        *([f"{counted(code.dropped, 'commit')} dropped"] if code.dropped else []),
        *([f"{counted(len(code.files), 'file')} changed"] if code.files else []),
    ]
    state = ", ".join(counts) or {True: "changed", False: "no change", None: ""}[code.changed]
    versions = " → ".join(dict.fromkeys(map(str, (code.before, code.after))))
    return f"{versions}: {state}" if state else versions


def notes(code: CodeChange) -> list[str]:
    course = "The two histories have diverged" if code.gained else "The second run is of older code"
    dropped = f"{course}: the commits marked as dropped are in the first run alone."
    own = code.before.stands_for
    stand_in = own and f"The first run's commit, {own[:7]}, is not in this clone. {code.before} has the same files."
    return list(filter(None, [stand_in, dropped if code.dropped else "", code.gap]))


def unpinned(code: CodeChange | None) -> str:
    """For an agent of which nothing that is pinned differs."""
    if not (code and code.changed):
        return "no change that giteval can see"
    # One that only one of the runs read is pinned, and yet no pin differs.
    return "the code changed" + (
        "" if any(f.is_pinned for f in code.files) else ", in files that the agent was not seen to use"
    )


def files_in_brief(code: CodeChange, most: int = 5) -> str:
    return listed((file.path for file in code.files), most)


def about(file: ChangedFile) -> str:
    use = "used by the agent" if file.is_pinned else "not seen in use"
    return f"{file.how}, {use}{', uncommitted' * file.is_uncommitted}"


def subject(commit: CodeCommit) -> str:
    return f"(dropped) {commit.subject}" if commit.is_dropped else commit.subject


def fenced(diff: FileDiff) -> str:
    return fenced_lines([f"--- {one_line(diff.file.path)}", *diff.lines, *filter(None, [diff.omission])])


def fenced_lines(lines: list[str]) -> str:
    """A Markdown block that nothing in the diff can end."""
    text = "\n".join(map(printable, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}diff\n{text}\n{fence}"


def as_data(code: CodeChange) -> dict[str, Json]:
    versions = {"from": code.before, "to": code.after}
    return {
        **{key: {"commit": side.commit, "dirty": side.has_uncommitted} for key, side in versions.items()},
        "stands_for": code.before.stands_for,
        "changed": code.changed,
        "gained": code.gained,
        "dropped": code.dropped,
        "commits": [
            {"commit": commit.id, "subject": commit.subject, "author": commit.author, "dropped": commit.is_dropped}
            for commit in code.commits
        ],
        "files": [
            {"path": file.path, "change": file.how, "pinned": file.is_pinned, "uncommitted": file.is_uncommitted}
            for file in code.files
        ],
        "gap": code.gap or None,
    }
