"""A matrix's page, with each case's answers side by side."""

from giteval.analysis.choosing.matrix import MatrixReading
from giteval.analysis.choosing.preferences import answer_shown
from giteval.analysis.evaluation import Evaluation, JudgedAttempt
from giteval.records.encoding.codec import digest


def address(reading: MatrixReading) -> str:
    # A swap's page keeps the address that it has had.
    return f"{'swaps' if reading.place.role else 'matrices'}/{digest(reading.place.id)[:12]}.html"


def cases(reading: MatrixReading) -> list[str]:
    """Those on which the variants are furthest apart come first."""

    def spread(name: str) -> float:
        rates = [case.passes / case.due for run in reading.runs if (case := run.cases.get(name)) and case.due]
        return max(rates) - min(rates) if rates else 0

    return sorted(reading.runs[0].cases, key=spread, reverse=True)


def answers(run: Evaluation, case: str) -> list[list[JudgedAttempt]]:
    """Its attempts, grouped by what they said and how they did. The commonest comes first."""
    groups: dict[object, list[JudgedAttempt]] = {}
    for judged in run.attempts_at(case) if case in run.cases else ():
        if judged.attempt.valid:
            key = (answer_shown(judged.attempt), str(judged.attempt.error), judged.state)
            groups.setdefault(key, []).append(judged)
    return sorted(groups.values(), key=len, reverse=True)
