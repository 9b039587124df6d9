"""Langfuse's traces, observations and scores, as its pages, its API and its blob storage export give them."""

from collections.abc import Iterator

from giteval.engine.production.exports.entries import WHOLE_TRACE, Entry, decoded, span_entry
from giteval.execution.traces.span_formats import Span
from giteval.records.base import Json
from giteval.runtime.json_paths import first_given, items_of

NAME = "Langfuse"
_KINDS = {"GENERATION": "llm", "SPAN": "chain", "EVENT": "prompt"}
_TYPES = {*_KINDS, "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"}
_OF_A_TRACE = {"observations", "htmlPath", "html_path", "bookmarked", "projectId", "project_id"}


def _trace_of(item: dict[str, Json]) -> Json:
    return first_given(item, "traceId", "trace_id")


def _is_observation(item: dict[str, Json]) -> bool:
    return str(item.get("type")) in _TYPES and "id" in item and bool(item.keys() & {"startTime", "start_time"})


def _is_score(item: dict[str, Json]) -> bool:
    return {"name", "value"} <= item.keys() and bool(item.keys() & {"dataType", "data_type", "traceId", "trace_id"})


def recognises(item: dict[str, Json]) -> bool:
    own = item["trace"] if isinstance(item.get("trace"), dict) and "observations" in item else item
    has_marks = own.keys() & _OF_A_TRACE or {"sessionId", "userId"} <= own.keys()
    is_trace = has_marks and {"id", "timestamp"} <= own.keys() and own.keys() & {"input", "output", "observations"}
    first = next(iter(items_of(item.get("observations"))), None)
    return bool(is_trace) or _is_observation(first if isinstance(first, dict) else item) or _is_score(item)


def _scores(given: Json) -> Json:
    """By name. The list of traces has only their ids, and a table's export has them by name already."""
    if not isinstance(given, list):
        return given
    scores = (score for score in given if isinstance(score, dict))
    return [{s["name"]: first_given(s, "stringValue", "string_value") or s.get("value")} for s in scores]


def _fields(item: dict[str, Json]) -> dict[str, Json]:
    fields = {key: decoded(value) for key, value in item.items() if value != "" and key != "observations"}
    return fields | {"scores": _scores(fields.get("scores"))}


def _observation(item: dict[str, Json], trace: Json) -> Entry:
    fields = _fields(item)
    trace = _trace_of(fields) or trace
    usage = first_given(fields, "usageDetails", "usage_details", "usage") or {}

    def tokens(side: str) -> Json:
        # Each kind of token, such as `input_cache_read`, is counted apart.
        return (
            sum(int(count or 0) for key, count in usage.items() if key.startswith(side) and "Cost" not in key) or None
        )

    attributes = {
        "input.value": fields.get("input"),
        "output.value": fields.get("output"),
        "llm.model_name": first_given(fields, "model", "providedModelName", "provided_model_name"),
        "llm.token_count.prompt": tokens("input") or usage.get("prompt_tokens"),
        "llm.token_count.completion": tokens("output") or usage.get("completion_tokens"),
        "llm.cost.total": first_given(fields, "totalCost", "total_cost", "calculatedTotalCost") or None,
    }
    parent = first_given(fields, "parentObservationId", "parent_observation_id") or WHOLE_TRACE
    error = fields.get("level") == "ERROR" and (first_given(fields, "statusMessage", "status_message") or "error")
    kind = _KINDS.get(fields["type"], fields["type"].lower())
    return span_entry(fields, (trace, fields["id"], parent), kind, error, attributes)


def as_observation(span: Span) -> Entry | None:
    """For a span that Langfuse's own SDK made, as it is before the service takes it in."""
    own = {key.split(".", 2)[-1]: v for key, v in span.attributes.items() if key.startswith("langfuse.observation.")}
    if span.operation or str(own.get("type")).upper() not in _TYPES:
        return None
    ids = {"id": span.id, "traceId": span.trace, "parentObservationId": span.parent, "name": span.name}
    times = {"startTime": span.start, "endTime": span.end}
    failure = {"level": "ERROR", "statusMessage": span.error} if span.error else {}
    return _observation(
        own | ids | times | failure | {"type": own["type"].upper(), "model": own.get("model.name")}, None
    )


def entries(item: dict[str, Json]) -> Iterator[Entry]:
    if _is_observation(item):
        yield _observation(item, None)
    elif _is_score(item):
        yield Entry(str(_trace_of(item)), {"scores": _scores([item])}, "score")
    else:
        # A page's download has the trace beside its observations, and the API has them inside it.
        own = item.get("trace") or item
        observations = [one for one in items_of(decoded(item.get("observations"))) if isinstance(one, dict)]
        fields = _fields({"scores": item.get("scores")} | own)
        trace = fields.get("id") or next(map(_trace_of, observations), None)
        said = {"input.value": fields.get("input"), "output.value": fields.get("output")}
        yield span_entry(fields | {"trace_id": trace}, (trace, WHOLE_TRACE, None), "chain", None, said)
        yield from (_observation(one, trace) for one in observations)
