"""The text, the pages and the outline of a PDF. Only the reading process imports this."""

import ctypes
import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

from giteval.suites.documents.contents import DocumentContents
from giteval.wording import listed

MAX_PAGES = 10_000
_OCR = "Add a text layer with an OCR program, such as OCRmyPDF"
_DAMAGED = "it is damaged, or is not a PDF. Export it again"
_LOCKED = "it is locked with a password or a certificate. Save a copy that opens without one"
# By a page's fault: what is said of a whole file, what is said of some pages, and the next step.
_FAULTS = {
    "scan": ("it is a scan, with no text", "it has a scan or a picture in place of text", _OCR),
    "garbled": ("its fonts give no readable text", "its fonts give no readable text", _OCR),
    "damaged": ("its pages are damaged", "it is damaged", "Export it again"),
}
# A scanner's stamp or a page number is shorter.
_STAMP_CHARACTERS = 60
# A blank page has fewer, and one whose letters are drawn as shapes has more.
_FEW_SHAPES = 10
# What a printed heading may have before its bookmark's words, such as `Appendix A`.
_LABEL_CHARACTERS = 12
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffd]")
# Ligatures, and the radicals that fonts give for the Chinese characters that look the same.
_LOOK_ALIKES = re.compile(r"[\ufb00-\ufb06\u2f00-\u2fd5]")


class _Bookmark(NamedTuple):
    title: str
    # From the foot of the page, where the bookmark says.
    height: float | None


class _PrintedLine(NamedTuple):
    start: int
    letters: str
    height: float


class _PdfPage(NamedTuple):
    text: str
    headings: list[tuple[int, str]]
    fault: str | None


def read(data: bytes) -> DocumentContents:
    # git gives a PDF that looks like text Windows' line ends, which moves all that its index points to.
    if b"\0" not in data and data.count(b"\n") == data.count(b"\r\n"):
        data = data.replace(b"\r\n", b"\n")
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY) and b"/Encrypt" in data
        return DocumentContents(problem=_LOCKED if is_locked else _DAMAGED)
    with closing(pdf):
        if len(pdf) > MAX_PAGES:
            return DocumentContents(problem=f"it is over the limit of {MAX_PAGES:,} pages. Split it")
        if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
            return DocumentContents(problem="it is an XFA form, whose pages hold none of its text. Print it to a PDF")
        pdf.init_forms()
        bookmarks = _bookmarks(pdf)
        pages = [_page(pdf, index, bookmarks.get(index, [])) for index in range(len(pdf))]
        title = _title(pdf, pages[0].text)
    starts = [0, *accumulate(len(page.text) + 2 for page in pages[:-1])]
    headings = [(start + at, name) for start, page in zip(starts, pages, strict=True) for at, name in page.headings]
    problems = list(_problems(pages))
    if b"%%EOF" not in data.rstrip(b"\0")[-4096:]:
        problems.append("its end is missing, so some text may be too. Copy or export it again")
    text = "\n\n".join(page.text for page in pages)
    return DocumentContents(text, title, headings, starts, problem=". Also, ".join(problems) or None)


def _clean(text: str) -> str:
    # PDFium joins a line that ends in a hyphen to the next, and the hyphen may be a name's or an address's own.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufffe", "-\n")
    return _LOOK_ALIKES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), _CONTROLS.sub("", text))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def _title(pdf: Any, first_page: str) -> str | None:
    """Only one that is printed. Programs fill in others, such as `untitled`, and an answer may cite by title."""
    with suppress(UnicodeDecodeError):
        title = " ".join(_clean(pdf.get_metadata_value("Title")).split())
        lines = [_letters(line) for line in first_page.split("\n")]
        runs = ("".join(lines[first : first + count]) for first in range(len(lines)) for count in (1, 2, 3))
        if _letters(title) and _letters(title) in runs:
            return title
    return None


def _bookmarks(pdf: Any) -> dict[int, list[_Bookmark]]:
    """By the index of their page. One that leads to another file, or nowhere, is no heading."""
    found: dict[int, list[_Bookmark]] = {}
    for bookmark in pdf.get_toc():
        action = raw.FPDFBookmark_GetAction(bookmark)
        target = None if action and raw.FPDFAction_GetType(action) != raw.PDFACTION_GOTO else bookmark.get_dest()
        if target is None or (index := target.get_index()) is None:
            continue
        view, place = target.get_view()
        at = {raw.PDFDEST_VIEW_XYZ: 1, raw.PDFDEST_VIEW_FITH: 0, raw.PDFDEST_VIEW_FITBH: 0}.get(view, len(place))
        with suppress(UnicodeDecodeError):
            if title := " ".join(_clean(bookmark.get_title()).split()):
                found.setdefault(index, []).append(_Bookmark(title, place[at] or None if at < len(place) else None))
    return found


