"""`recorded: FILE`: answers made elsewhere. A case's first line is its first attempt, and so on."""

from concurrent.futures import Future
from dataclasses import replace

from giteval.execution.agents.base import Adapter, AgentError, Observable
from giteval.execution.attempt_records import Call
from giteval.execution.conversation import converse
from giteval.execution.replies.reading import read_reply
from giteval.execution.results import CallResult, FailedCallError, answered, failed
from giteval.execution.session import RunConfig, Session, recording_of
from giteval.execution.task import Task
from giteval.records.base import Json
from giteval.records.definitions import Agent, Turn
from giteval.records.encoding.codec import as_text
from giteval.records.runs import Failure
from giteval.runtime.messages.chat import read_messages

_Line = dict[str, Json]
_REPLY_KEYS = {"answer", "error", "messages", "tool_calls", "turns"}


def _split_into_turns(messages: list[Json]) -> list[_Line]:
    turns: list[_Line] = []
    for message, read in zip(messages, read_messages(messages), strict=True):
        if read.is_from_user:
            turns.append({"user": read.text, "messages": []})
        elif turns:
            turns[-1]["messages"].append(message)
    # A user's last words often get no reply.
    return turns[:-1] if turns and not turns[-1]["messages"] else turns


def replies_in(line: _Line) -> list[_Line]:
    """One for each turn. A line that has neither `turns` nor `messages` is a single turn."""
    if isinstance(turns := line.get("turns"), list):
        return [dict(turn) if isinstance(turn, dict) else {"answer": turn} for turn in turns]
    return _split_into_turns(line["messages"]) if isinstance(line.get("messages"), list) else [dict(line)]


def replies_to(turns: list[Turn] | None, line: _Line) -> list[_Line]:
    """The line's own error ends the last turn of the case, if no earlier turn lacks a reply."""
    replies = replies_in(line)
    if line.get("error"):
        replies[min(len(replies), len(turns or [*replies, None]) - 1) :] = [{"error": line["error"]}]
    return replies


def _turns(task: Task, replies: list[_Line]) -> list[Turn]:
    """The case's written turns, followed by the simulated user's turns that the line records."""
    scripted = task.turns or []
    return [*scripted, *(Turn(user=as_text(reply.get("user", ""))) for reply in replies[len(scripted) :])]


def _interrupts(reply: _Line) -> list[Json] | None:
    return found if isinstance(found := reply.get("interrupts"), list) else None


def _replay(session: Session, line: _Line) -> CallResult:
    reply = dict(line)
    latency = reply.pop("latency", None)
    latency = latency if isinstance(latency, int | float) and latency >= 0 else None
    if error := reply.pop("error", None):
        failure = Failure(type="RecordedError", message=as_text(error))
        return failed(session, FailedCallError(failure, infrastructure=False), latency)
    if reply.pop("calls_unknown", False):
        recording_of(session).note_gap("The recorded line does not know the tool calls of one of its turns.")
    if recording_of(session).task.may_interrupt and _interrupts(reply) is not None:
        recording_of(session).observed["interrupts"] = reply.pop("interrupts")
        reply.setdefault("answer", "")
    return answered(session, reply, latency)


def _replay_conversation(session: Session, line: _Line) -> CallResult:
    recording = recording_of(session)
    replies = replies_to(recording.task.turns, line)
    recording.task = replace(recording.task, turns=_turns(recording.task, replies), simulated_user=None)
    waiting = ({key: value for key, value in reply.items() if key not in ("user", "resume")} for reply in replies)
    result = converse(session, lambda _: _replay(session, next(waiting)))
    # What the line says beside its turns is about the whole attempt.
    rest = {key: value for key, value in line.items() if key not in ("turns", "messages", "error", "latency", "world")}
    whole = read_reply(rest | {"answer": ""})
    del whole["answer"]
    result.fields.update(whole)
    if line.get("latency") is not None:
        result.fields["latency"] = line["latency"]
    return result


class RecordedAgent(Adapter):
    observable = Observable.PROCESS

    def __init__(self, agent: Agent, config: RunConfig, lines: dict[str, list[_Line]]) -> None:
        super().__init__(agent, config)
        self._lines = lines

    def can_answer(self, case: str, slot: int) -> bool:
        return slot <= len(self._lines.get(case, ()))

    def can_use(self, role: str) -> bool:
        return False

    def can_use_params(self) -> bool:
        return False

    def prepare_for(self, task: Task) -> None:
        """Recorded answers need no fixture and no simulated user."""

    def check_task(self, case: str, task: Task) -> None:
        wanted = len(task.turns or ())
        only_turns = (line.keys() & _REPLY_KEYS == {"turns"} for line in self._lines.get(case, ()))
        if not task.is_conversation and any(only_turns):
            raise AgentError("a recorded line has only `turns`, and the case has none. Give the line `answer`.")
        for number, line in enumerate(self._lines.get(case, ()) if task.is_conversation else (), 1):
            try:
                replies = replies_in(line)
            except ValueError as error:
                raise AgentError(f"the `messages` of its recorded line {number} cannot be read: {error}.") from None
            has_failed = any(reply.get("error") for reply in (line, *replies))
            # A conversation ends where the agent failed, or did not stop for a turn that resumes.
            resumes_next = any(turn.user is None for turn in (task.turns or [])[len(replies) :][:1])
            ends_early = has_failed or (resumes_next and not any(map(_interrupts, replies[-1:])))
            is_short = len(replies) < max(wanted, 1) and not ends_early
            if is_short or (len(replies) > wanted and not task.simulated_user):
                fix = "Give the line `messages`, or `turns` with a reply for each turn."
                raise AgentError(f"its recorded line {number} has {len(replies)} of {wanted or 1} turns. {fix}")

    def start(self, call: Call, session: Session) -> Future[CallResult]:
        line = self._lines[call.case][call.slot - 1]
        is_conversation = recording_of(session).task.is_conversation
        result = _replay_conversation(session, line) if is_conversation else _replay(session, line)
        if isinstance(line.get("world"), dict | list):
            result.fields["world"] = {"state": line["world"]}
        future: Future[CallResult] = Future()
        future.set_result(self._with_session_facts(result, session))
        return future
