"""Puts one turn's trace together from all who saw it, and says what it establishes."""

import math
from collections import Counter
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field

from giteval.execution.fields import AttemptFields
from giteval.execution.replies.reading import unknown_calls
from giteval.execution.session import MAX_STEPS, Recording, Step, Witness
from giteval.execution.traces.model_calls import counted_once
from giteval.execution.traces.span_formats import Span, read_spans
from giteval.execution.traces.spans import span_steps
from giteval.execution.traces.step_facts import fields_from_steps, jsonable_steps
from giteval.execution.traces.traced_calls import traced_calls
from giteval.execution.wire.reading import heard_steps
from giteval.records.base import Json
from giteval.records.runs import Failure

_NOT_SPANS = "The reply's `spans` are not OpenTelemetry spans as JSON."


@dataclass
class AssembledTrace:
    steps: list[dict[str, Json]]
    fields: AttemptFields
    # The tools that left steps of their own.
    traced: list[str]
    # Also where the trace has gaps, and `fields` only says that the calls are unknown.
    unconfirmed: list[dict[str, Json]] = field(default_factory=list)
    # How the last request to a model failed, if it did.
    last_failure: Failure | None = None


def _as_data(steps: list[Step], recording: Recording) -> list[Step]:
    """Copies, since the agent's threads may go on changing its steps."""
    copies = {id(step): copy(step) for step in steps}
    plain = recording.copier.copy
    for step in copies.values():
        step.parent = copies.get(id(step.parent))
        step.name, step.input, step.output = plain(str(step.name)), plain(step.input), plain(step.output)
        step.usage, step.details = plain(step.usage), plain(step.details) if isinstance(step.details, dict) else {}
        step.error = None if step.error is None else plain(str(step.error))
    return list(copies.values())


def assemble(recording: Recording, read: Callable[[Json], list[Span]] = read_spans) -> AssembledTrace:
    """`read` gives the spans in what the recording holds."""
    fields: AttemptFields = {}
    steps = list(recording.steps)
    if not (steps or recording.spans or recording.heard or recording.open_asks):
        return AssembledTrace([], unknown_calls([]) if recording.has_gaps and recording.turn else {}, [])
    if recording.spans:
        recording.has_gaps |= bool(recording.open_spans)
        try:
            spans = read(list(recording.spans))
            steps += span_steps(spans, recording)
            fields["trace_id"] = next((span.trace for span in spans if span.trace), None)
        except ValueError:
            recording.note_gap(_NOT_SPANS)
    heard = list(heard_steps(recording, steps))
    steps = counted_once(_as_data(steps + heard, recording))
    if heard or recording.spans:
        steps.sort(key=lambda step: math.inf if step.began is None else step.began)
    unseen = (
        step.input is None for step in steps if step.witness is Witness.SPANS and step.kind in ("model", "retrieval")
    )
    recording.has_gaps |= any(unseen) or any(step.is_open for step in steps)
    calls = traced_calls(steps, recording)
    recording.copier.cut |= len(calls.steps) > MAX_STEPS
    stored = jsonable_steps(calls.steps[:MAX_STEPS], recording)
    is_whole = not (recording.has_gaps or recording.copier.cut)
    names = [step["name"] for step in stored if step["kind"] == "tool"]
    if stored:
        fields |= fields_from_steps(stored)
        fields["trace_status"] = "complete" if is_whole else "partial"
        fields["trace_summary"] = dict(Counter(step["kind"] for step in stored))
    if is_whole and stored and calls.is_witnessed:
        fields |= {"tools": names, "tool_calls": calls.made}
        fields |= {"unconfirmed_calls": calls.unconfirmed} if calls.unconfirmed else {}
    elif names or calls.unconfirmed or (recording.turn and not is_whole):
        fields |= unknown_calls(names)
    if recording.has_unseen_calls:
        fields.pop("cost", None)
    if any(step.witness is Witness.WIRE and step.kind == "model" and not (step.usage or step.error) for step in steps):
        fields.pop("usage", None)
    traced = [step.name for step in steps if step.kind == "tool"]
    return AssembledTrace(stored, fields, traced, calls.unconfirmed, heard[-1].failure if heard else None)
