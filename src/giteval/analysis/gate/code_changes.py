"""What changed in the code from one run to another."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal


@dataclass(frozen=True)
class CodeOfRun:
    commit: str | None
    has_uncommitted: bool
    # The run's own commit, where this clone lacks it and `commit` has the very same files.
    stands_for: str | None = None

    def __str__(self) -> str:
        name = self.commit[:7] if self.commit else "no commit"
        return f"{name} with uncommitted changes" if self.commit and self.has_uncommitted else name


@dataclass(frozen=True)
class CodeCommit:
    id: str
    subject: str
    author: str
    # The first run had it, and the second does not.
    is_dropped: bool


@dataclass(frozen=True)
class ChangedFile:
    path: str
    how: Literal["added", "removed", "changed"]
    is_pinned: bool
    is_uncommitted: bool


@dataclass(frozen=True)
class FileDiff:
    file: ChangedFile
    # Of a unified diff, masked.
    lines: list[str] = field(default_factory=list)
    # What is left out, and why.
    omission: str = ""


@dataclass(frozen=True)
class CodeChange:
    before: CodeOfRun
    after: CodeOfRun
    # Of more than the suite, its cases and its collection. None where that cannot be told.
    changed: bool | None
    # The newest of the commits that one run has and the other lacks, and how many there are each way.
    commits: list[CodeCommit] = field(default_factory=list)
    gained: int = 0
    dropped: int = 0
    # The pinned ones first.
    files: list[ChangedFile] = field(default_factory=list)
    # Why the commits or the files may be more than these, and what to do.
    gap: str = ""
    read_diffs: Callable[[], list[FileDiff]] = list

    @cached_property
    def diffs(self) -> list[FileDiff]:
        """Of the first files."""
        return self.read_diffs()

    @property
    def command(self) -> str | None:
        old, new = self.before.commit, self.after.commit
        return f"git diff {old[:12]} {new[:12]}" if old and new and old != new else None
