"""People's rulings that nobody has accepted, and a result as it would be without them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from giteval.analysis.bindings import Bindings
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.lineage import before_reviews
from giteval.records.findings import Overrule
from giteval.records.judgments import Judgment


@dataclass(frozen=True)
class Reversal:
    attempt: str
    # Of the criterion or metric.
    name: str
    ruling: Judgment
    machine: Judgment
    machine_hash: str

    @property
    def is_lenient(self) -> bool:
        if self.ruling.verdict == "scored":
            return (self.ruling.score or 0) > (self.machine.score or 0)
        return self.machine.verdict == "fail"


def unaccepted(evaluation: Evaluation, baseline: Evaluation | None) -> Iterator[Reversal]:
    """The rulings that reverse a check or a judge. A ruling on a pending judgment reverses nothing."""
    accepted = set(baseline.revision.reviews) if baseline and baseline.revision else set()
    for attempt, topic, ruling in evaluation.reviews():
        name = topic if isinstance(topic, str) else topic.id
        digest = (evaluation.metric_bindings if isinstance(topic, str) else evaluation.bindings)(attempt)[name]
        if digest in accepted:
            continue
        machine_hash, machine = before_reviews(evaluation.records, ruling)
        if machine.verdict != "pending" and (machine.verdict != ruling.verdict or ruling.verdict == "scored"):
            yield Reversal(attempt, name, ruling, machine, machine_hash or digest)


def undone(evaluation: Evaluation, reversals: Sequence[Reversal]) -> Evaluation:
    if not (reversals and evaluation.revision):
        return evaluation
    bindings = Bindings.of(evaluation)
    for one in reversals:
        bindings.bind(one.attempt, one.name, one.machine_hash, one.machine)
    cases = [
        bindings.result(
            evaluation.definitions,
            case.id,
            {name: evaluation.attempt(name) for name in case.attempts},
            is_short=evaluation.is_short,
        )
        for case in evaluation.cases.values()
    ]
    changes = {"cases": cases, "bindings": bindings.criteria, "metric_bindings": bindings.metrics}
    revision = evaluation.revision.model_copy(update=changes | {"reviews": bindings.reviews()})
    return evaluation.amended(revision, {one.machine_hash: one.machine for one in reversals})


def by_case(evaluation: Evaluation, reversals: Sequence[Reversal]) -> list[Overrule]:
    counts = Counter(
        (evaluation.attempt(one.attempt).case, one.name, one.ruling.review.author, one.ruling.reason)
        for one in reversals
        if one.ruling.review
    )
    return [
        Overrule(case=case, criterion=name, author=author, reason=reason, attempts=count)
        for (case, name, author, reason), count in counts.items()
    ]
