"""`http: URL`: one request for each attempt, or for each turn."""

import os
import re
import time
from contextlib import aclosing
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx
import orjson
from jinja2 import TemplateError

from giteval.errors import nearest
from giteval.execution.agents.base import Adapter, AgentError
from giteval.execution.agents.event_stream import EVENT_STREAM, StreamedReply
from giteval.execution.agents.http_session import CARRIED_BY_DEFAULT, ServiceSession
from giteval.execution.attachments import AttachedFiles
from giteval.execution.protocols.events import StreamedError
from giteval.execution.replies.reading import MAX_REPLY_BYTES, REPLY_KEYS, BadReplyError, too_large, unknown_calls
from giteval.execution.results import FailedCallError
from giteval.execution.session import Recording, RunConfig, Session, recording_of
from giteval.records.base import Input, Json
from giteval.records.definitions import Agent
from giteval.records.encoding.codec import as_text
from giteval.records.runs import Failure
from giteval.runtime.background import on_loop
from giteval.runtime.json_paths import json_in, path_keys, value_at
from giteval.runtime.llm.failures import http_failure, is_outage
from giteval.runtime.llm.refusals import refusal_cause
from giteval.runtime.messages.chat import as_messages
from giteval.runtime.messages.transcripts import calls_unknown
from giteval.runtime.templating import evaluate, template

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LONE_EXPRESSION = re.compile(r"\{\{((?:(?!\}\}).)+)\}\}")
_CHAT_CONTENT = ["choices", "0", "message", "content"]
_OWN_VARIABLES = ("input", "messages", "session_id", "models", "params")


def _from_environment(text: str) -> str:
    if unset := [name for name in _VARIABLE.findall(text) if not os.environ.get(name)]:
        raise AgentError(f"the environment variable {unset[0]} is not set. Export it.")
    return _VARIABLE.sub(lambda match: os.environ[match[1]].strip(), text)


