"""Hands each event of a stream to its protocol, and notes what ends the stream or breaks it."""

from giteval.execution.protocols.anthropic import AnthropicMessages
from giteval.execution.protocols.base import Dialect, ModelProtocol
from giteval.execution.protocols.bedrock import Converse
from giteval.execution.protocols.gemini import Gemini
from giteval.execution.protocols.openai_chat import ChatCompletions
from giteval.execution.protocols.openai_responses import Responses
from giteval.execution.protocols.services import AgUiStream, DifyStream, VercelStream
from giteval.records.base import Json
from giteval.records.runs import Failure
from giteval.runtime.json_paths import value_at
from giteval.runtime.llm.error_events import status_named
from giteval.runtime.llm.failures import http_failure

MODEL_PROTOCOLS: tuple[type[ModelProtocol], ...] = (ChatCompletions, Responses, AnthropicMessages, Gemini, Converse)
_DIALECTS: tuple[type[Dialect], ...] = (*MODEL_PROTOCOLS, VercelStream, AgUiStream, DifyStream)
# What a protocol's class raises at a value of the wrong shape.
MISSHAPEN = (AttributeError, KeyError, TypeError, ValueError, RecursionError)
_ENDINGS = ("done", "end", "close")
WITHOUT_TEXT = ("ping", "keepalive", "heartbeat", "start", "status", *_ENDINGS)
_ERRORS = ("error", "response.failed", "abort", "RUN_ERROR")


class StreamedError(Exception):
    """The stream ended in an error event. `status` is the one that it names, or else a server error's."""

    def __init__(self, text: str, event: Json) -> None:
        super().__init__(text)
        self.status = status_named(event) or 500

    def as_failure(self, sent: str) -> Failure:
        return http_failure(self.status, {}, str(self), sent).model_copy(update={"type": "ErrorEvent"})


def is_failure(kinds: list[str], value: Json) -> bool:
    return bool(
        value_at(value, ["error"])
        or any(kind in _ERRORS for kind in kinds)
        or "error" in (value_at(value, ["choices", "0", "finish_reason"]), value_at(value, ["finishReason"]))
        or ("workflow_finished" in kinds and value_at(value, ["data", "status"]) in ("failed", "stopped"))
    )


class EventReader:
    """Without a `dialect`, the first event that tells of one decides."""

    def __init__(self, dialect: Dialect | None = None) -> None:
        self.dialect = dialect
        self.error: StreamedError | None = None
        self.unread: list[str] = []
        self.was_closed = False

    @property
    def has_ended(self) -> bool:
        return self.was_closed or bool(self.dialect and self.dialect.has_ended)

    def add(self, name: str, data: str, value: Json) -> str | None:
        """Gives the event's kind if its protocol knows it, or if it is an error."""
        kinds = [
            kind for kind in (value_at(value, ["type"]), value_at(value, ["event"]), name) if isinstance(kind, str)
        ]
        kind = kinds[0]
        self.was_closed |= data.strip() == "[DONE]" or any(kind in _ENDINGS for kind in kinds)
        if is_failure(kinds, value):
            self.error = StreamedError(data, value)
            return kind
        if not isinstance(value, dict):
            return None
        self.dialect = self.dialect or next((known() for known in _DIALECTS if known.speaks(kind, value)), None)
        if self.dialect is None:
            return None
        before = self.dialect.pieces
        try:
            is_known = self.dialect.add(kind, value)
        except MISSHAPEN:
            is_known = False
        if self.dialect.pieces > before:
            # The answer went on after an error event, so the service has recovered.
            self.error = None
        if not is_known and value and not any(kind in WITHOUT_TEXT for kind in kinds):
            self.unread.append(f"an event of type `{kind[:60]}`")
        return kind if is_known else None
