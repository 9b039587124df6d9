"""The local judge's rules, which decide before the model is asked."""

import pytest

from giteval.judging.local.correctness import WEIGHTS, assess, score
from giteval.judging.local.wording import hedge, overlap, plain, terms
from giteval.records.settings import DEFAULT_MIN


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
    assert plain("1. **Ten** days [2]\n2. Or more [plan.pdf#page=4]") == "Ten days Or more"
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
    [("21 or older", ["21"]), ("Mumbai or Bombay", ["Mumbai", "Bombay"]), ("Visa or Amex", ["Amex or Visa"])],
)
def test_not_every_or_is_a_hedge(answer, golds):
    assert hedge("Which?", answer, golds) is None


@pytest.mark.parametrize(
    ("answer", "golds", "expected", "reason"),
    [
        ("the Seine.", ["Loire", "Seine"], 1, 'matches "Seine"'),
        ("塞纳河", ["塞纳河"], 1, "matches"),
        (" ", ["Seine"], 0, "no words"),
        ("It takes sixty days.", ["30 days"], 0, 'has 60 where "30 days" has 30'),
        ("It is -5 degrees", ["5 degrees"], 0, "has -5 where"),
        ("The Loire, Seine or Rhone", ["Seine"], 0, "several answers"),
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


@pytest.mark.parametrize(("entailment", "recall", "passes"), [(0.97, 0, True), (0, 1, True), (0.1, 0.1, False)])
def test_either_meaning_or_words_can_reach_the_default_min(entailment, recall, passes):
    assert (score({"entailment": entailment, "recall": recall, "precision": 0}, WEIGHTS) >= DEFAULT_MIN) == passes
