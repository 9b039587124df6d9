"""Turns OpenTelemetry spans, in the GenAI and OpenInference conventions, into the steps of a trace."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import orjson

from giteval.execution.session import Recording, Step
from giteval.records.base import Json
from giteval.records.runs import StepKind

_KINDS: dict[str, StepKind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "llm"), "model"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("retrieval", "retriever"), "retrieval"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "agent", "chain"), "node"),
}
# For each part of a step, the attributes that may hold it. A name may also be the stem of numbered attributes.
_ATTRIBUTES = {
    "input": (
        "gen_ai.input.messages",
        "llm.input_messages",
        "gen_ai.prompt",
        "gen_ai.tool.call.arguments",
        "gen_ai.retrieval.query.text",
        "input.value",
    ),
    "output": (
        "gen_ai.output.messages",
        "llm.output_messages",
        "gen_ai.completion",
        "gen_ai.tool.call.result",
        "gen_ai.retrieval.documents",
        "retrieval.documents",
        "output.value",
    ),
    "name": ("gen_ai.tool.name", "tool.name"),
    "model": ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name"),
    "finish_reason": ("gen_ai.response.finish_reasons", "llm.finish_reason"),
    "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "cost": ("llm.cost.total",),
    "system": ("gen_ai.system_instructions",),
}


@dataclass(frozen=True)
class _Span:
    id: str | None
    parent: str | None
    trace: str | None
    name: str
    start: float | None
    end: float | None
    attributes: dict[str, Json]
    error: str | None
    lost_attributes: bool

    @property
    def kind(self) -> StepKind | None:
        """None for a span that follows neither convention, such as a database's."""
        named = self.attributes.get("gen_ai.operation.name") or self.attributes.get("openinference.span.kind")
        if named:
            return _KINDS.get(str(named).lower(), "note")
        return "model" if "gen_ai.request.model" in self.attributes else None

    def part(self, name: str) -> Json:
        found = (
            _parsed(self.attributes[key]) if key in self.attributes else self._numbered(key)
            for key in _ATTRIBUTES[name]
        )
        return next((value for value in found if value is not None), None)

    def _numbered(self, stem: str) -> list[dict[str, Json]] | None:
        """`llm.input_messages.0.message.role` and its like, as a list."""
        items: dict[int, dict[str, Json]] = {}
        for key, value in self.attributes.items():
            index, _, rest = key.removeprefix(f"{stem}.").partition(".")
            if key.startswith(stem) and index.isdecimal():
                field = rest.removeprefix("message.").removeprefix("document.")
                items.setdefault(int(index), {})[field] = _parsed(value) if field == "metadata" else value
        return [items[index] for index in sorted(items)] or None


def _parsed(value: Json) -> Json:
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value


def _any_value(value: dict[str, Json]) -> Json:
    """OTLP wraps each value in a mapping that names its type."""
    if not value:
        return None
    kind, inner = next(iter(value.items()))
    if kind == "arrayValue":
        return [_any_value(item) for item in inner.get("values", ())]
    if kind == "kvlistValue":
        return _attributes(inner.get("values", []))
    return int(inner) if kind == "intValue" else inner


def _attributes(given: Json) -> dict[str, Json]:
    return dict(given) if isinstance(given, dict) else {item["key"]: _any_value(item["value"]) for item in given}


def _seconds(value: Json) -> float | None:
    if isinstance(value, str) and not value.isdecimal():
        return datetime.fromisoformat(value).timestamp()
    return int(value) / 1e9 if value else None


def _read(given: Json) -> Iterator[_Span]:
    """OTLP's JSON, whole or as a list of spans, or what the Python SDK's `to_json` gives."""
    if isinstance(given, str):
        yield from _read(orjson.loads(given))
    elif isinstance(given, list):
        for item in given:
            yield from _read(item)
    elif inner := next((key for key in ("resourceSpans", "scopeSpans", "spans") if key in given), None):
        yield from _read(given[inner])
    else:
        fields, status = given.get("context", {}) | given, given.get("status") or {}
        failed = (status.get("status_code") or status.get("code")) in (2, "ERROR", "STATUS_CODE_ERROR")
        yield _Span(
            id=fields.get("spanId") or fields.get("span_id"),
            parent=fields.get("parentSpanId") or fields.get("parent_id"),
            trace=fields.get("traceId") or fields.get("trace_id"),
            name=str(fields["name"]),
            start=_seconds(fields.get("startTimeUnixNano") or fields.get("start_time")),
            end=_seconds(fields.get("endTimeUnixNano") or fields.get("end_time")),
            attributes=_attributes(fields.get("attributes") or {}),
            error=status.get("description") or status.get("message") or "error" if failed else None,
            lost_attributes=bool(fields.get("droppedAttributesCount")),
        )


def _step(span: _Span, kind: StepKind, first: float, began: float) -> Step:
    """The trace's `first` start, by the clock of the spans, is put at `began`, by ours."""
    tokens = {key: count for key in ("input_tokens", "output_tokens") if (count := span.part(key)) is not None}
    details = {key: value for key in ("model", "finish_reason") if (value := span.part(key))}
    if isinstance(details.get("finish_reason"), list):
        details["finish_reason"] = details["finish_reason"][0]
    shown, system = span.part("input"), span.part("system")
    return Step(
        kind,
        str(span.part("name") or span.name),
        input=[{"role": "system", "content": system}, *shown] if system and isinstance(shown, list) else shown,
        output=span.part("output") or ([] if kind == "retrieval" and shown is not None and not span.error else None),
        error=span.error,
        # A parent span often repeats the sum of its children.
        usage=tokens or None if kind == "model" else None,
        cost=span.part("cost") if kind == "model" else None,
        details=details,
        began=began + (span.start - first) if span.start else None,
        duration=span.end - span.start if span.start and span.end else None,
    )


def add_spans(recording: Recording, given: Json) -> str | None:
    """Adds their steps, and returns the id of the trace. Spans that cannot be read raise `ValueError`."""
    try:
        spans = sorted(_read(given), key=lambda span: span.start or 0)
        by_id = {span.id: span for span in spans if span.id}
        first = min((span.start for span in spans if span.start), default=0)
        steps = [(span, _step(span, span.kind, first, recording.began)) for span in spans if span.kind]
    except (AttributeError, KeyError, TypeError, OverflowError) as error:
        raise ValueError(f"not spans: {error!r}") from None
    by_span = {span.id: step for span, step in steps if span.id}
    for span, step in steps:
        parent, passed = span.parent, {span.id}
        while parent in by_id and parent not in by_span and parent not in passed:
            passed.add(parent)
            parent = by_id[parent or ""].parent
        step.parent = by_span.get(parent or "")
        recording.add(step)
    # One parent may be missing, because the caller's span is still open. More mean that spans were lost.
    orphans = {span.parent for span in spans if span.parent and span.parent not in by_id}
    unseen = any(step.kind in ("model", "retrieval") and step.input is None for _, step in steps)
    recording.has_gaps |= len(orphans) > 1 or unseen or any(span.lost_attributes for span in spans)
    return next((str(span.trace).removeprefix("0x") for span in spans if span.trace), None)
