"""What the steps of a trace say of an attempt, or of one turn: tool calls, contexts, tokens and cost."""

import math
from contextlib import suppress

import orjson

from giteval.execution.fields import AttemptFields
from giteval.execution.replies.reading import read_amount, read_context, read_usage
from giteval.execution.session import Recording, Step
from giteval.records.base import Json
from giteval.runtime.json_paths import items_of
from giteval.runtime.llm.prices import bare_name, price

# Parts of a count, which are left out where they are 0.
_PARTS = ("cached_tokens", "cache_write_tokens", "reasoning_tokens")


def jsonable_steps(steps: list[Step], recording: Recording) -> list[dict[str, Json]]:
    """A step's `parent` is a position among them."""
    positions = {id(step): index for index, step in enumerate(steps)}
    return [_step_fields(step, positions, recording) for step in steps]


def fields_from_steps(steps: list[dict[str, Json]]) -> AttemptFields:
    """A field is left out unless the steps establish it."""
    facts = _totals(steps)
    answered = (step["details"] or {} for step in steps if step["kind"] == "model" and not step["error"])
    if models := sorted({name for details in answered if isinstance(name := details.get("model"), str)}):
        facts["models"] = models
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
    known = [key for key in usages[0] if all(key in usage for usage in usages)]
    parts = [key for key in _PARTS if any(key in usage for usage in usages)]
    return {key: sum(usage.get(key, 0) for usage in usages) for key in known + parts}


def _price(step: Step, recording: Recording) -> float | None:
    """The suite's name for a model may say who serves it, where the request does not."""
    roles = recording.config.models
    names = [str(name) for key in ("model", "requested_model") if (name := step.details.get(key))]
    # A step that the agent recorded may go by its model or its role. Otherwise it is of the agent's only model.
    names = names or [roles.get(step.name, step.name), *(roles.values() if len(roles) == 1 else ())]
    in_suite = [model for model in roles.values() if bare_name(model) in map(bare_name, names)]
    return price([*names, *in_suite], step.provider, step.usage, recording.config.prices)


def _step_fields(step: Step, positions: dict[int, int], recording: Recording) -> dict[str, Json]:
    usage = cost = None
    with suppress(ValueError, TypeError):
        usage = read_usage(step.usage) if step.usage is not None else None
    with suppress(ValueError):
        cost = read_amount(step.cost) if step.cost is not None else None
    if cost is None and usage and step.kind == "model":
        cost = _price(step, recording)
    output = step.output
    if step.kind == "retrieval" and output is not None:
        with suppress(ValueError):
            output = [read_context(item) for item in items_of(output)]
    return {
        "kind": step.kind,
        "name": step.name,
        "parent": positions.get(id(step.parent)),
        "start": None if step.began is None else round(max(0.0, step.began - recording.began), 6),
        "duration": None if step.duration is None else round(step.duration, 6),
        "input": step.input,
        "output": output,
        "error": step.error,
        "usage": usage,
        "cost": cost,
        "details": step.details or None,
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
