"""What a model call costs by the suite's prices, or else by litellm's price list.

litellm's own calculator would have to be imported, which takes seconds and would stall an agent that does not use it.
genai-prices has another list, which lacks most of litellm's models, so one call could get two prices.
"""

import re
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import orjson

from giteval.records.base import Json
from giteval.records.settings import Price
from giteval.runtime.json_paths import value_at

# A suite's own, by model.
Prices = Mapping[str, Price] | None

# OpenTelemetry's and LangChain's names for providers that litellm calls otherwise.
_PROVIDERS = {
    **dict.fromkeys(("gcp.gemini", "gcp.gen_ai", "google", "google_genai"), "gemini"),
    **dict.fromkeys(("gcp.vertex_ai", "google_vertexai"), "vertex_ai"),
    **dict.fromkeys(("azure.ai.openai", "az.ai.openai"), "azure"),
    **dict.fromkeys(("aws.bedrock", "aws", "amazon_bedrock"), "bedrock"),
    **dict.fromkeys(("mistral_ai", "mistralai"), "mistral"),
    "x_ai": "xai",
}
_LONG_PROMPT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


class _ByKind(NamedTuple):
    """For each kind of token, either a count or a price in dollars."""

    uncached: float
    cache_read: float
    cache_write: float
    cache_write_hour: float
    output: float

    @property
    def input(self) -> float:
        return self.uncached + self.cache_read + self.cache_write + self.cache_write_hour


@cache
def model_table() -> dict[str, Json]:
    """litellm's bundled list, read as a file: importing litellm mid-attempt would stall the other attempts."""
    package = find_spec("litellm")
    file = Path(package.origin or "" if package else "").with_name("model_prices_and_context_window_backup.json")
    return dict(orjson.loads(file.read_bytes())) if file.is_file() else {}


def _rates(entry: dict[str, Json], suffix: str = "") -> _ByKind:
    def rate(name: str, otherwise: float) -> float:
        return float(entry.get(name + suffix) or entry.get(name) or otherwise)

    sent = rate("input_cost_per_token", 0)
    read = rate("cache_read_input_token_cost", rate("input_cost_per_token_cache_hit", sent))
    written = rate("cache_creation_input_token_cost", sent)
    for_an_hour = rate("cache_creation_input_token_cost_above_1hr", written)
    return _ByKind(sent, read, written, for_an_hour, rate("output_cost_per_token", 0))


def _names(model: str, provider: str) -> tuple[str, ...]:
    return f"{_PROVIDERS.get(provider, provider)}/{model}", model, model.partition("/")[2]


def model_entry(model: str, provider: str = "") -> dict[str, Json]:
    """Empty for a model that litellm does not list."""
    return next((model_table()[name] for name in _names(model, provider) if name in model_table()), {})


def _tiers(model: str, provider: str = "") -> dict[int, _ByKind]:
    """A model's rates, by the number of tokens that a prompt must exceed for them to apply."""
    entry = model_entry(model, provider)
    tiers = {
        int(tier["range"][0]): _rates(tier)
        for tier in entry.get("tiered_pricing", ())
        if {"range", "input_cost_per_token"} <= tier.keys()
    }
    if tiers or "input_cost_per_token" not in entry:
        return tiers
    longer = filter(None, map(_LONG_PROMPT.fullmatch, entry))
    return {0: _rates(entry)} | {int(found[2]) * 1000: _rates(entry, found[1]) for found in longer}


def _count(usage: Json, *paths: str) -> int | None:
    for path in paths:
        value = value_at(usage, path.split("."))
        if isinstance(value, int | float | str) and re.fullmatch(r"[0-9]{1,14}(\.0)?", str(value)):
            return int(float(value))
    return None


def _billed_tokens(usage: Json) -> _ByKind | None:
    """Reads usage as LangChain, OpenAI, DeepSeek or Anthropic write it."""
    sent = _count(usage, "input_tokens", "prompt_tokens")
    got = _count(usage, "output_tokens", "completion_tokens")
    if sent is None or got is None:
        return None
    read = _count(
        usage,
        "input_token_details.cache_read",
        "prompt_tokens_details.cached_tokens",
        "input_tokens_details.cached_tokens",
        "prompt_cache_hit_tokens",
        "cache_read_input_tokens",
    )
    hour = _count(usage, "input_token_details.ephemeral_1h_input_tokens") or 0
    written = _count(usage, "input_token_details.cache_creation", "cache_creation_input_tokens") or 0
    brief = _count(usage, "input_token_details.ephemeral_5m_input_tokens") or max(0, written - hour)
    cached = (read or 0) + brief + hour
    # Anthropic counts cached tokens beside the input, and some tracers pass that on.
    return _ByKind(sent if cached > sent else sent - cached, read or 0, brief, hour, got)


def _stated(prices: Prices, model: str, provider: str = "") -> Price | None:
    return next((prices[name] for name in _names(model, provider) if name in prices), None) if prices else None


def has_price(prices: Prices, model: str) -> bool:
    return bool(_stated(prices, model) or _tiers(model))


def stated_cost(prices: Prices, model: str, usage: Json, otherwise: float | None, provider: str = "") -> float | None:
    """By the suite's price for the model, or `otherwise` if it gives none."""
    if not (stated := _stated(prices, model, provider)):
        return otherwise
    tokens = _billed_tokens(usage)
    return (tokens.input * stated.input + tokens.output * stated.output) / 1e6 if tokens else None


def price(models: list[Json], provider: Json, usage: Json, prices: Prices = None) -> float | None:
    """By the first of these names for the model that is listed. None if none is, or the tokens are not known."""
    if not (tokens := _billed_tokens(usage)):
        return None
    names = [str(model) for model in models if model]
    provider = str(provider or "").lower()
    for model in names:
        if (cost := stated_cost(prices, model, usage, None, provider)) is not None:
            return cost
    for model in names:
        if tiers := _tiers(model, provider):
            rates = tiers[max((above for above in tiers if tokens.input > above), default=min(tiers))]
            return sum(count * rate for count, rate in zip(tokens, rates, strict=True))
    return None
