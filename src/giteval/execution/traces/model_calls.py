"""Counts each call to a model once, however many of the wire, callbacks, spans and the agent itself told of it."""

from giteval.execution.session import Step, Witness
from giteval.records.base import Json
from giteval.runtime.llm.usage import tokens_in
from giteval.runtime.messages.chat import text_of

# Spans keep time to the microsecond or the millisecond, and by another clock.
_SLACK = 0.005
# Whose account of the prompt and the reply is kept. LangChain's also says which results are refusals to run a tool.
_TRUSTED = (Witness.CALLBACKS, Witness.WIRE, Witness.SPANS, Witness.AGENT)

# All that tells of one call, the innermost first.
_Accounts = list[Step]


def _ancestors(step: Step) -> set[int]:
    """Their ids. The parents of spans may form a circle."""
    found: set[int] = set()
    while step.parent and id(step.parent) not in found:
        found.add(id(step := step.parent))
    return found


def _is_within(step: Step, outer: Step) -> bool:
    return id(outer) in _ancestors(step)


def _is_during(step: Step, outer: Step) -> bool:
    if step.began is None or outer.began is None or outer.duration is None:
        return False
    end = step.began + (step.duration or 0)
    return outer.began - _SLACK <= step.began and end <= outer.began + outer.duration + _SLACK


def _counts(steps: list[Step]) -> tuple[int, int] | None:
    counted = [tokens for step in steps if (tokens := tokens_in(step.usage))]
    return (sum(t.input or 0 for t in counted), sum(t.output or 0 for t in counted)) if counted else None


def _likeness(step: Step, inner: Step) -> tuple[Json, ...] | None:
    """How well `step` fits as another account of `inner`. None if it is of another call."""
    ours, theirs = _counts([step]), _counts([inner])
    same_id = bool(step.reply_id) and step.reply_id == inner.reply_id
    same_text = bool(text := text_of(step.output)) and text == text_of(inner.output)
    # Witnesses differ in how they count cached and reasoning tokens, but hardly in both.
    may_agree = not (ours and theirs) or ours[0] == theirs[0] or ours[1] == theirs[1]
    is_within = _is_within(inner, step)
    if step.witness is Witness.AGENT:
        # A step that was not timed was recorded before or after its call.
        fits = is_within or (step.duration is None and (may_agree or same_text))
    else:
        fits = is_within or same_id or (may_agree and (_is_during(inner, step) or _is_during(step, inner)))
    same_end = bool(step.error) == bool(inner.error)
    distance = abs((step.began or 0) - (inner.began or 0) - (0 if step.duration else inner.duration or 0))
    return (is_within, same_end, same_id, bool(ours) and ours == theirs, same_text, -distance) if fits else None


def _calls_under(step: Step, calls: list[_Accounts]) -> list[_Accounts]:
    """Those that it sums up, if it is no single call."""
    answered = [call for call in calls if not call[0].error]
    within = [call for call in answered if any(_is_within(other, step) for other in call)]
    if len(within) > 1:
        return within
    is_sum = step.witness is Witness.AGENT and step.usage and _counts([step]) == _counts([c[0] for c in answered])
    return answered if is_sum and len(answered) > 1 else []


def _make_node(step: Step, calls: list[_Accounts]) -> None:
    """What it says that they cost is shared out by their tokens."""
    weights = [sum(_counts(call[:1]) or (1,)) or 1 for call in calls]
    for call, weight in zip(calls, weights, strict=True):
        if isinstance(step.cost, int | float):
            call[0].cost = step.cost * weight / sum(weights)
    if any(call[0].usage for call in calls):
        step.usage = None
    step.kind, step.cost = "node", None


def _join(accounts: _Accounts) -> Step:
    """The outermost keeps its name and place, since the agent's other steps and the suite's metrics refer to it."""
    kept = next((step for step in accounts if step.witness is Witness.AGENT), accounts[-1])
    trusted = sorted(accounts, key=lambda step: _TRUSTED.index(step.witness))
    wire_first = sorted(accounts, key=lambda step: step.witness is not Witness.WIRE)

    def first(name: str, steps: list[Step]) -> Json:
        return next((value for step in steps if (value := getattr(step, name)) is not None), None)

    own_output = kept.output if kept.witness is Witness.AGENT else None
    joined = {name: first(name, trusted) for name in ("input", "output")}
    joined |= {name: first(name, wire_first) for name in ("usage", "provider")}
    joined |= {name: first(name, [kept, *wire_first]) for name in ("cost", "error")}
    joined["details"] = {key: value for step in reversed(wire_first) for key, value in step.details.items()}
    if own_output is not None and own_output not in (joined["output"], text_of(joined["output"])):
        joined["details"]["recorded_output"] = own_output
    if kept.duration is None:
        joined |= {"began": accounts[0].began, "duration": accounts[0].duration}
    vars(kept).update(joined, witness=trusted[0].witness)
    return kept


def counted_once(steps: list[Step]) -> list[Step]:
    models = [step for step in steps if step.kind == "model"]
    if len({(step.witness, step.library) for step in models}) < 2 and not any(_is_nested(step) for step in models):
        return steps
    calls: list[_Accounts] = [[step] for step in models if step.witness is Witness.WIRE]
    others = [step for step in models if step.witness is not Witness.WIRE]
    others.sort(key=lambda step: (step.witness is Witness.AGENT, -len(_ancestors(step)), step.duration or 0))
    for step in others:
        free = [call for call in calls if all(_may_repeat(step, other) for other in call)]
        fitting = [
            (likeness, at) for at, call in enumerate(free) for other in call if (likeness := _likeness(step, other))
        ]
        if under := _calls_under(step, free):
            _make_node(step, under)
        elif fitting:
            free[max(fitting, key=lambda fit: (fit[0], -fit[1]))[1]].append(step)
            for first, *_ in free:
                # The tries that failed before it.
                if first.error and _is_during(first, step):
                    first.name = step.name
        else:
            calls.append([step])
    replaced = {id(step): kept for call in calls if len(call) > 1 and (kept := _join(call)) for step in call}
    for step in steps:
        passed = {id(step)}
        while step.parent and replaced.get(id(step.parent)) is step and id(step.parent) not in passed:
            passed.add(id(step.parent))
            step.parent = step.parent.parent
        step.parent = replaced.get(id(step.parent), step.parent)
    return [step for step in steps if replaced.get(id(step), step) is step]


def _is_nested(step: Step) -> bool:
    return step.witness is Witness.SPANS and step.parent is not None and step.parent.kind == "model"


def _may_repeat(step: Step, other: Step) -> bool:
    """One witness tells of a call once, except that a library may put one span inside another."""
    is_same = (step.witness, step.library) == (other.witness, other.library)
    return not is_same or (step.witness is Witness.SPANS and _is_within(other, step))
