"""Keeps litellm from searching again for a price that it did not find, and from writing logs that nobody reads.

Without this, the `judging` benchmark takes at least 8% longer.
"""

import uuid
from datetime import datetime
from typing import Any

from giteval.records.base import Json

_LISTENERS = ("callbacks", "success_callback", "_async_success_callback")
# The model asked for, its address, and the model that answered.
_unpriced: set[tuple[str, str | None, str | None]] = set()


def _states_its_cost(response: Any) -> bool:
    """OpenRouter and litellm's proxy send the cost with the response."""
    hidden = response._hidden_params
    names = [*(hidden.get("additional_headers") or ()), *dict(response.usage)]
    return hidden.get("response_cost") is not None or any("cost" in name for name in names)


def has_listeners(litellm: Any) -> bool:
    return bool(litellm.max_budget) or any(getattr(litellm, name, None) for name in _LISTENERS)


def with_own_log(litellm: Any, arguments: dict[str, Json]) -> dict[str, Json]:
    """With the log that litellm would otherwise make for the call itself."""
    if "litellm_logging_obj" in arguments:
        return arguments
    log, arguments = litellm.utils.function_setup(
        "acompletion", litellm.utils.Rules(), datetime.now(), **arguments, litellm_call_id=str(uuid.uuid4())
    )
    return {**arguments, "litellm_logging_obj": log}


def with_less_bookkeeping(litellm: Any, arguments: dict[str, Json]) -> dict[str, Json]:
    """The arguments of `acompletion`, with a log of this call alone. Users' callbacks still get all of it."""
    if has_listeners(litellm) or arguments.keys() & _LISTENERS:
        return arguments
    arguments = with_own_log(litellm, arguments)
    log = arguments["litellm_logging_obj"]
    look_up = log.response_cost_calculator

    def cost(result: Any, **details: object) -> float | None:
        is_counted = isinstance(result, litellm.ModelResponse) and getattr(result, "usage", None)
        if not is_counted or _states_its_cost(result):
            return look_up(result, **details)  # type: ignore[no-any-return]
        key = arguments["model"], arguments["api_base"], result.model
        found = None if key in _unpriced else look_up(result, **details)
        if not found and result.usage.total_tokens:
            _unpriced.add(key)
        return found

    log.response_cost_calculator = cost
    # Deferred logging runs only when litellm's proxy asks for it, so here it never does.
    log.defer_async_logging = True
    return arguments
