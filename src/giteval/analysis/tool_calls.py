"""Tool calls: how one is printed, and which of those that an agent made match those that were expected."""

from collections import deque
from collections.abc import Sequence
from typing import Literal

from giteval.analysis.answers.json_values import json_differences, same_json
from giteval.records.base import Json
from giteval.records.definitions import ToolMatch
from giteval.records.encoding.codec import as_text
from giteval.records.runs import ANY_CALL, Attempt, ToolCall
from giteval.wording import listed, preview

# A name, and the arguments that must be equal.
Expected = dict[str, Json]
Fit = Literal["yes", "no", "unknown", "malformed"]


def calls_of(attempt: Attempt) -> list[ToolCall] | None:
    """With no arguments where it has only names, and None where it has neither."""
    if attempt.tool_calls is not None or attempt.tools is None:
        return attempt.tool_calls
    return [ToolCall(name=name) for name in attempt.tools]


def may_lack_calls(attempt: Attempt) -> bool:
    """Whether any call at all may have been made beside those that are known."""
    return any(call.name == ANY_CALL for call in attempt.unconfirmed_calls or ())


def with_unconfirmed_made(attempt: Attempt) -> Attempt:
    """As it would be if every call that its model asked for was made."""
    more = [call for call in attempt.unconfirmed_calls or () if call.name != ANY_CALL]
    fields = {
        "tools": [*(attempt.tools or ()), *(call.name for call in more)],
        "tool_calls": [*(calls_of(attempt) or ()), *more],
    }
    return attempt.model_copy(update=fields | {"unconfirmed_calls": None})


def as_calls(value: Json) -> list[Expected]:
    """A criterion's value, in which a name stands for a call and one call for a list."""
    items = value if isinstance(value, list) else [value]
    return [{"name": item} if isinstance(item, str) else item for item in items]


def is_call(call: Json) -> bool:
    is_named = isinstance(call, dict) and isinstance(call.get("name"), str) and call["name"].strip()
    return bool(is_named and call.keys() <= {"name", "args"} and isinstance(call.get("args"), dict | None))


def show_value(value: Json) -> str:
    """As JSON, so that text has its quotes."""
    return as_text([value])[1:-1]


def _show_arguments(args: Json) -> str:
    if isinstance(args, dict):
        return ", ".join(f"{key}={show_value(value)}" for key, value in args.items())
    return as_text(args)


def show_call(name: str, args: Json = None, *, whole: bool = False) -> str:
    """As `refund(order=7)`, or the name alone. Stored reasons quote the shortened form, so it must not change."""
    shown = _show_arguments(args) if args else ""
    if not whole:
        name, shown = preview(name, 60), preview(shown, 120)
    return f"{name}({shown})" if args else name


def show_unconfirmed(calls: Sequence[ToolCall] | None) -> list[str]:
    anything = "other calls may have been made"
    return [anything if c.name == ANY_CALL else f"{show_recorded_call(c)}, with no result seen" for c in calls or ()]


def show_recorded_call(call: ToolCall) -> str:
    """Tells `refund()`, which had no arguments, from `refund(?)`, whose arguments are unknown."""
    return f"{call.name}({'?' if call.args is None else preview(_show_arguments(call.args), 200)})"


def fit(call: ToolCall, wanted: Expected) -> Fit:
    args = wanted.get("args") or {}
    if call.name != wanted["name"]:
        return "no"
    if call.args is None:
        return "unknown" if args else "yes"
    if not isinstance(call.args, dict):
        return "malformed"
    return "no" if _differing(call.args, args) else "yes"


def _differing(made: dict[str, Json], wanted: dict[str, Json]) -> list[str]:
    return [name for name, value in wanted.items() if name not in made or not same_json(made[name], value)]


def _fits(call: ToolCall, wanted: Expected, hopeful: bool) -> bool:
    return fit(call, wanted) in (("yes", "unknown") if hopeful else ("yes",))


def pair(expected: Sequence[Expected], made: Sequence[ToolCall], *, hopeful: bool = False) -> dict[int, int]:
    """Matches as many expected calls as possible to a call of their own, by position.

    With `hopeful`, a call whose arguments are unknown fits. No run-time dependency does bipartite matching, and
    stored reasons name the calls that this order of search leaves over.
    """
    options = [[at for at, call in enumerate(made) if _fits(call, wanted, hopeful)] for wanted in expected]
    pairs: dict[int, int] = {}
    owners: dict[int, int] = {}
    for start in range(len(expected)):
        # Looks for a free call, through the expected calls that could move to another.
        reached_from: dict[int, int] = {}
        queue = deque([start])
        free = None
        while queue and free is None:
            seeker = queue.popleft()
            for at in (at for at in options[seeker] if at not in reached_from):
                reached_from[at] = seeker
                if at not in owners:
                    free = at
                    break
                queue.append(owners[at])
        while free is not None:
            seeker = owners[free] = reached_from[free]
            pairs[seeker], free = free, pairs.get(seeker)
    return pairs


def mismatch(
    expected: Sequence[Expected], made: Sequence[ToolCall], match: ToolMatch, *, hopeful: bool = False
) -> str | None:
    """Why the calls do not match, or None if they do."""
    pairs = pair(expected, made, hopeful=hopeful)
    taken = set(pairs.values())
    unmatched = [(at, call) for at, call in enumerate(made) if at not in taken]
    if missing := [wanted for at, wanted in enumerate(expected) if at not in pairs]:
        others = f"; {len(missing) - 1} more of the {len(expected)} expected had no match" if missing[1:] else ""
        return _why_missing(missing[0], made, unmatched) + others
    if unmatched and match in ("any_order", "exact"):
        return f"made calls that were not expected: {listed((show_call(c.name, c.args) for _, c in unmatched), 3)}"
    remaining = iter(made)
    for at, wanted in enumerate(expected if match in ("in_order", "exact") else ()):
        if not any(_fits(call, wanted, hopeful) for call in remaining):
            late, early = (show_call(call["name"], call.get("args")) for call in (wanted, expected[at - 1]))
            return f"the order is wrong: {late} should come after {early}"
    return None


def _why_missing(wanted: Expected, made: Sequence[ToolCall], unmatched: list[tuple[int, ToolCall]]) -> str:
    name, args = wanted["name"], wanted.get("args") or {}
    lack = f"did not call {show_call(name, args)}"
    namesakes = [(at, call) for at, call in unmatched if call.name == name]
    if not namesakes:
        if count := sum(call.name == name for call in made):
            return f"{lack} in a call of its own; called {name} only {'once' if count == 1 else f'{count} times'}"
        return f"{lack}; called {listed(dict.fromkeys(preview(call.name, 60) for call in made)) or 'no tool'}"

    def distance(call: ToolCall) -> int:
        return len(_differing(call.args, args)) if isinstance(call.args, dict) else len(args) + 1

    at, nearest = min(namesakes, key=lambda item: distance(item[1]))
    if isinstance(nearest.args, dict):
        lines = json_differences({key: nearest.args[key] for key in args if key in nearest.args}, args, exact=True)
        why = listed((line.removeprefix("root['").replace("']", "", 1) for line in lines), 3)
    else:
        why = f"its arguments are {'unknown' if nearest.args is None else 'malformed'}"
    return f"{lack}; the nearest is call {at + 1}, {show_call(name, nearest.args)}, where {why}"
