"""One request to a model through litellm. Deadlines, retries and fallbacks belong to the caller."""

import logging
import os
from dataclasses import dataclass
from functools import cache
from typing import Any

from giteval.records.base import Json
from giteval.records.runs import Usage
from giteval.runtime.background import on_loop
from giteval.runtime.jsonable import jsonable_text
from giteval.runtime.llm.bookkeeping import with_less_bookkeeping
from giteval.runtime.llm.media import PartWatch
from giteval.runtime.llm.prices import Prices, stated_cost
from giteval.runtime.llm.refusals import refusal_cause
from giteval.runtime.llm.usage import read_tokens
from giteval.runtime.messages.chat import as_messages


@dataclass(frozen=True)
class Endpoint:
    model: str
    api_base: str | None = None
    api_key_env: str | None = None
    prices: Prices = None

    def cost_of(self, response: Any) -> float | None:
        tokens = usage.model_dump() if (usage := _usage(response)) else None
        return stated_cost(self.prices, self.model, tokens, response._hidden_params.get("response_cost") or None)

    def arguments(self) -> dict[str, Json]:
        key = os.environ.get(self.api_key_env) if self.api_key_env else None
        if self.api_base and not key and self.model.startswith("openai/"):
            # The client insists on a key that a local server does not need.
            key = os.environ.get("OPENAI_API_KEY") or "unused"
        # Otherwise one call is three requests, or none where the agent has turned on litellm's cache.
        return {"model": self.model, "api_base": self.api_base, "api_key": key, "max_retries": 0, "caching": False}


@dataclass(frozen=True)
class Completion:
    text: str | None
    finish_reason: str | None
    model: str | None
    usage: Usage | None
    cost: float | None
    # Each is {name, arguments}, as the model wrote them.
    tool_calls: list[dict[str, Json]]
    # Why the model declined, if it did. `text` is then what it said instead.
    refusal: str | None
    # litellm takes a leading <think> block out of the text.
    thinking: str | None = None


def address_in_environment(provider: str) -> str:
    """Where litellm is told to find a provider, or "". A bare model name has no provider, and may be of either."""
    name = provider.upper().removeprefix("TEXT-COMPLETION-").removesuffix("_CHAT")
    prefixes = {"": ["OPENAI", "ANTHROPIC"], "VERTEX_AI": ["VERTEXAI", "VERTEX"]}.get(name, [name])
    names = (f"{prefix}_{ending}" for prefix in prefixes for ending in ("BASE_URL", "API_BASE"))
    return " ".join(dict.fromkeys(filter(None, map(os.environ.get, names))))


def keep_litellm_offline() -> None:
    """Without these settings, litellm reads `.env`, and fetches prices, tokenizers and Anthropic's beta headers."""
    for name in ("OFFLINE_MODE", "LOCAL_MODEL_COST_MAP", "LOCAL_ANTHROPIC_BETA_HEADERS"):
        os.environ.setdefault(f"LITELLM_{name}", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")


@cache
def load_litellm() -> Any:
    """Takes seconds, so call it before any deadline starts, and only when a model will be called."""
    keep_litellm_offline()
    import litellm

    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm


@cache
def warm_litellm() -> None:
    """Its first call imports a second's worth of modules. This one sends nothing, and keeps that out of a latency."""
    load_litellm()
    on_loop(complete(Endpoint("openai/warm-up"), as_messages(""), {"mock_response": "warm"}, 60)).result()


async def complete(
    endpoint: Endpoint, messages: list[dict[str, Json]], params: dict[str, Json], timeout: float
) -> Completion:
    watch = PartWatch(messages)
    arguments = {**params, **endpoint.arguments(), "messages": messages, "timeout": timeout}
    litellm = load_litellm()
    response = await litellm.acompletion(**watch.watching(litellm, with_less_bookkeeping(litellm, arguments)))
    watch.check()
    choice = response.choices[0] if response.choices else None
    finish_reason = choice.finish_reason if choice else None
    refusal = _refusal(choice.message) if choice else None
    text = refusal or (choice.message.content if choice else None)
    usage = _usage(response)
    return Completion(
        text=None if text is None else jsonable_text(text),
        finish_reason=finish_reason,
        model=response.model,
        usage=usage,
        cost=endpoint.cost_of(response) if usage else None,
        tool_calls=[
            {"name": call.function.name, "arguments": call.function.arguments}
            for call in (choice.message.tool_calls if choice else None) or []
        ],
        refusal=refusal_cause(finish_reason, refusal),
        thinking=jsonable_text(getattr(choice.message, "reasoning_content", None) or "") or None if choice else None,
    )


def _refusal(message: Any) -> str | None:
    """Where litellm keeps it depends on its version."""
    return getattr(message, "refusal", None) or (message.provider_specific_fields or {}).get("refusal")


def _usage(response: Any) -> Usage | None:
    """litellm reports zeros where the server counted nothing."""
    usage = getattr(response, "usage", None)
    if usage is None or not usage.total_tokens:
        return None
    return read_tokens(usage.model_dump()).usage


async def embed(
    endpoint: Endpoint, texts: list[str], params: dict[str, Json], timeout: float
) -> tuple[list[list[float]], float | None]:
    """The vectors, and what they cost if that is known."""
    response = await load_litellm().aembedding(**{**params, **endpoint.arguments(), "input": texts, "timeout": timeout})
    ordered = sorted(response.data, key=lambda item: item["index"])
    return [item["embedding"] for item in ordered], endpoint.cost_of(response)