def _page(pdf: Any, index: int, bookmarks: list[_Bookmark]) -> _PdfPage:
    try:
        if pdf.formenv:
            # What was typed into a form becomes part of the page, once that is opened again.
            with closing(pdf[index]) as page:
                raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
        with closing(pdf[index]) as page:
            characters = page.get_textpage()
            printed = characters.get_text_range()
            text, fault = _clean(printed), None
            if len(_CONTROLS.findall(printed)) * 8 > len(printed):
                text, fault, printed = "", "garbled", ""
            elif len(text.strip()) < _STAMP_CHARACTERS and _is_picture(page, has_text=bool(text.strip())):
                fault = "scan"
            lines = list(_lines(characters, printed)) if bookmarks else []
    except pdfium.PdfiumError:
        text, fault, lines = "", "damaged", []
    headings: list[tuple[int, str]] = []
    for bookmark in bookmarks:
        start = _start_of(bookmark, lines, after=headings[-1][0] if headings else 0, end=len(text))
        headings.append((start, bookmark.title))
    return _PdfPage(text, headings, fault)


def _is_picture(page: Any, *, has_text: bool) -> bool:
    images = list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    if not has_text:
        return bool(images) or len(list(page.get_objects([raw.FPDF_PAGEOBJ_PATH]))) > _FEW_SHAPES
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in (i.get_bounds() for i in images))
    return bool(covered > page.get_width() * page.get_height() * 0.7)


def _lines(characters: Any, printed: str) -> Iterator[_PrintedLine]:
    # PDFium counts in units of UTF-16.
    start = units = 0
    x, y = ctypes.c_double(), ctypes.c_double()
    for line in re.split(r"(?<=[\n\ufffe])", printed):
        index = raw.FPDFText_GetCharIndexFromTextIndex(characters, units)
        if (letters := _letters(line)) and raw.FPDFText_GetCharOrigin(characters, index, x, y):
            yield _PrintedLine(start, letters, y.value)
        start += len(_clean(line))
        units += len(line.encode("utf-16-le")) // 2


def _start_of(bookmark: _Bookmark, lines: list[_PrintedLine], after: int, end: int) -> int:
    """The line that has its words, or else the one that it points to. A running head may have the same words."""
    title, height = _letters(bookmark.title), bookmark.height

    def is_title(index: int) -> bool:
        # It may go on over the next lines.
        run = "".join(line.letters for line in lines[index : index + 3])
        stops = accumulate(len(line.letters) for line in lines[index : index + 3])
        before_title = range(min(len(lines[index].letters), _LABEL_CHARACTERS + 1))
        return bool(title) and any(run[:stop].endswith(title) and stop - len(title) in before_title for stop in stops)

    def distance(line: _PrintedLine) -> tuple[float, ...]:
        if height is None:
            return line.start < after, not line.letters.startswith(title[:_LABEL_CHARACTERS]), line.start
        return (abs(line.height - height),)

    found = [line for index, line in enumerate(lines) if is_title(index)]
    if not found and height is not None:
        found = [line for line in lines if line.height <= height + 1]
        if not found:
            # It points below the last line, so its text begins on the next page.
            return end
    return min(found, key=distance).start if found else after


def _problems(pages: list[_PdfPage]) -> Iterator[str]:
    has_text = any(page.text.strip() and not page.fault for page in pages)
    faults = {page.fault for page in pages if page.fault}
    for fault in sorted(faults):
        whole, some, step = _FAULTS[fault]
        numbers = [number for number, page in enumerate(pages, 1) if page.fault == fault]
        part = f"{some} on page{'s' * (len(numbers) > 1)} {_ranges(numbers)}"
        yield f"{part if has_text or len(faults) > 1 else whole}. {step}"
    if not has_text and not faults:
        yield "its pages are blank or damaged. Export it again"


def _ranges(numbers: list[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return listed((f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs), 20)
