"""A scorecard as rows, for any kind of report."""

from typing import NamedTuple

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.scorecard import dimension_of
from giteval.records.judgments import Mean
from giteval.records.metrics import DIMENSIONS, OVERALL
from giteval.records.settings import UNIT, Scale
from giteval.reports.words.phrases import coverage, mean, mean_so_far


class ScorecardRow(NamedTuple):
    name: str
    title: str
    value: Mean
    score: str
    detail: str
    is_group: bool
    scale: Scale = UNIT

    @property
    def share(self) -> float | None:
        return None if self.value.mean is None else self.scale.share(self.value.mean)

    @property
    def applies(self) -> bool:
        return bool(self.value.scored or self.value.pending)


def scorecard_rows(evaluation: Evaluation, case: str | None = None) -> list[ScorecardRow]:
    """`overall`, then the metrics that are in no dimension, then each dimension with its own."""
    means = evaluation.metrics_over([case]) if case else evaluation.metrics
    card = evaluation.definitions.suite.scorecard
    tracks = evaluation.revision.tracks if evaluation.revision and not case else {}
    if not means:
        return []

    def group(name: str, title: str, *details: str) -> ScorecardRow:
        partial = ["some of its parts have no score"] if means[name].partial and means[name].mean is not None else []
        return ScorecardRow(name, title, means[name], mean_so_far(means[name]), "; ".join([*partial, *details]), True)

    def metric(name: str) -> ScorecardRow:
        scale = card.scale_of(name)
        detail = coverage(means[name]) + f"; on a scale from {scale}" * (scale != UNIT)
        both = tracks.get(name)
        if both:
            apart = f", over 0.3 apart on {both.apart:,}" if both.apart else ""
            detail += f"; {card.merge} of rule {mean(both.rule)} and LLM {mean(both.llm)}{apart}"
        return ScorecardRow(name, name, means[name], mean(means[name]), detail, False, scale)

    # A good overall can hide a wrong answer.
    rows = [group(OVERALL, "Overall", f"answer_correctness {mean_so_far(means.get('answer_correctness'))}")]
    for letter, title in ((None, ""), *DIMENSIONS.items()):
        names = [name for name in card.metrics if dimension_of(card, name) == letter]
        rows += [group(letter, title)] if names and letter else []
        rows += map(metric, names)
    return rows
