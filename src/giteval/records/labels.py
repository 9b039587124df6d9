"""A random sample of a run's attempts, and what people said of them without seeing the judge. No verdict reads them."""

from typing import Literal

from giteval.records.base import Hash, Record

LabelVerdict = Literal["pass", "fail"]


class Draw(Record):
    """It is stored before any of its attempts is shown."""

    kind: Literal["draw"] = "draw"
    # Those that no earlier draw holds, in the order in which they are asked.
    attempts: list[Hash]
    author: str
    drawn_at: str


class Label(Record):
    kind: Literal["label"] = "label"
    attempt: Hash
    # The criterion's id in this suite, which also has the gold answer that the person saw.
    criterion: str
    suite: Hash
    # None takes back those that it supersedes.
    verdict: LabelVerdict | None = None
    reason: str | None = None
    supersedes: list[Hash] = []
    author: str
    labelled_at: str
