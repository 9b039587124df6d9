"""Keeps what is large out of the pages, and equal values once.

In the site each value is a script, because a page opened from disk may not fetch. A single file has them at its end.
A huge value waits until a reader asks for it. The long texts of a page make one value, its pack, which loads with it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf

import orjson
from markupsafe import Markup

from giteval.records.base import Json
from giteval.records.encoding.codec import hash_bytes
from giteval.reports.escaping import printable
from giteval.reports.site.repeats import WORTH_SHARING, Repeats

# In characters. What is longer is loaded only when it is unfolded.
LONG_TEXT = 8_000
LONG_HTML = 20_000
# A pack loads with its page, so it must not draw in all of a list that is folded away for its length.
FULL_PACK = 2_000_000


class LazyValues:
    """Of one page, and the page of its records."""

    def __init__(self, room_in_pack: float) -> None:
        self.room_in_pack = room_in_pack
        self.keys_of_texts: dict[str, str] = {}
        self.values: dict[str, bytes] = {}
        # By address, the attachments that it shows.
        self.files: dict[str, bytes] = {}
        self.places_in_pack: dict[str, int] = {}
        self.pack_key: str | None = None
        self.repeats = Repeats()

    def attribute_for(self, text: str) -> str | None:
        """What has site.js put this very text in an element, if the page has put it away."""
        if (key := self.keys_of_texts.get(text)) is not None:
            found = f'data-lazy="{key}"'
        elif (place := self.places_in_pack.get(text)) is not None:
            found = f'data-packed="{place}"'
        else:
            return None
        return found if printable(text) == text else None

    def scripts(self) -> Iterator[tuple[str, bytes]]:
        for key, data in self.values.items():
            yield address(key), b'lazyValues.set("%b", %b);\n' % (key.encode(), data)


# Macros are imported without their page's context, so they cannot be handed it.
_open: ContextVar[LazyValues] = ContextVar("lazy_values")


@contextmanager
def opened(*, is_single_file: bool = False) -> Iterator[LazyValues]:
    token = _open.set(held := LazyValues(inf if is_single_file else FULL_PACK))
    try:
        yield held
    finally:
        _open.reset(token)


def put(value: Json) -> str:
    """The key by which `loadLazy` in site.js gets it."""
    data = orjson.dumps(value)
    key = hash_bytes(data)[:20]
    _open.get().values[key] = data
    return key


def put_text(text: str) -> str:
    keys = _open.get().keys_of_texts
    if text not in keys:
        keys[text] = put(printable(text))
    return keys[text]


def put_file(path: str, data: bytes) -> None:
    """`path` is from the site's root."""
    _open.get().files[path] = data


def put_html(html: Markup) -> str:
    return put({"html": html})


def address(key: str) -> str:
    """From the site's root."""
    return f"lazy/{key}.js"


def pack(text: str) -> int | None:
    """Its place in the page's pack, or None if it stays in the page."""
    held = _open.get()
    if text not in held.places_in_pack and WORTH_SHARING <= len(text) <= held.room_in_pack:
        held.places_in_pack[text] = len(held.places_in_pack)
        held.room_in_pack -= len(text)
    return held.places_in_pack.get(text)


def close_pack() -> str | None:
    """Its key. It is asked for at the end of a page."""
    held = _open.get()
    if held.places_in_pack and not held.pack_key:
        held.pack_key = put(list(map(printable, held.places_in_pack)))
    return held.pack_key


def once(html: Markup, classes: str = "") -> Markup:
    return _open.get().repeats.element("div", html, classes)


def script_length(text: str) -> int:
    """As JavaScript counts it."""
    return len(printable(text).encode("utf-16-le")) // 2


def inline() -> Markup:
    """Without a `<`, no value can end its element."""
    tags = (
        b'<script type="application/json" id="lazy-%b">%b</script>' % (key.encode(), data.replace(b"<", rb"\u003c"))
        for key, data in _open.get().values.items()
    )
    return Markup(b"\n".join(tags).decode())
