"""Reads the result of an Agents SDK or pydantic-ai run."""

from inspect import ismethod
from typing import Any

from pydantic_core import to_jsonable_python

from giteval.execution.fields import AttemptFields
from giteval.execution.replies.reading import BadReplyError, calls_in, read_usage
from giteval.execution.session import Recording
from giteval.records.encoding.codec import as_text
from giteval.runtime.jsonable import is_a, jsonable
from giteval.runtime.llm.usage import tokens_in
from giteval.runtime.messages.chat import read_messages
from giteval.runtime.messages.transcripts import transcript_of

# What pydantic-ai answers to the call by which a model gives structured output.
_OUTPUT_TAKEN = "Final result processed."
_WAITS = "the agent stopped to wait for approval. Wrap it in a function that approves or rejects, and runs it on"


def _of_agents_sdk(result: Any) -> tuple[object, list[object], object]:
    if result.interruptions:
        raise BadReplyError(_WAITS)
    return result.final_output, [item.to_input_item() for item in result.new_items], result.context_wrapper.usage


def _of_pydantic_ai(result: Any) -> tuple[object, list[object], object]:
    if is_a(result.output, "pydantic_ai.", "DeferredToolRequests"):
        raise BadReplyError(_WAITS)
    # It was a method before version 2.
    return result.output, result.new_messages(), result.usage() if ismethod(result.usage) else result.usage


def read_framework_result(value: object, recording: Recording) -> AttemptFields | None:
    """None for any other value."""
    if isinstance(value, str | dict):
        return None
    if is_a(value, "agents.", "RunResultBase"):
        output, messages, usage = _of_agents_sdk(value)
    elif is_a(value, "pydantic_ai.", "AgentRunResult"):
        output, messages, usage = _of_pydantic_ai(value)
    else:
        return None
    if output is None:
        raise BadReplyError("the agent's result has no output. If it was streamed, read the stream to its end first")
    transcript = transcript_of(read_messages(jsonable(messages)))
    for call in transcript.calls:
        call.is_declined |= call.result == _OUTPUT_TAKEN
        recording.not_calls.update([call.id] if call.id and call.is_declined else [])
    fields = calls_in(transcript, "The agent's result holds")
    fields["answer"] = as_text(jsonable(to_jsonable_python(output, fallback=str)))
    # What was heard also has the runs of other agents that this one started.
    if not recording.heard and (tokens := tokens_in(counts := jsonable(usage))) and tokens.total:
        fields["usage"] = read_usage(counts)
    return fields
