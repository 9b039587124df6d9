"""Plays the turns of one attempt, in one session."""

from collections.abc import Callable, Iterator
from copy import deepcopy

from giteval.execution.exchanges import join_turns
from giteval.execution.results import CallResult, FailedCallError, failed
from giteval.execution.session import Recording, Session, recording_of
from giteval.execution.simulated_user import next_message
from giteval.records.base import Json
from giteval.records.definitions import Turn
from giteval.records.runs import Failure
from giteval.runtime.messages.chat import as_messages

_NOT_RESUMED = "A user's turn came while the agent waited at an interrupt, so it was sent as a new message."
_CANNOT_RESUME = "A simulated user cannot answer an interrupt, so the conversation ended there."


def _is_waiting(recording: Recording) -> bool:
    return bool(recording.played and recording.played[-1][1].get("interrupts"))


def _turns(recording: Recording, messages: list[dict[str, Json]]) -> Iterator[Turn]:
    yield from recording.task.turns or ()
    user = recording.task.simulated_user
    for _ in range(user.max_turns if user else 0):
        assert user is not None
        if _is_waiting(recording):
            recording.notes.append(_CANNOT_RESUME)
            return
        if recording.is_abandoned:
            return
        words, is_last = next_message(user, messages, recording)
        if words:
            yield Turn(user=words)
        if is_last:
            return


def _nothing_to_resume(number: int) -> FailedCallError:
    message = f"turn {number} resumes an interrupt, but the agent did not stop for approval"
    return FailedCallError(Failure(type="NotInterrupted", message=message), infrastructure=False)


def converse(session: Session, ask: Callable[[list[dict[str, Json]]], CallResult]) -> CallResult:
    """`ask` is given the messages so far, and makes one call."""
    recording = recording_of(session)
    messages: list[dict[str, Json]] = []
    task = recording.task
    # The case's input has the parts of each written turn, and the turn itself only their words.
    written = (message["content"] for message in (as_messages(task.input) if task.attachments and task.turns else ()))
    try:
        for number, turn in enumerate(_turns(recording, messages), 1):
            if turn.user is None and not _is_waiting(recording):
                recording.turn = turn
                raise _nothing_to_resume(number)
            if turn.user is not None:
                recording.notes += [_NOT_RESUMED] * _is_waiting(recording)
                messages.append({"role": "user", "content": next(written, turn.user)})
            recording.turn = turn.model_copy(deep=True)
            result = ask(deepcopy(messages))
            if result.fields["outcome"] != "answered":
                return join_turns(recording, result)
            recording.end_turn(result.fields, result.trace)
            if turn.user is None and messages[-1] == {"role": "assistant", "content": ""}:
                messages.pop()
            messages.append({"role": "assistant", "content": result.fields["answer"]})
    except FailedCallError as error:
        return join_turns(recording, failed(session, error, None))
    return join_turns(recording, None)
