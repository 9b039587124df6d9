"""The protocol behind every check, rubric and metric, and what one may ask of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from giteval.analysis.sample import Sample
from giteval.judging.outcomes import Grade
from giteval.records.judgments import JudgeCall


@dataclass(frozen=True)
class Request:
    """Something to ask a back end, `rounds` times. Requests with one key share their calls."""

    # False for a plain measurement, which neither `--fresh` nor `--cases` is about.
    is_opinion: ClassVar[bool] = True
    # A spent budget holds back only what costs something.
    is_free: ClassVar[bool] = False

    key: str
    rounds: int

    @property
    def quorum(self) -> int:
        return self.rounds // 2 + 1

    def is_usable(self, call: JudgeCall) -> bool:
        return call.error is None


@dataclass(frozen=True)
class Reply:
    request: Request
    # By hash, in the order of the rounds. It lacks those that were never asked.
    calls: dict[str, JudgeCall]
    # Why some round was not asked, where a budget is the cause.
    held_back: str | None = None


class Grader(Protocol):
    # Names the rule with its version, model and prompt. It is stored as a judgment's `version`.
    fingerprint: str
    # The fields of a sample that its grade can depend on. Samples that agree on them share one grade.
    reads: tuple[str, ...]

    def requests(self, sample: Sample) -> Sequence[Request]: ...

    def grade(self, sample: Sample, replies: Sequence[Reply]) -> Grade: ...


@dataclass
class FixedGrader:
    """Gives every sample the same grade. It replaces a grader that cannot be used."""

    fingerprint: str
    reads: tuple[str, ...]
    outcome: Grade

    def requests(self, sample: Sample) -> Sequence[Request]:
        return ()

    def grade(self, sample: Sample, replies: Sequence[Reply]) -> Grade:
        return self.outcome
