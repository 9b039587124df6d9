"""The identity that giteval commits under where git knows nobody."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from giteval.store.git.repository import Repository

_TOOL = {"name": "giteval", "email": "giteval@giteval.invalid"}
_JOB = {"name": "giteval ci", "email": "ci@giteval.invalid"}


def stand_in(repository: Repository, identity: dict[str, str] = _TOOL) -> dict[str, str]:
    """The environment for a commit that holds nobody's work. It is empty where git has an identity."""
    roles = () if repository.author else ("AUTHOR", "COMMITTER")
    return {f"GIT_{role}_{key.upper()}": value for role in roles for key, value in identity.items()}


@contextmanager
def committing_as_job(repository: Repository) -> Iterator[None]:
    """Lends an identity to every git command of this process, and leaves the clone's settings as they are."""
    added = {name: value for name, value in stand_in(repository, _JOB).items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def share_identity(code: Repository, store: Repository, *, for_job: bool) -> None:
    """Copies the code's identity to the store's repository. A job's store gets the stand-in, for its later steps."""
    for key, fallback in _TOOL.items():
        own = store.setting(f"user.{key}")
        value = code.setting(f"user.{key}") or (fallback if for_job else None)
        if value and value != own and not (own and value == fallback):
            store.run("config", "--", f"user.{key}", value)
        elif not value and own == fallback:
            store.ask("config", "--unset", f"user.{key}")
