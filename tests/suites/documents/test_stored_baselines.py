from compatibility.conftest import in_last_release  # noqa: F401

from giteval.analysis.gate.scene import collection_change
from giteval.records.definitions import Collection, Document


def test_a_baseline_from_before_they_were_read_still_gates(bare, in_last_release, pdf, word):  # noqa: F811
    bare.git("init", "--quiet", "-b", "main")
    bare.write("docs/lease.pdf", pdf("Rent", "[scan]"))
    bare.write("docs/scan.pdf", pdf("[scan]"))
    bare.write("docs/locked.pdf", pdf("Rent", password="secret"))
    bare.write("docs/rules.docx", word("<w:p><w:r><w:t>No dogs.</w:t></w:r></w:p>"))
    bare.write("docs/old.doc", b"\xd0\xcf\x11\xe0")
    bare.write("docs/~$rules.docx", b"\x05Owner\xff")
    bare.agent()
    bare.suite([{"id": "a", "input": "a", "expected": "a", "sources": ["lease.pdf"]}], collection="docs")
    bare.commit_all()
    for command in (["init"], ["run", "suite.yaml"], ["baseline", "set", "latest", "--reason", "first"]):
        assert in_last_release(bare, *command)["exit"] == 0
    bare.run(code=0)
    assert bare.json("gate", "latest")["verdict"] == "no_change"
    bare.write("docs/scan.pdf", pdf("[scan]", "[scan]"))
    bare.run(code=0)
    assert "1 document of the collection changed: scan.pdf" in " ".join(bare.cli("gate", "latest").out.split())


def test_another_parser_is_no_change():
    readings = [{"blocks": {"page-1": "1" * 64}}, {"blocks": {"page-1": "2" * 64}, "title": "Lease"}]
    readings += [{"blocks": {"page-1": "1" * 64}, "error": "page 2 is a scan"}, {"error": "a"}, {"error": "b"}]
    collections = [Collection(documents={"a.pdf": Document(hash="0" * 64, **fields)}) for fields in readings]
    assert {collection_change(one, other) for one in collections for other in collections} == {None}
