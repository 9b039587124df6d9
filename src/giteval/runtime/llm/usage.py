"""Reads a count of tokens, as each provider, framework and tracer writes it."""

import re
from typing import NamedTuple

from giteval.records.base import Json
from giteval.records.runs import Usage
from giteval.runtime.json_paths import items_of, value_at

_INPUT = ("input_tokens", "prompt_tokens", "inputTokens", "promptTokenCount", "prompt_token_count")
_OUTPUT = ("output_tokens", "completion_tokens", "outputTokens", "candidatesTokenCount", "candidates_token_count")
_TOTAL = ("total_tokens", "tokens", "totalTokens", "totalTokenCount", "total_token_count")
# Anthropic and Bedrock count these beside the input, and all others within it.
_READ_BESIDE = ("cache_read_input_tokens", "cacheReadInputTokens")
_WRITTEN_BESIDE = ("cache_creation_input_tokens", "cacheWriteInputTokens")
_READ = (
    *("cached_tokens", "input_token_details.cache_read", "prompt_tokens_details.cached_tokens"),
    *("input_tokens_details.cached_tokens", "prompt_cache_hit_tokens", "cache_read_tokens", "cachedInputTokens"),
    *("cachedContentTokenCount", "cached_content_token_count", *_READ_BESIDE),
)
_WRITTEN = (
    *("cache_write_tokens", "input_token_details.cache_creation", "prompt_tokens_details.cache_write_tokens"),
    *("input_tokens_details.cache_write_tokens", *_WRITTEN_BESIDE),
)
_WRITTEN_FOR_AN_HOUR = ("input_token_details.ephemeral_1h_input_tokens", "cache_creation.ephemeral_1h_input_tokens")
# Gemini counts these beside the output.
_THOUGHTS = ("thoughtsTokenCount", "thoughts_token_count")
_REASONING = (
    *("reasoning_tokens", "output_token_details.reasoning", "completion_tokens_details.reasoning_tokens"),
    *("output_tokens_details.reasoning_tokens", "output_tokens_details.thinking_tokens", "reasoningTokens"),
    *("details.reasoning_tokens", *_THOUGHTS),
)


class Tokens(NamedTuple):
    """`input` includes what was read from and written to a cache, and `output` includes reasoning."""

    input: int | None
    output: int | None
    total: int
    cached: int = 0
    written: int = 0
    written_for_an_hour: int = 0
    reasoning: int = 0

    @property
    def usage(self) -> Usage:
        return Usage(
            input_tokens=self.input,
            output_tokens=self.output,
            total_tokens=self.total,
            cached_tokens=self.cached or None,
            cache_write_tokens=self.written or None,
            reasoning_tokens=self.reasoning or None,
        )


def _count(usage: Json, *paths: str) -> int | None:
    for path in paths:
        if (value := value_at(usage, path.split(".")) if "." in path else usage.get(path)) is not None:
            if not re.fullmatch(r"[0-9]{1,14}(\.0)?", str(value)):
                raise ValueError(f"`{path}` is not a count")
            return int(float(value))
    return None


def read_tokens(usage: Json) -> Tokens:
    """Raises `ValueError` where it holds no count. A bare number is the total."""
    usage = usage if isinstance(usage, dict) else {"total_tokens": usage}
    sent, got, total = (_count(usage, *paths) for paths in (_INPUT, _OUTPUT, _TOTAL))
    if (sent, got, total) == (None, None, None):
        raise ValueError("it has no count of tokens")
    cached = _count(usage, *_READ) or 0
    hour = _count(usage, *_WRITTEN_FOR_AN_HOUR) or sum(
        _count(part, "inputTokens") or 0
        for part in items_of(usage.get("cacheDetails"))
        if value_at(part, ["ttl"]) == "1h"
    )
    brief = _count(usage, "input_token_details.ephemeral_5m_input_tokens") or 0
    written = max(_count(usage, *_WRITTEN) or 0, hour + brief)
    reasoning = _count(usage, *_REASONING) or 0
    if sent is not None:
        is_beside = "prompt_tokens" not in usage and any(map(usage.get, _READ_BESIDE + _WRITTEN_BESIDE))
        # Some tracers pass Anthropic's count on under the others' names.
        sent += cached + written if is_beside or cached + written > sent else 0
        sent += _count(usage, "toolUsePromptTokenCount", "tool_use_prompt_token_count") or 0
        # Gemini leaves out a count of 0.
        got = 0 if got is None and "promptTokenCount" in usage else got
    if got is not None and (any(map(usage.get, _THOUGHTS)) or total == (sent or 0) + got + reasoning):
        got += reasoning
    for part in items_of(usage.get("iterations")):
        # Anthropic bills for compacting a long context, and leaves that out of the other counts.
        if sent is not None and got is not None and value_at(part, ["type"]) == "compaction":
            more = read_tokens(part)
            sent, got = sent + (more.input or 0), got + (more.output or 0)
            cached, written = cached + more.cached, written + more.written
    total = max(total or 0, (sent or cached + written) + (got or 0))
    return Tokens(sent, got, total, cached, written, hour, reasoning)


def tokens_in(usage: Json) -> Tokens | None:
    try:
        return None if usage is None else read_tokens(usage)
    except ValueError:
        return None
