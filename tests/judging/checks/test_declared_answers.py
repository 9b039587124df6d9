"""Declared results, sets of options, dates, and JSON in any order."""

import datetime
import itertools
import json
import random

import openpyxl
import pytest

from giteval.analysis.answers.json_matching import JsonMatcher
from giteval.analysis.sample import Sample
from giteval.judging.checks.base import BUILT_IN, CheckError
from giteval.judging.outcomes import verdict_of
from giteval.judging.registry import Graders  # noqa: F401 - registers the checks
from giteval.records.definitions import Criterion
from support.project import by_id


def grade(check, gold, answer, **options):
    sample = Sample.outside_a_run("q", gold if isinstance(gold, list) else [gold], answer, None)
    return BUILT_IN[check](Criterion(id="c", check=check, **options), sample.case).grade(sample, [])


def wrong_verdicts(check, gold, answers, **options):
    graded = ((wanted, text, grade(check, gold, text, **options)) for wanted in answers for text in answers[wanted])
    return [(text, found.reason) for wanted, text, found in graded if verdict_of(found) != wanted]


FORMS = [
    *("#### {}", "####{}", "#### ${}.00", "\\boxed{{{}}}", "<answer>{}</answer>", "[[{}]]", "答案是{}。"),
    *("The answer is {}.", "So the final answer is: **{}** eggs.", "**Answer:** {}", "ANSWER:\n{}", "Result: {}"),
    *(
        "The answer is 3 × 12 = {}.",
        "Final answer: She has {} left.",
        "La respuesta es {}.",
        "### Final Answer\n$${}$$",
    ),
]
AFTERWORDS = [
    "\nThat took 2 steps.",
    "\n\nQuestion: Ann has 5 bags of 3. How many?\n5 × 3 = 15\n{}",
    "\n\nAnn has 5 bags of 3. How many has she?\n{}",
    "\nQ: Find 5 × 3.\nA: 15",
    "\nA common mistake is to get 15.",
]


@pytest.mark.parametrize("form", FORMS)
def test_a_declared_number_beats_a_later_one(form):
    texts = [f"3 boxes of 12.\n{form.format(36)}{after.format(form.format(15))}" for after in AFTERWORDS]
    assert wrong_verdicts("number", "36", {"pass": texts}) == []
    assert wrong_verdicts("number", "15", {"fail": texts}) == []


def test_what_is_a_declaration_of_a_number():
    right = [
        "#### 36\nAnn has 5 bags of 3. Find the total.\n#### 15",
        "#### 36 Question: Find 5 × 3. #### 15",
        '{"answer": 36, "confidence": 0.9}',
        "The answer is 36, since 3 × 12 is that, in 2 steps.",
        "The answer is 36 (3 × 12).",
        "The answer is 36 eggs in 3 boxes.",
        "The answer is 36, not 15.",
        "The answer is 15. Wait, is that right? No. The answer is 36.",
        "The answer is 15. Actually, 3 × 12 = 36.",
        "#### 15\nSorry, I made a mistake.\n#### 36",
        "If the answer is 15, a box is missing. There are 36.",
        "The answer is not 15. It is 36.",
        "Answer: 3 boxes of 12 make 36.",
        "Answer: Ann starts with 3 boxes. Each has 12. So 36.",
        "Answer:\n1. Take 3 boxes.\n2. That makes 36.",
        "#### 1. Count the boxes\nThere are 3.\n#### Step 2\nThey hold 36.",
        "\\boxed{12} in a box, so \\boxed{36}",
        "\\boxed{12} in a box. Final answer: 36",
        "She has **36** eggs left after 2 days.",
        "**12** eggs in each of 3 boxes make 36.",
        "Question: How many are 3 × 12?\nAnswer: 36",
        "The answer is 36. Sorry for the delay!",
        "The answer is 36. Actually, let me double-check: 51 - 36 = 15. Yes.",
        "So the answer is 36.\nWait, is it 15? No, that ignores the discount.",
        "36\n\nExplanation: we begin with 51 and subtract 15.",
        "Answer:\n15 boxes were delivered.\nWith the old ones, the shop holds 36.",
        "I first said the answer is 15. On reflection, 36.",
        "How many boxes? The answer is 3. And eggs? So the final answer is 36.",
        "The answer is 3 times 12, which is 36.",
        "The answer is 36, which is 3 times 12.",
        "The answer is 20% of 180, or 36.",
        "The answer is 3 dozen, i.e. 36.",
        "The answer is 36 km, or 15 leagues.",
        "It is 36, not 15.",
    ]
    wrong = [
        "The answer is not 36.",
        "The answer is 15, 20, or 36.",
        "The answer is 36 km or 15 km.",
        "The answer is 36 or 15.",
        "The answer is 36. Wait, it is 15.",
        "\\boxed{x} after 36 steps",
    ]
    assert wrong_verdicts("number", "36", {"pass": right, "fail": wrong}) == []


