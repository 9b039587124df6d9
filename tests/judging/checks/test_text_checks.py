import unicodedata
from types import SimpleNamespace

import pytest

from giteval.analysis.answers.json_matching import JsonMatcher
from giteval.judging import registry
from giteval.judging.checks.base import BUILT_IN, CheckError
from giteval.judging.registry import is_built_in_check
from giteval.records.definitions import Case, Criterion
from support.project import by_id


def nfd(text):
    return unicodedata.normalize("NFD", text)


def grade(check, gold, answer, **options):
    criterion = Criterion(id="c", check=check, **options)
    assert is_built_in_check(criterion)
    golds = gold if isinstance(gold, list) else [gold]
    case = Case(id="a", input="q", expected=golds, attempts=1, passes=1, criteria=[])
    return BUILT_IN[check](criterion, case).check(SimpleNamespace(answer=answer))


# A check, a gold, the answers that pass and those that fail.
VERDICTS = [
    ("equals", "Besançon", [nfd("Besançon")], ["Besancon"]),
    ("equals", "it's 5 m", [], ["it’s 5 m", "it's 5\u00a0m"]),
    ("regex", nfd("Orléans"), ["Orléans", nfd("Orléans")], ["Orleans"]),
    ("contains", "Huế", [nfd("In Huế.")], ["Hue"]),
    ("contains", "45 min", ["Allow 45\u202fmin.", "145 min"], ["45 MIN"]),
    ("contains", "check-in", ["check\u2011in"], ["checkin"]),
    ("contains", "doesn't ship", ["It doesn’t ship abroad."], []),
    ("not_contains", "Müller", [], [nfd("Ask Müller.")]),
    ("not_contains", "free upgrade", [], ["free\u00a0upgrade", "free up\u00adgrade"]),
    ("not_contains", "\u200b", ["ab"], ["a\u200bb"]),
    ("not_contains", "\u00a0", ["a b"], ["a\u00a0b"]),
    ("exact_match", "Málaga", [nfd("Málaga"), "**Málaga**", "¡Málaga!", "# Málaga", "`Málaga`"], ["Malaga"]),
    ("exact_match", "Hell's Gate", ["Hell’s Gate"], []),
    ("exact_match", "Lyon", ["« Lyon »", "“Lyon”", "Lyon…"], []),
    ("exact_match", ["لاہور", "Երևան", "부산"], ["لاہور\u06d4", "Երևան\u0589", "부산。"], []),
    ("exact_match", "7.5", ["7.5.", "７．５"], ["75"]),
    ("exact_match", ["640", "34", "75", "5"], [], ["64.0", "3/4", "7,5", ".5", "3-4", "3:4", "5%"]),
    ("exact_match", "12,500", ["12500"], ["12.500"]),
    ("exact_match", "-18", ["−18"], ["18", "+18"]),
    ("exact_match", "<80", ["< 80"], ["80", "> 80"]),
    ("exact_match", ["O+", "F#", "!=", "A-", "C++"], ["o+", "F#.", "!="], ["O-", "O", "F", "==", "=", "A", "C"]),
    ("exact_match", "?", ["?"], ["!", ""]),
    ("exact_match", ["A", "Apple"], ["A", "a.", "An apple"], ["", "The"]),
    ("exact_match", "Vitamin A", ["vitamin a"], ["Vitamin"]),
    ("exact_match", "Vitamin A deficiency", ["a vitamin A deficiency", "vitamin a deficiency"], ["Vitamin deficiency"]),
    ("exact_match", '{"lat": -1.5}', ['{"lat":-1.5}'], ['{"lat": 15}']),
    ("exact_match", '{"gift": true}', ['```json\n{"gift": true}\n```'], ['{"gift": "true"}']),
    ("token_f1", "Córdoba", [nfd("Córdoba")], []),
    ("token_f1", "ร้านเปิดเก้าโมงเช้า", ["ร้านจะเปิดตอนเก้าโมงเช้า"], ["วันนี้ฝนตก"]),
    ("token_f1", "2.5 mg", ["2.5 mg daily"], ["25 mg"]),
    ("mentions", "5 days", ["In **5** Days.", "_5\u00a0days_", "[5](x) days", "5\ndays"], ["15 days", "2.5 days", ""]),
    ("mentions", "8", ["8.", "(8)", "$8.00", "8kg", "7,8,9", "- 8", "٨"], ["48", "8.5", "8,000", "A8", "8:30", "1/8"]),
    ("mentions", "4.5", ["4.5 kg"], ["It weighs 14.52 kg.", "4.5.1"]),
    ("mentions", "12", ["10-12", "是12。"], ["The low is -12.", "−12", "-$12", "0.12", "12,5", "是-12度", "12B"]),
    ("mentions", "-12", ["It is −12."], ["10-12", "12"]),
    ("mentions", "12500", ["The total is 12,500.", "12\u202f500"], ["112,500"]),
    ("mentions", ["Mali", "no", "can", "C"], ["MALI's", "No."], ["Somalia", "I know", "can’t", "C++", "no_way"]),
    ("mentions", ["5天", "五天", "北京"], ["需要5天", "需要 5 天", "在北京市"], ["需要15天", "十五天", "1.5天"]),
    (
        "mentions",
        ["เก้าโมง", "부산", "राम", "iPhone"],
        ["เปิดเก้าโมง", "부산입니다", "买iPhone"],
        ["रामायण", "부산물"],
    ),
    ("mentions", ["A*", "example.org"], ["Use A*.", "[here](https://example.org)"], ["A"]),
    ("not_mentions", "Mali", ["Somalia"], ["**mali**"]),
    (
        "number",
        "72",
        ["Nine boxes of 8 make 72.", "**72.0**", "72 m2 [1]"],
        ["I first got 72, but it is 81.", ""],
    ),
    (
        "number",
        "72",
        [r"\boxed{72} in 3 steps", "70-72", "72 on 2024-01-15 at 9:30", "72%", "是７２个"],
        ["172", "7.2"],
    ),
    (
        "number",
        "12500",
        ["$12,500.00.", "12 500 €", "12.500,00", "12'500", r"12{,}500", "1.25e4"],
        ["12.500"],
    ),
    ("number", "1,250,000", ["₹12,50,000", "1.25 million", "1.250.000", "125万", "1.25 × 10⁶", "Rs.1250000"], ["1.25"]),
    ("number", "-6.5", ["−6.50", "-$6.5", "$-6.5", "x = -6,5", "-6 1/2", "-6½"], ["6.5", "3-6.5", "- 6.5"]),
    ("number", "3/4", [".75", r"\boxed{\frac{3}{4}}", "0,75"], ["4", "3/0"]),
    ("number", ["3", "12345678901234567890123456789012"], ["1,2,3"], ["12345678901234567890123456789013"]),
    (
        "choice",
        "B",
        ["B", "(b)", "ANSWER: B", "The answer is B", "I would go with **B**.", "Definitely B."],
        ["", "Both"],
    ),
    (
        "choice",
        "B",
        ["answer: b", r"\boxed{\text{B}}", "答案是B。", "B) Vitamin C", "Not A, B.", "B, not C"],
        ["not B"],
    ),
    ("choice", "B", ["A good guess is B.", "A is wrong. B is correct. C is close.", "A? No. B."], ["B or C"]),
    ("choice", "B", ["The answer is A. Wait, B.", '{"answer": "B"}', "A) x\nB) y\nAnswer: B"], ["A) x\nB) y"]),
    ("choice", "B", ["The answer is B because A is hot.", "Answer: B\nA) no"], ["The answer is not B.", "B is wrong"]),
    ("choice", "(d)", ["D) Neptune", "B looks tempting, but I pick D."], ["Definitely B.", "I'd not pick D"]),
    ("choice", "A", ["Probably A.", "A is right", "The answer is A since"], ["A planet.", "The answer is a planet."]),
    (
        "json_match",
        '{"size": "M", "qty": 2}',
        ['{"qty":2.0,"size":"M","x":1}', 'So:\n```json\n{"qty":2,"size":"M"}\n```', 'It is {"qty":2,"size":"M"} [1].'],
        [
            '{"qty":"2","size":"M"}',
            '{"size":"M"}',
            "",
            '{"a": {"qty":2,"size":"M"}',
            '{"a":1,,"b":{"qty":2,"size":"M"}}',
        ],
    ),
    ("json_match", '{"a": [{"b": true}]}', ['{"a": [{"b": true, "c": 1}]}'], ['{"a": [{"b": 1}]}', '{"a": []}']),
    ("json_match", ["[1, 2]", "null"], ["[1,2]", "null"], ["[true, 2]", "[2, 1]", "[1, 2, 3]"]),
]


