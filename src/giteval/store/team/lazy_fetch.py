"""A job's store holds few of its runs. The files of another are fetched in one batch when it is first read."""

from functools import cached_property

from giteval.errors import refusal
from giteval.store.git.remote import REMOTE, said, transfer
from giteval.store.git.repository import GitError, Repository, as_input

WITHOUT_FILES = "--filter=blob:none"
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
_SUMMARY = ("run", "pins", "seal", "revisions", "verdicts")
_RECENT = 12
# A reader who asks for more old runs than this is searching them all.
_SINGLY = 3


class Fetcher:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._fetched: set[str] = set()

    @cached_property
    def is_partial(self) -> bool:
        return self._repository.is_on(f"remote.{REMOTE}.promisor")

    def forget(self) -> None:
        """For when HEAD has moved."""
        self._fetched.clear()

    def prepare(self, path: str) -> None:
        """Whoever reads the summary of one run is usually searching them, so those come together."""
        parts = path.split("/")
        if len(parts) != 4 or parts[0] != "runs" or not self.is_partial:
            return
        whole, folder = "/".join(parts[:2]), "/".join(parts[:3])
        if whole in self._fetched or folder in self._fetched:
            return
        runs = self._repository.tree_names("HEAD:runs")
        if parts[1] not in runs:
            return
        if parts[2] in _SUMMARY and parts[1] in runs[-_RECENT:]:
            folders = [f"runs/{run}/{name}" for run in runs[-_RECENT:] for name in _SUMMARY]
        elif parts[2] == "run" and sum(name.count("/") == 1 for name in self._fetched) >= _SINGLY:
            folders = [f"runs/{run}/run" for run in runs]
        else:
            folders = [whole]
        self._fetch(folders)
        self._fetched.update(folders)

    def _fetch(self, folders: list[str]) -> None:
        repository = self._repository
        try:
            with as_input(f"HEAD:{folder}" for folder in folders) as trees:
                listing = ("rev-list", "--objects", "--missing=print", "--ignore-missing", "--stdin")
                missing = [line[1:] for line in repository.run(*listing, istream=trees).split("\n") if line[:1] == "?"]
            if missing:
                with as_input(missing) as names:
                    command = ("-c", "fetch.negotiationAlgorithm=noop", *FETCH, WITHOUT_FILES, "--stdin", REMOTE)
                    transfer(repository, *command, istream=names)
        except GitError as error:
            message = f"this clone holds only some runs, and could not fetch another. Try again online. {said(error)}"
            raise refusal("not_synced", repository.folder, message) from None
