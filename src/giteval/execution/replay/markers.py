"""A masked value stands in a recording as a marker, such as `⟦xxx@xxxx.xxx⟧`, and a second of that shape gains `#2`.

So a replay needs no masker. A request is the same if it differs only where the markers are, by values of their shapes,
and those values go back into the replies.
"""

import re
from collections import defaultdict

from giteval.records.identity import MARK
from giteval.runtime.masking.mask_spans import MaskFinder
from giteval.runtime.masking.redaction import Redaction
from giteval.runtime.masking.secret_shapes import disguise
from giteval.runtime.masking.secrets import Masker

_MARKER = re.compile(r"(⟦[^⟦⟧]+⟧)")
_NUMBER = re.compile(r"#\d+$")


class UnrestorableError(ValueError):
    """A reply holds a masked value that no one value of the attempt's requests is."""


def _mask_in(marker: str) -> str:
    return _NUMBER.sub("", marker[1:-1])


def _shape(value: str) -> str:
    return disguise(value, keep_prefix=False)


def with_plain_masks(text: str) -> str:
    """For people to read."""
    return _MARKER.sub(lambda marker: _mask_in(marker[0]), text)


class Concealer:
    """For the texts of one attempt, in the order in which they were sent. Its methods may raise `ValueError`."""

    def __init__(self, masker: Masker) -> None:
        self._finder = MaskFinder(masker)
        # By mask, the marker of each value.
        self._markers: dict[str, dict[str, str]] = defaultdict(dict)

    def request(self, text: str) -> str:
        return self._marked(text, may_be_new=True)

    def reply(self, text: str) -> str:
        return self._marked(text, may_be_new=False)

    def _marked(self, text: str, *, may_be_new: bool) -> str:
        # It also refuses half of a surrogate pair, which no record can hold.
        if "⟦".encode() in text.encode() or "⟧" in text:
            raise ValueError("it has the brackets of a marker")
        parts, done = [], 0
        for start, end, mark in self._finder.spans(text):
            value = text[start:end]
            known = self._markers[mask := mark or _shape(value)]
            if not may_be_new and list(known) != [value]:
                raise UnrestorableError
            number = f"#{len(known) + 1}" if known else ""
            parts += [text[done:start], known.setdefault(value, f"⟦{mask}{number}⟧")]
            done = end
        return "".join(parts) + text[done:]


def restored(text: str, values: dict[str, str]) -> str:
    """Raises `KeyError` at a marker that no request has given a value."""
    return _MARKER.sub(lambda marker: values[marker[0]], text)


def matched(stored: list[str], sent: list[str], known: dict[str, str], redaction: Redaction) -> dict[str, str] | None:
    """The value of each marker, with those that were `known`. None if the request is another."""
    if len(stored) != len(sent):
        return None
    values = dict(known)
    # The last message is the likeliest to differ.
    if not all(_fits(*pair, values, redaction) for pair in zip(reversed(stored), reversed(sent), strict=True)):
        return None
    # Two values that differed must still differ, since the model may have compared them.
    return values if len(set(values.values())) == len(values) else None


def _fits(stored: str, sent: str, values: dict[str, str], redaction: Redaction) -> bool:
    if "⟦" not in stored:
        return stored == sent
    at = 0
    for position, piece in enumerate(_MARKER.split(stored)):
        if position % 2 and piece not in values:
            if (value := _value_at(sent, at, _mask_in(piece), redaction)) is None:
                return False
            values[piece] = value
        expected = values[piece] if position % 2 else piece
        if not sent.startswith(expected, at):
            return False
        at += len(expected)
    return at == len(sent)


def _value_at(text: str, at: int, mask: str, redaction: Redaction) -> str | None:
    if MARK.fullmatch(mask):
        ends = [end for start, end, mark in redaction.literals_in(text) if (start, mark) == (at, mask)]
        return text[at : max(ends)] if ends else None
    value = text[at : at + len(mask)]
    return value if _shape(value) == mask else None
