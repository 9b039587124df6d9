"""Reads what an agent returned. A bad extra key never costs the answer."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, cast

from pydantic import Field, TypeAdapter

from giteval.execution.fields import AttemptFields
from giteval.records.base import Input, Json
from giteval.records.encoding.codec import as_text
from giteval.records.runs import Context, Usage
from giteval.runtime.json_paths import first_given
from giteval.runtime.jsonable import JsonCopier, fields_of, jsonable_text
from giteval.runtime.messages.chat import (
    after_history,
    after_last_user,
    calls_in,
    last_assistant_text,
    read_messages,
    text_of,
)
from giteval.runtime.messages.tool_calls import read_call, read_calls

MAX_REPLY_BYTES = 16 * 2**20
_NOT_READ = "The reply's `{}` is not in the documented form, so it is kept under metadata."

_Amount = Annotated[float, Field(ge=0, le=1e15, allow_inf_nan=False)]
_AMOUNT: TypeAdapter[float] = TypeAdapter(_Amount)
_AMOUNTS = TypeAdapter(dict[str, _Amount])


class BadReplyError(Exception):
    """The agent returned something that holds no answer."""


def too_large() -> BadReplyError:
    return BadReplyError(f"the reply is over the limit of {MAX_REPLY_BYTES // 2**20} MiB")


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
    text = first_given(fields, "text", "page_content", "content")
    source = first_given(fields, "source", "id")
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
    sent = first_given(value, "input_tokens", "prompt_tokens")
    got = first_given(value, "output_tokens", "completion_tokens")
    total = first_given(value, "total_tokens", "tokens")
    if total is None and (sent, got) != (None, None):
        total = int(sent or 0) + int(got or 0)
    return Usage(input_tokens=sent, output_tokens=got, total_tokens=total).model_dump(exclude_none=True)


def read_amount(value: Json) -> float:
    return float(_AMOUNT.validate_python(value))


def _tool(value: Json) -> str:
    try:
        return str(read_call(value)["name"])
    except ValueError:
        return as_text(value.get("name", value) if isinstance(value, dict) else value)


_READERS: dict[str, Callable[[Json], Json]] = {
    "contexts": lambda value: [read_context(item) for item in _each(value)],
    "fused_context": as_text,
    "citations": lambda value: [_citation(item) for item in _each(value)],
    "entities": lambda value: [as_text(item) for item in _each(value)],
    "tools": lambda value: [_tool(item) for item in _each(value)],
    "usage": read_usage,
    "cost": read_amount,
    "timings": _AMOUNTS.validate_python,
    "counters": _AMOUNTS.validate_python,
    "trace_id": as_text,
    "metadata": TypeAdapter(dict[str, Any]).validate_python,
}
REPLY_KEYS = ("answer", *_READERS, "tool_calls", "messages", "spans")


def _from_messages(value: Json, case_input: Input, in_conversation: bool) -> dict[str, Json]:
    messages = read_messages(value)
    if in_conversation:
        messages = after_last_user(messages)
    else:
        with suppress(ValueError):
            history = case_input.get("messages") if isinstance(case_input, dict) else case_input
            messages = after_history(messages, read_messages(history))
    answer = last_assistant_text(messages)
    return {} if answer is None else {"answer": answer, "tool_calls": calls_in(messages)}


def _calls_and_answer(reply: dict[str, Json], case_input: Input, in_conversation: bool) -> dict[str, Json]:
    """The tool calls that a reply reports, and the text to use if the reply has no `answer`."""
    found: dict[str, Json] = {}
    reported = []
    if reply.get("tool_calls") is not None:
        try:
            reported.append(read_calls(reply["tool_calls"]) + read_calls(reply.get("invalid_tool_calls") or []))
        except ValueError:
            return {"notes": [_NOT_READ.format("tool_calls")]}
    if "tool_calls" in reply and (any(reported) or reply.get("content")):
        found["answer"] = text_of(reply.get("content"))
    with suppress(ValueError):
        if said := _from_messages(reply.get("messages"), case_input, in_conversation):
            found["answer"] = found.get("answer") or said["answer"]
            reported.append(said["tool_calls"])
    with suppress(ValueError):
        reported.append(read_calls(_each(reply.get("tools"))))
        if any("args" in call for call in reported[-1]):
            found.setdefault("answer", text_of(reply.get("content")))
    return found | ({"tool_calls": next(filter(None, reported), [])} if reported else {})


def read_reply(value: object, case_input: Input = "", *, in_conversation: bool = False) -> AttemptFields:
    """Messages that only repeat the input or earlier turns are left out."""
    if isinstance(value, str):
        return {"answer": jsonable_text(value)}
    given = fields_of(value)
    if given is None:
        raise BadReplyError(f"the agent returned {type(value).__name__}; return text, or a mapping with `answer`")
    copier = JsonCopier()
    reply = copier.copy({key: item for key, item in given.items() if key != "spans"})
    fields = _calls_and_answer(reply, case_input, in_conversation)
    answer = fields.get("answer") if given.get("answer") is None else given["answer"]
    if answer is None:
        keys = ", ".join(map(str, list(given)[:12])) or "nothing"
        raise BadReplyError(f"the reply has no `answer`; it has {keys}")
    if not isinstance(answer, str | int | float | list) and fields_of(answer) is None:
        raise BadReplyError(f"the `answer` is {type(answer).__name__}, which JSON cannot hold")
    if (own := reply.pop("answer", None)) is not None:
        fields["answer"] = as_text(own)
    notes = fields.pop("notes", [])
    if copier.cut:
        notes.append("The reply was nested too deeply or held itself, so part of it is cut.")
        fields.pop("tool_calls", None)
    others = {}
    for key, item in reply.items():
        if key not in _READERS:
            others[key] = item
        elif item is not None:
            try:
                fields[key] = _READERS[key](item)
            except (ValueError, TypeError):
                others[key] = item
                notes.append(_NOT_READ.format(key))
    if others:
        fields["metadata"] = others | fields.get("metadata", {})
    return cast(AttemptFields, fields | ({"notes": notes} if notes else {}))
