"""Reads what an agent returned. A bad extra key never costs the answer."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from giteval.records.base import Json
from giteval.records.codec import as_text
from giteval.records.runs import Context, Usage
from giteval.runtime.settle import Settler, fields_of, settle_text

MAX_REPLY_BYTES = 16 * 2**20

_Amount = Annotated[float, Field(ge=0, le=1e15, allow_inf_nan=False)]


class BadReplyError(Exception):
    """The agent returned something that holds no answer."""


def too_large() -> BadReplyError:
    return BadReplyError(f"the reply is over the limit of {MAX_REPLY_BYTES // 2**20} MiB")


def _first(fields: dict[str, Json], *keys: str) -> Json:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _text(value: Json) -> str | None:
    return None if value is None else as_text(value)


def _each(value: Json) -> list[Json]:
    if isinstance(value, str):
        return [value]
    if not isinstance(value, list):
        raise ValueError("must be a list")
    return value


def read_context(value: Json) -> dict[str, Json]:
    """Text, `{text, source, block}`, or a LangChain document."""
    if isinstance(value, str):
        return {"text": value}
    if not isinstance(value, dict):
        raise ValueError("a context is text or {text, source, block}")
    fields = value["metadata"] | value if isinstance(value.get("metadata"), dict) else value
    text, source = _first(fields, "text", "page_content", "content"), _first(fields, "source", "id")
    if text is None and source is None:
        raise ValueError("a context needs `text` or `source`")
    context = Context(text=_text(text) or "", source=_text(source), block=_text(fields.get("block")))
    return context.model_dump(exclude_none=True)


def _citation(value: Json) -> str:
    if isinstance(value, dict) and value.get("source") is not None:
        return "#".join(as_text(value[key]) for key in ("source", "block") if value.get(key) is not None)
    return as_text(value)


def read_usage(value: Json) -> dict[str, Json]:
    if not isinstance(value, dict):
        value = {"total_tokens": value}
    sent, got = _first(value, "input_tokens", "prompt_tokens"), _first(value, "output_tokens", "completion_tokens")
    total = _first(value, "total_tokens", "tokens")
    if total is None and (sent, got) != (None, None):
        total = int(sent or 0) + int(got or 0)
    return Usage(input_tokens=sent, output_tokens=got, total_tokens=total).model_dump(exclude_none=True)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def read_amount(value: Json) -> float:
    return float(_adapter(_Amount).validate_python(value))


def _tool(value: Json) -> str:
    return as_text(value.get("name", value) if isinstance(value, dict) else value)


_READERS: dict[str, Callable[[Json], Json]] = {
    "contexts": lambda value: [read_context(item) for item in _each(value)],
    "fused_context": as_text,
    "citations": lambda value: [_citation(item) for item in _each(value)],
    "entities": lambda value: [as_text(item) for item in _each(value)],
    "tools": lambda value: [_tool(item) for item in _each(value)],
    "usage": read_usage,
    "cost": read_amount,
    "timings": lambda value: _adapter(dict[str, _Amount]).validate_python(value),
    "counters": lambda value: _adapter(dict[str, _Amount]).validate_python(value),
    "trace_id": as_text,
    "metadata": lambda value: _adapter(dict[str, Any]).validate_python(value),
}
REPLY_KEYS = ("answer", *_READERS, "spans")


def read_reply(value: object) -> dict[str, Json]:
    """The fields of an attempt."""
    if isinstance(value, str):
        return {"answer": settle_text(value)}
    given = fields_of(value)
    if given is None:
        raise BadReplyError(f"the agent returned {type(value).__name__}; return text, or a mapping with `answer`")
    if given.get("answer") is None:
        keys = ", ".join(map(str, list(given)[:12])) or "nothing"
        raise BadReplyError(f"the reply has no `answer`; it has {keys}")
    if not isinstance(given["answer"], str | int | float | list) and fields_of(given["answer"]) is None:
        raise BadReplyError(f"the `answer` is {type(given['answer']).__name__}, which JSON cannot hold")
    settler = Settler()
    reply = settler.settle({key: item for key, item in given.items() if key != "spans"})
    fields: dict[str, Json] = {"answer": as_text(reply.pop("answer"))}
    notes = ["The reply was nested too deeply or held itself, so part of it is cut."] if settler.cut else []
    others = {}
    for key, item in reply.items():
        if key not in _READERS:
            others[key] = item
        elif item is not None:
            try:
                fields[key] = _READERS[key](item)
            except (ValueError, TypeError):
                others[key] = item
                notes.append(f"The reply's `{key}` is not in the documented form, so it is kept under metadata.")
    if others:
        fields["metadata"] = others | fields.get("metadata", {})
    return fields | ({"notes": notes} if notes else {})
