"""Says whose a request to a model is. It belongs to the attempt in whose context it was sent, or else to none."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from giteval.execution.session import Recording, current_session, open_step
from giteval.execution.wire.heard import HeardCall
from giteval.execution.wire.reading import asks_a_model
from giteval.runtime.background import is_grading
from giteval.runtime.usercode.footprint import is_own_work

_STRAY = (
    "A request to a model belonged to no attempt, as one from a bare thread does, so the traces in flight are partial. "
    "Start the agent's threads with `asyncio.to_thread`, or run their work in `contextvars.copy_context()`."
)
_sender: ContextVar[Recording | None] = ContextVar("giteval_sender", default=None)
_in_flight: set[Recording] = set()


@contextmanager
def listening(recording: Recording) -> Iterator[None]:
    """Around the agent's own call. A fixture and a simulated user are outside it."""
    token = _sender.set(recording)
    _in_flight.add(recording)
    try:
        yield
    finally:
        _in_flight.discard(recording)
        _sender.reset(token)


def hear(host: str, path: str, body: bytes | str | None) -> HeardCall | None:
    """None for a request that is not to be followed."""
    sender = _sender.get()
    call = HeardCall(host, path, body, open_step())
    if sender in _in_flight:
        assert sender is not None
        return sender.hear(call)
    # A task that outlives its attempt may be working for any other.
    is_stray = (
        not sender.is_abandoned if sender else not (current_session.get() or is_grading.get() or is_own_work.get())
    )
    if is_stray and _in_flight and asks_a_model(call):
        for recording in [*_in_flight.copy(), *filter(None, [sender])]:
            recording.note_unseen_call(_STRAY)
    return None
