"""Whether a model gets the images, sounds and PDFs of a request."""

from collections.abc import Iterable, Iterator
from typing import Any

from giteval.records.base import Json
from giteval.records.encoding.codec import leaves
from giteval.runtime.json_paths import value_at
from giteval.runtime.llm.bookkeeping import with_own_log
from giteval.runtime.llm.prices import model_entry

_FLAGS = {"image": "supports_vision", "audio": "supports_audio_input", "PDF": "supports_pdf_input"}
# By the type of a part, where its data is.
_DATA_AT = {"image_url": "url", "input_audio": "data", "file": "file_data"}
_COMPARED_CHARACTERS = 200


class DroppedPartError(Exception):
    """The model answered a request that lacked a part."""


def known_lack(model: str, params: dict[str, Json], media: Iterable[str]) -> str | None:
    """By litellm's list, which `model_info` corrects. A model that it does not list is tried."""
    listed = model_entry(model)
    stated = params.get("model_info")
    known = listed | (stated if isinstance(stated, dict) else {})
    for medium in media:
        takes = known.get(_FLAGS[medium])
        # The list often leaves PDFs out for a model that reads them, which always takes images too.
        takes = known.get(_FLAGS["image"]) if takes is None and medium == "PDF" and listed else takes
        if takes is False or (listed and not takes):
            correction = f"`params: {{model_info: {{{_FLAGS[medium]}: true}}}}`"
            return f"it takes no {medium} input, by litellm's list. If it does, give it {correction}"
    return None


def _data_in(messages: list[dict[str, Json]]) -> Iterator[tuple[str, str]]:
    for content in (message.get("content") for message in messages):
        for part in content if isinstance(content, list) else ():
            kind = part.get("type") if isinstance(part, dict) else None
            data = value_at(part, [kind, _DATA_AT[kind]]) if kind in _DATA_AT else None
            if isinstance(data, str) and (kind == "input_audio" or data.startswith("data:")):
                yield str(kind), data.rpartition(",")[2][-_COMPARED_CHARACTERS:]


class PartWatch:
    """For many providers litellm leaves out, without a word, the parts that it cannot translate."""

    def __init__(self, messages: list[dict[str, Json]]) -> None:
        self._unsent = list(_data_in(messages))

    def watching(self, litellm: Any, arguments: dict[str, Json]) -> dict[str, Json]:
        """Each provider's code shows the call's log what it is about to send. Not all of them call a `logger_fn`."""
        if not self._unsent:
            return arguments
        arguments = with_own_log(litellm, arguments)
        log = arguments["litellm_logging_obj"]
        pre_call = log.pre_call

        def look(*given: object, **named: Json) -> object:
            body = list(leaves(value_at(named, ["additional_args", "complete_input_dict"])))
            self._unsent = [(kind, data) for kind, data in self._unsent if not any(data in text for text in body)]
            return pre_call(*given, **named)

        log.pre_call = look
        return arguments

    def check(self) -> None:
        for kind, _ in self._unsent:
            raise DroppedPartError(f"litellm left the `{kind}` part out of its request to this provider")
