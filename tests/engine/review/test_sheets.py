"""One reader serves sheets of rulings and sheets of blind labels."""

import json

import pytest

from giteval.engine.review.sheets import Sheet
from giteval.errors import GitevalError

ROW = {"case": "c1", "attempt": 1, "criterion": "tone", "label": "pass"}


def entries(tmp_path, *, blind, **fields):
    file = tmp_path / "labels.jsonl"
    file.write_text(json.dumps(ROW | {"label": None}) + "\n" + json.dumps(ROW | fields))
    return Sheet(file, None).entries("run", blind=blind)


@pytest.mark.parametrize("blind", [True, False])
@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"label": False}, "fail"),
        ({"label": 0}, "fail"),
        ({"label": 1.0}, "pass"),
        ({"attempt": 1.0}, "pass"),
        ({"reason": None}, "pass"),
    ],
)
def test_both_kinds_of_sheet_read_a_cell_alike(tmp_path, blind, fields, verdict):
    [entry] = entries(tmp_path, blind=blind, **fields)
    assert (entry.place, entry.verdict, entry.reason) == (("c1", 1, "tone"), verdict, "")


@pytest.mark.parametrize("blind", [True, False])
@pytest.mark.parametrize("fields", [{"label": "maybe"}, {"attempt": "1.5"}, {"attempt": "9" * 5000}, {"run": "other"}])
def test_a_bad_row_is_refused_by_its_line(tmp_path, blind, fields):
    with pytest.raises(GitevalError, match=r"labels\.jsonl:2: "):
        entries(tmp_path, blind=blind, **fields)


def test_only_a_ruling_may_be_on_several_attempts(tmp_path):
    assert [entry.place[1] for entry in entries(tmp_path, blind=False, attempt="1, 3")] == [1, 3]
    with pytest.raises(GitevalError, match=r"Write one number\."):
        entries(tmp_path, blind=True, attempt="1, 3")


def test_a_restyled_header_still_names_the_revision_and_the_judges_columns(tmp_path):
    [entry] = entries(tmp_path, blind=False, **{"Exported From": "run@1a2b3c4d"})
    assert entry.revision == "1a2b3c4d"
    with pytest.raises(GitevalError, match="it is not blind"):
        entries(tmp_path, blind=True, **{"Judge Verdict": "pass"})
