"""The local judge's rules. Where they ask the model, its outputs are scripted."""

from types import SimpleNamespace

import pytest

from giteval.judging.local.correctness import assess
from giteval.judging.local.guesses import guesses
from giteval.judging.local.nli import Inference
from giteval.judging.local.statements import nearest_part, statements
from giteval.judging.local.variants import spellings, with_initials_of, with_number_of
from giteval.judging.local.wording import overlap, plain, terms


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("twenty-five", "25"),
        ("two hundred and six", "206"),
        ("one thousand two hundred", "1,200"),
        ("$3.2 million", "3,200,000"),
        ("the third", "3rd"),
        ("2.50", "2.5"),
        ("one two", "1 and 2"),
        ("Beyoncé's songs", "beyonce song"),
    ],
)
def test_spellings_of_one_thing_have_the_same_terms(one, other):
    assert terms(one) == terms(other)


def test_citations_and_list_numbers_are_not_part_of_an_answer():
    assert plain("1. **Ten** days [2]\n2. Or more [plan.pdf#page=4]") == "Ten days, Or more"
    assert plain("[2]") == "[2]"


def test_half_a_surrogate_pair_does_not_reach_the_tokenizer():
    assert plain("cut \ud83d") == "cut ?"


def test_the_questions_words_earn_nothing():
    assert overlap("Which river runs through Paris?", "the Loire river", "the Seine river").recall == 0


@pytest.mark.parametrize("answer", ["1969", "20 July 1969, at 8 pm", "Apollo 11 landed in July 1969"])
def test_less_or_more_detail_is_not_a_changed_number(answer):
    assert not overlap("When did Apollo 11 land?", answer, "July 20, 1969").changes_a_number


@pytest.mark.parametrize(
    ("answer", "golds"),
    [
        ("21 or older", ["21"]),
        ("Mumbai or Bombay", ["Mumbai", "Bombay"]),
        ("Visa or Amex", ["Amex or Visa"]),
        ("It is 8,849 m or 29,032 ft.", ["8,849 m"]),
        ("Tuesday, August 16, 1977", ["1977"]),
    ],
)
def test_not_every_or_is_a_hedge(answer, golds):
    assert guesses("Which?", answer, golds) is None


@pytest.mark.parametrize(
    ("answer", "golds", "expected", "reason"),
    [
        ("the Seine.", ["Loire", "Seine"], 1, 'matches "Seine"'),
        ("塞纳河", ["塞纳河"], 1, "matches"),
        (" ", ["Seine"], 0, "no words"),
        ("It takes sixty days.", ["30 days"], 0, 'has 60 where "30 days" has 30'),
        ("It is -5 degrees", ["5 degrees"], 0, "has -5 where"),
        ("The Loire, Seine or Rhone", ["Seine"], 0, "several answers"),
        ("14 days, 30 days, 60 days, 90 days.", ["30 days"], 0, "several answers"),
        ("- 14 days\n- 30 days", ["30 days"], 0, "several answers"),
        ("The Loire or Seine is the one that flows through the town.", ["Seine"], 0, "several answers"),
        ("It has one or two bridges that cross it near the town.", ["two"], 0, "several answers"),
        ("It is 7 or 8 kg.", ["8 kg"], 0, "several answers"),
        ("Loire, Seine, Rhone and Marne", ["Seine"], 0, "several answers"),
        ("Loire / Seine / Rhone", ["Seine"], 0, "several answers"),
        ("Rum", ["(White) Rum"], 1, "matches"),
        ("Dáin", ["DÃ¡in"], 1, "matches"),
        ("I don’t know.", ["Seine"], 0, "declines"),
        ("A river.", ["Seine"], 0, "repeats the question"),
        ("是塞纳河", ["塞纳河"], None, "English only"),
        ("Seine", [" "], None, "no reference"),
    ],
)
def test_clear_cases_need_no_model(answer, golds, expected, reason):
    found = assess(None, "Which river?", answer, golds)
    assert found.score == expected
    assert reason in found.reason


