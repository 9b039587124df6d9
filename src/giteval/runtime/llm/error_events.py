"""An error that comes in the middle of a stream has no status of its own. This gives it the one that it names."""

from giteval.records.base import Json
from giteval.runtime.json_paths import value_at

# By the type or code that Anthropic, OpenAI and Bedrock give.
_STATUSES = {
    **dict.fromkeys(("invalid_request_error", "context_length_exceeded", "invalid_prompt", "validationexception"), 400),
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded", "throttlingexception"), 429),
    **dict.fromkeys(("api_error", "server_error", "internalserverexception", "modelstreamerrorexception"), 500),
    **dict.fromkeys(("server_is_overloaded", "service_unavailable_error", "serviceunavailableexception"), 503),
    **dict.fromkeys(("timeout_error", "vector_store_timeout", "modeltimeoutexception"), 504),
    "overloaded_error": 529,
}
# OpenAI's codes for an input that it will not take.
_ABOUT_THE_INPUT = ("image", "policy")


def status_named(event: Json) -> int | None:
    places = (*(value_at(event, path) for path in (["error"], ["Error"], ["response", "error"])), event)
    codes = [
        str(place.get(key)).lower()
        for place in places
        if isinstance(place, dict)
        for key in ("status", "status_code", "code", "Code", "type")
    ]
    numbers = (int(code) for code in codes if len(code) == 3 and code.isdecimal() and 400 <= int(code) < 600)
    words = (_STATUSES.get(code) or (400 if any(word in code for word in _ABOUT_THE_INPUT) else None) for code in codes)
    return next(numbers, None) or next(filter(None, words), None)
