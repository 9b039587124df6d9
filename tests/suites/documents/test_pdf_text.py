import pytest

from giteval.suites.documents import pdf_text
from giteval.suites.documents.blocks import split_contents

RENT = "Rent is due on the first day of each month, and is paid to the front desk."


def blocks(data, *cited):
    return split_contents(pdf_text.read(data), cited).blocks


def test_pages_keep_their_numbers_and_one_with_no_text_can_be_cited(pdf):
    data = pdf("One\nTwo", "", "Three")
    assert blocks(data) == {"page-1": "One\nTwo", "page-3": "Three"}
    assert blocks(data, "page-2", "page-4") == {"page-1": "One\nTwo", "page-2": "", "page-3": "Three"}
    assert pdf_text.read(data).problem is None


def test_the_outline_gives_the_blocks_and_pages_can_still_be_cited(pdf):
    outline = [("Pets", 1, 675), ("Rent", 0, None), ("Late fees and interest", 1, None), ("Page 1", 2, 690)]
    data = pdf(
        "Lease\nRent is below.\n1. Rent\nIt is 900.",
        "Pets\nPaid monthly.\nPets\nNo dogs.\nLate fees\nand interest\nTen.",
        "Or more.\nSigned.",
        outline=outline,
    )
    headed = {
        "top": "Lease\nRent is below.",
        "rent": "1. Rent\nIt is 900.\n\nPets\nPaid monthly.",
        "pets": "Pets\nNo dogs.",
        "late-fees-and-interest": "Late fees\nand interest\nTen.\n\nOr more.",
        "page-1-1": "Signed.",
    }
    assert blocks(data) == headed
    assert list(blocks(data, "page-3")) == ["page-1", "page-2", "page-3"]
    assert blocks(data, "pets", "page-3") == headed | {"page-3": "Or more.\nSigned."}


def test_columns_ligatures_and_hyphens(pdf):
    columns = b"BT /F 12 Tf 72 700 Td (The \xaerst) Tj 0 -20 Td (left.) Tj 250 20 Td (Then) Tj 0 -20 Td (right.) Tj ET"
    assert blocks(pdf(columns, "Ask the front-\ndesk.")) == {
        "page-1": "The first\nleft.\nThen\nright.",
        "page-2": "Ask the front-\ndesk.",
    }


def test_what_was_typed_into_a_form_is_text(pdf):
    from pypdf.generic import ArrayObject, DictionaryObject, NameObject, NumberObject, RectangleObject, TextStringObject

    def fill(writer):
        field = {"/Subtype": NameObject("/Widget"), "/FT": NameObject("/Tx"), "/T": TextStringObject("rent")}
        field |= {"/V": TextStringObject("900 euros"), "/DA": TextStringObject("/Helv 12 Tf 0 g")}
        field |= {"/Rect": RectangleObject([72, 600, 300, 620]), "/F": NumberObject(4)}
        added = writer.add_annotation(0, DictionaryObject({NameObject(key): value for key, value in field.items()}))
        form = DictionaryObject({NameObject("/Fields"): ArrayObject([added.indirect_reference])})
        writer.root_object[NameObject("/AcroForm")] = form

    assert blocks(pdf("The rent is", edit=fill)) == {"page-1": "The rent is\n900 euros"}


@pytest.mark.parametrize(
    ("stated", "title"), [("Lease of flat 4", "Lease of flat 4"), ("untitled", None), ("flat", None)]
)
def test_only_a_printed_title_counts(pdf, stated, title):
    assert pdf_text.read(pdf("LEASE OF\nFLAT 4\nTerms", title=stated)).title == title


@pytest.mark.parametrize(
    ("pages", "problem"),
    [
        (["[scan]", "", "[scan]"], "it is a scan, with no text. Add a text layer with an OCR program"),
        (["[scan]Scanned with a phone"], "it is a scan, with no text."),
        ([RENT, "[scan]", "[scan]3", "", "[scan]"], "a scan or a picture in place of text on pages 2-3, 5. Add"),
        ([RENT, b"0 0 5 5 re f\n" * 50], "in place of text on page 2."),
        ([RENT, "\x04\x05\x06\x07 \x10\x11"], "its fonts give no readable text on page 2."),
        ([""], "its pages are blank or damaged"),
    ],
)
def test_pages_that_hold_unread_text_are_named(pdf, pages, problem):
    assert problem in pdf_text.read(pdf(*pages)).problem


def test_a_scan_with_a_text_layer_is_read(pdf):
    contents = pdf_text.read(pdf(f"[scan]{RENT}"))
    assert (contents.text, contents.problem) == (RENT, None)


def test_locked_damaged_and_overlong_files(pdf, monkeypatch):
    assert blocks(pdf(RENT, password="")) == {"page-1": RENT}
    assert "locked with a password" in pdf_text.read(pdf(RENT, password="secret")).problem
    # PDFium still holds the last error here.
    assert "damaged" in pdf_text.read(pdf()).problem
    assert "damaged" in pdf_text.read(b"<html>Not found</html>").problem
    assert "damaged" in pdf_text.read(pdf(RENT)[:300]).problem
    assert "its end is missing" in pdf_text.read(pdf(RENT)[:-10]).problem
    monkeypatch.setattr(pdf_text, "MAX_PAGES", 2)
    assert pdf_text.read(pdf("a", "b", "c")).problem == "it is over the limit of 2 pages. Split it"
