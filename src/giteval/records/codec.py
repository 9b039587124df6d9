"""Records to bytes and back. A record's identity is the SHA-256 of the bytes that were first written."""

from hashlib import sha256
from typing import TypeVar

import orjson
from pydantic import ValidationError

from giteval.errors import refusal
from giteval.records.base import FORMAT, Json, Record

R = TypeVar("R", bound=Record)

NAME_DIGITS = 16
_LAYOUT = orjson.OPT_SORT_KEYS | orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE


def encode(record: Record) -> bytes:
    return orjson.dumps(record.model_dump(exclude_none=True), option=_LAYOUT)


def hash_bytes(data: bytes) -> str:
    return sha256(data).hexdigest()


def hash_record(record: Record) -> str:
    return hash_bytes(encode(record))


def digest(value: Json) -> str:
    """Recognises equal values. It is no record's name."""
    return hash_bytes(orjson.dumps(value, option=orjson.OPT_SORT_KEYS))


def as_text(value: Json) -> str:
    """Text as it is, anything else as JSON."""
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def decode(kind: type[R], data: bytes, where: str) -> R:
    try:
        fields = orjson.loads(data)
        version = fields.get("format") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > FORMAT:
            message = f"this record has format {version}, and this giteval reads {FORMAT}; upgrade giteval."
            raise refusal("newer_format", where, message)
        return kind.model_validate(fields)
    except (orjson.JSONDecodeError, ValidationError) as error:
        if isinstance(error, ValidationError) and all(e["type"] == "extra_forbidden" for e in error.errors()):
            message = f"this record has a key, {error.errors()[0]['loc'][-1]!r}, that is unknown here;"
            raise refusal("newer_format", where, f"{message} upgrade giteval.") from None
        message = f"not a valid {kind.__name__.lower()} record. `giteval verify` says what to restore."
        raise refusal("damaged_store", where, message) from None
