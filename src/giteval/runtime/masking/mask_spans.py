"""Finds where in a text the masks are, by comparing it with its masked form."""

import re
from collections.abc import Iterator
from contextlib import suppress
from json import JSONDecoder

from giteval.records.base import Json
from giteval.runtime.masking.secrets import Masker

# An e-mail address is one mask, and so is a number in groups.
MASK = re.compile(r"[xXfF0]+(?:(?:[-_.@+]|(?<=0)[ ()/]{1,2}(?=0))[xXfF0]+)*")
_OPENING = re.compile(r"\s*(?=[{\[])")
_LEAF = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*')
_CHARACTER = re.compile(r"(?s)\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.")
_PARAMETER = re.compile(r"(?:^|[?&])([\w.-]{1,64})=([^&\s]+)")
_DECODER = JSONDecoder()


def without_neighbours(real: str, match: re.Match[str]) -> tuple[int, int]:
    """Trims letters that only look like part of the mask, such as the `f` in `ref0000`."""
    start, end = match.span()
    text = match.string
    if start and text[start - 1].isalpha():
        while start < end and real[start] == text[start] != "0":
            start += 1
    if text[end : end + 1].isalpha():
        while start < end and real[end - 1] == text[end - 1] != "0":
            end -= 1
    return start, end


class MaskFinder:
    """A text that is JSON is also read as data, at any depth, so that fields' names count as they do in a trace."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker.shaping_literals()

    def spans(self, text: str) -> list[tuple[int, int, str | None]]:
        """In order, each with its mark if it is a literal of `redact`. Raises `ValueError` if they cannot be placed."""
        spans: list[tuple[int, int, str | None]] = []
        for start, end, mark in sorted(self._masker.redaction.literals_in(text), key=lambda span: (span[0], -span[1])):
            if not spans or start >= spans[-1][1]:
                spans.append((start, end, mark))
        if not (hidden := self._hidden(text)):
            return spans
        shadow = list(text)
        for at in hidden:
            # What stands between the letters of a value, such as the start of an escape, is no secret.
            shadow[at] = "0" if text[at].isdigit() else "x" if text[at].isalpha() else text[at]
        for start, end, _ in spans:
            shadow[start:end] = "\0" * (end - start)
        runs = (run for run in MASK.finditer("".join(shadow)) if not hidden.isdisjoint(range(*run.span())))
        trimmed = (without_neighbours(text, run) for run in runs)
        return sorted([*spans, *((start, end, None) for start, end in trimmed if start < end)])

    def _hidden(self, text: str) -> set[int]:
        hidden, end = self._in_json(text)
        rest = text[end:]
        if rest.strip():
            hidden |= {end + at for at in _differences(rest, self._masker.text(rest))}
            for parameter in _PARAMETER.finditer(rest) if "=" in rest else ():
                [masked] = self._masker.json({parameter[1]: parameter[2]}).values()
                hidden |= {end + parameter.start(2) + at for at in _differences(parameter[2], masked)}
        return hidden

    def _in_json(self, text: str) -> tuple[set[int], int]:
        """Of the objects and lists that the text starts with, and where those end."""
        hidden: set[int] = set()
        end = 0
        while (opening := _OPENING.match(text, end)) and (read := _read(text, opening.end())):
            value, end = read
            tokens = _LEAF.finditer(text, opening.end(), end)
            for real, masked, token in zip(_leaves(value), _leaves(self._masker.json(value)), tokens, strict=True):
                if not isinstance(real, str):
                    hidden.update(range(*token.span()) if real != masked else ())
                elif inside := _differences(real, masked) | self._in_json(real)[0]:
                    written = list(_CHARACTER.finditer(text, token.start() + 1, token.end() - 1))
                    hidden.update(at for index in inside for at in range(*written[index].span()))
        return hidden, end


def _read(text: str, start: int) -> tuple[Json, int] | None:
    with suppress(ValueError):
        return _DECODER.raw_decode(text, start)
    return None


def _differences(real: str, masked: str) -> set[int]:
    if real == masked:
        return set()
    return {at for at, pair in enumerate(zip(real, masked, strict=True)) if pair[0] != pair[1]}


def _leaves(value: Json) -> Iterator[Json]:
    """Keys, texts and numbers, in the order in which they are written."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from _leaves(item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield value
