"""Reads one tool call, as providers, frameworks, tracers and other evaluation tools write it."""

from collections.abc import Hashable, Iterable

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import first_given, json_in
from giteval.runtime.jsonable import jsonable
from giteval.runtime.messages.blocks import ARGUMENT_KEYS, NAME_KEYS, Blocks


def read_arguments(value: Json) -> Json:
    """A mapping, or the text itself where it is malformed."""
    if value is None or isinstance(value, dict):
        return value
    # Some providers send no text at all for a tool that takes nothing.
    if isinstance(value, str) and isinstance(parsed := json_in(value.strip() or "{}"), dict):
        return jsonable(parsed)
    return as_text(value)


def call_fields(name: str, args: Json = None, result: Json = None, error: Json = None) -> dict[str, Json]:
    fields = {"name": name, "args": read_arguments(args), "result": result, "error": as_text(error) if error else None}
    return {key: value for key, value in fields.items() if value is not None}


def _unwrapped(value: dict[str, Json]) -> dict[str, Json]:
    if isinstance(value.get("function"), dict):
        return value | dict(value["function"])
    if isinstance(custom := value.get("custom"), dict):
        return {"name": custom.get("name"), "args": {"input": custom.get("input")}}
    if first_given(value, *NAME_KEYS, "function") is None or value.get("type") == "custom_tool_call":
        return next(iter(Blocks().add(value).calls), value)
    return value


def read_call(value: Json) -> dict[str, Json]:
    if isinstance(value, str):
        return call_fields(value)
    if not isinstance(value, dict):
        raise ValueError("a tool call is {name, args}")
    fields = _unwrapped(value)
    if not isinstance(name := first_given(fields, *NAME_KEYS) or fields.get("function"), str) or not name:
        raise ValueError("a tool call needs `name`")
    args = first_given(fields, *ARGUMENT_KEYS)
    return call_fields(name, args, first_given(fields, "result", "output"), fields.get("error"))


def marked_at_once(calls: Iterable[tuple[Hashable, dict[str, Json]]]) -> list[dict[str, Json]]:
    """Each call comes with a name for the moment at which it was made, or with None if it had that to itself."""
    firsts: dict[Hashable, int] = {}
    marked = []
    for at, (moment, fields) in enumerate(calls):
        back = 0 if moment is None else at - firsts.setdefault(moment, at)
        own = {key: value for key, value in fields.items() if key != "at_once_with"}
        marked.append(own | {"at_once_with": back} if back else own)
    return marked


def with_moments(calls: list[Json]) -> list[tuple[int, Json]]:
    """The reverse of `marked_at_once`. A list among the calls holds some that were made at once."""
    found: list[tuple[int, Json]] = []
    for item in calls:
        back = item.get("at_once_with") if isinstance(item, dict) else None
        moment = found[-back][0] if type(back) is int and 0 < back <= len(found) else len(found)
        found += [(moment, call) for call in (item if isinstance(item, list) else [item])]
    return found


def read_calls(value: Json) -> list[dict[str, Json]]:
    if not isinstance(value, list):
        raise ValueError("must be a list")
    return marked_at_once((moment, read_call(call)) for moment, call in with_moments(value))
