"""`http: URL`: one request for each attempt."""

import os
import re
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx
import orjson
from jinja2 import TemplateError

from giteval.errors import nearest
from giteval.execution.agents.base import Adapter, AgentError
from giteval.execution.replies import MAX_REPLY_BYTES, REPLY_KEYS, BadReplyError, too_large
from giteval.execution.results import FailedCallError
from giteval.execution.session import Session, Setting
from giteval.records.base import Input, Json
from giteval.records.codec import as_text
from giteval.records.definitions import Agent
from giteval.records.runs import Failure
from giteval.runtime.background import on_loop
from giteval.runtime.failures import is_transient, retry_after
from giteval.runtime.llm import as_messages
from giteval.runtime.templating import evaluate, template

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LONE_EXPRESSION = re.compile(r"\{\{((?:(?!\}\}).)+)\}\}")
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


def _at(value: Json, path: list[str]) -> Json:
    if not path or value is None:
        return value
    key, rest = path[0], path[1:]
    if isinstance(value, list) and key == "*":
        return [_at(item, rest) for item in value]
    if isinstance(value, list) and re.fullmatch(r"-?\d+", key) and -len(value) <= int(key) < len(value):
        return _at(value[int(key)], rest)
    return _at(value.get(key), rest) if isinstance(value, dict) else None


class HttpAgent(Adapter):
    is_async = True

    def __init__(self, agent: Agent, setting: Setting) -> None:
        super().__init__(agent, setting)
        spec = agent.settings["http"]
        self._method, self._request = spec.get("method", "POST"), spec.get("request")
        self._written_url, self._url = spec["url"], _from_environment(spec["url"])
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

    def _body(self, case_input: Input, session_id: str) -> Json:
        pinned = {"models": self.setting.models, "params": self.setting.params}
        own = {"input": case_input, "session_id": session_id}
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
        body, url, data = self._body(case_input, session.id), httpx.URL(self._url), bytearray()
        if self._method == "GET":
            url, body = url.copy_merge_params({key: as_text(value) for key, value in body.items()}), None
        try:
            async with self._client.stream(self._method, url, json=body) as response:
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if len(data) > MAX_REPLY_BYTES:
                        raise too_large()
        except httpx.ConnectError as error:
            raise ConnectionError(f"could not connect to {self._written_url}: {error}") from error
        text = data.decode(response.encoding or "utf-8", errors="replace")
        if not response.is_success:
            raise _refused(response, text)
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
        paths = {key: re.findall(r"[^.\[\]$]+", path) for key, path in self._reply.items()}
        kept = {key: value for key, value in own.items() if key in REPLY_KEYS or not paths}
        mapped = kept | {key: _at(reply, path) for key, path in paths.items()}
        if mapped.get("answer") is None:
            path = self._reply.get("answer", "answer")
            raise BadReplyError(f"the reply has nothing at `{path}`; map it with `reply: {{answer: PATH}}`: {text}")
        return mapped


def _refused(response: httpx.Response, text: str) -> FailedCallError:
    status = response.status_code
    setup = status in _SETUP_STATUSES or response.is_redirect
    message = f"redirected to {response.headers.get('location')}" if response.is_redirect else text.strip()
    wait = retry_after(response.headers)
    failure = Failure(type=f"HTTP {status}", message=message, status=status, retry_after=wait, setup=setup)
    return FailedCallError(failure, infrastructure=setup or is_transient(status))
