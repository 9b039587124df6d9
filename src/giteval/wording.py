"""Counts, lists, excerpts and times, as every message gives them."""

import re
from collections.abc import Iterable
from datetime import timedelta

_UNITS = {"s": "seconds", "h": "hours", "d": "days", "w": "weeks"}


def preview(text: str, limit: int = 80) -> str:
    """One short line."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit and len(text) <= limit * 4 else f"{line[: limit - 1]}…"


def abridged(text: str, limit: int) -> str:
    """One line with both ends of the text, since a reason or a prompt often makes its point last."""
    line = " ".join(text.split())
    half = (limit - 3) // 2
    return line if len(line) <= limit else f"{line[:half]} … {line[-half:]}"


def quoted(text: str, limit: int = 80) -> str:
    return f'"{preview(text, limit)}"'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], limit: int = 5) -> str:
    items = list(names)
    return ", ".join(items[:limit]) + (f" and {len(items) - limit} more" if len(items) > limit else "")


def beside(value: float, limit: float, digits: int = 2, kind: str = "f") -> str:
    """With more digits where these would put it on the wrong side of the limit, or on it."""
    exact = round(value, 12)
    for more in range(digits, 13):
        shown = float(text := f"{value:.{more}{kind}}")
        if (shown < limit, shown > limit) == (exact < limit, exact > limit):
            break
    return text


def when(timestamp: str) -> str:
    return f"{timestamp[:10]} {timestamp[11:16]}"


def read_age(text: str) -> timedelta:
    if not (age := re.fullmatch(r"([0-9]{1,6}) ?([shdw])(?:(?:econd|our|ay|eek)s?)?", text.strip().lower())):
        raise ValueError("must be a whole number and its unit, such as 30d, 12h or 8w")
    return timedelta(**{_UNITS[age[2]]: int(age[1])})
