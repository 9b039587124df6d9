"""The tool calls that a trace shows. A tool's own step is the best witness, and after that what the model was sent."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from giteval.execution.session import Recording, Step, Witness
from giteval.execution.traces.spans import HANDOFF
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import items_of, value_at
from giteval.runtime.messages.blocks import ToolResult
from giteval.runtime.messages.chat import ChatMessage, read_message
from giteval.runtime.messages.tool_calls import call_fields, marked_at_once, read_arguments
from giteval.runtime.messages.transcripts import SeenCall, Transcript, calls_unknown, transcript_of

_INFERRED = {"inferred": "The model asked for this call, and its result was seen."}
# Some tracers keep time in whole milliseconds, so steps that follow one another can seem to overlap by that.
_CLOCK_STEP = 0.001
_Shown = list[tuple[ToolResult, SeenCall | None]]


@dataclass(eq=False)
class Ask:
    """A call that a model asked for."""

    call: SeenCall
    asker: Step
    # The results that the asker had been shown already.
    earlier: Counter[str]
    step: Step | None = None
    # Whether tools left steps of their own while it could have run.
    is_among_steps: bool = False


# A call's fields, with the request for it and its step where those were seen.
_Made = tuple[Ask | None, Step | None, dict[str, Json]]


@dataclass
class TracedCalls:
    # With a step for each call that was made and had none.
    steps: list[Step]
    made: list[dict[str, Json]] = field(default_factory=list)
    unconfirmed: list[dict[str, Json]] = field(default_factory=list)
    # False where nothing was in a position to see a call.
    is_witnessed: bool = True


def _messages(value: Json, role: str) -> list[ChatMessage]:
    """A step may hold anything. What is no message is left out."""
    messages = []
    for item in value_at(value, ["choices", "*", "message"]) or items_of(value):
        with suppress(ValueError):
            if isinstance(item, dict):
                messages.append(read_message(item if item.keys() & {"role", "type"} else {"role": role} | item))
    return messages


def _reply(step: Step, recording: Recording) -> Transcript:
    said = transcript_of(_messages(step.output, "assistant"))
    # The wire has said so already, and an agent may record any value as a model's output.
    is_told = step.witness is Witness.WIRE or (step.witness is Witness.AGENT and not value_at(step.output, ["role"]))
    if said.unread and not is_told:
        recording.note_gap(calls_unknown(said.unread, "A model's reply holds"))
    return said


def _key(result: ToolResult) -> str:
    return as_text([result.id, result.name, result.content])


def _answer(asks: list[Ask], shown: _Shown) -> None:
    """By id. Some clients write ids of their own, and Gemini may give none, so then by name and arguments."""
    ids = {ask.call.id for ask in asks} - {None}
    waiting = [ask for ask in reversed(asks) if not ask.call.is_answered]
    seen: Counter[str] = Counter()
    for result, call in shown if waiting else ():
        seen[key := _key(result)] += 1
        fresh = [ask for ask in waiting if seen[key] > ask.earlier[key] and not ask.call.is_answered]
        if result.id in ids:
            fitting = [ask for ask in fresh if ask.call.id == result.id]
        else:
            name = call.name if call else result.name
            fitting = [ask for ask in fresh if ask.call.name == name or (name is None and not ask.call.id)]
            # Arguments that were streamed in parts are known only from here.
            fitting = [ask for ask in fitting if not call or not ask.call.args or ask.call.args == call.args]
        # The first that the latest such reply asked for.
        if ask := next((ask for ask in reversed(fitting) if ask.asker is fitting[0].asker), None):
            ask.call.take(result)
            ask.call.args = ask.call.args or (call.args if call else None) or ask.call.args


def _own_arguments(step: Step) -> Json:
    """Arguments that were passed by position have no names to be matched by."""
    return None if isinstance(step.input, list) else read_arguments(step.input)


def _is_sole_argument(step: Step, call: SeenCall) -> bool:
    """LangChain's tracers give a tool's one argument without its name."""
    values = list(call.args.values()) if isinstance(call.args, dict) else []
    return len(values) == 1 and as_text(values[0]) == as_text(step.input)


def _ask_for(step: Step, asks: list[Ask]) -> Ask | None:
    args = _own_arguments(step)
    fitting = [
        ask
        for ask in asks
        if ask.step is None and ask.call.name == step.name and not (ask.call.is_malformed and isinstance(args, dict))
    ]

    def likeness(ask: Ask) -> tuple[bool, ...]:
        is_same = ask.call.args == args or _is_sole_argument(step, ask.call)
        is_latest = ask.asker is fitting[-1].asker
        return bool(step.call_id) and step.call_id == ask.call.id, not ask.call.is_answered, is_same, is_latest

    return max(fitting, key=likeness, default=None)


def _repeats_parent(step: Step) -> bool:
    """A framework and the tool itself may both trace one call."""
    parent = step.parent
    return parent is not None and (parent.kind, parent.name, parent.input) == (step.kind, step.name, step.input)


def _follow(steps: list[Step], recording: Recording) -> list[Ask]:
    asks: list[Ask] = list(recording.open_asks)
    handoffs: list[tuple[Step, list[Ask]]] = []
    latest: list[Ask] = list(asks)
    for step in steps:
        if step.kind == "model":
            said = _reply(step, recording).calls
            is_needed = said or any(not ask.call.is_answered for ask in asks)
            shown = transcript_of(_messages(step.input, "user")).results if is_needed else []
            _answer(asks, shown)
            earlier = Counter(_key(result) for result, _ in shown)
            latest = [Ask(call, step, earlier) for call in said]
            asks += latest
        elif step.kind == "tool" and not _repeats_parent(step):
            for ask in latest:
                ask.is_among_steps = True
            if HANDOFF in step.details and step.witness is Witness.SPANS:
                handoffs.append((step, latest))
            elif found := _ask_for(step, asks):
                found.step = step
    for step, candidates in handoffs:
        free = [ask for ask in candidates if ask.step is None]
        if found := max(free, key=lambda ask: ask.call.name.startswith("transfer_to"), default=None):
            found.step, step.name, step.input = step, found.call.name, found.call.args or {}
            step.output = found.call.result
    return asks


def _step_of(ask: Ask) -> Step:
    call, asker = ask.call, ask.asker
    step = Step("tool", call.name, call.args, call.result, call.error, details=dict(_INFERRED), parent=asker.parent)
    step.began = None if asker.began is None else asker.began + (asker.duration or 0)
    step.witness = Witness.WIRE
    return step


def _was_made(ask: Ask, *, has_tool_steps: bool) -> bool:
    """For a call that has no step."""
    if ask.call.is_hosted:
        return True
    if ask.asker.witness is Witness.WIRE:
        return ask.call.is_answered and not has_tool_steps
    # The agent ran it as a plain function. One that was rejected comes back to the model as an error.
    is_rejected = ask.call.error and ask.asker.witness is Witness.CALLBACKS
    return ask.call.is_answered and not ask.is_among_steps and not is_rejected and not ask.call.is_malformed


def _call_of(step: Step, ask: Ask | None) -> dict[str, Json]:
    args = _own_arguments(step)
    if ask and (not isinstance(args, dict) or (args != ask.call.args and _is_sole_argument(step, ask.call))):
        args = args if ask.call.args is None else ask.call.args
    return call_fields(step.name, args, step.output, step.error)


def _moments(calls: list[_Made]) -> Iterator[Hashable]:
    """Calls are made at once if one reply asked for them, or, where none did, if their steps all ran at some time."""
    # By parent: the first of the steps that are still running, and when one of them ends.
    running: dict[int, tuple[int, float]] = {}
    for at, (ask, step, _) in enumerate(calls):
        if ask or step is None or step.began is None or step.duration is None:
            yield (id(ask.asker), ask.call.moment) if ask and ask.call.moment else None
            continue
        first, end = running.get(id(step.parent), (at, math.inf))
        first, end = (first, end) if step.began + _CLOCK_STEP < end else (at, math.inf)
        running[id(step.parent)] = first, min(end, step.began + step.duration)
        yield first


def _in_order_asked(calls: list[_Made], asks: list[Ask]) -> list[_Made]:
    """Tools that run in parallel start in any order, so the calls of one request are sorted among themselves."""
    ranks = {ask: rank for rank, ask in enumerate(asks)}
    places: dict[int, list[tuple[int, int]]] = {}
    for at, (ask, _, _) in enumerate(calls):
        if ask:
            places.setdefault(id(ask.asker), []).append((ranks[ask], at))
    ordered = list(calls)
    for together in places.values():
        for (_, place), (_, source) in zip(together, sorted(together), strict=True):
            ordered[place] = calls[source]
    return ordered


def _is_witnessed(steps: list[Step], asks: list[Ask]) -> bool:
    """A model that is offered no tools says nothing of what the agent's own code did."""
    if any(step.kind == "tool" or step.witness is Witness.CALLBACKS for step in steps):
        return True
    replies = [step for step in steps if step.kind == "model" and not step.error]
    if not replies:
        return any(step.kind == "retrieval" for step in steps)
    # A framework that traces its nodes traces its tools too, and spans need not say what a model was offered.
    is_traced = any(step.witness is Witness.SPANS and step.kind in ("node", "model") for step in steps)
    could_ask = asks or is_traced or any(step.details.get("tools") for step in replies)
    return bool(could_ask) and all(step.output is not None for step in replies)


