"""`otlp_port`: receives an HTTP agent's spans on loopback, as OTLP over HTTP, and sorts them by attempt."""

import asyncio
import base64
import socket
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar
from weakref import WeakValueDictionary

import orjson
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from werkzeug.wrappers import Request, Response

from giteval.execution.replies.reading import MAX_REPLY_BYTES
from giteval.execution.session import MAX_STEPS, Recording
from giteval.execution.traces.span_formats import Span, read_spans, written_spans
from giteval.execution.wire.loopback import HOST, LoopbackServer
from giteval.records.base import Json

# Exporters send their batches every five seconds, unless they are told otherwise.
WAIT_SECONDS = 7.0
_MAX_EXPORT_BYTES = 4 * MAX_REPLY_BYTES
_NONE_CAME = (
    "No span reached `otlp_port` within {:.0f} s of a reply, so the tool calls are unknown. "
    "Have the service continue the request's `traceparent`, and export OTLP over HTTP to {}."
)
_SOME_MISSING = "Some of the service's spans did not reach `otlp_port` in time, so the trace is partial."


@dataclass
class Inbox:
    """The spans of one request to the service."""

    # The span that the service's own continue from.
    caller: str
    written: list[Json] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    last_arrival: float = 0.0
    is_damaged: bool = False

    @property
    def has_orphans(self) -> bool:
        known = {self.caller, None, *(span.id for span in self.spans)}
        return any(span.parent not in known for span in self.spans)

    def is_whole(self, replied: float) -> bool:
        """A span that holds the others ends last. Without one, a batch from after the reply has them all."""
        tops = [span for span in self.spans if span.parent in (self.caller, None)]
        is_held = any(span.is_server or span.kind == "node" for span in tops)
        return bool(tops) and not self.has_orphans and (is_held or self.last_arrival > replied + 0.05)


def _export(request: Request) -> Json:
    request.max_content_length = _MAX_EXPORT_BYTES
    data = request.get_data()
    if request.content_encoding in ("gzip", "deflate"):
        data = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, _MAX_EXPORT_BYTES)
    if "json" in request.mimetype:
        return orjson.loads(data)
    export = MessageToDict(ExportTraceServiceRequest.FromString(data))
    for span in written_spans(export):
        # OTLP's own JSON has these in hex.
        span |= {key: base64.b64decode(span[key]).hex() for key in span.keys() & {"traceId", "spanId", "parentSpanId"}}
    return export


class SpanReceiver:
    """The variants of a matrix share the one of their port."""

    _by_port: ClassVar[WeakValueDictionary[int, "SpanReceiver"]] = WeakValueDictionary()

    @classmethod
    def at(cls, port: int) -> "SpanReceiver":
        """Raises `OSError` if the port is taken, so that this is known before the run."""
        socket.create_server((HOST, port)).close()
        return cls._by_port.setdefault(port, cls(port))

    def __init__(self, port: int) -> None:
        self._port = port
        self._inboxes: dict[str, Inbox] = {}
        self._users = 0

    def open(self) -> None:
        if not self._users:
            self._server = LoopbackServer(self._receive, self._port)
        self._users += 1

    def close(self) -> None:
        self._users -= 1
        if not self._users:
            self._server.close()

    def _receive(self, request: Request) -> Response:
        # A service that is given one endpoint sends its metrics and logs there too.
        if request.method == "POST" and not request.path.endswith(("/metrics", "/logs")):
            try:
                pairs = [(written, *read_spans(written)) for written in written_spans(_export(request))]
            except (ValueError, DecodeError, zlib.error):
                for inbox in list(self._inboxes.values()):
                    inbox.is_damaged = True
                return Response("This is not an OTLP export of spans.", 400)
            self._deliver(pairs)
        is_json = "json" in request.mimetype
        return Response(b"{}" if is_json else b"", mimetype="application/json" if is_json else "application/x-protobuf")

    def _deliver(self, pairs: list[tuple[Json, ...]]) -> None:
        batches: dict[str, list[tuple[Json, ...]]] = {}
        for pair in pairs:
            batches.setdefault(pair[1].trace or "", []).append(pair)
        for trace, batch in batches.items():
            if inbox := self._inboxes.get(trace):
                inbox.is_damaged |= len(inbox.spans) > 10 * MAX_STEPS
                if not inbox.is_damaged:
                    # In one go, so that a top span is never seen without the rest of its batch.
                    inbox.written += [written for written, _ in batch]
                    inbox.spans += [span for _, span in batch]
                    inbox.last_arrival = time.perf_counter()

    @contextmanager
    def expecting(self, trace: str, caller: str) -> Iterator[Inbox]:
        inbox = self._inboxes[trace] = Inbox(caller)
        try:
            yield inbox
        finally:
            del self._inboxes[trace]

    async def collect(self, inbox: Inbox, recording: Recording) -> None:
        """Waits for the spans of a request that has been answered, but never up to the attempt's deadline."""
        replied = time.perf_counter()
        until = min(replied + WAIT_SECONDS, recording.began + 0.9 * recording.config.timeout)
        while not inbox.is_whole(replied) and time.perf_counter() < until:
            await asyncio.sleep(0.01)
        recording.spans += inbox.written
        if not inbox.spans:
            recording.note_unseen_call(_NONE_CAME.format(max(0, until - replied), f"{self._server.url}/v1/traces"))
        elif inbox.is_damaged or inbox.has_orphans or not (inbox.is_whole(replied) or until >= replied + WAIT_SECONDS):
            recording.note_unseen_call(_SOME_MISSING)
