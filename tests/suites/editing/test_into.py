import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from giteval.suites.editing.yaml_rows import YamlRows
from giteval.suites.files.places import as_json
from giteval.suites.files.yaml_reader import read_yaml
from giteval.suites.loader import load_suite
from support.traffic import chat, logged, otlp, save, trace

HEAD = (
    "# Ours.\nsuite: s\nagent: {python: 'agent.py:answer'}  # live\ncriteria: [{check: not_contains, value: sorry}]\n"
)
NEW = [chat("Is it open?", "Yes."), chat('Say "a, b"\n\n  then: 007 # now', "No.", "Why?", "So.")]


def into(project):
    save(project, "chats.jsonl", NEW)
    return project.json("import", "chats.jsonl", "--from", "production", "--into", "suite.yaml")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("suite.yaml", HEAD + "cases:\n    - input: old   # why\n      # more of it\n\n# The end.\nattempts: 2"),
        (
            "suite.yaml",
            "\ufeff" + (HEAD + "cases:\n- &a\n  input: |\n    old\n\n\nattempts: 2\n").replace("\n", "\r\n"),
        ),
        ("suite.yaml", HEAD + "cases: [{input: öld😀}]  # all\n"),
        ("suite.yaml", HEAD + "cases:\n  - {input: old}\n  - input: older"),
        ("cases.yaml", "# Cases.\n- question: old\n"),
        ("cases.json", '{\n\t"name": "x",\n\t"rows": [\n\t\t{"question": "old \\ud83d\\ude00"}\n\t]\n}'),
        ("cases.jsonl", '{"question":"old"}'),
        ("cases.csv", '\ufeffOur cases\r\n\r\nQuestion;Reference\r\n"old;\r\nlong";x\r\n'),
    ],
)
def test_it_adds_what_is_new_and_leaves_every_other_character_alone(bare, name, text):
    bare.write("suite.yaml", f"{HEAD}cases: {name}\n")
    file = bare.write(name, text.encode())
    before = load_suite(bare.folder / "suite.yaml", answers_only=True).written
    assert into(bare)["cases"] == 2
    after = file.read_bytes()
    rest = iter(after.decode())
    assert all(char in rest for char in text)
    assert "\r" not in text or after.count(b"\n") == after.count(b"\r\n")
    suite = load_suite(bare.folder / "suite.yaml", answers_only=True)
    assert suite.problems == []
    assert {name: suite.written[name] for name in before} == before
    said = [[turn.user for turn in case.turns] if case.turns else case.input for case in suite.written.values()]
    assert sorted(said[len(before) :], key=str) == ["Is it open?", [NEW[1]["messages"][0]["content"], "Why?"]]
    assert (into(bare)["known"], file.read_bytes()) == (2, after)


@pytest.mark.parametrize("empty", ["cases: []  # none yet\nattempts: 2\n", "cases:\n"])
def test_a_suite_with_no_cases_yet_gains_some(bare, empty):
    bare.write("suite.yaml", HEAD + empty)
    assert into(bare)["cases"] == 2
    assert bare.read("suite.yaml").count("- id: case-") == 2


def test_a_case_is_known_by_its_wording_or_its_trace(bare):
    kept = {"id": "edited", "input": "Reworded by a person", "metadata": {"trace_id": f"a{2:031x}"}}
    bare.suite([{"id": "own", "input": "Where is order 10442?"}, kept])
    save(bare, "t.json", otlp(trace(1, "where is order 99107"), trace(2, "As it was asked"), trace(3, "New")))
    result = bare.json("import", "t.json", "--into", "suite.yaml")
    assert (result["cases"], result["known"]) == (1, 2)


def test_recorded_answers_go_to_the_agents_own_file_and_count_as_one_attempt(project):
    project.recorded({"a": ["yes", "yes"]}, criteria=[{"check": "not_contains", "value": "sorry"}])
    into(project)
    project.run(code=0)
    assert len({(attempt["case"], attempt["slot"]) for attempt in project.attempts()}) == 4


def test_another_tools_cases_are_added_too_and_an_id_in_use_is_numbered(bare):
    bare.suite([{"id": "q", "input": "2+2?", "expected": "4"}], criteria=[])
    bare.write("more.csv", "id,input,target\nq,2+3?,5\nr,2+2?,4\n")
    assert bare.json("import", "more.csv", "--into", "suite.yaml")["known"] == 1
    assert list(load_suite(bare.folder / "suite.yaml", answers_only=True).written) == ["q", "q-2"]


def test_a_file_that_would_not_say_what_was_meant_is_left_as_it_was(bare):
    bare.write("suite.yaml", f"{HEAD}cases: cases.jsonl\ncolumns: {{input: inputs.question}}\n")
    bare.write("cases.jsonl", '{"inputs": {"question": "old"}, "turns": 3}\n')
    book = openpyxl.Workbook()
    for row in (["question"], ["old"]):
        book.active.append(row)
    book.save(bare.folder / "cases.xlsx")
    bare.write("book.yaml", f"{HEAD}cases: cases.xlsx\n")
    save(bare, "chats.jsonl", NEW)
    before = {file: file.read_bytes() for file in bare.folder.iterdir()}
    for suite, said in (("suite.yaml", "it is left as it was"), ("book.yaml", "Save it as CSV")):
        assert said in bare.refused("import", "chats.jsonl", "--from", "production", "--into", suite)
    assert {file: file.read_bytes() for file in bare.folder.iterdir()} == before


def test_out_never_writes_over_a_suite(bare):
    logged(bare, NEW)
    assert "--into" in bare.refused("import", "chats.jsonl", "--from", "production", "--out", "suite.yaml")


_TEXTS = st.text(st.sampled_from(list(" \n\r\t#:-'\"{[|>&*%a1e.é😀\x85\u2028\x00")), max_size=12) | st.sampled_from(
    ["1e5", "no", "True", "~"]
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(_TEXTS, st.sampled_from(["cases:\n  - a: b\n\n  - c: d\n\nz: 1\n", "cases: [{a: b}, {c: d}]\nz: 1\n"]))
def test_any_text_is_read_back_as_it_was_written(tmp_path_factory, value, text):
    text = YamlRows(text, "cases", is_json=False).with_added([{"e": value}])
    text = YamlRows(text, "cases", is_json=False).with_fields(0, {"f": [value], "a": value})
    text = YamlRows(text, "cases", is_json=False).without(1, "Dropped: c")
    file = tmp_path_factory.getbasetemp() / "any.yaml"
    file.write_bytes(text.encode())
    expected = {"cases": [{"a": value, "f": [value]}, {"e": value}], "z": 1}
    assert json.dumps(as_json(read_yaml(file), exact=False)) == json.dumps(expected)


def test_a_conversation_that_went_on_is_not_new(bare):
    logged(bare, [chat("Open?", "Yes.", id="a")])
    assert (
        logged(bare, [chat("Open?", "Yes.", "When?", "Now.", id="a"), chat("Other", "No.", id="a")]).result["cases"]
        == 1
    )
