"""Reads YAML with no typing of scalars, with line numbers, and within the limits of size and nesting.

It builds values from PyYAML's events, because PyYAML's own loader accepts a repeated key and sets no bound on aliases.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from giteval.errors import GitevalError, invalid_plan
from giteval.suites.files.places import Fields, Items, Plain
from giteval.suites.files.text import MAX_BYTES, MAX_DEPTH, MAX_VALUES, MAX_YAML_BYTES, TOO_DEEP, read_text, shown

LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_COMMON_MISTAKES = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "There is a no-break space here or on the line above; type a plain one.",
    "```": "Remove the Markdown fence.",
}


@dataclass(frozen=True)
class _Node:
    """A value, and how large it is once its aliases are written out."""

    value: Any
    count: int = 1
    characters: int = 0
    depth: int = 0


def read_yaml(path: Path, encoding: str | None = None) -> Any:
    text = read_text(path, encoding, MAX_YAML_BYTES)
    try:
        return _Reader(text, shown(path)).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        if "nesting" in str(error.problem):
            raise invalid_plan(f"{shown(path)}:{line + 1}", TOO_DEEP) from None
        near = "".join(text.split("\n")[max(0, line - 1) : line + 1])
        fixes = (fix for sign, fix in _COMMON_MISTAKES.items() if sign in near)
        fix = next(fixes, "Check the indentation, and quote text that has `: `.")
        raise invalid_plan(f"{shown(path)}:{line + 1}", f"this is not YAML: {error.problem}. {fix}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(0, text.find(chr(int(error.character))))) + 1
        raise invalid_plan(f"{shown(path)}:{line}", f"{error.reason}. Remove the control character.") from None


class _Reader:
    def __init__(self, text: str, file: str) -> None:
        self._events = yaml.parse(text, Loader=LOADER)
        self._file = file
        self._anchors: dict[str, _Node] = {}

    def document(self) -> Any:
        value = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (found := self._node(event, 0).value) is not None:
                if value is not None:
                    raise self._error(event, "a second YAML document starts here. Remove the `---` above it.")
                value = found
        return value

    def _error(self, event: Any, message: str) -> GitevalError:
        return invalid_plan(f"{self._file}:{event.start_mark.line + 1}", message)

    def _node(self, event: Any, depth: int) -> _Node:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"*{event.anchor} names no finished anchor. If it is text, quote it.")
            node = self._anchors[event.anchor]
        elif event.tag and not event.tag.endswith((":str", ":int", ":float", ":bool", ":map", ":seq")):
            raise self._error(event, f"the tag {event.tag} is not supported. If it is text, quote it.")
        elif isinstance(event, yaml.ScalarEvent):
            quoted = event.style or (event.tag or "").endswith(":str")
            value = event.value if quoted else Plain(event.value) if event.value else None
            node = _Node(value, characters=len(event.value))
        else:
            node = self._collection(event, depth + 1) if depth < MAX_DEPTH else _Node(None, depth=1)
        if depth + node.depth > MAX_DEPTH:
            raise self._error(event, TOO_DEEP)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: Any, depth: int) -> _Node:
        children: list[tuple[Any, Any]] = []
        count = 1
        characters = 0
        deepest = 0
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            child = self._node(event, depth)
            count += child.count
            characters += child.characters
            deepest = max(deepest, child.depth)
            if count > MAX_VALUES or characters > MAX_BYTES:
                limit = f"{MAX_VALUES:,} values or {MAX_BYTES // 2**20} MiB"
                raise self._error(event, f"with its aliases written out, this is over the limit of {limit}.")
            children.append((event, child.value))
        build = self._mapping if isinstance(start, yaml.MappingStartEvent) else self._sequence
        return _Node(build(start.start_mark.line + 1, children), count, characters, deepest + 1)

    def _sequence(self, line: int, children: list[tuple[Any, Any]]) -> Items:
        items = Items(self._file, line)
        for index, (event, value) in enumerate(children):
            items.append(value)
            items.lines[index] = event.start_mark.line + 1
        return items

    def _mapping(self, line: int, children: list[tuple[Any, Any]]) -> Fields:
        fields = Fields(self._file, line)
        merged: list[Any] = []
        for (event, key), (_, value) in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, str):
                raise self._error(event, "a key must be text. Quote text that starts with `{` or `[`.")
            if isinstance(key, Plain) and key == "<<":
                merged += value if isinstance(value, list) else [value]
                if not all(isinstance(source, Fields) for source in merged):
                    raise self._error(event, "`<<` can only merge mappings.")
            elif key in fields:
                raise self._error(event, f"{key!r} is already set on line {fields.lines[key]}. Remove one.")
            else:
                fields[str(key)] = value
                fields.lines[str(key)] = event.start_mark.line + 1
        for source in merged:
            for key in [key for key in source if key not in fields]:
                fields[key] = source[key]
                fields.lines[key] = source.lines[key]
        return fields
