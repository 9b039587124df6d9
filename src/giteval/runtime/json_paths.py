"""Looks values up in JSON, by key or by a path such as `choices.0.text` and `$.hits[*].body`.

No library reads the paths that suites hold: JSONPath refuses `choices.0` and a key with a space, and glom takes a
missing key for an attribute. Both also drop the items that lack a key after `*`, which shifts the others' ranks.
"""

import re

import orjson

from giteval.records.base import Json


def first_given(fields: dict[str, Json], *keys: str) -> Json:
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def items_of(value: Json) -> list[Json]:
    """For a place that takes one item or a list of them."""
    return value if isinstance(value, list) else [] if value is None else [value]


def json_in(text: str | bytes) -> Json:
    """None if the text is not JSON."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None


def path_keys(path: str) -> list[str]:
    return re.findall(r"[^.\[\]$]+", path)


def value_at(value: Json, keys: list[str]) -> Json:
    """None where the path leads nowhere."""
    if not keys or value is None:
        return value
    key, *rest = keys
    if isinstance(value, list) and key == "*":
        return [value_at(item, rest) for item in value]
    if isinstance(value, list) and re.fullmatch(r"-?\d+", key) and -len(value) <= int(key) < len(value):
        return value_at(value[int(key)], rest)
    return value_at(value.get(key), rest) if isinstance(value, dict) else None
