"""Mappings and lists that know their file and lines, and scalars that keep the text that was typed."""

import re
from typing import Any

from giteval.records.base import Json

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?")
_WORDS = {"true": True, "false": False, "null": None}


class Plain(str):
    """An unquoted scalar. It stays the text that was typed until a field asks for something else."""


class _Placed:
    """Knows its file and line, and the line of each of its keys or positions."""

    def __init__(self, file: str, line: int | None = None) -> None:
        super().__init__()
        self.file = file
        self.line = line
        self.lines: dict[str | int, int] = {}


class Fields(_Placed, dict[str, Any]):
    def like(self, items: dict[str, Any]) -> "Fields":
        """Other items, written in the same place."""
        copy = Fields(self.file, self.line)
        copy.update(items)
        copy.lines = dict(self.lines)
        return copy


class Items(_Placed, list[Any]):
    pass


def where(root: Fields | Items, *path: str | int) -> str:
    """`file:line` of the deepest part of `path` that was written down."""
    line = root.line
    node: Any = root
    for key in path:
        if not isinstance(node, Fields | Items) or key not in node.lines:
            break
        line = node.lines[key]
        node = node.get(str(key)) if isinstance(node, Fields) else node[int(key)]
    return f"{root.file}:{line}" if line else root.file


def as_json(value: Json, *, exact: bool) -> Json:
    """Gives unquoted scalars their JSON types. With `exact`, only where that changes no character."""
    if isinstance(value, dict):
        return {str(key): as_json(item, exact=exact) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item, exact=exact) for item in value]
    if not isinstance(value, Plain):
        return value
    word = value if exact else value.lower()
    if word in _WORDS:
        return _WORDS[word]
    if match := _NUMBER.fullmatch(value):
        number = float(value) if match[2] or match[3] else int(value)
        if not exact or str(number) == value:
            return number
    return str(value)
