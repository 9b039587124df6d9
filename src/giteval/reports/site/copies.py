"""The records that a site carries. Those of which a run has many are gathered in one page for each page that links."""

from collections.abc import Callable
from html import escape
from pathlib import PurePosixPath

from markupsafe import Markup

from giteval.records.base import Record
from giteval.records.definitions import Case, Criterion
from giteval.records.diagnoses import Conclusion, Suggestion
from giteval.records.judgments import JudgeCall, Judgment
from giteval.records.labels import Label
from giteval.records.runs import Attempt, Trace
from giteval.reports.escaping import printable

GATHERED: tuple[type[Record], ...] = (
    Case,
    Criterion,
    Attempt,
    Trace,
    Judgment,
    JudgeCall,
    Suggestion,
    Conclusion,
    Label,
)
# In bytes. A larger record stays a file of its own, so that the page opens quickly.
LARGE = 2**18


# From a record's path in the store to its bytes.
Reader = Callable[[str], bytes | None]


class Copies:
    """What one page links to."""

    def __init__(self, page: str, read: Reader) -> None:
        self.page = f"records/{page}"
        self.files: dict[str, bytes] = {}
        self._read = read
        self._addresses: dict[str, str] = {}
        self._sections: dict[str, str] = {}

    def address(self, kind: type[Record], path: str) -> str:
        """From the site's root."""
        if kind not in GATHERED:
            return f"records/{path}"
        if path not in self._addresses:
            self._addresses[path] = self._place(path)
        return self._addresses[path]

    def _place(self, path: str) -> str:
        own_file = f"records/{path}"
        data = self._read(path)
        if data is None:
            shown = '<p class="warn">The store lacks this record. <code>giteval verify</code> lists the damage.</p>'
        elif len(data) <= LARGE and printable(text := data.decode(errors="surrogateescape")) == text:
            shown = f'<pre class="words code">{escape(text, quote=False)}</pre>'
        else:
            # A page would have to change what it cannot print, and the hash with it.
            self.files[own_file] = data
            return own_file
        anchor = escape(PurePosixPath(path).stem)
        self._sections.setdefault(
            anchor, f'<section class="copy" id="{anchor}"><h2>{escape(path)}</h2>{shown}</section>'
        )
        return f"{self.page}#{anchor}"

    @property
    def sections(self) -> Markup:
        return Markup("\n".join(self._sections.values()))
