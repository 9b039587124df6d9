"""Wraps the HTTP clients that models' SDKs use. Each hands on the same bytes as they come, and keeps a copy."""

import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from contextvars import ContextVar
from functools import cache, partial, wraps
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

import orjson

from giteval.execution.wire.heard import HeardCall
from giteval.execution.wire.listening import hear
from giteval.execution.wire.reading import may_ask_a_model

_Method = Callable[..., Any]
# The path being sent. One client may send through another, as litellm's httpx does through aiohttp.
_under_way: ContextVar[str | None] = ContextVar("giteval_request", default=None)


@contextmanager
def _hearing(method: str, host: str | None, path: str, body: Callable[[], object]) -> Iterator[HeardCall | None]:
    if path == _under_way.get() or not may_ask_a_model(method, path):
        yield None
        return
    sent = body()
    call = hear(host or "", path, sent if isinstance(sent, bytes | str) else None)
    token = _under_way.set(path)
    try:
        with _failing(call):
            yield call
    finally:
        _under_way.reset(token)


@contextmanager
def _failing(call: HeardCall | None) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if call:
            call.fail(error)
        raise


def _copying(call: HeardCall, chunks: _Method) -> _Method:
    def copied(*args: Any, **kwargs: Any) -> Iterator[bytes]:
        with _failing(call), closing(chunks(*args, **kwargs)) as coming:
            yield from map(call.receive, coming)

    return copied


def follow_httpx(call: HeardCall | None, response: Any) -> Any:
    """Every way to read a response but `iter_raw` goes through the two methods that are wrapped here."""
    if call is None:
        return response
    call.open(response.status_code, response.headers)
    if response.is_closed:
        call.receive(response.content)
        return response
    plain, awaited = response.iter_bytes, response.aiter_bytes

    def first_reading(*args: Any, **kwargs: Any) -> Any:
        del response.iter_bytes, response.aiter_bytes
        return _copying(call, plain)(*args, **kwargs)

    async def first_awaited_reading(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        del response.iter_bytes, response.aiter_bytes
        with _failing(call):
            async with aclosing(awaited(*args, **kwargs)) as coming:
                async for chunk in coming:
                    yield call.receive(chunk)

    response.iter_bytes, response.aiter_bytes = first_reading, first_awaited_reading
    return response


def _of_httpx(request: Any) -> Any:
    path = urlsplit(request.url.raw_path.decode()).path
    return _hearing(request.method, request.url.host, path, lambda: getattr(request, "_content", None))


def _httpx(send: _Method) -> _Method:
    def heard(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        with _of_httpx(request) as call:
            return follow_httpx(call, send(client, request, *args, **kwargs))

    return heard


def _httpx_awaited(send: _Method) -> _Method:
    async def heard(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        with _of_httpx(request) as call:
            return follow_httpx(call, await send(client, request, *args, **kwargs))

    return heard


def _urllib3(urlopen: _Method) -> _Method:
    """Under boto3 and requests."""

    def heard(pool: Any, method: str, url: str, body: Any = None, *args: Any, **kwargs: Any) -> Any:
        with _hearing(method, urlsplit(url).hostname or pool.host, urlsplit(url).path, lambda: body) as call:
            response = urlopen(pool, method, url, body, *args, **kwargs)
        if call:
            _follow_urllib3(call, response, is_loaded=kwargs.get("preload_content", True))
        return response

    return heard


def _follow_urllib3(call: HeardCall, response: Any, *, is_loaded: bool) -> None:
    call.open(response.status, response.headers)
    if is_loaded:
        call.receive(response.data)
        return
    read = response.read

    def copied(*args: Any, **kwargs: Any) -> Any:
        with _failing(call):
            return call.receive(read(*args, **kwargs))

    response.read, response.read_chunked = copied, _copying(call, response.read_chunked)


def _aiohttp(request: _Method) -> _Method:
    """Under Google's async client."""

    async def heard(session: Any, method: str, url: Any, **kwargs: Any) -> Any:
        def body() -> object:
            given = kwargs.get("json")
            return kwargs.get("data") if given is None else orjson.dumps(given, str, orjson.OPT_NON_STR_KEYS)

        address = urlsplit(str(url))
        with _hearing(method, address.hostname, address.path, body) as call:
            response = await request(session, method, url, **kwargs)
        if call:
            _follow_aiohttp(call, response)
        return response

    return heard


def _follow_aiohttp(call: HeardCall, response: Any) -> None:
    call.open(response.status, response.headers)
    if response.content.at_eof():
        return
    reader: Any = type(response.content)

    # The reader has slots, so its method can be replaced only by way of its class.
    class CopyingReader(reader):  # type: ignore[misc]
        __slots__ = ()

        def _read_nowait_chunk(self, size: int) -> bytes:
            return call.receive(super()._read_nowait_chunk(size))

    response.content.__class__ = CopyingReader


_OF_HTTPX = (("Client", "send", _httpx), ("AsyncClient", "send", _httpx_awaited))
_CLIENTS: dict[str, tuple[tuple[str, str, Callable[[_Method], _Method]], ...]] = {
    "httpx": _OF_HTTPX,
    "httpx2": _OF_HTTPX,
    "urllib3": (("HTTPConnectionPool", "urlopen", _urllib3),),
    "aiohttp": (("ClientSession", "_request", _aiohttp),),
}
_lock = threading.RLock()
_users: set[object] = set()
# By class and method: what was there, and what is in its place.
_wrapped: dict[tuple[type, str], tuple[_Method, _Method]] = {}


def _wrap(name: str, module: ModuleType | None) -> None:
    with _lock:
        for class_name, method, tap in _CLIENTS[name] if _users else ():
            if (owner := getattr(module, class_name, None)) and (owner, method) not in _wrapped:
                original = vars(owner)[method]
                _wrapped[owner, method] = original, wraps(original)(tap(original))
                setattr(owner, method, _wrapped[owner, method][1])


@cache
def _wrap_when_imported() -> None:
    """An agent may import its client late, and most never import all of them."""
    from wrapt import register_post_import_hook

    for name in _CLIENTS:
        register_post_import_hook(partial(_wrap, name), name)


def install_taps(user: object) -> None:
    with _lock:
        _users.add(user)
    _wrap_when_imported()
    for name in _CLIENTS:
        _wrap(name, sys.modules.get(name))


def remove_taps(user: object) -> None:
    with _lock:
        _users.discard(user)
        while _wrapped and not _users:
            (owner, method), (original, ours) = _wrapped.popitem()
            # If another library has wrapped ours since, it stays under that, and hears no attempt.
            if vars(owner).get(method) is ours:
                setattr(owner, method, original)
