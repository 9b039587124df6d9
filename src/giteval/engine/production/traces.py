"""Reads the turns of one trace, or of one row of a log."""

from contextlib import suppress
from pathlib import Path

from giteval.engine.production.exports.entries import Entry, decoded
from giteval.engine.production.turns import LoggedTurn, answered_in, asked_in, turns_in
from giteval.execution.replies.reading import read_context
from giteval.execution.session import Recording, RunConfig
from giteval.execution.task import Task
from giteval.execution.traces.assembly import assemble
from giteval.execution.traces.span_formats import Span, read_spans
from giteval.execution.traces.spans import input_of, output_of
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import items_of
from giteval.runtime.jsonable import jsonable
from giteval.runtime.messages.chat import read_messages
from giteval.runtime.messages.tool_calls import read_calls

_NO_RUN = RunConfig(Path(), {}, {}, None, (), timeout=0, max_steps=None)
_ROLES = ("user", "assistant", "tool", "system", "developer")
_TRACED = ("tool_calls", "contexts", "usage", "cost")


def turns_of(entries: list[Entry]) -> list[LoggedTurn]:
    """Raises `ValueError` for what is not in the shape that its form promises."""
    if spans := [entry.content for entry in entries if entry.kind == "span"]:
        turns = _of_spans(spans)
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
    if not turns or (turns[-1].reply is not None and row["answer"] is None):
        return turns
    reply = answered_in(row["answer"])
    if reply and turns[-1].reply:
        reply = {**turns[-1].reply, "answer": reply["answer"]}
    if reply is not None and row["tool_calls"] is not None:
        reply["tool_calls"] = read_calls(items_of(row["tool_calls"]))
    if reply is not None and row["contexts"] is not None:
        reply["contexts"] = list(map(read_context, items_of(row["contexts"])))
    turns[-1].reply = reply or ({"error": as_text(row["error"])} if row["error"] else None)
    return turns


def _enclosing(spans: list[Span]) -> list[Span]:
    """Those that hold all that the models and tools did, the outermost first. They speak for the application."""
    by_id = {span.id: span for span in spans if span.id}

    def line_of(span: Span) -> list[str | None]:
        line = [span.id]
        while span.parent in by_id and span.parent not in line:
            line.insert(0, (span := by_id[span.parent or ""]).id)
        return line

    workers = [span for span in spans if span.kind in ("model", "tool", "retrieval")]
    if not workers:
        return sorted(spans, key=lambda span: (len(line_of(span)), span.start or 0))
    lines = [line_of(span)[:-1] for span in workers]
    return [by_id[ids[0] or ""] for ids in zip(*lines, strict=False) if len(set(ids)) == 1]


def _own_model_calls(steps: list[dict[str, Json]]) -> list[dict[str, Json]]:
    """Not those of an agent that was run as a tool."""

    def is_in_a_tool(step: dict[str, Json]) -> bool:
        for _ in steps:
            if step["parent"] is None:
                break
            if (step := steps[step["parent"]])["kind"] in ("tool", "retrieval"):
                return True
        return False

    return [step for step in steps if step["kind"] == "model" and not is_in_a_tool(step)]


def _of_spans(written: list[Json]) -> list[LoggedTurn]:
    recording = Recording(_NO_RUN, Task(""))
    recording.spans = written
    traced = assemble(recording)
    spans = read_spans(written)
    outer = [span for span in _enclosing(spans) if span.kind in (None, "node")]
    models = _own_model_calls(traced.steps)
    prompted = next(filter(None, (asked_in(step["input"]) for step in models)), [])
    turns = next(filter(None, (asked_in(jsonable(decoded(input_of(span)))) for span in outer)), prompted)
    if len(turns) == 1 and prompted and prompted[-1].text == turns[0].text:
        # The application got only the new message, and gave the model the earlier ones too.
        turns = [*prompted[:-1], turns[0]]
    if not turns:
        return []
    reply = _reply(outer, models)
    if reply and "answer" in reply:
        known = dict[str, Json](traced.fields)
        if "unconfirmed_calls" in known:
            known.pop("tool_calls", None)
        # Messages tell of the calls that they hold, and say nothing of there being none.
        if "unconfirmed_calls" in known or not reply.get("tool_calls"):
            reply.pop("tool_calls", None)
        reply |= {key: known[key] for key in _TRACED if known.get(key) is not None}
    with suppress(ValueError):
        if reply:
            reply["latency"] = round(max(s.end for s in spans if s.end) - min(s.start for s in spans if s.start), 3)
    turns[-1].reply = reply
    return turns


def _reply(outer: list[Span], models: list[dict[str, Json]]) -> dict[str, Json] | None:
    last = answered_in(models[-1]["output"]) if models else None
    for span in outer:
        said = jsonable(output_of(span))
        # The model's own JSON is the answer whole, whatever its keys are called.
        if last and isinstance(said, dict | list) and decoded(last["answer"]) == said:
            break
        if (reply := answered_in(said)) and reply["answer"]:
            return reply
        if span.error:
            return {"error": jsonable(span.error)}
    if models and models[-1]["error"]:
        return {"error": models[-1]["error"]}
    # After a request for a tool the agent went on, and the export does not show how.
    return {"answer": last["answer"]} if last and last["answer"] and not last.get("tool_calls") else None
