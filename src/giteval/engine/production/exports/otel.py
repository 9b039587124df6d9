"""OpenTelemetry's spans: OTLP, Tempo, Jaeger and plain lists."""

from collections.abc import Iterator

from giteval.engine.production.exports.entries import Entry
from giteval.engine.production.exports.langfuse import as_observation
from giteval.execution.traces.span_formats import attributes_in, placed_spans, read_spans
from giteval.records.base import Json
from giteval.runtime.json_paths import first_given, items_of, value_at

NAME = "OpenTelemetry"
_HOLDERS = {"resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans"}
_IDS = {"spanId", "span_id", "spanID"}
_READ_APART = {"attributes", "tags", "events", "logs", "resource", "processes"}


def recognises(item: dict[str, Json]) -> bool:
    context = item["context"] if isinstance(item.get("context"), dict) else {}
    is_span = (item.keys() | context.keys()) & _IDS and item.keys() & {"attributes", "operationName", "traceId"}
    # A data set's `spans` may be stretches of its text.
    holds_spans = isinstance(first := value_at(item, ["spans", "0"]), dict) and recognises(first)
    return bool(is_span) or holds_spans or any(isinstance(item.get(key), list) for key in _HOLDERS)


def entries(item: dict[str, Json]) -> Iterator[Entry]:
    for written, around in placed_spans(item):
        [span] = read_spans(written)
        given = around | written
        held = [
            given.get("resource") or value_at(given, ["processes", str(given.get("processID"))]),
            *items_of(given.get("events")),
            *items_of(given.get("logs")),
        ]
        fields = {key: value for key, value in given.items() if key not in _READ_APART}
        fields["around"] = [
            attributes_in(first_given(one, "attributes", "tags", "fields") or one) for one in held if one
        ]
        fields |= span.attributes | {"trace_id": span.trace} | ({"error": [True, span.error]} if span.error else {})
        if span.kind == "tool":
            fields["tool"] = span.name.removeprefix("execute_tool ")
        own = as_observation(span)
        yield Entry(span.trace, fields, "span", own.content if own else span, span.start)
