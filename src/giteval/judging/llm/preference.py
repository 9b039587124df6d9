"""Asks a judge which of two answers is the better, in both orders."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from giteval.analysis.budgets import GO_ON
from giteval.judging.grader import Reply
from giteval.judging.llm.parsing import read_winner
from giteval.judging.llm.questions import JudgeInput, Question, build_question, consensus
from giteval.judging.outcomes import score_of
from giteval.records.choosing.preferences import PairOutcome
from giteval.records.definitions import Judge
from giteval.records.judgments import Round

_GO_ON = "Asking again continues with a fresh budget, and reuses stored replies."
_AGREED: dict[tuple[float | None, float | None], PairOutcome] = {(1, 0): "win", (0, 1): "loss", (0.5, 0.5): "tie"}


@dataclass(frozen=True)
class PairGrade:
    """Of `answer`, against `other_answer`."""

    outcome: PairOutcome
    reason: str
    rounds: list[Round]


def both_orders(judge: Judge, shown: JudgeInput) -> list[Question]:
    swapped = replace(shown, answer=shown.other_answer, other_answer=shown.answer)
    return [build_question(judge, "preference", order, 1, read_winner) for order in (shown, swapped)]


def pair_grade(judge: Judge, replies: Sequence[Reply]) -> PairGrade:
    first, second = grades = [consensus(judge, reply).grade for reply in replies]
    rounds = [round_ for grade in grades for round_ in grade.evidence.rounds or ()]
    if unusable := [grade for grade in grades if score_of(grade) is None]:
        return PairGrade("pending", unusable[0].reason.replace(GO_ON, _GO_ON), rounds)
    if outcome := _AGREED.get((score_of(first), score_of(second))):
        return PairGrade(outcome, first.reason, rounds)
    return PairGrade("split", f"In one order: {first.reason} In the other: {second.reason}", rounds)
