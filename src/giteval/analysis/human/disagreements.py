"""Two people's rulings on one judgment, made on different branches."""

from dataclasses import dataclass

from giteval.records.judgments import Judgment
from giteval.records.runs import Attempt


@dataclass(frozen=True)
class Disagreement:
    attempt: Attempt
    subject: str
    judgments: tuple[Judgment, Judgment]

    @property
    def place(self) -> tuple[str, int, str]:
        return self.attempt.case, self.attempt.slot, self.subject

    @property
    def sides(self) -> list[str]:
        return [
            f"{j.review.author if j.review else ''} said {j.verdict if j.score is None else j.score} ({j.reason})"
            for j in self.judgments
        ]

    def __str__(self) -> str:
        return f"case {self.attempt.case!r}, attempt {self.attempt.slot}, {self.subject}: {' and '.join(self.sides)}"
