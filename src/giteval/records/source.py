"""How the layers above read records without knowing about the store."""

from dataclasses import dataclass
from typing import Generic, Protocol

from giteval.records.base import R
from giteval.records.definitions import Definitions
from giteval.records.encoding.attachments import Attachment
from giteval.records.runs import Attempt, Trace


class Records(Protocol):
    def get(self, kind: type[R], digest: str, run: str | None = None) -> R: ...

    def all(self, kind: type[R], run: str | None = None) -> dict[str, R]: ...

    def definitions(self, suite: str) -> Definitions: ...

    def attachment(self, label: str) -> Attachment: ...

    def trace(self, attempt: Attempt) -> Trace | None: ...

    def path_of(self, kind: type[R], digest: str, run: str | None = None) -> str:
        """For a link. Callers do not take it apart."""

    def folder_of_run(self, run: str) -> str: ...


@dataclass(frozen=True)
class Stored(Generic[R]):
    """A record with its name, and the run whose folder holds it."""

    hash: str
    run: str | None
    record: R