def _fill(value: Json, variables: dict[str, object]) -> Json:
    """The body is built as data, so no input can break out of its string."""
    if isinstance(value, dict):
        return {key: _fill(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    lone = _LONE_EXPRESSION.fullmatch(value.strip())
    return evaluate(lone[1], variables) if lone else template(value).render(variables)


def _beside_content(reply: Json, path: list[str]) -> dict[str, Json]:
    """For a service that answers as OpenAI's chat does, where a refusal and tool calls stand beside the content."""
    if path[-2:] != ["message", "content"]:
        return {}
    said = value_at(reply, [*path[:-1], "refusal"])
    cause = refusal_cause(value_at(reply, [*path[:-2], "finish_reason"]), said)
    # They go into a list of their own, since one message asked for them all.
    calls = value_at(reply, [*path[:-1], "tool_calls"])
    found = {key: value for key, value in (("refusal", cause), ("tool_calls", calls and [calls])) if value}
    return {"answer": said or value_at(reply, path) or "", **found} if found else {}


def _is_null(reply: Json, path: list[str]) -> bool:
    """Whether the path leads to an explicit null, and not to a missing key."""
    holder = value_at(reply, path[:-1])
    return bool(path) and isinstance(holder, dict) and path[-1] in holder and holder[path[-1]] is None


class HttpAgent(Adapter):
    is_async = True

    def __init__(self, agent: Agent, config: RunConfig) -> None:
        super().__init__(agent, config)
        spec = agent.settings["http"]
        self._method = spec.get("method", "POST")
        self._request = spec.get("request")
        self._written_url = spec["url"]
        self._url = _from_environment(spec["url"])
        self._headers = {name: _from_environment(value) for name, value in spec.get("headers", {}).items()}
        self._reply: dict[str, str] = spec.get("reply", {})
        try:
            url = httpx.Request(self._method, self._url, headers=self._headers).url
        except (httpx.InvalidURL, UnicodeError):
            raise AgentError("the URL is malformed, or a header is not ASCII.") from None
        if url.scheme not in ("http", "https") or not url.host:
            raise AgentError(f"{spec['url']!r} must start with http:// or https://.")
        for key in self._reply.keys() - REPLY_KEYS:
            raise AgentError(f"`reply` cannot map {key!r}. {nearest(key, REPLY_KEYS)}")
        self._carry: dict[str, str] = CARRIED_BY_DEFAULT if spec.get("carry") is None else spec["carry"]
        for name in self._carry.keys() & _OWN_VARIABLES:
            raise AgentError(f"`carry` cannot use the name {name!r}, which is giteval's own. Choose another.")
        self._receiver = None
        if port := agent.settings.get("otlp_port"):
            from giteval.execution.traces.span_receiver import SpanReceiver

            try:
                self._receiver = SpanReceiver.at(port)
            except OSError as error:
                raise AgentError(f"cannot listen on `otlp_port` {port}: {error.strerror}. Choose another.") from None

    def _body(self, case_input: Input, service: ServiceSession, *, in_conversation: bool = False) -> Json:
        pinned = {"models": self.config.models, "params": self.config.params}
        own: dict[str, Json] = {"input": case_input, "session_id": service.id}
        if in_conversation:
            messages = as_messages(case_input)
            newest = next((message["content"] for message in reversed(messages) if message["role"] == "user"), "")
            own |= {"input": newest, "messages": messages}
        if self._request is None:
            return service.with_carried(own | {key: value for key, value in pinned.items() if value}, None)
        filled = _fill(self._request, {**service.values, **own, **pinned, "messages": as_messages(case_input)})
        return service.with_carried(filled, self._request)

    def given(self, case_input: Input, files: AttachedFiles) -> Json:
        attachments = files.attachments
        return attachments.as_written(attachments.with_urls(attachments.with_files_as_parts(case_input)))

    def check_input(self, case_input: Input) -> None:
        try:
            self._body(case_input, ServiceSession("", self._carry))
        except (TemplateError, TypeError) as error:
            known = "It may use input, messages, session_id, models, params and the names under `carry`."
            raise AgentError(f"the `request` template fails: {error}. {known}") from None

    def can_use(self, role: str) -> bool:
        return self._request is None or "models" in as_text(self._request)

    def can_use_params(self) -> bool:
        return self._request is None or "params" in as_text(self._request)

    def prepare(self) -> None:
        self._client = httpx.AsyncClient(
            headers=self._headers,
            timeout=None,
            limits=httpx.Limits(max_connections=None),
            # Each attempt keeps its own cookies, so that none reaches another.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )
        if self._receiver:
            self._receiver.open()

    def close(self) -> None:
        on_loop(self._client.aclose())
        if self._receiver:
            self._receiver.close()

    async def call(self, case_input: Input, session: Session) -> object:
        recording = recording_of(session)
        service = recording.kept = recording.kept or ServiceSession(session.id, self._carry)
        body = self._body(case_input, service, in_conversation=recording.turn is not None)
        url = httpx.URL(self._url)
        if self._method == "GET":
            url = url.copy_merge_params({key: as_text(value) for key, value in body.items()})
            body = None
        request = self._client.build_request(self._method, url, json=body)
        caller = service.prepare(request)
        if self._receiver is None:
            return await self._send(request, service, recording, as_text(case_input))
        with self._receiver.expecting(service.trace, caller) as inbox:
            began = time.perf_counter()
            reply = await self._send(request, service, recording, as_text(case_input))
            recording.observed["latency"] = round(time.perf_counter() - began, 6)
            if not value_at(reply, ["spans"]):
                await self._receiver.collect(inbox, recording)
        return reply

    async def _send(self, request: httpx.Request, service: ServiceSession, recording: Recording, sent: str) -> object:
        began = time.perf_counter()
        data = bytearray()
        try:
            async with aclosing(await self._client.send(request, stream=True)) as response:
                service.take_headers(response)
                if response.is_success and EVENT_STREAM in response.headers.get("content-type", "").lower():
                    stream = StreamedReply(self._reply, service.paths)
                    reply = await stream.read(response)
                    service.values |= stream.found
                    if stream.first_token_at is not None:
                        recording.observed.setdefault("first_token", round(stream.first_token_at - began, 6))
                    return _with_unknown_calls(reply, stream.unread, recording) if stream.unread else reply
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if len(data) > MAX_REPLY_BYTES:
                        raise too_large()
        except StreamedError as error:
            raise _failed(error.as_failure(sent)) from None
        except httpx.ConnectError as error:
            raise ConnectionError(f"could not connect to {self._written_url}: {error}") from error
        text = data.decode(response.encoding or "utf-8", errors="replace")
        if not response.is_success:
            failure = http_failure(response.status_code, response.headers, text, sent)
            moved = {"message": f"redirected to {response.headers.get('location')}", "setup": True}
            raise _failed(failure.model_copy(update=moved) if response.is_redirect else failure)
        if recording.turn:
            service.take_body(json_in(text))
        return self._read(text, is_json="json" in response.headers.get("content-type", ""))

    def _read(self, text: str, *, is_json: bool) -> object:
        try:
            reply = orjson.loads(text)
        except orjson.JSONDecodeError:
            if is_json or self._reply:
                raise BadReplyError(f"the reply is not JSON: {text}") from None
            return text
        own = reply if isinstance(reply, dict) else {}
        if not self._reply and "answer" not in own and (isinstance(reply, str) or not is_json):
            return reply if is_json else text
        paths = {key: path_keys(path) for key, path in self._reply.items()}
        if not paths and own.get("answer") is None and isinstance(value_at(own, _CHAT_CONTENT[:-1]), dict):
            paths = {"answer": _CHAT_CONTENT}
        kept = {key: value for key, value in own.items() if key in REPLY_KEYS or not paths}
        mapped = kept | {key: value_at(reply, path) for key, path in paths.items()}
        beside = _beside_content(reply, paths.get("answer", []))
        mapped |= {key: value for key, value in beside.items() if key != "tool_calls" or not mapped.get(key)}
        stands_in = "answer" not in paths and (mapped.get("tool_calls") or mapped.get("messages"))
        if mapped.get("answer") is None and mapped.get("tool_calls") and _is_null(reply, paths.get("answer", [])):
            mapped["answer"] = ""
        if mapped.get("answer") is None and not stands_in:
            path = self._reply.get("answer", "answer")
            raise BadReplyError(f"the reply has nothing at `{path}`; map it with `reply: {{answer: PATH}}`: {text}")
        return mapped


def _with_unknown_calls(reply: dict[str, Json], unread: list[str], recording: Recording) -> dict[str, Json]:
    recording.notes.append(calls_unknown(unread, "The service's stream holds"))
    recording.observed |= unknown_calls([as_text(value_at(call, ["name"])) for call in reply.pop("tool_calls", ())])
    return reply


def _failed(failure: Failure) -> FailedCallError:
    return FailedCallError(failure, infrastructure=is_outage(failure))
