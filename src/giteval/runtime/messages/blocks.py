"""Sorts the blocks of a message into text, calls and results. What it does not know, it names."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import first_given, items_of, value_at

_TEXTS = {"text", "output_text", "input_text", "refusal", "user_prompt", "system_prompt", "citations_content"}
_THOUGHTS = {"thinking", "redacted_thinking", "reasoning", "reasoning_content", "reasoning_text", "summary_text"}
_FILE = re.compile(
    r"(?:input_|output_)?(?:image|audio|video|file|document)(?:_url|_file|_data)?|inline_data|blob|uri|binary|media"
)
_ATTACHMENT = re.compile(rf"{_FILE.pattern}|speech|text_plain|search_result|guard_content|container_upload|json")
# They steer the model, or stand for what waits for approval. None says that anything was done.
_BOOKKEEPING = re.compile(
    r"cache_point|compaction(?:_trigger)?|fallback|item_reference|source(?:_url|_document)?|data_.+"
    r"|mcp_(?:list_tools|tool_listing|approval_request|approval_response)|additional_tools|configuration_update"
    r"|tool_(?:addition|removal|approval_request|approval_response|availability_delta)|current_time_reminder"
    r"|reasoning_deadline|retry_feedback|capability(?:_load_delta)?|(?:instruction|model_settings)_(?:delta|baseline)"
    r"|thought(?:_signature)?|media_(?:resolution|processing)|audio_transcription|\w+_metadata"
)
_CALL = re.compile(r"(?:\w+_)?(?:call|tool_use)|tool_invocation|executable_code|program")
_RESULT = re.compile(r"\w+_(?:result|return|response|output)|retry_prompt")
# The agent runs these, as it does any call of OpenAI's with a `call_id`. The provider runs all others itself.
_LEFT_TO_THE_AGENT = {"tool_use", "tool_call", "function_call", "invalid_tool_call", "tool_invocation"}
_NOT_ARGUMENTS = {"type", "id", "call_id", "status", "caller", "created_by", "result", "results", "outputs", "error"}
_DECLINED = {"denied", "skipped", "execution-denied", "output-denied", "approval-requested", "approval-responded"}
_FAILED = {"error", "failed", "error-text", "error-json", "output-error"}
_ID_KEYS = ("tool_call_id", "tool_use_id", "call_id", "toolCallId", "toolUseId")
NAME_KEYS = ("name", "tool_name", "toolName")
ARGUMENT_KEYS = ("args", "arguments", "input", "input_parameters", "inputParameters", "tool_kwargs")


@dataclass(frozen=True)
class ToolResult:
    id: str | None
    name: str | None
    content: Json
    is_error: bool
    # The call was turned down, and the tool never ran.
    is_declined: bool


@dataclass
class Blocks:
    text: str = ""
    reasoning: str = ""
    # Each is in a form that `read_call` takes.
    calls: list[Json] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    # Images, documents and what was not understood, as they were written.
    others: list[Json] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    # One of Vercel's messages holds several replies of the model, and may mark where each starts.
    step: int | None = None

    def add(self, block: Json) -> "Blocks":
        if isinstance(block, list):
            for item in block:
                self.add(item)
        elif not isinstance(block, dict):
            self.text += "" if block is None else as_text(block)
        elif (kind := kind_of(block)) is not None:
            self._add_typed(kind, block)
        else:
            self._add_keyed(block)
        return self

    def _add_keyed(self, block: dict[str, Json]) -> None:
        """Gemini and Bedrock say what a block is by its key."""
        if (text := first_given(block, "text", "content", "refusal")) is not None:
            self._add_typed("thinking" if block.get("thought") else "text", {"text": text})
            return
        for key, value in block.items():
            if value is not None:
                self._add_typed(key, value if isinstance(value, dict) else {key: value})

    def _add_typed(self, written: str, block: dict[str, Json]) -> None:
        kind = _snake_case(written)
        if kind in _TEXTS:
            self.add(first_given(block, "text", "content", "refusal"))
        elif kind in _THOUGHTS:
            said = first_given(block, "thinking", "reasoning", "reasoningText", "text", "content", "summary")
            self.reasoning += said if isinstance(said, str) else _any_text(said)
        elif kind == "non_standard":
            self.add(block.get("value"))
        elif isinstance(invocation := block.get("toolInvocation"), dict):
            self.calls.append(invocation)
        elif "state" in block and "toolCallId" in block:
            self._add_tool_part(written, block)
        elif kind == "step_start":
            self.step = len(self.calls)
        elif _ATTACHMENT.fullmatch(kind):
            self.others.append({"type": written} | block)
        elif _BOOKKEEPING.fullmatch(kind):
            return
        elif _CALL.fullmatch(kind):
            self.calls.append(_call(kind, block))
        elif _RESULT.fullmatch(kind):
            # Without a tool's name, pydantic-ai's retry is about the answer.
            if kind != "retry_prompt" or block.get("tool_name"):
                self.results.append(read_result({"is_error": kind == "retry_prompt"} | block, block.get("id")))
        else:
            self.others.append({"type": written} | block)
            self.unread.append(f"a block of type `{written[:60]}`")

    def _add_tool_part(self, kind: str, part: dict[str, Json]) -> None:
        """Vercel's UI messages hold a call and its outcome in one part."""
        name = part.get("toolName") or kind.removeprefix("tool-")
        self.calls.append({"id": part["toolCallId"], "name": name, "args": part.get("input"), "step": self.step})
        if not str(part["state"]).startswith("input-"):
            self.results.append(read_result({"content": part.get("errorText"), "status": part["state"]} | part))


