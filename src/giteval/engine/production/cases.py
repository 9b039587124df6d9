"""Makes a case and its recorded answer of one conversation. What the agent said is never taken for gold."""

import re
from dataclasses import dataclass, field

from giteval.analysis.text import question_in
from giteval.engine.production.filters import is_feedback
from giteval.engine.production.gathering import Gathering, TraceIndex
from giteval.engine.production.traces import turns_of
from giteval.engine.production.turns import LoggedTurn, joined
from giteval.records.base import Json
from giteval.records.encoding.codec import digest
from giteval.runtime.jsonable import jsonable
from giteval.suites.schema import MAX_TURNS

_DISPLEASED = re.compile(r"down|negative|dislike|^(?:bad|false|-1|0)(?:\.0)?$|👎")


def _told(turns: list[LoggedTurn]) -> str:
    return digest([[turn.text, (turn.reply or {}).get("answer")] for turn in turns])[:16]


@dataclass
class LoggedConversation:
    turns: list[LoggedTurn] = field(default_factory=list)
    # By path, the fields of its traces that hold feedback or tell of a person.
    fields: dict[str, Json] = field(default_factory=dict)
    trace_ids: list[str] = field(default_factory=list)
    # The places of its traces in which a model or a tool worked, and which no turn holds.
    unplaced: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, traces: list[TraceIndex], gathering: Gathering) -> "LoggedConversation":
        read = cls()
        for trace in traces:
            entries = gathering.entries_of(trace)
            said = [entry for entry in entries if entry.kind != "score"]
            read.fields |= jsonable({path: value for entry in entries for path, value in entry.fields.items()})
            if (turns := turns_of(said)) and (so_far := joined(read.turns, turns)):
                read.turns = so_far
                name = trace.name or said[0].content["id"]
                read.trace_ids += [jsonable(name)] if name and name not in read.trace_ids else []
            elif any(entry.kind == "span" and entry.content.kind in ("model", "tool") for entry in said):
                read.unplaced.append(trace.place)
        for reply in (turn.reply for turn in read.turns if turn.reply and read.unplaced):
            reply.pop("tool_calls", None)
        # A user's last words often get no reply.
        if len(read.turns) > 1 and read.turns[-1].reply is None and not read.turns[-2].is_history:
            read.turns.pop()
        return read

    @property
    def texts(self) -> list[str]:
        """What the user said. An attachment counts by its content."""
        return list(map(_words, self.turns))

    @property
    def conduct(self) -> str:
        replies = [turn.reply or {} for turn in self.turns]
        names = {call["name"] for reply in replies for call in reply.get("tool_calls", ())}
        return " ".join(sorted(names) + ["(failed)"] * any("error" in reply for reply in replies))

    @property
    def went_wrong(self) -> bool:
        said = (str(value).lower() for path, value in self.fields.items() if is_feedback(path))
        return any(map(_DISPLEASED.search, said)) or any("error" in (turn.reply or {}) for turn in self.turns)

    @property
    def shows_calls(self) -> bool:
        return any((turn.reply or {}).get("tool_calls") for turn in self.turns)

    @property
    def whole(self) -> str:
        return _told(self.turns)

    @property
    def history(self) -> str | None:
        """Equal to the `whole` of the trace that it goes on from, which nothing else may link it to."""
        return _told(self.turns[:-1]) if len(self.turns) > 1 and self.turns[-2].is_history else None

    def case_and_line(self) -> tuple[dict[str, Json], dict[str, Json] | None]:
        *earlier, last = self.turns
        if not earlier:
            return {"input": _messages([last]) if isinstance(last.user, list) else last.user}, last.reply
        # The agent goes no further after a failure, so one that the user got past stays in the history.
        is_whole = all("answer" in (turn.reply or {}) for turn in earlier) and len(self.turns) <= MAX_TURNS
        if not is_whole or all(turn.is_history for turn in earlier):
            return {"input": _messages(self.turns)}, last.reply
        case = {"turns": [{"resume": turn.user} if turn.is_resume else {"user": turn.said} for turn in self.turns]}
        if last.reply is None:
            return case, None
        replies = [turn.reply or {} for turn in self.turns]
        if any("tool_calls" in reply for reply in replies):
            replies = [
                reply if reply.keys() & {"tool_calls", "error"} else reply | {"calls_unknown": True}
                for reply in replies
            ]
        return case, {"turns": replies}

    def metadata(self, count: int) -> dict[str, Json]:
        feedback = {path.removeprefix("around."): value for path, value in self.fields.items() if is_feedback(path)}
        found = {
            "trace_id": next(iter(self.trace_ids), None),
            "later_trace_ids": self.trace_ids[1:],
            "times_seen": count,
            "answer_is_a_guess": any(turn.is_guess for turn in self.turns),
            "logged": dict(list(feedback.items())[:10]),
        }
        return {key: value for key, value in found.items() if value}


def _words(turn: LoggedTurn) -> str:
    if isinstance(turn.user, dict):
        return question_in(turn.user)
    return f"{turn.text} {_in_letters(turn.user)}" if isinstance(turn.user, list) else turn.text


def _in_letters(parts: Json) -> str:
    """A hash that is not taken for an order's number."""
    others = [part for part in parts if part.get("type") != "text"]
    return digest(others)[:16].translate(str.maketrans("0123456789", "ghijklmnop"))


def _messages(turns: list[LoggedTurn]) -> list[dict[str, Json]]:
    messages = []
    for turn in turns:
        messages.append({"role": "user", "content": turn.said})
        if turn is not turns[-1] and (answer := (turn.reply or {}).get("answer")):
            messages.append({"role": "assistant", "content": answer})
    return messages
