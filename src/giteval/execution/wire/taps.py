"""Puts the wrappers into the HTTP clients that models' SDKs and tools use, and takes them out again."""

import sys
import threading
from collections.abc import Callable
from functools import cache, partial, wraps
from types import ModuleType

from giteval.execution.wire import clients
from giteval.execution.wire.clients import Method

_OF_HTTPX = (
    ("Client", "send", clients.httpx_send),
    ("AsyncClient", "send", clients.httpx_send_awaited),
    *((name, "_transport_for_url", clients.httpx_transport) for name in ("Client", "AsyncClient")),
)
_CLIENTS: dict[str, tuple[tuple[str, str, Callable[[Method], Method]], ...]] = {
    "httpx": _OF_HTTPX,
    "httpx2": _OF_HTTPX,
    "urllib3": (("HTTPConnectionPool", "urlopen", clients.urllib3_urlopen),),
    "urllib.request": (("AbstractHTTPHandler", "do_open", clients.urllib_do_open),),
    "aiohttp": (("ClientSession", "_request", clients.aiohttp_request),),
}
_lock = threading.RLock()
_users: set[object] = set()
# By class and method: what was there, and what is in its place.
_wrapped: dict[tuple[type, str], tuple[Method, Method]] = {}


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
