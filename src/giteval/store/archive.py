"""Takes old runs out of the working tree and the index. They stay in git, where every command reads them."""

from collections.abc import Collection

from giteval.errors import refusal
from giteval.store.git.repository import GitError
from giteval.store.layout import RUNS, SHARED_FOLDERS, run_folder
from giteval.store.store import Store
from giteval.store.write.commits import commit_lock


def keep_only(store: Store, runs: Collection[str] | None) -> None:
    """With None, every run comes back."""
    repository = store.repository
    if repository.prefix:
        message = "this store is a folder of your code's repository, whose checkout is not giteval's to narrow."
        raise refusal("refused", store.root, f"{message} Use `git sparse-checkout` yourself, or a dedicated store.")
    try:
        with commit_lock(repository):
            if runs is None:
                repository.run("sparse-checkout", "disable")
                return
            if repository.run("status", "--porcelain", "--", RUNS):
                raise refusal(
                    "refused", store.root, "some runs have changes that are not committed. Run `giteval commit`."
                )
            repository.run(
                "sparse-checkout", "set", "--cone", "--sparse-index", *SHARED_FOLDERS, *map(run_folder, runs)
            )
            # Small packs are rolled together and large ones left alone, so this stays quick as history grows.
            # It only saves space, and git refuses it in a partial clone.
            repository.ask("repack", "-d", "--geometric=2", "--quiet")
    except GitError as error:
        raise refusal("git_failed", store.root, f"git said: {error}") from None
