"""Turns a result into the records that are stored: masked first, then cut to size."""

from collections.abc import Callable
from dataclasses import dataclass

import orjson

from giteval.execution.masking import masked_fields, masked_trace
from giteval.execution.replay.marking import SourceAttempt, marks_of
from giteval.execution.replay.taping import taped
from giteval.execution.results import CallResult
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.records.encoding.formats import hash_record
from giteval.records.replay.marks import Obstacle
from giteval.records.replay.traffic import Traffic
from giteval.records.runs import VALID_OUTCOMES, Attempt, Failure, LiveAttempt, Trace
from giteval.records.settings import Policy
from giteval.runtime.masking.secrets import Masker

MAX_TRACE_BYTES = 16 * 2**20
MAX_ERROR_CHARACTERS = 8000
_CUT_VALUE_CHARACTERS = 400

LOST = Failure(type="OutcomeUnknown", message="giteval stopped while this call was in flight")


@dataclass(frozen=True)
class Call:
    """What the journal knows of a call before it is sent."""

    case: str
    slot: int
    replaces: str | None
    session_id: str
    started_at: str


def lost_attempt(run: str, call: Call) -> Attempt:
    return Attempt(run=run, outcome="outcome_unknown", error=LOST, **vars(call))


@dataclass(frozen=True)
class AttemptRecords:
    attempt: Attempt
    trace: Trace | None = None
    traffic: Traffic | None = None


@dataclass(frozen=True)
class RecordMaker:
    run: str
    masker: Masker
    policy: Policy
    keeps_traffic: bool = True
    # Gives the collection's name for a path, or the path itself.
    name_document: Callable[[str], str] = str

    def records(self, call: Call, result: CallResult, source: SourceAttempt | Obstacle | None = None) -> AttemptRecords:
        """`source` is given in a run that replays."""
        masker = self.masker
        reported = [
            *(one.get("source") for one in result.fields.get("contexts", ())),
            *result.fields.get("citations", ()),
        ]
        if names := {path: own for path in reported if path and (own := self.name_document(path)) != path}:
            result.fields["source_names"] = names
        fields = dict[str, Json](masked_fields(masker, result.fields))
        masked = [name for name, value in result.fields.items() if value != fields[name]]
        if error := fields.get("error"):
            error["message"] = error["message"][:MAX_ERROR_CHARACTERS]
        trace = Trace(**_within_limit(dict(masked_trace(masker, result.trace)))) if result.trace else None
        if trace:
            fields["trace"] = hash_record(trace)
            fields["trace_optional"] = self.policy.keep_traces == "failures" or None
            if trace.cut:
                fields["trace_status"] = "partial"
        traffic = None
        if fields["outcome"] in VALID_OUTCOMES and (result.tape.calls or result.tape.lacks_calls):
            made = taped(result.tape, masker, call.started_at) if self.keeps_traffic else "not_kept"
            traffic = made if isinstance(made, Traffic) else None
            fields |= {"traffic": hash_record(traffic)} if traffic else {"unrecorded": made}
        attempt = Attempt(run=self.run, **vars(call), **fields)
        if masked:
            real = {name: value for name, value in result.fields.items() if name in masked}
            unmasked = Attempt(run=self.run, **vars(call), **(fields | real))
            attempt = LiveAttempt(run=self.run, masked=sorted(masked), unmasked=unmasked, **vars(call), **fields)
        if source:
            attempt = _marked(attempt, marks_of(attempt, trace, result.tape, source, masker))
        return AttemptRecords(attempt, trace, traffic)


def _marked(attempt: Attempt, marks: dict[str, Json]) -> Attempt:
    """A replayed attempt has no times of its own."""
    if isinstance(attempt, LiveAttempt):
        marks = marks | {"unmasked": _marked(attempt.unmasked, marks)}
    if "replayed" in marks:
        turns = attempt.turns and [turn.model_copy(update={"latency": None}) for turn in attempt.turns]
        marks = marks | {"turns": turns, **dict.fromkeys(("latency", "first_token", "timings"))}
    return attempt.model_copy(update=marks)


def _within_limit(trace: dict[str, Json]) -> dict[str, Json]:
    """Steps that no longer fit keep their place and the start of their values."""
    room = MAX_TRACE_BYTES
    for step in trace["steps"]:
        size = len(orjson.dumps(step))
        if size <= room:
            room -= size
            continue
        trace["cut"] = True
        step["details"] = None
        for key in ("input", "output", "error"):
            if step[key] is not None and len(text := as_text(step[key])) > _CUT_VALUE_CHARACTERS:
                step[key] = f"{text[:_CUT_VALUE_CHARACTERS]} [cut]"
    return trace
