"""The calls that an attempt's failed checks name."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from giteval.analysis.answers.json_matching import TooManyItemsError
from giteval.analysis.calls.expected import Alignment, CallMatcher, as_calls, as_groups, is_call
from giteval.analysis.calls.tool_calls import calls_of
from giteval.analysis.evaluation import JudgedAttempt
from giteval.records.base import Json
from giteval.records.definitions import Case, Criterion
from giteval.records.runs import Attempt, ToolCall


@dataclass(frozen=True)
class NamedCall:
    # Among all the calls of the attempt, from 1.
    number: int
    tool: str
    criterion: Criterion
    fault: str
    # By name, what the arguments that differ should have been.
    expected: dict[str, Json] = field(default_factory=dict)


def calls_at(attempt: Attempt, turn: int | None) -> tuple[list[ToolCall] | None, int]:
    """Those that a criterion about this turn reads, and how many came before them."""
    if turn is None:
        return calls_of(attempt), 0
    turns = attempt.turns or []
    earlier = sum(len(one.tool_calls or ()) for one in turns[: turn - 1])
    return turns[turn - 1].tool_calls if turn <= len(turns) else None, earlier


def aligned(case: Case, attempt: Attempt, criterion: Criterion | None) -> Alignment | None:
    """As the check `tool_calls` pairs them. With no criterion, it is against the case's expected calls."""
    value = case.expected_tools if criterion is None or criterion.value is None else criterion.value
    made, _ = calls_at(attempt, criterion.turn if criterion else None)
    # A plugin's check of the same name may take any value.
    if value is not None and made is not None and all(map(is_call, as_calls(value))):
        # The judgment says so where there is too much to pair.
        with suppress(TooManyItemsError):
            match = criterion.match if criterion else None
            return CallMatcher.of(criterion, is_hopeful=True).align(as_groups(value), made, match or "includes")
    return None


def _faults(case: Case, attempt: Attempt, criterion: Criterion) -> Iterator[tuple[int, str, dict[str, Json]]]:
    made, _ = calls_at(attempt, criterion.turn)
    if criterion.check == "not_tool_called" and made and all(map(is_call, forbidden := as_calls(criterion.value))):
        found = (at for at, fit in CallMatcher.of(criterion).forbidden(forbidden, made) if fit == "yes")
        yield from ((at, "forbidden", {}) for at in dict.fromkeys(found))
    elif criterion.check == "tool_calls" and (alignment := aligned(case, attempt, criterion)):
        yield from ((at, "other arguments", alignment.differing(wanted)) for wanted, at in alignment.nearest.items())
        yield from ((at, "not expected", {}) for at in alignment.unwanted)
        if alignment.late is not None:
            yield alignment.pairs[alignment.late], "out of order", {}


def named_calls(case: Case, judged: JudgedAttempt) -> list[NamedCall]:
    """Where a criterion's reason names a call, that is its first."""
    named = []
    for criterion, _ in judged.with_verdict("fail"):
        made, earlier = calls_at(judged.attempt, criterion.turn)
        for at, fault, expected in _faults(case, judged.attempt, criterion):
            named.append(NamedCall(earlier + at + 1, (made or [])[at].name, criterion, fault, expected))
    return named
