"""Finds whom a conversation is about, with no model: by the names of fields, and by how people introduce themselves."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache
from itertools import takewhile
from typing import Literal

from giteval.runtime.masking.personal.detail import DetailKind

ClueKind = DetailKind | Literal["postcode", "birth"]
Clue = tuple[ClueKind, str]

_PERSON = (
    r"(?:customer|user|client|patient|passenger|travell?er|guest|contact|recipient|sender|(?:card_?|account_)?holder"
    r"|employee|member|tenant|owner|buyer|caller|applicant|student|driver|person|profile|billing|shipping)s?"
)
_FIELDS: dict[ClueKind, re.Pattern[str]] = {
    "name": re.compile(
        rf"(?:^|[._])(?:(?:first|last|given|family|middle|full|sur|fore|maiden|legal)_?name|{_PERSON}(?:[._]?name)?"
        r"|vorname|nachname|apellidos?|pr[ée]nom|cognome)$"
    ),
    "address": re.compile(
        r"(?:^|\.|(?:shipping|billing|delivery|home|street|postal|mailing|customer|new|old)_)"
        r"(?:address|street)(?:[._]?(?:line_?)?\d|_name)?$"
    ),
    "postcode": re.compile(r"(?:^|[._])(?:zip(?:_?code)?|post(?:al)?_?code)$"),
    "birth": re.compile(r"(?:^|[._])(?:dob|birth_?(?:date|day)|date_of_birth)$"),
}
# Beside one of these, a bare `name` is a person's.
_OF_A_PERSON = re.compile(r"e_?mail|phone|dob|birth|ssn|passport")
_CAPITALISED = r"(?:[OD]['’])?(?-i:[A-ZÀ-ÖØ-ÞĀ-ſА-Я])[^\W\d_]+(?:['’-][^\W\d_]+){0,2}"
_NAME = rf"(?P<value>{_CAPITALISED}(?: (?:(?:van|von|de|der|da|del|bin|al) ){{0,2}}{_CAPITALISED}){{0,2}})"
_INTRODUCED = re.compile(
    rf"(?i)\b(?:(?:my (?:full |first |last |sur)?name(?: is|['’]s)|under the name(?: of)?|mein name ist"
    rf"|ich hei(?:ß|ss)e|me llamo|mi nombre es|меня зовут|je m['’]appelle):?|(?-i:Mr|Mrs|Ms|Miss)\.?) {_NAME}"
)
# These are followed by other things as often, so the first word must be a known first name.
_ADDRESSED = re.compile(
    r"(?i)\b(?:i['’]?m|i am|this is|it['’]s|hi|hello|hey|dear|thanks|thank you|regards|cheers|best|sincerely|sorry"
    rf"|welcome(?: back)?|name is|name:)[,.!]?\s{{1,3}}{_NAME}"
)
_IN_LOWER_CASE = re.compile(r"(?i)\bmy name(?: is|['’]s) (?-i:(?P<value>[a-z]+(?: [a-z]+)?))\b")
_NO_NAME = re.compile(r"(?:mis)?spel\w+|incorrect|missing|and|but|i|from")
# "2 Hard Drive" is no address, so a number of one digit needs a word before it that leads to one.
_STREET = re.compile(
    r"(?:\b\d{2,5}|(?i:\b(?:at|to|is|address:?) )\d)[A-Za-z]? (?P<english>(?:[A-Z0-9][\w'’]{0,20}\.? ){1,3}"
    r"(?:Street|St|Avenue|Ave|Road|Rd|Lane|Ln|Drive|Dr|Boulevard|Blvd|Way|Court|Ct|Place|Terrace|Close|Square))\b"
    r"|\b\d{1,4},? (?P<french>(?i:rue|avenue|boulevard) (?:[a-z]{1,3}[ '’]){0,2}[A-ZÉ][\w-]{1,24})"
    r"|\b(?P<others>[A-ZÄÖÜ][a-zäöüß]{1,24}(?:straße|strasse|weg|gasse|straat)"
    r"|(?:Calle|Avenida|Rua|Via) (?:[a-z]{1,3} ){0,2}[A-Z]\w{1,24}),? \d{1,4}[a-z]?\b"
)
_HOUSE_NUMBER = re.compile(r"^\d+[A-Za-z]?,? |,? \d+[A-Za-z]?$| (?i:apt|suite|unit|flat)\b.*")
_PART_OF_A_HOUSE = re.compile(r"(?i)(?:apt|apartment|suite|unit|flat|floor|room|#)\b")
_POSTCODE = r"\b(?:[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|\d{4,6}(?:-\d{4})?)\b"
_POSTCODE_AFTER = re.compile(rf"(?:,? [A-Z#][\w.#]{{0,20}}(?: \d{{1,3}}\w?)?){{0,5}},? (?P<value>{_POSTCODE})")
_DATE = r"\d{1,4}[./-]\d\d?[./-]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4}|\d\d? [A-Za-z]{3,9} \d{4}"
_BORN = re.compile(rf"(?i)\b(?:born(?: on)?|birth(?:day|date)?|dob)\b[\s:*]{{0,5}}(?:is )?(?P<value>{_DATE})\b")
# As code prints a field, as XML has one, and as a form's lines are pasted.
_LABELLED = (
    re.compile(r"""\b(\w{3,24})['"]? ?[:=] ?['"]([^'"\n]{1,80})['"]"""),
    re.compile(r"<(\w{3,24})>([^<\n]{1,80})</"),
    re.compile(r"(?m)^[ *-]{0,6}([A-Za-z][A-Za-z _]{2,22})\**:\** ([^\n]{1,80})$"),
)
_ACCOUNT = re.compile(
    r"(?i)(?:user|customer|account|member|login)[ _]?(?:id|name)?\W{0,4}(?:is\W{1,4})?(?P<value>[a-z]+[._][a-z]+)"
)
_IS_A_NAME = re.compile(r"[^\W\d_]{1,30}(?:[ .,'’-]{1,2}[^\W\d_]{1,30}){0,5}\.?")


