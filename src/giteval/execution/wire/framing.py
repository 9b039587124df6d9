"""A reply's bytes as events, each with its name and its text, and back."""

import base64
import struct
from collections.abc import Iterator
from importlib import import_module
from zlib import crc32

from giteval.execution.wire.heard import HeardCall
from giteval.records.encoding.codec import as_text
from giteval.records.replay.traffic import Framing
from giteval.runtime.json_paths import json_in

NamedEvent = tuple[str, str]
# What an event with no name of its own goes by.
_UNNAMED = "message"


def events_of(call: HeardCall) -> tuple[Framing, Iterator[NamedEvent]]:
    data = bytes(call.received)
    if "amazon.eventstream" in call.headers.get("content-type", ""):
        return "aws", _from_aws(data)
    if (whole := json_in(data)) is None:
        return "events", _server_sent(data)
    if isinstance(whole, list):
        # Unless it is asked for events, Gemini streams one JSON list.
        return "list", (("", as_text(item)) for item in whole)
    return "plain", iter([("", data.decode())])


def framed(framing: Framing, events: list[NamedEvent]) -> bytes:
    if framing == "aws":
        return b"".join(_for_aws(*event) for event in events)
    if framing == "events":
        return "".join(_as_server_sent(*event) for event in events).encode()
    texts = ",\r\n".join(text for _, text in events)
    return (f"[{texts}]" if framing == "list" else texts).encode()


def _server_sent(data: bytes) -> Iterator[NamedEvent]:
    import httpx
    from httpx_sse import EventSource

    response = httpx.Response(200, headers={"content-type": "text/event-stream"}, content=data + b"\n\n")
    return ((event.event, event.data) for event in EventSource(response).iter_sse())


def _as_server_sent(name: str, text: str) -> str:
    return f"event: {name}\n" * (name != _UNNAMED) + "".join(f"data: {line}\n" for line in text.split("\n")) + "\n"


def _from_aws(data: bytes) -> Iterator[NamedEvent]:
    """Every client that is sent this framing has botocore to read it with."""
    framing = import_module("botocore.eventstream")
    frames = framing.EventStreamBuffer()
    # In parts, since it copies what is left after each frame.
    for at in range(0, len(data), 2**14):
        frames.add_data(data[at : at + 2**14])
        try:
            for frame in frames:
                name, text = frame.headers.get(":event-type", ""), frame.payload.decode()
                if failed := frame.headers.get(":exception-type") or frame.headers.get(":error-code"):
                    text = as_text({"error": {"type": failed, "message": text}})
                yield name, base64.b64decode(json_in(text)["bytes"]).decode() if name == "chunk" else text
        except framing.ParserError as error:
            raise ValueError(str(error)) from None


def _for_aws(name: str, text: str) -> bytes:
    """botocore can only read it."""
    payload = (as_text({"bytes": base64.b64encode(text.encode()).decode()}) if name == "chunk" else text).encode()
    named = {b":message-type": b"event", b":event-type": name.encode(), b":content-type": b"application/json"}
    # 7 is the type of a string.
    headers = b"".join(bytes([len(key)]) + key + struct.pack(">BH", 7, len(v)) + v for key, v in named.items())
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", crc32(prelude)) + headers + payload
    return message + struct.pack(">I", crc32(message))
