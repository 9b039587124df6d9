"""Reads a request that was heard, and its reply, into one step."""

from collections.abc import Iterator

from giteval.execution.protocols.base import ModelProtocol
from giteval.execution.protocols.events import MISSHAPEN, EventReader, is_failure
from giteval.execution.session import Recording, Step, Witness
from giteval.execution.wire.asking import UnreadRequestError, model_request, prompt_of
from giteval.execution.wire.framing import events_of
from giteval.execution.wire.heard import MAX_HEARD_BYTES, HeardCall
from giteval.execution.wire.outages import failure_of
from giteval.records.encoding.codec import as_text
from giteval.records.runs import Failure
from giteval.runtime.json_paths import json_in
from giteval.runtime.llm.prices import provider_at
from giteval.runtime.llm.usage import tokens_in
from giteval.runtime.messages.chat import ChatMessage
from giteval.runtime.messages.transcripts import calls_unknown, names_in, plain_reply, transcript_of

_SETTINGS = (
    *("temperature", "top_p", "topP", "seed", "reasoning_effort"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens"),
)
_NO_TOKENS = (
    "A model's reply did not count its tokens, so the attempt's tokens and cost are unknown. "
    'In a stream of Chat Completions, ask for them with `stream_options: {"include_usage": true}`.'
)


def _read_reply(call: HeardCall, protocol: ModelProtocol) -> EventReader:
    reader = EventReader(protocol)
    framing, events = events_of(call)
    for name, text in events:
        value = json_in(text)
        if framing == "plain" and isinstance(value, dict) and not is_failure([], value):
            protocol.take(value)
        else:
            reader.add(name, text, value)
    return reader


def _fill(step: Step, protocol: ModelProtocol, messages: list[ChatMessage]) -> None:
    step.output, step.usage, step.reply_id = plain_reply(messages), protocol.usage, protocol.id
    reasoning = "\n".join(filter(None, (message.reasoning for message in messages)))
    if protocol.model and protocol.model != step.name:
        step.details |= {"model": as_text(protocol.model), "requested_model": step.name}
    about = {"finish_reason": protocol.finish_reason, "refusal": protocol.refusal, "reasoning": reasoning}
    step.details |= {key: value for key, value in about.items() if value}


def _take_reply(step: Step, call: HeardCall, protocol: ModelProtocol, recording: Recording) -> None:
    if call.status and call.status >= 400:
        _fail(step, failure_of(call, as_text(step.input)))
        return
    try:
        reader = _read_reply(call, protocol)
        messages = protocol.messages()
    except MISSHAPEN:
        step.usage = protocol.usage
        recording.note_gap(calls_unknown(["an unusual shape"], f"A reply of {step.name} has"))
        return
    _fill(step, protocol, messages)
    call.models = (step.name, step.details["model"])
    # A client stops reading at the stream's last event, and a server may stop before it.
    call.is_whole = reader.has_ended
    if unread := reader.unread + transcript_of(messages).unread:
        recording.note_gap(calls_unknown(unread, "A model's reply holds"))
    if reader.error:
        step.failure = failure = reader.error.as_failure(as_text(step.input))
        call.failure = failure.type
        step.error = f"status {failure.status} in the stream: {failure.message}"
    elif call.is_too_large:
        step.usage = None
        recording.note_gap(f"A model's reply is over {MAX_HEARD_BYTES // 2**20} MiB, so its end was not read.")
    elif reader.has_ended:
        call.failure = None
        recording.notes += [] if tokens_in(step.usage) else [_NO_TOKENS]
    elif call.failure:
        _fail(step, Failure(type=call.failure, message="the connection to the model failed"))
    else:
        # A stream may open with a count, which is not yet the reply's.
        step.usage = None
        recording.note_gap("A model's reply was not read to its end, so the trace is partial.")


def _fail(step: Step, failure: Failure) -> None:
    step.error, step.failure = str(failure), failure


def _tells_of(step: Step, call: HeardCall) -> bool:
    if step.kind != "model" or step.began is None or step.duration is None:
        return False
    return step.began <= call.began <= step.began + step.duration and (step.output, step.error) != (None, None)


def _unread(call: HeardCall, note: str, recording: Recording, others: list[Step]) -> Step:
    recording.note_gap(note)
    # A step that the agent recorded without timing it may well be of this call, and have its cost.
    recording.has_unseen_calls |= not any(step.kind == "model" and step.duration is None for step in others)
    return Step("note", "unread call", output=note, parent=call.parent, began=call.began, witness=Witness.WIRE)


def heard_steps(recording: Recording, others: list[Step]) -> Iterator[Step]:
    """A request that is not understood leaves no gap where one of the `others` tells of it, as LangChain's do."""
    for call in list(recording.heard):
        try:
            found = None if call.status in range(300, 400) else model_request(call.path, json_in(call.body or ""))
        except UnreadRequestError as error:
            if not any(_tells_of(step, call) for step in others):
                yield _unread(call, calls_unknown([str(error)], "The agent sent a model"), recording, others)
            continue
        if found is None:
            continue
        protocol, request, model = found
        settings = request.settings if isinstance(request.settings, dict) else {}
        step = Step("model", model, parent=call.parent, began=call.began, witness=Witness.WIRE)
        try:
            step.input = prompt_of(request)
        except MISSHAPEN:
            recording.note_gap(calls_unknown(["an unusual shape"], f"A request to {model} has"))
        step.duration = None if call.ended is None else call.ended - call.began
        step.provider = provider_at(call.host)
        step.details = {"model": model} | {key: settings[key] for key in _SETTINGS if settings.get(key) is not None}
        if tools := names_in(request.tools):
            step.details["tools"] = tools
        step.details |= {"replayed": True} if call.canned else {}
        recording.models_asked.add(model)
        _take_reply(step, call, protocol, recording)
        yield step
