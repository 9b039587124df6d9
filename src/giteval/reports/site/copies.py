"""The records that a site carries. Those of which a run has many are gathered in one page for each page that links."""

import re
from collections.abc import Callable
from contextlib import suppress
from html import escape
from pathlib import PurePosixPath

import orjson
from markupsafe import Markup

from giteval.records.base import Record
from giteval.records.choosing.preferences import Preference
from giteval.records.definitions import Case, Criterion
from giteval.records.diagnoses import Conclusion, Suggestion
from giteval.records.encoding.formats import texts_named
from giteval.records.encoding.texts import MARK
from giteval.records.judgments import JudgeCall, Judgment
from giteval.records.labels import Label
from giteval.records.runs import Attempt, Text, Trace
from giteval.records.source import Records
from giteval.reports.escaping import printable
from giteval.reports.site.lazy_values import LazyValues
from giteval.reports.site.repeats import WORTH_SHARING, Repeats

GATHERED: tuple[type[Record], ...] = (
    Case,
    Criterion,
    Attempt,
    Trace,
    Text,
    Judgment,
    JudgeCall,
    Suggestion,
    Conclusion,
    Label,
    Preference,
)
# In bytes. A larger record stays a file of its own, so that the page opens quickly.
LARGE = 2**18
# A record has one value on a line.
_LONG_STRING = re.compile(rf'\n +(?:"[^"\n]*": )?(".{{{WORTH_SHARING},}}")(?=,?\n)')
_FIELD_START = re.compile(r'(?=\n  ")')
_LACKING = Markup('<p class="warn">The store lacks this record. <code>giteval verify</code> lists the damage.</p>')
_APART = Markup('<p>A page cannot show this record, so it is <a href="{}">a file of its own</a>.</p>')
_REFERENCE = Markup('<p>It refers to <a href="#{}">{}</a>.</p>')

# From a record's path in the store to its bytes.
Reader = Callable[[str], bytes | None]


class Copies:
    """What one page links to, and the long texts that those records refer to."""

    def __init__(self, page: str, records: Records, read: Reader, held: LazyValues) -> None:
        self.page = f"records/{page}"
        self.files: dict[str, bytes] = {}
        self._records = records
        self._read = read
        self._held = held
        self._addresses: dict[str, str] = {}
        self._texts: list[tuple[str, str | None]] = []
        # By anchor: the record's path, and its text or else the `Markup` to show in its place.
        self._shown: dict[str, tuple[str, str]] = {}

    def address(self, kind: type[Record], digest: str, run: str | None = None) -> str:
        """From the site's root."""
        path = self._records.path_of(kind, digest, run)
        if kind not in GATHERED:
            return f"records/{path}"
        if path not in self._addresses:
            self._addresses[path] = self._place(kind, path, run)
        return self._addresses[path]

    def _place(self, kind: type[Record], path: str, run: str | None) -> str:
        data = self._read(path)
        names = _texts_named(data) if data else []
        self._texts += [(name, run) for name in names]
        shown: str
        if data is None:
            shown = _LACKING
        elif len(data) <= LARGE and printable(text := data.decode(errors="surrogateescape")) == text:
            shown = text
        else:
            # A page would have to change what it cannot print, and the hash with it.
            self.files[own_file := f"records/{path}"] = data
            # A text needs a section for references to lead to, and a server's page is of this very record.
            if not names and kind is not Text and self.page != f"{own_file}.html":
                return own_file
            # A file has no links, so the way from a reference to its text is here.
            shown = _APART.format("../" * self.page.count("/") + own_file) + Markup().join(
                _REFERENCE.format(_anchor(self._records.path_of(Text, name, run)), MARK + name) for name in names
            )
        self._shown.setdefault(anchor := _anchor(path), (path, shown))
        return f"{self.page}#{anchor}"

    def finish(self) -> Markup:
        """The sections. The page must be made first, since a text that it has put away is not held a second time."""
        # The list grows meanwhile, where a text refers to its long lines.
        for name, run in self._texts:
            self.address(Text, name, run)
        repeats = Repeats()
        sections = (
            f'<section class="copy" id="{escape(anchor)}"><h2>{escape(path)}</h2>{self._body(shown, repeats)}</section>'
            for anchor, (path, shown) in self._shown.items()
        )
        return Markup("\n".join(sections))

    def _body(self, shown: str, repeats: Repeats) -> str:
        if isinstance(shown, Markup):
            return shown
        parts, done = [], 0
        for found in _LONG_STRING.finditer(shown):
            if attribute := self._attribute_for(found[1]):
                parts += [escape(shown[done : found.start(1)], quote=False), f"<span {attribute}></span>"]
                done = found.end(1)
        fields = _FIELD_START.split("".join(parts) + escape(shown[done:], quote=False))
        html = "".join(field if len(field) < WORTH_SHARING else repeats.element("span", field) for field in fields)
        return f'<pre class="words code">{html}</pre>'

    def _attribute_for(self, literal: str) -> str | None:
        """Only where the browser, which writes a string as orjson does, will come to the same bytes."""
        with suppress(orjson.JSONDecodeError):
            if orjson.dumps(text := orjson.loads(literal)).decode() == literal:
                return self._held.attribute_for(text)
        return None


def _anchor(path: str) -> str:
    return PurePosixPath(path).stem


def _texts_named(data: bytes) -> list[str]:
    """A damaged record is still shown, as it is."""
    try:
        return texts_named(data)
    except (ValueError, LookupError, TypeError, AttributeError):
        return []
