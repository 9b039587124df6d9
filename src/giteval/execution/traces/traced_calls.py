"""The tool calls among the steps of a trace, in the order in which the model asked for them."""

from contextlib import suppress

from giteval.records.base import Json
from giteval.runtime.json_paths import items_of
from giteval.runtime.messages.chat import read_message
from giteval.runtime.messages.tool_calls import call_fields, read_call


def _numbered_calls(message: dict[str, Json]) -> list[Json]:
    """Spans flatten them, as in `tool_calls.0.tool_call.function.name`."""
    calls: dict[str, dict[str, Json]] = {}
    for key, value in message.items():
        if key.startswith("tool_calls."):
            calls.setdefault(key.split(".")[1], {})[key.rpartition(".")[2]] = value
    return list(calls.values())


def calls_asked(step: dict[str, Json]) -> list[dict[str, Json]]:
    """What a model's step asked for, whether or not it was done."""
    asked = []
    if step["kind"] == "model":
        for message in items_of(step["output"]):
            with suppress(ValueError):
                if isinstance(message, dict):
                    written = _numbered_calls(message) or read_message({"role": "assistant"} | message).calls
                    asked += [read_call(call) for call in written]
    return asked


def traced_calls(steps: list[dict[str, Json]]) -> list[dict[str, Json]]:
    """Tools that run in parallel start in any order, so the calls of one request are sorted among themselves."""
    calls: list[dict[str, Json]] = []
    # Of each tool, the requests not yet met: the model's step, the rank in it, and the call.
    waiting: dict[str, list[tuple[int, int, dict[str, Json]]]] = {}
    ranks: dict[int, dict[int, int]] = {}
    asker = None
    for at, step in enumerate(steps):
        asked_now: dict[str, list[tuple[int, int, dict[str, Json]]]] = {}
        if _is_shown_a_result(step) and asker is not None and not any(s["kind"] == "tool" for s in steps[asker:at]):
            # The agent ran them as plain functions, which leave no step.
            calls += [asked for asked in calls_asked(steps[asker]) if not isinstance(asked.get("args"), str)]
        asker = at if step["kind"] == "model" else asker
        for rank, asked in enumerate(calls_asked(step)):
            asked_now.setdefault(asked["name"], []).append((at, rank, asked))
            if isinstance(asked.get("args"), str):
                # No tool may ever run for it, and it is still a call that the model got wrong.
                ranks.setdefault(at, {})[len(calls)] = rank
                calls.append(asked)
        waiting |= asked_now
        if step["kind"] != "tool" or _repeats_parent(step, steps):
            continue
        # Arguments that were passed by position have no names to be matched by.
        args = None if isinstance(step["input"], list) else step["input"]
        call = call_fields(step["name"], args, step["output"], step["error"])
        if requests := waiting.get(call["name"]):
            same = (index for index, (_, _, asked) in enumerate(requests) if asked.get("args") == call.get("args"))
            model, rank, asked = requests.pop(next(same, 0))
            if isinstance(asked.get("args"), str) and asked["args"] == call.get("args", asked["args"]):
                asked |= call
                continue
            call = asked | call
            ranks.setdefault(model, {})[len(calls)] = rank
        calls.append(call)
    ordered = list(calls)
    for ranked in ranks.values():
        for place, source in zip(ranked, sorted(ranked, key=ranked.__getitem__), strict=True):
            ordered[place] = calls[source]
    return ordered


def _is_shown_a_result(step: dict[str, Json]) -> bool:
    """A call that was rejected comes back to the model as an error."""
    last = step["input"][-1] if step["kind"] == "model" and isinstance(step["input"], list) and step["input"] else None
    return isinstance(last, dict) and last.get("role") == "tool" and last.get("status") != "error"


def _repeats_parent(step: dict[str, Json], steps: list[dict[str, Json]]) -> bool:
    """A framework and the tool itself may both trace one call."""
    parent = {} if step["parent"] is None else steps[step["parent"]]
    return all(parent.get(key) == step[key] for key in ("kind", "name", "input"))
