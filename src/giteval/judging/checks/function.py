"""A check that a user or another package wrote."""

from collections.abc import Sequence
from dataclasses import replace

from giteval.analysis.sample import Sample
from giteval.judging.checks.base import Check, CheckError
from giteval.judging.functions import UserFunction, is_score
from giteval.judging.grader import Reply
from giteval.judging.outcomes import Decided, Grade, Pending, Scored, held_to
from giteval.records.definitions import Case, Criterion
from giteval.runtime.masking.secrets import Masker


class FunctionCheck(Check):
    options = ("min",)

    def __init__(self, criterion: Criterion, case: Case, function: UserFunction, fingerprint: str, masker: Masker):
        super().__init__(criterion, case)
        self.reads = function.reads
        if function.trusts_calls:
            self.final_verdicts = ()
        self.fingerprint = fingerprint
        self._function = function
        self._masker = masker

    def grade(self, sample: Sample, replies: Sequence[Reply]) -> Grade:
        grade = super().grade(sample, replies)
        return replace(grade, reason=self._masker.text(grade.reason))

    def check(self, sample: Sample) -> Grade:
        result, reason = self._function(sample)
        said = reason or f"{self.criterion.value if self.criterion.code else self.criterion.check} returned {result}"
        if isinstance(result, bool):
            return Decided(said, passed=result)
        if is_score(result):
            return held_to(self.criterion.threshold, Scored(said, result))
        if result is None:
            return Pending(said)
        raise CheckError(f"it returned {str(result)[:80]}; return True, False, a score from 0 to 1, or None")
