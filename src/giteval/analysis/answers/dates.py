"""The dates in a text. The patterns find them, and dateparser reads them."""

import datetime
from functools import lru_cache
from typing import NamedTuple

import regex
from dateparser.date import DateDataParser

from giteval.analysis.answers.declarations import declared
from giteval.analysis.answers.folding import as_read, without_markdown

# Those in which the name of a month is known. Where two have the same name, it is for the same month.
_LANGUAGES = ["en", "de", "fr", "es", "it", "pt", "nl", "sv", "ru", "tr"]
_DAY = r"(?:[12]\d|3[01]|0?[1-9])(?!\d)(?:st|nd|rd|th|er|\.?º)?"
_DAYS = rf"(?:(?P<day>{_DAY})\.?(?:[ ]?-[ ]?|,[ ]|[ ](?:or|and|to)[ ](?:the[ ])?)){{0,5}}(?P<day>{_DAY})"
_MONTH = r"(?P<month>\p{L}{3,12}+)\.?"
_YEAR = r"(?:,?[ ](?:of[ ]|del?[ ])?|[-/.,]|(?<=\p{L}))(?P<year>\d{4})(?!\d)"
_DATE = regex.compile(
    rf"""
    (?<!\d[.,/:]?|\p{{Cased}})(?:
        (?P<year>\d{{4}})(?:
            (?P<sep>[-/.]|\.[ ])(?P<month>\d\d?|\p{{L}}{{3,12}})(?P=sep)(?P<day>\d\d?)(?!\d|[./]\d)
          | [ ]?[年년][ ]?(?P<month>\d\d?)[ ]?[月월][ ]?(?P<day>\d\d?)[ ]?[日号號일]
          | (?<=(?:19|20)\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)(?![\d.,]\d|\d)
          | ,?[ ]{_MONTH}[ ](?P<day>{_DAY})(?!,?[ ]\d{{4}}))
      | (?P<numbers>\d\d?(?P<sep>[-/.]|\.[ ])\d\d?(?P=sep)(?:\d{{4}}|\d\d))(?!\d|[./]\d)
      | (?P<month>\d\d?)月(?P<day>\d\d?)[日号號]
      | (?<![$€£]){_DAYS}(?:\.?[ ]?(?:(?:day[ ])?of[ ]|de[ ])?|[-/]){_MONTH}(?:{_YEAR}|(?:-|[ ]')(?P<year>\d\d)(?!\d))?
      | {_MONTH}[ -]?(?:the[ ])?{_DAYS}(?![:%]|[.,]\d(?!\d{{3}}))(?:(?:[ ][\d:]{{8}}(?:[ ]UTC)?)?{_YEAR})?
      | {_MONTH}{_YEAR}
    )
    """,
    regex.VERBOSE | regex.IGNORECASE,
)
_DENIED = regex.compile(r"(?ri)(?:\bnot|n't|\binstead of|\brather than|不是)(?: be| due)?(?: on| the){0,2} ?$")
_BOUND = regex.compile(r"(?ri)(?:(?<!\bor )\b(?:before|after)|(?<!\bno )\b(?:earlier|later) than)(?: the)? $")


class Day(NamedTuple):
    """A part is None where it was not said. A year of two digits is below 100."""

    year: int | None
    month: int
    day: int | None

    def may_be(self, date: datetime.date) -> bool:
        is_year = self.year in (None, date.year, date.year % 100)
        return is_year and self.month == date.month and self.day in (None, date.day)


class WrittenDate(NamedTuple):
    written: str
    # More than one where it could be day first or month first, or where it spans several days.
    readings: frozenset[Day]
    # False where a part is missing, or where it only bounds the day that is meant.
    is_exact: bool


@lru_cache(maxsize=1)
def _parser() -> DateDataParser:
    settings = {"PARSERS": ["absolute-time"], "STRICT_PARSING": True, "DATE_ORDER": "DMY"}
    return DateDataParser(languages=_LANGUAGES, use_given_order=True, settings=settings)


@lru_cache(maxsize=4096)
def _month_named(word: str) -> int | None:
    found = _parser().get_date_data(f"28 {word} 2001").date_obj
    return found.month if found and (found.year, found.day) == (2001, 28) else None


def _exists(reading: Day) -> bool:
    try:
        # A leap year, where none is given.
        datetime.date(reading.year or 2000, reading.month, 1 if reading.day is None else reading.day)
    except ValueError:
        return False
    return True


def _readings(match: regex.Match[str], day_first: bool | None) -> list[Day]:
    if match["numbers"]:
        first, second, last = map(int, regex.findall(r"\d+", match["numbers"]))
        orders = {True: Day(last, second, first), False: Day(last, first, second)}
        if day_first is not None and _exists(orders[day_first]):
            return [orders[day_first]]
        return list(orders.values())
    name, year = match["month"], int(match["year"]) if match["year"] else None
    # Many short words are months somewhere, as "ago" and "set" are.
    is_word = name.islower() and len(name) <= 4 and not (year and match["day"])
    month = int(name) if name.isdigit() else None if is_word else _month_named(name.lower())
    days: list[int | None] = [int(regex.sub(r"\D", "", day)) for day in match.captures("day")]
    return [Day(year, month, day) for day in days or [None]] if month else []


def dates(text: str, day_first: bool | None) -> list[WrittenDate]:
    """Without those that it denies."""
    text = " ".join(without_markdown(as_read(text)).split())
    found = []
    position = 0
    while match := _DATE.search(text, position):
        readings = frozenset(filter(_exists, _readings(match, day_first)))
        # What was taken for a month may be a word before the date.
        position = match.end() if readings else match.start() + 1
        before = text[max(0, match.start() - 30) : match.start()]
        if readings and not _DENIED.search(before):
            is_whole = all(reading.year is not None and reading.day for reading in readings)
            found.append(WrittenDate(match[0].rstrip("."), readings, is_whole and not _BOUND.search(before)))
    return found


def stated_dates(answer: str, day_first: bool | None) -> list[WrittenDate]:
    """Those that it declares, or else all."""
    declaration = declared(answer, lambda found: dates(found.said, day_first))
    return dates(declaration.said if declaration else answer, day_first)
