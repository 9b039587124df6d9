"""Starts a team's store, or joins the one that the remote has."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from giteval.errors import refusal
from giteval.store.git.remote import REMOTE, connect, default_branch
from giteval.store.git.repository import GitError, Repository
from giteval.store.location import find_team, is_store, store_folder
from giteval.store.store import Store
from giteval.store.team.checkout import holds_store
from giteval.store.team.config import DEFAULT_NAME, Team
from giteval.store.team.syncing import set_up


def create_team_store(
    path: str | os.PathLike[str] | None, branch: str | None, remote: str | None
) -> tuple[Store, bool]:
    """Returns the store, and whether this clone lacked it."""
    known = find_team(path)
    if known and (branch not in (None, known.branch) or remote not in (None, known.remote)):
        raise refusal("refused", known.file, "it names another place for the store. To move the store, edit it.")
    team = known or new_team(path, branch, remote)
    is_new = not is_store(team.store_root)
    store = set_up(team, even_offline=True)
    if not known:
        team.write()
    return store, is_new


def new_team(path: str | os.PathLike[str] | None, branch: str | None, remote: str | None) -> Team:
    here = Path.cwd().resolve()
    folder = Path(os.path.relpath(store_folder(path), here)).as_posix()
    team = Team(here, folder, DEFAULT_NAME if branch is None else branch, remote)
    for key, fault in team.faults().items():
        raise refusal("refused", "--store" if key == "path" else f"--{key}", fault)
    if remote:
        return team if branch else replace(team, branch=_default_branch_of(team))
    code = Repository(here)
    ref = f"refs/heads/{team.branch}"
    is_code = code.resolve(ref) and not holds_store(Repository(code.top), ref, may_be_new=False)
    if is_code or code.ask("symbolic-ref", "--quiet", "HEAD") == ref:
        raise refusal("refused", "--branch", f"{team.branch} is a branch of the code. Name a new one for the store.")
    return team


def _default_branch_of(team: Team) -> str:
    repository = Repository(team.root)
    connect(repository, team)
    with suppress(GitError):
        return default_branch(repository, REMOTE) or "main"
    return "main"
