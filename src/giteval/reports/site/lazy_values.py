"""Keeps what is large out of the pages until a reader asks for it. Equal values are kept once.

In the site each value is a script, because a page opened from disk may not fetch.
A single file carries them at its end.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec

import orjson
from markupsafe import Markup

from giteval.records.base import Json
from giteval.records.encoding.codec import hash_bytes
from giteval.reports.escaping import printable

# In characters. Anything shorter stays in its page, where it needs no script.
LONG_TEXT = 8_000
LONG_HTML = 20_000

_Arguments = ParamSpec("_Arguments")
_Files = Iterator[tuple[str, bytes]]


class LazyValues:
    def __init__(self) -> None:
        self.keys_of_texts: dict[str, str] = {}
        self.values: dict[str, bytes] = {}


# Macros are imported without their page's context, so they cannot be handed it.
_open: ContextVar[LazyValues] = ContextVar("lazy_values")


@contextmanager
def opened() -> Iterator[LazyValues]:
    token = _open.set(held := LazyValues())
    try:
        yield held
    finally:
        _open.reset(token)


def put(value: Json) -> str:
    """The key by which `loadLazy` in site.js gets it."""
    data = orjson.dumps(value).replace(b"<", rb"\u003c")
    key = hash_bytes(data)[:20]
    _open.get().values[key] = data
    return key


def put_text(text: str) -> str:
    keys = _open.get().keys_of_texts
    if text not in keys:
        keys[text] = put(printable(text))
    return keys[text]


def put_html(html: Markup) -> str:
    return put({"html": html})


def script_length(text: str) -> int:
    """As JavaScript counts it."""
    return len(printable(text).encode("utf-16-le")) // 2


def inline() -> Markup:
    tags = (
        b'<script type="application/json" id="lazy-%b">%b</script>' % (key.encode(), data)
        for key, data in _open.get().values.items()
    )
    return Markup(b"\n".join(tags).decode())


def with_scripts(pages: Callable[_Arguments, _Files]) -> Callable[_Arguments, _Files]:
    """Adds to the pages a script for each value that they put away."""

    @wraps(pages)
    def files(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Files:
        with opened() as held:
            yield from pages(*args, **kwargs)
        for key, data in held.values.items():
            yield f"lazy/{key}.js", b'lazyValues.set("%b", %b);\n' % (key.encode(), data)

    return files
