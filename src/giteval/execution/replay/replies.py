"""Takes a reply apart, so that its text can be masked as a whole, and puts it together again as it came."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from giteval.execution.replay.requests import compact
from giteval.execution.wire.framing import events_of, framed
from giteval.execution.wire.heard import CannedReply, HeardCall
from giteval.records.base import Json
from giteval.records.replay.traffic import Party, RecordedReply
from giteval.runtime.json_paths import json_in

# The keys under which a stream sends its text in pieces.
_PIECES = {"content", "text", "delta", "refusal", "arguments", "partial_json", "input"}
_PIECES |= {"thinking", "reasoning", "reasoning_content", "summary"}
_PIECES_OUTSIDE_A_DELTA = (("parts", "text"), ("choices", "text"), ("partialArgs", "stringValue"))
_INDEXES = ("index", "item_id", "output_index", "content_index", "summary_index", "contentBlockIndex")
# Random filler, which hides the length of a piece from a listener.
_PADDING = ("obfuscation", "p")
_COUNTER = "sequence_number"
_OF_A_MODEL = ("content-type", "location")
_OF_THE_CONNECTION = re.compile(
    r"content-(?:length|encoding)|transfer-encoding|connection|keep-alive|date|server|set-cookie"
)
# No mask reaches into sound, a picture, or the tokens that a reply is spelt in a second time.
_MEDIA = re.compile(r'"(?:audio|inlineData)":\{|"type":"(?:image_generation_call|response\.(?:output_)?audio)')
SPELT_AGAIN = re.compile(r'"logprobs(?:Result)?":(?:\{(?!"content":null)|\[\{)')

_Place = tuple[dict[str, Json], str, tuple[Json, ...]]


def _is_piece(path: tuple[Json, ...], key: str) -> bool:
    return (key in _PIECES and "delta" in (*path, key)) or (path[-1], key) in _PIECES_OUTSIDE_A_DELTA


def _pieces(value: Json, path: tuple[Json, ...]) -> Iterator[_Place]:
    """Each with the object and the key that hold it, and what tells its text from the reply's other texts."""
    if isinstance(value, list):
        for item in value:
            yield from _pieces(item, path)
    elif isinstance(value, dict):
        here = (*path, *(str(value[key]) for key in _INDEXES if key in value))
        for key, item in value.items():
            if not isinstance(item, str):
                yield from _pieces(item, (*here, key))
            elif _is_piece(path, key):
                yield value, key, (*here, key)


def _of_event(name: str, data: Json) -> list[_Place]:
    return list(_pieces(data, (name, str(data.get("type"))))) if isinstance(data, dict) else []


def taken_apart(call: HeardCall, party: Party) -> RecordedReply:
    """It is not masked yet. Raises `ValueError` for one that cannot be kept."""
    if call.status is None or call.is_too_large or not (call.is_whole or json_in(bytes(call.received)) is not None):
        raise ValueError("it was not read to its end")
    if party == "service":
        if "event-stream" in call.headers.get("content-type", "") and len(list(events_of(call)[1])) > 1:
            raise ValueError("it may send a value in pieces")
        headers = {name: value for name, value in call.headers.items() if not _OF_THE_CONNECTION.fullmatch(name)}
        return RecordedReply(status=call.status, headers=headers, reply=[call.received.decode()])
    headers = {name: call.headers[name] for name in _OF_A_MODEL if name in call.headers}
    if call.status >= 300:
        return RecordedReply(status=call.status, headers=headers, reply=[call.received.decode()])
    framing, events = events_of(call)
    if framing != "plain" and not call.models:
        raise ValueError("its stream is of a protocol that is not read")
    shapes: dict[str, int] = {}
    texts: dict[tuple[Json, ...], list[str]] = {}
    order = []
    for name, text in events:
        data: Json = text
        with suppress(ValueError):
            data = parsed if isinstance(parsed := json.loads(text), dict) else text
        if isinstance(data, dict) and framing != "plain":
            data = {key: 0 if key == _COUNTER else value for key, value in data.items() if key not in _PADDING}
        lengths = []
        for holder, key, channel in _of_event(name, data):
            texts.setdefault(channel, []).append(holder[key])
            lengths.append(len(holder[key]))
            holder[key] = ""
        order.append(":".join(map(str, [shapes.setdefault(compact([name, data]), len(shapes)), *lengths])))
    if any(map(_MEDIA.search, shapes)):
        raise ValueError("it holds sound or a picture")
    joined = ["".join(pieces) for pieces in texts.values()]
    return RecordedReply(
        status=call.status,
        headers=headers,
        framing=framing,
        reply=list(shapes),
        text=joined or None,
        order=" ".join(order),
    )


def put_together(reply: RecordedReply) -> CannedReply:
    if reply.order is None:
        return CannedReply(reply.status, reply.headers, "".join(reply.reply).encode())
    events = []
    channels: dict[tuple[Json, ...], list[tuple[dict[str, Json], str, int]]] = {}
    for number, entry in enumerate(reply.order.split()):
        shape, *lengths = map(int, entry.split(":"))
        name, data = json.loads(reply.reply[shape])
        if isinstance(data, dict) and _COUNTER in data and reply.framing != "plain":
            data[_COUNTER] = number
        for (holder, key, channel), length in zip(_of_event(name, data), lengths, strict=True):
            channels.setdefault(channel, []).append((holder, key, length))
        events.append((name, data))
    for text, places in zip(reply.text or (), channels.values(), strict=True):
        at = 0
        for holder, key, length in places:
            holder[key], at = text[at : at + length], at + length
        # A literal of `redact` may now be spelt at another length.
        holder[key] += text[at:]
    written = [(name, data if isinstance(data, str) else compact(data)) for name, data in events]
    return CannedReply(reply.status, reply.headers, framed(reply.framing, written))
