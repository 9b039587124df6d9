import pytest

from giteval.suites.documents.source_names import SourceNames

DOCUMENTS = ["lease.pdf", "a/terms.pdf", "a/rules.md", "b/rules.md", "café menu.pdf", "re\u0301sume\u0301.md", "C#.md"]


@pytest.fixture
def resolver(bare):
    """The suite is in evals/, its collection is evals/docs/, and the command runs in app/."""
    for name in [*(f"evals/docs/{name}" for name in DOCUMENTS), "other/lease.pdf", "app/old/docs/lease.pdf"]:
        bare.write(name, "Text")
    (bare.folder / "app/latest.pdf").symlink_to("../evals/docs/lease.pdf")
    (bare.folder / "shelf").symlink_to("evals/docs")

    def resolver(*more, collection="evals/docs"):
        folders = [bare.folder / "evals", bare.folder / "app", bare.folder]
        names = SourceNames(bare.folder / collection, folders, [*DOCUMENTS, *more])
        return lambda reported: names.own_name(reported.replace("ROOT", str(bare.folder))).replace(
            str(bare.folder), "ROOT"
        )

    return resolver


def test_any_path_to_a_document_is_that_document(resolver):
    own_name = resolver("deleted.pdf")
    paths = [
        *("lease.pdf", "./lease.pdf", "docs/lease.pdf", "evals/docs/lease.pdf", "../evals/docs/lease.pdf"),
        *("docs//a/../lease.pdf", ".\\docs\\lease.pdf", "ROOT/evals/docs/lease.pdf", "latest.pdf", "shelf/lease.pdf"),
        *("file://ROOT/evals/docs/lease.pdf", "file://localhostROOT/shelf/lease.pdf", "file:ROOT/app/latest.pdf"),
        *("/srv/bot-7/docs/lease.pdf", "/srv/bot-7/evals/docs/lease.pdf", "C:\\Users\\ann\\docs\\lease.pdf"),
        *("file:///C:/My%20Files/docs/lease.pdf", "\\\\files\\team\\docs\\lease.pdf"),
    ]
    for block in ("", "#page-3", "#a/b#c"):
        assert {path: own_name(path + block) for path in paths} == dict.fromkeys(paths, f"lease.pdf{block}")
    others = {
        "docs/cafe\u0301 menu.pdf": "café menu.pdf",
        "/srv/bot-7/docs/résumé.md": "re\u0301sume\u0301.md",
        "file://ROOT/evals/docs/caf%C3%A9%20menu.pdf#pr%C3%A8s": "café menu.pdf#près",
        "file://ROOT/evals/docs/C%23.md#top": "C#.md#top",
        "docs/C#.md#top": "C#.md#top",
        "docs/lease.pdf#page=3": "lease.pdf#page-3",
        "docs/b/rules.md#page=3": "b/rules.md#page=3",
        "docs/deleted.pdf": "deleted.pdf",
    }
    assert {path: own_name(path) for path in others} == others


def test_another_file_or_a_doubt_stays_as_it_was_reported(resolver):
    own_name = resolver()
    paths = [
        *("other/lease.pdf", "ROOT/other/lease.pdf", "missing/lease.pdf", "missing/docs/lease.pdf", "terms.pdf"),
        *("rules.md", "docs/terms.pdf", "old/docs/lease.pdf", "ROOT/app/old/docs/lease.pdf", "ROOT/x/docs/lease.pdf"),
        *("/srv/bot-7/lease.pdf", "/srv/bot-7/mydocs/lease.pdf", "/srv/bot-7/app/old/docs/lease.pdf"),
        *("https://hotel.example/docs/lease.pdf", "docs/caf%C3%A9%20menu.pdf", "docs", "", "#top", "a\0b", "#" * 10**5),
    ]
    assert [path for path in paths if own_name(path) != path] == []


def test_a_path_that_leads_to_two_files_is_in_doubt(bare, resolver):
    bare.write("app/docs/a/terms.pdf", "Other text")
    bare.write("evals/docs/docs/lease.pdf", "Other text")
    own_name = resolver("docs/lease.pdf")
    for path in ("docs/a/terms.pdf", "./docs/lease.pdf", "/srv/bot-7/docs/docs/lease.pdf", "docs/lease.pdf"):
        assert own_name(path) == path
    assert own_name("evals/docs/docs/lease.pdf") == "docs/lease.pdf"
    assert own_name("/srv/bot-7/evals/docs/a/terms.pdf") == "a/terms.pdf"


def test_links_in_the_collection_and_to_it(bare, resolver):
    (bare.folder / "evals/docs/current.pdf").symlink_to("lease.pdf")
    own_name = resolver("current.pdf", collection="shelf")
    assert [own_name(f"docs/{name}.pdf") for name in ("lease", "current")] == ["lease.pdf", "current.pdf"]
    assert own_name("/srv/bot-7/shelf/lease.pdf") == own_name("/srv/bot-7/docs/lease.pdf") == "lease.pdf"
