"""Records to bytes and back. Only this module and `gaps` know that there is more than one format.

Every format is read into today's types, which carry no format number. A record's name is the SHA-256 of the
bytes that were first written, so one that was read is copied as bytes and never encoded again.
"""

from collections.abc import Callable
from typing import cast

import orjson
from pydantic import ValidationError

from giteval.errors import refusal
from giteval.records.base import Json, R, Record
from giteval.records.encoding.codec import hash_bytes
from giteval.records.encoding.deltas import RevisionDelta
from giteval.records.judgments import Revision

FORMAT = 3
_LAYOUT = orjson.OPT_SORT_KEYS | orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE


def _from_format_1(fields: dict[str, Json]) -> None:
    if fields.get("kind") == "revision":
        # It was always 1, which is what a rule that `versions` does not list has.
        fields.pop("checker", None)
    if fields.get("kind") == "attempt":
        fields["is_masking_noted"] = False


# Each turns a record's fields into those of the next format.
_UPGRADES: dict[int, Callable[[dict[str, Json]], None]] = {1: _from_format_1}


def encode(record: Record) -> bytes:
    return _in_format(record, FORMAT)


def _in_format(record: Record, version: int) -> bytes:
    fields = record.model_dump(exclude_none=True)
    fields["format"] = version
    return orjson.dumps(fields, option=_LAYOUT)


def hash_record(record: Record) -> str:
    return hash_bytes(encode(record))


def is_of_format_1(name: str, record: Record) -> bool:
    """For a record just as it was read."""
    return all(hash_bytes(_in_format(record, version)) != name for version in range(FORMAT, 1, -1))


def as_stored(record: R) -> R:
    """As it will be read back, with its keys sorted, so that nothing depends on the order they were typed in."""
    return decode(type(record), encode(record), "")


def decode(kind: type[R], data: bytes, where: str) -> R:
    """A revision may come back as a `RevisionDelta`, which the store completes from its parent."""
    damaged = f"not a valid {kind.__name__.lower()} record. `giteval verify` says what to restore."
    try:
        fields = orjson.loads(data)
    except orjson.JSONDecodeError:
        raise refusal("damaged_store", where, damaged) from None
    version = fields.pop("format", 1) if isinstance(fields, dict) else None
    if not isinstance(version, int) or version < 1:
        raise refusal("damaged_store", where, damaged)
    if version > FORMAT:
        message = f"this record has format {version}, and this giteval reads {FORMAT}; upgrade giteval."
        raise refusal("newer_format", where, message)
    for older, upgrade in _UPGRADES.items():
        if version <= older:
            upgrade(fields)
    try:
        return cast(R, (RevisionDelta if kind is Revision and "dropped" in fields else kind).model_validate(fields))
    except ValidationError as error:
        problems = error.errors()
        if all(problem["type"] == "extra_forbidden" for problem in problems):
            message = f"this record has a key, {problems[0]['loc'][-1]!r}, that is unknown here; upgrade giteval."
            raise refusal("newer_format", where, message) from None
        raise refusal("damaged_store", where, damaged) from None
