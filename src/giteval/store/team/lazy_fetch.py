"""A job's store holds few of its runs. The files of another are fetched in one batch when it is first read."""

from functools import cached_property

from giteval.errors import refusal
from giteval.records.judgments import Revision
from giteval.records.pins import Pins
from giteval.records.runs import Run, Seal
from giteval.records.verdicts import GateVerdict
from giteval.store import layout
from giteval.store.git.remote import REMOTE, said, transfer
from giteval.store.git.repository import GitError, Repository, as_input

WITHOUT_FILES = "--filter=blob:none"
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
_SUMMARY = (Run, Pins, Seal, Revision, GateVerdict)
_RECENT = 12
# A reader who asks for more old runs than this is searching them all.
_SINGLY = 3


class Fetcher:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._fetched: set[str] = set()
        self._whole_runs = 0

    @cached_property
    def is_partial(self) -> bool:
        return self._repository.is_on(f"remote.{REMOTE}.promisor")

    def forget(self) -> None:
        """For when HEAD has moved."""
        self._fetched.clear()
        self._whole_runs = 0

    def prepare(self, path: str) -> None:
        """Whoever reads the summary of one run is usually searching them, so those come together."""
        kind, own = (self.is_partial and layout.place_of(path)) or (None, None)
        if not (kind and own) or self._fetched & {layout.run_folder(own), layout.folder_of(kind, own)}:
            return
        runs = self._repository.tree_names(f"HEAD:{layout.RUNS}")
        if own not in runs:
            return
        if kind in _SUMMARY and own in runs[-_RECENT:]:
            folders = [layout.folder_of(part, run) for run in runs[-_RECENT:] for part in _SUMMARY]
        elif kind is Run and self._whole_runs >= _SINGLY:
            folders = [layout.folder_of(Run, run) for run in runs]
        else:
            folders = [layout.run_folder(own)]
            self._whole_runs += 1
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
