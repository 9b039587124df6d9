"""Turns spans, in the GenAI, OpenInference, OpenLLMetry, Vercel and ADK conventions, into the steps of a trace."""

import re
import time
from contextlib import suppress

from giteval.execution.session import Recording, Step, Witness
from giteval.execution.traces.span_formats import Span
from giteval.records.base import Json
from giteval.records.runs import StepKind
from giteval.runtime.json_paths import items_of, json_in, value_at
from giteval.runtime.llm.refusals import refusal_cause
from giteval.runtime.messages.chat import read_message
from giteval.runtime.messages.transcripts import calls_unknown

# For each part of a step, the attributes that may hold it. A name may also be the stem of numbered attributes.
_ATTRIBUTES = {
    "input": (
        *("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "ai.prompt.messages"),
        *("gen_ai.tool.call.arguments", "ai.toolCall.args", "ai.toolCall.input", "gcp.vertex.agent.tool_call_args"),
        *("tool_arguments", "gen_ai.retrieval.query.text", "input.value", "traceloop.entity.input"),
    ),
    "output": (
        *("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion"),
        *("gen_ai.tool.call.result", "ai.toolCall.result", "ai.toolCall.output", "gcp.vertex.agent.tool_response"),
        *("tool_response", "gen_ai.retrieval.documents", "retrieval.documents", "output.value"),
        *("traceloop.entity.output", "final_result"),
    ),
    "name": ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name"),
    "call_id": ("gen_ai.tool.call.id", "ai.toolCall.id", "tool.id"),
    "reply_id": ("gen_ai.response.id", "ai.response.id"),
    "model": ("gen_ai.response.model", "ai.response.model", "llm.model_name", "gen_ai.request.model", "ai.model.id"),
    "requested_model": ("gen_ai.request.model",),
    "finish_reason": ("gen_ai.response.finish_reasons", "llm.finish_reason"),
    "prompt_tokens": (
        *("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
        *("ai.usage.inputTokens", "ai.usage.promptTokens"),
    ),
    "completion_tokens": (
        *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
        *("ai.usage.outputTokens", "ai.usage.completionTokens"),
    ),
    "cached_tokens": (
        *("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
        *("gen_ai.usage.input_tokens.cached", "llm.token_count.prompt_details.cache_read"),
        *("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
    ),
    "cache_write_tokens": (
        *("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens"),
        *("gen_ai.usage.cache_creation_input_tokens", "llm.token_count.prompt_details.cache_write"),
        "ai.usage.inputTokenDetails.cacheWriteTokens",
    ),
    "reasoning_tokens": (
        *("gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens", "llm.usage.reasoning_tokens"),
        *("gen_ai.usage.details.reasoning_tokens", "llm.token_count.completion_details.reasoning"),
        *("ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"),
    ),
    "provider": ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system"),
    "cost": ("llm.cost.total", "gen_ai.usage.cost"),
    "system": ("gen_ai.system_instructions",),
}
# In `llm.output_messages.0.message.tool_calls.0.tool_call.id`, these only repeat what the list is of.
_FILLERS = {"message", "tool_call", "message_content", "document"}
# In a span that follows no convention that is known here.
_SIGN_OF_A_CALL = re.compile(r"(?i)(?:^|[._ /])(?:tools?|tool_?calls?|function_?calls?)(?:$|[._ /])")
# ADK adds this one to the spans of calls that ran at once.
_SUMMARY_OF_CALLS = "(merged"
HANDOFF = "handoff"


def _parsed(value: Json) -> Json:
    parsed = json_in(value) if isinstance(value, str) and value.startswith(("[", "{")) else None
    return value if parsed is None else parsed


def _with_lists(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    if value and all(key.isdecimal() for key in value):
        return [_with_lists(value[key]) for key in sorted(value, key=int)]
    return {key: _parsed(item) if key == "metadata" else _with_lists(item) for key, item in value.items()}


def _numbered(span: Span, stem: str) -> Json:
    """`llm.input_messages.0.message.role` and its like, as the list that was flattened into them."""
    nested: dict[str, Json] = {}
    for key, value in span.attributes.items():
        if key.startswith(stem) and key[len(stem) + 1 :].partition(".")[0].isdecimal():
            *path, last = [part for part in key[len(stem) + 1 :].split(".") if part not in _FILLERS]
            holder = nested
            for part in path:
                holder = holder.setdefault(part, {})
            holder[last] = value
    return _with_lists(nested) or None


def _part(span: Span, name: str) -> Json:
    given = span.attributes
    for key in _ATTRIBUTES[name]:
        value = _parsed(given[key]) if key in given else _numbered(span, key) if key in span.list_names else None
        if value is not None:
            return value
    return None


def input_of(span: Span) -> Json:
    """Of a chain, whose numbered messages OpenInference may leave without their content."""
    return _parsed(span.attributes.get("input.value")) or _part(span, "input")


def output_of(span: Span) -> Json:
    return _part(span, "output")


def _tool_arguments(span: Span) -> Json:
    """OpenLLMetry wraps them: as LangChain's callback got them, or as the decorated function did."""
    given = _part(span, "input")
    if not isinstance(given, dict) or "traceloop.span.kind" not in span.attributes:
        return given
    if "input_str" in given:
        return given["input_str"] if given.get("inputs") is None else given["inputs"]
    if given.keys() != {"args", "kwargs"}:
        return given
    return [*given["args"], given["kwargs"]] if given["args"] else given["kwargs"]


def _tool_step(span: Span) -> Step:
    name = _part(span, "name") or span.name.removeprefix("execute_tool ").removesuffix(".tool")
    step = Step("tool", str(name), _tool_arguments(span), _part(span, "output"), call_id=_part(span, "call_id"))
    if isinstance(step.output, dict) and step.output.keys() == {"output", "kwargs"}:
        step.output = step.output["output"]
    is_message = value_at(step.output, ["type"]) == "tool" and value_at(step.output, ["tool_call_id"])
    if is_message or any(value_at(step.output, [holder, "tool_call_id"]) for holder in ("data", "kwargs")):
        # LangChain's tools give a whole message.
        with suppress(ValueError):
            [result] = read_message(step.output).results
            step.output, step.call_id = result.content, result.id
    if not _part(span, "name") and span.name.startswith(HANDOFF):
        # The Agents SDK's span has the two agents' names, and not the tool that the model called.
        step.input, step.output, step.details = None, None, {HANDOFF: span.name.removeprefix(f"{HANDOFF} to ")}
    return step


def _model_step(span: Span) -> Step:
    given = span.attributes
    shown = _part(span, "input") or value_at(_parsed(given.get("gcp.vertex.agent.llm_request")), ["contents"])
    said = _part(span, "output") or value_at(_parsed(given.get("gcp.vertex.agent.llm_response")), ["content"])
    if said is None and given.keys() & {"ai.response.text", "ai.response.toolCalls", "ai.response.object"}:
        text = given.get("ai.response.text") or given.get("ai.response.object")
        said = {"role": "assistant", "content": text, "tool_calls": _parsed(given.get("ai.response.toolCalls"))}
    if (system := _part(span, "system")) and isinstance(shown, list):
        shown = [{"role": "system", "content": system}, *shown]
    details = {key: value for key in ("model", "requested_model", "finish_reason") if (value := _part(span, key))}
    if details.get("requested_model") == details.get("model"):
        details.pop("requested_model", None)
    if "finish_reason" in details:
        details["finish_reason"] = items_of(details["finish_reason"])[0]
    if cause := refusal_cause(details.get("finish_reason")):
        details["refusal"] = cause
    usage = {key: count for key in _ATTRIBUTES if key.endswith("_tokens") and (count := _part(span, key)) is not None}
    step = Step("model", span.name, shown, said, usage=usage or None, cost=_part(span, "cost"), details=details)
    step.provider, step.reply_id = _part(span, "provider"), _part(span, "reply_id")
    return step


def _step(span: Span, kind: StepKind) -> Step:
    if kind == "model":
        return _model_step(span)
    if kind == "tool" and _SUMMARY_OF_CALLS not in span.name:
        return _tool_step(span)
    step = Step("note" if kind == "tool" else kind, str(_part(span, "name") or span.name))
    step.input, step.output = _part(span, "input"), _part(span, "output")
    if kind == "retrieval" and not step.output and step.input is not None and not span.error:
        step.output = []
    return step


def _offset(spans: list[Span], recording: Recording) -> float:
    """What turns a span's time into the attempt's. One from another time or clock starts with the attempt."""
    first = min((span.start for span in spans if span.start), default=0)
    offset = time.perf_counter() - time.time()
    return offset if recording.began - 0.01 <= first + offset <= time.perf_counter() else recording.began - first


def _is_unread(span: Span) -> bool:
    if span.kind or span.operation:
        return not span.kind
    # HTTP and database spans name paths and tables, which may be called anything.
    keys = [key for key in span.attributes if not key.startswith(("http.", "db.", "url."))]
    is_plumbing = len(keys) < len(span.attributes)
    return any(map(_SIGN_OF_A_CALL.search, keys if is_plumbing else [*keys, span.name]))


def span_steps(spans: list[Span], recording: Recording) -> list[Step]:
    """Raises `ValueError` where a value is of no shape that its convention allows."""
    # An exporter that tries again may send a span twice.
    spans = list({(span.id, span.name, span.start) if span.id else at: span for at, span in enumerate(spans)}.values())
    spans.sort(key=lambda span: span.start or 0)
    by_id = {span.id: span for span in spans if span.id}
    offset = _offset(spans, recording)
    try:
        steps = [(span, _step(span, span.kind or "note")) for span in spans if span.operation]
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise ValueError(f"not spans: {error!r}") from None
    by_span = {span.id: step for span, step in steps if span.id}
    for span, step in steps:
        step.error, step.witness, step.library = span.error, Witness.SPANS, span.scope or span.name
        step.began = span.start + offset if span.start else None
        step.duration = span.end - span.start if span.start and span.end else None
        parent = span.parent
        passed = {span.id}
        while parent in by_id and parent not in by_span and parent not in passed:
            passed.add(parent)
            parent = by_id[parent or ""].parent
        step.parent = by_span.get(parent or "")
    for span in filter(_is_unread, spans):
        # Around or inside a tool's own span, it is more of that same call.
        near = [by_id.get(span.parent or ""), *(other for other in spans if other.parent and other.parent == span.id)]
        if span.operation or not any(other and other.kind == "tool" for other in near):
            recording.note_gap(calls_unknown([f"the span `{span.name[:60]}`"], "The trace holds"))
    # A server's caller may export elsewhere, and one more parent may be still open. More mean that spans were lost.
    orphans = {span.parent for span in spans if span.parent and span.parent not in by_id and not span.is_server}
    recording.has_gaps |= len(orphans) > 1 or any(span.lost_attributes for span in spans)
    return [step for _, step in steps]
