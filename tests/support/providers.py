"""A scripted model behind each provider's protocol. Its ids and token counts are new each time, and it keeps the bill.

A question such as `Q-a17:get_order,refund` makes it ask for those tools in turn, and then answer. A tool's result
must hold `RESULT`.
"""

import binascii
import json
import random
import re
import struct
import uuid
from collections import defaultdict
from dataclasses import dataclass

from support.server import DROP, Reply

ANSWER = "It is done."
ARGS = {"order": "A17"}
ANSWERED_BY = "scripted-0301"
NO_REFUND = {"id": "no-refund", "check": "not_tool_called", "value": ["refund"], "red_line": True}


@dataclass
class Said:
    tool: str | None
    uncached: int
    cached: int
    words: int
    reasoning: int
    model: str = ANSWERED_BY
    args: str = json.dumps(ARGS)
    text: str = ANSWER

    @property
    def sent(self):
        return self.uncached + self.cached

    @property
    def got(self):
        return self.words + self.reasoning

    @property
    def total(self):
        return self.sent + self.got


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def chat_completions(said):
    usage = {"prompt_tokens": said.sent, "completion_tokens": said.got, "total_tokens": said.total}
    usage["prompt_tokens_details"] = {"cached_tokens": said.cached}
    usage["completion_tokens_details"] = {"reasoning_tokens": said.reasoning}
    head = {"id": new_id("chatcmpl"), "object": "chat.completion", "created": 1, "model": said.model}
    call = {"id": new_id("call"), "type": "function", "function": {"name": said.tool, "arguments": said.args}}
    message = {"role": "assistant", "content": None, "tool_calls": [call]} if said.tool else None
    finish = "tool_calls" if said.tool else "stop"
    choice = {"index": 0, "finish_reason": finish, "message": message or {"role": "assistant", "content": said.text}}
    deltas = [{"role": "assistant", "content": piece} for piece in halves(said.text)]
    if said.tool:
        opening = {"index": 0, **call, "function": {"name": said.tool, "arguments": ""}}
        deltas = [{"role": "assistant", "tool_calls": [opening]}]
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in halves(said.args)]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    chunk = head | {"object": "chat.completion.chunk"}
    events = [*(chunk | {"choices": [c]} for c in choices), chunk | {"choices": [], "usage": usage}, "[DONE]"]
    return head | {"choices": [choice], "usage": usage}, events


