"""Turns OpenTelemetry spans, in the GenAI, OpenInference and OpenLLMetry conventions, into the steps of a trace."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import orjson

from giteval.execution.session import Recording, Step
from giteval.records.base import Json
from giteval.records.runs import StepKind
from giteval.runtime.json_paths import json_in, value_at
from giteval.runtime.llm.prices import Prices, price
from giteval.runtime.llm.refusals import refusal_cause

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
        "traceloop.entity.input",
    ),
    "output": (
        "gen_ai.output.messages",
        "llm.output_messages",
        "gen_ai.completion",
        "gen_ai.tool.call.result",
        "gen_ai.retrieval.documents",
        "retrieval.documents",
        "output.value",
        "traceloop.entity.output",
    ),
    "name": ("gen_ai.tool.name", "tool.name", "traceloop.entity.name"),
    "model": ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name"),
    "finish_reason": ("gen_ai.response.finish_reasons", "llm.finish_reason"),
    "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "cache_read_input_tokens": (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.input_tokens.cached",
        "llm.token_count.prompt_details.cache_read",
    ),
    "cache_creation_input_tokens": (
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "llm.token_count.prompt_details.cache_write",
    ),
    "requested_model": ("gen_ai.request.model",),
    "provider": ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system"),
    "cost": ("llm.cost.total", "gen_ai.usage.cost"),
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
        """None for a span that follows no convention, such as a database's."""
        named = self.attributes.get("gen_ai.operation.name") or self.attributes.get("openinference.span.kind")
        if self.attributes.get("traceloop.span.kind") == "tool":
            return "tool"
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
    parsed = json_in(value) if isinstance(value, str) and value.startswith(("[", "{")) else None
    return value if parsed is None else parsed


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
        fields = given.get("context", {}) | given
        status = given.get("status") or {}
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


def _cost(span: _Span, prices: Prices) -> Json:
    if (stated := span.part("cost")) is not None:
        return stated
    usage = {name: span.part(name) for name in _ATTRIBUTES if name.endswith("_tokens")}
    return price([span.part("model"), span.part("requested_model")], span.part("provider"), usage, prices)


def _unwrapped_arguments(given: Json) -> Json:
    """OpenLLMetry wraps them: as LangChain's callback got them, or as the decorated function did."""
    if not isinstance(given, dict):
        return given
    if "input_str" in given:
        return given["input_str"] if given.get("inputs") is None else given["inputs"]
    if given.keys() != {"args", "kwargs"}:
        return given
    return [*given["args"], given["kwargs"]] if given["args"] else given["kwargs"]


def _unwrapped_result(given: Json) -> Json:
    if isinstance(given, dict) and given.keys() == {"output", "kwargs"}:
        message = value_at(given, ["output", "kwargs", "content"])
        return given["output"] if message is None else message
    return given


def _step(span: _Span, kind: StepKind, first: float, began: float, prices: Prices) -> Step:
    """Spans have their own clock, so times are shifted to make the earliest start, `first`, fall on `began`."""
    tokens = {key: count for key in ("input_tokens", "output_tokens") if (count := span.part(key)) is not None}
    details = {key: value for key in ("model", "finish_reason") if (value := span.part(key))}
    if isinstance(details.get("finish_reason"), list):
        details["finish_reason"] = details["finish_reason"][0]
    if cause := refusal_cause(details.get("finish_reason")):
        details["refusal"] = cause
    shown = span.part("input")
    system = span.part("system")
    output = span.part("output")
    name = str(span.part("name") or span.name)
    if kind == "tool":
        name = name if span.part("name") else name.removeprefix("execute_tool ").removesuffix(".tool")
        if "traceloop.span.kind" in span.attributes:
            shown, output = _unwrapped_arguments(shown), _unwrapped_result(output)
    elif not output and kind == "retrieval" and shown is not None and not span.error:
        output = []
    return Step(
        kind,
        name,
        input=[{"role": "system", "content": system}, *shown] if system and isinstance(shown, list) else shown,
        output=output,
        error=span.error,
        # A parent span often repeats the sum of its children.
        usage=tokens or None if kind == "model" else None,
        cost=_cost(span, prices) if kind == "model" else None,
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
        steps = [
            (span, _step(span, span.kind, first, recording.began, recording.config.prices))
            for span in spans
            if span.kind
        ]
    except (AttributeError, KeyError, TypeError, OverflowError) as error:
        raise ValueError(f"not spans: {error!r}") from None
    by_span = {span.id: step for span, step in steps if span.id}
    for span, step in steps:
        parent = span.parent
        passed = {span.id}
        while parent in by_id and parent not in by_span and parent not in passed:
            passed.add(parent)
            parent = by_id[parent or ""].parent
        step.parent = by_span.get(parent or "")
        recording.add(step)
        if step.usage and step.parent and step.parent.kind == "model":
            # A framework and the client under it both traced this call, which is billed once.
            step.parent.kind = "node"
            step.parent.usage = step.parent.cost = None
    # One parent may be missing, because the caller's span is still open. More mean that spans were lost.
    orphans = {span.parent for span in spans if span.parent and span.parent not in by_id}
    unseen = any(step.kind in ("model", "retrieval") and step.input is None for _, step in steps)
    recording.has_gaps |= len(orphans) > 1 or unseen or any(span.lost_attributes for span in spans)
    return next((str(span.trace).removeprefix("0x") for span in spans if span.trace), None)
