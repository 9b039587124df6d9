"""Joins an HTTP agent's server-sent events into one reply: by their protocol, or else by the suite's paths."""

import time
from collections.abc import AsyncIterator

import httpx
from httpx_sse import EventSource

from giteval.execution.protocols.events import WITHOUT_TEXT, EventReader
from giteval.execution.replies.reading import MAX_REPLY_BYTES, REPLY_KEYS, BadReplyError, too_large
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import first_given, items_of, json_in, path_keys, value_at
from giteval.runtime.messages.chat import text_of
from giteval.runtime.messages.transcripts import transcript_of

EVENT_STREAM = "text/event-stream"


class StreamedReply:
    """`paths` say where in an event each reply key is, and `others` what else is wanted of the events."""

    def __init__(self, paths: dict[str, str], others: dict[str, list[str]]) -> None:
        self._written = paths
        self._paths = {key: path_keys(paths.get(key, key)) for key in REPLY_KEYS}
        self._answer_path = self._paths.pop("answer")
        self._others = others
        self._events = EventReader()
        # The answer by its path: in events that a protocol leaves open, and in those of no known protocol.
        self._chosen: list[str] = []
        self._pieces: list[str] = []
        self._plain: list[str] = []
        self._fields: dict[str, Json] = {}
        self._latest: dict[str, Json] = {}
        self._last_object = ""
        self._drained = False
        self._began_at: dict[str, float] = {}
        self.found: dict[str, Json] = {}
        # What the stream held that may have been a call.
        self.unread: list[str] = []

    @property
    def first_token_at(self) -> float | None:
        return self._began_at.get("structured" if self._last_object else "plain")

    async def read(self, response: httpx.Response) -> dict[str, Json]:
        is_framed = "content-length" in response.headers or "transfer-encoding" in response.headers
        limited = httpx.Response(200, headers={"content-type": EVENT_STREAM}, content=self._within_limit(response))
        limited.encoding = "utf-8-sig"
        async for event in EventSource(limited).aiter_sse():
            if event.data.strip() == "[DONE]":
                self._events.was_closed = True
                break
            value = json_in(event.data)
            if self._drained and not (is_framed and isinstance(value, dict)):
                raise ConnectionError("the stream was cut in the middle of an event")
            self._add(event.event, event.data, value)
        if self._events.error:
            raise self._events.error
        if self._events.dialect and self._events.dialect.has_begun and not self._events.has_ended:
            raise ConnectionError("the stream was cut before its last event")
        return self._reply()

    async def _within_limit(self, response: httpx.Response) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in response.aiter_bytes():
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                raise too_large()
            yield chunk
        # Brings out an event that no blank line closed, which would otherwise be dropped in silence.
        self._drained = True
        yield b"\n\n"

    def _add(self, name: str, data: str, value: Json) -> None:
        before, error, unread = self._progress(), self._events.error, len(self._events.unread)
        kind = self._events.add(name, data, value)
        if self._events.error not in (None, error):
            return
        dialect = self._events.dialect
        if isinstance(value, dict) or (isinstance(value, list) and self._written):
            is_open = kind and dialect and dialect.open_events and dialect.open_events.fullmatch(kind)
            if self._add_object(value, self._chosen if is_open else [] if kind else self._pieces):
                # The suite's paths, or the reply's own keys, say what this event is.
                del self._events.unread[unread:]
            self._last_object = data if name not in WITHOUT_TEXT else self._last_object
        elif data and name not in WITHOUT_TEXT:
            if dialect and data.startswith("{"):
                raise ConnectionError("the stream was cut in the middle of an event")
            self._plain.append(data)
            self._began_at.setdefault("plain", time.perf_counter())
        if self._progress() > before:
            self._began_at.setdefault("structured", time.perf_counter())
            # The answer went on after an error event, so the service has recovered.
            self._events.error = None

    def _progress(self) -> int:
        return len(self._chosen) + len(self._pieces) + (self._events.dialect.pieces if self._events.dialect else 0)

    def _add_object(self, event: Json, pieces: list[str]) -> bool:
        """Whether it held any key of a reply."""
        self.found |= {name: value for name, path in self._others.items() if (value := value_at(event, path))}
        if (piece := value_at(event, self._answer_path)) is not None:
            self._fields["answer"] = ""
            pieces += filter(None, [text_of(piece) if isinstance(piece, list) else as_text(piece)])
        held = {key: value for key, path in self._paths.items() if (value := value_at(event, path)) is not None}
        for key, value in held.items():
            if key in ("tool_calls", "tools"):
                self._fields.setdefault(key, []).extend(items_of(value))
            elif not (isinstance(value, list) and isinstance(before := self._latest.get(key), list)):
                self._fields[key] = list(value) if isinstance(value, list) else value
            else:
                # A list may come in parts, or again and again as it grows.
                self._fields[key] += value[len(before) :] if value[: len(before)] == before else value
            self._latest[key] = value
        return bool(held) or (piece is not None and pieces is self._pieces and not self._has_own_text())

    def _has_own_text(self) -> bool:
        return bool(self._events.dialect and self._events.dialect.pieces)

    def _by_protocol(self) -> dict[str, Json]:
        if (dialect := self._events.dialect) is None:
            return {}
        messages = dialect.messages()
        transcript = transcript_of(messages)
        self.unread = self._events.unread + transcript.unread
        reply: dict[str, Json] = {"usage": dialect.usage, "refusal": dialect.refusal}
        if transcript.calls or (dialect.tells_every_call and not self._fields.keys() & {"tool_calls", "tools"}):
            reply["tool_calls"] = transcript.made
        text = "".join(message.text for message in messages if message.role == "assistant")
        if text or transcript.calls or dialect.finish_reason:
            reply["answer"] = text
        return {key: value for key, value in reply.items() if value is not None}

    def _reply(self) -> dict[str, Json]:
        reply = self._fields | self._by_protocol()
        reply |= {key: self._fields[key] for key in self._written.keys() & self._fields.keys() - {"answer"}}
        if pieces := self._chosen or (None if reply.get("answer") else self._pieces):
            return reply | {"answer": "".join(pieces)}
        if self._plain and not self._last_object and "answer" not in self._written:
            quoted = [json_in(piece) for piece in self._plain]
            is_json = all(isinstance(piece, str) for piece in quoted)
            return reply | {"answer": "".join(quoted if is_json else self._plain)}
        if first_given(reply, "answer", "tool_calls", "messages") is not None:
            return {"answer": "", **reply} if self._events.dialect else reply
        if not (self._last_object or self._plain or self._events.has_ended):
            raise ConnectionError("the stream was cut before its first event")
        path = self._written.get("answer", "answer")
        last = self._last_object or "".join(self._plain[-1:])
        raise BadReplyError(f"no event has anything at `{path}`; map it with `reply: {{answer: PATH}}`: {last}")
