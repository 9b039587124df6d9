"""Which values of an input are attachments, and which files are refused."""

import pytest

from giteval.runtime.messages.attached import only_named
from giteval.suites.cases import attachments
from giteval.suites.loader import load_suite
from support.media import PDF, asking, png, url

MODEL = {"model": "openai/scripted"}


def loaded(project, case, **keys):
    project.agent()
    project.write("a.png", png())
    project.write("main.py", "print(1)")
    project.write("drawing.png", "<svg onload='alert(1)'/>")
    project.write("pointer.pdf", "version https://git-lfs.github.com/spec/v1\n")
    if not (link := project.folder / "link.pdf").is_symlink():
        link.symlink_to("main.py")
    return load_suite(project.suite([{"expected": "x", **case}], **keys))


@pytest.mark.parametrize(
    ("given", "agent", "said"),
    [
        ({"file": "none.pdf"}, None, "'none.pdf' is not a file"),
        ({"ask": "x", "photo": {"file": "drawing.png"}}, None, "'drawing.png' is not a PNG"),
        ({"file": "link.pdf"}, None, "'link.pdf' is not a PNG"),
        ({"file": "pointer.pdf"}, None, "git lfs pull"),
        (asking({"file": "main.py"}), None, "'main.py' is not a PNG"),
        ({"file": "main.py"}, MODEL, "'main.py' is not a PNG"),
        ({"file": "none.pdf", "ask": "x"}, MODEL, "'none.pdf' is not a file"),
    ],
)
def test_a_file_that_cannot_be_attached_is_refused_with_its_place(bare, given, agent, said):
    [problem] = loaded(bare, {"id": "a", "input": given}, **{"agent": agent} if agent else {}).problems

    assert problem.where.startswith("suite.yaml:")
    assert said in problem.message


@pytest.mark.parametrize("given", [{"file": "a.png"}, url(png())])
@pytest.mark.parametrize("limit", ["MAX_ATTACHMENT_BYTES", "MAX_BYTES_TOGETHER"])
def test_the_limits_of_size(bare, monkeypatch, given, limit):
    monkeypatch.setattr(attachments, limit, len(png()))
    assert loaded(bare, {"input": given}).problems == []
    monkeypatch.setattr(attachments, limit, len(png()) - 1)
    assert "over" in loaded(bare, {"input": given}).problems[0].message


@pytest.mark.parametrize(
    "given",
    [
        {"file": "main.py"},
        {"edit": {"file": "none.py"}},
        {"file": "none.pdf", "ask": "x"},
        "//server/share/a_folder/with_a_long_name/and_more",
        "Why is data:image/png;base64,iVBORw0KGgo... not shown?",
        "Decode data:text/plain;base64,SGVsbG8sIHdvcmxkISBIb3cgYXJlIHlvdSB0b2RheT8=",
    ],
)
def test_what_is_no_attachment_stays_as_it_is(bare, given):
    suite = loaded(bare, {"input": given})
    [case] = suite.definitions.cases.values()

    assert (case.input, case.attachments, suite.problems) == (given, None, [])
    assert len(suite.notices) == ("none.pdf" in str(given))
    assert list(only_named(given)) == []


def test_a_label_and_a_made_id_go_by_the_bytes_alone(bare):
    # macOS puts this space in the names of screenshots.
    for name in (names := ("x/at 9\u202fAM.pdf", "other")):
        bare.write(name, PDF)
    [first], [second] = (loaded(bare, {"input": {"file": n}}).written.values() for n in names)

    assert (first.id, first.input) == (second.id, second.input)
    # Stored cases hold it, so it may never change.
    assert first.input == {"file": "[PDF 1752e116f5fe987b]"}


@pytest.mark.parametrize(
    "given",
    [
        {"ask": "x", "image_url": "https://example.com/a"},
        {"ask": "x", "photo": "https://example.com/a.jpg?w=2"},
        {"photo": {"file": "a.heic"}},
        asking({"type": "document", "source": {"type": "url", "url": "https://example.com/a"}}),
        [{"role": "user", "parts": [{"fileData": {"fileUri": "gs://bucket/a"}}]}],
    ],
)
def test_a_file_that_is_elsewhere_is_known_to_be_unseen(given):
    assert len(list(only_named(given))) == 1
    assert not list(only_named(asking({"type": "document", "source": {"type": "text", "data": "The lease."}})))


def test_a_turn_cannot_hold_a_mere_address(bare):
    turn = {"user": ["See", {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]}
    assert "neither text nor an attachment" in loaded(bare, {"turns": [turn]}).problems[0].message