@cache
def first_names() -> frozenset[str]:
    from faker.providers.person.en import Provider

    return frozenset(map(str.casefold, Provider.first_names))


@cache
def common_words() -> frozenset[str]:
    """Those of English, among which are names such as Will, May and Green."""
    from faker.providers.lorem.en_US import Provider

    return frozenset(map(str.casefold, [*Provider.word_list, *calendar.month_name, "will", "mark"]))


def _in_words(path: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", path[-80:]).lower()


@lru_cache(maxsize=2**14)
def _kind_of(path: str) -> ClueKind | None:
    return next((kind for kind, pattern in _FIELDS.items() if pattern.search(_in_words(path))), None)


@lru_cache(maxsize=2**14)
def is_about_a_person(path: str) -> bool:
    return bool(_kind_of(path) or _OF_A_PERSON.search(_in_words(path)))


def in_field(path: str, value: str, siblings: tuple[str, ...] = ()) -> Iterator[Clue]:
    """`path` holds the keys that lead to the value, with dots between."""
    is_bare_name = path.rpartition(".")[2].lower() == "name" and any(
        _OF_A_PERSON.search(_in_words(k)) for k in siblings
    )
    kind, value = "name" if is_bare_name else _kind_of(path), value.strip()
    if account := _ACCOUNT.fullmatch(f"{path.rpartition('.')[2]} {value.rstrip('0123456789_')}"):
        yield from in_account(account["value"])
    elif kind == "name" and _IS_A_NAME.fullmatch(value):
        # A field such as `sender` or `shipping` may as well hold a word such as "bot" or "Express".
        if path.lower().endswith("name") or value.split()[0].casefold() in first_names():
            yield "name", value
    elif kind == "address" and len(value) <= 200:
        first, *others = (part.strip() for part in re.split(r"[,\n]", value))
        street = _HOUSE_NUMBER.sub("", first)
        is_street = street != first or "street" in path.lower()
        if is_street and re.search(r"[^\W\d]{4}", street) and not _PART_OF_A_HOUSE.match(first):
            yield "address", street
        for part in others:
            yield from (("postcode", code) for code in re.findall(_POSTCODE, part))
    elif kind == "birth" and (day := re.match(_DATE, value)):
        yield kind, _as_iso(day[0])
    elif kind == "postcode" and len(value) <= 12 and re.search(r"\d\d|\d[A-Z]", value):
        yield kind, value


def _as_iso(day: str) -> str:
    """As it is, unless its month is spelt."""
    for form in ("%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y"):
        with suppress(ValueError):
            return datetime.strptime(day, form).date().isoformat()
    return day


def in_prose(text: str) -> Iterator[Clue]:
    yield from (("name", found["value"]) for found in _INTRODUCED.finditer(text))
    for found in _IN_LOWER_CASE.finditer(text):
        words = takewhile(
            lambda word: not (_NO_NAME.fullmatch(word) or (word in common_words() and word not in first_names())),
            found["value"].split(),
        )
        yield "name", " ".join(words)
    for found in _ADDRESSED.finditer(text):
        if found["value"].split()[0].casefold() in first_names():
            yield "name", found["value"]
    for found in _ACCOUNT.finditer(text):
        yield from in_account(found["value"])
    for found in _STREET.finditer(text):
        yield "address", found[found.lastgroup or 0]
        if code := _POSTCODE_AFTER.match(text, found.end()):
            yield "postcode", code["value"]
    yield from (("birth", _as_iso(found["value"])) for found in _BORN.finditer(text))
    for label, value in (found for pattern in _LABELLED for found in pattern.findall(text)):
        yield from in_field(label.strip(), value)


def in_account(address: str) -> Iterator[Clue]:
    """An email address or a login may spell a name, as `jane.doe` does."""
    words = re.findall(r"[^\W\d_]{2,}", re.split(r"[+@%]", address)[0])
    if len(words) == 2 and words[0].casefold() in first_names():
        yield "name", " ".join(words).title()
