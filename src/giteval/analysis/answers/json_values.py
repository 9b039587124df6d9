"""The JSON in an answer, and how one JSON value differs from another."""

import json
import re
from typing import NoReturn

from giteval.analysis.answers.folding import composed
from giteval.records.base import Json
from giteval.wording import preview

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


def _comparable(value: Json, wanted: Json = None) -> Json:
    """With 2.0 as 2 and composed text, and without the keys that `wanted` has no use for."""
    if isinstance(value, dict):
        items = {_comparable(key): item for key, item in value.items()}
        if not isinstance(wanted, dict):
            return {key: _comparable(item) for key, item in items.items()}
        return {key: _comparable(item, wanted[key]) for key, item in items.items() if key in wanted}
    if isinstance(value, list):
        guides = wanted if isinstance(wanted, list) else []
        return [_comparable(item, guides[index] if index < len(guides) else None) for index, item in enumerate(value)]
    if isinstance(value, str):
        return composed(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _shown(value: Json) -> str:
    return preview(json.dumps(value, ensure_ascii=False).encode(errors="replace").decode(), 40)


def same_json(first: Json, second: Json) -> bool:
    return json.dumps(_comparable(first), sort_keys=True) == json.dumps(_comparable(second), sort_keys=True)


def json_differences(actual: Json, wanted: Json, *, exact: bool = False) -> list[str]:
    """A short line for each path that differs. Without `exact`, an object at any depth may have other keys.

    Arrays are compared in order. True is not 1, and 2 is 2.0.
    """
    wanted = _comparable(wanted)
    actual = _comparable(actual, None if exact else wanted)
    if same_json(actual, wanted):
        return []
    from deepdiff import DeepDiff

    changes = DeepDiff(
        wanted,
        actual,
        view="tree",
        zip_ordered_iterables=True,
        threshold_to_diff_deeper=0,
        ignore_private_variables=False,
    )
    lines = []
    for kind, levels in changes.items():
        for level in levels:
            if kind.endswith(("_added", "_removed")):
                state = "is not wanted" if kind.endswith("_added") else "is missing"
            else:
                state = f"is {_shown(level.t2)}, not {_shown(level.t1)}"
            lines.append(f"{preview(level.path().encode(errors='replace').decode())} {state}")
    return sorted(lines) or ["root differs"]