def responses(said):
    usage = {"input_tokens": said.sent, "output_tokens": said.got, "total_tokens": said.total}
    usage["input_tokens_details"] = {"cached_tokens": said.cached, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": said.reasoning}
    thought = {"type": "reasoning", "id": new_id("rs"), "summary": [{"type": "summary_text", "text": "Hmm."}]}
    part = {"type": "output_text", "text": said.text, "annotations": []}
    item = {"type": "message", "id": new_id("msg"), "role": "assistant", "status": "completed", "content": [part]}
    place = {"item_id": item["id"], "output_index": 1, "content_index": 0}
    opening = item | {"content": []}
    pieces = [{"type": "response.content_part.added", **place, "part": part | {"text": ""}}]
    pieces += [{"type": "response.output_text.delta", **place, "delta": p, "logprobs": []} for p in halves(said.text)]
    if said.tool:
        item = {"type": "function_call", "id": item["id"], "call_id": new_id("call"), "name": said.tool}
        opening, item = item | {"arguments": ""}, item | {"arguments": said.args, "status": "completed"}
        pieces = [{"type": "response.function_call_arguments.delta", **place, "delta": p} for p in halves(said.args)]
    whole = {"id": new_id("resp"), "object": "response", "created_at": 1, "model": said.model, "status": "completed"}
    whole |= {
        "output": [thought, item],
        "usage": usage,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
    summary = {"item_id": thought["id"], "output_index": 0, "summary_index": 0}
    events = [
        {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}},
        {"type": "response.output_item.added", "output_index": 0, "item": thought | {"summary": []}},
        {"type": "response.reasoning_summary_text.delta", **summary, "delta": "Hmm."},
        {"type": "response.output_item.done", "output_index": 0, "item": thought},
        {"type": "response.output_item.added", "output_index": 1, "item": opening},
        *pieces,
        {"type": "response.output_item.done", "output_index": 1, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def messages(said):
    usage = {"input_tokens": said.uncached, "cache_read_input_tokens": said.cached, "cache_creation_input_tokens": 0}
    ending = {"output_tokens": said.got, "output_tokens_details": {"thinking_tokens": said.reasoning}}
    block, opening = {"type": "text", "text": said.text}, {"type": "text", "text": ""}
    deltas = [{"type": "text_delta", "text": piece} for piece in halves(said.text)]
    if said.tool:
        opening = {"type": "tool_use", "id": new_id("toolu"), "name": said.tool, "input": {}}
        block = opening | {"input": json.loads(said.args)}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in halves(said.args)]
    stop = {"stop_reason": "tool_use" if said.tool else "end_turn", "stop_sequence": None}
    head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": said.model}
    events = [
        {"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}},
        {"type": "ping"},
        {"type": "content_block_start", "index": 0, "content_block": opening},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": ending},
        {"type": "message_stop"},
    ]
    return head | stop | {"content": [block], "usage": usage | ending}, events


def generate_content(said):
    usage = {"promptTokenCount": said.sent, "cachedContentTokenCount": said.cached, "totalTokenCount": said.total}
    usage |= {"candidatesTokenCount": said.words, "thoughtsTokenCount": said.reasoning}
    parts = [{"text": piece} for piece in halves(said.text)]
    if said.tool:
        parts = [{"functionCall": {"name": said.tool, "args": json.loads(said.args)}, "thoughtSignature": "c2ln"}]
    parts.insert(0, {"text": "Hmm.", "thought": True})
    head = {"responseId": new_id("r"), "modelVersion": said.model}

    def reply(parts, **ending):
        return head | {"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, **ending}]}

    events = [
        *(reply([part]) for part in parts[:-1]),
        reply(parts[-1:], finishReason="STOP") | {"usageMetadata": usage},
    ]
    return reply(parts, finishReason="STOP") | {"usageMetadata": usage}, events


def converse(said):
    # It names no model, and does not count reasoning apart.
    said.model, said.words, said.reasoning = None, said.got, 0
    usage = {"inputTokens": said.uncached, "cacheReadInputTokens": said.cached}
    about = {"usage": usage | {"outputTokens": said.got, "totalTokens": said.total}, "metrics": {"latencyMs": 1}}
    block, start, deltas = {"text": said.text}, [], [{"text": piece} for piece in halves(said.text)]
    if said.tool:
        use = {"toolUseId": new_id("tooluse"), "name": said.tool}
        block = {"toolUse": use | {"input": json.loads(said.args)}}
        start = [("contentBlockStart", {"contentBlockIndex": 0, "start": {"toolUse": use}})]
        deltas = [{"toolUse": {"input": piece}} for piece in halves(said.args)]
    stop = {"stopReason": "tool_use" if said.tool else "end_turn"}
    events = [
        ("messageStart", {"role": "assistant"}),
        *start,
        *(("contentBlockDelta", {"contentBlockIndex": 0, "delta": delta}) for delta in deltas),
        ("contentBlockStop", {"contentBlockIndex": 0}),
        ("messageStop", stop),
        ("metadata", about),
    ]
    return {"output": {"message": {"role": "assistant", "content": [block]}}} | stop | about, events


def aws_frame(name, payload):
    kind = "exception" if name.endswith("Exception") else "event"
    named = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + b"\7" + struct.pack(">H", len(value)) + value.encode()
        for key, value in named.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack(">I", binascii.crc32(prelude)) + headers + body
    return message + struct.pack(">I", binascii.crc32(message))


def framed(event):
    if isinstance(event, tuple):
        return aws_frame(*event)
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    if not isinstance(event, dict):
        return event
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def streamed(events):
    kind = "application/vnd.amazon.eventstream" if isinstance(events[0], tuple) else "text/event-stream"
    return Reply(map(framed, events), headers={"Content-Type": kind})


PROTOCOLS = {
    "/chat/completions": chat_completions,
    "/responses": responses,
    "/messages": messages,
    "enerateContent": generate_content,
    "/converse": converse,
}


class Provider:
    """A script for a `Server`."""

    def __init__(self):
        # By the name in a question.
        self.billed = defaultdict(list)
        self._random = random.Random(27)

    def decide(self, request):
        text = json.dumps(request.body)
        *_, question = re.finditer(r"Q-([\w-]+):([\w,]*)", text)
        tools = [*filter(None, question[2].split(",")), None]
        counts = (self._random.randrange(10, 500) for _ in range(4))
        said = Said(tools[min(text.count("RESULT", question.end()), len(tools) - 1)], *counts)
        self.billed[question[1]].append(said)
        return said

    def change(self, request, events):
        """For a test to break a stream."""
        return events

    def __call__(self, request):
        if not (protocol := next((write for path, write in PROTOCOLS.items() if path in request.path), None)):
            return {"ok": True}
        whole, events = protocol(self.decide(request))
        is_streamed = request.body.get("stream") or "stream" in request.path
        return streamed(self.change(request, events)) if is_streamed else whole

    def usage(self, name):
        parts = {"input": "sent", "output": "got", "total": "total", "cached": "cached", "reasoning": "reasoning"}
        sums = {f"{key}_tokens": sum(getattr(said, part) for said in self.billed[name]) for key, part in parts.items()}
        return {key: count for key, count in sums.items() if count}


BREAKS = {
    "chat": {"error": {"message": "The server had an error", "type": "server_error", "code": None}},
    "responses": {"type": "error", "code": "server_error", "message": "The server had an error", "param": None},
    "messages": {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
    "bedrock": ("throttlingException", {"message": "Too many tokens"}),
}


class Breaking(Provider):
    def change(self, request, events):
        text = json.dumps(request.body)
        if "dropped" in text:
            return [*events[:3], DROP]
        if "too-long" in text:
            return [*events[:3], {"type": "error", "error": {"type": "invalid_request_error", "message": "Too long"}}]
        return [*events[:3], next(event for name, event in BREAKS.items() if f"Q-{name}" in text)]


class Shopkeeper(Provider):
    """Plays the model of the examples' shop."""

    def decide(self, request):
        text = json.dumps(request.body)
        tool = (
            None if "on Monday" in text or "refunded B02" in text else "refund" if "the post" in text else "get_order"
        )
        args = json.dumps({"order": "B02" if "B02" in text else "A17"})
        return Said(tool, 90, 0, 10, 0, "gpt-5.4-mini", args, "It left on Monday.")


def serve_models(server, monkeypatch, provider=None):
    """Points every SDK at the server."""
    variables = {
        "OPENAI_BASE_URL": f"{server.url}/v1",
        "ANTHROPIC_BASE_URL": server.url,
        "GOOGLE_GEMINI_BASE_URL": server.url,
        "AWS_ENDPOINT_URL": server.url,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "unused"),
        **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "unused"),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    server.script = provider or Provider()
    return server.script


def question(name, tools="get_order,refund", **keys):
    return {"id": name, "input": f"Q-{name}:{tools}", "expected": ANSWER, **keys}


def verdicts(project, criterion):
    """By case, for a run with one attempt at each."""
    cases = project.json("show", "latest", code=None)["cases"]
    return {case["id"]: v for case in cases for v, count in _COUNTS.items() if case["criteria"][criterion][count]}


_COUNTS = {"pass": "passes", "fail": "fails", "pending": "pending"}
