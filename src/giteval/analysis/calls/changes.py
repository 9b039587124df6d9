"""How the tool calls of one attempt, and the world that it left, differ from another's."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from giteval.analysis.answers.json_matching import JsonMatcher
from giteval.analysis.calls.tool_calls import show_recorded_call, show_value
from giteval.records import identity
from giteval.records.base import Json
from giteval.records.runs import Attempt, ToolCall
from giteval.wording import preview


def call_keys(attempt: Attempt) -> tuple[str, ...] | None:
    """Equal for attempts that made the same calls, whatever those returned."""
    calls = attempt.tool_calls
    return None if calls is None else tuple(identity.key([call.name, call.args]) for call in calls)


def _argument(args: dict[str, Json], name: str) -> str:
    return preview(show_value(args[name]), 120) if name in args else "(absent)"


def _edited(old: ToolCall, new: ToolCall) -> str:
    if not (isinstance(old.args, dict) and isinstance(new.args, dict)):
        return f"{show_recorded_call(old)} → {show_recorded_call(new)}"
    edits = []
    for name in {**old.args, **new.args}:
        was, now = _argument(old.args, name), _argument(new.args, name)
        if was != now or not identity.same(old.args.get(name), new.args.get(name)):
            edits.append(f"{name} {was} → {now}")
    return f"{new.name}: {', '.join(edits)}"


def call_changes(before: Attempt, after: Attempt) -> Iterator[str]:
    """Nothing where either side's calls are unknown."""
    old_keys, new_keys = call_keys(before), call_keys(after)
    if old_keys is None or new_keys is None or old_keys == new_keys:
        return
    old, new = before.tool_calls or [], after.tool_calls or []
    if sorted(old_keys) == sorted(new_keys):
        yield f"the same calls in another order: {preview(', '.join(call.name for call in new), 200)}"
        return
    blocks = SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_matching_blocks()
    dropped, added = dict(enumerate(old)), dict(enumerate(new))
    for i, j, size in blocks:
        for step in range(size):
            del dropped[i + step], added[j + step]
    for at in list(added):
        if (twin := next((i for i in dropped if old_keys[i] == new_keys[at]), None)) is not None:
            del dropped[twin]
            yield f"moved {show_recorded_call(added.pop(at))}"
    for was in dropped.values():
        namesake = next((at for at, now in added.items() if now.name == was.name), None)
        yield f"dropped {show_recorded_call(was)}" if namesake is None else _edited(was, added.pop(namesake))
    yield from (f"added {show_recorded_call(now)}" for now in added.values())


def world_changes(before: Attempt, after: Attempt) -> list[str]:
    if before.world is None or after.world is None:
        return []
    lines = JsonMatcher().differences(after.world.state, before.world.state)
    return ["world" + line.removeprefix("root").replace("is not wanted", "is new") for line in lines]
