"""Puts a reference as the answer puts it, where rules can tell that the two are one. The model cannot tell."""

import re
from decimal import Decimal

from giteval.analysis.answers.numbers import amounts
from giteval.analysis.text import content_words

_BRACKETS = re.compile(r" ?\([^()]*\)")
_INITIALS = re.compile(r"\b(?:[A-Z]\. ?){2,5}|\b[A-Z]{2,5}\b")
# With a unit, which years lack.
_RANGE = re.compile(r"(?<![\d.,])(\d+(?:\.\d+)?)(?: ?- ?| to )(\d+(?:\.\d+)?)(?= [a-z]{2})")
_ROUGH = re.compile(r"(?i)\b(?:about|around|approximately|roughly|nearly|almost) (\D?\d[\d,.]*\d(?: [mb]illion)?)")


def spellings(gold: str) -> list[str]:
    """What stands in brackets may be left out. Data sets often hold text that was decoded in the wrong encoding."""
    import ftfy

    gold = ftfy.fix_encoding(gold)
    bare = _BRACKETS.sub("", gold).strip()
    return [gold, bare] if bare != gold.strip() and content_words(bare) else [gold]


def with_initials_of(other: str, text: str, question: str) -> str:
    """With its initials, as in "UN" or "B. R. Ambedkar", written out where the other text has those words."""
    spoken = [word for word in re.findall(r"[^\W\d_]+", other) if content_words(word)]
    firsts = "".join(word[0].upper()[0] for word in spoken)

    def written_out(initials: re.Match[str]) -> str:
        letters = "".join(filter(str.isalpha, initials[0]))
        start = -1 if initials[0] in other or letters.lower() in content_words(question) else firsts.find(letters)
        names = spoken[start : start + len(letters)] if start >= 0 else []
        is_name = "." in initials[0] or all(name[0].isupper() for name in names)
        return " ".join(names) + " " * initials[0].endswith(" ") if names and is_name else initials[0]

    return _INITIALS.sub(written_out, text)


def _is_rounded(number: Decimal, exact: Decimal) -> bool:
    """To two digits or more. A year is not, since its last digits say which."""
    _, digits, power = number.normalize().as_tuple()
    return len(digits) > 1 and power not in (0, 1) and 2 * abs(exact - number) <= Decimal(10) ** int(power)


def with_number_of(answer: str, gold: str, question: str) -> str:
    """With the answer's one number in the place of a range that holds it, or of a rough figure that rounds to it."""
    asked = {amount.value for amount in amounts(question)}
    said = [amount for amount in amounts(answer) if amount.value not in asked]
    if len(said) != 1:
        return gold
    [(written, number)] = said
    gold = _RANGE.sub(lambda ends: written if Decimal(ends[1]) < number < Decimal(ends[2]) else ends[0], gold)
    return _ROUGH.sub(
        lambda rough: written if any(_is_rounded(number, exact.value) for exact in amounts(rough[1])) else rough[0],
        gold,
    )
