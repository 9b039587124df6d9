"""Finds the attachments in an input. Inline data is known by its bytes, and so in the blocks of any provider."""

import base64
import binascii
import mimetypes
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from giteval.records.base import Json
from giteval.records.encoding.attachments import (
    BASE64,
    BASE64_URL,
    ENDINGS,
    LABEL,
    OTHER_TYPE,
    Attachment,
    labels_in,
    with_texts,
)
from giteval.records.encoding.codec import leaves
from giteval.records.encoding.formats import hash_record
from giteval.records.encoding.texts import DIGITS
from giteval.runtime.messages.blocks import is_file_kind, kind_of

# Enough of a file to tell its type.
HEAD_BYTES = 264
# In characters of Base64. What is shorter than the smallest GIF is a quotation, and no file.
_SHORTEST = 36
# Data of a type that is not known counts as an attachment from here on, if it says that it is data.
_LONG = 1000
_USUAL_TYPES = {"audio/x-wav": "audio/wav", "audio/x-flac": "audio/flac", "image/apng": "image/png"}
_PREFIX = r"data:[\w.+/-]{0,100}(?:;[\w.=%+-]{1,100}){0,4}?;base64,"
# Tools break it into lines of 76 or 64.
_DATA = r"(?:[\w+/-]{64}(?:[\w+/-]{12})?\s++)*[\w+/-]++=?=?"
_WHOLE = re.compile(rf"({_PREFIX})?({_DATA})\s*", re.ASCII)
_IN_A_TEXT = re.compile(rf"({_PREFIX})({_DATA})|(?<![\w+/-])([\w+/-]{{{_LONG},}}+=?=?)", re.ASCII)
_DATA_KEYS = {"data", "base64", "bytes", "file_data", "image", "audio"}
_ADDRESS = re.compile(r"(?:https?|gs|s3|file)://\S+")
_SEEN_OR_HEARD = ("image", "audio", "video")


def media_type_of(head: bytes) -> str | None:
    """None unless these bytes begin a file that can be attached."""
    import filetype

    found = filetype.guess_mime(head[:HEAD_BYTES]) if head else None
    return usual if (usual := _USUAL_TYPES.get(found or "", found)) in ENDINGS else None


def _decoded(data: str) -> bytes:
    try:
        return base64.urlsafe_b64decode(data + "==")
    except binascii.Error:
        return b""


@dataclass
class Attached:
    """The attachments of one value, by label."""

    records: dict[str, Attachment] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    # Where they are read from files: given a mapping and one of its keys, the bytes of the file that it names, if any.
    read_file: Callable[[dict[str, Json], str], bytes | None] = lambda mapping, key: None

    def _add(self, content: bytes, spelling: str) -> str:
        media_type = media_type_of(content) or OTHER_TYPE
        record = Attachment(media_type=media_type, data=base64.b64encode(content).decode())
        start = f"[{record.medium} {hash_record(record)[:DIGITS]}"
        label, number = f"{start}]", 1
        while self.spellings.setdefault(label, spelling) != spelling:
            label = f"{start} #{(number := number + 1)}]"
        self.records[label] = record
        return label

    def _inline(self, prefix: str | None, data: str, *, in_block: bool = False) -> str | None:
        found = media_type_of(_decoded(data[:64])) if len(data) >= _SHORTEST else None
        # Two bytes make an MP3, and a path such as //server/share has them.
        is_media = found and (prefix or len(data) >= _LONG or not found.startswith("audio"))
        if (is_media or in_block or (prefix and len(data) >= _LONG)) and (content := _decoded(data)):
            return self._add(content, (prefix or "") + (BASE64_URL if "-" in data or "_" in data else BASE64))
        return None

    def in_text(self, text: str) -> str:
        """With a label in the place of each piece of inline data."""
        if len(text) < _SHORTEST:
            return text
        if (whole := _WHOLE.fullmatch(text)) and (label := self._inline(whole[1], whole[2])):
            return label
        if len(text) < _LONG and ";base64," not in text:
            return text
        return _IN_A_TEXT.sub(lambda found: self._inline(found[1], found[2] or found[3]) or found[0], text)

    def labelled(self, value: Json, *, in_block: bool = False) -> Json:
        """With a label in the place of each attachment. All else stays as it was written."""
        if isinstance(value, list):
            return [self.labelled(item) for item in value]
        if not isinstance(value, dict):
            return self.in_text(value) if isinstance(value, str) else value
        in_block = (in_block or is_file_kind(kind_of(value))) and value.get("type") != "text"
        return {key: self._field(value, key, in_block=in_block) for key in value}

    def _field(self, mapping: dict[str, Json], key: str, *, in_block: bool) -> Json:
        value = mapping[key]
        if not isinstance(value, str):
            return self.labelled(value, in_block=in_block)
        whole = _WHOLE.fullmatch(value) if in_block else None
        is_data = whole and (whole[1] or (key in _DATA_KEYS and len(value) >= _SHORTEST))
        if whole and is_data and (label := self._inline(whole[1], whole[2], in_block=True)):
            return label
        if (text := self.in_text(value)) == value and (content := self.read_file(mapping, key)):
            return self._add(content, value)
        return text


def without_data(value: Json) -> Json:
    """For what is only shown or stored. The bytes of its inline data are let go."""
    return with_texts(value, lambda text: Attached().in_text(text))


def _names_media(name: str) -> bool:
    return (mimetypes.guess_type(name.partition("?")[0])[0] or "").startswith(_SEEN_OR_HEARD)


def _is_written_out(block: dict[str, Json]) -> bool:
    """Anthropic, LangChain and Bedrock also give plain text as a document."""
    inner = (_is_written_out(item) for item in block.values() if isinstance(item, dict))
    return "text" in block or block.get("type") in ("text", "content") or any(inner)


def only_named(value: Json, *, is_part: bool = False) -> Iterator[str]:
    """The images, sounds and documents that an input refers to, and whose bytes it does not hold."""
    if isinstance(value, list):
        for item in value:
            yield from only_named(item, is_part=is_part)
    elif isinstance(value, str):
        if _ADDRESS.fullmatch(value) and _names_media(value):
            yield value
    elif isinstance(value, dict):
        is_block = is_file_kind(kind_of(value)) or (is_part and any(map(is_file_kind, value)))
        addresses = [text for text in leaves(value) if _ADDRESS.fullmatch(text)] if is_block else []
        if is_block and (is_part or addresses):
            if not (labels_in(value) or _is_written_out(value)):
                yield addresses[0] if addresses else max(leaves(value), key=len, default="a part")
            return
        for key, item in value.items():
            if not isinstance(item, str):
                yield from only_named(item, is_part="role" in value and key in ("content", "parts"))
            elif LABEL.fullmatch(item):
                continue
            elif (_ADDRESS.fullmatch(item) and is_file_kind(key) and any(map(key.__contains__, _SEEN_OR_HEARD))) or (
                value.keys() == {"file"} and _names_media(item)
            ):
                yield item
            else:
                yield from only_named(item)
