"""An image, a sound or a PDF is a record of its own. A case has a label for it, such as `[image 0123456789abcdef]`.

The label goes by the bytes alone, so whatever compares two inputs also compares their attachments.
"""

import base64
import re
from collections.abc import Callable, Mapping
from typing import Literal

from giteval.records.base import Json, Record
from giteval.records.encoding.codec import leaves
from giteval.records.encoding.texts import DIGITS

# By media type, the ending of such a file. No browser runs any of these.
ENDINGS = {
    **{f"image/{ending}": ending for ending in ("png", "jpeg", "gif", "webp")},
    **{f"audio/{ending}": ending for ending in ("wav", "flac", "ogg", "aac")},
    "audio/mpeg": "mp3",
    "audio/mp4": "m4a",
    "application/pdf": "pdf",
}
# Inline data of any other type is kept too, but is shown to no one.
OTHER_TYPE = "application/octet-stream"
# A case that writes the same bytes in two ways has a `#2`.
LABEL = re.compile(rf"(\[(?:image|audio|PDF|data) [0-9a-f]{{{DIGITS}}}(?: #\d{{1,4}})?\])")
# Where the data stood in what was written, as in `data:image/png;base64,<base64>`. Any other spelling is a file's name.
BASE64, BASE64_URL = "<base64>", "<base64url>"
# By label, how each attachment of a case was written.
Spellings = Mapping[str, str]


class Attachment(Record):
    kind: Literal["attachment"] = "attachment"
    media_type: str
    # In Base64.
    data: str

    @property
    def medium(self) -> str:
        if self.media_type not in ENDINGS:
            return "data"
        return "PDF" if self.media_type == "application/pdf" else self.media_type.partition("/")[0]

    @property
    def ending(self) -> str:
        return ENDINGS.get(self.media_type, "bin")

    @property
    def content(self) -> bytes:
        return base64.b64decode(self.data)

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


# Gives the attachment that a label stands for.
Finder = Callable[[str], Attachment]


def name_in(label: str) -> str:
    """The start of its record's hash."""
    return label.split()[1][:DIGITS]


def labels_in(value: Json) -> list[str]:
    return list(dict.fromkeys(label for text in leaves(value) for label in LABEL.findall(text)))


def is_inline(spelling: str) -> bool:
    return spelling.endswith((BASE64, BASE64_URL))


def spelt_out(spelling: str, attachment: Attachment) -> str:
    if spelling.endswith(BASE64_URL):
        return spelling.removesuffix(BASE64_URL) + attachment.data.replace("+", "-").replace("/", "_")
    return spelling.removesuffix(BASE64) + attachment.data if is_inline(spelling) else spelling


def with_texts(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {key: with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def with_labels_as(value: Json, texts: Mapping[str, str]) -> Json:
    """Other labels stay."""
    return with_texts(value, lambda text: LABEL.sub(lambda label: texts.get(label[0], label[0]), text))


def as_written(value: Json, spellings: Spellings | None, find: Finder) -> Json:
    if not spellings:
        return value
    return with_labels_as(value, {label: spelt_out(spelling, find(label)) for label, spelling in spellings.items()})


def words_of(content: Json) -> str:
    """The parts of a message, each as its text or its labels."""

    def words(part: Json) -> str:
        text = part.get("text") if isinstance(part, dict) else part
        return text if isinstance(text, str) else " ".join(labels_in(part))

    return "\n".join(filter(None, map(words, content if isinstance(content, list) else [content])))
