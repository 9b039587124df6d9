"""Says whose a request is. It belongs to the attempt in whose context it was sent, or else to none."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from giteval.execution.session import Recording, current_session, open_step, recording_of
from giteval.execution.wire.asking import asks_a_model, model_path, party_of
from giteval.execution.wire.heard import HeardCall
from giteval.runtime.background import is_grading
from giteval.runtime.usercode.footprint import is_own_work

_STRAY = (
    "A request to {} belonged to no attempt, as one from a bare thread does, so the traces in flight are partial. "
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


def _is_recorded(url: str, recording: Recording | None) -> bool:
    if not (recording and (hosts := recording.config.recorded_hosts)):
        return False
    address = urlsplit(url)
    names = (address.hostname or "", f"{address.hostname}:{address.port or (443 if address.scheme == 'https' else 80)}")
    return any(fnmatchcase(name, host) for name in names for host in hosts)


def hear(method: str, url: str, body: Callable[[], object]) -> HeardCall | None:
    """None for a request that is not to be followed."""
    sender = _sender.get()
    around = recording_of(session) if (session := current_session.get()) else None
    is_to_service = _is_recorded(url, sender or around or next(iter(_in_flight.copy()), None))
    if not (is_to_service or model_path(method, urlsplit(url).path)):
        return None
    sent = data if isinstance(data := body(), bytes | str) else None
    call = HeardCall(method, url, sent, "service" if is_to_service else None, open_step())
    if sender in _in_flight:
        assert sender is not None
        return sender.hear(call)
    if around and not sender and party_of(call) == "service":
        around.player.tape.has_world_in_service = True
    # A task that outlives its attempt may be working for any other.
    is_stray = not sender.is_abandoned if sender else not (around or is_grading.get() or is_own_work.get())
    if is_stray and _in_flight and ((is_to_model := asks_a_model(call)) or is_to_service):
        for recording in [*_in_flight.copy(), *filter(None, [sender])]:
            recording.note_stray(_STRAY.format("a model" if is_to_model else "a host in `agent.record`"))
    return None
