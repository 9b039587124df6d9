"""Makes any Python value one that JSON holds exactly, before it is hashed."""

import dataclasses
import math
from collections.abc import Mapping
from contextlib import suppress

from pydantic import BaseModel

from giteval.records.base import Json

MAX_DEPTH = 64
MAX_VALUES = 1_000_000


def jsonable_text(text: str) -> str:
    """A lone surrogate, which UTF-8 cannot hold, becomes its escape."""
    return text.encode(errors="backslashreplace").decode()


class JsonCopier:
    """Remembers in `cut` whether a limit of depth or size left something out."""

    def __init__(self) -> None:
        self.cut = False
        self._remaining = MAX_VALUES
        self._open: set[int] = set()

    def copy(self, value: object, depth: int = 0) -> Json:
        self._remaining -= 1
        if isinstance(value, str):
            return jsonable_text(value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int):
            return _jsonable_integer(int(value))
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if depth >= MAX_DEPTH or self._remaining < 0 or id(value) in self._open:
            self.cut = True
            return "[cut]"
        self._open.add(id(value))
        try:
            return self._copy_object(value, depth + 1)
        finally:
            self._open.discard(id(value))

    def _copy_object(self, value: object, depth: int) -> Json:
        if (fields := fields_of(value)) is not None:
            return {str(self.copy(key, depth)): self.copy(item, depth) for key, item in fields.items()}
        if isinstance(value, list | tuple):
            return [self.copy(item, depth) for item in value]
        if isinstance(value, set | frozenset):
            return sorted((self.copy(item, depth) for item in value), key=str)
        # The value is the user's, so its own methods may raise anything.
        with suppress(Exception):
            if hasattr(value, "tolist"):
                return self.copy(value.tolist(), depth)
            if type(value).__str__ is not object.__str__:
                return jsonable_text(str(value))
        return f"<{type(value).__name__}>"


def _jsonable_integer(value: int) -> int | str:
    if -(2**63) <= value < 2**63:
        return value
    # Python refuses to print more than 4,300 decimal digits.
    return str(value) if value.bit_length() < 14_000 else hex(value)


def is_a(value: object, package: str, *names: str) -> bool:
    """By the names of its classes, so that no framework has to be imported, or even installed."""
    return any(base.__name__ in names and base.__module__.startswith(package) for base in type(value).__mro__)


def fields_of(value: object) -> Mapping[Json, object] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return None


def jsonable(value: object) -> Json:
    return JsonCopier().copy(value)