@pytest.mark.parametrize(
    ("answer", "gold", "recall"),
    [
        *(("Chaikovsky", "Tchaikovsky", 1), ("the thighbone", "thigh bone", 1), ("environmental", "environment", 1)),
        *(("Australia", "Austria", 0), ("Zambia", "Gambia", 0), ("Indiana", "India", 0)),
    ],
)
def test_a_spelling_is_the_word_and_a_near_name_is_not(answer, gold, recall):
    assert overlap("Which?", answer, gold).recall == recall


def test_a_reference_is_put_as_the_answer_puts_it():
    assert spellings("Femur (thigh bone)") == ["Femur (thigh bone)", "Femur"]
    assert with_initials_of("United Nations", "It is the UN.", "Whose?") == "It is the United Nations."
    assert with_initials_of("Random Access Memory", "RAM is rapid.", "What is RAM?") == "RAM is rapid."
    golds = ["10-12 years", "about 11.04 years", "2-4 years", "11.04 years", "10-12"]
    assert [with_number_of("11 years", gold, "") for gold in golds] == ["11 years", *golds[1:]]
    assert with_number_of("2.4 billion", "around 2.44 billion years", "") == "2.4 billion years"


def test_the_reference_takes_the_place_that_the_question_asks_about():
    pairs = statements("Which team did Spain beat in the final?", "Spain beat the Netherlands.", "THE NETHERLANDS")
    assert [claim for _, claim in pairs][:2] == [
        "The answer is the Netherlands.",
        "Spain beat the Netherlands in the final.",
    ]


def test_the_model_reads_the_sentences_that_bear_on_a_claim():
    answer = "Hello. Thanks for asking. Shops vary. Returns are free. We try hard. They take ten days."
    assert nearest_part(answer, "Free returns take ten days.") == "Hello. Returns are free. They take ten days."
    assert next(statements("Q", f"{answer} Sorry, they are not.", "free"))[0].endswith("Sorry, they are not.")


YES, NO, OPEN = Inference(0.97, 0.01), Inference(0.01, 0.98), Inference(0.05, 0.05)
LONG = "Returns are free for all members of the club. They must be sent within ten working days."


@pytest.mark.parametrize(
    ("answer", "gold", "readings", "passes"),
    [
        ("It was Mary Shelley.", "Mary Shelley", [YES], True),
        ("It was Mary Shelley.", "Mary Shelley", [NO, YES], True),
        ("It was Mary Shelley.", "Mary Shelley", [NO, NO, NO], False),
        ("It was Mary Shelley.", "Mary Shelley", [NO, OPEN, NO], None),
        ("It was not Mary Shelley.", "Mary Shelley", [NO], False),
        ("It was Mary.", "Mary Shelley", [OPEN, OPEN], None),
        ("It was Byron.", "Mary Shelley", [OPEN, OPEN], False),
        ("It is Malawi.", "Mali", [YES, YES], None),
        ("It is free of charge.", "no cost", [YES, YES], True),
        ("A receipt is required.", "Yes", [OPEN, OPEN], None),
        ("Quito, Lima, Bogota", "Lima", [YES], None),
        ("Quito, Lima, Bogota", "Lima", [OPEN], False),
        ("Members return things free, in ten days.", LONG, [YES, YES], True),
        ("It was Mary Shelley. Hello. Thanks. No, it was Byron. Bye.", "Mary Shelley", [YES, NO], None),
        ("It was Mary Shelley. Hello. Thanks. She was young. Bye.", "Mary Shelley", [YES, OPEN], True),
        ("Members return things free.", LONG, [YES, OPEN], None),
        ("Members pay to return things.", LONG, [NO, OPEN], False),
        ("The club opened last year.", LONG, [OPEN, OPEN], False),
    ],
)
def test_what_the_readings_decide(answer, gold, readings, passes):
    left = list(readings)
    model = SimpleNamespace(window=512, length=lambda *texts: 9, infer=lambda *texts: left.pop(0))
    found = assess(model, "Which is it?", answer, [gold])
    assert (found.score and found.score > 0.55, left) == (passes, [])
