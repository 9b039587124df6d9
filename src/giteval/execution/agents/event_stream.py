"""Joins server-sent events into one reply. httpx-sse parses the stream, and this reads what the events mean."""

import time
from collections.abc import AsyncIterator

import httpx
from httpx_sse import EventSource

from giteval.execution.replies.reading import MAX_REPLY_BYTES, REPLY_KEYS, BadReplyError, too_large
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import first_given, items_of, json_in, path_keys, value_at
from giteval.runtime.llm.refusals import refusal_cause
from giteval.runtime.messages.chat import text_of

EVENT_STREAM = "text/event-stream"
_ENDINGS = ("done", "end", "close", "message_stop", "response.completed", "response.incomplete")
# Anthropic's streams and OpenAI's Responses streams open with these, and always send a closing event too.
_OPENINGS = ("message_start", "response.created")
_WITHOUT_TEXT = ("ping", "heartbeat", "start", "status", *_ENDINGS)
_ERRORS = ("error", "response.failed")
_BAD_REQUESTS = ("invalid_request_error", "context_length_exceeded")


class StreamedError(Exception):
    """The stream ended in an error event. `status` is the one that it names, or else a server error's."""

    def __init__(self, text: str, event: Json) -> None:
        super().__init__(text)
        places = [place for place in (value_at(event, ["error"]), event) if isinstance(place, dict)]
        codes = [str(place.get(key)) for place in places for key in ("status", "status_code", "code", "type")]
        named = (int(code) for code in codes if len(code) == 3 and code.isdecimal() and 400 <= int(code) < 600)
        self.status = next(named, 400 if set(codes) & set(_BAD_REQUESTS) else 500)


class _ChatChunks:
    """Collects the chunks of a chat completion, as OpenAI streams them."""

    def __init__(self) -> None:
        self.text: list[str] = []
        self.refusal: list[str] = []
        self.calls: list[dict[str, Json]] = []
        self.finish_reason: Json = None
        self._by_index: dict[str, dict[str, Json]] = {}

    def add(self, choice: dict[str, Json]) -> None:
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        if text := text_of(value_at(choice, ["delta", "content"]) or choice.get("text")):
            self.text.append(text)
        if refusal := text_of(value_at(choice, ["delta", "refusal"])):
            self.refusal.append(refusal)
        for piece in value_at(choice, ["delta", "tool_calls", "*"]) or ():
            index, call_id = as_text(value_at(piece, ["index"])), value_at(piece, ["id"])
            call = self._by_index.get(index)
            # Some servers give every call the same index.
            if call is None or (call_id and call["id"] and call_id != call["id"]):
                call = self._by_index[index] = {"id": call_id, "name": "", "arguments": []}
                self.calls.append(call)
            if (name := text_of(value_at(piece, ["function", "name"]))) != call["name"]:
                call["name"] += name
            if (arguments := value_at(piece, ["function", "arguments"])) is not None:
                call["arguments"].append(as_text(arguments))

    def reply(self) -> dict[str, Json]:
        reply: dict[str, Json] = {"answer": "".join(self.refusal or self.text)}
        if self.calls:
            reply["tool_calls"] = [{**call, "arguments": "".join(call["arguments"])} for call in self.calls]
        if cause := refusal_cause(self.finish_reason, "".join(self.refusal)):
            reply["refusal"] = cause
        return reply