def traced_calls(steps: list[Step], recording: Recording) -> TracedCalls:
    """Leaves in the recording the calls whose results may yet come in a later turn."""
    is_self_traced = any(step.witness is Witness.AGENT for step in recording.steps)
    asks = _follow(steps, recording)
    own = [step for step in steps if step.kind == "tool"]
    recording.traced_tools |= {step.name for step in own}
    asks = [ask for ask in asks if ask.step or not (ask.call.is_declined or ask.call.id in recording.not_calls)]
    stepless: dict[int, list[Ask]] = {}
    present = {id(step) for step in steps}
    recording.open_asks = []
    found = TracedCalls([], is_witnessed=is_self_traced or _is_witnessed(steps, asks))
    for ask in (ask for ask in asks if ask.step is None):
        is_own = ask.asker.witness is not Witness.WIRE
        if _was_made(ask, has_tool_steps=bool(own)):
            ask.step = _step_of(ask)
        # No tool may ever run for a malformed call, and it is still one that the model got wrong.
        if ask.step or (ask.call.is_malformed and (is_own or (ask.call.is_answered and own))):
            stepless.setdefault(id(ask.asker) if id(ask.asker) in present else 0, []).append(ask)
        elif not (ask.call.error and ask.asker.witness is Witness.CALLBACKS):
            recording.open_asks.append(ask)
    by_step = {id(ask.step): ask for ask in asks if ask.step}
    calls: list[_Made] = []
    for step in [None, *steps]:
        if step:
            found.steps.append(step)
        if step and step.kind == "tool" and not _repeats_parent(step):
            calls.append((by_step.get(id(step)), step, _call_of(step, by_step.get(id(step)))))
        for ask in stepless.get(id(step) if step else 0, ()):
            found.steps += filter(None, [ask.step])
            calls.append((ask, None, ask.call.fields))
    calls = _in_order_asked(calls, asks)
    found.made = marked_at_once(zip(_moments(calls), (fields for _, _, fields in calls), strict=True))
    found.unconfirmed = _unconfirmed(recording)
    return found


def _unconfirmed(recording: Recording) -> list[dict[str, Json]]:
    asks = recording.open_asks
    # At an interrupt, the latest calls are waiting for approval.
    held = asks[-1].asker if asks and recording.stop_reason == "interrupt" else None
    doubted = (ask.call for ask in asks if ask.call.name not in recording.traced_tools and ask.asker is not held)
    return [call_fields(call.name, call.args) for call in doubted]
