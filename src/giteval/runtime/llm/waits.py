"""How long a server asks us to wait, in each of the ways that providers have of saying it.

Libraries read one form each, such as `Retry-After` or `1m30s`, and none finds "try again in 2 minutes" in a body.
"""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

_NUMBER = r"\d{1,9}(?:\.\d{1,15})?"
_SPAN = re.compile(
    rf"({_NUMBER}) ?(milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|h)(?![a-z])", re.IGNORECASE
)
_DURATION = rf"((?:{_SPAN.pattern} ?){{1,3}})"
_IN_BODY = (
    # Google's RetryInfo, as JSON, as a Python mapping or as protobuf text.
    re.compile(rf"retry_?delay\W{{1,12}}{_DURATION}", re.IGNORECASE),
    re.compile(rf"retry_delay\W{{1,12}}seconds\W{{1,4}}({_NUMBER})"),
    re.compile(rf"(?:try again|retry) (?:in|after) {_DURATION}", re.IGNORECASE),
    re.compile(r"(?:retry_after(?:_seconds)?|x-ratelimit-reset)\\?[\"']\W{1,5}([\d.]{1,20})", re.IGNORECASE),
)
# A number above this is a moment, in seconds or milliseconds since 1970.
_EPOCH = 1e9


def _unit(name: str) -> float:
    return 0.001 if name.startswith(("ms", "mil")) else {"s": 1, "m": 60, "h": 3600}[name[0]]


def _seconds(value: str) -> float | None:
    """A number of seconds, a duration such as `1m30s`, or a moment."""
    with suppress(ValueError):
        number = float(value)
        if number > _EPOCH:
            number = (number / 1000 if number > _EPOCH * 1000 else number) - time.time()
        return max(0.0, number) if math.isfinite(number) else None
    if re.fullmatch(_DURATION, value, re.IGNORECASE):
        return sum(float(amount) * _unit(unit.lower()) for amount, unit in _SPAN.findall(value))
    for read in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, TypeError, OverflowError):
            return max(0.0, read(value).timestamp() - time.time())
    return None


def _until_reset(headers: dict[str, str]) -> float | None:
    """These headers come with every reply, so only the limits that are used up count."""
    waits = [
        _seconds(value)
        for name, value in headers.items()
        if "ratelimit" in name and "reset" in name and headers.get(name.replace("reset", "remaining"), "0") == "0"
    ]
    return max((wait for wait in waits if wait is not None), default=None)


def retry_after(headers: Mapping[str, str], body: str = "", status: int | None = None) -> float | None:
    named = {name.lower(): str(value).strip() for name, value in headers.items()}
    said = [
        *(f"{named[name]}ms" for name in ("retry-after-ms", "x-ms-retry-after-ms") if name in named),
        named.get("retry-after", ""),
        *(found[1] for pattern in _IN_BODY if (found := pattern.search(body))),
    ]
    wait = next((wait for wait in map(_seconds, said) if wait is not None), None)
    return _until_reset(named) if wait is None and status == 429 else wait
