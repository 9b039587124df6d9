"""Masks what an agent said and did. giteval's own field names and words are left as they are."""

from collections.abc import Collection, Mapping
from typing import cast

from giteval.execution.fields import AttemptFields, TraceFields
from giteval.records.base import Json
from giteval.runtime.masking.secrets import Masker

# Fields that hold only giteval's own words, numbers or hashes.
_MEASURED = {"latency", "first_token", "usage", "cost"}
_OWN_IN_ATTEMPT = {"outcome", *_MEASURED, "trace", "trace_status", "trace_optional", "trace_summary"}
_OWN_IN_STEP = {"kind", "parent", "start", "duration", "usage", "cost"}
_TIMED_OUT = "A `redact` pattern took too long on a text, so all of that text is masked. Simplify the pattern."


def masked_fields(masker: Masker, fields: AttemptFields) -> AttemptFields:
    """A copy, fit to be stored."""
    timeouts_before = masker.timeouts
    masked = {name: _masked_field(masker, name, value) for name, value in fields.items()}
    if masker.timeouts > timeouts_before:
        masked["notes"] = [*masked.get("notes", ()), _TIMED_OUT]
    return cast(AttemptFields, masked)


def masked_trace(masker: Masker, trace: TraceFields) -> TraceFields:
    """A copy, fit to be stored."""
    return {**trace, "steps": [_masked_step(masker, step) for step in trace["steps"]]}


def _masked_field(masker: Masker, name: str, value: Json) -> Json:
    if value is None or name in _OWN_IN_ATTEMPT:
        return value
    if name in ("error", "world"):
        return _masked_values(masker, value)
    if name in ("contexts", "tool_calls", "unconfirmed_calls"):
        return [_masked_values(masker, item) for item in value]
    if name == "turns":
        return [{key: _masked_field(masker, key, item) for key, item in turn.items()} for turn in value]
    if name in ("timings", "counters", "step_totals"):
        # The agent chooses the names. The values are measurements, whatever they are called.
        return {masker.text(key): amount for key, amount in value.items()}
    return masker.json(value)


def _masked_step(masker: Masker, step: Mapping[str, Json]) -> dict[str, Json]:
    output = step.get("output")
    if step["kind"] == "retrieval" and isinstance(output, list) and all(map(_is_context, output)):
        contexts = [_masked_values(masker, context) for context in output]
        return _masked_values(masker, step, {*_OWN_IN_STEP, "output"}) | {"output": contexts}
    return _masked_values(masker, step, _OWN_IN_STEP)


def _is_context(item: Json) -> bool:
    return isinstance(item, dict) and item.keys() <= {"text", "source", "block"}


def _masked_values(masker: Masker, fields: Mapping[str, Json], own: Collection[str] = ()) -> dict[str, Json]:
    return {name: value if name in own else masker.json(value) for name, value in fields.items()}
