"""What the steps of a trace say of an attempt, or of one turn: tool calls, contexts, tokens and cost."""

import math
from contextlib import suppress

import orjson

from giteval.execution.fields import AttemptFields
from giteval.execution.replies.reading import read_amount, read_context, read_usage
from giteval.execution.session import Recording, Step
from giteval.execution.traces.traced_calls import traced_calls
from giteval.records.base import Json
from giteval.runtime.json_paths import items_of


def jsonable_steps(recording: Recording) -> list[dict[str, Json]]:
    """As plain data. A step's `parent` is a position among them."""
    live = list(recording.steps)
    positions = {id(step): index for index, step in enumerate(live)}
    return [_step_fields(step, positions, recording) for step in live]


def is_complete(recording: Recording) -> bool:
    return not (recording.copier.cut or recording.has_gaps or any(step.is_open for step in recording.steps))


def fields_from_steps(steps: list[dict[str, Json]], *, whole: bool) -> AttemptFields:
    """A field is left out unless the steps establish it. `whole` says that no step is missing."""
    facts = _totals(steps)
    tools = [step["name"] for step in steps if step["kind"] == "tool"]
    if tools or whole:
        facts["tools"] = tools
    if whole:
        facts["tool_calls"] = traced_calls(steps)
    searches = [step["output"] for step in steps if step["kind"] == "retrieval" and not step["error"]]
    with suppress(ValueError, TypeError):
        if searches:
            # A chunk that a later search finds again keeps its first rank.
            facts["contexts"] = distinct([[read_context(item) for item in output] for output in searches])
    return facts


def distinct(lists: list[list[Json]]) -> list[Json]:
    """Joins lists without repeats. A single list is left as it is."""
    if len(lists) == 1:
        return lists[0]
    return list({orjson.dumps(item): item for items in lists for item in items}.values())


def total_usage(usages: list[dict[str, int]]) -> dict[str, int]:
    """A count that any of them lacks is unknown."""
    return {key: sum(usage[key] for usage in usages) for key in usages[0] if all(key in usage for usage in usages)}


def _step_fields(step: Step, positions: dict[int, int], recording: Recording) -> dict[str, Json]:
    copy = recording.copier.copy
    usage = cost = None
    with suppress(ValueError, TypeError):
        usage = read_usage(copy(step.usage)) if step.usage is not None else None
    with suppress(ValueError):
        cost = read_amount(step.cost) if step.cost is not None else None
    output = copy(step.output)
    if step.kind == "retrieval" and output is not None:
        with suppress(ValueError):
            output = [read_context(item) for item in items_of(output)]
    return {
        "kind": step.kind,
        "name": copy(step.name),
        "parent": positions.get(id(step.parent)),
        "start": None if step.began is None else round(step.began - recording.began, 6),
        "duration": None if step.duration is None else round(step.duration, 6),
        "input": copy(step.input),
        "output": output,
        "error": None if step.error is None else copy(str(step.error)),
        "usage": usage,
        "cost": cost,
        "details": copy(step.details) or None,
    }


def _totals(steps: list[dict[str, Json]]) -> AttemptFields:
    by_name: dict[str, dict[str, float]] = {}
    for step in steps:
        total = by_name.setdefault(step["name"], {"count": 0, "seconds": 0})
        total.update(count=total["count"] + 1, seconds=round(total["seconds"] + (step["duration"] or 0), 6))
    totals: AttemptFields = {"step_totals": by_name}
    if usages := [step["usage"] for step in steps if step["usage"]]:
        totals["usage"] = total_usage(usages)
    costs = [step["cost"] for step in steps if step["cost"] is not None]
    # One model call without a price makes the whole cost unknown.
    if costs and all(step["cost"] is not None or step["error"] for step in steps if step["kind"] == "model"):
        totals["cost"] = math.fsum(costs)
    return totals
