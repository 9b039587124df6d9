"""Reads what an agent returned. A bad extra key never costs the answer."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, cast

from pydantic import Field, TypeAdapter

from giteval.execution.fields import AttemptFields
from giteval.records.base import Input, Json
from giteval.records.encoding.codec import as_text
from giteval.records.runs import ANY_CALL, Context
from giteval.runtime.json_paths import first_given
from giteval.runtime.jsonable import JsonCopier, fields_of, jsonable_text
from giteval.runtime.llm.usage import read_tokens
from giteval.runtime.messages.chat import (
    added_by_agent,
    after_last_user,
    last_assistant_text,
    read_message,
    read_messages,
    text_of,
)
from giteval.runtime.messages.tool_calls import read_call, read_calls, with_moments
from giteval.runtime.messages.transcripts import Transcript, calls_unknown, transcript_of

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


def _page(fields: dict[str, Json]) -> str | None:
    """Of a PDF, as a block. LangChain's loaders count `page` from 0, and others count `page_number` from 1."""
    if not str(fields.get("source")).lower().endswith(".pdf"):
        return None
    if type(page := fields.get("page")) is int and "page_content" in fields:
        return f"page-{page + 1}"
    return f"page-{number}" if type(number := fields.get("page_number")) is int else None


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
    context = Context(text=_text(text) or "", source=_text(source), block=_text(fields.get("block")) or _page(fields))
    return context.model_dump(exclude_none=True)


def _citation(value: Json) -> str:
    if isinstance(value, dict) and value.get("source") is not None:
        return "#".join(as_text(value[key]) for key in ("source", "block") if value.get(key) is not None)
    return as_text(value)


def read_usage(value: Json) -> dict[str, Json]:
    return read_tokens(value).usage.model_dump(exclude_none=True)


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
    "tools": lambda value: [_tool(item) for _, item in with_moments(_each(value))],
    "usage": read_usage,
    "cost": read_amount,
    "timings": _AMOUNTS.validate_python,
    "counters": _AMOUNTS.validate_python,
    "trace_id": as_text,
    "metadata": TypeAdapter(dict[str, Any]).validate_python,
}
REPLY_KEYS = ("answer", *_READERS, "tool_calls", "messages", "spans")


def unknown_calls(names: list[str]) -> AttemptFields:
    """These calls were made, and any other may have been."""
    fields: AttemptFields = {"unconfirmed_calls": [{"name": ANY_CALL}]}
    return fields | {"tools": names} if names else fields


def calls_in(transcript: Transcript, where: str) -> AttemptFields:
    """For messages that are the agent's own account of what it did."""
    lone = [result for result, call in transcript.results if call is None]
    if unread := transcript.unread + ["a tool's result without its call"] * bool(lone):
        return unknown_calls([call["name"] for call in transcript.made]) | {"notes": [calls_unknown(unread, where)]}
    return {"tool_calls": transcript.made, "calls_may_lack": "sub-agents"}


def _from_messages(value: Json, case_input: Input, in_conversation: bool) -> dict[str, Json]:
    where = "The reply's `messages` hold"
    try:
        messages = read_messages(value)
    except ValueError:
        # Lines of a log say nothing of calls, but a mapping might.
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            return dict(calls_in(Transcript(unread=["a message without a role"]), where))
        return {}
    messages = after_last_user(messages) if in_conversation else added_by_agent(messages, case_input)
    answer = last_assistant_text(messages)
    transcript = transcript_of(messages)
    if answer is None and not (transcript.unread or transcript.results or transcript.calls):
        return {}
    return {**calls_in(transcript, where), **({} if answer is None else {"answer": answer})}


def _calls_and_answer(reply: dict[str, Json], case_input: Input, in_conversation: bool) -> dict[str, Json]:
    """The tool calls that a reply reports, and the text to use if the reply has no `answer`."""
    found: dict[str, Json] = {}
    reports: list[dict[str, Json]] = []
    if reply.get("tool_calls") is not None:
        try:
            listed = read_calls(reply["tool_calls"]) + read_calls(reply.get("invalid_tool_calls") or [])
        except ValueError:
            return {"notes": [_NOT_READ.format("tool_calls")]}
        reports.append({"tool_calls": listed})
        if "answer" not in reply and "content" in reply:
            # The reply is the model's last message, which says nothing of the calls before it.
            message = read_message(reply | {"role": "assistant"})
            reports[0] = {**calls_in(transcript_of([message]), "The reply holds"), "calls_may_lack": "earlier"}
    if "tool_calls" in reply and (reply["tool_calls"] or reply.get("invalid_tool_calls") or reply.get("content")):
        found["answer"] = text_of(reply.get("content"))
    if said := _from_messages(reply.get("messages"), case_input, in_conversation):
        if "answer" in said:
            found["answer"] = found.get("answer") or said["answer"]
        reports.append({key: value for key, value in said.items() if key != "answer"})
    with suppress(ValueError):
        reports.append({"tool_calls": (listed := read_calls(_each(reply.get("tools"))))})
        if any("args" in call for call in listed):
            found.setdefault("answer", text_of(reply.get("content")))
    telling = (report for report in reports if report.get("tool_calls") or "unconfirmed_calls" in report)
    return found | next(telling, reports[0] if reports else {})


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
        names = [call["name"] for call in fields.pop("tool_calls", ())]
        fields |= unknown_calls(names) if names else {}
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
