"""What GitHub Actions or GitLab CI says about the job that is running. Elsewhere nothing is known."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson


@dataclass(frozen=True)
class CiEvent:
    # The branch that a pull request, or a merge queue, is to be merged into.
    target: str | None
    # The commit that a merge queue has merged the change into.
    queue_base: str | None
    # The pull request's own branch, or else the branch that was pushed to or is scheduled.
    branch: str | None
    # Where that branch was before the push.
    previous_commit: str | None


def current_event() -> CiEvent:
    github = _github_payload()
    queue = github.get("merge_group") or {}
    return CiEvent(
        target=_first_set("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME") or queue.get("base_ref"),
        queue_base=None if _first_set("GITHUB_BASE_REF") else queue.get("base_sha"),
        branch=_first_set(
            "GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "GITHUB_REF_NAME", "CI_COMMIT_BRANCH"
        ),
        previous_commit=github.get("before") or _first_set("CI_COMMIT_BEFORE_SHA"),
    )


def _first_set(*variables: str) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)


def _github_payload() -> dict[str, Any]:
    with suppress(KeyError, OSError, ValueError):
        payload = orjson.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return payload if isinstance(payload, dict) else {}
    return {}