def test_a_declared_choice_beats_a_made_up_question():
    texts = ["Answer: B\n\nQuestion: Which is red?\nA) Sky\nC) Blood\nAnswer: C", "#### B\nWhich is red?\n#### C"]
    assert wrong_verdicts("choice", "B", {"pass": [*texts, "<answer>B</answer> A is close."]}) == []


@pytest.mark.parametrize("gold", [["A", "C", "D"], "ACD", "A, C and D", "d;a;c", "(A) (C) (D)"])
def test_all_wants_exactly_the_set(gold):
    right = [
        *("A, C, D", "ACD", "DCA", "acd", "a, c and d", "A C D", "A+C+D", "A/C/D", "A、C、D", '["A", "C", "D"]'),
        *("The answers are A, C, and D.", "Answer: ACD", "Answer: A; C; D", "答案是ACD。", "\\boxed{A, C, D}"),
        *("Options A, C and D are correct, and B is wrong.", "A, C and D, but not B", "**A**, **C** and **D**"),
        *("A is correct. B is wrong. C is correct. D is correct.", "The answer is A and C. D is also correct."),
        *("A) Mars\nC) Venus\nD) Earth", "The correct options are:\n- A) Mars\n- C) Venus\n- D) Earth"),
        *("A) Mars, C) Venus and D) Earth", "I pick A (Mars), C (Venus) and D (Earth).", '{"answer": ["D", "A", "C"]}'),
        *("A: true\nB: false\nC: true\nD: true", "- [x] A\n- [ ] B\n- [x] C\n- [x] D", "Final answer: A, C, and D"),
        *("A) Mars - correct\nB) Moon - incorrect\nC) Venus - correct\nD) Earth - correct",),
        *(
            "A, C y D",
            "Correct:\nA) x\nC) y\nD) z\n\nIncorrect:\nB) w",
            "| A | Yes |\n| B | No |\n| C | Yes |\n| D | Yes |",
        ),
        *("B looks tempting, since DNA is involved. Answer: A, C, D", "Answer: A, C. Wait, the answer is A, C, D."),
    ]
    wrong = [
        *("A", "A, C", "A, B, C, D", "ABCD", "A, C or D", "A or C or D", "", "cad", "A, C, but not D"),
        *("The answers are A and C. D is wrong.", "A) Mars\nB) Moon\nC) Venus\nD) Earth", "A, C, D are wrong. B."),
        *("Incorrect options: A, C, D", "Answer: A, C, D. Wait, remove D.", "The answer is A, C, D, and possibly B."),
        *("I considered A, C and D. The answer is A.", "The answer is A, C and D. B is also correct."),
    ]
    assert wrong_verdicts("choice", gold, {"pass": right, "fail": wrong}, all=True) == []


@pytest.mark.parametrize(
    "text", ["#### A, C, and D", "#### A; C; D", "Answer: A, C, and D\nQuestion: Which?\nAnswer: B"]
)
def test_no_part_of_a_declared_set_is_taken_for_the_whole(text):
    assert [grade("choice", gold, text, all=True).passed for gold in ("A", "AC", "ACD")] == [False, False, True]