def kind_of(block: dict[str, Json]) -> str | None:
    """As it is written. None where the block says so only by its key."""
    return kind if isinstance(kind := first_given(block, "type", "part_kind", "block_type"), str) else None


def is_file_kind(kind: str | None) -> bool:
    """Whether a block of this type, or under this key, is an image, a sound or another file."""
    return bool(kind and _FILE.fullmatch(_snake_case(kind)))


@lru_cache(maxsize=512)
def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()


def _any_text(value: Json) -> str:
    return "\n".join(as_text(text) for item in items_of(value) if (text := value_at(item, ["text"])))


def _call(kind: str, block: dict[str, Json]) -> dict[str, Json]:
    if isinstance(block.get("function"), dict):
        block = block | block["function"]
    is_hosted = (kind not in _LEFT_TO_THE_AGENT and not block.get("call_id")) or "toolType" in block
    is_hosted = is_hosted or block.get("type") == "server_tool_use" or block.get("execution") == "server"
    name = first_given(block, *NAME_KEYS, "toolType")
    args = first_given(block, *ARGUMENT_KEYS)
    if kind == "custom_tool_call":
        args = {"input": args}
    elif name is None and kind not in _LEFT_TO_THE_AGENT:
        # A provider's own tool, such as `web_search_call`, is named by its type.
        name = "code_execution" if kind == "executable_code" else kind.removesuffix("_call")
        args = args or {key: value for key, value in block.items() if key not in _NOT_ARGUMENTS and value is not None}
    return {
        "id": first_given(block, *_ID_KEYS, "id"),
        "name": name,
        # Gemini leaves them out for a tool that takes none.
        "args": {} if args is None and "type" not in block else args,
        "result": None if kind == "image_generation_call" else first_given(block, "output", "result", "results"),
        "error": block.get("error"),
        "hosted": is_hosted,
    }


def call_id(written: Json) -> str | None:
    found = first_given(written, *_ID_KEYS, "id") if isinstance(written, dict) else None
    return as_text(found) if found else None


def read_result(fields: dict[str, Json], own_id: Json = None) -> ToolResult:
    """`own_id` names the call where no other key does. A message's `id` does not."""
    content = first_given(fields, "content", "output", "response", "result")
    marks = [fields.get("status"), fields.get("outcome")]
    if "toolCallId" in fields and isinstance(content, dict) and content.keys() <= {"type", "value", "reason"}:
        marks.append(content.get("type"))
        content = content.get("value", content)
    said = {as_text(mark) for mark in marks if mark}
    return ToolResult(
        id=call_id({**fields, "id": own_id}),
        name=as_text(name) if (name := first_given(fields, *NAME_KEYS)) else None,
        content=content,
        is_error=bool(fields.get("is_error") or said & _FAILED),
        is_declined=bool(said & _DECLINED),
    )
