"""What an agent did, laid out for a page: the turns of a conversation, and its calls beside the expected ones."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from giteval.analysis.answers.json_matching import TooManyItemsError
from giteval.analysis.calls.expected import CallMatcher, Expected, as_calls, is_call
from giteval.analysis.calls.tool_calls import calls_of
from giteval.analysis.evaluation import JudgedAttempt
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


def _rows(expected: list[Expected], made: list[ToolCall], matcher: CallMatcher) -> list[CallRow]:
    pairs = matcher.pair(expected, made)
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
        state = _STATES[matcher.fit(made[found], wanted)]
        rows.append(CallRow(state, (number + 1, wanted), (found + 1, made[found])))
    return rows + [CallRow("extra", None, (at + 1, call)) for at, call in unmatched.items()]


def expectations(case: Case, judged: JudgedAttempt) -> Iterator[tuple[str, list[CallRow]]]:
    """Each list of expected calls, with whose it is, against the calls that it is about."""
    attempt = judged.attempt
    checks: list[Criterion | None] = [c for c, _ in judged.judgments if c.check == "tool_calls"]
    if all(criterion and criterion.value is not None for criterion in checks):
        checks.insert(0, None)
    for criterion in checks:
        owner, turn = (criterion.id, criterion.turn) if criterion else ("the case", None)
        value = case.expected_tools if criterion is None or criterion.value is None else criterion.value
        if turn is None:
            made = calls_of(attempt)
        else:
            made = attempt.turns[turn - 1].tool_calls if attempt.turns and turn <= len(attempt.turns) else None
        # A plugin's check of the same name may take any value.
        if value is not None and made is not None and all(map(is_call, expected := as_calls(value))):
            # The judgment says so where there is too much to pair.
            with suppress(TooManyItemsError):
                rows = _rows(expected, made, CallMatcher.of(criterion, is_hopeful=True))
                yield owner + (f", in turn {turn}" if turn else ""), rows
