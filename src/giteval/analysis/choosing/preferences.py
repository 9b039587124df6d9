"""Two runs' answers, pair by pair: which was preferred, how often, and whether the judge leans."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist, fmean, pstdev

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.lineage import not_superseded
from giteval.analysis.statistics import ALPHA, Z_95
from giteval.analysis.turns import history
from giteval.records.choosing.preferences import PairOutcome, Preference, PreferenceCounts
from giteval.records.encoding.codec import as_text
from giteval.records.runs import Attempt

POINTS: dict[PairOutcome, float] = {"win": 1, "tie": 0.5, "split": 0.5, "loss": 0}
NOT_ASKED = "the judge was not asked"


def mirrored(outcome: PairOutcome) -> PairOutcome:
    return "loss" if outcome == "win" else "win" if outcome == "loss" else outcome


def answer_shown(attempt: Attempt) -> str:
    """Of a conversation, all that was said, since two of them part at the first reply."""
    if not attempt.turns:
        return attempt.answer or ""
    return as_text([*history(attempt.turns), {"role": "assistant", "content": attempt.answer or ""}])


@dataclass(frozen=True)
class RateByCase:
    rate: float
    interval: tuple[float, float]
    # One-sided, that it is not a half.
    p: float


def rate_by_case(points: Iterable[tuple[str, float]]) -> RateByCase | None:
    """Two won cases and two lost ones are added, as Agresti and Coull do, so that cases which all agree leave doubt."""
    by_case: dict[str, list[float]] = {}
    for case, value in points:
        by_case.setdefault(case, []).append(value)
    if not (rates := list(map(fmean, by_case.values()))):
        return None
    padded = [*rates, 0, 0, 1, 1]
    rate, centre, error = fmean(rates), fmean(padded), pstdev(padded) / math.sqrt(len(padded))
    interval = max(0.0, min(rate, centre - Z_95 * error)), min(1.0, max(rate, centre + Z_95 * error))
    return RateByCase(rate, interval, NormalDist().cdf(-abs(centre - 0.5) / error))


@dataclass(frozen=True)
class AnswerPair:
    """The attempts in one slot of one case, each with its hash. `outcome` is that of the newer."""

    case: str
    slot: int
    before: tuple[str, Attempt] | None
    after: tuple[str, Attempt] | None
    outcome: PairOutcome
    reason: str
    # Whether it takes a judge or a person to decide it.
    is_contested: bool = False
    record: Preference | None = None
    # The records that a new one would supersede.
    heads: Sequence[str] = ()
    # What the judge last said, whether or not a person overruled it.
    judged: Preference | None = None

    @property
    def answers(self) -> tuple[str, str]:
        before, after = (answer_shown(side[1]) if side else "" for side in (self.before, self.after))
        return before, after

    @property
    def is_overruled(self) -> bool:
        return self.record is not None and self.record.by == "person"


@dataclass(frozen=True)
class Preferences:
    before: Evaluation
    after: Evaluation
    rubric: str
    pairs: list[AnswerPair]

    @property
    def is_held_by_newer(self) -> bool:
        return holder_of(self.before, self.after) is self.after

    def seen_from_holder(self, outcome: PairOutcome) -> PairOutcome:
        """It also turns a record's outcome into the newer run's."""
        return outcome if self.is_held_by_newer else mirrored(outcome)

    @cached_property
    def rate(self) -> RateByCase | None:
        return rate_by_case((pair.case, POINTS[pair.outcome]) for pair in self.pairs if pair.outcome in POINTS)

    @property
    def counts(self) -> PreferenceCounts:
        seen = Counter(pair.outcome for pair in self.pairs)
        return PreferenceCounts(
            wins=seen["win"],
            losses=seen["loss"],
            ties=seen["tie"],
            split=seen["split"],
            pending=seen["pending"],
            win_rate=self.rate and self.rate.rate,
            interval=self.rate and self.rate.interval,
        )

    def has(self, outcome: PairOutcome, level: float = ALPHA) -> bool:
        """Whether the newer run has won, or lost, by more than chance, however the pending pairs turn out."""
        at_worst = POINTS[mirrored(outcome)]
        found = rate_by_case((pair.case, POINTS.get(pair.outcome, at_worst)) for pair in self.pairs)
        return found is not None and found.p <= level and (found.rate > 0.5) == (outcome == "win")

    @property
    def without_people(self) -> "Preferences":
        def by_judge(pair: AnswerPair) -> AnswerPair:
            return replace(pair, outcome=self.seen_from_holder(pair.judged.outcome) if pair.judged else "pending")

        return replace(self, pairs=[by_judge(pair) if pair.is_overruled else pair for pair in self.pairs])

    @property
    def models(self) -> list[str]:
        """Those whose choices count."""
        decided = (pair.record for pair in self.pairs if pair.record and pair.outcome != "pending")
        return sorted({round_.model for record in decided for round_ in record.rounds})


@dataclass(frozen=True)
class Leanings:
    """Of the judge alone. A rate is None where nothing shows it."""

    always_first: int
    always_second: int
    first_shown: RateByCase | None
    longer: RateByCase | None


def leanings(tables: Iterable[Preferences]) -> Leanings:
    picks, lengths = [], []
    for table in tables:
        for pair in table.pairs:
            if pair.judged and (outcome := table.seen_from_holder(pair.judged.outcome)) != "pending":
                picks.append((pair.case, fmean(round_.score or 0 for round_ in pair.judged.rounds)))
                before, after = map(len, pair.answers)
                if outcome in ("win", "loss") and before != after:
                    lengths.append((pair.case, float((after > before) == (outcome == "win"))))
    counts = Counter(share for _, share in picks)
    return Leanings(counts[1], counts[0], rate_by_case(picks), rate_by_case(lengths))


def holder_of(first: Evaluation, second: Evaluation) -> Evaluation:
    """The run with which their preferences lie, whichever way round they are compared."""
    return max(second, first, key=lambda side: (side.run.started_at, side.run.id))


def _stored(before: Evaluation, after: Evaluation) -> dict[str, Preference]:
    holder = holder_of(before, after)
    other = before if holder is after else after
    return {d: p for d, p in holder.records.all(Preference, holder.run.id).items() if p.other_run == other.run.id}


def rubrics_between(before: Evaluation, after: Evaluation) -> list[str]:
    return sorted({record.rubric for record in _stored(before, after).values()})


def _by_slot(side: Evaluation, case: str) -> dict[int, tuple[str, Attempt]]:
    return {one.slot: (digest, one) for digest in side.cases[case].attempts if (one := side.attempt(digest)).valid}


def _pairs(comparison: RunComparison) -> Iterator[AnswerPair]:
    for old, new in comparison.pairs:
        was, now = _by_slot(comparison.before, old.id), _by_slot(comparison.after, new.id)
        for slot in range(1, min(old.due, new.due) + 1):
            pair = AnswerPair(new.id, slot, was.get(slot), now.get(slot), "pending", "an attempt is missing")
            yield _settled_without_judge(pair, was[slot][1], now[slot][1]) if pair.before and pair.after else pair


def _settled_without_judge(pair: AnswerPair, before: Attempt, after: Attempt) -> AnswerPair:
    if before.outcome != after.outcome:
        return replace(pair, outcome="win" if after.outcome == "answered" else "loss", reason="only one has an answer")
    if after.outcome != "answered":
        return replace(pair, outcome="tie", reason="neither has an answer")
    if before.erased or after.erased:
        return replace(pair, reason="an answer was erased", is_contested=True)
    if answer_shown(before) == answer_shown(after):
        return replace(pair, outcome="tie", reason="the answers are the same")
    return replace(pair, reason=NOT_ASKED, is_contested=True)


def preferences(comparison: RunComparison, rubric: str, version: str | None = None) -> Preferences:
    """As they are stored. With `version`, what another judge said is pending."""
    table = Preferences(comparison.before, comparison.after, rubric, [])
    by_attempts: dict[frozenset[str], dict[str, Preference]] = {}
    for digest, record in _stored(table.before, table.after).items():
        if record.rubric == rubric:
            by_attempts.setdefault(frozenset((record.attempt, record.other_attempt)), {})[digest] = record
    for pair in _pairs(comparison):
        stored = by_attempts.get(frozenset(side[0] for side in (pair.before, pair.after) if side))
        table.pairs.append(_decided(table, pair, stored, version) if stored and pair.is_contested else pair)
    return table


def _decided(table: Preferences, pair: AnswerPair, stored: dict[str, Preference], version: str | None) -> AnswerPair:
    heads = not_superseded(stored)
    by_judge = {d: record for d, record in stored.items() if record.by == "judge" and version in (None, record.version)}
    judged = list(not_superseded(by_judge).values())
    deciding = [record for record in heads.values() if record.by == "person"] or [
        record for digest, record in heads.items() if digest in by_judge
    ]
    pair = replace(pair, heads=list(heads), judged=judged[0] if judged else None)
    if len({record.outcome for record in deciding}) > 1:
        return replace(pair, record=deciding[0], reason="two branches decided it differently")
    if not deciding:
        return pair
    return replace(
        pair, record=deciding[0], outcome=table.seen_from_holder(deciding[0].outcome), reason=deciding[0].reason
    )
