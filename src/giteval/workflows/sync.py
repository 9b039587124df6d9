"""`giteval sync`: gets a team's store, and shares its records."""

from giteval.engine.outcome import StorePath
from giteval.errors import refusal
from giteval.store import catalog
from giteval.store.location import find_store, find_team, is_store
from giteval.store.team import syncing
from giteval.store.team.config import TEAM_FILE
from giteval.store.team.syncing import Synced, SyncError
from giteval.wording import counted


def sync(store_path: StorePath = None, *, push: bool = True, repair: bool = False) -> Synced:
    if not (team := find_team(store_path)):
        fix = "`giteval init --branch eval-data` or `--remote URL` writes one. Without it, push the store with git."
        raise refusal("refused", find_store(store_path).root, f"no {TEAM_FILE} says where this store is shared. {fix}")
    was_missing = not is_store(team.store_root)
    try:
        store = syncing.set_up(team)
    except SyncError as error:
        return Synced(problem=error)
    result = syncing.sync(store, push=push, repair=repair)
    if was_missing:
        runs = counted(len(catalog.run_ids(store)), "run")
        result.notices.insert(0, f"This clone now has the store at {team.path}/, with {runs}.")
    return result
