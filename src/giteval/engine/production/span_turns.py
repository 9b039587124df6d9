"""Finds in a trace's spans what the user asked and what the application answered."""

from contextlib import suppress
from functools import reduce
from pathlib import Path

from giteval.engine.production.exports.entries import WHOLE_TRACE, decoded
from giteval.engine.production.turns import LoggedTurn, answered_in, asked_in, failure, joined
from giteval.execution.session import Recording, RunConfig
from giteval.execution.task import Task
from giteval.execution.traces.assembly import assemble
from giteval.execution.traces.span_formats import Span, read_spans
from giteval.execution.traces.spans import input_of, output_of
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text, leaves
from giteval.runtime.jsonable import jsonable

_NO_RUN = RunConfig(Path(), {}, {}, None, (), timeout=0, max_steps=None)
_WORK = ("model", "tool", "retrieval")
_Reply = dict[str, Json]


def turns_of_spans(written: list[Json]) -> list[LoggedTurn]:
    trace = _SpanTrace(written)
    runs = [] if trace.given else [_SpanTrace(one) for one in trace.agent_runs()]
    lengths = [
        len(run.prompts[0]) for run in runs if run.prompts and run.prompts[0][0].text == trace.prompts[0][0].text
    ]
    if len(lengths) == len(runs) > 1 and lengths == sorted(set(lengths)):
        # Each run of the agent was told the ones before it, so the trace holds a whole conversation.
        return reduce(joined, (run.turns() for run in runs), [])
    return trace.turns()


class _SpanTrace:
    def __init__(self, written: list[Json]) -> None:
        self._written = written
        self._spans = read_spans(written)
        self._by_id = {span.id: span for span in self._spans if span.id}
        recording = Recording(_NO_RUN, Task(""))
        recording.spans = written
        # Whatever else happened beside a step whose parent is missing is missing too.
        known = {None, WHOLE_TRACE, *self._by_id}
        recording.has_gaps = any(span.kind in _WORK and span.parent not in known for span in self._spans)
        self._traced = assemble(recording)
        self._around = self._enclosing()
        self._outer = [span for span in self._around if span.kind in (None, "node")]
        self._models = [step for step in self._traced.steps if step["kind"] == "model" and not self._is_aside(step)]
        self.prompts = list(filter(None, (asked_in(step["input"]) for step in self._models)))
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

    def agent_runs(self) -> list[list[Json]]:
        """The spans under each of the parts side by side that holds an agent, in the order of time."""
        depth = len(self._around)
        parts: dict[str | None, list[tuple[Span, Json]]] = {}
        for span, written in sorted(zip(self._spans, self._written, strict=True), key=lambda pair: pair[0].start or 0):
            for top in self._line_of(span)[depth : depth + 1]:
                parts.setdefault(top, []).append((span, written))
        runs = [part for part in parts.values() if any(span.operation in ("agent", "invoke_agent") for span, _ in part)]
        return [[written for _, written in run] for run in runs] if len(runs) > 1 else []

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
        with suppress(ValueError):
            ends, starts = ([time for span in self._spans if (time := getattr(span, at))] for at in ("end", "start"))
            last.reply = last.reply and last.reply | {"latency": round(max(ends) - min(starts), 3)}
        return turns

    def _own_reply(self) -> _Reply | None:
        """Of the outermost span that has one. Those inside it may hold only a graph's updates."""
        said_by_models = [reply["answer"] for step in self._models if (reply := answered_in(step["output"]))]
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
        related: list[dict[str, Json]] = []
        for step in self._models:
            shown = " ".join(leaves(step["input"]))
            if any(text in shown for text in threads) or not related:
                related.append(step)
                threads += filter(None, [(answered_in(step["output"]) or {}).get("answer")])
        if not related or related[-1]["error"]:
            return failure(related[-1]["error"]) if related else None
        said = answered_in(related[-1]["output"])
        asked = [one.text for one in asked_in(related[-1]["input"])]
        turn.is_guess = related[-1] is not self._models[-1] or (len(related) > 1 and turn.text not in asked)
        if said and said["answer"] and not said.get("tool_calls"):
            return {"answer": said["answer"]}
        # An agent may stop at a tool, and answer with its result.
        calls = [] if "unconfirmed_calls" in self._traced.fields else self._traced.fields.get("tool_calls", [])
        turn.is_guess = bool(said and calls and "result" in calls[-1])
        return {"answer": as_text(calls[-1]["result"])} if turn.is_guess else None

    def _add_what_was_traced(self, reply: _Reply) -> None:
        known = dict[str, Json](self._traced.fields)
        if "unconfirmed_calls" in known:
            known.pop("tool_calls", None)
        # Messages tell of the calls that they hold, and say nothing of there being none.
        if "unconfirmed_calls" in known or not reply.get("tool_calls"):
            reply.pop("tool_calls", None)
        reply |= {key: known[key] for key in ("tool_calls", "contexts", "usage") if known.get(key) is not None}
        reply |= {"cost": round(known["cost"], 10)} if "cost" in known else {}
