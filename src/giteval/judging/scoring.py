"""Judges a run's answers: which judgment is in force for each attempt, criterion and metric."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field

from giteval.analysis.bindings import Bindings
from giteval.judging.checks import CHECKER
from giteval.judging.memory import Memory, subject_key
from giteval.judging.metrics.outlook import judged_attempts
from giteval.judging.panel import Panel, Plan, Request
from giteval.judging.planning import Method, Planner, settled
from giteval.judging.sample import Sample
from giteval.records.base import Record
from giteval.records.definitions import Case, Definitions
from giteval.records.judgments import Judgment
from giteval.records.runs import Attempt

_NOT_COVERED = Method((), lambda _: settled(f"metrics/{CHECKER}", "not_applicable", "it is past `metric_attempts`"))


@dataclass(frozen=True)
class _Target:
    """A criterion, by its id and hash, or an observed metric."""

    name: str
    criterion: str | None
    key: str
    method: Method


@dataclass
class _Waiting:
    """A judgment that needs the judge, and the attempts that will share it."""

    case: str
    target: _Target
    input: str
    plan: Plan
    attempts: list[str] = field(default_factory=list)


class Scorer:
    """`keep` stores a record in the run and gives its hash."""

    def __init__(
        self, definitions: Definitions, planner: Planner, memory: Memory, keep: Callable[[Record], str]
    ) -> None:
        self._definitions, self._planner, self._memory, self._keep = definitions, planner, memory, keep
        self._keys = {digest: subject_key(criterion) for digest, criterion in definitions.criteria.items()}
        self._metrics = [_Target(n, None, n, planner.for_metric(n)) for n in definitions.suite.scorecard.metrics]
        self._targets: dict[str, list[_Target]] = {}
        self._waiting: list[_Waiting] = []
        self._bindings = Bindings()

    def _criteria(self, case: Case) -> list[_Target]:
        if case.id not in self._targets:
            criteria = [(digest, self._definitions.criteria[digest]) for digest in case.criteria]
            self._targets[case.id] = [
                _Target(c.id, d, self._keys[d], self._planner.for_criterion(c, case)) for d, c in criteria
            ]
        return self._targets[case.id]

    def score_early(self, name: str, attempt: Attempt) -> None:
        """Runs the built-in checks alone, which are quick enough for the gaps between an agent's replies."""
        case = self._definitions.cases[attempt.case]
        self._score(case, {name: attempt}, [target for target in self._criteria(case) if target.method.is_quick])

    def score_case(self, case: Case, attempts: Mapping[str, Attempt]) -> None:
        """Decides all that needs no judge, and notes the rest for `finish`."""
        self._score(case, attempts, self._criteria(case) + self._metrics)
        del self._targets[case.id]

    def _score(self, case: Case, attempts: Mapping[str, Attempt], targets: list[_Target]) -> None:
        covered = {t.name: judged_attempts(self._definitions, t.name, case) for t in targets if not t.criterion}
        shared: dict[tuple[str, str], _Waiting | tuple[str, Judgment]] = {}
        for name, attempt in attempts.items():
            if attempt.outcome != "answered":
                continue
            sample, decided = Sample(case, attempt), self._bindings.criteria.get(name, {})
            for target in targets:
                if target.criterion and target.name in decided:
                    continue
                method = target.method if target.criterion or attempt.slot <= covered[target.name] else _NOT_COVERED
                shown = sample.digest(method.reads)
                if earlier := self._memory.recall(target.key, shown, name):
                    self._bindings.bind(name, target.name, self._keep(earlier), earlier)
                    continue
                if (target.key, shown) not in shared:
                    shared[target.key, shown] = self._begin(_Waiting(case.id, target, shown, method.plan(sample)))
                made = shared[target.key, shown]
                if isinstance(made, _Waiting):
                    made.attempts.append(name)
                else:
                    self._bindings.bind(name, target.name, *made)

    def _begin(self, work: _Waiting) -> _Waiting | tuple[str, Judgment]:
        if work.plan.questions:
            self._waiting.append(work)
            return work
        return self._judge(work, None)

    def _judge(self, work: _Waiting, panel: Panel | None) -> tuple[str, Judgment]:
        fields, target = work.plan.decide(panel), work.target
        # That a metric does not apply says nothing of the input, so one record serves the whole run.
        shown = None if fields["verdict"] == "not_applicable" and not fields.get("rounds") else work.input
        metric = None if target.criterion else target.name
        judgment = Judgment(criterion=target.criterion, metric=metric, input=shown, **fields)
        return self._keep(judgment), judgment

    def finish(self, panel: Panel | None, cases: Container[str], distrusted: Mapping[str, set[str]]) -> Bindings:
        """Asks the judge only for `cases`. `distrusted` has, by criterion, the fallbacks to ask again."""
        if panel:
            panel.hear(
                Request(question, distrusted.get(work.target.criterion or "", set()))
                for work in self._waiting
                if work.case in cases
                for question in work.plan.questions
            )
        for work in self._waiting:
            made = self._judge(work, panel)
            for attempt in work.attempts:
                self._bindings.bind(attempt, work.target.name, *made)
        return self._bindings
