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
from giteval.runtime.llm.usage import Tokens, tokens_in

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
# The words of a host's name that are not its provider's name.
_HOSTS = {"generativelanguage": "gemini", "aiplatform": "vertex_ai", "azure": "azure", "x": "xai"}
_LONG_PROMPT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


class _ByKind(NamedTuple):
    """For each kind of token, either a count or a price in dollars."""

    uncached: float
    cache_read: float
    cache_write: float
    cache_write_hour: float
    output: float
    reasoning: float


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
    got = rate("output_cost_per_token", 0)
    return _ByKind(sent, read, written, for_an_hour, got, rate("output_cost_per_reasoning_token", got))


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


def _cost(tokens: Tokens, rates: _ByKind) -> float | None:
    if tokens.input is None or tokens.output is None:
        return None
    hour = tokens.written_for_an_hour
    reasoning = min(tokens.reasoning, tokens.output)
    uncached = tokens.input - tokens.cached - tokens.written
    counts = _ByKind(uncached, tokens.cached, tokens.written - hour, hour, tokens.output - reasoning, reasoning)
    return sum(count * rate for count, rate in zip(counts, rates, strict=True))


def bare_name(model: str) -> str:
    """Without the provider that litellm or pydantic-ai put before it."""
    return re.sub(r"^[a-z_-]+:(?=.{3})", "", model.rpartition("/")[2]).lower()


def _stated(prices: Prices, model: str, provider: str = "") -> Price | None:
    if not prices:
        return None
    if named := next((prices[name] for name in _names(model, provider) if name in prices), None):
        return named
    # A request names its model without the provider, which the suite may well give.
    alike = {price for name, price in prices.items() if name.endswith(f"/{model}")}
    return alike.pop() if len(alike) == 1 else None


def has_price(prices: Prices, model: str) -> bool:
    return bool(_stated(prices, model) or _tiers(model))


def _stated_rates(stated: Price) -> _ByKind:
    read, written = (stated.input if rate is None else rate for rate in (stated.cached, stated.cache_write))
    return _ByKind(stated.input, read, written, written, stated.output, stated.output)


def stated_cost(prices: Prices, model: str, usage: Json, otherwise: float | None, provider: str = "") -> float | None:
    """By the suite's price for the model, or `otherwise` if it gives none."""
    if not (stated := _stated(prices, model, provider)):
        return otherwise
    cost = _cost(tokens, _stated_rates(stated)) if (tokens := tokens_in(usage)) else None
    return None if cost is None else cost / 1e6


def price(models: list[Json], provider: Json, usage: Json, prices: Prices = None) -> float | None:
    """By the first of these names for the model that is listed. None if none is, or the tokens are not known."""
    if not (tokens := tokens_in(usage)):
        return None
    names = [str(model) for model in models if model]
    provider = str(provider or "").lower()
    for model in names:
        if (cost := stated_cost(prices, model, usage, None, provider)) is not None:
            return cost
    # OpenRouter says what it charged.
    if isinstance(usage, dict) and isinstance(charged := usage.get("cost"), int | float) and 0 <= charged < 1e9:
        return float(charged)
    for model in names:
        if tiers := _tiers(model, provider):
            passed = (above for above in tiers if (tokens.input or 0) > above)
            return _cost(tokens, tiers[max(passed, default=min(tiers))])
    return None


@cache
def provider_at(host: str) -> str | None:
    """litellm's name for whoever serves at this host, as `groq` for `api.groq.com`."""
    labels = set(re.split(r"[.-]", host.lower()))
    if known := next((name for label, name in _HOSTS.items() if label in labels), None):
        return known
    listed = sorted({name.partition("/")[0] for name in model_table() if "/" in name})
    return next((name for name in listed if name.removesuffix("_ai") in labels), None)
