"""Tells a request to a model from other traffic, and reads what it asks."""

import re
from urllib.parse import unquote

from giteval.execution.protocols.base import ModelProtocol, ModelRequest
from giteval.execution.protocols.events import MODEL_PROTOCOLS
from giteval.execution.wire.heard import HeardCall
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.records.replay.traffic import Party
from giteval.runtime.json_paths import json_in
from giteval.runtime.messages.chat import read_message
from giteval.runtime.messages.transcripts import plain_messages

# Other ways to ask a model: the older completions, Ollama's, Cohere's, Gemini's interactions and OpenAI's assistants.
_UNREAD_PATH = r"/completions/?$|/api/(?:chat|generate)$|/v\d/chat$|/interactions$|/threads(?:/[^/]+)?/runs$"
_PATHS = re.compile("|".join([_UNREAD_PATH, *(p.path.pattern.replace("?P<model>", "") for p in MODEL_PROTOCOLS)]))
_SURELY_A_MODELS = re.compile(r"/chat/completions|enerateContent|/converse")
# Other services use these too, so they count only where the body cannot be read.
_LIKELY_A_MODELS = re.compile(r"/v1/(?:messages|responses)/?$")


class UnreadRequestError(Exception):
    """It is a request to a model, in a form that no protocol here reads."""


def model_path(method: str, path: str) -> str | None:
    """The end of the path, if a model's API has it. It is all that is looked at while a live agent waits."""
    found = _PATHS.search(unquote(path)) if method.upper() == "POST" else None
    return found[0] if found else None


def model_request(path: str, body: Json) -> tuple[ModelProtocol, ModelRequest, str] | None:
    """Its protocol, what it asks, and of which model. None for other traffic."""
    path = unquote(path)
    body = body if isinstance(body, dict) else {}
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
    if not model_path(call.method, call.path):
        return False
    try:
        return model_request(call.path, json_in(call.body or "")) is not None
    except UnreadRequestError:
        return True


def party_of(call: HeardCall) -> Party | None:
    """None for traffic that is not recorded."""
    return "model" if call.party in (None, "service") and asks_a_model(call) else call.party


def prompt_of(request: ModelRequest) -> list[Json]:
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
