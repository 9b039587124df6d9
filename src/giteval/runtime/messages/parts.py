"""Turns the labels in messages into the parts of OpenAI's Chat Completions, which litellm and LangChain take."""

from collections.abc import Callable, Mapping

from giteval.records.base import Json
from giteval.records.encoding.attachments import Attachment, Spellings, as_written, labels_in, name_in
from giteval.runtime.messages.blocks import is_file_kind, kind_of

Message = dict[str, Json]
_OPENAI_KINDS = ("image_url", "input_audio", "file", "video_url")


def text_part(text: str) -> Message:
    return {"type": "text", "text": text}


def as_part(label: str, attachment: Attachment) -> Message:
    if attachment.medium == "image":
        return {"type": "image_url", "image_url": {"url": attachment.url}}
    if attachment.medium == "audio":
        return {"type": "input_audio", "input_audio": {"data": attachment.data, "format": attachment.ending}}
    # Not the file's own name, since renaming a file does not change a case.
    return {"type": "file", "file": {"filename": f"{name_in(label)}.{attachment.ending}", "file_data": attachment.url}}


def followed_by(message: Message, attachments: Mapping[str, Attachment]) -> Message:
    """Each comes after its label, by which the text refers to it."""
    if not attachments:
        return message
    content = message.get("content") or []
    parts = [part for label, record in attachments.items() for part in (text_part(label), as_part(label, record))]
    if isinstance(content, str):
        content = [] if content in attachments else [text_part(content)]
    return message | {"content": [*content, *parts]}


def with_blocks_as(messages: list[Message], change: Callable[[Json], Json]) -> list[Message]:
    """Changes each part of their content."""
    return [
        m | {"content": list(map(change, m["content"]))} if isinstance(m.get("content"), list) else m for m in messages
    ]


def with_parts(messages: list[Message], attachments: Mapping[str, Attachment], spellings: Spellings) -> list[Message]:
    """A block becomes a part in its place. Other attachments follow their message, or else the user's last."""
    left = {label: record for label, record in attachments.items() if record.medium != "data"}

    def changed(block: Json) -> Json:
        if not isinstance(block, dict):
            return text_part(block) if isinstance(block, str) else block
        kind = kind_of(block)
        if kind == "text" or (kind is None and "text" in block):
            return {"type": "text"} | block
        labels = [label for label in labels_in(block) if label in attachments]
        for label in labels:
            left.pop(label, None)
        is_file = is_file_kind(kind) if kind else any(map(is_file_kind, block))
        is_ready = kind in _OPENAI_KINDS and isinstance(block.get(kind or ""), dict)
        if is_file and not is_ready and len(labels) == 1 and attachments[labels[0]].medium != "data":
            return as_part(labels[0], attachments[labels[0]])
        return as_written(block, {label: spellings[label] for label in labels}, attachments.__getitem__)

    sent = with_blocks_as(list(map(_with_content, messages)), changed)
    users = [at for at, message in enumerate(sent) if message.get("role") == "user"] or [len(sent) - 1]
    for at in users:
        own = list(left) if at == users[-1] else [label for label in labels_in(messages[at]) if label in left]
        sent[at] = followed_by(sent[at], {label: left.pop(label) for label in own})
    return sent


def _with_content(message: Message) -> Message:
    """Gemini and Vercel have `parts`, and Ollama has `images` beside the text."""
    kept = {key: value for key, value in message.items() if key not in ("parts", "images")}
    return kept | {"content": message["parts"]} if message.get("parts") else kept
