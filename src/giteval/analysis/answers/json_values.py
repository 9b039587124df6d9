"""The JSON in an answer."""

import json
import re
from typing import NoReturn

from giteval.records.base import Json

_FENCED = re.compile(r"```[\w-]*+(.*?)```", re.DOTALL)
_OPENING = re.compile(r'\{\s*+["}]|\[\s*+[-\d"{\[\]tfn]')
# Each failure costs a pass over the text.
_MOST_FAILURES = 200


def _refuse(constant: str) -> NoReturn:
    raise json.JSONDecodeError(f"{constant} is not JSON", constant, 0)


# Unlike orjson, it keeps every digit of a long integer, and can stop where a value ends.
_DECODER = json.JSONDecoder(parse_constant=_refuse)


def parsed(text: str) -> list[Json]:
    """The value that the text is, or nothing. It is in a list because null is a value."""
    try:
        return [_DECODER.decode(text)]
    except (ValueError, RecursionError):
        return []


def _embedded(text: str) -> list[Json]:
    values = []
    position = failures = 0
    while failures < _MOST_FAILURES and (opening := _OPENING.search(text, position)):
        try:
            value, position = _DECODER.raw_decode(text, opening.start())
            values.append(value)
        except (ValueError, RecursionError):
            position = _past_brackets(text, opening.start())
            failures += 1
    return values


def _past_brackets(text: str, start: int) -> int:
    """A whole part of a broken value must not pass for the answer."""
    depth = 0
    for bracket in re.compile(r"[\[\]{}]").finditer(text, start):
        depth += 1 if bracket[0] in "[{" else -1
        if not depth:
            return bracket.end()
    return len(text)


def json_in(answer: str) -> list[Json]:
    """The whole answer, or else its fenced blocks, or else the objects and arrays in its prose."""
    whole = parsed(answer.lstrip("\ufeff"))
    return whole or [value for block in _FENCED.findall(answer) for value in parsed(block)] or _embedded(answer)
