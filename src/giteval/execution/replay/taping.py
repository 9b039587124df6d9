"""Makes an attempt's recording of its requests, masked."""

from collections.abc import Iterator
from contextlib import suppress

from giteval.execution.replay.markers import Concealer, UnrestorableError
from giteval.execution.replay.player import Tape
from giteval.execution.replay.replies import SPELT_AGAIN, taken_apart
from giteval.execution.replay.requests import compact, parts_of
from giteval.execution.wire.heard import HeardCall
from giteval.execution.wire.outages import got_no_answer
from giteval.records.replay.traffic import Party, RecordedReply, RecordedRequest, Traffic, Unrecorded
from giteval.runtime.masking.secrets import Masker

MAX_TRAFFIC_CHARACTERS = 8_000_000
# A header that needs a mask is left out, but a client cannot do without these.
_FOLLOWED = {"location", "link"}


def taped(tape: Tape, masker: Masker, started_at: str) -> Traffic | Unrecorded | None:
    """None for an attempt that sent nothing."""
    if tape.lacks_calls:
        return "cut"
    # A try that failed is left out, so that a replay neither fails nor waits as it did.
    calls = [(call, party) for call, party in tape.by_party if not got_no_answer(call, party)]
    if not calls:
        return None
    concealer = Concealer(masker)
    positions: dict[str, int] = {}
    parts: list[str] = []
    requests = []
    try:
        for (call, party), (seconds, at_once) in zip(calls, _waits([call for call, _ in calls]), strict=True):
            for part in (sent := parts_of(call, party)):
                if part not in positions:
                    positions[part] = len(parts)
                    parts.append(concealer.request(part))
            was = call.recorded if call.canned else None
            request = RecordedRequest(
                party=party,
                sent=" ".join(str(positions[part]) for part in sent),
                reply=None if party == "service" and tape.has_world_in_service else _reply(call, party, concealer),
                answered_at=was.answered_at if was else started_at,
                seconds=was.seconds if was else seconds,
                at_once=call.recorded.at_once if call.recorded else at_once,
                models=call.models and (masker.text(call.models[0]), masker.text(call.models[1])),
            )
            requests.append(request)
    except UnrestorableError:
        return "masked"
    except (ValueError, RecursionError):
        return "cut"
    replies = (text for one in requests if one.reply for text in (*one.reply.reply, *(one.reply.text or ())))
    is_too_large = sum(map(len, [*parts, *replies])) > MAX_TRAFFIC_CHARACTERS
    return "cut" if is_too_large else Traffic(parts=parts, requests=requests)


def _waits(calls: list[HeardCall]) -> Iterator[tuple[float, bool]]:
    """For each call, the time that it added, and whether another was under way."""
    busy_until = 0.0
    for position, call in enumerate(calls):
        ended = call.ended or call.began
        at_once = call.began < busy_until or any(later.began < ended for later in calls[position + 1 : position + 2])
        yield round(max(0.0, ended - max(call.began, busy_until)), 4), at_once
        busy_until = max(busy_until, ended)


def _reply(call: HeardCall, party: Party, concealer: Concealer) -> RecordedReply | None:
    """A service can be asked again by itself. Another reply of a model would make it another attempt."""
    try:
        plain = taken_apart(call, party)
        texts = {name: list(map(concealer.reply, getattr(plain, name) or ())) or None for name in ("reply", "text")}
        headers = {name: value for name, value in plain.headers.items() if _needs_no_mask(name, value, concealer)}
        is_masked = (texts["reply"], texts["text"]) != (plain.reply, plain.text)
        if (is_masked and any(map(SPELT_AGAIN.search, plain.reply))) or (plain.headers.keys() - headers) & _FOLLOWED:
            raise UnrestorableError
    except ValueError:
        if party == "service":
            return None
        raise
    return plain.model_copy(update={**texts, "headers": headers})


def _needs_no_mask(name: str, value: str, concealer: Concealer) -> bool:
    with suppress(ValueError):
        return (written := compact({"headers": {name: value}})) == concealer.reply(written)
    return False
