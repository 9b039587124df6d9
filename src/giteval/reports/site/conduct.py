"""What an agent did, laid out for a page: its calls beside the expected ones, and the arguments that differ."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from giteval.analysis.calls.expected import Alignment, Expected
from giteval.analysis.calls.faults import NamedCall, aligned, calls_at
from giteval.analysis.calls.tool_calls import show_value
from giteval.analysis.evaluation import JudgedAttempt
from giteval.records.base import Json
from giteval.records.definitions import Case, Criterion
from giteval.records.runs import ToolCall
from giteval.wording import preview

_LONGEST_VALUE = 2000


@dataclass(frozen=True)
class CallRow:
    """The numbers are places among the expected calls and among the attempt's, from 1."""

    state: str
    expected: tuple[int, Expected] | None
    made: tuple[int, ToolCall] | None
    differing: dict[str, Json] = field(default_factory=dict)


def _state(found: Alignment, number: int) -> str:
    if number in found.nearest:
        return "other arguments"
    if found.matcher.fit(found.made[found.pairs[number]], found.expected[number]) == "unknown":
        return "arguments unknown"
    return "out of order" if number == found.late else "matches"


def _rows(found: Alignment, earlier: int) -> Iterator[CallRow]:
    partners = found.pairs | found.nearest
    for number, wanted in enumerate(found.expected):
        if (at := partners.get(number)) is None:
            yield CallRow("not called", (number + 1, wanted), None)
        else:
            differing = found.differing(number) if number in found.nearest else {}
            yield CallRow(_state(found, number), (number + 1, wanted), (earlier + at + 1, found.made[at]), differing)
    for at in sorted(set(range(len(found.made))) - set(partners.values())):
        yield CallRow("not expected" if at in found.unwanted else "extra", None, (earlier + at + 1, found.made[at]))


def expectations(case: Case, judged: JudgedAttempt) -> Iterator[tuple[str, list[CallRow]]]:
    """Each list of expected calls, with whose it is, against the calls that it is about."""
    checks: list[Criterion | None] = [c for c, _ in judged.judgments if c.check == "tool_calls"]
    if all(criterion and criterion.value is not None for criterion in checks):
        checks.insert(0, None)
    for criterion in checks:
        owner, turn = (f"by the criterion {criterion.id}", criterion.turn) if criterion else ("by the case", None)
        if found := aligned(case, judged.attempt, criterion):
            yield owner + (f", in turn {turn}" if turn else ""), list(_rows(found, calls_at(judged.attempt, turn)[1]))


def argument(name: str, value: Json) -> str:
    return f"{name}={preview(show_value(value), _LONGEST_VALUE)}"


def differing_at(named: list[NamedCall]) -> set[str]:
    return {name for one in named for name in one.expected}