@pytest.mark.parametrize(("check", "gold", "right", "wrong"), VERDICTS)
def test_verdicts_are_those_of_a_person(check, gold, right, wrong):
    assert [answer for answer in right + wrong if grade(check, gold, answer).passed] == right


@pytest.mark.parametrize(
    ("check", "gold", "answer", "options", "passed", "reason"),
    [
        ("mentions", "5 days", "In 15 days", {}, False, 'does not mention "5 days", which is only part of "15 days"'),
        ("number", "0.3", "0.4", {"tolerance": 0.1}, True, "the final number is 0.4, which is within 0.1 of 0.3"),
        ("number", "72", "72 or 81", {}, False, "the final number is 81, which is not 72"),
        ("choice", "B", "B or C", {}, False, "does not settle between B, C, and needs B"),
        ("number", "72", "The answer is 72 or 81.", {}, False, "does not settle between 72, 81, and needs 72"),
        ("choice", "ACD", "D and A", {"all": True}, False, "chooses A, D, not A, C, D"),
        ("date", "4 Mar 2031", "On March 5, 2031.", {}, False, 'gives "March 5, 2031", not 2031-03-04'),
        ("json_match", "[1]", "[1.5]", {"tolerance": 0.1}, False, "root[0] is 1.5, not within 0.1 of 1"),
        ("json_match", "[1, 2]", "[2, 3]", {"unordered": True}, False, "root[1] is 3, not 1"),
        ("token_f1", "b c", "b d e f", {"min": 0.3334}, False, 'F1 is 0.33 against "b c", and needs 0.3334'),
        ("token_f1", "b c", "b c d", {"min": 0.8}, True, 'F1 is 0.80 against "b c", and needs 0.8'),
        ("token_f1", "b c", "b", {"min": 0.67}, False, 'F1 is 0.667 against "b c", and needs 0.67'),
        ("json_match", '{"a": 1}', '{"a": 1, "b": 2}', {"exact": True}, False, "root['b'] is not wanted"),
    ],
)
def test_reasons_show_what_was_found(check, gold, answer, options, passed, reason):
    result = grade(check, gold, answer, **options)
    assert (result.passed, result.reason) == (passed, reason)


