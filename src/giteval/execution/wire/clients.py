"""A wrapper for each HTTP client. It hands on the bytes as they come and keeps a copy, or gives a recorded reply."""

import asyncio
import io
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlencode, urlsplit

import orjson

from giteval.execution.wire.heard import CannedReply, HeardCall
from giteval.execution.wire.listening import hear
from giteval.execution.wire.offline import is_replaying, refuse_if_offline

Method = Callable[..., Any]
# The path being sent. One client may send through another, as litellm's httpx does through aiohttp.
_under_way: ContextVar[str | None] = ContextVar("giteval_request", default=None)
# The request that httpx is sending, if it has a recorded reply.
_answered: ContextVar[HeardCall | None] = ContextVar("giteval_answered", default=None)


@contextmanager
def _setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def _hearing(method: str, url: str, body: Callable[[], object]) -> Iterator[HeardCall | None]:
    path = urlsplit(url).path
    if path == _under_way.get():
        yield None
        return
    call = hear(method.upper(), url, body)
    if not (call and call.canned):
        refuse_if_offline(method.upper(), url)
    with _setting(_under_way, path), _failing(call):
        yield call


@contextmanager
def _failing(call: HeardCall | None) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A client may be told to raise at a status such as 404, which is a reply all the same.
        status = getattr(error, "status", None) or getattr(getattr(error, "response", None), "status_code", None)
        if call and call.status is None and isinstance(status, int):
            call.open(status, {})
        elif call:
            call.fail(error)
        raise


def _copying(call: HeardCall, chunks: Method, take: Callable[[bytes], bytes]) -> Method:
    def copied(*args: Any, **kwargs: Any) -> Iterator[bytes]:
        with _failing(call), closing(chunks(*args, **kwargs)) as coming:
            yield from map(take, coming)
        call.is_whole = True

    return copied


