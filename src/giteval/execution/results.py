"""What came of one call, as plain data that can cross a process boundary."""

from dataclasses import dataclass, field

import orjson

from giteval.execution.fields import AttemptFields, TraceFields
from giteval.execution.replay.player import Tape
from giteval.execution.replies.framework_results import read_framework_result
from giteval.execution.replies.reading import (
    MAX_REPLY_BYTES,
    BadReplyError,
    read_reply,
    too_large,
)
from giteval.execution.replies.thinking import with_thinking_apart
from giteval.execution.session import Recording, Session, recording_of
from giteval.execution.traces.assembly import assemble
from giteval.execution.traces.witnesses import best_account
from giteval.records.runs import VALID_OUTCOMES, AttemptOutcome, Failure
from giteval.runtime.jsonable import fields_of
from giteval.runtime.llm.failures import StepBudgetError, classify, is_outage
from giteval.runtime.usercode.footprint import Footprint

# Not the answer, the calls or the metadata, which checks compare as they are.
_MAY_REPEAT_INPUT = ("error", "notes")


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
    tape: Tape = field(default_factory=Tape, repr=False)

    def take_rest_of(self, recording: Recording) -> None:
        """What is known only of the whole attempt."""
        self.user_cost, self.user_tokens = recording.user_cost, recording.user_tokens
        self.tape = recording.player.ended()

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
        reply = read_framework_result(value, recording) or read_reply(
            value, recording.task.input, in_conversation=recording.turn is not None
        )
        fields = with_thinking_apart(reply) if recording.config.drop_thinking else reply
        # The calls repeat what `metadata` holds.
        if len(orjson.dumps({**fields, "tool_calls": None})) > MAX_REPLY_BYTES:
            raise too_large()
    except Exception as error:
        return failed(session, error, latency)
    if spans := (fields_of(value) or {}).get("spans"):
        recording.spans = [recording.copier.copy(spans)]
    return _with_trace(
        recording, {**fields, "outcome": "answered", "latency": latency, **recording.observed}, "finished"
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
    """For an attempt whose fixture, model or service failed. What it cost still counts."""
    result.fields.pop("answer", None)
    result.fields.update({"outcome": "infrastructure", "error": failure.model_dump(exclude_none=True)})
    return result


def abandoned(session: Session, outcome: AttemptOutcome, failure: Failure, latency: float | None) -> CallResult:
    """For a call that is still running when we stop waiting for it."""
    recording = recording_of(session)
    recording.has_gaps = True
    fields: AttemptFields = {"outcome": outcome, "error": failure.model_dump(exclude_none=True), "latency": latency}
    return _with_trace(recording, fields, "timeout" if outcome == "infrastructure" else "interrupted")


def _is_the_models_fault(failure: Failure, fields: AttemptFields) -> bool:
    """For the last request that was heard. In this process, an error under its own status comes as an exception."""
    if fields["outcome"] not in VALID_OUTCOMES or not is_outage(failure):
        return False
    # Clients make anything of an error inside a stream, or nothing. A program can only exit.
    return failure.type == "ErrorEvent" or fields.get("error", {}).get("type") == "CommandFailed"


def _with_trace(recording: Recording, fields: AttemptFields, stop_reason: str) -> CallResult:
    found = assemble(recording)
    result = CallResult(best_account(fields, found, recording))
    if attachments := recording.task.attachments:
        # The store has their bytes once.
        found.steps = attachments.labelled(found.steps)
        result.fields.update(
            attachments.labelled({key: v for key, v in result.fields.items() if key in _MAY_REPEAT_INPUT})
        )
    outage = found.last_failure if found.last_failure and _is_the_models_fault(found.last_failure, fields) else None
    if not outage and fields["outcome"] in VALID_OUTCOMES:
        outage = recording.player.outage()
    if outage:
        as_infrastructure_failure(result, outage)
        stop_reason = "error"
    if not found.steps:
        return result
    last_model = next((step for step in reversed(found.steps) if step["kind"] == "model"), {})
    if result.fields["outcome"] == "answered" and (cause := (last_model.get("details") or {}).get("refusal")):
        result.fields["metadata"] = {"refusal": cause, **fields.get("metadata", {})}
        result.add_note(f"The model refused ({cause}), and that is scored as its answer.")
    stop_reason = recording.stop_reason or stop_reason
    result.trace = {"steps": found.steps, "stop_reason": stop_reason, "cut": recording.copier.cut}
    return result
