import io
import zipfile

import docx
import pytest

from giteval.suites.documents import docx_text
from giteval.suites.documents.blocks import split_contents

NOTED = "<w:r><w:lastRenderedPageBreak/></w:r>"
TYPED = '<w:r><w:br w:type="page"/></w:r>'
PICTURE = "<w:r><w:drawing/></w:r>"


def run(text):
    return text if text.startswith("<") else f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def p(*runs, style=None, settings=""):
    named = f'<w:pStyle w:val="{style}"/>' if style else ""
    return f"<w:p><w:pPr>{named}{settings}</w:pPr>{''.join(map(run, runs))}</w:p>"


def table(*rows):
    cells = ("".join(f"<w:tc>{cell}</w:tc>" for cell in row) for row in rows)
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"


def level(number):
    return f'<w:outlineLvl w:val="{number}"/>'


def style(key, name, based_on="", settings=""):
    inside = f'<w:name w:val="{name}"/><w:basedOn w:val="{based_on}"/><w:pPr>{settings}</w:pPr>'
    return f'<w:style w:type="paragraph" w:styleId="{key}">{inside}</w:style>'


def blocks(data, *cited):
    return split_contents(docx_text.read(data), cited).blocks


def test_a_file_with_words_own_styles():
    document = docx.Document()
    document.add_heading("House rules", 0)
    document.add_heading("退货 policy", 1)
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Days", "30"), strict=True):
        cell.text = text
    document.add_page_break()
    document.add_heading("Pets", 2)
    document.add_paragraph("No dogs.")
    document.sections[0].footer.paragraphs[0].text = "desk@hotel.example"
    document.save(data := io.BytesIO())
    headed = {"top": "House rules", "退货-policy": "退货 policy\n\nDays | 30", "pets": "Pets\n\nNo dogs."}
    contents = docx_text.read(data.getvalue())
    assert split_contents(contents) == ("House rules", headed | {"header-footer": "desk@hotel.example"})
    assert split_contents(contents, ["page-2"]).blocks["page-2"] == "Pets\n\nNo dogs."


def test_headings_go_by_outline_level_in_any_language(word):
    styles = [
        style("berschrift1", "heading 1"),
        style("Klausel", "Klausel", "berschrift1"),
        style("a3", "条款", settings=level(2)),
        style("Inhalt", "TOC Heading", "berschrift1", level(9)),
        style("Loop", "Loop", "Loop"),
    ]
    body = [p(name, style=name) for name in ("Inhalt", "berschrift1", "Klausel", "a3", "Loop", "Unknown")]
    body += [p("Direct", settings=level(0)), p("Body", style="Klausel", settings=level(9)), p(style="Klausel")]
    assert list(blocks(word("".join(body), styles="".join(styles)))) == [
        "top",
        "berschrift1",
        "klausel",
        "a3",
        "direct",
    ]


def test_text_is_read_as_it_stands_with_all_changes_accepted(word):
    box = f"<w:txbxContent>{p('In a box.')}</w:txbxContent>"
    body = [
        p(
            "Rent is ",
            "<w:del><w:r><w:delText>800</w:delText></w:r></w:del>",
            f"<w:ins>{run('900')}</w:ins>",
            '<w:r><w:footnoteReference w:id="2"/></w:r>',
            f"<w:moveFrom>{run(' moved')}</w:moveFrom>",
            "<w:r><w:rPr><w:vanish/></w:rPr><w:t> hidden</w:t></w:r><w:r><w:instrText>REF x</w:instrText></w:r>",
            f"<w:r><mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>",
            "</mc:AlternateContent></w:r>",
            f"<w:sdt><w:sdtContent><w:hyperlink>{run(' a month.')}</w:hyperlink></w:sdtContent></w:sdt>",
        ),
        f"<w:sdt><w:sdtContent>{p('In a control.')}</w:sdtContent></w:sdt>",
        table([p("Pets"), p("Cats") + table([p("Fee"), p("5")])], [p(), p()], [p(), p("Dogs")]),
        p("Last."),
    ]
    notes = f'<w:footnote w:id="1">{p("Unused.")}</w:footnote><w:footnote w:id="2">{p("In euros.")}</w:footnote>'
    assert blocks(word("".join(body), footnotes=notes, header=p("7"))) == {
        "1": "Rent is 900 a month.\nIn euros.\nIn a box.",
        "2": "In a control.",
        "3": "Pets | Cats Fee | 5\n | Dogs",
        "4": "Last.",
    }


@pytest.mark.parametrize(
    ("body", "pages"),
    [
        (p("a", NOTED, "b"), {1: "a", 2: "b"}),
        (p("a", TYPED) + p(NOTED, "b"), {1: "a", 2: "b"}),
        (p("a", TYPED, TYPED, "b"), {1: "a", 3: "b"}),
        (p("a", TYPED) + p(NOTED, PICTURE) + p(NOTED, "b"), {1: "a", 3: "b"}),
        (p("a", settings="<w:pageBreakBefore/>") + p(NOTED, "b", settings="<w:pageBreakBefore/>"), {1: "a", 2: "b"}),
        (p("a", settings="<w:sectPr/>") + p("b") + "<w:sectPr/>", {1: "a", 2: "b"}),
        (table([p("a", NOTED, "b"), p("c", NOTED, "d")]) + p(NOTED, "e"), {1: "a", 2: "b | cd", 3: "e"}),
    ],
)
def test_pages_are_those_that_the_file_records(word, body, pages):
    assert blocks(word(body, pages=max(pages))) == {f"page-{number}": text for number, text in pages.items()}


def test_without_all_its_pages_a_file_has_paragraphs(word):
    body = p("a", TYPED) + p("b")
    assert blocks(word(body, pages=5), "page-2") == blocks(word(body), "2") == {"1": "a", "2": "b"}
    continuous = p("a", settings="<w:sectPr/>") + p("b") + '<w:sectPr><w:type w:val="continuous"/></w:sectPr>'
    assert blocks(word(continuous)) == {"1": "a", "2": "b"}
    assert blocks(word(continuous), "page-1") == {"page-1": "a\n\nb"}


def test_what_cannot_be_read_is_named(word, monkeypatch):
    def problem(data):
        return docx_text.read(data).problem

    assert "it is a scan" in problem(word(p(PICTURE)))
    assert problem(word(p())) == "it has no text"
    assert "another format inside it" in problem(word(p("a") + "<w:altChunk/>"))
    assert "locked with a password" in problem(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
    for damaged in (b"text", word(p("a"))[:-30], word("<w:p>"), word("<w:sdt>" * 999 + "</w:sdt>" * 999)):
        assert "damaged" in problem(damaged)
    monkeypatch.setattr(docx_text, "MAX_XML_BYTES", 2**20)
    assert problem(word("<w:p/>" * 2**18)) == "unpacked, its XML is over the limit of 1 MiB. Split it"
    monkeypatch.setattr(docx_text, "MAX_BYTES", 2**20)
    with zipfile.ZipFile(packed := io.BytesIO(word(p("a"))), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/media/image.bmp", bytes(2**20))
    assert problem(packed.getvalue()) == "unpacked, it is over the limit of 1 MiB. Split it"
