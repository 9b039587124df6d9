"""Takes values out of another tool's file. One of the wrong shape leaves out what holds it."""

from typing import Any

from pydantic.alias_generators import to_snake

from giteval.records.base import Json
from giteval.suites.files.places import as_json
from giteval.suites.importers.base import UntranslatableError


def typed(value: Any) -> Json:
    return as_json(value, exact=False)


def mapping_in(value: Any, name: str) -> dict[str, Any]:
    """Empty if it is not set."""
    if not isinstance(value, dict) and typed(value) is not None:
        raise UntranslatableError(f"its `{name}` is not a mapping")
    return value if isinstance(value, dict) else {}


def snake_fields(value: Any, name: str) -> dict[str, Any]:
    """The keys of a mapping that are set, whether they are written as `eval_id` or as `evalId`."""
    fields = mapping_in(value, name)
    return {key if key.islower() else to_snake(key): item for key, item in fields.items() if item is not None}


def list_in(value: Any, name: str) -> list[Any]:
    """Empty if it is not set."""
    if not isinstance(value, list) and typed(value) is not None:
        raise UntranslatableError(f"its `{name}` is not a list")
    return value if isinstance(value, list) else []


def text_in(value: Any, name: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise UntranslatableError(f"its `{name}` is not text")
    return str(value)
