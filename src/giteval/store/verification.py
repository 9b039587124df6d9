"""Checks that every record is what its name says, that its references resolve, and that none was lost."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from giteval.errors import GitevalError, Problem, refusal
from giteval.records.base import Record
from giteval.records.codec import NAME_DIGITS, decode, hash_bytes
from giteval.records.judgments import JudgeCall
from giteval.records.runs import Attempt, Run, Seal
from giteval.store.catalog import run_ids
from giteval.store.references import KINDS, references
from giteval.store.repository import Repository
from giteval.store.store import RECORD_NAME, Store


@dataclass
class Verification:
    records: int = 0
    uncommitted: int = 0
    history_checked: bool = True
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def verify(store: Store, since: str | None = None, *, only_new: bool = False) -> Verification:
    repository, result = store.repository, Verification()
    start = repository.resolve(since) if since else None
    if since and not start:
        message = "git knows no such commit. In CI, fetch the history first (`fetch-depth: 0`)."
        raise refusal("refused", f"--since {since}", message)
    untracked = _records(repository.paths("ls-files", "-z", "--sparse", "--others", "--", ".", ":!.work"))
    runs = run_ids(store)
    if only_new and start:
        changed = untracked + _records(repository.paths("diff", "-z", "--name-only", "--relative", start))
        runs = sorted({path.split("/")[1] for path in changed if path.startswith("runs/")})
    checker = _Checker(store)
    for run in [None, *runs]:
        checker.check_folder(run)
    # The history knows which commit did the damage, so its account of a file comes first.
    found = {**checker.problems, **dict(_uncommitted_damage(repository)), **dict(_history(repository, start))}
    result.problems = [Problem(path, message) for path, message in sorted(found.items())]
    result.records, result.uncommitted = checker.count, len(untracked)
    if repository.ask("rev-parse", "--is-shallow-repository") != "false":
        result.history_checked = False
        result.notices.append(
            "This clone is shallow, so verify could not check the history. `git fetch --unshallow` gets it."
        )
    if untracked:
        result.notices.append(f"{len(untracked)} records are not committed yet. Run `giteval commit`.")
    return result


def _records(paths: list[str]) -> list[str]:
    return [path for path in paths if RECORD_NAME.fullmatch(path.rpartition("/")[2])]


class _Checker:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.problems: dict[str, str] = {}
        self.count = 0
        # The full hash of each file, or None for one that is there but damaged.
        self._shared: dict[str, str | None] = {}

    def check_folder(self, run: str | None) -> None:
        """Checks one run, or with None all that is outside the runs."""
        found = {} if run else self._shared
        records: dict[str, Record] = {}
        for kind in KINDS:
            if bool(run) == kind.IN_RUN or kind is JudgeCall:
                folder = self.store.folder_of(kind, run)
                for name in self.store.names(folder):
                    if name.endswith(".json"):
                        self._read(kind, f"{folder}/{name}", found, records)
        plan = next((record for record in records.values() if isinstance(record, Run)), None)
        carried = {digest: home for home, hashes in (plan.carried if plan else {}).items() for digest in hashes}
        for path, record in records.items():
            for kind, digest, home in references(record):
                self._check_reference(path, kind, digest, home or carried.get(digest, run), found)
        self._check_seal(records, found)

    def _read(self, kind: type[Record], path: str, found: dict[str, str | None], records: dict[str, Record]) -> None:
        self.count += 1
        data = self.store.read(path) or b""
        digest = hash_bytes(data)
        found[path] = None
        if f"{digest[:NAME_DIGITS]}.json" != path.rpartition("/")[2]:
            self.problems[path] = "was edited: its bytes do not match its name. Restore it with git."
            return
        found[path] = digest
        try:
            records[path] = decode(kind, data, path)
        except GitevalError as error:
            if error.code == "newer_format":
                raise
            self.problems[path] = f"is not a valid {kind.__name__.lower()} record."

    def _check_reference(
        self, source: str, kind: type[Record], digest: str, run: str | None, found: dict[str, str | None]
    ) -> None:
        path = self.store.path_of(kind, digest, run)
        for known in (found, self._shared):
            if path in known and known[path] in (digest, None):
                return
        if kind is Attempt and run and self._is_carried(digest, run):
            return
        if hash_bytes(self.store.read(path) or b"") != digest:
            self.problems.setdefault(path, f"is missing, which leaves {source} dangling. Restore it with git.")

    def _is_carried(self, digest: str, run: str) -> bool:
        """A review names the run that was reviewed, which may itself have carried the attempt."""
        try:
            plans = self.store.all(Run, run).values()
        except GitevalError:
            return False
        return any(digest in hashes for plan in plans for hashes in plan.carried.values())

    def _check_seal(self, records: dict[str, Record], found: dict[str, str | None]) -> None:
        seals = [record for record in records.values() if isinstance(record, Seal)]
        listed = {digest for seal in seals for digest in seal.attempts}
        for path, record in records.items():
            if seals and isinstance(record, Attempt) and found[path] not in listed:
                self.problems[path] = "is in a sealed run, but the seal does not list it."


def _uncommitted_damage(repository: Repository) -> Iterator[tuple[str, str]]:
    for status, verb in (("D", "deleted"), ("MT", "edited")):
        options = ("-z", "--name-only", "--relative", "--no-renames", f"--diff-filter={status}")
        for path in _records(repository.paths("diff", *options, "HEAD")):
            yield path, f"was {verb}. In the store, `git checkout HEAD -- {path}` restores it."


def _history(repository: Repository, start: str | None) -> Iterator[tuple[str, str]]:
    log = repository.ask(
        *("log", "--format=commit\t%h\t%an\t%p", "--name-status", "--relative", "--no-renames"),
        *("--diff-filter=MDT", "--full-history", "--diff-merges=separate"),
        *(f"{start}..HEAD" if start else "HEAD", "--", "."),
    )
    commit = author = parents = ""
    for line in (log or "").split("\n"):
        status, _, rest = line.partition("\t")
        if status == "commit":
            commit, author, parents = rest.split("\t", 2)
        elif _records([rest]):
            # A merge also shows what the other branch did before `start`.
            earlier = ("log", "-1", "--format=%h", "--diff-filter=MDT", start or "", "--", rest)
            if not (start and " " in parents and repository.ask(*earlier)):
                verb = "deleted" if status == "D" else "edited"
                fix = f"`git revert {commit}` restores it, and `--since {commit}` looks only at what came later"
                yield rest, f"was {verb} in commit {commit} by {author}. {fix}."
