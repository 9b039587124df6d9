import io
import zipfile

import pytest

NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PICTURE = b"q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 80> EI Q\n"


def pdf_of(*pages, outline=(), title=None, password=None, edit=None):
    """A page is its text, with `[scan]` for a picture of a page, or else its operators. Lines are 20 points apart."""
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, Fit, NameObject

    def names(**entries):
        values = {key: NameObject(value) if isinstance(value, str) else value for key, value in entries.items()}
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})

    def operators(text):
        lines = "".join(f"({line}) Tj 0 -20 Td\n" for line in text.removeprefix("[scan]").splitlines())
        return PICTURE * text.startswith("[scan]") + f"BT /F 12 Tf 72 700 Td\n{lines}ET".encode("latin-1")

    writer = PdfWriter()
    for text in pages:
        page = writer.add_blank_page(612, 792)
        page[NameObject("/Resources")] = names(
            Font=names(F=names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica"))
        )
        stream = DecodedStreamObject()
        stream.set_data(text if isinstance(text, bytes) else operators(text))
        page.replace_contents(stream)
    for name, index, height in outline:
        writer.add_outline_item(title=name, page_number=index, fit=Fit.xyz(72, height) if height else Fit.fit())
    if title:
        writer.add_metadata({"/Title": title})
    if edit:
        edit(writer)
    if password is not None:
        writer.encrypt(password, "owner")
    writer.write(data := io.BytesIO())
    return data.getvalue()


def docx_of(body, pages=None, **parts):
    """`parts` are such as `styles`, `footnotes` and `header`, each with the XML inside its root."""

    def links(targets):
        rows = (f'<Relationship Id="r{n}" Type="{OFFICE}/{k}" Target="{t}"/>' for n, (k, t) in enumerate(targets))
        root = 'Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"'
        return f"<{root}>{''.join(rows)}</Relationships>"

    inside = {"document": f"<w:body>{body}</w:body>", **parts}
    kind = "application/vnd.openxmlformats-officedocument.wordprocessingml"
    types = "".join(
        f'<Override PartName="/word/{name}.xml" ContentType="{kind}.{name}{".main" * (name == "document")}+xml"/>'
        for name in inside
    )
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(
            "[Content_Types].xml",
            '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
            f'<Default Extension="xml" ContentType="application/xml"/>{types}</Types>',
        )
        archive.writestr(
            "_rels/.rels", links([("officeDocument", "word/document.xml"), ("extended-properties", "a.xml")])
        )
        archive.writestr("a.xml", f"<Properties><Pages>{pages or ''}</Pages></Properties>")
        archive.writestr("word/_rels/document.xml.rels", links((name, f"{name}.xml") for name in parts))
        for name, xml in inside.items():
            root = "hdr" if name == "header" else name
            archive.writestr(f"word/{name}.xml", f"<w:{root} {NAMESPACES}>{xml}</w:{root}>")
    return data.getvalue()


@pytest.fixture
def pdf():
    return pdf_of


@pytest.fixture
def word():
    return docx_of
