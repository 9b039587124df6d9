"""Reads JSON and JSON Lines. Numbers stay as they were typed, as they do in YAML."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from giteval.errors import GitevalError, Problem, invalid_plan
from giteval.runtime.jsonable import jsonable_text
from giteval.suites.files.places import Fields, Plain
from giteval.suites.files.text import MAX_DEPTH, TOO_DEEP, read_text, shown

_GAP = re.compile(r"[\s,]*")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        keys = [key for key, _ in pairs]
        twice = next(key for key in keys if keys.count(key) > 1)
        raise ValueError(f"the key {twice!r} appears twice. Remove one.")
    return fields


_DECODER = json.JSONDecoder(parse_int=Plain, parse_float=Plain, parse_constant=Plain, object_pairs_hook=_unique)


def _clean(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if isinstance(value, dict):
        return {jsonable_text(key): _clean(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_clean(item, depth + 1) for item in value]
    if isinstance(value, bool):
        return Plain(str(value).lower())
    return jsonable_text(value) if type(value) is str else value


def _decode(text: str, start: int, file: str, line: int) -> tuple[Any, int]:
    """One value and its end. `line` is the line of `start`."""
    try:
        value, end = _DECODER.raw_decode(text, start)
        value = _clean(value)
    except json.JSONDecodeError as error:
        line += text.count("\n", start, error.pos)
        fix = "JSON has no comments, trailing commas or single quotes."
        raise invalid_plan(
            f"{file}:{line}", f"this is not JSON: {error.msg.removesuffix(' at')} at column {error.colno}. {fix}"
        ) from None
    except RecursionError:
        raise invalid_plan(f"{file}:{line}", TOO_DEEP) from None
    except ValueError as error:
        raise invalid_plan(f"{file}:{line}", str(error)) from None
    return (Fields(file, line).like(value) if isinstance(value, dict) else value), end


def parse_json(text: str, file: str, line: int) -> Any:
    value, end = _decode(text, len(text) - len(text.lstrip()), file, line)
    if text[end:].strip():
        place = line + text.count("\n", 0, len(text) - len(text[end:].lstrip()))
        raise invalid_plan(f"{file}:{place}", "more follows the JSON value. JSON Lines needs the ending .jsonl.")
    return value


def _values(text: str, position: int, file: str) -> Iterator[Any]:
    """The items of a valid array, each with its own line."""
    line = 1
    counted = 0
    while (gap := _GAP.match(text, position)) and text[gap.end()] != "]":
        line += text.count("\n", counted, gap.end())
        counted = gap.end()
        value, position = _decode(text, gap.end(), file, line)
        yield value


def read_json(path: Path, encoding: str | None = None) -> Any:
    text = read_text(path, encoding)
    file = shown(path)
    value = parse_json(text, file, 1)
    return list(_values(text, text.index("[") + 1, file)) if isinstance(value, list) else value


def read_json_lines(path: Path, encoding: str | None = None) -> list[Fields]:
    rows = []
    problems: list[Problem] = []
    file = shown(path)
    # Not `splitlines`, which also splits at characters that JSON allows inside a string.
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        if not line.strip():
            continue
        try:
            if not line.lstrip().startswith("{") or not line.rstrip().endswith("}"):
                message = "each line must be one whole JSON object. An array needs the ending .json."
                raise invalid_plan(f"{file}:{number}", message)
            rows.append(parse_json(line, file, number))
        except GitevalError as error:
            problems += error.problems
            if len(problems) == 10:
                break
    if problems:
        raise GitevalError("invalid_plan", problems)
    return rows
