"""What a run's agent was seen to depend on. A run gains a record whenever more is seen."""

import hashlib
import os
from collections.abc import Iterable
from typing import Literal

from giteval.records.base import Frozen, Hash, Json, Record
from giteval.records.encoding.codec import digest
from giteval.records.encoding.file_names import local_name


class SaltedDigest(Frozen):
    """Of values that may be secret. It covers them all at once, and each guess at them is slow."""

    salt: str
    digest: Hash

    @classmethod
    def of(cls, value: Json, salt: str | None = None) -> "SaltedDigest":
        salt = salt or os.urandom(16).hex()
        # With no values there is nothing to guess.
        cost = 2**12 if value else 2
        slow = hashlib.scrypt(digest(value).encode(), salt=salt.encode(), n=cost, r=8, p=1, dklen=32)
        return cls(salt=salt, digest=slow.hex())

    def is_of(self, value: Json) -> bool:
        return self == self.of(value, self.salt)


class CodeTree(Frozen):
    """The code's working tree when a run began, without the store, the baseline files and what git ignores."""

    commit: str | None = None
    # By path from the top of the repository, the name of each file that differs from the commit; "" if deleted.
    uncommitted: dict[str, str] = {}
    # Of every file, and of all but the suite, its cases and its collection. They need no history to compare.
    digest: Hash
    agent_digest: Hash
    # As `agent_digest`, of the commit alone. Commits that add only records share it.
    committed_digest: Hash | None = None
    # As `digest`, of the files that git tracks. A commit with the same content has it, whatever its history.
    tracked_digest: Hash | None = None
    # Of the repositories that hold this one as a submodule.
    outer_digest: Hash | None = None

    @property
    def edits(self) -> dict[str, str]:
        """`uncommitted`, by the paths that this process opens."""
        return {local_name(path): name for path, name in self.uncommitted.items()}

    @property
    def content(self) -> str:
        return self.tracked_digest or self.digest


class Pins(Record):
    kind: Literal["pins"] = "pins"
    # By path from the suite's folder. One that ends in a slash is a folder's list of names.
    files: dict[str, Hash] = {}
    packages: dict[str, str] = {}
    # What the agent wrote is its output or its cache, and is not among `files`.
    written: list[str] = []
    tree: CodeTree | None = None
    # Set where the agent ran in giteval's process, and so was watched from its first line.
    is_watched: Literal[True] | None = None
    # What it did that the watch cannot follow, such as starting a program.
    blind_spots: list[str] | None = None
    # Files that it looked for in vain, and folders that it listed and that `files` lacks.
    sought: list[str] | None = None
    # What it left in the tracked files that it wrote.
    left: dict[str, list[Hash]] | None = None
    # The `agent.ignore` that applied.
    ignore: list[str] | None = None
    # Of the variables of the `env_file`, with the secrets masked, or of none. Format 2 did not record it.
    variables: SaltedDigest | None = None
    # Of the files in `tree` that could bear on the agent, by all that was known each time its calls ended.
    relevant_digests: list[Hash] | None = None

    @property
    def saw_everything(self) -> bool:
        return bool(self.is_watched and not self.blind_spots)

    @classmethod
    def merged(cls, parts: Iterable["Pins"]) -> "Pins":
        parts = list(parts)

        def first(name: str) -> Json:
            return next(filter(None, (getattr(part, name) for part in parts)), None)

        def union(name: str) -> list[str]:
            return sorted({item for part in parts for item in getattr(part, name) or ()})

        written = set(union("written"))
        left: dict[str, list[str]] = {}
        for path, contents in (item for part in parts for item in (part.left or {}).items()):
            left[path] = sorted({*left.get(path, ()), *contents})
        return cls(
            files={path: name for part in parts for path, name in part.files.items() if path not in written},
            packages={name: version for part in parts for name, version in part.packages.items()},
            written=sorted(written),
            left=left or None,
            **{name: first(name) for name in ("tree", "is_watched", "ignore", "variables")},
            **{name: union(name) or None for name in ("blind_spots", "sought", "relevant_digests")},
        )
