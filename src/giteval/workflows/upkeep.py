"""`giteval init`, `verify`, `commit` and `archive`: the care of the store itself."""

import shutil
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from giteval.analysis.lineage import current_baselines
from giteval.errors import GitevalError, refusal
from giteval.runtime.assets import TEMPLATES
from giteval.store import catalog, verification
from giteval.store.archive import keep_only
from giteval.store.commits import Commit, commit_everything
from giteval.store.journal import journalled_runs
from giteval.store.location import create_store, find_store
from giteval.workflows.outcome import StorePath, commit_notices
from giteval.workflows.revising import holding

_STARTER = ("suite.yaml", "agent.py")


@dataclass(frozen=True)
class Initialised:
    store: Path
    created: bool
    in_repo: bool
    starter: list[str]
    notices: list[str]


def init(store_path: StorePath = None, *, in_repo: bool = False, starter: bool | None = None) -> Initialised:
    """Unless `starter` says, a suite and an agent are written only into a folder that holds nothing else."""
    if starter is None:
        starter = store_path is None and all(path.name.startswith(".") for path in Path().iterdir())
    store, first = create_store(store_path, in_repo=in_repo)
    notices = commit_notices(store, first) if first else []
    written = []
    if starter and (taken := [name for name in _STARTER if Path(name).exists()]):
        notices.append(f"{' and '.join(taken)} already exists, so no starter was written.")
    elif starter:
        written = [Path(shutil.copyfile(TEMPLATES / "starter" / name, name)).name for name in _STARTER]
    return Initialised(store.root, first is not None, bool(store.repository.prefix), written, notices)


def verify(
    store_path: StorePath = None, since: str | None = None, *, only_new: bool = False
) -> verification.Verification:
    return verification.verify(find_store(store_path), since, only_new=only_new)


def commit(store_path: StorePath = None) -> Commit:
    store = find_store(store_path)
    _ = store.author
    with ExitStack() as held:
        journals = []
        for run in set(journalled_runs(store)) & set(catalog.run_ids(store)):
            # A run that another process drives will commit itself.
            with suppress(GitevalError):
                journals.append(held.enter_context(holding(store, run)))
        result = commit_everything(store)
        if result.problem:
            fix = " Switch to a branch, as with `git switch -c NAME`." if "detached" in result.problem else ""
            raise refusal("not_committed", store.root, f"cannot commit: {result.problem.rstrip('.')}.{fix}")
        for journal in journals:
            journal.discard()
    return result


def archive(store_path: StorePath = None, *, keep: int = 10, restore: bool = False) -> tuple[int, int]:
    """Returns how many runs stay in the working tree, and how many there are."""
    store = find_store(store_path)
    runs = catalog.run_ids(store)
    in_use = {baseline.run for baseline in current_baselines(catalog.baselines(store)).values()}
    kept = {*runs[max(0, len(runs) - keep) :], *in_use, *journalled_runs(store)} & set(runs)
    keep_only(store, None if restore else sorted(kept))
    return len(runs if restore else kept), len(runs)
