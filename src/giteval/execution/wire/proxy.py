"""`capture: proxy`: a program's requests to OpenAI and Anthropic go through an address of the attempt's own."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx
from werkzeug.http import is_hop_by_hop_header
from werkzeug.wrappers import Request, Response

from giteval.execution.session import Recording
from giteval.execution.wire.asking import model_path
from giteval.execution.wire.clients import follow_httpx
from giteval.execution.wire.heard import HeardCall
from giteval.execution.wire.loopback import HOST, LoopbackServer
from giteval.execution.wire.offline import is_offline, refuse_if_offline

_PROVIDERS = {"OPENAI": "https://api.openai.com/v1", "ANTHROPIC": "https://api.anthropic.com"}
# The SDKs read the first. litellm and LangChain prefer the second where it is set.
_ENDINGS = ("BASE_URL", "API_BASE")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
# The client that forwards sets the first three itself, and hands the body on decoded.
_NOT_PASSED_ON = ("host", "content-length", "accept-encoding", "content-encoding", "date", "server")


def _passed_on(headers: list[tuple[str, str]], but: str = "") -> list[tuple[str, str]]:
    dropped = set(_NOT_PASSED_ON) - {but}
    return [(name, value) for name, value in headers if name.lower() not in dropped and not is_hop_by_hop_header(name)]


def _upstreams(environment: Mapping[str, str]) -> dict[str, str]:
    """By variable, the real address. Raises `ValueError` for one that is no URL."""
    found: dict[str, str] = {}
    for provider, default in _PROVIDERS.items():
        names = [f"{provider}_{ending}" for ending in _ENDINGS]
        given = {name: environment[name].strip() for name in names if environment.get(name)}
        found |= {names[0]: next(iter(given.values()), default), **given}
    for name, address in found.items():
        if not address.startswith(("http://", "https://")):
            raise ValueError(f"{name} must start with http:// or https://, for `capture: proxy` to forward to it.")
    return found


class ModelProxy:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._real = _upstreams(environment)
        # By the first part of a path: whose request it is, and where it goes.
        self._routes: dict[str, tuple[Recording, str]] = {}

    def open(self) -> None:
        self._client = httpx.Client(
            timeout=None,
            limits=httpx.Limits(max_connections=None),
            # A cookie would carry one attempt's session into the next.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )
        self._server = LoopbackServer(self._forward)

    def close(self) -> None:
        self._server.close()
        self._client.close()

    @contextmanager
    def serving(self, recording: Recording) -> Iterator[dict[str, str]]:
        """Gives the variables for the program. Their addresses lead nowhere afterwards."""
        real = self._real
        keys = {name: secrets.token_hex(8) for name in real}
        self._routes |= {keys[name]: (recording, real[name]) for name in real}
        # Clients often add `/v1` unless the address ends in it.
        own = {name: f"{self._server.url}/{keys[name]}{httpx.URL(real[name]).path.rstrip('/')}" for name in real}
        if is_offline():
            # A program that heeds these sends its other requests here too, where they lead nowhere.
            own |= {name: self._server.url for lower in _PROXY_VARIABLES for name in (lower, lower.upper())}
            own |= dict.fromkeys(("no_proxy", "NO_PROXY"), HOST)
        elif any(name.lower() in ("http_proxy", "all_proxy") for name in os.environ):
            exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
            own |= dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(filter(None, (exempt, HOST))))
        try:
            yield own
        finally:
            for key in keys.values():
                del self._routes[key]

    def _forward(self, request: Request) -> Response:
        key, _, rest = request.environ["RAW_URI"].lstrip("/").partition("/")
        if not (route := self._routes.get(key)):
            return Response("This address belongs to no attempt that is running.", 404)
        recording, upstream = route
        url = httpx.URL(upstream).copy_with(raw_path=f"/{rest}".encode())
        body = request.get_data()
        path = f"/{rest}".partition("?")[0]
        call = recording.hear(HeardCall(request.method, str(url), body)) if model_path(request.method, path) else None
        if call and (canned := call.canned):
            call.open(canned.status, canned.headers)
            call.receive_all(canned.body)
            return Response(canned.body, canned.status, canned.headers)
        try:
            refuse_if_offline(request.method, str(url))
        except ConnectionRefusedError as refused:
            # Clients do not retry this status.
            return Response(str(refused), 400)
        headers = _passed_on(list(request.headers), but="content-encoding")
        try:
            sent = self._client.build_request(request.method, url, headers=headers, content=body)
            reply = follow_httpx(call, self._client.send(sent, stream=True))
        except httpx.HTTPError as error:
            if call:
                call.fail(error)
            return Response(f"giteval's proxy could not reach {url.host}: {type(error).__name__}", 502)
        response = Response(_chunks(reply), reply.status_code, _passed_on(reply.headers.multi_items()))
        response.call_on_close(reply.close)
        return response


def _chunks(reply: httpx.Response) -> Iterator[bytes]:
    try:
        with closing(reply):
            # Sends the status and the headers without waiting for the first token.
            yield b""
            yield from reply.iter_bytes()
    except httpx.HTTPError as error:
        # The server then drops the program's connection, as ours was dropped.
        raise ConnectionError from error
