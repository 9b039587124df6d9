"""Keeps the response caches of agents' frameworks from answering, since N attempts must be N calls."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

# Each framework's base class of caches, the methods that look a response up, and what they give for a miss.
_CACHES: list[tuple[str, str, tuple[str, ...], Callable[[], object]]] = [
    ("langchain_core.caches", "BaseCache", ("lookup", "alookup"), lambda: None),
    ("langgraph.cache.base", "BaseCache", ("get", "aget"), dict),
    ("litellm.caching.caching", "Cache", ("get_cache", "async_get_cache"), lambda: None),
]
_attempts_under_way: set[object] = set()
_bypassed: set[type] = set()


def _made_to_miss(look_up: Callable[..., Any], miss: Callable[[], object]) -> Callable[..., Any]:
    @wraps(look_up)
    def plain(*args: Any, **kwargs: Any) -> Any:
        return miss() if _attempts_under_way else look_up(*args, **kwargs)

    @wraps(look_up)
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return miss() if _attempts_under_way else await look_up(*args, **kwargs)

    return awaited if inspect.iscoroutinefunction(look_up) else plain


def _bypass(kind: type[object], methods: tuple[str, ...], miss: Callable[[], object]) -> None:
    if kind not in _bypassed:
        for name in vars(kind).keys() & methods:
            setattr(kind, name, _made_to_miss(vars(kind)[name], miss))
        _bypassed.add(kind)
    for subclass in kind.__subclasses__():
        _bypass(subclass, methods, miss)


def _bypass_those_imported() -> None:
    for module, name, methods, miss in _CACHES:
        if base := getattr(sys.modules.get(module), name, None):
            _bypass(base, methods, miss)


def _global_caches() -> list[object]:
    langchain, litellm = map(sys.modules.get, ("langchain_core.globals", "litellm"))
    # Another thread may be half-way through importing either.
    caches = (getattr(langchain, "get_llm_cache", lambda: None)(), getattr(litellm, "cache", None))
    return [cache for cache in caches if cache is not None]


@contextmanager
def bypassing_caches(notes: list[str]) -> Iterator[None]:
    """Every look-up misses while any attempt is under way, in whichever thread the agent makes it."""
    _bypass_those_imported()
    attempt = object()
    known = frozenset(_bypassed)
    _attempts_under_way.add(attempt)
    try:
        yield
    finally:
        _attempts_under_way.discard(attempt)
    notes += [
        f"The agent imported and turned on a {type(cache).__name__} during an attempt, so giteval could not make "
        "sure that every attempt reached the model. Import it at the top of the agent's file."
        for cache in _global_caches()
        if type(cache) not in known
    ]
