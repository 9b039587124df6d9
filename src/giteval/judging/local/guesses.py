"""Whether an answer offers a reference as only one guess among others."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Literal, NamedTuple

from giteval.analysis.text import sentences, words
from giteval.judging.local.wording import SMALL_NUMBERS, Term, terms

_UNSURE = re.compile(
    r"(?i)\b(?:maybe|perhaps|possibly|(?:could|might) be)\b.{1,80}\b(?:or|maybe|perhaps|possibly)\b"
    r"|\bone of (?:these|the following):"
)
_NAME = r"[A-Z][a-z]{1,30}(?: [A-Z][a-z]{1,30}){0,3}"
_COUNT = rf"(?:\d{{1,20}}(?:\.\d{{1,20}})?|{'|'.join(SMALL_NUMBERS)})"
_CHOICE = re.compile("|".join(rf"\b(?:(?:{kind}, ){{1,9}}{kind},?|{kind}) or {kind}\b" for kind in (_NAME, _COUNT)))
_SEPARATOR = re.compile(r",? or |[,;] | / ")
_ASKS_FOR_SEVERAL = re.compile(r"(?i)\b(?:list|are|were|two|three|four|five|[2-9])\b")
_ITEM_WORDS = 5
# A place may be given with two more around it.
_ADDRESS_ITEMS = 3


class Guesses(NamedTuple):
    words: str
    # A list may also be an address, or other names for one thing. A `bare` one has no sentence to show which.
    kind: Literal["sure", "bare", "possible"]


def _last_run(sentence: str) -> list[str]:
    """The short items with which it ends. The first may run on from the start of the sentence."""
    items: list[str] = []
    for item in reversed(_SEPARATOR.split(sentence.rstrip(".!?"))):
        if not items and (len(item.split()) > _ITEM_WORDS or "and" in item.split()):
            break
        items.insert(0, " ".join(item.split()[-_ITEM_WORDS:]))
        if len(item.split()) > _ITEM_WORDS:
            break
    return items


def _has_rival_amounts(said: list[Term], wanted: set[Term]) -> bool:
    """Whether it is nothing but amounts in the reference's unit, and several of them."""
    with_unit = {one for one, unit in pairwise(said) if isinstance(one, Decimal) and unit in wanted}
    is_bare = all(isinstance(term, Decimal) or term in wanted for term in said)
    return is_bare and bool(with_unit & wanted) and bool(with_unit - wanted)


def _unit(item: str) -> str | None:
    """The word after its last number, which may be none. None if it has no number."""
    spoken = words(item)
    places = [at for at, word in enumerate(spoken) if isinstance(terms(word)[0], Decimal)]
    return "".join(spoken[places[-1] + 1 :][:1]) if places else None


def _in_list(question: str, sentence: str, wanted: set[Term]) -> Guesses | None:
    asked = set(terms(question))
    is_bare = all(len(item.split()) < _ITEM_WORDS for item in re.split("[,;/] | and ", sentence))
    is_bare = is_bare and asked.isdisjoint(terms(sentence)) and not _ASKS_FOR_SEVERAL.search(question)
    items = _last_run(re.sub(",? and ", ", ", sentence) if is_bare else sentence)
    holding = [item for item in items if wanted & set(terms(item))]
    others = [item for item in items if item not in holding and set(terms(item)) - asked]
    has_or = len(items) > 1 and sentence.rstrip(".!?").endswith(f" or {items[-1]}")
    least = 1 if has_or else 2
    if not holding or len(others) < least:
        return None
    if (unit := _unit(holding[0])) is not None:
        # In "7 or 8 kg", the unit is said once.
        alike = [item for item in others if _unit(item) in (unit, "", unit or _unit(items[-1]) or "")]
        return Guesses(sentence, "sure") if len(alike) >= least else None
    # "Mumbai, or Bombay" gives another name.
    is_choice = has_or and (others[1:] or ", or " not in sentence) and all(i.split()[-1].istitle() for i in items[-2:])
    if is_choice or (is_bare and (len(items) > _ADDRESS_ITEMS or " / " in sentence)):
        return Guesses(sentence, "sure")
    return Guesses(sentence, "bare" if is_bare and "where" not in words(question) else "possible")


def guesses(question: str, answer: str, golds: Sequence[str]) -> Guesses | None:
    if any("or" in words(gold) for gold in golds):
        return None
    whole = {term for gold in golds if len(gold.split()) <= _ITEM_WORDS for term in terms(gold)}
    if all(_has_rival_amounts(terms(answer), set(terms(gold))) for gold in golds):
        return Guesses(answer, "sure")
    wanted = whole - set(terms(question))
    wanted = {term for term in wanted if isinstance(term, Decimal)} or wanted
    # The first sentence that has the reference gives the answer. Later ones add to it.
    if (sentence := next((part for part in sentences(answer) if wanted & set(terms(part))), None)) is None:
        return None
    choices = ([wanted.isdisjoint(terms(item)) for item in _SEPARATOR.split(one)] for one in _CHOICE.findall(sentence))
    is_choice = any(True in lacking and False in lacking for lacking in choices)
    is_unsure = is_choice or (set(terms(sentence)) - whole and _UNSURE.search(sentence))
    return Guesses(sentence, "sure") if is_unsure else _in_list(question, sentence, wanted)
