"""`http: URL`: one request for each attempt, or for each turn."""

import os
import re
import time
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx
import orjson
from jinja2 import TemplateError

from giteval.errors import nearest
from giteval.execution.agents.base import Adapter, AgentError
from giteval.execution.agents.event_stream import EVENT_STREAM, StreamedError, StreamedReply
from giteval.execution.replies.reading import MAX_REPLY_BYTES, REPLY_KEYS, BadReplyError, too_large
from giteval.execution.results import FailedCallError
from giteval.execution.session import RunConfig, Session, recording_of
from giteval.records.base import Input, Json
from giteval.records.definitions import Agent
from giteval.records.encoding.codec import as_text
from giteval.records.runs import Failure
from giteval.runtime.background import on_loop
from giteval.runtime.json_paths import path_keys, value_at
from giteval.runtime.llm.failures import MAX_SAID, is_transient
from giteval.runtime.llm.refusals import refusal_cause
from giteval.runtime.llm.setup_faults import names_setup_fault
from giteval.runtime.llm.waits import retry_after
from giteval.runtime.messages.chat import as_messages
from giteval.runtime.templating import evaluate, template

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LONE_EXPRESSION = re.compile(r"\{\{((?:(?!\}\}).)+)\}\}")
_CHAT_CONTENT = ["choices", "0", "message", "content"]
_SETUP_STATUSES = (401, 402, 403, 404, 405)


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
    calls = value_at(reply, [*path[:-1], "tool_calls"])
    found = {key: value for key, value in (("refusal", cause), ("tool_calls", calls)) if value}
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

    def _body(self, case_input: Input, session_id: str, *, in_conversation: bool = False) -> Json:
        pinned = {"models": self.config.models, "params": self.config.params}
        own: dict[str, Json] = {"input": case_input, "session_id": session_id}
        if in_conversation:
            messages = as_messages(case_input)
            newest = next((message["content"] for message in reversed(messages) if message["role"] == "user"), "")
            own |= {"input": newest, "messages": messages}
        if self._request is None:
            return own | {key: value for key, value in pinned.items() if value}
        return _fill(self._request, {**own, **pinned, "messages": as_messages(case_input)})

    def check_input(self, case_input: Input) -> None:
        try:
            self._body(case_input, "")
        except (TemplateError, TypeError) as error:
            known = "It may use input, messages, session_id, models and params."
            raise AgentError(f"the `request` template fails: {error}. {known}") from None

    def can_use(self, role: str) -> bool:
        return self._request is None or "models" in as_text(self._request)

    def prepare(self) -> None:
        self._client = httpx.AsyncClient(
            headers=self._headers,
            timeout=None,
            limits=httpx.Limits(max_connections=None),
            # A cookie would carry one attempt's session into the next.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )

    def close(self) -> None:
        on_loop(self._client.aclose())

    async def call(self, case_input: Input, session: Session) -> object:
        recording = recording_of(session)
        body = self._body(case_input, session.id, in_conversation=recording.turn is not None)
        began = time.perf_counter()
        url = httpx.URL(self._url)
        data = bytearray()
        if self._method == "GET":
            url = url.copy_merge_params({key: as_text(value) for key, value in body.items()})
            body = None
        try:
            async with self._client.stream(self._method, url, json=body) as response:
                if response.is_success and EVENT_STREAM in response.headers.get("content-type", "").lower():
                    stream = StreamedReply(self._reply)
                    reply = await stream.read(response)
                    if stream.first_token_at is not None:
                        recording.observed.setdefault("first_token", round(stream.first_token_at - began, 6))
                    return reply
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if len(data) > MAX_REPLY_BYTES:
                        raise too_large()
        except StreamedError as error:
            by_status = _http_failure(httpx.Response(error.status), str(error), as_text(case_input))
            failure = by_status.failure.model_copy(update={"type": "ErrorEvent"})
            raise FailedCallError(failure, infrastructure=by_status.infrastructure) from None
        except httpx.ConnectError as error:
            raise ConnectionError(f"could not connect to {self._written_url}: {error}") from error
        text = data.decode(response.encoding or "utf-8", errors="replace")
        if not response.is_success:
            raise _http_failure(response, text, as_text(case_input))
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


def _http_failure(response: httpx.Response, text: str, sent: str) -> FailedCallError:
    status = response.status_code
    setup = status in _SETUP_STATUSES or response.is_redirect or names_setup_fault(text[:MAX_SAID], sent=sent)
    message = f"redirected to {response.headers.get('location')}" if response.is_redirect else text.strip()
    wait = retry_after(response.headers, text[:MAX_SAID], status)
    failure = Failure(type=f"HTTP {status}", message=message, status=status, retry_after=wait, setup=setup)
    return FailedCallError(failure, infrastructure=setup or is_transient(status))
