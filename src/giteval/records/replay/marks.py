"""What a run, an attempt and a revision say of a replay."""

from typing import Literal

from giteval.records.base import Frozen, Hash, RunId

# Why an attempt had nothing to be answered from.
Obstacle = Literal["cut", "masked", "not_kept", "unheard", "missing", "pruned", "erased", "old", "model"]


class ReplaySource(Frozen):
    """Marks a run whose requests are answered from another."""

    run: RunId
    # None for a run that was never judged.
    revision: Hash | None = None
    # In seconds.
    max_age: float
    # Attempt i is answered from attempt i plus this. Only `bisect` sets it, so that each probe gets new samples.
    offset: int = 0


class Times(Frozen):
    """What an attempt took, in seconds."""

    latency: float | None = None
    turns: list[float | None] = []
    timings: dict[str, float] | None = None
    # By the name of a step.
    steps: dict[str, float] = {}


class Replayed(Frozen):
    """Marks an attempt of which at least one request was answered from a recording."""

    requests: int
    # The runs that really asked for its first reply and for its last. Two attempts in one slot that agree on the
    # first began alike, and two that agree on the last had the same replies throughout.
    first_drawn_in: RunId
    last_drawn_in: RunId
    # When its oldest recorded reply was made.
    answered_at: str
    # The part of the attempt's cost and tokens that was not paid again.
    cost: float | None = None
    tokens: int | None = None
    # The part of its cost that was paid, or None if that is unknown.
    paid: float | None = None
    # With the recorded waits for its replies. Checks and limits on time read these.
    times: Times


class Divergence(Frozen):
    """How an attempt of a run that replays differed from its recording."""

    cause: Literal["request", "ending", "silent", "unseen"] | Obstacle
    # The first request that differs, from 1.
    request: int | None = None
    what: str | None = None
    # Lines that start with - or +.
    diff: list[str] = []
    # Whether it differs in nothing but a time or a random id.
    is_volatile: bool = False
    live_requests: int = 0


class ReplayCounts(Frozen):
    """Of the attempts that count in N."""

    whole: int
    live: int
    replayed_requests: int
    live_requests: int
    # None where it is unknown.
    spent: float | None = None
    saved: float | None = None
    saved_tokens: int | None = None
    oldest_reply: str | None = None
    # As `Spend.latency`, but of every attempt, with the recorded waits.
    latency: dict[str, float] = {}
    drawn_in: list[RunId] = []
