"""The text and the headings of HTML, as a reader sees them.

The standard library does the parsing. Extractors such as html-text give no heading's anchor or position, and space the
text differently, which would change the names and the hashes of stored blocks.
"""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_UNSEEN = ("script", "style", "template", "title", "noscript", "svg")
_ON_OWN_LINE = (
    *("address", "article", "aside", "blockquote", "br", "caption", "dd", "details", "div", "dt", "figcaption"),
    *("footer", "header", "hr", "li", "main", "nav", "ol", "option", "p", "pre", "section", "summary", "table"),
    *("tr", "ul", *_HEADINGS),
)
_PERMALINKS = ("¶", "#")


@dataclass
class HtmlHeading:
    # Where its tag starts: the line, from 1, and the column, from 0.
    position: tuple[int, int]
    # How many pieces of text come before it.
    start: int
    anchor: str | None
    words: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return " ".join("".join(self.words).split())


class HtmlText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.headings: list[HtmlHeading] = []
        self.title = ""
        self._unseen: list[str] = []
        self._in_heading = False
        self._in_pre = False
        # The id of a section or an anchor that no text has followed yet.
        self._anchor: str | None = None

    @classmethod
    def of(cls, markup: str) -> "HtmlText":
        page = cls()
        page.feed(markup)
        page.close()
        return page

    def text(self, start: int = 0, end: int | None = None) -> str:
        lines = "".join(self.pieces[start:end]).split("\n")
        return "\n".join(line.rstrip() for line in lines if line.strip()).strip()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._unseen.append(tag)
        if self._unseen:
            return
        named = dict(attrs)
        anchor = named.get("id") or (named.get("name") if tag == "a" else None)
        if tag in _HEADINGS:
            self.headings.append(HtmlHeading(self.getpos(), len(self.pieces), anchor or self._anchor))
            self._in_heading = True
            self._anchor = None
        elif self._in_heading:
            self.headings[-1].anchor = self.headings[-1].anchor or anchor
        elif tag in ("a", "section"):
            self._anchor = anchor or self._anchor
        self._in_pre |= tag == "pre"
        self._separate(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag in self._unseen:
            del self._unseen[self._unseen.index(tag) :]
        elif not self._unseen:
            self._in_heading &= tag not in _HEADINGS
            self._in_pre &= tag != "pre"
            self._separate(tag)

    def handle_data(self, data: str) -> None:
        if self._unseen == ["title"]:
            self.title = " ".join((self.title + data).split())
        if self._unseen or (self._in_heading and data in _PERMALINKS and self.lasttag == "a"):
            return
        if data.strip():
            self._anchor = None
        self._add(data if self._in_pre else self._collapsed(data))

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Browsers take `<![x]>` for a comment, where this parser would raise."""
        return self.parse_bogus_comment(i)

    def _collapsed(self, data: str) -> str:
        text = re.sub(r"[ \t\n\f]+", " ", data)
        return text.lstrip(" ") if not self.pieces or self.pieces[-1].endswith((" ", "\n")) else text

    def _separate(self, tag: str) -> None:
        if tag in _ON_OWN_LINE:
            self._add("\n")
        elif tag in ("td", "th"):
            self._add(self._collapsed(" "))

    def _add(self, text: str) -> None:
        if text:
            self.pieces.append(text)
            if self._in_heading:
                self.headings[-1].words.append(text)
