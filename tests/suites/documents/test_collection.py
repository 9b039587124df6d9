import os
import subprocess
import sys

import pytest

from giteval.runtime.masking.secrets import Masker
from giteval.suites.documents import extraction
from giteval.suites.documents.collection import snapshot, texts_in

AGENT = "def answer(q, session):\n    return ' '.join(b.text for b in session.blocks if b.reference == q)"


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


@pytest.fixture
def parsed(monkeypatch):
    """The names of the files that were handed to a reading process."""
    names = []
    real = extraction._in_process
    monkeypatch.setattr(extraction, "_in_process", lambda files: names.extend(f.name for f in files) or real(files))
    return names


def test_a_run_reads_documents_once_and_keeps_the_contact_details_in_them(project, pdf, word, parsed):
    project.write("docs/LEASE.PDF", pdf("Lease", "[scan]", "Write to desk@seaview-hotel.com", edit=compress))
    project.write("docs/rules.docx", word(paragraph("No dogs."), header=paragraph("keys@seaview-hotel.com")))
    project.write("docs/~$rules.docx", b"\x05Owner\xff")
    project.agent(AGENT + " + ' or keys@seaview-hotel.com or ann.lee@gmail.com'")
    cases = [{"id": "a", "input": "LEASE.PDF#page-3", "expected": "Write to", "sources": ["LEASE.PDF#page-3"]}]
    project.suite(cases, collection="docs", criteria=[{"id": "right", "check": "mentions"}])
    [notice] = project.run(code=0)["notices"][:1]
    assert "LEASE.PDF" in notice
    assert "on page 2" in notice
    answer = project.attempts()[0]["answer"]
    assert answer.startswith("Write to desk@seaview-hotel.com or keys@seaview-hotel.com or ")
    assert "ann.lee" not in answer
    assert list(project.records("collection")[0]["documents"]) == ["LEASE.PDF", "rules.docx"]
    assert sorted(parsed) == ["LEASE.PDF", "rules.docx"]


def compress(writer):
    for page in writer.pages:
        page.compress_content_streams()


def test_the_cache_serves_later_commands_until_the_file_or_its_parser_changes(bare, pdf, parsed, monkeypatch, isolated):
    def read_afresh():
        extraction._known.clear()
        return next(texts_in(bare.folder / "docs"))

    bare.write("docs/a.pdf", pdf("One"))
    assert (read_afresh(), read_afresh(), len(parsed)) == ("One", "One", 1)
    [entry] = (isolated / ".cache/giteval/documents").iterdir()
    entry.write_text('{"text": "On')
    assert (read_afresh(), len(parsed)) == ("One", 2)
    os.utime(entry, (0, 0))
    bare.write("docs/a.pdf", pdf("Two"))
    assert (next(texts_in(bare.folder / "docs")), entry.exists()) == ("Two", False)
    monkeypatch.setattr(extraction, "_parser_version", lambda suffix: "next")
    monkeypatch.setenv("XDG_CACHE_HOME", str(bare.folder / "docs/a.pdf"))
    assert (read_afresh(), len(parsed)) == ("Two", 4)


def test_each_unread_file_has_its_reason_and_nothing_is_printed(bare, pdf, capfd):
    files = {f"scan-{number}.pdf": pdf("[scan]") for number in range(7)}
    files |= {"empty.docx": b"", "lfs.pdf": b"version https://git-lfs.github.com/spec/v1\n", "old.DOC": b"\xd0\xcf"}
    for name, data in files.items():
        bare.write(f"docs/{name}", data)
    (bare.folder / "docs/gone.pdf").symlink_to("nowhere")
    with (bare.folder / "docs/huge.pdf").open("wb") as file:
        file.truncate(2**28 + 1)
    taken = snapshot(bare.folder / "docs", Masker())
    assert [notice.partition("in full, ")[2] for notice in taken.notices] == [
        "empty.docx: it is empty.",
        "gone.pdf: cannot read this: No such file or directory.",
        "huge.pdf: this is over the limit of 256 MiB. Split it.",
        "lfs.pdf: it is a pointer of Git LFS. Run `git lfs pull`.",
        "old.DOC: giteval does not read .doc files. Save it as .docx or PDF.",
        f"{', '.join(list(files)[:7])}: it is a scan, with no text. "
        "Add a text layer with an OCR program, such as OCRmyPDF.",
    ]
    assert (taken.blocks, capfd.readouterr()) == ([], ("", ""))


def test_a_file_that_stops_its_parser_costs_only_itself(bare, pdf, word, monkeypatch):
    monkeypatch.setattr(extraction, "MAX_SECONDS", 2)
    bare.write("docs/a.docx", word(paragraph("a") * 500_000))
    bare.write("docs/b.pdf", pdf("Read"))
    taken = snapshot(bare.folder / "docs", Masker())
    assert "went over the limit" in taken.record.failed()["a.docx"]
    assert [block.text for block in taken.blocks] == ["Read"]


def test_a_clone_with_windows_line_ends_has_the_same_record(project, pdf):
    project.write("docs/lease.pdf", pdf("Rent\nIt is 900.", "Pets", outline=[("Pets", 1, None)]))
    project.commit_all()
    clone = project.clone("windows", "-c", "core.autocrlf=true")
    assert b"\r\n" in (clone.folder / "docs/lease.pdf").read_bytes()
    theirs = snapshot(clone.folder / "docs", Masker())
    for entry in extraction._folder().iterdir():
        entry.unlink()
    assert theirs == snapshot(project.folder / "docs/lease.pdf", Masker())
    assert [block.block for block in theirs.blocks] == ["top", "pets"]


def test_the_parsers_are_never_imported_by_the_command(bare, pdf):
    bare.write("docs/a.pdf", pdf("One"))
    program = (
        "import sys, pathlib; from giteval.suites.documents.collection import texts_in;"
        "print(next(texts_in(pathlib.Path('docs'))), {'pypdfium2', 'docx', 'lxml'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "One set()\n"
