import csv
import io
import json
import os

import openpyxl
import pytest

from giteval.suites.loader import load_suite

TRICKY = 'Say "hi",\nthen 你好'
ROWS = [["id", "input", "expected"], ["007", TRICKY, "1.10"], ["b", "no; yes", "no"]]
CLEAN = {"007": (TRICKY, ["1.10"]), "b": ("no; yes", ["no"])}


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def loaded(bare, name, content, **keys):
    bare.write(name, content if isinstance(content, bytes) else content.encode())
    return load_suite(bare.suite(name, **keys), answers_only=True)


def read(bare, name, content, **keys):
    suite = loaded(bare, name, content, **keys)
    assert suite.problems == []
    return {case.id: (case.input, case.expected) for case in suite.definitions.cases.values()}


def workbook(*sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell, form in (("A4", "000"), ("C4", "0.00")):
            sheet[cell].number_format = form
    book.save(data)
    return data.getvalue()


OBJECTS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
SAME = {
    "plain.csv": table(ROWS),
    "bom.csv": "\ufeff" + table(ROWS),
    "crlf.csv": table(ROWS).replace("\n", "\r\n"),
    "semicolons.csv": table(ROWS, delimiter=";"),
    "excel-hint.csv": "sep=;\n" + table(ROWS, delimiter=";"),
    "quoted.CSV": table(ROWS, quoting=csv.QUOTE_ALL),
    "titled.csv": table([["Our questions, 2026"], [], ROWS[0], [], ROWS[1], ["", "", ""], ROWS[2], []]),
    "aliases.csv": table([[" ID", "Question ", "Ground Truth"], *ROWS[1:]]),
    "trailing.csv": table([[*row, ""] for row in ROWS]),
    "tabs.tsv": table(ROWS, delimiter="\t"),
    "lines.jsonl": "\n\r\n".join(map(json.dumps, OBJECTS)).replace('"1.10"', "1.10"),
    "array.json": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "cases": OBJECTS}),
    "list.yaml": f"- {{id: 007, input: {json.dumps(TRICKY)}, reference: 1.10}}\n"
    "- {id: b, input: no; yes, reference: no}",
    "book.xlsx": workbook([["Title"], [], ROWS[0], [7, TRICKY, 1.1], ROWS[2]]),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_reads_as_the_clean_one(bare, name):
    assert read(bare, name, SAME[name]) == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.csv", "id,input,expected\na,b\n", "c.csv:2: this row has 2 cells, and the header has 3"),
        ("c.csv", 'id,input,expected\na,"b\nc",d\na,b,c,d\n', "c.csv:4: this row has 4 cells, and the header has 3"),
        ("c.csv", 'id,input,expected\na,"b,c\nd,e,f\n', "c.csv:2: the quotes"),
        ("c.csv", "id,input,input\na,b,c\n", "two columns are named 'input'"),
        ("c.csv", "question,query,expected\na,b,c\n", "could be 'input'"),
        ("c.csv", "input,expeted\na,b\n", "Did you mean 'expected'"),
        ("c.csv", "frage,antwort\na,b\n", "columns: {input: NAME}"),
        ("c.csv", "input,expected\na,b\na,c\n", "this input is also at c.csv:2"),
        ("c.csv", "input,expected\na,\n", "nothing to look for"),
        ("c.csv", "input,expected\na,\"['x', 'y]\"\n", "the 'expected' cell"),
        ("c.csv", "input,expected\na,b\n你好,c\n".encode("gbk"), "c.csv:3: this is not UTF-8"),
        ("c.jsonl", '{"input": "a"}\n{"input": "a",}\n', "c.jsonl:2"),
        ("c.json", "[" * 100_000, "nested deeper"),
        ("c.xlsx", b"not a workbook", "not an xlsx"),
        ("c.xlsx", workbook(ROWS, ROWS), "Name one with `sheet:`"),
        ("c.xlsx", workbook([ROWS[0], ["a", "b", "=1+1"]]), "c.xlsx:2: the formula"),
        ("c.docx", "", "cannot tell the format"),
    ],
    ids=range(17),
)
def test_what_is_wrong_or_ambiguous_is_named(bare, name, content, message):
    bare.agent()
    bare.write(name, content if isinstance(content, bytes) else content.encode())
    bare.suite(name)
    assert message in bare.refused("check", "suite.yaml")


def test_columns_and_encoding(bare):
    content = "语言,题目,答复,备注\n中文,你好,您好,x\n".encode("gbk")
    keys = {"encoding": "gbk", "columns": {"input": ["语言", "题目"], "expected": "答复"}}
    assert list(read(bare, "c.csv", content, **keys).values()) == [({"语言": "中文", "题目": "你好"}, ["您好"])]
    assert "not read: 备注" in loaded(bare, "c.csv", content, **keys).notices[0]


def test_lists_in_cells(bare):
    content = table(
        [["id", "input", "expected", "tags"], ["a", "q", '["x", "y"]', "one\ntwo"], ["b", "[1]", "x\ny", '["z"]']]
    )
    suite = loaded(bare, "c.csv", content)
    assert [(c.input, c.expected, c.tags) for c in suite.definitions.cases.values()] == [
        ("q", ["x", "y"], ["one", "two"]),
        ("[1]", ["x\ny"], ["z"]),
    ]
    assert "expected_lines" in suite.notices[0]
    assert read(bare, "c.csv", content, expected_lines="list")["b"][1] == ["x", "y"]
    assert read(bare, "c.csv", content.replace("expected", "answers"))["b"][1] == ["x", "y"]


def test_made_up_ids_survive_reordering_and_a_corrected_answer(bare):
    first, second = (
        read(bare, "c.csv", "input,expected\nOne?,a\nTwo?,b\n"),
        read(bare, "c.csv", "input,expected\nTwo?,c\nOne?,a\n"),
    )
    assert list(first) == list(second)[::-1]


def test_chinese_under_a_locale_that_is_not_utf8(project):
    project.agent()
    project.write("c.csv", "id,input,expected\n甲,你好,再见\n")
    project.suite("c.csv")
    ended = project.process(
        "run", "suite.yaml", env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    )
    assert (ended.code, "Traceback" in ended.err, project.attempts()[0]["answer"]) == (1, False, "你好")
    assert "甲" in project.store_repo.git("log", "-1")


@pytest.mark.parametrize("typed", ["1,5", "1.5 s", "-1", "inf", "1e99"])
def test_a_recorded_number_that_is_not_plain_is_refused(project, typed):
    project.write("answers.csv", f"case;answer;latency\na;a;{typed}")
    project.suite(agent={"recorded": "answers.csv"})
    assert f"answers.csv:2: `latency` is {typed!r}" in project.refused("run", "suite.yaml")


def test_recorded_numbers_are_read_or_unknown(project):
    project.write("answers.csv", "case,answer,latency,cost\na,a,1.5E+00,n/a\na,a,NaN,2e-3")
    project.suite(agent={"recorded": "answers.csv"}, attempts=2)
    project.run()
    assert [(a.get("latency"), a.get("cost")) for a in project.attempts()] == [(1.5, None), (None, 0.002)]
