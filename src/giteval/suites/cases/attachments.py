"""Reads the attachments of a file's rows: those that are inline, and those that `{file: lease.pdf}` names."""

import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from giteval.errors import GitevalError, Problem, invalid_plan
from giteval.records.base import Json
from giteval.records.encoding.attachments import ENDINGS, LABEL, Attachment, name_in
from giteval.records.encoding.file_names import local_name
from giteval.runtime.messages.attached import HEAD_BYTES, Attached, media_type_of
from giteval.runtime.messages.blocks import kind_of
from giteval.runtime.messages.chat import is_chat
from giteval.suites.files.text import LFS_POINTER
from giteval.wording import counted, preview

MAX_ATTACHMENT_BYTES = 20 * 2**20
# A run holds them all in memory.
MAX_BYTES_TOGETHER = 500 * 2**20
_SUFFIXES = (".jpg", *(f".{ending}" for ending in ENDINGS.values()))
_LONGEST_PATH = 1000
_TYPES = "PNG, JPEG, GIF, WebP, WAV, MP3, FLAC, Ogg, AAC, M4A or PDF"
_TOO_LARGE = f"is over {MAX_ATTACHMENT_BYTES // 2**20} MiB, the limit for an attachment. Make it smaller."


class _UnfitError(Exception):
    """Why a file cannot be attached."""


def _content(file: Path) -> bytes:
    if not os.path.isfile(file):
        raise _UnfitError("is not a file. A path is relative to the file that names it.")
    try:
        with file.open("rb") as opened:
            head = opened.read(HEAD_BYTES)
            if head.startswith(LFS_POINTER):
                raise _UnfitError("is only a pointer of Git LFS. Run `git lfs pull`.")
            if media_type_of(head) is None:
                raise _UnfitError(f"is not a {_TYPES} file, going by its content. Convert it, or give its text.")
            content = head + opened.read(MAX_ATTACHMENT_BYTES)
    except OSError as error:
        raise _UnfitError(f"cannot be read: {error.strerror}.") from None
    if len(content) > MAX_ATTACHMENT_BYTES:
        raise _UnfitError(_TOO_LARGE)
    return content


@dataclass
class AttachmentReader:
    """`folder` is that of the file which holds the rows."""

    folder: Path
    # A model can do nothing with a name, whereas a program may look the file up by itself.
    is_for_a_model: bool = False
    # By the start of their hashes.
    records: dict[str, Attachment] = field(default_factory=dict)
    # By name as it was written, the files that are attached, and those that were looked for in vain.
    files: dict[str, Path] = field(default_factory=dict)
    _left_as_names: list[str] = field(default_factory=list)
    _bytes: int = 0

    def read(self, value: Json, place: str, label: str = "") -> tuple[Json, dict[str, str]]:
        """The input with labels, and how each of those was written."""
        parts = [part for m in value for part in _parts(m)] if is_chat(value) else []
        problems: list[str] = []
        attached = Attached(read_file=partial(self._file, parts, f"{place}: {label}", problems))
        labelled = attached.labelled(value)
        if problems:
            raise GitevalError("invalid_plan", [Problem(place, label + problem) for problem in problems])
        for name, record in attached.records.items():
            size = len(record.data) * 3 // 4 - record.data[-2:].count("=")
            if size > MAX_ATTACHMENT_BYTES:
                raise invalid_plan(place, f"{label}the inline {record.medium} {_TOO_LARGE}")
            self._bytes += 0 if name_in(name) in self.records else size
            if self._bytes > MAX_BYTES_TOGETHER:
                limit = f"{MAX_BYTES_TOGETHER // 2**20} MiB"
                raise invalid_plan(place, f"{label}the attachments so far are over {limit}. Split the suite.")
            self.records.setdefault(name_in(name), record)
        return labelled, attached.spellings

    def _file(
        self, parts: list[Json], place: str, problems: list[str], mapping: dict[str, Json], key: str
    ) -> bytes | None:
        """None where it is only a name, or one of the `problems`."""
        name = mapping[key]
        is_part = any(mapping is part for part in parts)
        # Inspect names a file in the block itself, as in `{type: image, image: cat.png}`.
        is_inspects = is_part and key == kind_of(mapping) and key in ("image", "audio", "document")
        is_address = "://" in name and not (self.is_for_a_model and key == "file")
        if not (key == "file" or is_inspects) or is_address or LABEL.fullmatch(name) or "\0" in name:
            return None
        file = self.folder / local_name(name)
        is_alone, seems_media = len(mapping) == 1, name.lower().rstrip().endswith(_SUFFIXES)
        if len(name) < _LONGEST_PATH and not os.path.lexists(file):
            self.files[name] = file
        try:
            content = _content(file)
        except _UnfitError as error:
            problem = f"{preview(name, 200)!r} {error}"
            is_meant = is_alone and (is_part or seems_media or (self.is_for_a_model and os.path.isfile(file)))
            if is_meant or (self.is_for_a_model and (seems_media or is_part)):
                problems.append(problem)
            elif seems_media:
                self._left_as_names.append(place + problem)
            return None
        self.files[name] = file
        return content

    def find(self, label: str) -> Attachment:
        return self.records[name_in(label)]

    def notices(self) -> list[str]:
        if not self._left_as_names:
            return []
        first, *others = self._left_as_names
        more = f" So it is with {counted(len(others), 'more file')}." if others else ""
        return [f"{first} It is not attached, so the agent and the judge get only its name.{more}"]


def _parts(message: dict[str, Json]) -> list[Json]:
    content = message.get("parts") or message.get("content")
    return content if isinstance(content, list) else [content]