def test_json_differences_name_each_path():
    assert JsonMatcher().differences({"a": [1], "__b": 1}, {"a": [True], "__b": 2, "c": None}) == [
        "root['__b'] is 1, not 2",
        "root['a'][0] is 1, not true",
        "root['c'] is missing",
    ]


@pytest.mark.parametrize(
    ("check", "gold"),
    [("mentions", " "), ("number", "six"), ("number", "1 or 2"), ("choice", "Neon"), ("json_match", "{a")],
)
def test_a_value_of_the_wrong_kind_is_refused(check, gold):
    with pytest.raises(CheckError, match=check):
        grade(check, gold, "")


def test_the_checks_take_their_values_from_a_suite(project):
    criteria = {
        "number": ({"check": "number", "value": 3.14, "tolerance": 0.01}, "About 3.1416."),
        "choice": ({"check": "choice", "value": "B"}, "I pick B."),
        "json": ({"check": "json_match", "value": {"n": [1, "2"]}, "exact": True}, '{"n": [1.0, "2"]}'),
        "mentions": ({"check": "not_mentions", "value": 8}, "48 seats"),
    }
    cases = [{"id": name, "input": name, "criteria": [criterion]} for name, (criterion, _) in criteria.items()]
    ran = project.recorded({name: [answer] for name, (_, answer) in criteria.items()}, cases=cases, criteria=[])
    assert {name: case["verdict"] for name, case in by_id(ran).items()} == dict.fromkeys(criteria, "pass")


def test_a_plugin_keeps_a_name_that_a_release_left_free(project, monkeypatch):
    entry = SimpleNamespace(load=lambda: lambda answer: answer == "six", dist=None)
    monkeypatch.setattr(registry, "_plugins", lambda: {"number": entry})
    assert by_id(project.recorded({"a": ["six"]}, criteria=[{"check": "number"}]))["a"]["verdict"] == "pass"
