"""What the log says of the store itself: where a run's bulk is, and what was pruned or erased."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from giteval.records.base import Frozen, Hash, Json, Record, RunId
from giteval.records.judgments import Revision

ShortHash = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]
# Numbers with spaces between them, which keeps a long list on one line.
Positions = Annotated[str, StringConstraints(pattern=r"^[0-9 ]*$")]


class Bulk(Record):
    """Files that one command added to a run of a team's store. They lie under a ref of their own."""

    kind: Literal["bulk"] = "bulk"
    # Of their sorted paths, which are their hashes. Erasing leaves it as it is, and changes `commit`.
    digest: Hash
    commit: str
    files: int
    # The revisions among them, without what grows with the number of attempts.
    revisions: dict[Hash, Revision] = {}


def counts_of(revision: Revision) -> Revision:
    cases = [case.model_copy(update={"attempts": [], "figures": None}) for case in revision.cases]
    nothing: Json = {"bindings": {}, "metric_bindings": {}, "calls": [], "unsteady": [], "withheld_traces": []}
    return revision.model_copy(update={"cases": cases, **nothing})


class Pruning(Record):
    kind: Literal["pruning"] = "pruning"
    runs: list[RunId]
    older_than_days: float
    author: str
    pruned_at: str


class ErasedRecord(Frozen):
    """How to make a record's stand-in from its bytes. Positions count its keys and values, in order."""

    record: Hash
    # Set where only this run's copy is meant.
    run: RunId | None = None
    # Of the bytes before, where they were a stand-in already.
    was: ShortHash | None = None
    values: Positions
    # By position, what takes the place of a name, which must stay apart from other names.
    names: dict[str, str] | None = None
    becomes: ShortHash


class ErasedLines(Frozen):
    """Of a page or a message. It is known by what is left of it, since a digest of a line would give that away."""

    # The page's path, or the second at which the commit or the tag was made.
    place: str
    lines: Positions
    becomes: ShortHash


class Erasure(Record):
    """A tombstone. Any clone can carry it out, without being told the text."""

    kind: Literal["erasure"] = "erasure"
    records: list[ErasedRecord]
    pages: list[ErasedLines] = []
    messages: list[ErasedLines] = []
    reason: str
    author: str
    erased_at: str
