"""What came of one call, as plain data that can cross a process boundary."""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import orjson

from giteval.execution.replies import (
    MAX_REPLY_BYTES,
    BadReplyError,
    read_amount,
    read_context,
    read_reply,
    read_usage,
    too_large,
)
from giteval.execution.session import Recording, Session, Step, recording_of
from giteval.execution.spans import add_spans
from giteval.records.base import Json
from giteval.records.runs import Failure
from giteval.runtime.failures import StepBudgetError, classify
from giteval.runtime.settle import fields_of


@dataclass
class Result:
    """`fields` are those of an attempt, and `trace` those of a trace. Neither is masked yet."""

    fields: dict[str, Json]
    trace: dict[str, Json] | None = None


class FailedCallError(Exception):
    """For an adapter that already knows whose fault it was."""

    def __init__(self, failure: Failure, *, infrastructure: bool) -> None:
        super().__init__(str(failure))
        self.failure = failure
        self.infrastructure = infrastructure


def answered(session: Session, value: object, latency: float | None) -> Result:
    try:
        fields = read_reply(value)
        if len(orjson.dumps(fields)) > MAX_REPLY_BYTES:
            raise too_large()
    except Exception as error:
        return failed(session, error, latency)
    if spans := (fields_of(value) or {}).get("spans"):
        recording_of(session).spans = [recording_of(session).settler.settle(spans)]
    return _with_trace(recording_of(session), {**fields, "outcome": "answered", "latency": latency}, "finished")


def failed(session: Session, error: BaseException, latency: float | None) -> Result:
    if isinstance(error, FailedCallError):
        infrastructure, failure = error.infrastructure, error.failure
    elif isinstance(error, BadReplyError):
        infrastructure, failure = False, Failure(type="BadReply", message=str(error))
    else:
        infrastructure, failure = classify(error)
    outcome = "infrastructure" if infrastructure else "agent_error"
    fields = {"outcome": outcome, "error": failure.model_dump(exclude_none=True), "latency": latency}
    stop_reason = "step_budget" if isinstance(error, StepBudgetError) else "error"
    return _with_trace(recording_of(session), fields, stop_reason)


def abandoned(session: Session, outcome: str, failure: Failure, latency: float | None) -> Result:
    """For a call that is still running when we stop waiting for it."""
    recording = recording_of(session)
    recording.has_gaps = True
    fields = {"outcome": outcome, "error": failure.model_dump(exclude_none=True), "latency": latency}
    return _with_trace(recording, fields, "timeout" if outcome == "infrastructure" else "interrupted")


def _with_trace(recording: Recording, fields: dict[str, Json], stop_reason: str) -> Result:
    if recording.spans:
        recording.has_gaps |= bool(recording.open_spans)
        try:
            fields = {"trace_id": add_spans(recording, list(recording.spans))} | fields
        except ValueError:
            recording.has_gaps = True
            fields["notes"] = [*fields.get("notes", ()), "The reply's `spans` are not OpenTelemetry spans as JSON."]
    live = list(recording.steps)
    if not live:
        return Result(fields)
    positions = {id(step): index for index, step in enumerate(live)}
    steps = [_step_fields(step, positions, recording) for step in live]
    whole = not (recording.settler.cut or recording.has_gaps or any(step.is_open for step in live))
    derived = {
        "trace_status": "complete" if whole else "partial",
        "trace_summary": dict(Counter(step.kind for step in live)),
        **_totals(steps),
    }
    tools = [step["name"] for step in steps if step["kind"] == "tool"]
    if tools or whole:
        derived["tools"] = tools
    searches = [step["output"] for step in steps if step["kind"] == "retrieval" and not step["error"]]
    with suppress(ValueError, TypeError):
        if searches:
            found = [read_context(item) for output in searches for item in output]
            # A chunk that a later search finds again keeps its first rank.
            unique = {orjson.dumps(context): context for context in found}
            derived["contexts"] = found if len(searches) == 1 else list(unique.values())
    trace = {"steps": steps, "stop_reason": recording.stop_reason or stop_reason, "cut": recording.settler.cut}
    return Result(derived | fields, trace)


def _step_fields(step: Step, positions: dict[int, int], recording: Recording) -> dict[str, Json]:
    settle = recording.settler.settle
    usage = cost = None
    with suppress(ValueError, TypeError):
        usage = read_usage(settle(step.usage)) if step.usage is not None else None
    with suppress(ValueError):
        cost = read_amount(step.cost) if step.cost is not None else None
    output = settle(step.output)
    if step.kind == "retrieval" and output is not None:
        with suppress(ValueError):
            output = [read_context(item) for item in (output if isinstance(output, list) else [output])]
    return {
        "kind": step.kind,
        "name": settle(step.name),
        "parent": positions.get(id(step.parent)),
        "start": None if step.began is None else round(step.began - recording.began, 6),
        "duration": None if step.duration is None else round(step.duration, 6),
        "input": settle(step.input),
        "output": output,
        "error": None if step.error is None else settle(str(step.error)),
        "usage": usage,
        "cost": cost,
        "details": settle(step.details) or None,
    }


def _totals(steps: list[dict[str, Json]]) -> dict[str, Json]:
    by_name: dict[str, dict[str, float]] = {}
    for step in steps:
        total = by_name.setdefault(step["name"], {"count": 0, "seconds": 0})
        total.update(count=total["count"] + 1, seconds=round(total["seconds"] + (step["duration"] or 0), 6))
    totals: dict[str, Json] = {"step_totals": by_name}
    if usages := [step["usage"] for step in steps if step["usage"]]:
        keys = [key for key in ("input_tokens", "output_tokens", "total_tokens") if all(key in u for u in usages)]
        totals["usage"] = {key: sum(usage[key] for usage in usages) for key in keys}
    costs = [step["cost"] for step in steps if step["cost"] is not None]
    # One model call without a price makes the whole cost unknown.
    if costs and all(step["cost"] is not None or step["error"] for step in steps if step["kind"] == "model"):
        totals["cost"] = math.fsum(costs)
    return totals
