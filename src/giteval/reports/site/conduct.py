"""What an agent did, laid out for a page: the turns of a conversation, and its calls beside the expected ones."""

from collections.abc import Iterator
from dataclasses import dataclass

from giteval.analysis.evaluation import JudgedAttempt
from giteval.analysis.tool_calls import Expected, as_calls, calls_of, fit, is_call, pair
from giteval.records.definitions import Case, Criterion
from giteval.records.judgments import Judgment
from giteval.records.runs import Exchange, ToolCall

_STATES = {"yes": "matches", "no": "other arguments", "malformed": "other arguments", "unknown": "arguments unknown"}


@dataclass(frozen=True)
class JudgedTurn:
    number: int
    exchange: Exchange
    is_reached: bool
    judgments: list[tuple[Criterion, Judgment | None]]


@dataclass(frozen=True)
class CallRow:
    """The numbers are places in the two lists, from 1."""

    state: str
    expected: tuple[int, Expected] | None
    made: tuple[int, ToolCall] | None


def turns(case: Case, judged: JudgedAttempt) -> Iterator[JudgedTurn]:
    """Those that took place, and then those of the script that did not."""
    happened = judged.attempt.turns or []
    unreached = [Exchange(user=turn.user, resume=turn.resume) for turn in (case.turns or [])[len(happened) :]]
    for number, exchange in enumerate([*happened, *unreached], 1):
        judgments = [(criterion, judgment) for criterion, judgment in judged.judgments if criterion.turn == number]
        yield JudgedTurn(number, exchange, number <= len(happened), judgments)


def _rows(expected: list[Expected], made: list[ToolCall]) -> list[CallRow]:
    pairs = pair(expected, made, hopeful=True)
    unmatched = dict(enumerate(made))
    for at in pairs.values():
        del unmatched[at]
    rows = []
    for number, wanted in enumerate(expected):
        namesake = next((at for at, call in unmatched.items() if call.name == wanted["name"]), None)
        if (found := pairs.get(number, namesake)) is None:
            rows.append(CallRow("not called", (number + 1, wanted), None))
            continue
        unmatched.pop(found, None)
        state = _STATES[fit(made[found], wanted)]
        rows.append(CallRow(state, (number + 1, wanted), (found + 1, made[found])))
    return rows + [CallRow("extra", None, (at + 1, call)) for at, call in unmatched.items()]


def expectations(case: Case, judged: JudgedAttempt) -> Iterator[tuple[str, list[CallRow]]]:
    """Each list of expected calls, with whose it is, against the calls that it is about."""
    attempt = judged.attempt
    checks = [criterion for criterion, _ in judged.judgments if criterion.check == "tool_calls"]
    lists = [(c.id, c.turn, case.expected_tools if c.value is None else as_calls(c.value)) for c in checks]
    if all(criterion.value is not None for criterion in checks):
        lists.insert(0, ("the case", None, case.expected_tools))
    for owner, turn, expected in lists:
        if turn is None:
            made = calls_of(attempt)
        else:
            made = attempt.turns[turn - 1].tool_calls if attempt.turns and turn <= len(attempt.turns) else None
        # A plugin's check of the same name may take any value.
        if expected is not None and made is not None and all(map(is_call, expected)):
            yield owner + (f", in turn {turn}" if turn else ""), _rows(expected, made)
