"""Cells and rows that `import` has to read as their own tool does, or as a suite's `cases` does."""

import csv
import io
import json

import pytest

from giteval.errors import GitevalError
from giteval.suites.cases.agent_columns import unchecked_tools_notices
from giteval.suites.cases.case_files import read_cases
from giteval.suites.files.places import Fields
from giteval.suites.files.tables import ReadOptions
from giteval.suites.importers.peers import read_peer_file
from giteval.suites.loader import load_suite

CHAT = [{"role": "user", "content": "Hi"}]


def table(bare, *rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    bare.write("t.csv", text.getvalue())
    return bare.folder / "t.csv"


def read(file, **columns):
    return read_peer_file(file, None, columns)


def load(bare, **keys):
    return load_suite(bare.suite("t.csv", **keys), answers_only=True)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ('not-contains-any: "1,000","free"', ["1,000", "free"]),
        ('icontains-any: a b , " c, d " ,, 5" pipe', ["a b", " c, d ", '5" pipe']),
        (r'contains-any:"say \"hi\"","a""b","c\\d",e\,f', ['say "hi"', 'a"b', "c\\d", "e\\", "f"]),
        ("contains-any: {{q}},z", ["x,y", "z"]),
        ("tool-call-f1: a, b", [{"name": "a"}, {"name": "b"}]),
    ],
)
def test_promptfoo_values_are_split_as_promptfoo_does(bare, cell, value):
    [case] = read(table(bare, ["q", "__expected"], ["x,y", cell])).cases
    assert case["criteria"][0]["value"] == value


@pytest.mark.parametrize("cell", ['not-contains-any: "1,000,free', 'contains-all: "a" b', "search-rubric: true"])
def test_a_promptfoo_cell_that_is_not_understood_is_listed(bare, cell):
    imported = read(table(bare, ["q", "__expected"], ["x", cell]))
    assert (imported.cases[0].get("criteria"), len(imported.untranslated)) == (None, 1)


def test_promptfoo_text_is_split_after_it_is_filled_in_and_a_column_gives_a_threshold(bare):
    test = {"vars": {"q": '"1,000",free'}, "assert": [{"type": "not-contains-any", "value": "{{q}}"}]}
    bare.write("t.jsonl", json.dumps(test))
    assert read(bare.folder / "t.jsonl").cases[0]["criteria"][0]["value"] == ["1,000", "free"]
    imported = read(table(bare, ["q", "__expected", "__config:__expected:threshold"], ["x", "llm-rubric: Kind", "0.9"]))
    assert (imported.cases[0]["criteria"][0]["min"], imported.untranslated) == (0.9, [])


def test_one_thing_in_many_cases_is_said_once(bare):
    table(bare, ["q", "__expected1", "__expected2"], *([f"q{n}", "x", f"similar(0.8): text {n}"] for n in range(120)))
    said = bare.cli("import", "t.csv", "--out", "suite.yaml").out
    for text in (said, bare.read("suite.yaml")):
        [line] = [line for line in text.splitlines() if "Not translated" in line]
        assert "t.csv:2" in line
        assert "120 times" in line


def test_deepeval_contexts_in_json_lines(bare):
    joined = "one|deepeval_source=a.md,deepeval_context=two"
    rows = [
        {"input": "a", "actual_output": "x", "retrieval_context": joined, "context": "c|d"},
        {"input": "b", "actual_output": "x", "retrieval_context": ""},
        {"input": "c", "actual_output": "x", "retrieval_context": ["e|f"]},
        {"input": "d", "actual_output": None, "retrieval_context": "g|h"},
    ]
    bare.lines("d.jsonl", rows)
    imported = read(bare.folder / "d.jsonl")
    assert [line["contexts"] for line in imported.answers] == [["one", {"text": "two", "source": "a.md"}], [], ["e|f"]]
    kept = [case.get("metadata") for case in imported.cases]
    assert kept == [{"context": ["c", "d"]}, None, None, {"retrieval_context": ["g", "h"]}]


