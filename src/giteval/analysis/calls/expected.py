"""Which of the calls that an agent made match those that were expected."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from giteval.analysis.answers.json_matching import JsonMatcher
from giteval.analysis.answers.pairing import Pairing, most_pairs
from giteval.analysis.calls.tool_calls import moments_of, show_call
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
        return "no" if self.differing(call.args, args) else "yes"

    def align(self, groups: Sequence[Group], made: Sequence[ToolCall], match: ToolMatch) -> "Alignment":
        """Gives as many expected calls as possible a call of their own, and each of the others the nearest."""
        expected = [call for group in groups for call in group]
        pairs = most_pairs(self._options(wanted, made) for wanted in expected)
        left = sorted(set(range(len(made))) - set(pairs.values()))
        found = Alignment(self, groups, expected, made, pairs)
        for number, wanted in enumerate(expected):
            if number not in pairs and (namesakes := [at for at in left if made[at].name == wanted["name"]]):
                found.nearest[number] = min((self._distance(made[at], wanted), at) for at in namesakes)[1]
                left.remove(found.nearest[number])
        if len(pairs) < len(expected):
            return found
        if left and match in ("any_order", "exact"):
            found.unwanted = left
        elif match in ("in_order", "exact"):
            ordered, found.late = self._in_order(groups, made)
            found.pairs = ordered if found.late is None else pairs
        return found

    def forbidden(self, forbidden: Sequence[Expected], made: Sequence[ToolCall]) -> Iterator[tuple[int, Fit]]:
        """The position of each call that is or may be a forbidden one."""
        for at, call in enumerate(made):
            for one in (one for one in forbidden if one["name"] == call.name):
                if (fit := self.fit(call, one) if one.get("args") else "yes") != "no":
                    yield at, fit

    def differing(self, made: dict[str, Json], wanted: dict[str, Json]) -> list[str]:
        return [name for name, value in wanted.items() if name not in made or not self.values.fits(made[name], value)]

    def _distance(self, call: ToolCall, wanted: Expected) -> int:
        args = wanted.get("args") or {}
        return len(self.differing(call.args, args)) if isinstance(call.args, dict) else len(args) + 1

    def _options(self, wanted: Expected, made: Sequence[ToolCall]) -> list[int]:
        fitting = ("yes", "unknown") if self.is_hopeful else ("yes",)
        return [at for at, call in enumerate(made) if self.fit(call, wanted) in fitting]

    def _in_order(self, groups: Sequence[Group], made: Sequence[ToolCall]) -> tuple[dict[int, int], int | None]:
        """The pairs, and the first expected call that comes too early.

        Each group ends as early as it can. The next may share its last moment, but none of its calls.
        """
        moments = moments_of(made)
        pairing = Pairing()
        start = 0
        for group in groups:
            options = [[at for at in self._options(wanted, made) if moments[at] >= start] for wanted in group]
            first, late = len(pairing.pairs), list(range(len(group)))
            for start in sorted({moments[at] for fitting in options for at in fitting}):
                until = ([at for at in fitting if moments[at] <= start] for fitting in options)
                late = [index for index, fitting in enumerate(until) if not pairing.add(first + index, fitting)]
                if not late:
                    break
            if late:
                return pairing.pairs, first + late[0]
        return pairing.pairs, None


@dataclass
class Alignment:
    """The one pairing of calls that a judgment's reason and a page both show. Calls are known by position."""

    matcher: CallMatcher
    groups: Sequence[Group]
    expected: list[Expected]
    made: Sequence[ToolCall]
    # From an expected call to the one that matches it, or else to the nearest of the same name.
    pairs: dict[int, int]
    nearest: dict[int, int] = field(default_factory=dict)
    # Set only where that is the fault: the calls that are too many, and the expected call that is out of order.
    unwanted: list[int] = field(default_factory=list)
    late: int | None = None

    def differing(self, number: int) -> dict[str, Json]:
        """The arguments of this expected call that the nearest one does not have."""
        wanted, given = self.expected[number].get("args") or {}, self.made[self.nearest[number]].args
        return {name: wanted[name] for name in self.matcher.differing(given, wanted)} if isinstance(given, dict) else {}

    @property
    def mismatch(self) -> str | None:
        """Why the calls do not match, or None if they do."""
        if missing := [number for number in range(len(self.expected)) if number not in self.pairs]:
            others = f"; {len(missing) - 1} more of the {len(self.expected)} expected had no match"
            return self._why_missing(missing[0]) + others * bool(missing[1:])
        if self.unwanted:
            shown = (show_call(self.made[at].name, self.made[at].args) for at in self.unwanted)
            return f"made calls that were not expected: {listed(shown, 3)}"
        if self.late is None:
            return None
        group = [number for number, group in enumerate(self.groups) for _ in group][self.late]
        earlier = " and ".join(map(show_expected, self.groups[group - 1]))
        return f"the order is wrong: {show_expected(self.expected[self.late])} should come after {earlier}"

    def _why_missing(self, number: int) -> str:
        wanted, made = self.expected[number], self.made
        name, args = wanted["name"], wanted.get("args") or {}
        lack = f"did not call {show_expected(wanted)}"
        if (at := self.nearest.get(number)) is None:
            if count := sum(call.name == name for call in made):
                return f"{lack} in a call of its own; called {name} only {'once' if count == 1 else f'{count} times'}"
            return f"{lack}; called {listed(dict.fromkeys(preview(call.name, 60) for call in made)) or 'no tool'}"
        if isinstance(given := made[at].args, dict):
            lines = self.matcher.values.differences({key: given[key] for key in args if key in given}, args)
            why = listed((line.removeprefix("root['").replace("']", "", 1) for line in lines), 3)
        else:
            why = f"its arguments are {'unknown' if given is None else 'malformed'}"
        return f"{lack}; the nearest is call {at + 1}, {show_call(name, given)}, where {why}"