class StreamedReply:
    """`paths` say where in an event each reply key is."""

    def __init__(self, paths: dict[str, str]) -> None:
        self._written = paths
        self._paths = {key: path_keys(paths.get(key, key)) for key in REPLY_KEYS}
        self._answer_path = self._paths.pop("answer")
        self._chat = _ChatChunks()
        self._pieces: list[str] = []
        self._plain: list[str] = []
        self._fields: dict[str, Json] = {}
        self._latest: dict[str, Json] = {}
        self._last_object = ""
        self._error: StreamedError | None = None
        self._is_chat = self._must_end = self._ended = self._drained = False
        self._began_at: dict[str, float] = {}

    @property
    def first_token_at(self) -> float | None:
        return self._began_at.get("structured" if self._last_object else "plain")

    async def read(self, response: httpx.Response) -> dict[str, Json]:
        is_framed = "content-length" in response.headers or "transfer-encoding" in response.headers
        limited = httpx.Response(200, headers={"content-type": EVENT_STREAM}, content=self._within_limit(response))
        limited.encoding = "utf-8-sig"
        async for event in EventSource(limited).aiter_sse():
            if event.data.strip() == "[DONE]":
                self._ended = True
                break
            value = json_in(event.data)
            if self._drained and not (is_framed and isinstance(value, dict)):
                raise ConnectionError("the stream was cut in the middle of an event")
            self._add(event.event, event.data, value)
        if self._error:
            raise self._error
        if self._must_end and not (self._ended or self._chat.finish_reason):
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
        kinds = (name, value_at(value, ["type"]), value_at(value, ["event"]))
        self._must_end |= any(kind in _OPENINGS for kind in kinds)
        self._ended |= any(kind in _ENDINGS for kind in kinds)
        failed = value_at(value, ["error"]) or value_at(value, ["choices", "0", "finish_reason"]) == "error"
        if failed or any(kind in _ERRORS for kind in kinds):
            self._error = StreamedError(data, value)
            return
        before = self._progress()
        if isinstance(value, dict) or (isinstance(value, list) and self._written):
            self._add_object(value)
            self._last_object = data if name not in _WITHOUT_TEXT else self._last_object
        elif data and name not in _WITHOUT_TEXT:
            if self._is_chat and data.startswith("{"):
                raise ConnectionError("the stream was cut in the middle of an event")
            self._plain.append(data)
            self._began_at.setdefault("plain", time.perf_counter())
        if self._progress() > before:
            self._began_at.setdefault("structured", time.perf_counter())
            # The answer went on after an error event, so the service has recovered.
            self._error = None

    def _progress(self) -> int:
        return len(self._pieces) + len(self._chat.text) + len(self._chat.refusal) + len(self._chat.calls)

    def _add_object(self, event: Json) -> None:
        for choice in value_at(event, ["choices", "*"]) or ():
            if isinstance(choice, dict) and not choice.get("index") and choice.keys() & {"delta", "finish_reason"}:
                self._is_chat = self._must_end = True
                self._chat.add(choice)
        if (piece := value_at(event, self._answer_path)) is not None:
            self._fields["answer"] = ""
            self._pieces += filter(None, [text_of(piece) if isinstance(piece, list) else as_text(piece)])
        for key, path in self._paths.items():
            if (value := value_at(event, path)) is None:
                continue
            if key in ("tool_calls", "tools"):
                self._fields.setdefault(key, []).extend(items_of(value))
            elif not (isinstance(value, list) and isinstance(before := self._latest.get(key), list)):
                self._fields[key] = list(value) if isinstance(value, list) else value
            else:
                # A list may come in parts, or again and again as it grows.
                self._fields[key] += value[len(before) :] if value[: len(before)] == before else value
            self._latest[key] = value

    def _reply(self) -> dict[str, Json]:
        reply = self._fields | (self._chat.reply() if self._is_chat else {})
        if self._pieces:
            return reply | {"answer": "".join(self._pieces)}
        if self._plain and not self._last_object and "answer" not in self._written:
            quoted = [json_in(piece) for piece in self._plain]
            is_json = all(isinstance(piece, str) for piece in quoted)
            return reply | {"answer": "".join(quoted if is_json else self._plain)}
        if first_given(reply, "answer", "tool_calls", "messages") is not None:
            return reply
        if not (self._last_object or self._plain or self._ended):
            raise ConnectionError("the stream was cut before its first event")
        path = self._written.get("answer", "answer")
        last = self._last_object or "".join(self._plain[-1:])
        raise BadReplyError(f"no event has anything at `{path}`; map it with `reply: {{answer: PATH}}`: {last}")
