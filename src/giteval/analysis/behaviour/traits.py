"""What can be said of one attempt's tool calls, as statements that hold or do not."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

from giteval.analysis.calls.tool_calls import calls_of, moments_of
from giteval.records import identity
from giteval.records.base import Json
from giteval.records.runs import Attempt, ToolCall

Amount = Literal["tool_calls", "steps", "turns", "tokens"]
Kind = Literal["tool", "order", "repeat", "argument", "usual_value", "value"] | Amount
# Arguments that are mappings are followed this far.
_DEPTH = 3


class Trait(NamedTuple):
    kind: Kind | Literal["calls_known", "arguments_known"]
    tool: str = ""
    # The later tool of an order, or an argument's name.
    other: str = ""
    # As `identity.key` has it.
    value: str = ""

    @property
    def given(self) -> "Trait":
        """What an attempt must have to be counted at all. So a dropped tool does not also move its arguments."""
        match self.kind:
            case "order":
                return Trait("tool", self.other)
            case "repeat":
                return Trait("tool", self.tool)
            case "argument":
                return Trait("arguments_known", self.tool)
            case "value":
                return Trait("argument", self.tool, self.other)
        return CALLS_KNOWN


CALLS_KNOWN = Trait("calls_known")


@dataclass(frozen=True)
class Conduct:
    traits: set[Trait]
    # By tool and argument, and then by `identity.key`.
    values: dict[tuple[str, str], dict[str, Json]]
    amounts: dict[Amount, int | None]


def _flat(args: dict[str, Json], depth: int = _DEPTH) -> Iterator[tuple[str, Json]]:
    for name, value in args.items():
        if isinstance(value, dict) and value and depth > 1:
            yield from ((f"{name}.{inner}", item) for inner, item in _flat(value, depth - 1))
        else:
            yield name, value


def _of_calls(calls: list[ToolCall]) -> tuple[set[Trait], dict[tuple[str, str], dict[str, Json]]]:
    traits, first = {CALLS_KNOWN}, dict[str, int]()
    values: dict[tuple[str, str], dict[str, Json]] = {}
    unread = {call.name for call in calls if not isinstance(call.args, dict)}
    for call, moment in zip(calls, moments_of(calls), strict=True):
        traits.add(Trait("repeat" if call.name in first else "tool", call.name))
        first.setdefault(call.name, moment)
        if isinstance(call.args, dict) and call.name not in unread:
            traits.add(Trait("arguments_known", call.name))
            for name, value in _flat(call.args):
                values.setdefault((call.name, name), {})[identity.key(value)] = value
    traits |= {Trait("order", one, two) for one, two in combinations(first, 2) if first[one] < first[two]}
    traits |= {Trait("argument", *argument) for argument in values}
    traits |= {Trait("value", *argument, key) for argument, own in values.items() for key in own}
    return traits, values


def conduct_of(attempt: Attempt, turns: int | None) -> Conduct:
    """An attempt whose calls are not all known has no trait, so it is in no share."""
    calls = None if attempt.unconfirmed_calls or attempt.erased else calls_of(attempt)
    steps = attempt.trace_summary if attempt.trace_status == "complete" else None
    amounts: dict[Amount, int | None] = {
        "tool_calls": None if calls is None else len(calls),
        "steps": None if steps is None else sum(steps.values()),
        "turns": turns,
        "tokens": attempt.usage.total_tokens if attempt.usage else None,
    }
    return Conduct(*((set(), {}) if calls is None else _of_calls(calls)), amounts)
