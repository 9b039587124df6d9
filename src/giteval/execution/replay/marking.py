"""Marks an attempt with what was replayed of it, and with where it parted from its recording."""

import math
from dataclasses import dataclass

from giteval.execution.replay.differences import Difference, Sent, difference, short_diff, title
from giteval.execution.replay.markers import Concealer, with_plain_masks
from giteval.execution.replay.player import Tape
from giteval.execution.replay.requests import parts_of
from giteval.execution.wire.heard import HeardCall
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.records.replay.marks import Divergence, Obstacle, Replayed, Times
from giteval.records.replay.traffic import Party, Traffic
from giteval.records.runs import Attempt, Trace
from giteval.runtime.masking.secrets import Masker

# Attempts that wait for no model wait for one another instead, so an agent's own code seems this much slower.
_SLACK_SECONDS = 0.25
_SENT_AGAIN = (
    "A request to {} was sent again, since its reply could not be recorded. It held a masked value that no request "
    "had, was no text or was not read to its end, or the fixture uses that service too."
)
_ENDINGS = {"answer": "the answer", "tool_calls": "a tool call", "world": "the world"}


@dataclass(frozen=True)
class SourceAttempt:
    """The attempt that another is answered from."""

    attempt: Attempt
    traffic: Traffic


def marks_of(
    attempt: Attempt, trace: Trace | None, tape: Tape, source: SourceAttempt | Obstacle, masker: Masker
) -> dict[str, Json]:
    """The fields that change. `attempt` is masked already."""
    calls = tape.by_party
    live = [(call, party) for call, party in calls if not call.recorded]
    if isinstance(source, str):
        is_silent = source == "missing" and not (calls or tape.lacks_calls)
        return {"divergence": Divergence(cause="silent" if is_silent else source, live_requests=len(live))}
    divergence: Divergence | None
    answered = [(call, party) for call, party in calls if call.canned]
    # A framework may tell of a call to a local model, or of one over gRPC.
    asked = sum(step.kind == "model" and not step.error for step in trace.steps) if trace else 0
    has_unseen = tape.lacks_calls or asked > sum(party == "model" for _, party in calls)
    is_whole = bool(answered) and not (live or has_unseen)
    if (live or (tape.unused and not has_unseen)) and not tape.lacks_calls:
        found = _first_difference(live[0] if live else None, tape, source, masker, attempt.started_at)
        number = (calls.index(live[0]) if live else len(calls)) + 1
        divergence = Divergence(cause="request", request=number, live_requests=len(live), **vars(found))
    elif is_whole:
        divergence = _other_ending(source.attempt, attempt)
    else:
        divergence = Divergence(cause="unseen", live_requests=len(live))
    if not answered:
        return {"divergence": divergence}
    first, last = source.attempt.drawn_in
    cost, tokens = _saved(attempt, trace, None if is_whole else sum(party == "model" for _, party in answered))
    replayed = Replayed(
        requests=len(answered),
        first_drawn_in=first,
        last_drawn_in=last if is_whole else attempt.run,
        answered_at=min(call.recorded.answered_at for call, _ in answered if call.recorded),
        cost=cost,
        tokens=tokens,
        paid=_cost_of_tools(trace) if is_whole and cost is None else _rest(attempt.cost, cost),
        times=_times(attempt, source.attempt if is_whole else None, [c for c, party in answered if party != "user"]),
    )
    hosts = dict.fromkeys(call.host for call, _ in calls if call.recorded and not call.canned)
    notes = [*(attempt.notes or ()), *(masker.text(_SENT_AGAIN.format(host)) for host in hosts)]
    return {"replayed": replayed, "divergence": divergence, "notes": notes or None}


def _first_difference(
    first: tuple[HeardCall, Party] | None, tape: Tape, source: SourceAttempt, masker: Masker, started_at: str
) -> Difference:
    traffic = source.traffic
    unused = [
        Sent(request.party, list(map(with_plain_masks, traffic.parts_of(request))), request.answered_at)
        for request in map(traffic.requests.__getitem__, tape.unused)
    ]
    if first is None:
        return Difference(f"{title(unused[0])} is no longer sent")
    concealer = Concealer(masker)
    try:
        new = Sent(first[1], [with_plain_masks(concealer.request(part)) for part in parts_of(*first)], started_at)
    except (ValueError, RecursionError):
        return Difference("a request cannot be compared, as one whose body is streamed cannot")
    alike = [old for old in unused if old.party == new.party]
    if not alike:
        return Difference(f"{title(new)} is new")
    # Of requests that were made at once, any may be the one that changed.
    return difference(max(alike, key=lambda old: _likeness(old, new)), new)


def _likeness(old: Sent, new: Sent) -> tuple[int, int]:
    return -abs(len(old.parts) - len(new.parts)), len(set(old.parts) & set(new.parts))


def _other_ending(old: Attempt, new: Attempt) -> Divergence | None:
    was, now = (side.error and side.error.type for side in (old, new))
    if was != now:
        what, sides = "an error", [str(side.error or side.answer) for side in (old, new)]
    else:
        before, after = (side.model_dump(include=set(_ENDINGS)) for side in (old, new))
        if not (name := next((name for name in _ENDINGS if before[name] != after[name]), None)):
            return None
        what, sides = _ENDINGS[name], [as_text(before[name]), as_text(after[name])]
    change = "changed" if was == now else "is new" if now else "is gone"
    return Divergence(cause="ending", what=f"{what} {change}", diff=short_diff(*sides))


def _rest(whole: float | None, part: float | None) -> float | None:
    return None if whole is None or part is None else max(0.0, whole - part)


def _cost_of_tools(trace: Trace | None) -> float:
    """A step other than a model's costs something only if the agent says so."""
    return math.fsum(step.cost or 0 for step in (trace.steps if trace else ()) if step.kind != "model")


def _saved(attempt: Attempt, trace: Trace | None, calls: int | None) -> tuple[float | None, int | None]:
    """`calls` is how many calls to a model were replayed, or None for all of the attempt."""
    steps = trace.steps if trace else []
    replayed = [step for step in steps if (step.details or {}).get("replayed")]
    if calls is None:
        # The agent may report a sum of its own. Only what its tools cost was paid again.
        return _rest(attempt.cost, _cost_of_tools(trace)), attempt.usage.total_tokens if attempt.usage else None
    if len(replayed) < calls:
        return None, None
    costs, usages = [step.cost for step in replayed], [step.usage for step in replayed]
    return (
        None if None in costs else math.fsum(filter(None, costs)),
        None if None in usages else sum(usage.total_tokens for usage in usages if usage),
    )


def _times(attempt: Attempt, twin: Attempt | None, answered: list[HeardCall]) -> Times:
    """Its own time and the recorded waits. If it is no slower than its twin, that one's times stand."""

    def with_waits(own: float | None, turn: int | None) -> float | None:
        waits = (call.recorded.seconds for call in answered if call.recorded and turn in (None, call.turn))
        return None if own is None else round(own + math.fsum(waits), 6)

    latency = with_waits(attempt.latency, None)
    if twin and latency is not None and latency <= (twin.times.latency or -math.inf) + _SLACK_SECONDS:
        return twin.times
    turns = [with_waits(turn.latency, number) for number, turn in enumerate(attempt.turns or ())]
    return Times(latency=latency, turns=turns)
