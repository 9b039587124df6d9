"""Reads an exception from any client: whose fault it is, and how long the server asks us to wait."""

import math
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path

from giteval.errors import InfrastructureError
from giteval.records.runs import Failure
from giteval.runtime.settle import settle_text

# By name, so that no client library has to be imported or even installed.
_TRANSPORT_ERRORS = {
    "TimeoutError",
    "ConnectionError",
    "gaierror",
    "RemoteDisconnected",
    "TimeoutException",  # httpx
    "NetworkError",
    "RemoteProtocolError",
    "ProxyError",
    "Timeout",  # requests, litellm
    "ChunkedEncodingError",
    "APIConnectionError",  # openai, anthropic
    "ClientConnectionError",  # aiohttp
    "EndpointConnectionError",  # botocore
}
_EXHAUSTED_CODES = ("insufficient_quota", "arrearage", "insufficient balance", "credit balance is too low")
_UNKNOWN_MODEL = ("model_not_found", "llm provider not provided", "model not exist", "invalid model")
_MISSING_KEY = ("missing credentials", "api_key client option must be set")
_MODEL_CLIENTS = ("litellm", "openai", "anthropic")


class StepBudgetError(Exception):
    """The attempt took more steps than `policy.max_steps`."""


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The error, what it was raised `from`, and the members of a group.

    What was merely being handled is left out: a bug in an agent's error handler is the agent's.
    """
    pending, seen = [error], set[int]()
    while pending:
        current = pending.pop(0)
        if id(current) not in seen:
            seen.add(id(current))
            yield current
            inner = [current.__cause__, getattr(current, "reason", None), *getattr(current, "exceptions", ())]
            pending += [item for item in inner if isinstance(item, BaseException)]


def _status(error: BaseException) -> int | None:
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status", "code"):
            if isinstance(value := getattr(holder, name, None), int) and 400 <= value < 600:
                return int(value)
    return None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The header is a number of seconds or a date."""
    value = next((value for name, value in headers.items() if name.lower() == "retry-after"), "")
    with suppress(ValueError):
        return max(0.0, float(value)) if math.isfinite(float(value)) else None
    with suppress(ValueError, TypeError):
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return None


def _wait(error: BaseException) -> float | None:
    if isinstance(error, InfrastructureError):
        return retry_after({"retry-after": str(error.retry_after)})
    response_headers = getattr(getattr(error, "response", None), "headers", None)
    own = getattr(error, "litellm_response_headers", None), getattr(error, "headers", None)
    waits = (retry_after(headers) for headers in (*own, response_headers) if hasattr(headers, "items"))  # type: ignore[arg-type]
    return next((wait for wait in waits if wait is not None), None)


def _says(error: BaseException, phrases: tuple[str, ...]) -> bool:
    text = f"{_message(error)} {getattr(error, 'code', '')} {getattr(error, 'body', '')}".lower()
    return any(phrase in text for phrase in phrases)


def is_exhausted(error: BaseException) -> bool:
    """An empty account, which no wait cures."""
    return _status(error) == 402 or (_status(error) is not None and _says(error, _EXHAUSTED_CODES))


def _is_setup(error: BaseException) -> bool:
    if _status(error) in (401, 403) or is_exhausted(error):
        return True
    from_model = type(error).__module__.partition(".")[0] in _MODEL_CLIENTS
    return from_model and (_status(error) == 404 or _says(error, _UNKNOWN_MODEL + _MISSING_KEY))


def is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500


def _is_infrastructure(error: BaseException) -> bool:
    names = {base.__name__ for base in type(error).__mro__}
    transport = isinstance(error, InfrastructureError) or bool(names & _TRANSPORT_ERRORS)
    return transport or is_transient(_status(error) or 0) or _is_setup(error)


def _message(error: BaseException) -> str:
    try:
        return settle_text(str(error))
    except Exception:
        return ""


def classify(error: BaseException) -> tuple[bool, Failure]:
    """Whether infrastructure is to blame, and what to keep of the error."""
    name, message = type(error).__name__, _message(error)
    for cause in _causes(error):
        if _is_infrastructure(cause):
            status, wait, setup = _status(cause), _wait(cause), _is_setup(cause)
            return True, Failure(type=name, message=message, status=status, retry_after=wait, setup=setup)
    return False, Failure(type=name, message=message, status=_status(error), traceback=_frames(error))


def _frames(error: BaseException) -> str | None:
    """Where it was raised, by file name alone: a record holds no path of the machine that made it."""
    ours = str(Path(__file__).parents[1])
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)]
    lines = [f"{Path(f.filename).name}:{f.lineno} in {f.name}: {f.line}" for f in frames[-8:]]
    return settle_text("\n".join(lines)) or None
