"""Splits a document into named blocks: one for each heading, or else pages or numbered paragraphs."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from giteval.suites.documents.contents import DocumentContents
from giteval.suites.documents.html_text import HtmlText

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MARKDOWN = (".md", ".markdown", ".mdx")
_HTML = (".html", ".htm", ".xhtml")
# A parser would miss such a line straight after a tag, where MDX and many authors put one.
_HASH_HEADING = re.compile(r"(?ms)^(```|~~~).*?^\1|^#{1,6}[ \t]+(?P<title>[^\n]+)")
_MAY_HAVE_OTHER_HEADINGS = re.compile(r"(?mi)^ {0,3}(=+|-+)[ \t]*$|^ {1,3}#|<h[1-6]")
_FRONT_MATTER = re.compile(r"(?s)\A\s*?---[ \t]*\n(?!\n).*?\n(---|\.\.\.)[ \t]*(?=\n|\Z)")
_HEADING_END = re.compile(r"[ \t](#+|\{ ?#(?P<anchor>[\w.:-]+) ?\})$")


class Split(NamedTuple):
    title: str | None
    blocks: dict[str, str]


class _Heading(NamedTuple):
    start: int
    title: str
    name: str
    # It has this name in the plain split too, so no other heading may take it.
    is_plain: bool = False


def split_document(text: str, suffix: str, cited: Collection[str] = ()) -> Split:
    """`cited` are the blocks that the suite names.

    The plain split knows only `#` headings and paragraphs. A suite that cites blocks of that split still gets them.
    """
    plain_headings = _hash_headings(text) if suffix in _MARKDOWN else []
    plain = _split_source(text, plain_headings)
    if suffix not in _MARKDOWN + _HTML:
        return plain
    split = _split_html(text) if suffix in _HTML else _split_source(text, _markdown_headings(text, plain_headings))
    blocks = _as_cited([split.blocks, plain.blocks], cited)
    return plain if blocks == plain.blocks else Split(split.title, blocks)


def split_contents(contents: DocumentContents, cited: Collection[str] = ()) -> Split:
    """By heading, or else by page, or else by paragraph. A block with no text is there only if it is cited."""
    text = contents.text
    pages = {f"page-{n}": text[a:b].strip() for n, (a, b) in enumerate(pairwise([*contents.pages, len(text)]), 1)}
    margins = {"header-footer": contents.margins} if contents.margins else {}
    splits = [pages]
    if contents.has_paragraphs:
        # A lone page is only the whole file again.
        splits = [pages, _paragraphs(text)] if len(pages) > 1 else [_paragraphs(text), pages]
    if contents.headings:
        headings = [
            _Heading(start, title, _slug(title)) for start, title in sorted(contents.headings, key=itemgetter(0))
        ]
        splits.insert(0, _split_source(text, headings, reserved=[*pages, *margins]).blocks)
    blocks = _as_cited([split | margins for split in splits], cited)
    return Split(contents.title, {name: block for name, block in blocks.items() if block or name in cited})


def _as_cited(splits: list[dict[str, str]], cited: Collection[str]) -> dict[str, str]:
    """The first split that has all the cited blocks, or else the first of all, with those that it lacks."""
    for blocks in splits:
        if all(name in blocks for name in cited):
            return blocks
    first = splits[0]
    return first | {
        name: text for blocks in splits for name, text in blocks.items() if name in cited and name not in first
    }


def _slug(title: str) -> str:
    return re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) or "section"


def _paragraphs(text: str) -> dict[str, str]:
    parts = [part.strip() for part in re.split(r"\n\s*\n", text) if part.strip()]
    return {str(number): part for number, part in enumerate(parts, 1)}


def _named(headings: list[_Heading], top: str, sections: list[str], reserved: Collection[str] = ()) -> dict[str, str]:
    blocks = {"top": top} if top else {}
    taken = {*blocks, *reserved}
    repeats: Counter[str] = Counter()
    names = {}
    for index, heading in sorted(enumerate(headings), key=lambda pair: not pair[1].is_plain):
        name = heading.name
        while name in taken:
            repeats[heading.name] += 1
            name = f"{heading.name}-{repeats[heading.name]}"
        taken.add(name)
        names[index] = name
    return blocks | {names[index]: section for index, section in enumerate(sections)}


def _split_source(text: str, headings: list[_Heading], reserved: Collection[str] = ()) -> Split:
    if not headings:
        return Split(None, _paragraphs(text))
    top, *sections = (text[a:b].strip() for a, b in pairwise([0, *(h.start for h in headings), len(text)]))
    return Split(headings[0].title, _named(headings, top, sections, reserved))


def _hash_headings(text: str) -> list[_Heading]:
    titles = {match.start(): match["title"].strip() for match in _HASH_HEADING.finditer(text) if match["title"]}
    return [_Heading(start, title, _slug(title), is_plain=True) for start, title in titles.items()]


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table")


def _as_read(start: int, written: str) -> _Heading:
    """A heading without its link targets, its tags, its closing hashes and its `{#anchor}`."""
    end = _HEADING_END.search(written)
    title = written[: end.start()].strip() if end else written
    anchor = end["anchor"] if end else None
    if "](" in title or "</" in title:
        tagged = HtmlText.of(f"<h1>{_markdown().renderInline(title)}</h1>").headings[0]
        title, anchor = tagged.title, anchor or tagged.anchor
    return _Heading(start, title, anchor or _slug(title))


def _markdown_headings(text: str, plain: list[_Heading]) -> list[_Heading]:
    found = {h.start: h for h in _parsed_headings(text)} if _MAY_HAVE_OTHER_HEADINGS.search(text) else {}
    for heading in plain:
        read = _as_read(heading.start, heading.title)
        found[heading.start] = heading if read.name == heading.name else read
    return sorted(found.values())


def _parsed_headings(text: str) -> Iterator[_Heading]:
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    # The dashes that close front matter underline nothing.
    body = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), text)
    tokens = _markdown().block.parse(body, _markdown(), {}, []) or []
    for index, token in enumerate(tokens):
        if token.level or not token.map:
            continue
        first, after = token.map
        if token.type == "heading_open" and (written := tokens[index + 1].content):
            yield _as_read(starts[first], written.replace("\n", " "))
        elif token.type == "html_block":
            for heading in HtmlText.of(text[starts[first] : starts[after]]).headings:
                line, column = heading.position
                yield _Heading(starts[first + line - 1] + column, heading.title, heading.anchor or _slug(heading.title))


def _split_html(markup: str) -> Split:
    page = HtmlText.of(markup)
    headings = [_Heading(h.start, h.title, h.anchor or _slug(h.title)) for h in page.headings]
    if not headings:
        return Split(page.title or None, _html_paragraphs(markup))
    top, *sections = (page.text(a, b) for a, b in pairwise([0, *(h.start for h in headings), len(page.pieces)]))
    return Split(page.title or headings[0].title, _named(headings, top, sections))


def _html_paragraphs(markup: str) -> dict[str, str]:
    """Numbered by the blank lines of the source, so that a number means the same as in the plain split."""
    page = HtmlText()
    blocks = {}
    for number, part in _paragraphs(markup).items():
        start = len(page.pieces)
        page.feed(part + "\n")
        blocks[number] = page.text(start)
    return {number: text for number, text in blocks.items() if text}