@pytest.mark.parametrize("mark", ["#### B", "<answer>B</answer>", "\\boxed{B}"])
def test_a_marked_choice_can_be_taken_back(mark):
    assert [grade("choice", gold, f"{mark}\nSorry, the answer is C.").passed for gold in "BC"] == [False, True]


def test_several_letters_without_all_are_refused_with_the_fix():
    with pytest.raises(CheckError, match="all: true"):
        grade("choice", "A, C", "A")


@pytest.mark.parametrize("gold", ["4 Mar 2031", "2031-03-04", "March 4th, 2031", "2031-03-04 09:30:00"])
def test_a_date_is_compared_as_a_date(gold):
    answers = {
        "pass": [
            *("2031-03-04", "Due 2031/3/4.", "2031-03-04T10:00:00Z", "20310304", "04-Mar-2031", "4MAR2031", "4-Mar-31"),
            *("It ships on Tuesday, **March 4, 2031**, at 9:30.", "the 4th of March, 2031", "Mar. 4 2031"),
            *("am 4. März 2031", "le 4 mars 2031", "el 4 de marzo de 2031", "2031年3月4日", "2031년 3월 4일"),
            *("4 March 2031, not 5 March 2031.", "Order 12 may ship by 4 March 2031 for $3.50, in version 1.2.3."),
            *("Ordered on 1 March 2031. The answer is 4 March 2031.", "Answer: March 4, 2031 (sent 1 March 2031)"),
            *("4 Mar '31", "Tue Mar  4 10:00:00 2031", "March 5, 2031. Sorry, I mean March 4, 2031."),
            *("4 March 2031 (04/03/2031)", '{"due": "2031-03-04"}', "The answer is 4. März 2031. Sent 2031-03-01."),
        ],
        "fail": [
            *("2031-04-03", "14 March 2031", "4 March 2032", "March 2032", "5 March", "05/06/2031", "tomorrow", ""),
            "The answer is March 4, 2031. Wait, 2031 is not a leap year, so March 5, 2031.",
            *("It is not on 4 March 2031.", "31 February 2031", "You may 4 times ask, as of 2031.", "10.4.3.2031"),
        ],
        "pending": [
            *("04/03/2031", "3.4.2031", "4/3/31", "March 4", "in March 2031", "3 or 4 March 2031", "March 4-6, 2031"),
            *("Ordered on 1 March 2031, and due on 4 March 2031.", "The day after March 4, 2031."),
        ],
    }
    assert wrong_verdicts("date", gold, answers) == []


def test_day_first_settles_gold_and_answer():
    for day_first, same, other in ((True, "2031-03-04", "2031-04-03"), (False, "2031-04-03", "2031-03-04")):
        answers = {"pass": [same, "4/3/2031", "04-03-31"], "fail": [other, "3/4/2031"]}
        assert wrong_verdicts("date", "04.03.2031", answers, day_first=day_first) == []
    assert wrong_verdicts("date", "25.03.2031", {"pass": ["3/25/2031", "25/3/2031"]}) == []
    assert wrong_verdicts("date", "03/03/2031", {"pass": ["3.3.2031"]}) == []
    with pytest.raises(CheckError, match="not in the order"):
        grade("date", "03/25/2031", "", day_first=True)
    assert "`day_first`" in grade("date", "2031-03-04", "04/03/2031").reason


@pytest.mark.parametrize(
    ("gold", "message"),
    [("04.03.2031", "could be 2031-03-04 or 2031-04-03.*day_first")]
    + [
        (gold, "one whole date")
        for gold in ("March 2031", "4 March", "25/3/31", "soon", "47911", "2031-02-30", "before 4 March 2031")
    ],
)
def test_a_gold_that_is_no_one_date_is_refused(gold, message):
    with pytest.raises(CheckError, match=message):
        grade("date", gold, "")


