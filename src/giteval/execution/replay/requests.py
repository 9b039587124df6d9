"""A request as a list of texts, which are equal exactly when its address and its body mean the same."""

import json
import re
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlsplit

from giteval.execution.wire.asking import model_path
from giteval.execution.wire.heard import HeardCall
from giteval.records import identity
from giteval.records.base import Json
from giteval.records.encoding.codec import hash_bytes
from giteval.records.replay.traffic import Party

_CONVERSATIONS = ("messages", "input", "contents")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_FORM = re.compile(r"[\w.%+\[\]-]+=[^&\s]*(?:&[\w.%+\[\]-]+=[^&\s]*)*")
_DATA = re.compile(r"(?<![\w+/=-])[\w+/=-]{1000,}+", re.ASCII)
# The id that ties a result to its call. Some clients make it up anew each time.
_ID_OF_A_RESULT = re.compile(
    r'"(?:tool_call_id|call_id|tool_use_id|toolUseId|function_?[Rr]esponse":\{"id)":"([^"\\]+)"'
)
_ANY_ID = re.compile(r'(?:(?<=[_"]id":")|(?<=UseId":"))[^"\\]+(?=")')
# What a model's request carries for a server that the provider calls, such as an MCP server.
_CREDENTIALS = re.compile(r"authorization\w*|authentication|\w*headers|api_key")
# What is under these may have any name.
_NAMED_BY_A_SCHEMA = ("properties", "$defs", "definitions")
_NAMES_CREDENTIALS = re.compile(rf'"(?:{_CREDENTIALS.pattern})":')


def compact(value: Json, *, sort_keys: bool = False) -> str:
    """Unlike orjson, `json` keeps a number of any size."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys)


def parts_of(call: HeardCall, party: Party) -> list[str]:
    """The address, and then objects that make the body when they are merged. Raises `ValueError` if it is unread."""
    if call.body is None:
        raise ValueError("its body was streamed")
    try:
        text = call.body if isinstance(call.body, str) else call.body.decode()
    except UnicodeDecodeError:
        assert isinstance(call.body, bytes)
        return [address_of(call, party), _stand_in(call.body)]
    body = None
    with suppress(ValueError, RecursionError):
        body = json.loads(text, parse_float=_number)
    if isinstance(body, dict):
        parts = _fields(body) if party == "service" else _with_numbered_ids(_fields(_what_is_asked(body)))
    elif body is not None:
        parts = [compact(body, sort_keys=True)]
    else:
        parts = [_sorted_query(text) if _FORM.fullmatch(text) else text] if text else []
    return [address_of(call, party), *(_DATA.sub(lambda data: _stand_in(data[0].encode()), part) for part in parts)]


def _number(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() and abs(number) < 2**53 else number


def _stand_in(data: bytes) -> str:
    return f"[data {hash_bytes(data)[:16]}]"


def _sorted_query(query: str) -> str:
    """The values of one name keep their order."""
    pairs = sorted(parse_qsl(query, keep_blank_values=True, errors="backslashreplace"), key=lambda pair: pair[0])
    return "&".join(f"{name}={value.replace('&', '%26')}" for name, value in pairs)


def address_of(call: HeardCall, party: Party) -> str:
    url = urlsplit(call.url)
    port = f":{url.port}" if url.port not in (None, _DEFAULT_PORTS.get(url.scheme)) else ""
    place = f"{url.scheme}://{url.hostname}{port}{unquote(url.path, errors='backslashreplace') or '/'}"
    address = f"{place}?{_sorted_query(url.query)}" if url.query else place
    if party == "service":
        return f"{call.method} {address}"
    return f"{call.method} {model_path(call.method, call.path)} at {identity.chosen_server(address)}"


def _what_is_asked(body: dict[str, Json]) -> dict[str, Json]:
    """To a model, a field that is null is one that is left out."""
    asked = {}
    for key, value in body.items():
        if key in _CONVERSATIONS and isinstance(value, list):
            asked[key] = [{k: v for k, v in m.items() if v is not None} if isinstance(m, dict) else m for m in value]
        elif value is not None and (key, value) != ("stream", False):
            field = {key: value}
            asked |= _without_credentials(field) if _NAMES_CREDENTIALS.search(compact(field)) else field
    return asked


def _without_credentials(value: Json) -> Json:
    if isinstance(value, list):
        return list(map(_without_credentials, value))
    if not isinstance(value, dict):
        return value
    kept = ((key, item) for key, item in value.items() if not _CREDENTIALS.fullmatch(key))
    return {key: item if key in _NAMED_BY_A_SCHEMA else _without_credentials(item) for key, item in kept}


def _fields(body: dict[str, Json]) -> list[str]:
    lists = [key for key in _CONVERSATIONS if isinstance(body.get(key), list) and body[key]]
    fields = [{key: body[key]} for key in sorted(body) if key not in lists]
    return [compact(part, sort_keys=True) for part in [*fields, *({k: [item]} for k in lists for item in body[k])]]


def _with_numbered_ids(parts: list[str]) -> list[str]:
    tied = {found for part in parts for found in _ID_OF_A_RESULT.findall(part)}
    numbers: dict[str, str] = {}

    def numbered(found: re.Match[str]) -> str:
        return numbers.setdefault(found[0], f"call {len(numbers) + 1}") if found[0] in tied else found[0]

    return [_ANY_ID.sub(numbered, part) for part in parts] if tied else parts
