"""Reads a request that was heard, and its reply, into one step."""

import base64
import re
from collections.abc import Iterator
from importlib import import_module
from urllib.parse import unquote

from giteval.execution.protocols.base import ModelProtocol, ModelRequest
from giteval.execution.protocols.events import MISSHAPEN, MODEL_PROTOCOLS, EventReader, is_failure
from giteval.execution.session import Recording, Step, Witness
from giteval.execution.wire.heard import MAX_HEARD_BYTES, HeardCall
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.records.runs import Failure
from giteval.runtime.json_paths import items_of, json_in
from giteval.runtime.llm.failures import MAX_SAID, http_failure
from giteval.runtime.llm.prices import provider_at
from giteval.runtime.llm.usage import tokens_in
from giteval.runtime.messages.chat import ChatMessage, read_message
from giteval.runtime.messages.transcripts import calls_unknown, names_in, plain_messages, plain_reply, transcript_of

# Other ways to ask a model: the older completions, Ollama's, Cohere's, Gemini's interactions and OpenAI's assistants.
_UNREAD_PATH = r"/completions/?$|/api/(?:chat|generate)$|/v\d/chat$|/interactions$|/threads(?:/[^/]+)?/runs$"
_PATHS = re.compile("|".join([_UNREAD_PATH, *(p.path.pattern.replace("?P<model>", "") for p in MODEL_PROTOCOLS)]))
_SURELY_A_MODELS = re.compile(r"/chat/completions|enerateContent|/converse")
# Other services use these too, so they count only where the body cannot be read.
_LIKELY_A_MODELS = re.compile(r"/v1/(?:messages|responses)/?$")
_SETTINGS = (
    *("temperature", "top_p", "topP", "seed", "reasoning_effort"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens"),
)
_NO_TOKENS = (
    "A model's reply did not count its tokens, so the attempt's tokens and cost are unknown. "
    'In a stream of Chat Completions, ask for them with `stream_options: {"include_usage": true}`.'
)


class UnreadRequestError(Exception):
    """It is a request to a model, in a form that no protocol here reads."""


def may_ask_a_model(method: str, path: str) -> bool:
    """By the address alone, which is all that is looked at while the agent waits."""
    return method.upper() == "POST" and bool(_PATHS.search(unquote(path)))


def _request(call: HeardCall) -> tuple[ModelProtocol, ModelRequest, str] | None:
    """Its protocol, what it asks, and of which model. None for other traffic."""
    path = unquote(call.path)
    body = parsed if isinstance(parsed := json_in(call.body or ""), dict) else {}
    for protocol in MODEL_PROTOCOLS if body else ():
        if (found := protocol.path.search(path)) and (request := protocol.request(body)):
            return protocol(), request, as_text(request.model or found.groupdict().get("model") or "model")
    keys = body.keys()
    has_prompt = keys & {"messages", "prompt", "input"} and ("model" in keys or "/model" in path)
    if (
        has_prompt
        or "assistant_id" in keys
        or _SURELY_A_MODELS.search(path)
        or (not body and _LIKELY_A_MODELS.search(path))
    ):
        raise UnreadRequestError(f"a request to `…/{path.rpartition('/')[2][:60]}`")
    return None


def asks_a_model(call: HeardCall) -> bool:
    try:
        return _request(call) is not None
    except UnreadRequestError:
        return True


def _server_sent(data: bytes) -> Iterator[tuple[str, str]]:
    import httpx
    from httpx_sse import EventSource

    response = httpx.Response(200, headers={"content-type": "text/event-stream"}, content=data + b"\n\n")
    return ((event.event, event.data) for event in EventSource(response).iter_sse())


def _from_aws(data: bytes) -> Iterator[tuple[str, str]]:
    """Every client that is sent this framing has botocore to read it with."""
    framing = import_module("botocore.eventstream")
    frames = framing.EventStreamBuffer()
    # In parts, since it copies what is left after each frame.
    for at in range(0, len(data), 2**14):
        frames.add_data(data[at : at + 2**14])
        try:
            for frame in frames:
                name, text = frame.headers.get(":event-type", ""), frame.payload.decode()
                if failed := frame.headers.get(":exception-type") or frame.headers.get(":error-code"):
                    text = as_text({"error": {"type": failed, "message": text}})
                yield name, base64.b64decode(json_in(text)["bytes"]).decode() if name == "chunk" else text
        except framing.ParserError as error:
            raise ValueError(str(error)) from None


def _read_reply(call: HeardCall, protocol: ModelProtocol) -> EventReader:
    reader = EventReader(protocol)
    data = bytes(call.received)
    if "amazon.eventstream" in call.headers.get("content-type", ""):
        events = _from_aws(data)
    elif (whole := json_in(data)) is None:
        events = _server_sent(data)
    elif isinstance(whole, dict) and not is_failure([], whole):
        protocol.take(whole)
        return reader
    else:
        # Unless it is asked for events, Gemini streams one JSON list.
        events = (("", as_text(item)) for item in items_of(whole))
    for name, text in events:
        reader.add(name, text, json_in(text))
    return reader


def _prompt(request: ModelRequest) -> list[Json]:
    """What is not understood here can hide only a result, and the call then stays unconfirmed."""
    prompt: list[Json] = []
    for written in request.messages:
        try:
            message = read_message(written)
        except ValueError:
            prompt.append(written)
            continue
        for plain in plain_messages([message]):
            last = prompt[-1] if prompt and isinstance(prompt[-1], dict) else {}
            is_bare_call = "tool_calls" in plain and not plain["content"] and "invalid_tool_calls" not in plain
            if is_bare_call and last.get("role") == "assistant":
                # Responses has an item for each call of one reply.
                last["tool_calls"] = last.get("tool_calls", []) + plain["tool_calls"]
            else:
                prompt.append(plain)
    return prompt


def _fill(step: Step, protocol: ModelProtocol, messages: list[ChatMessage]) -> None:
    step.output, step.usage, step.reply_id = plain_reply(messages), protocol.usage, protocol.id
    reasoning = "\n".join(filter(None, (message.reasoning for message in messages)))
    if protocol.model and protocol.model != step.name:
        step.details |= {"model": as_text(protocol.model), "requested_model": step.name}
    about = {"finish_reason": protocol.finish_reason, "refusal": protocol.refusal, "reasoning": reasoning}
    step.details |= {key: value for key, value in about.items() if value}


def _take_reply(step: Step, call: HeardCall, protocol: ModelProtocol, recording: Recording) -> None:
    if call.status and call.status >= 400:
        said = call.received[:MAX_SAID].decode(errors="replace")
        _fail(step, http_failure(call.status, call.headers, said, as_text(step.input)))
        return
    try:
        reader = _read_reply(call, protocol)
        messages = protocol.messages()
    except MISSHAPEN:
        step.usage = protocol.usage
        recording.note_gap(calls_unknown(["an unusual shape"], f"A reply of {step.name} has"))
        return
    _fill(step, protocol, messages)
    if unread := reader.unread + transcript_of(messages).unread:
        recording.note_gap(calls_unknown(unread, "A model's reply holds"))
    if reader.error:
        step.failure = failure = reader.error.as_failure(as_text(step.input))
        step.error = f"status {failure.status} in the stream: {failure.message}"
    elif call.is_too_large:
        step.usage = None
        recording.note_gap(f"A model's reply is over {MAX_HEARD_BYTES // 2**20} MiB, so its end was not read.")
    elif reader.has_ended:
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
            found = None if call.status in range(300, 400) else _request(call)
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
            step.input = _prompt(request)
        except MISSHAPEN:
            recording.note_gap(calls_unknown(["an unusual shape"], f"A request to {model} has"))
        step.duration = None if call.ended is None else call.ended - call.began
        step.provider = provider_at(call.host)
        step.details = {"model": model} | {key: settings[key] for key in _SETTINGS if settings.get(key) is not None}
        if tools := names_in(request.tools):
            step.details["tools"] = tools
        recording.models_asked.add(model)
        _take_reply(step, call, protocol, recording)
        yield step
