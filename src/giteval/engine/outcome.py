"""What a workflow that writes to the store hands back."""

import os
from dataclasses import dataclass, field

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.decision import Gate
from giteval.store.store import Store
from giteval.store.write.commits import Commit

StorePath = str | os.PathLike[str] | None
# GitHub lists no more files than this in a pull request.
_MAX_FILES_BESIDE_CODE = 3000


@dataclass
class Outcome:
    evaluation: Evaluation
    commit: Commit = field(default_factory=Commit)
    notices: list[str] = field(default_factory=list)
    interrupted: bool = False
    # Set when the command was asked to gate it, or when it reaches its floor and has regressed all the same.
    gate: Gate | None = None


def commit_notices(store: Store, commit: Commit) -> list[str]:
    if commit.problem:
        return [f"The records are on disk but not committed: {commit.problem.rstrip('.')}. Run `giteval commit` later."]
    if commit.files > _MAX_FILES_BESIDE_CODE and store.repository.prefix:
        return [
            f"This commit adds {commit.files:,} files beside your code, and GitHub shows {_MAX_FILES_BESIDE_CODE:,} "
            "in a pull request. For a suite of this size, use a dedicated store (`giteval init`)."
        ]
    return []
