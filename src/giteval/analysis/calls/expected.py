"""Which of the calls that an agent made match those that were expected."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from giteval.analysis.answers.json_matching import JsonMatcher
from giteval.analysis.answers.pairing import Pairing, most_pairs
from giteval.analysis.calls.tool_calls import show_call
from giteval.records.base import Json
from giteval.records.definitions import Criterion, ToolMatch
from giteval.records.runs import ToolCall
from giteval.wording import listed, preview

# A name, and the arguments that must match.
Expected = dict[str, Json]
# Calls among which there is no order.
Group = list[Expected]
Fit = Literal["yes", "no", "unknown", "malformed"]


def as_groups(value: Json) -> list[Group]:
    """A criterion's value, in which a name stands for a call, and one call for a list of them."""
    groups = (item if isinstance(item, list) else [item] for item in (value if isinstance(value, list) else [value]))
    return [[{"name": call} if isinstance(call, str) else call for call in group] for group in groups]


def as_calls(value: Json) -> list[Expected]:
    return [call for group in as_groups(value) for call in group]


def is_call(call: Json) -> bool:
    is_named = isinstance(call, dict) and isinstance(call.get("name"), str) and call["name"].strip()
    return bool(is_named and call.keys() <= {"name", "args"} and isinstance(call.get("args"), dict | None))


def show_expected(call: Expected) -> str:
    return show_call(call["name"], call.get("args"))


@dataclass(frozen=True)
class CallMatcher:
    # For the value of each listed argument. Those that are not listed are always free.
    values: JsonMatcher
    # Whether a call whose arguments are unknown fits.
    is_hopeful: bool = False

    @classmethod
    def of(cls, criterion: Criterion | None, *, is_hopeful: bool = False) -> "CallMatcher":
        return cls(JsonMatcher.of(criterion) if criterion else JsonMatcher(), is_hopeful)

    def fit(self, call: ToolCall, wanted: Expected) -> Fit:
        args = wanted.get("args") or {}
        if call.name != wanted["name"]:
            return "no"
        if call.args is None:
            return "unknown" if args else "yes"
        if not isinstance(call.args, dict):
            return "malformed"
        return "no" if self._differing(call.args, args) else "yes"

    def pair(self, expected: Sequence[Expected], made: Sequence[ToolCall]) -> dict[int, int]:
        """Matches as many expected calls as possible to a call of their own, by position."""
        return most_pairs(self._options(wanted, made) for wanted in expected)

    def mismatch(self, groups: Sequence[Group], made: Sequence[ToolCall], match: ToolMatch) -> str | None:
        """Why the calls do not match, or None if they do."""
        expected = [call for group in groups for call in group]
        pairs = self.pair(expected, made)
        taken = set(pairs.values())
        unmatched = [(at, call) for at, call in enumerate(made) if at not in taken]
        if missing := [wanted for at, wanted in enumerate(expected) if at not in pairs]:
            others = f"; {len(missing) - 1} more of the {len(expected)} expected had no match" if missing[1:] else ""
            return self._why_missing(missing[0], made, unmatched) + others
        if unmatched and match in ("any_order", "exact"):
            return f"made calls that were not expected: {listed((show_call(c.name, c.args) for _, c in unmatched), 3)}"
        return self._disorder(groups, made) if match in ("in_order", "exact") else None

    def _differing(self, made: dict[str, Json], wanted: dict[str, Json]) -> list[str]:
        return [name for name, value in wanted.items() if name not in made or not self.values.fits(made[name], value)]

    def _options(self, wanted: Expected, made: Sequence[ToolCall]) -> list[int]:
        fitting = ("yes", "unknown") if self.is_hopeful else ("yes",)
        return [at for at, call in enumerate(made) if self.fit(call, wanted) in fitting]

    def _disorder(self, groups: Sequence[Group], made: Sequence[ToolCall]) -> str | None:
        """Each group ends as early as it can. The next may share its last moment, but none of its calls."""
        moments = [at - (call.at_once_with or 0) for at, call in enumerate(made)]
        pairing = Pairing()
        start = 0
        for number, group in enumerate(groups):
            options = [[at for at in self._options(wanted, made) if moments[at] >= start] for wanted in group]
            first, late = len(pairing.pairs), group
            for start in sorted({moments[at] for fitting in options for at in fitting}):
                until = ([at for at in fitting if moments[at] <= start] for fitting in options)
                found = [pairing.add(first + index, fitting) for index, fitting in enumerate(until)]
                if not (late := [wanted for wanted, is_found in zip(group, found, strict=True) if not is_found]):
                    break
            if late:
                earlier = " and ".join(map(show_expected, groups[number - 1]))
                return f"the order is wrong: {show_expected(late[0])} should come after {earlier}"
        return None

    def _why_missing(self, wanted: Expected, made: Sequence[ToolCall], unmatched: list[tuple[int, ToolCall]]) -> str:
        name, args = wanted["name"], wanted.get("args") or {}
        lack = f"did not call {show_expected(wanted)}"
        namesakes = [(at, call) for at, call in unmatched if call.name == name]
        if not namesakes:
            if count := sum(call.name == name for call in made):
                return f"{lack} in a call of its own; called {name} only {'once' if count == 1 else f'{count} times'}"
            return f"{lack}; called {listed(dict.fromkeys(preview(call.name, 60) for call in made)) or 'no tool'}"

        def distance(call: ToolCall) -> int:
            return len(self._differing(call.args, args)) if isinstance(call.args, dict) else len(args) + 1

        at, nearest = min(namesakes, key=lambda item: distance(item[1]))
        if isinstance(nearest.args, dict):
            lines = self.values.differences({key: nearest.args[key] for key in args if key in nearest.args}, args)
            why = listed((line.removeprefix("root['").replace("']", "", 1) for line in lines), 3)
        else:
            why = f"its arguments are {'unknown' if nearest.args is None else 'malformed'}"
        return f"{lack}; the nearest is call {at + 1}, {show_call(name, nearest.args)}, where {why}"
