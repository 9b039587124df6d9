"""Collects the OpenTelemetry spans that a Python agent emits in this process. It exports nothing."""

import sys
import threading
from functools import cache
from types import ModuleType
from typing import Any
from weakref import WeakSet

import orjson

from giteval.execution.session import Recording, current_session, recording_of

_lock = threading.Lock()
_joined: WeakSet[Any] = WeakSet()


@cache
def _listener() -> Any:
    base: Any = sys.modules["opentelemetry.sdk.trace"].SpanProcessor

    class Listener(base):  # type: ignore[misc]
        def __init__(self) -> None:
            self._owners: dict[int, Recording] = {}

        def on_start(self, span: Any, parent_context: Any = None) -> None:
            # A span may end on another thread, so its attempt is noted where it starts.
            if session := current_session.get():
                recording = self._owners[span.context.span_id] = recording_of(session)
                recording.open_spans.add(span.context.span_id)

        def on_end(self, span: Any) -> None:
            if recording := self._owners.pop(span.context.span_id, None):
                scope = {"name": getattr(span.instrumentation_scope, "name", None)}
                left_out = {"droppedAttributesCount": span.dropped_attributes, "scope": scope}
                recording.spans.append(orjson.loads(span.to_json(indent=None)) | left_out)
                recording.open_spans.discard(span.context.span_id)

    return Listener()


def collect_spans(module: ModuleType) -> None:
    """Joins the global tracer provider and any that the agent's module holds. It never sets one up."""
    sdk = sys.modules.get("opentelemetry.sdk.trace")
    if not hasattr(sdk, "TracerProvider") or sdk is None:
        return
    with _lock:
        for provider in (sys.modules["opentelemetry.trace"].get_tracer_provider(), *list(vars(module).values())):
            if isinstance(provider, sdk.TracerProvider) and provider not in _joined:
                provider.add_span_processor(_listener())
                _joined.add(provider)
