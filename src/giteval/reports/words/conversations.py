"""An input, or all that was said and done in an attempt, as one speech after another."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from giteval.analysis.calls.tool_calls import calls_of
from giteval.records.base import Json
from giteval.records.definitions import Case
from giteval.records.encoding.attachments import words_of
from giteval.records.encoding.codec import as_text
from giteval.records.runs import Attempt, Exchange, ToolCall
from giteval.runtime.messages.chat import ChatMessage, added_by_agent, is_chat, read_messages
from giteval.runtime.messages.transcripts import transcript_of

_SPEAKERS = {"assistant": "Agent"}
# Its place among the attempt's calls, from 1. None for one that is not among them, such as one in the input.
NumberedCall = tuple[int | None, ToolCall]


@dataclass(frozen=True)
class Speech:
    role: str
    # None where the agent gave no answer.
    text: str | None
    calls: list[NumberedCall] = field(default_factory=list)
    # How often the user has spoken so far.
    turn: int = 0
    # Of an agent's speech in a conversation that giteval played.
    exchange: Exchange | None = None
    is_reached: bool = True

    @property
    def is_from_user(self) -> bool:
        return self.role in ("user", "simulated user", "resume")

    @property
    def speaker(self) -> str:
        return _SPEAKERS.get(self.role, self.role.capitalize())


def _read(value: Json) -> list[ChatMessage]:
    try:
        return read_messages(value)
    except ValueError:
        return []


def _reported(attempt: Attempt) -> list[ChatMessage]:
    """The `messages` of its reply or its recorded line."""
    return _read((attempt.metadata or {}).get("messages")) if attempt.metadata else []


def turns_in(attempt: Attempt) -> int | None:
    """How often the user spoke. None where it is no conversation."""
    return len(attempt.turns) if attempt.turns else sum(m.is_from_user for m in _reported(attempt)) or None


def _spoken(messages: list[ChatMessage], made: list[ToolCall] | None = None) -> Iterator[Speech]:
    """The calls are numbered only if they are the ones that were `made`, which are those that a judgment counts."""
    transcript = transcript_of(messages)
    seen = [call for call in transcript.calls if not call.is_declined]
    are_made = made is not None and [call.name for call in made] == [call.name for call in seen]
    calls: dict[int, list[NumberedCall]] = {}
    for at, call in enumerate(seen):
        numbered = (at + 1, made[at]) if made and are_made else (None, ToolCall(**call.fields))
        calls.setdefault(call.message, []).append(numbered)
    turn = 0
    for at, message in enumerate(messages):
        turn += message.is_from_user
        content = message.fields.get("content")
        text = words_of(content) if message.others and words_of(content) else message.text
        lone = [as_text(r.content) for r, call in transcript.results if call is None and r in message.results]
        if lone:
            yield Speech("tool", "\n".join(lone), turn=turn)
        if message.role != "tool" and (text.strip() or at in calls or not message.results):
            yield Speech(message.role, text, calls.get(at, []), turn)


def of_input(case_input: Json) -> list[Speech]:
    """Empty unless it is chat messages."""
    is_wrapped = isinstance(case_input, dict) and case_input.keys() == {"messages"}
    messages = case_input["messages"] if is_wrapped else case_input
    return list(_spoken(_read(messages))) if is_chat(messages) else []


def _played(case: Case, attempt: Attempt) -> Iterator[Speech]:
    """The turns that took place, and then those of the script that did not."""
    happened, script = attempt.turns or [], case.turns or []
    unreached = [Exchange(user=turn.user, resume=turn.resume) for turn in script[len(happened) :]]
    count = 0
    for number, turn in enumerate([*happened, *unreached], 1):
        role = "simulated user" if number > len(script) and case.simulated_user else "user"
        yield Speech(
            "resume" if turn.user is None else role,
            as_text(turn.resume) if turn.user is None else turn.user,
            turn=number,
        )
        calls: list[NumberedCall] = list(enumerate(turn.tool_calls or (), count + 1))
        count += len(calls)
        yield Speech("assistant", turn.answer, calls, number, turn, number <= len(happened))


def of_attempt(case: Case, attempt: Attempt) -> list[Speech]:
    """Empty where it has neither turns nor messages. Messages that only repeat the input are left to that."""
    if attempt.turns:
        return list(_played(case, attempt))
    speeches = list(_spoken(added_by_agent(_reported(attempt), case.input), calls_of(attempt)))
    said = [speech.text for speech in speeches if speech.role == "assistant"]
    if speeches and attempt.answer and attempt.answer not in said:
        speeches.append(Speech("assistant", attempt.answer, turn=speeches[-1].turn))
    return speeches


def calls_outside(attempt: Attempt, speeches: list[Speech]) -> list[NumberedCall]:
    """All of its calls, unless the speeches hold them."""
    is_held = attempt.turns or any(number for speech in speeches for number, _ in speech.calls)
    return [] if is_held else list(enumerate(calls_of(attempt) or (), 1))
