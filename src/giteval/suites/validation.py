"""Checks a mapping against a model, and keeps going, so that one pass finds every problem."""

import typing
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from giteval.errors import Problem, nearest
from giteval.suites.files.places import Fields, Plain, where

M = TypeVar("M", bound=BaseModel)

# In these keys, `null` is ordinary text.
_TEXT_KEYS = ("id", "input", "expected", "value", "answer")
_SHAPES = {
    "string_type": "must be text. Quote it if it has `: ` or starts with `{` or `[`",
    "model_type": "must be a mapping",
    "dict_type": "must be a mapping",
    "list_type": "must be a list, as in [a, b]",
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "float_parsing": "must be a number",
    "float_type": "must be a number",
    "bool_parsing": "must be true or false",
}


def validate(model: type[M], fields: Fields, problems: list[Problem], label: str = "") -> M | None:
    """Keys that are wrong are reported and left out. None means that the model cannot do without one."""
    data = _without_unset(model, fields)
    for first in (True, False):
        try:
            return model.model_validate(data)
        except ValidationError as invalid:
            errors = invalid.errors()
            if first:
                problems += _describe(model, fields, errors, label)
            wrong = {error["loc"][0] for error in errors}
            data = {key: value for key, value in data.items() if key not in wrong}
    return None


def _without_unset(model: type[BaseModel], fields: dict[str, Any]) -> dict[str, Any]:
    """A key with no value is as if it were not there, in nested blocks too but not in free-form data."""
    data = {key: value for key, value in fields.items() if not is_unset(key, value)}
    for key in data.keys() & model.model_fields.keys():
        annotation = model.model_fields[key].annotation
        inner = next(_models_in(annotation), None) if isinstance(data[key], dict) else None
        if inner and typing.get_origin(annotation) is not dict:
            data[key] = _without_unset(inner, data[key])
    return data


def is_unset(key: str, value: Any) -> bool:
    return value is None or (isinstance(value, Plain) and value in ("null", "~") and key not in _TEXT_KEYS)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)


def _keys_at(model: type[BaseModel], path: tuple[str | int, ...]) -> list[str]:
    for key in path:
        if key in model.model_fields:
            model = next(_models_in(model.model_fields[str(key)].annotation), model)
    return list(model.model_fields)


def _written_path(fields: Fields, error: ErrorDetails) -> tuple[str | int, ...]:
    """The error's path without the names that pydantic gives to the members of a union."""
    path: list[str | int] = []
    node: Any = fields
    for key in error["loc"]:
        if (isinstance(node, dict) and key in node) or (isinstance(node, list) and isinstance(key, int)):
            path.append(key)
            node = node[key]  # type: ignore[index]
    return tuple(path)


def _describe(model: type[BaseModel], fields: Fields, errors: list[ErrorDetails], label: str) -> list[Problem]:
    found: dict[tuple[str | int, ...], Problem] = {}
    for error in errors:
        path = _written_path(fields, error)
        key = error["loc"][-1]
        name = ".".join(str(part) for part in path if isinstance(part, str))
        if error["type"] == "extra_forbidden":
            message = f"unknown key {name!r}. {nearest(str(key), _keys_at(model, path[:-1]))}"
        elif error["type"] == "missing":
            message = f"`{key}` is missing{f' from `{name}`' if name and name != key else ''}. Add it."
            path = (*path, key)
        else:
            rule = _SHAPES.get(error["type"]) or error["msg"].replace("Value error, ", "")
            got = f" (it is {error['input'][:60]!r})" if isinstance(error["input"], str) else ""
            message = f"`{name}`{got} {rule.replace('Input should', 'must').replace('String should', 'must')}."
        found.setdefault(path, Problem(where(fields, *path), label + message))
    # When one member of a union got further, the complaint of the others is noise.
    inner = {path[:size] for path in found for size in range(1, len(path))}
    return [problem for path, problem in found.items() if path not in inner]