def follow_httpx(call: HeardCall | None, response: Any) -> Any:
    """Every way to read a response but `iter_raw` goes through the two methods that are wrapped here."""
    if call is None:
        return response
    call.open(response.status_code, response.headers)
    if response.is_closed:
        call.receive_all(response.content)
        return response
    plain, awaited = response.iter_bytes, response.aiter_bytes

    def first_reading(*args: Any, **kwargs: Any) -> Any:
        del response.iter_bytes, response.aiter_bytes
        return _copying(call, plain, call.receive)(*args, **kwargs)

    async def first_awaited_reading(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        del response.iter_bytes, response.aiter_bytes
        with _failing(call):
            async with aclosing(awaited(*args, **kwargs)) as coming:
                async for chunk in coming:
                    yield call.receive(chunk)
        call.is_whole = True

    response.iter_bytes, response.aiter_bytes = first_reading, first_awaited_reading
    return response


def _of_httpx(request: Any) -> Any:
    return _hearing(request.method, str(request.url), lambda: getattr(request, "_content", None))


def httpx_send(send: Method) -> Method:
    def heard(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        with _of_httpx(request) as call, _setting(_answered, call):
            return follow_httpx(call, send(client, request, *args, **kwargs))

    return heard


def httpx_send_awaited(send: Method) -> Method:
    async def heard(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        with _of_httpx(request) as call, _setting(_answered, call):
            return follow_httpx(call, await send(client, request, *args, **kwargs))

    return heard


def httpx_transport(choose: Method) -> Method:
    """Only the transport is replaced, so that the client's own hooks still run."""
    library: Any = sys.modules[choose.__module__.partition(".")[0]]

    def chosen(client: Any, url: Any) -> Any:
        if not ((call := _answered.get()) and (reply := call.canned)):
            return choose(client, url)
        if urlsplit(str(url)).path != call.path:
            # Such as a request for a token, which the client's `auth` sends first.
            refuse_if_offline("A request to", str(url))
            return choose(client, url)
        headers = reply.headers | {"content-length": str(len(reply.body))}
        stream = library.ByteStream(reply.body)
        return library.MockTransport(lambda _: library.Response(reply.status, headers=headers, stream=stream))

    return chosen


def _as_http_response(reply: CannedReply) -> Any:
    from http.client import HTTPResponse

    socket: Any = SimpleNamespace(makefile=lambda mode: io.BytesIO(reply.as_http()))
    response = HTTPResponse(socket)
    response.begin()
    return response


def urllib3_urlopen(urlopen: Method) -> Method:
    """Under boto3 and requests."""

    def heard(pool: Any, method: str, url: str, body: Any = None, *args: Any, **kwargs: Any) -> Any:
        host = f"[{pool.host}]" if ":" in pool.host else pool.host
        port = f":{pool.port}" if pool.port else ""
        address = f"{pool.scheme}://{host}{port}{url}" if url.startswith("/") else url
        is_loaded = kwargs.get("preload_content", True)
        with _hearing(method, address, lambda: b"" if body is None else body) as call:
            if call and (reply := call.canned):
                inner = _as_http_response(reply)
                response = sys.modules["urllib3"].HTTPResponse(
                    inner,
                    dict(inner.headers),
                    reply.status,
                    preload_content=is_loaded,
                    original_response=inner,
                    request_url=url,
                )
            else:
                response = urlopen(pool, method, url, body, *args, **kwargs)
        if call:
            _follow_urllib3(call, response, is_loaded=is_loaded)
        return response

    return heard


def _follow_urllib3(call: HeardCall, response: Any, *, is_loaded: bool) -> None:
    call.open(response.status, response.headers)
    if is_loaded:
        call.receive_all(response.data)
        return
    read = response.read

    def copied(amt: int | None = None, *args: Any, **kwargs: Any) -> Any:
        with _failing(call):
            data = call.receive(read(amt, *args, **kwargs))
        call.is_whole |= amt is None
        return data

    response.read, response.read_chunked = copied, _copying(call, response.read_chunked, call.receive)
    # It reads through those two.
    response.stream = _copying(call, response.stream, bytes)


def urllib_do_open(do_open: Method) -> Method:
    def heard(handler: Any, connection: Any, request: Any, **kwargs: Any) -> Any:
        with _hearing(request.get_method(), request.full_url, lambda: request.data or b"") as call:
            if call and call.canned:
                response = _as_http_response(call.canned)
                response.url, response.msg = request.full_url, response.reason
            else:
                response = do_open(handler, connection, request, **kwargs)
        if call:
            _follow_urllib(call, response)
        return response

    return heard


def _follow_urllib(call: HeardCall, response: Any) -> None:
    call.open(response.status, response.headers)
    if call.party == "service" and "event-stream" not in call.headers.get("content-type", ""):
        # A tool that wants only the status never reads the body, and a replay needs it.
        with _failing(call):
            call.receive_all(data := response.read())
        response.fp, response.length, response.chunked = io.BytesIO(data), len(data), False
        return
    is_reading: ContextVar[bool] = ContextVar("giteval_reading", default=False)

    def copying(read: Method) -> Method:
        def copied(*args: Any, **kwargs: Any) -> Any:
            # These methods call one another.
            if is_reading.get():
                return read(*args, **kwargs)
            with _failing(call), _setting(is_reading, True):
                data = call.receive(read(*args, **kwargs))
            call.is_whole |= response.isclosed()
            return data

        return copied

    for name in ("read", "read1", "readline"):
        setattr(response, name, copying(getattr(response, name)))


def aiohttp_request(request: Method) -> Method:
    """Under Google's async client."""

    async def heard(session: Any, method: str, url: Any, **kwargs: Any) -> Any:
        def body() -> object:
            if (given := kwargs.get("json")) is not None:
                return orjson.dumps(given, str, orjson.OPT_NON_STR_KEYS)
            data = kwargs.get("data")
            return b"" if data is None else urlencode(data) if isinstance(data, dict) else data

        try:
            address = session._build_url(url).extend_query(kwargs.get("params") or {})
        except (TypeError, ValueError):
            # aiohttp has its own error for that.
            address = url
        with _hearing(method, str(address), body) as call:
            if call and call.canned:
                raises = kwargs.get("raise_for_status")
                response = await _from_own_socket(call.canned, session.raise_for_status if raises is None else raises)
            else:
                response = await request(session, method, url, **kwargs)
        if call:
            _follow_aiohttp(call, response)
        return response

    return heard


async def _from_own_socket(reply: CannedReply, raise_for_status: Any) -> Any:
    """aiohttp has no public way to make a response."""

    async def respond(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(reply.as_http())

    room = {"raise_for_status": raise_for_status, "read_bufsize": len(reply.body) + 2**16}
    with closing(await asyncio.start_server(respond, "127.0.0.1")) as server, _setting(is_replaying, True):
        async with sys.modules["aiohttp"].ClientSession(**room) as session:
            address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
            response = await session.get(address, allow_redirects=False)
            await response.content.wait_eof()
    return response


def _follow_aiohttp(call: HeardCall, response: Any) -> None:
    call.open(response.status, response.headers)
    content = response.content
    if content.is_eof():
        call.receive_all(b"".join(getattr(content, "_buffer", ())))
        return
    call.receive(b"".join(content._buffer))
    reader: Any = type(content)

    # The reader has slots, so its methods can be replaced only by way of its class.
    class CopyingReader(reader):  # type: ignore[misc]
        __slots__ = ()

        def feed_data(self, data: bytes, *args: Any) -> Any:
            return super().feed_data(call.receive(data), *args)

        def feed_eof(self) -> None:
            call.is_whole = True
            super().feed_eof()

        async def _wait(self, name: str) -> None:
            with _failing(call):
                await super()._wait(name)

    content.__class__ = CopyingReader
