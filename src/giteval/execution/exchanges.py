"""Makes one attempt, with one trace, of the turns of a conversation."""

import math
from collections.abc import Iterable, Mapping
from typing import cast

from giteval.execution.fields import AttemptFields, TraceFields
from giteval.execution.replies.reading import unknown_calls
from giteval.execution.results import CallResult
from giteval.execution.session import MAX_STEPS, Recording
from giteval.execution.traces.step_facts import distinct, total_usage
from giteval.records.base import Json
from giteval.records.definitions import Turn
from giteval.records.runs import ANY_CALL, Exchange

_Fields = dict[str, Json]
_OF_THE_LAST = ("outcome", "error", "answer", "interrupts")


def _summed(amounts: Iterable[Mapping[str, Json]]) -> _Fields:
    totals: _Fields = {}
    for amount in amounts:
        for key, value in amount.items():
            is_nested = isinstance(value, dict)
            totals[key] = _summed([totals.get(key, {}), value]) if is_nested else round(totals.get(key, 0) + value, 6)
    return totals


_JOINS: dict[str, Json] = {
    **dict.fromkeys(("contexts", "citations", "entities", "notes", "models"), distinct),
    **dict.fromkeys(("timings", "counters", "trace_summary", "step_totals"), _summed),
    **dict.fromkeys(("tools", "tool_calls"), lambda lists: [item for items in lists for item in items]),
    **dict.fromkeys(("first_token", "trace_id"), lambda values: values[0]),
    "fused_context": "\n\n".join,
    "usage": total_usage,
    "cost": math.fsum,
    "latency": lambda seconds: round(math.fsum(seconds), 6),
    "metadata": lambda mappings: {key: value for mapping in mappings for key, value in mapping.items()},
    "trace_status": lambda statuses: "partial" if "partial" in statuses else "complete",
}


def _combine_calls(answered: list[_Fields], whole: _Fields) -> None:
    """If other turns report calls, a turn that reports none made none, unless its trace is incomplete."""
    is_unknown = False
    for turn in answered if whole.keys() & {"tools", "tool_calls"} else ():
        if not turn.keys() & {"trace_status", "tools", "tool_calls", "unconfirmed_calls"}:
            turn |= {"tools": [], "tool_calls": []}
        is_unknown |= "tools" not in turn
        if "tool_calls" not in turn:
            whole.pop("tool_calls", None)
    # A turn repeats those of earlier turns that are still in doubt.
    if answered and answered[-1].get("unconfirmed_calls"):
        whole["unconfirmed_calls"] = answered[-1]["unconfirmed_calls"]
    if is_unknown or any({"name": ANY_CALL} in turn.get("unconfirmed_calls", ()) for turn in answered):
        whole |= unknown_calls(whole.pop("tools", []))


def _has_spent(turn: _Fields) -> bool:
    return bool(turn.get("usage") or turn.get("trace_summary", {}).get("model"))


def _trace(traces: list[TraceFields], last: TraceFields | None, outcome: str) -> TraceFields:
    steps: list[_Fields] = []
    for trace in traces:
        offset = len(steps)
        steps += [s if s["parent"] is None else s | {"parent": s["parent"] + offset} for s in trace["steps"]]
    # A span may come before its parent.
    kept = [step | {"parent": None} if (step["parent"] or 0) >= MAX_STEPS else step for step in steps[:MAX_STEPS]]
    ending = {"answered": "finished", "outcome_unknown": "interrupted"}.get(outcome, "error")
    return {
        "steps": kept,
        "stop_reason": last["stop_reason"] if last else ending,
        "cut": len(steps) > MAX_STEPS or any(trace["cut"] for trace in traces),
    }


def _exchange(turn: Turn, fields: _Fields) -> _Fields:
    known = {key: fields[key] for key in Exchange.model_fields if fields.get(key) is not None}
    return turn.model_dump(exclude_none=True) | known


def join_turns(recording: Recording, ending: CallResult | None) -> CallResult:
    """`ending` is the failure that cut the conversation short, in a turn or between two."""
    played = list(recording.played)
    turns = [turn for turn, _, _ in played]
    parts = [_Fields(fields) for _, fields, _ in played]
    traces = [trace for _, _, trace in played]
    if ending:
        turns += filter(None, [recording.turn])
        parts.append(_Fields(ending.fields))
        traces.append(ending.trace)
    whole = {key: parts[-1][key] for key in _OF_THE_LAST if key in parts[-1]}
    for key, join in _JOINS.items():
        if values := [part[key] for part in parts if part.get(key) is not None]:
            whole[key] = join(values)
    _combine_calls(parts[: len(played)], whole)
    spending = [turn for turn in parts[: len(played)] if recording.has_unseen_calls or _has_spent(turn)]
    for amount in ("cost", "usage"):
        if any(turn.get(amount) is None for turn in spending):
            whole.pop(amount, None)
    whole["turns"] = [_exchange(turn, part) for turn, part in zip(turns, parts, strict=False)]
    trace = _trace(list(filter(None, traces)), traces[-1], whole["outcome"]) if any(traces) else None
    return CallResult(cast(AttemptFields, whole), trace)
