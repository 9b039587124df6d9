"""Gathers which judgment is in force for each attempt, and what a revision says of them."""

from collections import defaultdict
from collections.abc import Mapping

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.scorecard import are_apart
from giteval.analysis.verdicts import aggregate, mean_of
from giteval.records.definitions import Definitions
from giteval.records.identity import Topic
from giteval.records.judgments import CaseResult, Decision, Judgment, TrackMeans
from giteval.records.runs import Attempt

_NO_ANSWER = Decision("not_applicable")


class Bindings:
    def __init__(self) -> None:
        self.criteria: dict[str, dict[str, str]] = defaultdict(dict)
        self.metrics: dict[str, dict[str, str]] = defaultdict(dict)
        # The attempts that have failed a criterion at any time.
        self.failing: set[str] = set()
        self._decisions: dict[str, Decision] = {}
        # Only judgments that a person or a model made are held: there are few of them.
        self._notable: dict[str, Judgment] = {}

    @classmethod
    def of(cls, evaluation: Evaluation) -> "Bindings":
        bindings = cls()
        for case in evaluation.cases.values():
            for attempt in case.attempts:
                for subject, digest in evaluation.bound(attempt, case.id):
                    name = subject if isinstance(subject, str) else subject.id
                    bindings.bind(attempt, name, digest, evaluation.judgment(digest))
        return bindings

    def bind(self, attempt: str, name: str, digest: str, judgment: Judgment) -> None:
        (self.criteria if judgment.criterion else self.metrics)[attempt][name] = digest
        self._decisions[digest] = Decision(judgment.verdict, judgment.score, digest if judgment.by == "judge" else None)
        if judgment.verdict == "fail" and judgment.criterion:
            self.failing.add(attempt)
        if judgment.by != "checker" or (judgment.tracks and (len(judgment.tracks) > 1 or judgment.calls())):
            self._notable[digest] = judgment

    def unbind(self, attempt: str, topic: Topic) -> None:
        if isinstance(topic, str):
            self.metrics.get(attempt, {}).pop(topic, None)
        else:
            self.criteria.get(attempt, {}).pop(topic.id, None)

    def _in_force(self) -> dict[str, Judgment]:
        tables = (*self.criteria.values(), *self.metrics.values())
        return {d: self._notable[d] for table in tables for d in table.values() if d in self._notable}

    def reviews(self) -> list[str]:
        return sorted(digest for digest, judgment in self._in_force().items() if judgment.by == "person")

    def calls(self) -> list[str]:
        return sorted({call for judgment in self._in_force().values() for call in judgment.calls()})

    def unsteady(self, iqr_threshold: float) -> list[str]:
        return sorted(digest for digest, judgment in self._in_force().items() if (judgment.iqr or 0) > iqr_threshold)

    def deciders(self) -> dict[str, list[str]]:
        models = defaultdict[str, set[str]](set)
        for judgment in self._in_force().values():
            if judgment.criterion and judgment.verdict != "pending":
                models[judgment.criterion] |= {r.model for r in judgment.rounds or () if r.score is not None}
        return {criterion: sorted(names) for criterion, names in models.items() if names}

    def decisions(self, attempt: str) -> dict[str, Decision]:
        return {name: self._decisions[digest] for name, digest in self.criteria.get(attempt, {}).items()}

    def result(
        self, definitions: Definitions, case_id: str, attempts: Mapping[str, Attempt], *, is_short: bool
    ) -> CaseResult:
        decisions = {attempt: self.decisions(attempt) for attempt in attempts}
        scores = [self.metrics.get(digest, {}) for digest, attempt in attempts.items() if attempt.valid]
        metrics = {
            name: [self._decisions.get(bound.get(name, ""), _NO_ANSWER) for bound in scores]
            for name in definitions.suite.scorecard.metrics
        }
        case, criteria = definitions.cases[case_id], definitions.criteria_of(case_id)
        return aggregate(case, criteria, attempts, decisions, is_short=is_short, metrics=metrics)

    def tracks(self) -> dict[str, TrackMeans]:
        pairs = defaultdict(list)
        for bound in self.metrics.values():
            for name, digest in bound.items():
                tracks = (self._notable[digest].tracks if digest in self._notable else None) or {}
                if len(tracks) == 2:
                    pairs[name].append([Decision(tracks[key].state, tracks[key].score) for key in ("rule", "llm")])
        return {
            name: TrackMeans(
                rule=mean_of([rule for rule, _ in found]),
                llm=mean_of([llm for _, llm in found]),
                apart=sum(are_apart(rule.score, llm.score) for rule, llm in found),
            )
            for name, found in pairs.items()
        }
