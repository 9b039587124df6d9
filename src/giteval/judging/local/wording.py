"""What the words of an English answer share with a reference, without a model."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise

from giteval.analysis.answers.folding import as_read, without_markdown
from giteval.analysis.answers.numbers import ungrouped
from giteval.analysis.text import content_words, sentences, words

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
SMALL_NUMBERS = _SMALL.split()
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = (
    {word: value for value, word in enumerate(SMALL_NUMBERS)}
    | {word: value for value, word in enumerate(_ORDINALS.split(), 1)}
    | {word: value * 10 for value, word in enumerate(_TENS.split(), 2)}
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_NUMBER = re.compile(r"-?[0-9]{1,20}(?:\.[0-9]{1,20})?")
_NUMBER_SUFFIX = re.compile(r"(?<=\d)(?:st|nd|rd|th|s|:00)\b")
_CITATION = re.compile(r"\[(?:\d{1,2}|[^\[\]\n]{1,200}\.(?:pdf|md|txt|html?|docx?)(?:#[^\[\]\s]{1,50})?)\]")
_DECLINING = re.compile(
    r"(?i)(?:\b(?:not|cannot|unable to)|n't) (?:know|sure|find|help|answer|say|tell|mention|specif)"
    r"|(?:\bno|\bnot|n't)(?: \w+){0,3} (?:information|idea)\b|^(?:unknown|unanswerable)\W*$"
)
_YES_OR_NO = re.compile(r"(?i)(?:yes|no|true|false)\b")
_SAYS_NO = re.compile(r"(?i)\bno(?=[,!;]|\.(?! ?\d)|$)")
_BULLET = re.compile(r"^ {0,8}(?:[-*+•]|\d{1,2}[.)]) (?=\S)")
_NEGATION = re.compile(r"(?i)\b(?:not|never|no|cannot|neither|nor|except|without|other than|fail\w* to)\b|n't\b")
_CLAUSE_END = re.compile(r"[,;:(]\s|\s(?:but|and|while|although|who|which)\s")
_ITEM_WORDS = 6
# Of two spellings of one word. Gambia and Zambia are just short of it.
_ALIKE = 0.85
# A word that starts with a stem this long is a form of it. "Indiana" is not one of "India".
_LONG_STEM = 7

Term = str | Decimal


def _line(line: str) -> str:
    """A line with no mark at its end gets one: a comma if it is a short item of a list."""
    bare = _BULLET.sub("", line).strip()
    if not bare or bare[-1] in ".,;:!?":
        return bare
    return bare + ("," if len(bare.split()) <= _ITEM_WORDS else ".")


def plain(text: str) -> str:
    """On one line, and without Markdown, list marks and citation marks, unless they are all that it says."""
    text = text.encode(errors="replace").decode()  # The tokenizer refuses half a surrogate pair.
    *lines, last = _CITATION.sub("", without_markdown(as_read(text))).strip().splitlines() or [""]
    bare = " ".join([*map(_line, lines), _BULLET.sub("", last)])
    return " ".join((bare if any(map(str.isalnum, bare)) else text).split())


def is_latin(text: str) -> bool:
    """Whether at least half of its letters are of the script that English is written in."""
    letters = [char for char in text if char.isalpha()]
    return 2 * sum("LATIN" in unicodedata.name(char, "") for char in letters) >= len(letters)


def _with_numbers(found: list[str]) -> list[Term]:
    """Reads "twenty five", "2.5 million" and "two hundred and six" as one number each."""
    terms: list[Term] = []
    room = 0  # A spelled number below this adds to the one before it.
    for word in found:
        last = terms[-1] if terms else None
        if word in _SCALES and isinstance(last, Decimal):
            scale = _SCALES[word]
            tail = last % 1000 if room and scale == 100 else last
            terms[-1], room = last - tail + tail * scale, scale
        elif word in _SCALES:
            terms.append(Decimal(room := _SCALES[word]))
        elif word in _VALUES:
            value = _VALUES[word]
            if isinstance(last, Decimal) and value < room:
                terms[-1] = last + value
            else:
                terms.append(Decimal(value))
            room = 10 if value >= 20 else int(room > 0)
        elif word != "and" or room < 100:
            terms.append(Decimal(word) if _NUMBER.fullmatch(word) else word)
            room = 0
    return terms


@lru_cache(maxsize=2**16)
def _stem(word: str) -> str:
    # Imported late, like the others that only judging needs, since a gate reads this package's version.
    import snowballstemmer

    return str(snowballstemmer.stemmer("english").stemWord(word))


def terms(text: str) -> list[Term]:
    """Numbers by value, and words without accents and stemmed. Function words stay only if all are."""
    letters = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    found = _with_numbers(words(_NUMBER_SUFFIX.sub("", ungrouped(letters))))
    meaningful = content_words(letters) | {word.lower() for word in _SAYS_NO.findall(letters)}
    kept = [term for term in found if isinstance(term, Decimal) or term in meaningful] or found
    return [_stem(term) if isinstance(term, str) else term for term in kept]


@dataclass(frozen=True)
class Overlap:
    """Shares of the reference's terms in the answer and the reverse, apart from the question's, which are free."""

    recall: float
    precision: float
    missing_numbers: tuple[Decimal, ...]
    other_numbers: tuple[Decimal, ...]
    lacks_main_part: bool

    @property
    def changes_a_number(self) -> bool:
        return bool(self.missing_numbers and self.other_numbers)


def _numbers(found: set[Term]) -> tuple[Decimal, ...]:
    return tuple(sorted(term for term in found if isinstance(term, Decimal)))


def _in_spelling_of(gold: str, answer: str) -> set[Term]:
    """The answer's terms, with the reference's in the place of those that are only spelt or spaced otherwise."""
    said, wanted = set(terms(answer)), set(terms(gold))
    for one, other in ((answer, wanted), (gold, said)):
        for pair in pairwise(words(one)):
            if "".join(pair).isalpha() and (joined := _stem("".join(pair))) in other:
                parts = set(map(_stem, pair))
                said = said - parts | {joined} if other is wanted else said - {joined} | parts
    missing = [term for term in wanted - said if isinstance(term, str)]
    for term in [term for term in said - wanted if isinstance(term, str)] if missing else ():
        if alike := {word for word in missing if _are_alike(term, word)}:
            said = said - {term} | alike
    return said


def _are_alike(one: str, other: str) -> bool:
    from rapidfuzz.distance import Levenshtein

    short, long = sorted((one, other), key=len)
    is_form = len(short) >= _LONG_STEM and long.startswith(short)
    return is_form or Levenshtein.normalized_similarity(one, other) >= _ALIKE


def _main_parts(gold: str) -> list[set[Term]]:
    """What an answer cannot leave out: each item of a list, the number of an amount, or the last word of a name."""
    found = terms(gold)
    if " and " in gold or gold.count(", ") > 1:
        return [set(terms(item)) for item in re.split(", | and ", gold)]
    if 2 * len(numbers := _numbers(set(found))) >= len(found):
        return [set(numbers)]
    return [set(found[-1:])] if gold.istitle() and "," not in gold else []


def overlap(question: str, answer: str, gold: str) -> Overlap:
    asked, said, wanted = set(terms(question)), _in_spelling_of(gold, answer), set(terms(gold))
    new_said, new_wanted = said - asked or said, wanted - asked or wanted
    return Overlap(
        recall=len(new_wanted & said) / max(1, len(new_wanted)),
        precision=len(new_said & wanted) / max(1, len(new_said)),
        missing_numbers=_numbers(new_wanted - said),
        other_numbers=_numbers(new_said - wanted),
        lacks_main_part=any(part and part.isdisjoint(said | asked) for part in _main_parts(gold)),
    )


def looks_alike(question: str, answer: str, gold: str) -> bool:
    """Whether a word of the answer starts as a name in the reference does. The model takes Malawi for Mali."""
    names = {name[:3] for word in gold.split() if word[0].isupper() for name in content_words(word)}
    return any(word[:3] in names for word in content_words(answer) - content_words(question))


def declines(text: str) -> bool:
    return _DECLINING.search(text) is not None


def denies(question: str, answer: str, gold: str) -> bool:
    """Whether the clause in which it comes to the reference has a negation, which neither that nor the question has."""
    if _NEGATION.search(f"{question} {gold}"):
        return False
    wanted = set(terms(gold)) - set(terms(question))
    clauses = (clause for sentence in sentences(answer) for clause in _CLAUSE_END.split(sentence))
    first = next((clause for clause in clauses if wanted.intersection(terms(clause))), "")
    return _NEGATION.search(first) is not None


def is_yes_or_no(gold: str) -> bool:
    return _YES_OR_NO.match(gold) is not None


def only_repeats(question: str, answer: str, gold: str) -> bool:
    """Whether it has no term but the question's, where the reference has. That is a way to say yes or no."""
    asked = set(terms(question))
    return set(terms(answer)) <= asked and not set(terms(gold)) <= asked and not is_yes_or_no(gold)