def test_deepeval_expectations_and_persona(bare):
    expectations = {"model": "gpt-5", "must": ["be kind"], "must_not": ["swear", "refund"]}
    persona = {"name": "Jo", "characteristics": "In a hurry.", "voice": "alto"}
    golden = {"scenario": "Wants a refund.", "user_description": "In a hurry.", "persona": persona}
    bare.lines("d.jsonl", [golden | {"expectations": expectations}])
    imported = read(bare.folder / "d.jsonl")
    [case] = imported.cases
    assert case["simulated_user"]["goal"] == "Name: Jo\nIn a hurry.\nWants a refund."
    assert [criterion["id"] for criterion in case["criteria"]] == ["must", "must_not", "must_not-2"]
    assert case["criteria"][1]["judge"] == "The agent does not do the following, which is forbidden: swear"
    assert [entry.rpartition(" ")[2] for entry in imported.untranslated] == ["`voice`", "`model`"]
    row = ["q", "a", '[{"name": "pay"}]', '{"mustNot": ["pay"]}']
    [case] = read(table(bare, ["input", "actual_output", "tools_called", "expectations"], row)).cases
    assert (case["criteria"][0]["sees"], "metadata" in case) == ("tool_calls", False)


def test_rows_with_only_an_id_are_skipped_with_one_notice(bare):
    file = table(bare, ["No.", "Case ID", "input", "expected"], [1, "a", "q", "x"], [2, "b", " ", ""], [3, "", "", ""])
    imported, suite = read(file), load(bare)
    assert ([case["id"] for case in imported.cases], list(suite.definitions.cases)) == (["a"], ["a"])
    for notices in (imported.notices, suite.notices):
        assert sum("Skipped 2 rows" in notice and "t.csv:4" in notice for notice in notices) == 1


def test_a_row_with_more_than_an_id_is_not_skipped(bare):
    file = table(bare, ["id", "input", "expected"], ["a", "q", "x"], ["b", "", "x"])
    assert "`input` is missing" in load(bare).problems[0].message
    with pytest.raises(GitevalError, match="no input"):
        read(file)
    file = table(bare, ["name", "expected"], ["Ann", "x"], ["Bo", ""])
    assert len(read(file, input="name").cases) == len(load(bare, columns={"input": "name"}).definitions.cases) == 2
    table(bare, ["id", "input"], ["a", ""])
    assert "no row holds more than an id" in load(bare).problems[0].message
    assert list(load(bare, simulated_user={"model": "openai/m", "goal": "Chat."}).definitions.cases) == ["a"]


def test_an_input_cell_means_the_same_to_both(bare):
    cells = [
        '{"country": "Peru", "n": 2}',
        json.dumps(CHAT),
        "{'a': 'b'}",
        "[1, 2]",
        '[{"role": "admin"}]',
        "{x}",
        "{}",
    ]
    wanted = [{"country": "Peru", "n": 2}, CHAT, {"a": "b"}, *cells[3:]]
    file = table(bare, ["input", "expected"], *([cell, "x"] for cell in cells))
    suite, imported = load(bare), read(file)
    assert [case.input for case in suite.written.values()] == [case["input"] for case in imported.cases] == wanted
    assert list(suite.written) == [case["id"] for case in imported.cases]
    [notice] = suite.notices
    assert "3 `input` cells" in notice
    assert "`input_cells: text`" in notice
    as_text, as_json = (
        read_cases(file, ReadOptions(), Fields("s").like({"input_cells": way})) for way in ("text", "json")
    )
    assert ([row["input"] for row in as_text.rows], as_json.rows[1]["input"]) == (cells, CHAT)
    assert as_text.notices == as_json.notices == []


def test_expected_tools_that_nothing_reads_name_the_criterion(bare):
    table(bare, ["input", "expected", "expected_tools"], ["q", "x", "find"])
    [notice] = load(bare).notices
    assert notice.endswith(
        "nothing reads `expected_tools`. To check the calls, add `{check: tool_calls}` to `criteria`."
    )
    assert load(bare, criteria=[{"check": "tool_calls"}]).notices == []
    case = {"input": "q", "expected": "x", "expected_tools": ["find"]}
    cases = [case | {"id": "idle"}, case | {"id": "read", "criteria": [{"check": "tool_calls"}]}]
    read_in = load_suite(bare.suite(cases), answers_only=True).definitions
    [notice] = unchecked_tools_notices(read_in.cases.values(), read_in.criteria)
    assert "in 1 case: idle. To check the calls, add `{check: tool_calls}`" in notice
