"""What earlier revisions decided, so that nothing is judged twice by accident."""

from collections import defaultdict
from dataclasses import dataclass, field

from giteval.analysis.evaluation import Evaluation
from giteval.records.definitions import Criterion
from giteval.records.judgments import JudgeCall, Judgment


def subject_key(subject: Criterion | str) -> str:
    """A criterion by its value, which an upgrade does not change as it may a hash; a metric by its name."""
    return subject if isinstance(subject, str) else subject.by_value().model_dump_json()


@dataclass
class Memory:
    calls: dict[tuple[str, int], JudgeCall] = field(default_factory=dict)
    # Calls that may not answer a question again.
    spent: set[tuple[str, int]] = field(default_factory=set)
    # By subject, input and attempt. An attempt of None means any attempt with that input.
    reviews: dict[tuple[str, str | None, str | None], Judgment] = field(default_factory=dict)
    # What users' own functions returned, by subject and attempt.
    results: dict[tuple[str, str], Judgment] = field(default_factory=dict)

    def recall(self, subject: str, input_digest: str, attempt: str) -> Judgment | None:
        review = self.reviews.get((subject, input_digest, attempt)) or self.reviews.get((subject, input_digest, None))
        return review or self.results.get((subject, attempt))

    def learn_calls(self, calls: list[JudgeCall]) -> None:
        """What is learnt later wins, unless it is a failure."""
        for call in calls:
            if not call.error or (call.request, call.round) not in self.calls:
                self.calls[call.request, call.round] = call

    def learn_bound_calls(self, evaluation: Evaluation) -> None:
        bound = evaluation.revision.calls if evaluation.revision else []
        self.learn_calls([evaluation.records.get(JudgeCall, digest, evaluation.run.id) for digest in bound])

    def learn_reviews(self, evaluation: Evaluation, *, inherited: bool) -> None:
        """Keeps each review on its attempt. Without `inherited`, only those that were made on it."""
        for attempt, subject, judgment in evaluation.reviews():
            if inherited or (judgment.review and judgment.review.attempt == attempt):
                self.reviews[subject_key(subject), judgment.input, attempt] = judgment

    def learn_precedents(self, baseline: Evaluation, *, checks_only: bool) -> None:
        """A person's verdict goes to equal inputs, unless the baseline also decided that input another way."""
        reviews = [r for r in baseline.reviews() if not checks_only or getattr(r[1], "check", None)]
        verdicts = defaultdict(set)
        for case in {baseline.attempt(attempt).case for attempt, _, _ in reviews}:
            for attempt in baseline.cases[case].attempts:
                for subject, digest in baseline.bound(attempt):
                    judgment = baseline.judgment(digest)
                    verdicts[subject_key(subject), judgment.input].add(_decision(judgment))
        for _, subject, judgment in reviews:
            if len(verdicts[subject_key(subject), judgment.input]) == 1:
                self.reviews[subject_key(subject), judgment.input, None] = judgment

    def learn_results(self, evaluation: Evaluation) -> None:
        definitions = evaluation.definitions
        subjects: list[Criterion | str] = [*definitions.criteria.values(), *definitions.suite.scorecard.custom]
        for case in evaluation.cases.values() if any(map(definitions.runs_user_code, subjects)) else ():
            for attempt in case.attempts:
                for subject, digest in evaluation.bound(attempt, case.id):
                    if evaluation.definitions.runs_user_code(subject):
                        judgment = evaluation.judgment(digest)
                        if judgment.verdict != "pending":
                            self.results[subject_key(subject), attempt] = judgment


def _decision(judgment: Judgment) -> object:
    return judgment.score if judgment.verdict == "scored" else judgment.verdict