def test_a_date_cell_is_gold(project):
    book = openpyxl.Workbook()
    for row in (("id", "input", "expected"), ("a", "When?", datetime.date(2031, 3, 4))):
        book.active.append(row)
    book.active["C2"].number_format = "dd/mm/yyyy"
    book.save(project.folder / "cases.xlsx")
    ran = project.recorded({"a": ["On 4 March 2031."]}, cases="cases.xlsx", criteria=[{"check": "date"}])
    assert by_id(ran)["a"]["verdict"] == "pass"


def test_json_in_any_order_and_within_a_tolerance():
    gold = '{"items": [{"sku": "k1"}, {"sku": "k1", "n": 3, "tags": [1, 2]}]}'
    items = [{"sku": "k1", "n": 3, "tags": [2, 1]}, {"sku": "k1", "n": 4}]
    right, *wrong = (json.dumps({"items": some}) for some in (items, items[:1], [*items, items[1]], [items[1]] * 2))
    assert wrong_verdicts("json_match", gold, {"pass": [right], "fail": wrong}, unordered=True) == []
    assert wrong_verdicts("json_match", gold, {"fail": [right]}) == []
    assert wrong_verdicts("json_match", gold, {"fail": [right]}, unordered=True, exact=True) == []
    near = {"pass": ["[3.1416, 1]", "[3.15, 0.99]"], "fail": ["[3.151, 1]", '["3.14", 1]', "[3.14, true]"]}
    assert wrong_verdicts("json_match", "[3.14, 1]", near, tolerance=0.01) == []
    # The equal items are not each other's partners.
    assert grade("json_match", "[1, 2]", "[2, 3]", tolerance=1, unordered=True).passed


def test_items_are_paired_whenever_some_order_fits():
    rng = random.Random(30)

    def item(keys):
        return {key: rng.randrange(3) for key in keys}

    for _ in range(300):
        ordered = JsonMatcher(partial=True, tolerance=rng.randrange(2))
        wanted = [item(rng.sample("xy", rng.randrange(3))) for _ in range(4)]
        actual = [item(rng.sample("xy", rng.randrange(1, 3))) for _ in wanted]
        fits = any(ordered.fits(list(order), wanted) for order in itertools.permutations(actual))
        assert JsonMatcher(True, True, ordered.tolerance).fits(actual, wanted) == fits


def test_an_array_too_long_to_pair_is_pending_unless_its_items_are_equal():
    rows = [{"id": number} for number in range(1500)]
    assert grade("json_match", json.dumps(rows), json.dumps(rows[::-1]), unordered=True).passed
    found = grade("json_match", json.dumps(rows), json.dumps([row | {"x": 1} for row in rows]), unordered=True)
    assert (verdict_of(found), "over 1,000 items" in found.reason) == ("pending", True)


def test_the_options_come_from_a_suite(project):
    call = {"name": "plan", "args": {"steps": [{"type": "book"}]}}
    made = {"answer": "", "tool_calls": [{"name": "plan", "args": {"steps": [{"type": "book", "why": "asked"}]}}]}
    criteria = {
        "set": ({"check": "choice", "value": ["A", "C"], "all": True}, "C and A"),
        "date": ({"check": "date", "value": "04/03/2031", "day_first": False}, "3 April 2031"),
        "json": ({"check": "json_match", "value": [1, 3.14], "unordered": True, "tolerance": 0.01}, "[3.1416, 1]"),
        "call": ({"check": "tool_calls", "value": [call], "partial": True}, made),
    }
    cases = [{"id": name, "input": name, "criteria": [criterion]} for name, (criterion, _) in criteria.items()]
    ran = project.recorded({name: [answer] for name, (_, answer) in criteria.items()}, cases=cases, criteria=[])
    assert {name: case["verdict"] for name, case in by_id(ran).items()} == dict.fromkeys(criteria, "pass")
    project.suite(criteria=[{"check": "mentions", "value": "x", "day_first": False}])
    assert "`day_first` means nothing" in project.refused("check", "suite.yaml")
