"""The HTML that is made outside the templates: rendered Markdown, and the labels of table cells."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from html import escape
from unicodedata import east_asian_width

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token
from markupsafe import Markup

from giteval.reports.escaping import printable

# A longer text is only shown as typed.
MAX_MARKDOWN = 50_000
# The most columns that fit a phone.
NARROW_TABLE = 3
_MARKS = re.compile(r"[*_`|\[<]|~~|^ {0,3}(?:[#>=+-]|\d+[.)]\s)", re.MULTILINE)
_PLAIN = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak", "hardbreak"}
_CELL = re.compile(r"<(tr|td|th)\b([^>]*)>")
_TABLE = re.compile(r"<table>.*?</table>", re.DOTALL)
_HEADING = re.compile(r"<th\b.*?</th>")
_SPAN = re.compile(r'colspan="(\d+)"')


class _AnswerMarkdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("http://", "https://", "mailto:"))


def _emphasis(state: StateInline, silent: bool) -> bool:
    """Chinese has no spaces, so beside it `**` may open before punctuation, and close after it.

    In `2*3*4` it multiplies, and must not vanish.
    """
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before, after = state.src[max(start - 1, 0) : start], state.src[state.pos : state.pos + 1]
    around = before + after
    for delimiter in state.delimiters[known:]:
        if (state.src[start] == "*" or delimiter.length > 1) and any(east_asian_width(c) in "WF" for c in around):
            delimiter.open, delimiter.close = bool(after.strip()), bool(before.strip())
        elif before and after and around.isascii() and around.isalnum() and (delimiter.length == 1 or around.isdigit()):
            delimiter.open = delimiter.close = False
    return True


@cache
def _reader() -> MarkdownIt:
    # Without the rules for them, an image reads as a link, and a link's definition stays in sight.
    reader = _AnswerMarkdown("js-default", {"breaks": True, "maxNesting": 20}).disable(["image", "reference"])
    reader.inline.ruler.at("emphasis", _emphasis)
    return reader


def _tame(token: Token) -> None:
    if token.type.startswith("heading_"):
        token.attrs = {"class": f"heading {token.tag}"} if token.nesting > 0 else {}
        token.tag = "p"
    elif token.type == "link_open":
        token.attrs["rel"] = "noopener noreferrer nofollow"
    elif alignment := token.attrs.pop("style", None):
        token.attrs["class"] = str(alignment).replace("text-align:", "align-")
    elif token.type == "fence":
        token.info = ""


def _fitted(table: re.Match[str]) -> str:
    header = [Markup(cell).striptags() for cell in _HEADING.findall(table[0])]
    return f'<div class="scroll{" stacked" * (len(header) > NARROW_TABLE)}">{labelled(table[0], header)}</div>'


@lru_cache(maxsize=512)
def rendered(text: str) -> Markup | None:
    """The text as Markdown that loads and runs nothing, or None if it would read the same as typed."""
    if len(text) > MAX_MARKDOWN or not _MARKS.search(text):
        return None
    reader = _reader()
    blocks = reader.parse(printable(text.replace("\r\n", "\n")))
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    if all(token.type in _PLAIN for token in tokens):
        return None
    for token in tokens:
        _tame(token)
    html = Markup(_TABLE.sub(_fitted, reader.renderer.render(blocks, reader.options, {})))
    # A bare "42." is an empty list to Markdown.
    return html if html.striptags() else None


def labelled(rows: str, header: Sequence[str]) -> Markup:
    """Rendered rows with each cell's heading in `data-label`, which the style sheet shows when it stacks them."""
    labels = [f' data-label="{escape(str(name))}"' if name else "" for name in header]
    column = 0

    def label(cell: re.Match[str]) -> str:
        nonlocal column
        tag, attributes = cell.groups()
        if tag == "tr":
            column = 0
            return cell[0]
        span = _SPAN.search(attributes)
        column += int(span[1]) if span else 1
        return cell[0] if span or tag == "th" or column > len(labels) else f"<td{attributes}{labels[column - 1]}>"

    return Markup(_CELL.sub(label, rows))
