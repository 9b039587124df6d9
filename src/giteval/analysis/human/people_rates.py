"""What people would have said of a run: of each judged criterion, and of its attempts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.human.correction import Unit, corrected_rate
from giteval.analysis.human.sampling import Sampling, obstacle
from giteval.analysis.lineage import before_reviews
from giteval.records.judgments import Judgment
from giteval.wording import counted


@dataclass(frozen=True)
class PeopleRate:
    judge_rate: float
    labels: int
    # Left without a label although a later one has its own.
    skipped: int = 0
    # None until there is a label.
    rate: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class PeopleRates:
    drawn: int
    # Labels that are still to give.
    waiting: int
    attempts: PeopleRate
    criteria: dict[str, PeopleRate]
    notes: list[str]


def people_rates(evaluation: Evaluation) -> PeopleRates | None:
    """None for a run of which no sample was drawn."""
    sampling = Sampling(evaluation)
    if not sampling.ever_drawn or obstacle(evaluation):
        return None
    said = {(ask.hash, ask.criterion.id): ask.verdict == "pass" for ask in sampling.asks if ask.verdict}
    by_criterion: dict[str, list[Unit]] = {}
    by_attempt = []
    undecided = 0
    for judged in sampling.population:
        asked = {criterion.id for criterion in sampling.judged_criteria(judged)}
        units = []
        for criterion, judgment in (pair for pair in judged.judgments if pair[0].id in asked):
            verdict = _judges_own(evaluation, judgment)
            undecided += verdict not in ("pass", "fail")
            units.append(Unit(judged.attempt.case, verdict == "pass", said.get((judged.hash, criterion.id))))
            by_criterion.setdefault(criterion.id, []).append(units[-1])
        # No label could make a pass of an attempt that a check does not pass.
        if all(c.id in asked or (judgment and judgment.verdict == "pass") for c, judgment in judged.judgments):
            labels = [unit.label for unit in units]
            label = None if None in labels else all(labels)
            by_attempt.append(Unit(judged.attempt.case, all(unit.judged for unit in units), label))
    unjudged = [judged for judged in evaluation if not sampling.judged_criteria(judged)]
    attempts = _rate(by_attempt, sum(judged.state == "pass" for judged in unjudged), evaluation.planned)
    # Another case may give a judged criterion's id to a check.
    checked: Counter[str] = Counter()
    for judged in evaluation:
        by_judge = sampling.judged_criteria(judged)
        checked.update(criterion.id for criterion, _ in judged.with_verdict("pass") if criterion not in by_judge)
    criteria = {}
    for name, tally in evaluation.criteria.items():
        if name in by_criterion:
            criteria[name] = _rate(by_criterion[name], checked[name], tally.passes + tally.fails + tally.pending)
    skipped = max(attempts.skipped, sum(rate.skipped for rate in criteria.values()))
    notes = list(_notes(sampling, skipped, undecided))
    return PeopleRates(len(sampling.drawn), len(sampling.waiting), attempts, criteria, notes)


def _judges_own(evaluation: Evaluation, judgment: Judgment | None) -> str:
    """The verdict before any review. One that followed a label would hide the error that the label measures."""
    first = before_reviews(evaluation.records, judgment)[1] if judgment else None
    return first.verdict if first and not first.review else "pending"


def _rate(units: Sequence[Unit], certain: int, total: int) -> PeopleRate:
    """`units` come in the order of the draw. Of the others in `total`, `certain` pass whoever is asked."""

    def of_total(share: float) -> float:
        return (certain + share * len(units)) / total

    labelled = [index for index, unit in enumerate(units) if unit.label is not None]
    reached = labelled[-1] + 1 if labelled else 0
    known = PeopleRate((certain + sum(unit.judged for unit in units)) / total, len(labelled), reached - len(labelled))
    if not units:
        return replace(known, rate=known.judge_rate, low=known.judge_rate, high=known.judge_rate)
    if (found := corrected_rate(units)) is None:
        return known
    ends = [found]
    # People skip the hard ones, so the interval must hold whichever way those would have gone.
    for guess in (False, True) if known.skipped else ():
        filled = [Unit(unit.case, unit.judged, guess) if unit.label is None else unit for unit in units[:reached]]
        ends.append(corrected_rate([*filled, *units[reached:]]) or found)
    low, high = min(end.low for end in ends), max(end.high for end in ends)
    return replace(known, rate=of_total(found.rate), low=of_total(low), high=of_total(high))


def _notes(sampling: Sampling, skipped: int, undecided: int) -> Iterator[str]:
    evaluation = sampling.evaluation
    size = len(sampling.ever_drawn)
    go_on = f"`giteval review {evaluation.short} --sample {size}`"
    if len(sampling.drawn) < min(size, len(sampling.population)):
        yield f"The judged attempts have changed since the draw, so only part of it counts. {go_on} completes it."
    if waiting := len(sampling.waiting):
        yield f"The sample lacks {counted(waiting, 'label')}. {go_on} continues it."
    if skipped:
        yield (
            f"{counted(skipped, 'label')} skipped. That can bias people's rate, "
            "so its interval is widened to hold whichever way they would go."
        )
    if lapsed := sampling.lapsed:
        yield f"{counted(lapsed, 'label')} lapsed, since the criterion or the gold answer changed."
    if disputed := sum(bool(ask.labels) for ask in sampling.waiting):
        yield f"Two branches disagree on {counted(disputed, 'label')}. Neither side counts until it is given again."
    if undecided:
        yield f"The judge's rate counts {counted(undecided, 'pending judgment')} as not passed; people's covers them."
    if evaluation.revision and evaluation.revision.reviews:
        yield "The judge's rate is from before any review, and no review counts as a label."
