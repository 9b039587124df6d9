"""The short cuts of the rule metrics change no result."""

import random
import re
from collections import Counter

from giteval.analysis import text
from giteval.judging.metrics import entities
from giteval.judging.metrics.entities import Haystack
from support import plain_matching as plain

ROUNDS = 600
WORDS = [
    *("the", "The", "a", "art", "party", "Sea", "Mediterranean", "international", "e-mail", "Straße", "café", "one"),
    *(
        "30",
        "3.5",
        "1,000",
        "1000",
        "1,00",
        "-4",
        "７",
        "ＧＰＴ",
        "½",
        "ﬁne",
        "İ",
        "(city)",
        "（首都）",
        "Dr",
        "No",
        "J",
        "1",
    ),
    *("北京", "大学", "的", "三", "十", "〇", "天", "中华人民共和国国务院", "什么", "・", "ｶﾞ", "\u0301", "\u0338", "%"),
]
GAPS = [*[" "] * 12, *[""] * 8, *"-,._(\n\t\xa0，：；！？。”」", ". ", ".\n", "? ", "。”", "\n\n", "!  "]


def prose(dice, most):
    return "".join(dice.choice(WORDS) + dice.choice(GAPS) for _ in range(dice.randint(1, most)))


def altered(dice, phrase):
    for _ in range(dice.choice([0, 1, 1, 2, 3])):
        at = dice.randrange(len(phrase) + 1)
        phrase = phrase[:at] + dice.choice(["", "", "x", "院", " ", "-", " art "]) + phrase[at + dice.randint(0, 1) :]
    return dice.choice([phrase, phrase, phrase.upper(), " ".join(phrase.split()[::-1])])


def test_an_entity_is_found_at_the_level_that_the_plain_definition_gives(monkeypatch):
    # Short passages, so that these texts have many.
    monkeypatch.setattr(entities, "_PASSAGE", re.compile(entities._PASSAGE.pattern.replace("{1,100}", "{1,3}")))
    dice, seen = random.Random(1), Counter()
    for _ in range(ROUNDS):
        name, alias = prose(dice, 5), prose(dice, 2)
        held = altered(dice, dice.choice([name, name, name, alias]))
        whole = dice.choice(["", prose(dice, 30)]) + held + dice.choice(["", prose(dice, 30)])
        quick, slow = Haystack(whole), plain.PlainHaystack(whole)
        for entity, aliases in ((name, [alias]), (name, []), (f"The {name} (town)", []), (dice.choice(GAPS), [alias])):
            level = slow.level(entity, aliases)
            assert quick.level(entity, aliases) == level, (whole, entity, aliases)
            seen[level] += 1
    assert min(seen[level] for level in (*plain.LEVELS, None)) >= 10


def test_words_sentences_and_keywords_are_those_of_the_plain_definition():
    dice = random.Random(2)
    for _ in range(ROUNDS):
        question, whole = prose(dice, 4), prose(dice, 12)
        assert text.fold(whole) == plain.fold(whole)
        assert text.words(whole) == plain.TOKEN.findall(plain.fold(whole))
        assert text.sentences(whole) == plain.sentences(whole)
        own = text.content_words(whole)
        shares = any(word in own or (len(word) == 1 and word in whole) for word in text.content_words(question))
        assert text.Keywords(question).are_in(whole) == shares, (question, whole)
