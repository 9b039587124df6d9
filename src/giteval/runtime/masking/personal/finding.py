"""Finds contact and account details by rule, in time linear in the text."""

import re
import string
from collections.abc import Iterator

from giteval.runtime.masking.personal.detail import SIX_DIGITS, Detail
from giteval.runtime.masking.personal.labels import Surroundings, is_label
from giteval.runtime.masking.personal.national_ids import is_national_id
from giteval.runtime.masking.personal.numbers import find_numbers

# Latin, Greek and Cyrillic. Chinese and Japanese put no space between an address and the words round it.
LETTER = "A-Za-z0-9\u00c0-\u052f"
EMAIL = re.compile(
    rf"(?<![{LETTER}._+'-])[._+'-]*+(?P<address>[{LETTER}._+'-]++(?:@|%40)"
    rf"(?:[{LETTER}-]{{1,63}}+\.){{1,8}}(?P<ending>[A-Za-z]{{2,24}}+))"
)
IBAN = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]{4}){2,7}+(?:[ -]?[A-Za-z0-9]{1,3})?")
# Capitals and digits, or the groups of a British national insurance number.
CODE = re.compile(
    r"(?<![A-Za-z0-9_-])(?:[A-Z]{2}(?: ?\d\d){3} [A-Z]|[A-Z0-9][A-Z0-9x.-]{4,22}[A-Z0-9x])(?![A-Za-z0-9_])"
)
_AS_NUMBERS = {ord(letter): str(int(letter, 36)) for letter in string.ascii_uppercase}
_FILE_ENDINGS = {"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "yaml", "yml", "txt", "service"}
_LOGIN_OF_A_URL = re.compile(r"://[^\s/@]*\Z")
_LONGEST_LOGIN = 200


def find_details(text: str) -> list[Detail]:
    """They may overlap."""
    emails = _emails(text) if "@" in text or "%40" in text else ()
    numbers = (*_ibans(text), *_lettered_ids(text), *find_numbers(text)) if SIX_DIGITS.search(text) else ()
    return [*emails, *numbers]


def details_in(text: str, label: str) -> list[Detail]:
    """`label` is the name of the field that holds the text."""
    lead = f"{label}: " if label and is_label(label) else ""
    found = find_details(lead + text)
    return [Detail(kind, start - len(lead), end - len(lead)) for kind, start, end in found if start >= len(lead)]


def _emails(text: str) -> Iterator[Detail]:
    for found in EMAIL.finditer(text):
        start, end = found.span("address")
        is_host = found["address"].startswith("git@") or _LOGIN_OF_A_URL.search(
            text, max(0, start - _LONGEST_LOGIN), start
        )
        if not is_host and found["ending"].lower() not in _FILE_ENDINGS:
            yield Detail("email", start, end)


def _ibans(text: str) -> Iterator[Detail]:
    at = 0
    while found := IBAN.search(text, at):
        # The words after it may look like further groups.
        ends = [found.start() + word.end() for word in re.finditer(r"[^ -]+", found[0])]
        valid = (end for end in reversed(ends) if _is_iban(text[found.start() : end]))
        at = next(valid, 0)
        if not at and Surroundings(text, *found.span()).is_called_iban:
            # A customer may mistype one.
            at = found.start() + len(found[0].rstrip(string.ascii_letters + " -"))
        if at:
            yield Detail("iban", found.start(), at)
        at = at or found.start() + 4


def _is_iban(value: str) -> bool:
    compact = value.replace(" ", "").replace("-", "").upper()
    # The check digits first, since the library is slow to refuse.
    if len(compact) < 15 or int((compact[4:] + compact[:4]).translate(_AS_NUMBERS)) % 97 != 1:
        return False
    from stdnum import iban

    return iban.is_valid(compact, check_country=False)


def _lettered_ids(text: str) -> Iterator[Detail]:
    for found in CODE.finditer(text):
        if sum(map(str.isdigit, found[0])) >= 5 and any(map(str.isalpha, found[0])):
            around = Surroundings(text, *found.span())
            if around.is_called_id or (is_national_id(found[0]) and not around.is_something_else):
                yield Detail("id", *found.span())
