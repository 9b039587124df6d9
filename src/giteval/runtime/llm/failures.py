"""Reads an exception from any client: whose fault it is, and how long the server asks us to wait."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError

from giteval.errors import InfrastructureError
from giteval.records.base import Json
from giteval.records.runs import Failure
from giteval.runtime.jsonable import jsonable_text
from giteval.runtime.llm.error_events import status_named
from giteval.runtime.llm.setup_faults import names_setup_fault
from giteval.runtime.llm.waits import retry_after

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
_NO_CREDENTIALS = {"NoCredentialsError", "PartialCredentialsError", "DefaultCredentialsError"}
_MODEL_CLIENTS = ("litellm.", "openai.", "anthropic.", "google.genai.", "groq.", "mistralai.", "cohere.", "ollama.")
_SETUP_STATUSES = (401, 402, 403, 404, 405)
# Of a server's words, only this many characters are searched.
MAX_SAID = 2**16


class StepBudgetError(Exception):
    """The attempt took more steps than `policy.max_steps`."""


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The error, what it was raised `from`, and the members of a group.

    What was merely being handled is left out: a bug in an agent's error handler is the agent's.
    """
    pending = [error]
    seen: set[int] = set()
    while pending:
        current = pending.pop(0)
        if id(current) not in seen:
            seen.add(id(current))
            yield current
            inner = [current.__cause__, getattr(current, "reason", None), *getattr(current, "exceptions", ())]
            pending += [item for item in inner if isinstance(item, BaseException)]


def _boto_metadata(error: BaseException) -> dict[str, Json]:
    response = getattr(error, "response", None)
    metadata = response.get("ResponseMetadata") if isinstance(response, dict) else None
    return metadata if isinstance(metadata, dict) else {}


def _status(error: BaseException) -> int | None:
    holders = (error, getattr(error, "response", None))
    values = [getattr(holder, name, None) for holder in holders for name in ("status_code", "status", "code")]
    values.append(_boto_metadata(error).get("HTTPStatusCode"))
    status = next((int(value) for value in values if isinstance(value, int) and 400 <= value < 600), None)
    if status is None and (_is_from_model(error) or type(error).__name__ == "EventStreamError"):
        # The stream began with a 200, and then failed.
        return status_named(getattr(error, "body", None) or getattr(error, "response", None))
    return status


def _is_from_model(error: BaseException) -> bool:
    return f"{type(error).__module__}.".startswith(_MODEL_CLIENTS)


def _layers(error: BaseException) -> list[BaseException]:
    """litellm raises its own error while it handles the client's, which alone may hold the whole reply."""
    layers = [error]
    while _is_from_model(layers[-1]) and (inner := layers[-1].__context__) and inner not in layers:
        if _status(inner) != _status(error):
            break
        layers.append(inner)
    return layers


def _said(error: BaseException) -> str:
    parts = [_message(error), getattr(error, "code", ""), getattr(error, "body", ""), getattr(error, "details", "")]
    # A body that was streamed, or is closed, cannot be read.
    with suppress(Exception):
        parts.append(error.read(MAX_SAID) if isinstance(error, HTTPError) else error.response.text)  # type: ignore[attr-defined]
    return " ".join(str(part)[:MAX_SAID] for part in parts)


def _headers(error: BaseException) -> dict[str, str]:
    found = (
        _boto_metadata(error).get("HTTPHeaders"),
        getattr(getattr(error, "response", None), "headers", None),
        getattr(error, "headers", None),
        getattr(error, "litellm_response_headers", None),
    )
    return {str(name): value for headers in found if hasattr(headers, "items") for name, value in headers.items()}  # type: ignore[union-attr]


def is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500


def http_failure(status: int, headers: Mapping[str, str], said: str, sent: str) -> Failure:
    """For a reply that we read ourselves. Words that the request held, in `sent`, are only an echo."""
    setup = status in _SETUP_STATUSES or names_setup_fault(said[:MAX_SAID], sent=sent)
    wait = retry_after(headers, said[:MAX_SAID], status)
    return Failure(type=f"HTTP {status}", message=said.strip(), status=status, retry_after=wait, setup=setup)


def is_outage(failure: Failure) -> bool:
    """For a request to a server. One without a status never got a reply."""
    return failure.setup or failure.status is None or is_transient(failure.status)


def _as_infrastructure(cause: BaseException, failure: Failure) -> Failure | None:
    """The failure with what this cause adds to it, unless the cause is the agent's own."""
    status = _status(cause)
    names = {base.__name__ for base in type(cause).__mro__}
    from_model = _is_from_model(cause)
    layers = _layers(cause)
    # Only a server's words count. An agent's own error may say anything.
    said = " ".join(map(_said, layers)) if status or from_model else ""
    setup = (
        status in (401, 402, 403)
        or (from_model and status == 404)
        or bool(names & _NO_CREDENTIALS)
        or names_setup_fault(said, from_model=from_model)
    )
    headers = {name: value for layer in layers for name, value in _headers(layer).items()}
    if isinstance(cause, InfrastructureError):
        headers["retry-after"] = str(cause.retry_after)
    elif not (setup or names & _TRANSPORT_ERRORS or is_transient(status or 0)):
        return None
    wait = retry_after(headers, said, status)
    return failure.model_copy(update={"status": status, "retry_after": wait, "setup": setup})


def _message(error: BaseException) -> str:
    try:
        return jsonable_text(str(error))
    except Exception:
        return ""


def classify(error: BaseException) -> tuple[bool, Failure]:
    """Whether infrastructure is to blame, and what to keep of the error."""
    failure = Failure(type=type(error).__name__, message=_message(error), status=_status(error))
    for cause in _causes(error):
        if blamed := _as_infrastructure(cause, failure):
            return True, blamed
    return False, failure.model_copy(update={"traceback": _frames(error)})


def _frames(error: BaseException) -> str | None:
    """Where it was raised. A record holds no path of this machine, and no line of code, which may be uncommitted."""
    ours = str(Path(__file__).parents[2])
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)]
    lines = [f"{Path(f.filename).name}:{f.lineno} in {f.name}" for f in frames[-8:]]
    return jsonable_text("\n".join(lines)) or None
