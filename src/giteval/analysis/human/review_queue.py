"""Which judgments most deserve a person's time."""

from dataclasses import dataclass, field

from giteval.analysis.evaluation import Evaluation, JudgedAttempt
from giteval.analysis.sample import FIELDS, NAMED_ONLY, Sample, judge_reads
from giteval.records import identity
from giteval.records.definitions import Case, Criterion
from giteval.records.judgments import Judgment
from giteval.records.runs import Attempt
from giteval.records.settings import scale_from

NEAR_THRESHOLD = 0.15
PROPOSALS = 10
SPOT_CHECKS = 5
_CONCERNS = ("pending", "red line", "rounds disagree", "near the threshold")
# Attempts that differ only in these still share a card. Where a grader read one, they have other judgments.
INCIDENTAL = ("latency", "cost", "usage", "timings", "counters", "turns")


def shown_for_review(criterion: Criterion) -> tuple[str, ...]:
    """A check or a metric may be the user's own function, which can read any field."""
    return judge_reads(criterion) if criterion.judge else (*judge_reads(criterion), *FIELDS, *NAMED_ONLY)


def _card_of(case: Case, criterion: Criterion, attempt: Attempt) -> str:
    """Equal for attempts of which a reviewer would be shown the same."""
    shown = tuple(name for name in shown_for_review(criterion) if name not in INCIDENTAL)
    messages = (attempt.metadata or {}).get("messages")
    return identity.key([Sample(case, attempt).about(criterion).digest(shown), messages])


@dataclass(frozen=True)
class ReviewItem:
    """One judgment, and the attempts at one case that share it and said and did the same."""

    case: Case
    criterion: Criterion
    hash: str
    judgment: Judgment
    concern: str | None
    attempts: list[JudgedAttempt] = field(default_factory=list)
    # A custom metric's.
    rubric: str | None = None

    @property
    def slots(self) -> list[int]:
        return [judged.attempt.slot for judged in self.attempts]

    @property
    def answer(self) -> str:
        return self.attempts[0].attempt.answer or ""


def _concern(criterion: Criterion, judgment: Judgment, iqr_threshold: float) -> str | None:
    near = NEAR_THRESHOLD * scale_from(criterion.scale).span
    applies = (
        judgment.verdict == "pending",
        criterion.red_line and judgment.verdict == "fail",
        (judgment.iqr or 0) > iqr_threshold,
        judgment.score is not None and round(abs(judgment.score - criterion.threshold) - near, 9) <= 0,
    )
    reviewed = judgment.by == "person" and judgment.verdict != "pending"
    return None if reviewed else next((name for name, found in zip(_CONCERNS, applies, strict=True) if found), None)


def all_items(evaluation: Evaluation, case: str | None = None, criterion: str | None = None) -> list[ReviewItem]:
    """The most urgent first."""
    definitions = evaluation.definitions
    items: dict[tuple[str, str, str], ReviewItem] = {}
    threshold = definitions.judge.iqr_threshold if definitions.judge else 1.0
    for name in [case] if case else evaluation.cases:
        for judged in evaluation.attempts_at(name):
            for rule, judgment in judged.judgments:
                if judgment and criterion in (None, rule.id):
                    digest = evaluation.bindings(judged.hash)[rule.id]
                    concern, rubric = _concern(rule, judgment, threshold), definitions.metric_rubric(rule)
                    item = ReviewItem(definitions.cases[name], rule, digest, judgment, concern, rubric=rubric)
                    items.setdefault((name, digest, _card_of(item.case, rule, judged.attempt)), item).attempts.append(
                        judged
                    )
    return sorted(items.values(), key=lambda item: (*_CONCERNS, None).index(item.concern))


def queue(items: list[ReviewItem]) -> list[ReviewItem]:
    return [item for item in items if item.concern]


def proposals(items: list[ReviewItem], labelled: set[str]) -> list[ReviewItem]:
    """What to label next: where the rounds disagree, then the lowest scores."""
    fresh = [item for item in items if item.judgment.by == "judge" and item.judgment.input not in labelled]
    scored = [item for item in fresh if item.judgment.score is not None]
    return sorted(scored, key=lambda item: (item.concern != "rounds disagree", item.judgment.score))[:PROPOSALS]


def spot_checks(items: list[ReviewItem]) -> list[ReviewItem]:
    """Takes the lowest hashes, so that the sample is the same each time and favours no score or reason."""
    scored = [item for item in items if item.judgment.by == "judge" and item.judgment.score is not None]
    return sorted(scored, key=lambda item: item.hash)[:SPOT_CHECKS]
