"""What came of one call, as plain data that can cross a process boundary."""

from collections import Counter
from dataclasses import dataclass, field

import orjson

from giteval.execution.fields import AttemptFields, TraceFields
from giteval.execution.replies.reading import (
    MAX_REPLY_BYTES,
    BadReplyError,
    read_reply,
    too_large,
)
from giteval.execution.replies.thinking import with_thinking_handled
from giteval.execution.session import Recording, Session, recording_of
from giteval.execution.traces.spans import add_spans
from giteval.execution.traces.step_facts import fields_from_steps, is_complete, jsonable_steps
from giteval.execution.traces.traced_calls import calls_asked
from giteval.records.runs import AttemptOutcome, Failure
from giteval.runtime.jsonable import fields_of
from giteval.runtime.llm.failures import StepBudgetError, classify
from giteval.runtime.usercode.footprint import Footprint


@dataclass
class CallResult:
    fields: AttemptFields
    trace: TraceFields | None = None
    # What the agent touched, where it ran in another process.
    footprint: Footprint | None = None
    # The keys of a Ray worker that the result spells out. The driver may never have seen them.
    secrets: dict[str, bool] = field(default_factory=dict, repr=False)
    # What a simulated user spent.
    user_cost: float = 0
    user_tokens: int = 0

    def add_note(self, note: str) -> None:
        self.fields["notes"] = [*self.fields.get("notes", ()), note]


class FailedCallError(Exception):
    """Raised by an adapter that already knows whether the agent or the infrastructure failed."""

    def __init__(self, failure: Failure, *, infrastructure: bool) -> None:
        super().__init__(str(failure))
        self.failure = failure
        self.infrastructure = infrastructure


def answered(session: Session, value: object, latency: float | None) -> CallResult:
    recording = recording_of(session)
    try:
        reply = read_reply(value, recording.task.input, in_conversation=recording.turn is not None)
        fields = with_thinking_handled(reply, drop=recording.config.drop_thinking)
        # The calls repeat what `metadata` holds.
        if len(orjson.dumps({**fields, "tool_calls": None})) > MAX_REPLY_BYTES:
            raise too_large()
    except Exception as error:
        return failed(session, error, latency)
    if spans := (fields_of(value) or {}).get("spans"):
        recording.spans = [recording.copier.copy(spans)]
    return _with_trace(
        recording, {**fields, **recording.observed, "outcome": "answered", "latency": latency}, "finished"
    )


def failed(session: Session, error: BaseException, latency: float | None) -> CallResult:
    if isinstance(error, FailedCallError):
        infrastructure = error.infrastructure
        failure = error.failure
    elif isinstance(error, BadReplyError):
        infrastructure = False
        failure = Failure(type="BadReply", message=str(error))
    else:
        infrastructure, failure = classify(error)
    outcome: AttemptOutcome = "infrastructure" if infrastructure else "agent_error"
    fields: AttemptFields = {"outcome": outcome, "error": failure.model_dump(exclude_none=True), "latency": latency}
    stop_reason = "step_budget" if isinstance(error, StepBudgetError) else "error"
    return _with_trace(recording_of(session), fields, stop_reason)


def as_infrastructure_failure(result: CallResult, failure: Failure) -> CallResult:
    """Turns an attempt into an infrastructure failure, because its fixture failed. What it cost still counts."""
    result.fields.pop("answer", None)
    result.fields.update({"outcome": "infrastructure", "error": failure.model_dump(exclude_none=True)})
    return result


def abandoned(session: Session, outcome: AttemptOutcome, failure: Failure, latency: float | None) -> CallResult:
    """For a call that is still running when we stop waiting for it."""
    recording = recording_of(session)
    recording.has_gaps = True
    fields: AttemptFields = {"outcome": outcome, "error": failure.model_dump(exclude_none=True), "latency": latency}
    return _with_trace(recording, fields, "timeout" if outcome == "infrastructure" else "interrupted")


def _with_trace(recording: Recording, fields: AttemptFields, stop_reason: str) -> CallResult:
    if recording.spans:
        recording.has_gaps |= bool(recording.open_spans)
        try:
            fields = {"trace_id": add_spans(recording, list(recording.spans)), **fields}
        except ValueError:
            recording.has_gaps = True
            fields["notes"] = [*fields.get("notes", ()), "The reply's `spans` are not OpenTelemetry spans as JSON."]
    whole = is_complete(recording)
    steps = jsonable_steps(recording)
    if not steps:
        return CallResult(_merged(fields, {}))
    whole = whole and not recording.copier.cut
    derived: AttemptFields = {
        "trace_status": "complete" if whole else "partial",
        "trace_summary": dict(Counter(step["kind"] for step in steps)),
        **fields_from_steps(steps, whole=whole),
    }
    if recording.spans and not derived.get("tools") and any(map(calls_asked, steps)):
        # Only the model's client is instrumented, so nothing says which of the calls were made.
        derived.pop("tool_calls", None)
    last_model = next((step for step in reversed(steps) if step["kind"] == "model"), {})
    details = last_model.get("details")
    if fields["outcome"] == "answered" and isinstance(details, dict) and (cause := details.get("refusal")):
        fields["metadata"] = {"refusal": cause, **fields.get("metadata", {})}
        fields["notes"] = [*fields.get("notes", ()), f"The model refused ({cause}), and that is scored as its answer."]
    trace: TraceFields = {
        "steps": steps,
        "stop_reason": recording.stop_reason or stop_reason,
        "cut": recording.copier.cut,
    }
    return CallResult(_merged(fields, derived), trace)


def _merged(reported: AttemptFields, traced: AttemptFields) -> AttemptFields:
    """What the agent reported wins, unless it gave only the names of calls that the trace has in full."""
    fields = traced | reported
    calls = reported.get("tool_calls")
    if calls is None:
        return fields
    names = [call["name"] for call in calls]
    seen = traced.get("tools", [])
    only_names = all(call.keys() == {"name"} for call in calls)
    if seen and only_names and not Counter(names) - Counter(seen):
        del fields["tool_calls"]
        return traced | fields
    return {**fields, "tools": reported.get("tools", names)}
