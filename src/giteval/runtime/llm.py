"""One request to a model through litellm. Deadlines, retries and fallbacks belong to the caller."""

import logging
import os
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import orjson

from giteval.records.base import Input, Json
from giteval.records.codec import as_text
from giteval.records.runs import Usage
from giteval.runtime.settle import settle_text


@dataclass(frozen=True)
class Endpoint:
    model: str
    api_base: str | None = None
    api_key_env: str | None = None

    def arguments(self) -> dict[str, Json]:
        key = os.environ.get(self.api_key_env) if self.api_key_env else None
        if self.api_base and not key and self.model.startswith("openai/"):
            # The client insists on a key that a local server does not need.
            key = os.environ.get("OPENAI_API_KEY") or "unused"
        # Without max_retries=0, one call is three requests.
        return {"model": self.model, "api_base": self.api_base, "api_key": key, "max_retries": 0}


@dataclass(frozen=True)
class Completion:
    text: str | None
    finish_reason: str | None
    model: str | None
    usage: Usage | None
    cost: float | None
    tools: list[str]


def keep_litellm_offline() -> None:
    """Otherwise importing it fetches a price list and reads `.env`."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")


@cache
def load_litellm() -> Any:
    """Takes seconds, so call it before any deadline starts, and only when a model will be called."""
    keep_litellm_offline()
    import litellm

    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm


async def complete(
    endpoint: Endpoint, messages: list[dict[str, Json]], params: dict[str, Json], timeout: float
) -> Completion:
    arguments = {**params, **endpoint.arguments(), "messages": messages, "timeout": timeout}
    response = await load_litellm().acompletion(**arguments)
    choice = response.choices[0] if response.choices else None
    text = choice.message.content if choice else None
    usage = getattr(response, "usage", None)
    counted = usage is not None and usage.total_tokens
    return Completion(
        text=None if text is None else settle_text(text),
        finish_reason=choice.finish_reason if choice else None,
        model=response.model,
        usage=_usage(usage) if counted else None,
        cost=response._hidden_params.get("response_cost") or None if counted else None,
        tools=[call.function.name for call in (choice.message.tool_calls if choice else None) or []],
    )


def _usage(usage: Any) -> Usage:
    return Usage(
        input_tokens=usage.prompt_tokens,
        output_tokens=usage.completion_tokens,
        total_tokens=usage.total_tokens,
    )


@cache
def _price_list() -> dict[str, Json]:
    """litellm's bundled list, read as a file: importing litellm mid-attempt would stall the other attempts."""
    package = find_spec("litellm")
    file = Path(package.origin or "" if package else "").with_name("model_prices_and_context_window_backup.json")
    return dict(orjson.loads(file.read_bytes())) if file.is_file() else {}


def price(model: str, usage: Usage) -> float | None:
    """What these tokens cost at list price, or None for a model that is not in the list."""
    rates = _price_list().get(model) or _price_list().get(model.partition("/")[2]) or {}
    if "input_cost_per_token" not in rates or usage.input_tokens is None or usage.output_tokens is None:
        return None
    output_rate = rates.get("output_cost_per_token", 0)
    return float(usage.input_tokens * rates["input_cost_per_token"] + usage.output_tokens * output_rate)


def as_messages(case_input: Input) -> list[dict[str, Json]]:
    return case_input if isinstance(case_input, list) else [{"role": "user", "content": as_text(case_input)}]


async def embed(
    endpoint: Endpoint, texts: list[str], params: dict[str, Json], timeout: float
) -> tuple[list[list[float]], float | None]:
    """The vectors, and what they cost if that is known."""
    response = await load_litellm().aembedding(**{**params, **endpoint.arguments(), "input": texts, "timeout": timeout})
    ordered = sorted(response.data, key=lambda item: item["index"])
    return [item["embedding"] for item in ordered], response._hidden_params.get("response_cost") or None
