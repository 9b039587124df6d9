"""LangSmith's runs, as its client, its command line and its bulk export give them."""

from collections.abc import Iterator

from giteval.engine.production.exports.entries import Entry, decoded, span_entry
from giteval.records.base import Json
from giteval.runtime.json_paths import first_given, items_of, value_at

NAME = "LangSmith"
_KINDS = {"parser": "prompt"}


def recognises(item: dict[str, Json]) -> bool:
    return "run_type" in item and bool(item.keys() & {"trace_id", "dotted_order", "parent_run_id", "child_runs"})


def _sole(value: Json, *keys: str) -> Json:
    """LangChain gives a name to what has none."""
    is_wrapped = isinstance(value, dict) and len(value) == 1 and not value.keys().isdisjoint(keys)
    return decoded(first_given(value, *keys)) if is_wrapped else value


def entries(item: dict[str, Json], trace: Json = None, parent: Json = None) -> Iterator[Entry]:
    # Here `session_id` is the project's, and no conversation's.
    fields = {
        key: decoded(value) for key, value in item.items() if value != "" and key not in ("session_id", "serialized")
    }
    children = items_of(fields.pop("child_runs", None))
    stats = fields.pop("feedback_stats", None) or {}
    fields["feedback"] = {name: [one.get("avg"), *(one.get("values") or ())] for name, one in stats.items()}
    own = first_given(fields, "id", "run_id")
    parent = fields.get("parent_run_id") or value_at(fields, ["parent_run_ids", "-1"]) or parent
    trace = trace or fields.get("trace_id") or own
    kind = _KINDS.get(fields["run_type"], fields["run_type"])
    given, said = fields.get("inputs") or None, fields.get("outputs") or None
    if kind == "tool" and isinstance(arguments := _sole(given, "input"), dict):
        given = arguments
    counts = fields.get("token_usage") or fields
    # A chain's figures are the sums of its models'.
    spent = {
        "llm.model_name": value_at(fields, ["extra", "metadata", "ls_model_name"]),
        "llm.token_count.prompt": int(counts.get("prompt_tokens") or 0) or None,
        "llm.token_count.completion": int(counts.get("completion_tokens") or 0) or None,
        "llm.cost.total": (fields.get("costs") or fields).get("total_cost") or None,
    }
    attributes = {"input.value": given, "output.value": _sole(said, "output", "documents")}
    yield span_entry(
        fields, (trace, own, parent), kind, fields.get("error"), attributes | (spent if kind == "llm" else {})
    )
    for child in children:
        yield from entries(child, trace, own)
