"""Finds the first step at which a failing attempt differs in meaning from a passing one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, zip_longest

import orjson

from giteval.analysis.calls.tool_calls import show_call
from giteval.analysis.evaluation import Evaluation, JudgedAttempt
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.records.runs import TraceStep
from giteval.wording import listed, preview

# In a model's messages, these are new each time. Spans may put the way to them before the last dot.
_MADE_UP = re.compile(
    r"(?i)(?:.*\.)?(?:id|\w*(?:call|use|response|run|conversation)_?id|\w*signature|encrypted_content"
    r"|timestamp|created(?:_at)?|system_fingerprint|usage(?:_metadata)?|response_metadata)"
)
# What is under these is the model's or a tool's own word, where an `id` may well be an order's.
_ARGUMENTS = re.compile(r"(?:.*\.)?(?:args|arguments|input)")
_RESULTS = ("result", "response", "output")
_NumberedStep = tuple[int, TraceStep]


@dataclass(frozen=True)
class Parting:
    """The first step, from 1, at which a failing attempt's trace leaves a passing one's."""

    case: str
    passed: int
    failed: int
    step: int
    text: str


def _arguments(value: Json) -> Json:
    try:
        return orjson.loads(value) if isinstance(value, str) else value
    except orjson.JSONDecodeError:
        return value


def _meaning(said: Json) -> Json:
    """Of a model's messages. The words that go with a call are left out too, since it is the call that acts."""
    if isinstance(said, list):
        return list(map(_meaning, said))
    if not isinstance(said, dict):
        return said
    kept = {}
    for key, value in said.items():
        if _ARGUMENTS.fullmatch(key):
            kept[key] = _arguments(value)
        elif key in _RESULTS or (key == "content" and said.get("role") == "tool"):
            kept[key] = value
        elif not _MADE_UP.fullmatch(key) and not (key == "content" and said.get("tool_calls")):
            kept[key] = _meaning(value)
    return kept


def _text(step: TraceStep, part: str) -> str:
    value = getattr(step, part)
    # A tool may hand back a whole message, with the id of its call.
    is_message = step.kind == "model" or (isinstance(value, dict) and "tool_call_id" in value)
    value = _meaning(value) if is_message else value
    return value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def _choice(step: TraceStep) -> str | None:
    """What a model did with its turn. None unless its output is a message in giteval's plain form."""
    said = step.output
    if not (isinstance(said, dict) and "role" in said and said.keys() <= {"role", "content", "tool_calls"}):
        return None
    if not (calls := said.get("tool_calls")):
        return "answered" if isinstance(said.get("content"), str) else None
    if not (isinstance(calls, list) and all(isinstance(call, dict) and "args" in call for call in calls)):
        return None
    return f"asked for {listed((show_call(as_text(call.get('name')), call['args']) for call in calls), 3)}"


def _difference(good: TraceStep | None, bad: TraceStep | None) -> str | None:
    if good is None or bad is None or (good.kind, good.name) != (bad.kind, bad.name):
        was, now = (f"{step.kind} {step.name}" if step else "the end" for step in (good, bad))
        return f"{now}, where the passing attempt had {was}"
    # A node's output repeats its children's, which say more exactly where it went wrong.
    for part in () if good.kind == "node" else ("input", "error", "output"):
        if (old := _text(good, part)) != (new := _text(bad, part)):
            chose, chooses = map(_choice, (good, bad)) if (good.kind, part) == ("model", "output") else (None, None)
            if chose and chooses and chose != chooses:
                return f"model {bad.name} {chooses}, where in the passing attempt it {chose}"
            first = next(at for at, (a, b) in enumerate(zip_longest(old, new)) if a != b)
            start = max(0, first - 20)
            was, now = preview(old[start:], 70), preview(new[start:], 70)
            return f"the {part} of {bad.kind} {bad.name} has …{now} for …{was}"
    return None


def _in_order(steps: list[TraceStep]) -> Iterator[_NumberedStep]:
    """Tools that one reply of a model asked for may start in any order."""
    is_asked = False
    for is_tool, run in groupby(enumerate(steps, 1), lambda numbered: numbered[1].kind == "tool"):
        together = list(run)
        if is_tool and is_asked:
            together.sort(key=lambda numbered: (numbered[1].name, as_text(numbered[1].input)))
        for _, step in together:
            is_asked = "tool_call" in as_text(step.output) if step.kind == "model" else is_asked
        yield from together


def parting(evaluation: Evaluation, case: str) -> Parting | None:
    def first(verdict: str) -> tuple[JudgedAttempt, list[TraceStep]] | None:
        fitting = (
            a for a in evaluation.attempts_at(case) if a.verdict == verdict and a.attempt.trace_status == "complete"
        )
        return next(((a, trace.steps) for a in fitting if (trace := evaluation.records.trace(a.attempt))), None)

    result = evaluation.cases[case]
    if not (result.passes and result.fails and (good := first("pass")) and (bad := first("fail"))):
        return None
    pairs = zip_longest(_in_order(good[1]), _in_order(bad[1]), fillvalue=(len(bad[1]) + 1, None))
    differences = ((number, _difference(was, now)) for (_, was), (number, now) in pairs)
    last = (len(bad[1]), "no step differs, so what differs came after the last one")
    number, text = next(((n, text) for n, text in differences if text), last)
    return Parting(case, good[0].attempt.slot, bad[0].attempt.slot, number, text)
