"""Finds in a trace's spans what the user asked and what the application answered."""

from functools import reduce
from pathlib import Path
from typing import NamedTuple

from giteval.engine.production.exports.entries import WHOLE_TRACE, decoded
from giteval.engine.production.turns import LoggedTurn, answered_in, asked_in, failure, joined
from giteval.execution.session import Recording, RunConfig
from giteval.execution.task import Task
from giteval.execution.traces.assembly import assemble
from giteval.execution.traces.span_formats import Span
from giteval.execution.traces.spans import input_of, output_of
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text, leaves
from giteval.runtime.jsonable import jsonable

_NO_RUN = RunConfig(Path(), {}, {}, None, (), timeout=0, max_steps=None)
_WORK = ("model", "tool", "retrieval")
_Reply = dict[str, Json]


class _ModelCall(NamedTuple):
    step: dict[str, Json]
    asked: list[LoggedTurn]
    said: _Reply | None


def turns_of_spans(spans: list[Span]) -> list[LoggedTurn]:
    trace = _SpanTrace(spans)
    runs = [] if trace.given else [_SpanTrace(one) for one in trace.agent_runs()]
    lengths = [
        len(run.prompts[0]) for run in runs if run.prompts and run.prompts[0][0].text == trace.prompts[0][0].text
    ]
    if len(lengths) == len(runs) > 1 and lengths == sorted(set(lengths)):
        # Each run of the agent was told the ones before it, so the trace holds a whole conversation.
        return reduce(joined, (run.turns() for run in runs), [])
    return trace.turns()


class _SpanTrace:
    def __init__(self, spans: list[Span]) -> None:
        self._spans = spans
        self._by_id = {span.id: span for span in self._spans if span.id}
        recording = Recording(_NO_RUN, Task(""))
        recording.spans = spans
        # Whatever else happened beside a step whose parent is missing is missing too.
        known = {None, WHOLE_TRACE, *self._by_id}
        self._lacks_spans = any(span.kind in _WORK and span.parent not in known for span in self._spans)
        recording.has_gaps = self._lacks_spans
        self._traced = assemble(recording, read=list)
        self._around = self._enclosing()
        self._outer = [span for span in self._around if span.kind in (None, "node")]
        own = (step for step in self._traced.steps if step["kind"] == "model" and not self._is_aside(step))
        self._models = [_ModelCall(step, asked_in(step["input"]), answered_in(step["output"])) for step in own]
        self.prompts = [call.asked for call in self._models if call.asked]
        self.given = next(filter(None, (asked_in(jsonable(decoded(input_of(span)))) for span in self._outer)), [])

    def _line_of(self, span: Span) -> list[str | None]:
        """The ids from the top of the trace down to it."""
        line = [span.id]
        while span.parent in self._by_id and span.parent not in line:
            line.insert(0, (span := self._by_id[span.parent or ""]).id)
        return line

    def _enclosing(self) -> list[Span]:
        """Those that hold all that the models and tools did, the outermost first. They speak for the application."""
        lines = [self._line_of(span)[:-1] for span in self._spans if span.kind in _WORK]
        if not lines:
            return sorted(self._spans, key=lambda span: (len(self._line_of(span)), span.start or 0))
        return [self._by_id[ids[0] or ""] for ids in zip(*lines, strict=False) if len(set(ids)) == 1]

    def agent_runs(self) -> list[list[Span]]:
        """The spans under each of the parts side by side that holds an agent, in the order of time."""
        depth = len(self._around)
        parts: dict[str | None, list[Span]] = {}
        for span in sorted(self._spans, key=lambda span: span.start or 0):
            for top in self._line_of(span)[depth : depth + 1]:
                parts.setdefault(top, []).append(span)
        runs = [part for part in parts.values() if any(span.operation in ("agent", "invoke_agent") for span in part)]
        return runs if len(runs) > 1 else []

    def _is_aside(self, step: dict[str, Json]) -> bool:
        """Whether it is inside a tool, a search or a guardrail."""
        steps = self._traced.steps
        for _ in steps:
            if step["parent"] is None:
                break
            if (step := steps[step["parent"]])["kind"] in ("tool", "retrieval", "note"):
                return True
        return False

    def turns(self) -> list[LoggedTurn]:
        prompted = self.prompts[0] if self.prompts else []
        if not (turns := self.given or prompted):
            return []
        if len(turns) == 1 and prompted and prompted[-1].text == turns[0].text:
            # The application got only the new message, and gave the model the earlier ones too.
            turns = [*prompted[:-1], turns[0]]
        last = turns[-1]
        last.reply = self._own_reply() or self._models_reply(last)
        if last.reply and "answer" in last.reply:
            self._add_what_was_traced(last.reply)
        ends, starts = ([time for span in self._spans if (time := getattr(span, at))] for at in ("end", "start"))
        if last.reply and ends and starts and not self._lacks_spans:
            last.reply["latency"] = round(max(ends) - min(starts), 3)
        return turns

    def _own_reply(self) -> _Reply | None:
        """Of the outermost span that has one. Those inside it may hold only a graph's updates."""
        said_by_models = [call.said["answer"] for call in self._models if call.said]
        for span in self._outer:
            said = jsonable(output_of(span))
            reply = answered_in(said)
            if span.error and not (reply and reply["answer"]):
                return failure(jsonable(span.error))
            if reply and isinstance(said, dict):
                # A model's own JSON is the answer whole, and a state with no usual key holds a model's text.
                is_state = reply["answer"] == as_text(said)
                own = (text for text in said_by_models if decoded(text) == said or (is_state and text in said.values()))
                reply["answer"] = max(own, key=len, default=reply["answer"])
            if reply:
                return reply
        return None

    def _models_reply(self, turn: LoggedTurn) -> _Reply | None:
        """Of the last call that was shown the question, or what an earlier call made of it."""
        threads = [turn.text]
        related: list[_ModelCall] = []
        for call in self._models:
            if not related or any(map(" ".join(leaves(call.step["input"])).__contains__, threads)):
                related.append(call)
                threads += [call.said["answer"]] if call.said and call.said["answer"] else []
        if not related:
            return None
        step, asked, said = related[-1]
        if step["error"]:
            return failure(step["error"])
        is_asked_anew = len(related) > 1 and turn.text not in (one.text for one in asked)
        turn.is_guess = is_asked_anew or related[-1] is not self._models[-1]
        if said and said["answer"] and not said.get("tool_calls"):
            return {"answer": said["answer"]}
        # An agent may stop at a tool, and answer with its result.
        calls = [] if "unconfirmed_calls" in self._traced.fields else self._traced.fields.get("tool_calls", [])
        turn.is_guess = bool(said and calls and "result" in calls[-1])
        return {"answer": as_text(calls[-1]["result"])} if turn.is_guess else None

    def _add_what_was_traced(self, reply: _Reply) -> None:
        known = dict[str, Json](self._traced.fields)
        if self._lacks_spans:
            # A recorded line cannot say that these are only of a part.
            known = {key: value for key, value in known.items() if key not in ("contexts", "usage", "cost")}
        if "unconfirmed_calls" in known:
            known.pop("tool_calls", None)
        # Messages tell of the calls that they hold, and say nothing of there being none.
        if "unconfirmed_calls" in known or not reply.get("tool_calls"):
            reply.pop("tool_calls", None)
        reply |= {key: known[key] for key in ("tool_calls", "contexts", "usage") if known.get(key) is not None}
        reply |= {"cost": round(known["cost"], 10)} if "cost" in known else {}
