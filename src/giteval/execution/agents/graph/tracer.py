"""Records a LangGraph attempt's nodes, prompts, model replies, tools and retrievals."""

import time
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.types import Command

from giteval.execution.session import Recording, Step, Witness
from giteval.records.base import Json
from giteval.records.runs import StepKind
from giteval.runtime.json_paths import items_of
from giteval.runtime.llm.refusals import refusal_cause
from giteval.runtime.messages.chat import usual_role

_SETTINGS = ("temperature", "top_p", "max_tokens", "seed")


def refusal_in(message: Any) -> str | None:
    """What a model said in declining, which LangChain keeps apart from the message's text."""
    if not isinstance(message, AIMessage):
        return None
    blocks = [block for block in message.content if isinstance(block, dict)]
    places = (message.additional_kwargs, message.additional_kwargs.get("provider_specific_fields") or {}, *blocks)
    return next((str(place["refusal"]) for place in places if place.get("refusal")), None)


def _plain(value: Any, depth: int = 0) -> Any:
    """Messages and documents without the many fields that LangChain keeps for itself."""
    if isinstance(value, BaseMessage):
        message: dict[str, Any] = {"role": usual_role(value.type), "content": value.content}
        if isinstance(value, AIMessage):
            for key in ("tool_calls", "invalid_tool_calls"):
                if calls := getattr(value, key):
                    message[key] = [{part: call.get(part) for part in ("id", "name", "args")} for call in calls]
        if isinstance(value, ToolMessage):
            message |= {"tool_call_id": value.tool_call_id} | ({"status": "error"} if value.status == "error" else {})
        return message
    if hasattr(value, "page_content"):
        return {
            "text": value.page_content,
            **{k: value.metadata[k] for k in ("source", "block") if k in value.metadata},
        }
    if isinstance(value, dict) and depth < 3:
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    return [_plain(item, depth + 1) for item in value] if isinstance(value, list) and depth < 3 else value


def _tool_message(output: Any) -> Any:
    """A tool that returns a `Command` puts its result for the model in the command's update."""
    if isinstance(output, Command) and isinstance(output.update, dict):
        for message in reversed(items_of(output.update.get("messages"))):
            if isinstance(message, ToolMessage):
                return message
            if isinstance(message, dict) and message.get("role") == "tool":
                return message.get("content")
    return output


class GraphTracer(BaseCallbackHandler):
    run_inline = True

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._steps: dict[UUID, Step] = {}
        # For every run, traced or not, the nearest step that is traced.
        self._nearest: dict[UUID | None, Step | None] = {None: None}
        # Runs of a model whose tool is only a schema for its reply.
        self._structured: set[UUID] = set()
        self.latest_calls: list[str] = []

    def _copy(self, value: Any) -> Json:
        return self._recording.copier.copy(_plain(value))

    def _open(self, kind: StepKind, serialized: Any, value: Any, run: dict[str, Any]) -> Step:
        name = run.get("name") or (serialized or {}).get("name") or kind
        step = Step(kind, name, self._copy(value), began=time.perf_counter(), is_open=True, witness=Witness.CALLBACKS)
        step.parent = self._nearest.get(run.get("parent_run_id"))
        self._steps[run["run_id"]] = self._nearest[run["run_id"]] = self._recording.add(step)
        return step

    def _close(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if step := self._steps.get(run_id):
            step.output = self._copy(output)
            step.close()

    def _fail(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if not (step := self._steps.get(run_id)):
            return
        # LangGraph hands off and pauses by raising.
        step.close(None if isinstance(error, GraphInterrupt | ParentCommand) else error)
        if isinstance(error, GraphInterrupt):
            step.details["interrupted"] = True
            # The tool starts again on resuming, and that is the call.
            step.kind = "note" if step.kind == "tool" else step.kind

    on_chain_end = on_retriever_end = _close  # type: ignore[assignment]
    on_chain_error = on_retriever_error = on_tool_error = on_llm_error = _fail

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        node = (run.get("metadata") or {}).get("langgraph_node", "")
        is_step = any(tag.startswith("graph:step:") for tag in run.get("tags") or ())
        if is_step and node == run.get("name") and not node.startswith("__"):
            # A node's input is the whole state, which the steps before it already show.
            self._open("node", serialized, None, run)
        else:
            self._nearest[run["run_id"]] = self._nearest.get(run.get("parent_run_id"))

    def on_retriever_start(self, serialized: Any, query: str, **run: Any) -> None:
        parent = self._nearest.get(run.get("parent_run_id"))
        # A retriever inside another only offers candidates; the outer one decides what the agent sees.
        inner = parent is not None and parent.kind in ("retrieval", "note")
        self._open("note" if inner else "retrieval", serialized, query, run)

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        step = self._open("tool", serialized, input_str if run.get("inputs") is None else run["inputs"], run)
        step.call_id = run.get("tool_call_id")

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        output = _tool_message(output)
        self._close(getattr(output, "content", output), run_id=run_id)
        if getattr(output, "status", None) == "error" and run_id in self._steps:
            self._steps[run_id].error = str(output.content)

    def on_chat_model_start(self, serialized: Any, messages: Sequence[Any], **run: Any) -> None:
        step = self._open("model", serialized, messages[0], run)
        sent = run.get("invocation_params") or {}
        metadata = run.get("metadata") or {}
        step.provider = metadata.get("ls_provider")
        if (run.get("options") or {}).get("ls_structured_output_format"):
            self._structured.add(run["run_id"])
        step.details = {key: sent[key] for key in _SETTINGS if sent.get(key) is not None}
        if model := metadata.get("ls_model_name") or sent.get("model") or sent.get("model_name"):
            step.details["model"] = model

    def on_llm_start(self, serialized: Any, prompts: list[str], **run: Any) -> None:
        self.on_chat_model_start(serialized, prompts, **run)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        generation = next((first for choices in response.generations for first in choices), None)
        message = getattr(generation, "message", None)
        self._close(message or getattr(generation, "text", None), run_id=run_id)
        step = self._steps[run_id]
        about = {**(getattr(generation, "generation_info", None) or {}), **getattr(message, "response_metadata", {})}
        if reason := about.get("finish_reason") or about.get("stop_reason"):
            step.details["finish_reason"] = reason
        if cause := refusal_cause(reason, refusal_in(message)):
            step.details["refusal"] = cause
        step.usage = getattr(message, "usage_metadata", None) or (response.llm_output or {}).get("token_usage") or None
        step.reply_id = about.get("id")
        if (answered := about.get("model_name")) and answered != (asked := step.details.get("model")):
            step.details |= {"model": answered} | ({"requested_model": asked} if asked else {})
        self.latest_calls = [call["id"] for call in getattr(message, "tool_calls", ()) if call.get("id")]
        if run_id in self._structured:
            self._recording.not_calls.update(self.latest_calls)
