"""How well one judge version agrees with labelled examples."""

from typing import Literal

from giteval.records.base import Frozen, Hash, Input, Json, Record, Scope
from giteval.records.judgments import Spend


class JudgeVersion(Frozen):
    """All that a calibration vouches for. Rubrics written on single cases share `rubric: None`."""

    model: str
    # Empty for the provider's own address, and None where the release that calibrated did not record it.
    api_base: str | None = None
    params: dict[str, Json] = {}
    prompt: Hash
    rubric: str | None = None
    metric: str | None = None
    sees: list[str] | None = None
    scale: tuple[float, float] | None = None


class Example(Frozen):
    where: str
    # Of all that the judge could be shown, to tell one example from another.
    digest: Hash
    input: Input
    answer: str
    # Set where the judge chooses between two. Its score is then 1 for `answer`, 0 for this one, and else a half.
    other_answer: str | None = None
    label: Literal["pass", "fail", "a", "b", "tie"]
    score: float | None = None
    # Set when the example came from a criterion with a threshold of its own.
    threshold: float | None = None
    reason: str


class Agreement(Frozen):
    examples: int
    unscored: int
    # Keyed label first, then judge: `pass_fail` counts good answers that the judge failed.
    confusion: dict[str, int]
    kappa: float | None = None
    interval: tuple[float, float] | None = None
    kappa_with_unscored: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    passed: bool
    reasons: list[str] = []


class Calibration(Record):
    kind: Literal["calibration"] = "calibration"
    scope: Scope
    criterion: str
    version: JudgeVersion
    threshold: float
    gold: str
    examples: list[Example]
    agreement: Agreement
    calls: list[Hash]
    spend: Spend
    supersedes: list[Hash] = []
    author: str
    created_at: str
