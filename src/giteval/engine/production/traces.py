"""Reads the turns of one trace, or of one row of a log."""

from giteval.engine.production.exports.entries import Entry
from giteval.engine.production.span_turns import turns_of_spans
from giteval.engine.production.turns import LoggedTurn, answered_in, asked_in, failure, turns_in
from giteval.execution.replies.reading import read_context
from giteval.records.base import Json
from giteval.runtime.json_paths import items_of
from giteval.runtime.jsonable import jsonable
from giteval.runtime.messages.chat import read_messages
from giteval.runtime.messages.tool_calls import read_calls

_ROLES = ("user", "assistant", "tool", "system", "developer")


def turns_of(entries: list[Entry]) -> list[LoggedTurn]:
    """Raises `ValueError` for what is not in the shape that its form promises."""
    if spans := [entry.content for entry in entries if entry.kind == "span"]:
        turns = turns_of_spans(spans)
    elif entries[0].kind == "chat":
        turns = _of_row(jsonable(entries[0].content))
    else:
        messages = [e for e in entries if e.kind == "message"]
        in_order = messages if None in (e.start for e in messages) else sorted(messages, key=lambda e: e.start or 0)
        turns = _logged(jsonable([entry.content for entry in in_order]))
    name = entries[0].trace or entries[0].content["id"]
    for turn in (turn for turn in turns if turn.reply and name and not turn.is_history):
        turn.reply = {**(turn.reply or {}), "trace_id": jsonable(name)}
    return turns


def _logged(written: list[Json]) -> list[LoggedTurn]:
    messages = read_messages(written)
    for message in (m for m in messages if m.text.strip() and m.role not in _ROLES):
        raise ValueError(f"the role {message.role[:30]!r} is neither the user's nor the agent's")
    return turns_in(messages)


def _of_row(row: dict[str, Json]) -> list[LoggedTurn]:
    turns = _logged(row["messages"])
    asked = asked_in(row["input"])
    if asked and asked[-1].text not in (turn.text for turn in turns):
        turns = [*(turn.as_history() for turn in turns), *asked]
    if not turns or (row["answer"] is None and turns[-1].reply and not row["error"]):
        return turns
    reply, begun = answered_in(row["answer"]), turns[-1].reply
    if reply and begun and "tool_calls" in begun:
        # A request repeats the calls that its turn has made so far.
        reply["tool_calls"] = begun["tool_calls"] + [
            c for c in reply.get("tool_calls", ()) if c not in begun["tool_calls"]
        ]
    if reply is not None and row["tool_calls"] is not None:
        reply["tool_calls"] = read_calls(items_of(row["tool_calls"]))
    if reply is not None and row["contexts"] is not None:
        reply["contexts"] = list(map(read_context, items_of(row["contexts"])))
    turns[-1].reply = reply or (failure(row["error"]) if row["error"] else None)
    return turns
