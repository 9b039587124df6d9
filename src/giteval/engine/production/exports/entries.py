"""What every form of export is read into."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from giteval.execution.traces.span_formats import Span
from giteval.records.base import Json
from giteval.runtime.json_paths import first_given, json_in
from giteval.suites.files.literals import parse_literal
from giteval.suites.files.places import as_json

# The id of the span that stands for a trace itself, where a service has a record for that.
WHOLE_TRACE = "trace"
_NULLS = {"null", "none", "nan", "n/a", "\\n", "undefined", "unknown", "-"}


@dataclass
class Entry:
    """One part of a trace. The parts of one trace may lie anywhere in the export."""

    trace: str | None
    # Where `--where` and the conversation's id are looked for.
    fields: dict[str, Json]
    kind: Literal["span", "chat", "message", "score"]
    content: Json = None
    start: float | None = None
    # Where the form itself says. Otherwise it is looked for among the fields.
    conversation: str | None = None


def decoded(value: Json) -> Json:
    """Exports hold JSON as text, and some do so twice over."""
    while isinstance(value, str) and value.startswith(("{", "[", '"')):
        if (inner := json_in(value) or as_json(parse_literal(value), exact=False)) is None:
            break
        value = inner
    return value


def as_id(value: Json) -> str | None:
    """None also for the ways in which databases and scripts spell that."""
    return None if value is None or str(value).strip().lower() in _NULLS else str(value)


def seconds(value: Json) -> float | None:
    """Since 1970. A number may count seconds or any thousandth of them, and a time with no zone is in UTC."""
    with suppress(ValueError, TypeError, OverflowError):
        count = float(value)
        return next((count / unit for unit in (1, 1e3, 1e6, 1e9) if 0 <= count / unit < 1e11), None)
    with suppress(ValueError, TypeError):
        time = datetime.fromisoformat(value)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return None


def as_messages(value: Json, role: str) -> Json:
    """What a model was sent or said, out of the request or the result that holds it."""
    if isinstance(value, list):
        return [message for item in value for message in as_messages(item, role) or ()]
    if not isinstance(value, dict):
        return None if value in (None, "") else [{"role": role, "content": value}]
    if "role" in value or "lc" in value or ("type" in value and not value.keys() & {"message", "generations"}):
        return [value]
    holders = ("messages", "message", "contents", "prompts", "generations", "choices", "candidates", "input", "output")
    if (inner := first_given(value, *holders)) is not None:
        return as_messages(inner[:1] if value.keys() & {"choices", "candidates"} else inner, role)
    if isinstance(value.get("content"), dict):
        return as_messages(value["content"], role)
    if value.keys() & {"content", "parts", "tool_calls"}:
        return [{"role": role} | value]
    return [{"role": role, "content": first_given(value, "text", "prompt", "completion") or [{"text": value}]}]


def span_entry(
    fields: dict[str, Json], ids: tuple[Json, Json, Json], kind: str, error: Json, attributes: dict[str, Json]
) -> Entry:
    """Of a tracing service's own record, as a span in OpenInference's convention. `ids` are trace, span and parent."""
    start, end = (seconds(first_given(fields, f"{at}_time", f"{at}Time")) for at in ("start", "end"))
    start = start or seconds(fields.get("timestamp"))
    if kind == "llm":
        sides = {"input.value": "user", "output.value": "assistant"}
        attributes = attributes | {key: as_messages(attributes[key], role) for key, role in sides.items()}
    trace, own, parent = (None if name is None else str(name) for name in ids)
    attributes = {"openinference.span.kind": kind} | {k: v for k, v in attributes.items() if v not in (None, "")}
    name, failure = str(fields.get("name") or kind), str(error) if error else None
    span = Span(own, parent, trace, name, None, False, start, end, attributes, failure, lost_attributes=False)
    facts = fields | ({"error": [True, error]} if error else {}) | ({"tool": name} if kind == "tool" else {})
    return Entry(trace, facts, "span", span, start)
