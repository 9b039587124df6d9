"""Reads the turns of one trace, or of one row of a log."""

from giteval.engine.production.exports.entries import Entry
from giteval.engine.production.span_turns import turns_of_spans
from giteval.engine.production.turns import LoggedTurn, answered_in, asked_in, failure, turns_in
from giteval.execution.replies.reading import read_context
from giteval.records.base import Json
from giteval.runtime.json_paths import items_of
from giteval.runtime.jsonable import jsonable
from giteval.runtime.messages.chat import ChatMessage, read_messages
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
        turns = turns_in(_spoken(jsonable([entry.content for entry in in_order])))
    name = entries[0].trace or entries[0].content["id"]
    for turn in (turn for turn in turns if turn.reply and name and not turn.is_history):
        turn.reply = {**(turn.reply or {}), "trace_id": jsonable(name)}
    return turns


def _spoken(written: list[Json]) -> list[ChatMessage]:
    messages = read_messages(written)
    for message in (m for m in messages if m.text.strip() and m.role not in _ROLES):
        raise ValueError(f"the role {message.role[:30]!r} is neither the user's nor the agent's")
    return messages


def _of_row(row: dict[str, Json]) -> list[LoggedTurn]:
    messages = _spoken(row["messages"])
    turns, asked, reply = turns_in(messages), asked_in(row["input"]), answered_in(row["answer"])
    is_closed = bool(messages) and messages[-1].role == "assistant" and not messages[-1].calls
    answers = [turn.reply["answer"] for turn in turns if turn.reply] + [
        m.text for m in messages if m.role == "assistant"
    ]
    goes_on = bool(reply and reply["answer"].strip() not in map(str.strip, answers))
    # After an answer, a user may say the same words again. Otherwise the columns only repeat the messages.
    repeated = [] if goes_on and is_closed else turns[-1:] if goes_on else turns
    if asked and asked[-1].text not in (turn.text for turn in repeated):
        turns = [*(turn.as_history() for turn in turns), *asked]
    if not turns:
        return turns
    last = turns[-1]
    if last.reply and not row["error"] and (not reply or (is_closed and not goes_on)):
        _add_columns_beside_messages(row, [turn.reply for turn in turns if turn.reply and not turn.is_history])
    elif reply:
        last.reply = _after(last.reply, reply) | _columns(row)
    else:
        last.reply = failure(row["error"]) if row["error"] else None
    return turns


def _after(begun: dict[str, Json] | None, reply: dict[str, Json]) -> dict[str, Json]:
    """A request repeats the calls that its turn has made so far."""
    if begun is None:
        return reply
    if "tool_calls" not in begun:
        return {"answer": reply["answer"]}
    later = [call for call in reply.get("tool_calls", ()) if call not in begun["tool_calls"]]
    return reply | {"tool_calls": begun["tool_calls"] + later}


def _columns(row: dict[str, Json]) -> dict[str, Json]:
    calls = {} if row["tool_calls"] is None else {"tool_calls": read_calls(items_of(row["tool_calls"]))}
    return calls | ({} if row["contexts"] is None else {"contexts": list(map(read_context, items_of(row["contexts"])))})


def _add_columns_beside_messages(row: dict[str, Json], replies: list[dict[str, Json]]) -> None:
    columns = _columns(row)
    if any(reply.get("tool_calls") for reply in replies):
        columns.pop("tool_calls", None)
    elif replies[1:] and columns.get("tool_calls") and row["answer"] is None:
        # Nothing says in which turn they were made.
        for reply in (columns, *replies):
            reply.pop("tool_calls", None)
    replies[-1] |= columns
