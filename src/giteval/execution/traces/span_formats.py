"""Reads spans as they are exported: by OTLP, Tempo and Jaeger, or as the Python SDK prints them."""

import re
from base64 import b64decode
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import orjson

from giteval.records.base import Json
from giteval.records.runs import StepKind
from giteval.runtime.json_paths import first_given, items_of, value_at

_HOLDERS = ("batches", "resourceSpans", "scopeSpans", "instrumentationLibrarySpans", "data", "spans")
# As Tempo's API has ids: of 16 or 8 bytes.
_BASE64_ID = re.compile(r"[A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}=")
_NUMBERED = re.compile(r"(.+?)\.\d+(?:\.|$)")
_KINDS: dict[str, StepKind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "llm", "completion"), "model"),
    **dict.fromkeys(("execute_tool", "tool", "ai.toolcall"), "tool"),
    **dict.fromkeys(("retrieval", "retriever"), "retrieval"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "agent", "chain", "workflow", "task"), "node"),
    **{f"ai.{verb}{what}": "node" for verb in ("generate", "stream") for what in ("text", "object")},
    **{f"ai.{verb}{what}.do{verb}": "model" for verb in ("generate", "stream") for what in ("text", "object")},
    **dict.fromkeys(("embedding", "embeddings", "reranker", "rerank", "guardrail", "evaluator", "prompt"), "note"),
    **dict.fromkeys(("create_agent", "ai.embed", "ai.embed.doembed", "ai.embedmany", "ai.embedmany.doembed"), "note"),
}
_MAY_BE_IN_EVENTS = ("gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.prompt", "gen_ai.completion")
_OPERATIONS = ("openinference.span.kind", "gen_ai.operation.name", "ai.operationId", "traceloop.span.kind")


@dataclass(frozen=True)
class Span:
    id: str | None
    parent: str | None
    trace: str | None
    name: str
    # The library that made it, where the export says.
    scope: str | None
    is_server: bool
    # Seconds since 1970.
    start: float | None
    end: float | None
    attributes: dict[str, Json]
    error: str | None
    lost_attributes: bool

    @cached_property
    def list_names(self) -> set[str]:
        """Of the lists that were flattened into numbered attributes, such as `llm.input_messages.0.message.role`."""
        return {found[1] for key in self.attributes if (found := _NUMBERED.match(key))}

    @cached_property
    def operation(self) -> str | None:
        """What it calls itself. None for a span that follows no convention, such as a database's."""
        if self.attributes.get("traceloop.span.kind") == "tool" or "ai.toolCall.name" in self.attributes:
            return "tool"
        names = [str(name).lower() for key in _OPERATIONS if (name := self.attributes.get(key))]
        if "gen_ai.request.model" in self.attributes and names in ([], ["task"], ["workflow"]):
            return str(self.attributes.get("llm.request.type") or "llm")
        if not names and self.attributes.keys() & {"gen_ai.tool.name", "tool.name"}:
            return "tool"
        return next((name for name in names if name in _KINDS), names[0] if names else None)

    @property
    def kind(self) -> StepKind | None:
        """None also for an operation that is not known."""
        return _KINDS.get(self.operation or "")


def _any_value(value: Json) -> Json:
    """OTLP wraps each value in a mapping that names its type. Jaeger does not."""
    if not isinstance(value, dict) or not value:
        return None if value == {} else value
    kind, inner = next(iter(value.items()))
    if kind == "arrayValue":
        return [_any_value(item) for item in inner.get("values", ())]
    if kind == "kvlistValue":
        return attributes_in(inner.get("values", []))
    return int(inner) if kind == "intValue" else inner


def attributes_in(given: Json) -> dict[str, Json]:
    return dict(given) if isinstance(given, dict) else {item["key"]: _any_value(item.get("value")) for item in given}


def _seconds(value: Json) -> float | None:
    if isinstance(value, str) and not value.isdecimal():
        return datetime.fromisoformat(value).timestamp()
    return int(value) / 1e9 if value else None


def _id(value: Json) -> str | None:
    if isinstance(value, str) and _BASE64_ID.fullmatch(value):
        return b64decode(value).hex()
    return str(value).removeprefix("0x").lower() if value else None


def placed_spans(given: Json, around: Json = None) -> Iterator[tuple[dict[str, Json], dict[str, Json]]]:
    """Out of whatever holds them, each with the other keys of its holders. Each gains its `scope`."""
    around = around or {}
    if isinstance(given, str):
        yield from placed_spans(orjson.loads(given), around)
    elif isinstance(given, list):
        for item in given:
            yield from placed_spans(item, around)
    elif not isinstance(given, dict):
        raise ValueError("a span is a mapping")
    elif given.keys() & {"name", "operationName", "spanId"} and "spans" not in given:
        given.setdefault("scope", first_given(around, "scope", "instrumentationLibrary"))
        yield given, around
    elif inner := next((key for key in _HOLDERS if key in given), None):
        yield from placed_spans(given[inner], around | {key: given[key] for key in given if key != inner})
    elif given.keys() - {"resource", "scope", "schemaUrl"}:
        raise ValueError("it holds no spans")


def written_spans(given: Json) -> Iterator[dict[str, Json]]:
    return (span for span, _ in placed_spans(given))


def _in_events(given: dict[str, Json]) -> dict[str, Json]:
    """The GenAI convention lets the messages lie in an event, and not among the span's own attributes."""
    events = (attributes_in(event.get("attributes") or {}) for event in items_of(given.get("events")))
    return {key: value for event in events for key, value in event.items() if key in _MAY_BE_IN_EVENTS}


def _span(given: dict[str, Json]) -> Span:
    fields = given.get("context", {}) | given
    attributes = _in_events(given) | attributes_in(first_given(fields, "attributes", "tags") or {})
    status = given.get("status") or {}
    code = first_given(status, "status_code", "code") or attributes.get("otel.status_code")
    start = _seconds(first_given(fields, "startTimeUnixNano", "start_time"))
    end = _seconds(first_given(fields, "endTimeUnixNano", "end_time"))
    if "operationName" in fields:
        start, end = fields["startTime"] / 1e6, (fields["startTime"] + fields["duration"]) / 1e6
    parents = [link["spanID"] for link in items_of(fields.get("references")) if link["refType"] == "CHILD_OF"]
    said = first_given(status, "description", "message") or attributes.get("otel.status_description") or "error"
    return Span(
        id=_id(first_given(fields, "spanId", "span_id", "spanID")),
        parent=_id(first_given(fields, "parentSpanId", "parent_id", "parent_span_id") or next(iter(parents), None)),
        trace=_id(first_given(fields, "traceId", "trace_id", "traceID")),
        name=str(first_given(fields, "name", "operationName") or ""),
        scope=value_at(fields, ["scope", "name"]) or attributes.get("otel.scope.name"),
        is_server=fields.get("kind") in (2, "SPAN_KIND_SERVER", "SpanKind.SERVER"),
        start=start,
        end=end,
        attributes=attributes,
        error=said if code in (2, "ERROR", "STATUS_CODE_ERROR") else None,
        lost_attributes=bool(fields.get("droppedAttributesCount")),
    )


def read_spans(given: Json) -> list[Span]:
    """Raises `ValueError` for what is not spans."""
    try:
        return list(map(_span, written_spans(given)))
    except (AttributeError, KeyError, TypeError, OverflowError) as error:
        raise ValueError(f"not spans: {error!r}") from None
