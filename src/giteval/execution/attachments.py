"""Gives an attempt its case's attachments, in the form that its kind of agent can use."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from giteval.records.base import Json
from giteval.records.encoding.attachments import (
    Attachment,
    as_written,
    is_inline,
    labels_in,
    name_in,
    spelt_out,
    with_labels_as,
    with_texts,
)
from giteval.runtime.messages.parts import Message, as_part, with_blocks_as, with_parts


@dataclass(frozen=True)
class CaseAttachments:
    """By label."""

    records: dict[str, Attachment] = field(default_factory=dict, repr=False)
    spellings: dict[str, str] = field(default_factory=dict)
    # Of those that the case names as files.
    files: dict[str, Path] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.records)

    def as_written(self, value: Json) -> Json:
        return as_written(value, self.spellings, self.records.__getitem__)

    def for_a_model(self, messages: list[Message], case_input: Json) -> list[Message]:
        """With a part for each attachment of the input that the messages were made from."""
        records = (
            {label: self.records[label] for label in labels_in(case_input) if label in self.records} if self else {}
        )
        return with_parts(messages, records, self.spellings) if records else messages

    def file_label(self, value: Json) -> str | None:
        """If it is `{file: NAME}` and no more."""
        is_alone = isinstance(value, dict) and value.keys() == {"file"} and isinstance(value["file"], str)
        return value["file"] if is_alone and value["file"] in self.files else None

    def with_files_as_parts(self, case_input: Json) -> Json:
        """Where it is a chat, which the agent is likely to pass on to a model."""

        def changed(block: Json) -> Json:
            return as_part(label, self.records[label]) if (label := self.file_label(block)) else block

        return with_blocks_as(case_input, changed) if isinstance(case_input, list) else case_input

    def with_urls(self, value: Json) -> Json:
        """For a service, which cannot open a path of this machine."""
        if label := self.file_label(value):
            return value | {"url": self.records[label].url}
        if isinstance(value, dict):
            return {key: self.with_urls(item) for key, item in value.items()}
        return list(map(self.with_urls, value)) if isinstance(value, list) else value

    def labelled(self, value: Json) -> Json:
        """With labels wherever it repeats their data."""
        labels: dict[str, str] = {}
        for label, record in self.records.items():
            written = [spelt_out(spelling, record)] if is_inline(spelling := self.spellings[label]) else []
            labels |= dict.fromkeys([record.url, *written, *[record.data] * (record.medium != "data")], label)

        def changed(text: str) -> str:
            for data, label in labels.items():
                text = text.replace(data, label)
            return text

        return with_texts(value, changed)


class AttachedFiles:
    """Paths that hold the very bytes of the case. Where no file of the user's does, the attempt gets a copy."""

    def __init__(self, attachments: CaseAttachments) -> None:
        self.attachments = attachments
        self._folder: TemporaryDirectory[str] | None = None

    def _holds(self, file: Path, label: str) -> bool:
        with suppress(OSError, ValueError):
            return file.is_file() and file.read_bytes() == self.attachments.records[label].content
        return False

    def path_of(self, label: str) -> Path:
        if (file := self.attachments.files.get(label)) and self._holds(file, label):
            return file
        record = self.attachments.records[label]
        self._folder = self._folder or TemporaryDirectory(prefix="giteval-", ignore_cleanup_errors=True)
        copy = Path(self._folder.name, f"{name_in(label)}.{record.ending}")
        if not copy.exists():
            copy.write_bytes(record.content)
        return copy

    def with_paths(self, value: Json, folder: Path | None = None) -> Json:
        """As it was written, but for a name that would not open from `folder`, or else from the working one."""
        attachments = self.attachments
        names = {label: attachments.spellings[label] for label in labels_in(value) if label in attachments.files}
        moved = (label for label, name in names.items() if not self._holds((folder or Path()) / name, label))
        return attachments.as_written(with_labels_as(value, {one: os.fspath(self.path_of(one)) for one in moved}))

    def remove_copies(self) -> None:
        if self._folder:
            self._folder.cleanup()
            self._folder = None
