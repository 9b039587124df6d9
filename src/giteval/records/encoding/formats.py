"""Records to bytes and back. Only this module and `gaps` know that there is more than one format.

Every format is read into today's types, which carry no format number. A record's name is the SHA-256 of the
bytes that were first written, so one that was read is copied as bytes and never encoded again.
"""

from collections.abc import Callable
from typing import cast

import orjson
from pydantic import ValidationError

from giteval.errors import refusal
from giteval.records.base import ERASED, Json, R, Record
from giteval.records.encoding import texts
from giteval.records.encoding.codec import hash_bytes
from giteval.records.encoding.deltas import RevisionDelta
from giteval.records.judgments import Revision

FORMAT = 3
_SHARES_TEXTS = 3
# An attachment's hash is in the inputs that hold it, so it must be the same in every later format.
_ATTACHMENTS_FORMAT = 3
_TEXT_MARK = texts.MARK.encode()
_LAYOUT = orjson.OPT_SORT_KEYS | orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE


def _from_format_1(fields: dict[str, Json]) -> None:
    if fields.get("kind") == "revision":
        # It was always 1, which is what a rule that `versions` does not list has.
        fields.pop("checker", None)
    if fields.get("kind") == "attempt":
        fields["is_masking_noted"] = False


def _from_format_2(fields: dict[str, Json]) -> None:
    if fields.get("kind") == "run" and "swap" in fields:
        fields["matrix"] = fields.pop("swap")
    if fields.get("kind") == "agent" and isinstance(fields.get("settings"), dict):
        # It could only be true, which is now the default, and defaults are not stored.
        fields["settings"].pop("drop_thinking", None)
    if fields.get("kind") == "attempt":
        fields["is_thinking_handled"] = False


# Each turns a record's fields into those of the next format.
_UPGRADES: dict[int, Callable[[dict[str, Json]], None]] = {1: _from_format_1, 2: _from_format_2}


def encode(record: Record, long_texts: dict[str, bytes] | None = None) -> bytes:
    """The records of its long texts, which must be stored before it, are added to `long_texts` by hash."""

    def name_of(text: str) -> str:
        own = {"kind": "text", "text": texts.in_lines(text), "format": FORMAT}
        texts.put_away(own, name_of)
        data = as_bytes(own)
        digest = hash_bytes(data)
        if long_texts is not None:
            long_texts[digest] = data
        return digest

    fields = record.model_dump(exclude_none=True)
    texts.put_away(fields, name_of)
    fields["format"] = _ATTACHMENTS_FORMAT if record.kind == "attachment" else FORMAT
    return as_bytes(fields)


def as_bytes(fields: dict[str, Json]) -> bytes:
    return orjson.dumps(fields, option=_LAYOUT)


def hash_record(record: Record) -> str:
    return hash_bytes(encode(record))


def is_of_format_1(name: str, record: Record) -> bool:
    """For a record just as it was read."""
    fields = record.model_dump(exclude_none=True)
    return all(hash_bytes(as_bytes(fields | {"format": version})) != name for version in range(FORMAT, 1, -1))


def as_stored(record: R) -> R:
    """A definition as it will be read back, with its keys sorted, so that nothing depends on how they were typed."""
    return decode(type(record), encode(record), "")


def texts_named(data: bytes) -> list[str]:
    """The starts of the hashes of the long texts that a valid record refers to."""
    names: dict[str, str] = {}
    if _TEXT_MARK in data and (fields := orjson.loads(data)).get("format", 1) >= _SHARES_TEXTS:
        texts.put_back(fields, lambda name: names.setdefault(name, name))
    return list(names)


def _put_texts_back(fields: dict[str, Json], data: bytes, text_of: texts.Change) -> None:
    def noting(name: str) -> str:
        if (text := text_of(name)) == ERASED:
            fields.setdefault("erased", hash_bytes(data))
        return text

    texts.put_back(fields, noting)


def decode(kind: type[R], data: bytes, where: str, text_of: texts.Change | None = None) -> R:
    """A revision may come back as a `RevisionDelta`, which the store completes from its parent.

    Without `text_of`, references to long texts stay as they are.
    """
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
        if text_of and version >= _SHARES_TEXTS and _TEXT_MARK in data:
            _put_texts_back(fields, data, text_of)
    except (KeyError, TypeError):
        raise refusal("damaged_store", where, damaged) from None
    try:
        return cast(R, (RevisionDelta if kind is Revision and "dropped" in fields else kind).model_validate(fields))
    except ValidationError as error:
        problems = error.errors()
        if all(problem["type"] == "extra_forbidden" for problem in problems):
            message = f"this record has a key, {problems[0]['loc'][-1]!r}, that is unknown here; upgrade giteval."
            raise refusal("newer_format", where, message) from None
        raise refusal("damaged_store", where, damaged) from None
