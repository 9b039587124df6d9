"""The text, the headings and the pages of a Word file. Only the reading process imports this.

python-docx opens the file. Its own `text` leaves out content controls, tracked insertions, text boxes and notes, so
the elements are walked here.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from giteval.suites.documents.contents import DocumentContents
from giteval.suites.files.text import MAX_BYTES

MAX_XML_BYTES = 64 * 2**20
_OLE_FILE = b"\xd0\xcf\x11\xe0"
_STRICT = b"purl.oclc.org/ooxml"
_ALTERNATIVES = "{http://schemas.openxmlformats.org/markup-compatibility/2006}AlternateContent"
_BODY_LEVEL = "9"
# Marks in the text, which XML cannot hold: a page break that was typed, one that Word noted as it laid the pages out,
# a paragraph that must begin a page, a picture, and a heading.
_TYPED, _NOTED, _OWN_PAGE, _PICTURE, _HEADING = "\x01\x02\x03\x04\x05"
_MARK = re.compile("([\x01-\x05])")
_BREAK = re.compile("[\x01-\x03]")
_CHARACTERS = {
    qn("w:tab"): "\t",
    qn("w:ptab"): "\t",
    qn("w:cr"): "\n",
    qn("w:noBreakHyphen"): "-",
    qn("w:lastRenderedPageBreak"): _NOTED,
}
_TEXTS = {qn("w:t"), qn("m:t")}
_PICTURES = {qn("w:drawing"), qn("w:pict"), qn("w:object")}
_NOTES = {qn("w:footnoteReference"): qn("w:footnote"), qn("w:endnoteReference"): qn("w:endnote")}
# Tracked deletions, the reading aids above East Asian words, and formatting.
_UNSEEN = {qn(f"w:{tag}") for tag in ("del", "moveFrom", "rt", "pPr", "rPr", "sdtPr")}


def read(data: bytes) -> DocumentContents:
    if data.startswith(_OLE_FILE):
        problem = "it is locked with a password, or in Word's old format. Save it as .docx, with no password"
        return DocumentContents(problem=problem)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for what, ending, limit in (("it", "", MAX_BYTES), ("its XML", ".xml", MAX_XML_BYTES)):
                if sum(entry.file_size for entry in archive.infolist() if entry.filename.endswith(ending)) > limit:
                    problem = f"unpacked, {what} is over the limit of {limit // 2**20} MiB. Split it"
                    return DocumentContents(problem=problem)
            if _STRICT in archive.read("_rels/.rels"):
                return DocumentContents(problem="it is in Strict Open XML. Save it as a plain Word document")
        return _WordFile(docx.Document(io.BytesIO(data))).contents()
    except MemoryError:
        raise
    # The libraries for zip files, XML and Word each have errors of their own.
    except Exception:
        return DocumentContents(problem="it is damaged, or is not a Word document. Save it again as .docx")


def _setting(element: Any, path: str) -> str | None:
    """One that is there without a value is on."""
    found = element.find("/".join(map(qn, path.split("/"))))
    return None if found is None else str(found.get(qn("w:val"), "1"))


def _is_on(setting: str | None) -> bool:
    return setting in ("1", "true", "on")


def _bare(text: str) -> str:
    return " ".join(_MARK.sub("", text).split())


def _within(parent: Any, *tags: str) -> Iterator[Any]:
    """Its children with these tags, also where a content control or a tracked change is wrapped around them."""
    for child in parent:
        if child.tag in map(qn, tags):
            yield child
        elif child.tag not in _UNSEEN:
            yield from _within(child[:1] if child.tag == _ALTERNATIVES else child, *tags)


def _related(owner: Any, *kinds: str) -> list[Any]:
    links = [link for link in owner.rels.values() if link.reltype in kinds and not link.is_external]
    return [parse_xml(link.target_part.blob) for link in links]


class _WordFile:
    def __init__(self, document: Any) -> None:
        self._part = document.part
        self._body = document.element.body
        self._styles = {style.get(qn("w:styleId")): style for style in document.styles.element}
        notes = _related(self._part, RELATIONSHIP_TYPE.FOOTNOTES, RELATIONSHIP_TYPE.ENDNOTES)
        self._notes = {(note.tag, note.get(qn("w:id"))): note for part in notes for note in part}

    def contents(self) -> DocumentContents:
        marked, titles, title = self._marked_body()
        text, starts, pages = _without_marks(marked)
        properties = _related(self._part.package, RELATIONSHIP_TYPE.EXTENDED_PROPERTIES)
        counts = [part.findtext("{*}Pages", "").strip() for part in properties]
        # A program that counts its pages without noting their ends leaves every page's number in doubt.
        if any(count.isdecimal() and int(count) > len(pages) for count in counts):
            pages = []
        parts = _related(self._part, RELATIONSHIP_TYPE.HEADER, RELATIONSHIP_TYPE.FOOTER)
        margins = dict.fromkeys(_MARK.sub("", self._flowing(part)).strip() for part in parts)
        problem = None
        if self._body.find(f".//{qn('w:altChunk')}") is not None:
            problem = "some of its text is a file of another format inside it. Open it in Word, and save it again"
        elif not text.strip():
            scan = "it is a scan, with no text. Save it as a PDF, and add a text layer with an OCR program"
            problem = scan if _PICTURE in marked else "it has no text"
        headings = list(zip(starts, titles, strict=True))
        # A page's number alone is no text.
        worded = [margin for margin in margins if margin and not margin.isdecimal()]
        return DocumentContents(text, title, headings, pages, "\n\n".join(worded), problem, has_paragraphs=True)

    def _marked_body(self) -> tuple[str, list[str], str | None]:
        """With the words of its headings, and its title."""
        sections = self._body.xpath(".//w:pPr/w:sectPr | ./w:sectPr")
        # A section says how it begins at its own end.
        ends_page = [
            s for s, then in pairwise(sections) if _setting(then, "w:type") not in ("continuous", "nextColumn")
        ]
        pieces, headings, title = [], [], None
        for block in _within(self._body, "w:p", "w:tbl"):
            if block.tag == qn("w:tbl"):
                pieces.append(self._table(block))
                continue
            asides: list[str] = []
            text = self._inline(block, asides)
            styles = self._styles_of(block)
            if (words := _bare(text)) and _is_heading(styles):
                headings.append(words)
                text = _HEADING + text
            elif words and not title and any((_setting(s, "w:name") or "").lower() == "title" for s in styles):
                title = words
            own_page = next(filter(None, (_setting(style, "w:pPr/w:pageBreakBefore") for style in styles)), None)
            before = _OWN_PAGE if _is_on(own_page) else ""
            after = _TYPED if block.find(f"{qn('w:pPr')}/{qn('w:sectPr')}") in ends_page else ""
            pieces.append(before + "\n".join([text, *asides]) + after)
        return "\n\n".join(pieces), headings, title

    def _styles_of(self, paragraph: Any) -> list[Any]:
        """The paragraph, its style, and those that this is based on. The first to have a setting decides it."""
        chain = [paragraph]
        name = _setting(paragraph, "w:pPr/w:pStyle")
        while name and (style := self._styles.get(name)) is not None and style not in chain:
            chain.append(style)
            name = _setting(style, "w:basedOn")
        return chain

    def _flowing(self, parent: Any) -> str:
        """The paragraphs and tables of a cell, a note, a text box or a header."""
        lines: list[str] = []
        for block in _within(parent, "w:p", "w:tbl"):
            asides: list[str] = []
            lines += [self._table(block) if block.tag == qn("w:tbl") else self._inline(block, asides), *asides]
        return "\n".join(line.strip() for line in lines if line.strip())

    def _table(self, table: Any) -> str:
        rows = []
        for row in _within(table, "w:tr"):
            if _setting(row, "w:trPr/w:del"):
                continue
            cells = [self._flowing(cell).replace("\n", " ") for cell in _within(row, "w:tc")]
            # Where a row goes over a page's end, Word notes that in each of its cells.
            longest = max(range(len(cells)), key=lambda index: cells[index].count(_NOTED), default=0)
            cells = [cell if index == longest else _BREAK.sub("", cell) for index, cell in enumerate(cells)]
            rows.append((" | " if any(map(_bare, cells)) else "").join(cells))
        return "\n".join(filter(None, rows))

    def _inline(self, element: Any, asides: list[str]) -> str:
        """Text boxes and notes go to `asides`, so that they break no sentence."""
        tag = element.tag
        if tag in _TEXTS:
            return str(element.text or "")
        if tag in _CHARACTERS:
            return _CHARACTERS[tag]
        if tag == qn("w:br"):
            return f"\n{_TYPED}" if element.get(qn("w:type")) == "page" else "\n"
        if tag in _UNSEEN or (tag == qn("w:r") and _is_on(_setting(element, "w:rPr/w:vanish"))):
            return ""
        if tag == _ALTERNATIVES:
            # Each holds the same thing, for another version of Word.
            known = len(asides)
            texts = (self._inline(child, asides) for child in element)
            return next((text for text in texts if text or len(asides) > known), "")
        if tag in _NOTES or tag == qn("w:txbxContent"):
            aside = self._notes.get((_NOTES[tag], element.get(qn("w:id"))), ()) if tag in _NOTES else element
            asides += filter(None, [_BREAK.sub("", self._flowing(aside))])
            return ""
        return (_PICTURE if tag in _PICTURES else "") + "".join(self._inline(child, asides) for child in element)


def _is_heading(styles: list[Any]) -> bool:
    for style in styles:
        if level := _setting(style, "w:pPr/w:outlineLvl"):
            return level != _BODY_LEVEL
        # In any language, the file has the English name of a style that comes with Word.
        if re.fullmatch(r"(?i)heading [1-9]", _setting(style, "w:name") or ""):
            return True
    return False


def _without_marks(marked: str) -> tuple[str, list[int], list[int]]:
    """With where the headings and the pages begin."""
    pieces, headings, pages = [], [], [0]
    length = 0
    # The last break, while nothing has followed it.
    begun_by: str | None = _OWN_PAGE
    for piece in _MARK.split(marked):
        if piece == _HEADING:
            headings.append(length)
        elif piece in (_TYPED, _NOTED, _OWN_PAGE):
            # Word also notes the page that a typed break or a paragraph's setting begins.
            if piece == _TYPED or not begun_by or piece == begun_by == _NOTED:
                pages.append(length)
            begun_by = piece
        else:
            begun_by = None if piece.strip() else begun_by
            if piece != _PICTURE:
                pieces.append(piece)
                length += len(piece)
    return "".join(pieces), headings, pages
