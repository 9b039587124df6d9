"""Which of two answers to one case is the better."""

from typing import Literal

from giteval.records.base import Frozen, Hash, Record, RunId
from giteval.records.judgments import Round

# `split` is a judge that said one thing in one order and another in the other.
PairOutcome = Literal["win", "loss", "tie", "split", "pending"]


class Preference(Record):
    """It lies with the run that started later, and `outcome` is that of this run's attempt."""

    kind: Literal["preference"] = "preference"
    rubric: str
    attempt: Hash
    other_run: RunId
    other_attempt: Hash
    outcome: PairOutcome
    by: Literal["judge", "person"]
    # As a judgment's.
    version: str
    reason: str
    # With this run's answer shown first, and then second. A score is 1 if the answer that was shown first won.
    rounds: list[Round] = []
    supersedes: list[Hash] = []
    author: str
    decided_at: str


class PreferenceCounts(Frozen):
    """Of the newer run's answers."""

    wins: int
    losses: int
    ties: int
    split: int
    pending: int
    # Each case counts once, and a tie or a split as a half. None while no pair is decided.
    win_rate: float | None = None
    interval: tuple[float, float] | None = None
