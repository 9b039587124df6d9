"""Judges a run's answers: which judgment is in force for each attempt and criterion."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from giteval.analysis.bindings import Bindings
from giteval.judging.checks import CHECKER, Check, CheckError
from giteval.judging.functions import CheckBuilder
from giteval.judging.memory import Memory, subject_key
from giteval.judging.panel import Panel
from giteval.judging.rubrics import READS, Plan, plan_criterion
from giteval.judging.sample import Finding, Sample
from giteval.records.base import Record
from giteval.records.definitions import Case, Criterion, Definitions
from giteval.records.judgments import Judgment
from giteval.records.runs import Attempt
from giteval.runtime.secrets import Masker


class _Unavailable(Check):
    """Stands for a check that cannot be built here, such as a function whose file is gone."""

    def __init__(self, criterion: Criterion, error: CheckError) -> None:
        self.version, self._error = f"{criterion.check}/{CHECKER}", error

    def __call__(self, sample: Sample) -> Finding:
        raise self._error


@dataclass
class _Deferred:
    """A judgment that waits for the judge, and the attempts that will share it."""

    subject: Criterion
    criterion: str
    input: str
    plan: Plan
    attempts: list[str] = field(default_factory=list)


class Scorer:
    """`keep` stores a record in the run and gives its hash."""

    def __init__(
        self, definitions: Definitions, base: Path, memory: Memory, masker: Masker, keep: Callable[[Record], str]
    ) -> None:
        self._definitions, self._memory, self._masker, self._keep = definitions, memory, masker, keep
        self._builder = CheckBuilder(base)
        self._keys = {digest: subject_key(criterion) for digest, criterion in definitions.criteria.items()}
        self._deferred: dict[tuple[str, str], _Deferred] = {}
        self._shared: dict[tuple[str, str], tuple[str, Judgment]] = {}
        self.bindings = Bindings()

    def score_case(self, case: Case, attempts: Mapping[str, Attempt]) -> None:
        """Decides all that needs no model, and notes the rest for `finish`."""
        samples = {name: Sample(case, a) for name, a in attempts.items() if a.outcome == "answered"}
        for digest in case.criteria:
            criterion = self._definitions.criteria[digest]
            check = self._check(criterion, case) if criterion.check else None
            for name, sample in samples.items():
                self._score(digest, criterion, check, name, sample)
        self._shared.clear()

    def _check(self, criterion: Criterion, case: Case) -> Check:
        try:
            return self._builder.build(criterion, case)
        except CheckError as error:
            return _Unavailable(criterion, error)

    def _score(self, digest: str, criterion: Criterion, check: Check | None, name: str, sample: Sample) -> None:
        key, shown = self._keys[digest], sample.digest(check.reads if check else READS)
        if earlier := self._memory.review_of(key, shown, name) or self._memory.results.get((key, name)):
            self.bindings.bind(name, criterion.id, self._keep(earlier), earlier)
        elif check:
            if (digest, shown) not in self._shared:
                judgment = self._checked(digest, shown, check, sample)
                self._shared[digest, shown] = self._keep(judgment), judgment
            self.bindings.bind(name, criterion.id, *self._shared[digest, shown])
        else:
            if (digest, shown) not in self._deferred:
                plan = plan_criterion(self._definitions, criterion, sample)
                self._deferred[digest, shown] = _Deferred(criterion, digest, shown, plan)
            self._deferred[digest, shown].attempts.append(name)

    def _checked(self, digest: str, shown: str, check: Check, sample: Sample) -> Judgment:
        try:
            finding = check(sample)
        except Exception as error:
            kind = "" if isinstance(error, CheckError) else f"{type(error).__name__}: "
            finding = Finding("pending", f"the check failed: {kind}{error}")
        # A built-in check only repeats text that is already masked.
        reason = (
            finding.reason if check.is_built_in and finding.verdict != "pending" else self._masker.text(finding.reason)
        )
        return Judgment(
            criterion=digest,
            input=shown,
            by="checker",
            version=check.version,
            verdict=finding.verdict,
            score=finding.score,
            reason=reason,
        )

    def finish(self, panel: Panel | None, distrusted: Mapping[str, set[str]]) -> Bindings:
        """`distrusted` names, by criterion, the fallback models whose earlier answers are asked again."""
        waiting = self._deferred.values()
        if panel:
            panel.hear((q, distrusted.get(d.criterion, set())) for d in waiting for q in d.plan.questions)
        for deferred in waiting:
            judgment = Judgment(criterion=deferred.criterion, input=deferred.input, **deferred.plan.decide(panel))
            digest = self._keep(judgment)
            for attempt in deferred.attempts:
                self.bindings.bind(attempt, deferred.subject.id, digest, judgment)
        return self.bindings


def most_judge_calls(definitions: Definitions, case: Case) -> int:
    """If every answer differs. Equal ones are judged once."""
    rubrics = sum(criterion.judge is not None for criterion in definitions.criteria_of(case.id))
    return case.attempts * rubrics * (definitions.judge.rounds or 1) if definitions.judge else 0
