"""What a user said and what the agent did about it, turn by turn."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile

from giteval.engine.production.exports.entries import as_messages
from giteval.execution.replies.reading import calls_in
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text, leaves
from giteval.runtime.json_paths import first_given
from giteval.runtime.messages.chat import ChatMessage, after_last_user, last_assistant_text, read_messages
from giteval.runtime.messages.transcripts import transcript_of
from giteval.suites.importers.columns import NAMES

_ASKED = (*NAMES["input"], "message", "user_message", "new_message", "user_query", "text", "task")
_ANSWERED = (
    *("answer", "final_answer", "final_output", *NAMES["answer"]),
    *("reply", "result", "generation", "content", "text", "outputs"),
)
# Beside the question, these say who asked and how, and not what.
_ABOUT_THE_CALL = {"kwargs", "config", "tags", "metadata", "stream", "chat_history", "history"}
_ABOUT_THE_CALL |= {"session_id", "thread_id", "conversation_id", "user_id", "request_id"}


@dataclass
class LoggedTurn:
    # Text, a mapping, or the parts of a message that has attachments.
    user: Json
    text: str
    # As a recorded line has it. Without `tool_calls`, the calls are unknown.
    reply: dict[str, Json] | None = None
    # It is known only from the prompt of a later turn.
    is_history: bool = False
    # `user` is the value with which a graph was resumed.
    is_resume: bool = False
    # Nothing in its trace says what the application answered, and more than one thing could be it.
    is_guess: bool = False

    @property
    def said(self) -> Json:
        """As the content of a message."""
        return self.user if isinstance(self.user, list) else self.text

    def as_history(self) -> "LoggedTurn":
        """Applications often send a model only the words of earlier turns, so no call there does not mean none."""
        reply = self.reply and {key: value for key, value in self.reply.items() if value != []}
        return replace(self, reply=reply, is_history=True)


def messages_in(value: Json, role: str) -> list[ChatMessage]:
    """Empty unless the value is messages, or holds some."""
    held = value.values() if isinstance(value, dict) and "messages" not in value else ()
    for one in (value, *(item for item in held if isinstance(item, dict) and "role" in item)):
        first = one[0] if isinstance(one, list) and one else one
        is_pair = isinstance(first, list) and len(first) == 2 and isinstance(first[0], str)
        marks = {"role", "type", "lc", "parts", "messages", "choices", "candidates", "generations"}
        if is_pair or (isinstance(first, dict) and first.keys() & marks):
            with suppress(ValueError):
                found = read_messages(_listed(one, role))
                if any(message.role in ("user", "assistant") for message in found):
                    return found
    return []


def _listed(value: Json, role: str) -> Json:
    """LangChain also takes a message as a pair of role and text."""
    items = value.get("messages") if isinstance(value, dict) else value
    if isinstance(items, list) and all(
        isinstance(item, list) and list(map(type, item)) == [str, str] for item in items
    ):
        return items
    return as_messages(value, role)


def reply_in(messages: list[ChatMessage]) -> dict[str, Json] | None:
    if (answer := last_assistant_text(messages)) is None:
        return None
    # A chat may show one answer as several bubbles.
    bubbles = list(takewhile(lambda message: message.role == "assistant" and not message.calls, reversed(messages)))
    answer = "\n\n".join(message.text for message in reversed(bubbles) if message.text.strip()) or answer
    calls = calls_in(transcript_of(messages), "").get("tool_calls")
    return {"answer": answer} | ({} if calls is None else {"tool_calls": calls})


def failure(error: Json) -> dict[str, Json]:
    """Without its traceback, whose paths and lines of code are no part of a case."""
    before, _, traceback = as_text(error).partition("Traceback (most recent call last)")
    return {"error": before.strip() or traceback.strip().rpartition("\n")[2]}


def turns_in(messages: list[ChatMessage]) -> list[LoggedTurn]:
    """A system prompt and a greeting belong to the agent. Several messages in a row from the user are one turn."""
    parts: list[tuple[list[ChatMessage], list[ChatMessage]]] = []
    for message in (message for message in messages if message.role not in ("system", "developer")):
        if message.is_from_user and (not parts or parts[-1][1]):
            parts.append(([], []))
        if parts:
            parts[-1][not message.is_from_user].append(message)
    turns = []
    for asked, answered in parts:
        text = "\n\n".join(message.text for message in asked if message.text)
        others = [block for message in asked for block in message.others]
        words = [{"type": "text", "text": text}] if text else []
        turns.append(LoggedTurn([*words, *others] if others else text, text, reply_in(answered)))
    return [turn for turn in turns if turn.text.strip() or isinstance(turn.user, list)]


def asked_in(value: Json) -> list[LoggedTurn]:
    """Of an application's or a model's input: the turn that it asks, after any that it repeats."""
    if turns := turns_in(messages_in(value, "user")):
        return [*(turn.as_history() for turn in turns[:-1]), turns[-1]]
    if isinstance(value, list):
        return asked_in(value[0]) if len(value) == 1 else []
    if not isinstance(value, dict):
        return [LoggedTurn(text, text)] if value is not None and (text := as_text(value)).strip() else []
    if value.keys() == {"args", "kwargs"}:
        # Of a decorated function. Among several arguments, an id has no spaces and is short.
        if len(value["args"]) < 2:
            return asked_in(value["args"] or value["kwargs"])
        return [
            LoggedTurn(
                {"args": value["args"]}, max(leaves(value["args"]), key=lambda t: (" " in t, len(t)), default="")
            )
        ]
    if {"resume", "goto"} <= value.keys():
        return [LoggedTurn(value["resume"], as_text(value["resume"]), is_resume=True)]
    history = turns_in(messages_in(first_given(value, "chat_history", "history"), "user"))
    history = [turn.as_history() for turn in history if turn.reply]
    own = {key: item for key, item in value.items() if key not in _ABOUT_THE_CALL and item not in (None, "", [], {})}
    if len(own) == 1 and not own.keys().isdisjoint((*_ASKED, "inputs")):
        asked = asked_in(*own.values())
        return asked and history + asked
    text = as_text(first_given(own, *_ASKED) or " ".join(leaves(own)))
    return [*history, LoggedTurn(own, text)] if own and own.keys().isdisjoint(("messages", "role")) else []


def answered_in(value: Json) -> dict[str, Json] | None:
    """Of an application's or a model's output. Messages may repeat the conversation before it."""
    if isinstance(value, dict) and value.get("structured_response") is not None:
        return {"answer": as_text(value["structured_response"])}
    if messages := messages_in(value, "assistant"):
        return reply_in(after_last_user(messages))
    if isinstance(value, dict) and (inner := first_given(value, *_ANSWERED)) is not None:
        return answered_in(inner)
    return None if value in (None, {}, []) else {"answer": as_text(value)}


def joined(known: list[LoggedTurn], later: list[LoggedTurn]) -> list[LoggedTurn]:
    """A later trace may repeat the conversation so far, also turns whose own traces the export lacks."""
    if later[-1].is_resume:
        if not known:
            return []
        # Some tracers take the interrupt for an error.
        said = {key: value for key, value in (known[-1].reply or {}).items() if key != "error"}
        stopped = {"answer": "", **said, "interrupts": ["What it asked is not in the trace."]}
        return [*known[:-1], replace(known[-1], reply=stopped), later[-1]]
    ours, theirs = ([turn.text for turn in turns] for turns in (known, later))
    if len(later) > len(known) and theirs[: len(known)] == ours:
        return [mine if mine.reply else other for mine, other in zip(known, later, strict=False)] + later[len(known) :]
    if theirs == ours and (len(later) > 1 or not (known[-1].reply or {}).get("answer")):
        # The last turn was asked again.
        return [*known[:-1], later[-1]]
    return known + [turn for turn in later if not turn.is_history]
