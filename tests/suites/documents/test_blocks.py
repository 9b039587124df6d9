import pytest

from giteval.analysis.gate.scene import collection_change
from giteval.suites.documents.blocks import split_document
from giteval.suites.loader import load_suite

STAY = "Welcome.\n\nPets\n----\nDogs stay free.\n"
FAQ = """<!doctype html><html><head><title>Hotel FAQ</title><style>h2 { color: red }</style>
<script>document.write("<h2>Fake</h2>")</script></head>
<body><p>Hello.</p><![odd]><!-- <h2>Old</h2> -->
<h2 id="wifi">Wi-Fi <a href="#wifi">¶</a></h2><p>Free &amp;
  <b>fast</b>.</p><table><tr><td>Code</td><td>42</td></tr></table>
<section id="car"><h2>Parking</h2><ul><li>One<li>Two</ul></section><H3>Late check-out</H3>Noon.</body></html>"""


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (STAY, ["top", "pets"]),
        ("# Stay\nHi.\n\nPets\n===\nDogs.", ["stay", "pets"]),
        (
            '# Hotel\n\n<h2>Keys</h2>\nAsk.\n\n<div>\n<h2 id="Spa">The spa</h2>\n</div>',
            ["hotel", "keys", "Spa"],
        ),
        ("---\ntitle: Stay\n---\n\nOne.\n\n---\n\nTwo.", ["1", "2", "3", "4"]),
        ("# A\n```\nPets\n---\n<h2>x</h2>\n```\n\n<!-- <h2>y</h2> -->\n\na | b\n--- | ---\n1 | 2", ["a"]),
        ("## Pets ##\n## [Spa](spa.md)\n## Car park {#car}\n\n  ## Bar", ["pets", "spa", "car", "bar"]),
        ("Pets\n---\nOne.\n\n# Pets\nTwo.", ["pets-1", "pets"]),
        ("<Note>\n## Pets\nDogs.\n</Note>", ["top", "pets"]),
    ],
)
def test_markdown_has_a_block_for_each_heading_and_loses_no_text(text, names):
    blocks = split_document(text, ".md").blocks
    assert list(blocks) == names
    assert " ".join(blocks.values()).split() == text.split()


def test_html_blocks_hold_only_text():
    assert split_document(FAQ, ".html") == (
        "Hotel FAQ",
        {
            "top": "Hello.",
            "wifi": "Wi-Fi\nFree & fast.\nCode 42",
            "car": "Parking\nOne\nTwo",
            "late-check-out": "Late check-out\nNoon.",
        },
    )
    plain = "<script>a()\n\nb()</script>\n\n<p>One</p>\n\n<p>Two"
    assert split_document(plain, ".htm").blocks == {"3": "One", "4": "Two"}


def test_numbered_paragraphs_can_be_cited_and_the_split_is_no_change_of_scene(bare):
    def citing(*sources):
        cases = [{"input": "q", "expected": "a", "sources": list(sources)}]
        suite = load_suite(bare.suite(cases, collection="docs"))
        assert suite.problems == []
        return suite.collection, [block.block for block in suite.snapshot.blocks if block.source == "stay.md"]

    bare.write("agent.py", "def answer(question): ...")
    bare.write("docs/stay.md", STAY)
    bare.write("docs/faq.html", FAQ)
    numbered, names = citing("stay.md#2", "faq.html#1")
    assert names == ["1", "2"]
    headed, names = citing("stay.md#pets", "faq.html#wifi")
    assert names == ["top", "pets"]
    assert citing("stay.md#pets", "stay.md#2")[1] == ["top", "pets", "2"]
    assert collection_change(numbered, headed) is None
    bare.write("docs/stay.md", STAY + "Cats too.")
    assert collection_change(numbered, citing("stay.md#pets")[0]) == "1 document of the collection changed: stay.md"
