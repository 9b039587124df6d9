"""What each key and value of a record is to an erasure. A stand-in must still be read, counted and compared."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic import BaseModel

from giteval.records.base import ERASED, Json
from giteval.records.calibrations import Example
from giteval.records.definitions import Criterion, Suite
from giteval.records.encoding import texts
from giteval.records.encoding.attachments import LABEL

# What people, agents and judges wrote.
_SAID = {"input", "expected", "expected_tools", "user", "resume", "goal", "setup", "context", "metadata", "aliases"}
_SAID |= {"answer", "text", "fused_context", "citations", "entities", "args", "result", "state", "interrupts", "notes"}
_SAID |= {"error", "message", "traceback", "output", "details", "value", "messages", "reply", "reason"}
_SAID |= {"other_answer", "evidence", "warnings", "fields", "parts", "what", "diff", "headers", "attachments", "data"}
_SAID |= {"source_names"}
# They go too. With all else known, a record's name would tell whether a guess at the text is right.
_SAID |= {"session_id", "request", "digest"}
# giteval's own words, and what its pages calculate with.
_OWN = {"scope", "check", "metric", "version", "versions", "giteval", "latency", "weights", "limits", "confusion"}
_OWN |= {"trace_summary", "masked", "dropped", "course", "commit", "salt", "values", "lines", "becomes", "was", "place"}
_OWN |= {"sent", "order", "media_type"}
_KEEPS_NUMBERS = {"evidence", "details", "fields", "messages"}
# The shape of a chat, a chunk or an expected call, by which pages and checks read it.
_OWN_KEYS = {"role", "content", "text", "source", "block", "name", "args"}
_ERASED = re.compile(rf"{re.escape(ERASED)}( \d+)?|erased-[0-9a-f]{{4}}-\d+")
_MADE_BY_GITEVAL = re.compile(r"[0-9a-f]{64}|\d{8}T\d{6}Z-[0-9a-f]{6}|\d{4}-\d\d-\d\dT[\d:.]{15}Z")


class Role(Enum):
    FIXED = auto()
    # It goes whenever its record holds the text.
    SAID = auto()
    # It goes only if it holds the text itself.
    FIGURE = auto()
    # The same, and what replaces it keeps it apart from other names: an id, an author, a tag or a key.
    NAME = auto()
    # A name, which also goes when all of a record's texts do: a rubric, or a key in what was said.
    PHRASE = auto()


class Leaf(NamedTuple):
    value: Json
    role: Role
    # What loses its texts together: the record, or one example of a calibration.
    unit: int


def _mentions(annotation: object, wanted: object) -> bool:
    inside = (_mentions(argument, wanted) for argument in get_args(annotation))
    return wanted in (annotation, get_origin(annotation)) or any(inside)


@cache
def _roles(model: type[BaseModel], name: str) -> tuple[Role, Role]:
    """Of the texts in a field, and of its numbers."""
    field = model.model_fields.get(name)
    is_own = name in _OWN or (model, name) == (Suite, "name")
    if field is None or is_own or _mentions(field.annotation, Literal):
        return Role.FIXED, Role.FIXED
    # A calibration holds for as long as its rubric reads as the criterion's does.
    if name in ("rubric", "prefer") or (model, name) == (Criterion, "judge"):
        return Role.PHRASE, Role.FIXED
    is_said = name in _SAID and (name != "digest" or model is Example)
    if not _mentions(field.annotation, Any):
        return Role.SAID if is_said else Role.NAME, Role.FIXED
    if not is_said:
        return Role.NAME, Role.FIGURE
    return Role.SAID, Role.FIGURE if name in _KEEPS_NUMBERS else Role.SAID


def _leaf(value: Json, roles: tuple[Role, Role], unit: int) -> Leaf:
    if not isinstance(value, str):
        return Leaf(value, Role.FIXED if value is None or isinstance(value, bool) else roles[1], unit)
    is_fixed = not value or value.startswith(texts.MARK) or _ERASED.fullmatch(value)
    if is_fixed or (roles[0] is not Role.SAID and (_MADE_BY_GITEVAL.fullmatch(value) or LABEL.fullmatch(value))):
        return Leaf(value, Role.FIXED, unit)
    return Leaf(value, roles[0], unit)


def leaves(
    value: Json, typed: object, roles: tuple[Role, Role] = (Role.FIXED, Role.FIXED), unit: int = 0
) -> Iterator[Leaf]:
    """In the order by which a tombstone counts. `typed` is the same value as it was read into a record."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from leaves(item, typed[index] if isinstance(typed, list) else None, roles, unit)
    elif not isinstance(value, dict):
        yield _leaf(value, roles, unit)
    elif isinstance(typed, BaseModel):
        unit = id(typed) if isinstance(typed, Example) else unit
        for key, item in value.items():
            yield Leaf(key, Role.FIXED, unit)
            yield from leaves(item, getattr(typed, key, None), _roles(type(typed), key), unit)
    else:
        of_keys = (Role.FIXED if roles[0] is Role.FIXED else Role.NAME, Role.FIXED)
        for key, item in value.items():
            is_said = roles == (Role.SAID, Role.SAID) and key not in _OWN_KEYS
            yield _leaf(key, (Role.PHRASE, Role.FIXED) if is_said else of_keys, unit)
            # Who spoke in a chat is no more than the chat's shape.
            inner = of_keys if key == "role" else roles
            yield from leaves(item, typed.get(key) if isinstance(typed, dict) else None, inner, unit)
