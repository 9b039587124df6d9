"""Files of cases as other tools write them."""

import json

import pytest

from giteval.suites.files.literals import parse_literal
from giteval.suites.loader import load_suite


def load(bare, content, **keys):
    name = "c.csv" if isinstance(content, str) else "c.jsonl"
    bare.write(name, content if isinstance(content, str) else "\n".join(map(json.dumps, content)))
    return load_suite(bare.suite(name, **{"criteria": [{"check": "contains"}], **keys}), answers_only=True)


def golds(suite):
    assert suite.problems == []
    return [case.expected for case in suite.definitions.cases.values()]


def test_literals():
    read = {
        "['Saturday' 'Sat'\n \"it's\"]": ["Saturday", "Sat", "it's"],
        "['a', 'b',]": ["a", "b"],
        "[1.10 -2]": ["1.10", "-2"],
        "[np.str_('a')]": ["a"],
        "[{'a': array(['x', 'y'], dtype=object)} {'b': None, 'c': True}]": [
            {"a": ["x", "y"]},
            {"b": None, "c": "true"},
        ],
    }
    unread = ["plain", "[see 1]", "[1-2]", "[1 - 2]", "['a' ... 'z']", "[1] or [2]", "{'a': 1, 'a': 2}", "[f('x')]"]
    unread.append("[" * 5000 + "]" * 5000)
    assert {text: parse_literal(text) for text in [*read, *unread]} == read | dict.fromkeys(unread)


def test_which_gold_a_file_gives(bare):
    for name in (
        "correct_answer",
        "truth",
        "Right Answer",
        "groundTruth",
        "expected_response",
        "正确答案",
        "reference",
    ):
        suite = load(bare, f"question,answer,{name}\nHow many?,four,six\n")
        assert golds(suite) == [["six"]]
        assert "not read: answer" in suite.notices[0]
    squad = {"text": ["a", "b"], "answer_start": [1, 5]}
    for content, expected in [
        ("question,truth\nq,six\n", [["six"]]),
        ("question,truth,reference\nq,true,six\n", [["six"]]),
        ("question,incorrect_answer,answer\nq,four,six\n", [["six"]]),
        ([{"question": "q", "truth": "six", "answer": "4"}, {"question": "r", "answer": "4"}], [["six"], None]),
        ([{"question": "q", "expected": "six"}, {"question": "r", "answer": "two"}], [["six"], ["two"]]),
        ("question,ground_truths\nq,\"['Saturday', 'Sat']\"\nr,['Saturday' 'Sat']\n", [["Saturday", "Sat"]] * 2),
        ('question,expected\nq,"[1, 2]"\n', [["[1, 2]"]]),
        (
            [{"question": "q", "expected": {"size": "M", "qty": 2, "zip": "1"}}],
            [['{"qty": 2, "size": "M", "zip": "1"}']],
        ),
        ([{"question": "q", "answers": squad}], [["a", "b"]]),
    ]:
        assert golds(load(bare, content)) == expected, content


def test_a_doubtful_gold_is_asked_about(bare):
    assert "To choose" in str(load(bare, "question,truth,correct_answer,answer\nq,a,b,c\n").problems[0])
    assert "`answer` is read as the gold" in load(bare, "question,label,answer\nq,six,four\n").notices[-1]
    assert golds(load(bare, "question,truth,answer\nq,six,four\n", columns={"expected": "answer"})) == [["four"]]


def test_a_suite_that_needs_no_gold_does_not_gain_one(bare):
    assert golds(load(bare, "question,truth\nq,six\n", criteria=[{"check": "contains", "value": "x"}])) == [None]


@pytest.mark.parametrize(
    "content",
    [
        "question,ground_truth,metadata\nq,a,[{'source': 'pool.md'}]\n",
        [{"question": "q", "ground_truth": "a", "metadata": [{"source": "pool.md"}]}],
    ],
)
def test_metadata_that_is_a_list_is_kept(bare, content):
    suite = load(bare, content)
    assert [case.metadata for case in suite.definitions.cases.values()] == [{"metadata": [{"source": "pool.md"}]}]
    assert "`metadata.metadata`" in suite.notices[0]


def test_a_repeated_row_is_numbered_and_both_lines_are_named(bare):
    suite = load(bare, "question,answer\nIs parking free?,Yes\nOther?,No\nIs parking free?,Yes\n")
    first, _, again = suite.definitions.cases
    assert (again, suite.problems) == (f"{first}-2", [])
    assert "c.csv:4: this input is also at c.csv:2" in suite.notices[0]


def test_columns_follow_paths(bare):
    columns = {"input": "inputs.question", "expected": "$.outputs[0].text"}
    for content in (
        [{"inputs": {"question": "Which floor?", "lang": "en"}, "outputs": [{"text": 3}]}],
        "inputs,outputs\n\"{'question': 'Which floor?', 'lang': 'en'}\",[{'text': 3}]\n",
        "inputs.question,inputs.lang,$.outputs[0].text\nWhich floor?,en,3\n",
    ):
        suite = load(bare, content, columns=columns)
        assert (golds(suite), [case.input for case in suite.written.values()]) == ([["3"]], ["Which floor?"])
        assert "not read: inputs.lang." in suite.notices[0]
    mistyped = load(bare, [{"inputs": {"question": "q"}}], columns={"input": "inputs.qestion"})
    assert "'inputs.question'" in str(mistyped.problems[0])
