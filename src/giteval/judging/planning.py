"""For any criterion or metric: which fields of an attempt it reads, and how its judgment is made."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from giteval.judging.checks import CHECKER, Check, CheckError
from giteval.judging.criteria import plan_rubric, with_threshold
from giteval.judging.functions import CheckBuilder, UserFunction, is_score
from giteval.judging.metrics.base import Measure, NotApplicableError, PendingError, Subject
from giteval.judging.metrics.embedding import Embedder
from giteval.judging.metrics.plans import RULES, plan_metric, reads
from giteval.judging.panel import Plan
from giteval.judging.sample import JUDGE_READS, Finding, Sample
from giteval.records.definitions import Case, Criterion, Definitions
from giteval.runtime.secrets import Masker


@dataclass(frozen=True)
class Method:
    reads: tuple[str, ...]
    plan: Callable[[Sample], Plan]
    is_quick: bool = False


def settled(version: str, verdict: str, reason: str, score: float | None = None) -> Plan:
    fields = {"by": "checker", "version": version, "verdict": verdict, "score": score, "reason": reason}
    return Plan([], lambda _: fields)


class Planner:
    def __init__(
        self,
        definitions: Definitions,
        base: Path,
        masker: Masker,
        titles: Mapping[str, str] | None = None,
        embedder: Embedder | None = None,
    ) -> None:
        self._definitions, self._masker, self._titles, self._embedder = definitions, masker, titles or {}, embedder
        self._builder = CheckBuilder(base)
        self._subject: Subject | None = None

    def for_criterion(self, criterion: Criterion, case: Case) -> Method:
        if criterion.metric:
            metric = self.for_metric(criterion.metric)
            return Method(metric.reads, lambda sample: with_threshold(metric.plan(sample), criterion))
        if criterion.judge and (judge := self._definitions.judge):
            return Method(JUDGE_READS, lambda sample: plan_rubric(judge, criterion, sample))
        try:
            check = self._builder.build(criterion, case)
        except CheckError as error:
            return self._unavailable(f"{criterion.check}/{CHECKER}", error)
        return Method(check.reads, lambda s: settled(check.version, *self._finding(check, s)), check.is_built_in)

    def _unavailable(self, version: str, error: CheckError) -> Method:
        """Such as a function whose file is not in this clone."""
        plan = settled(version, "pending", self._masker.text(str(error)))
        return Method(("answer",), lambda _: plan)

    def _finding(self, check: Check, sample: Sample) -> Finding:
        try:
            finding = check(sample)
        except Exception as error:
            kind = "" if isinstance(error, CheckError) else f"{type(error).__name__}: "
            return Finding("pending", self._masker.text(f"the check failed: {kind}{error}"))
        # A built-in check only repeats text that is already masked.
        return finding if check.is_built_in else finding._replace(reason=self._masker.text(finding.reason))

    def for_metric(self, name: str) -> Method:
        definitions, custom = self._definitions, self._definitions.suite.scorecard.custom.get(name)
        if not (custom and custom.python):
            return Method(reads(name), lambda s: plan_metric(definitions, name, self._subject_of(s), RULES.get(name)))
        version = f"python/{(custom.code or '')[:12]}"
        try:
            function = self._builder.function(custom.python, custom.code)
        except CheckError as error:
            return self._unavailable(version, error)

        def rule(subject: Subject) -> Measure:
            return self._measure(function, subject.sample)

        return Method(function.reads, lambda s: plan_metric(definitions, name, self._subject_of(s), rule, version))

    def _measure(self, function: UserFunction, sample: Sample) -> Measure:
        try:
            result, reason = function(sample)
        except CheckError as error:
            raise PendingError(self._masker.text(f"the metric failed: {error}")) from None
        reason = self._masker.text(reason or f"it returned {str(result)[:80]}")
        if result is None:
            raise NotApplicableError(reason)
        if not is_score(result):
            raise PendingError(f"{reason}; a metric returns a score from 0 to 1, or None")
        return Measure(float(result), reason)

    def _subject_of(self, sample: Sample) -> Subject:
        if self._subject is None or self._subject.sample is not sample:
            self._subject = Subject(sample, self._definitions.suite.scorecard, self._titles, self._embedder)
        return self._subject
