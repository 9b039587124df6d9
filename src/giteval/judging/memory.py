"""What earlier revisions decided, so that nothing is judged twice by accident."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.sample import Sample
from giteval.judging.masked.written import WrittenGold, masked_parts
from giteval.records import identity
from giteval.records.definitions import Criterion, Definitions
from giteval.records.encoding.gaps import prompt_may_differ
from giteval.records.identity import Topic
from giteval.records.judgments import JudgeCall, Judgment
from giteval.records.runs import Attempt, LiveAttempt
from giteval.records.source import Stored

# A request's key, and the number of the round.
RoundKey = tuple[str, int]


@dataclass(frozen=True)
class _Precedent:
    """A person's judgment and what it was about, which is compared by today's rules and not by a stored digest."""

    sample: Sample
    judgment: Stored[Judgment]


@dataclass
class Memory:
    # The rules that are to be applied.
    definitions: Definitions
    gold: WrittenGold | None = None
    calls: dict[RoundKey, Stored[JudgeCall]] = field(default_factory=dict)
    # Calls that may not answer a question again.
    spent: set[RoundKey] = field(default_factory=set)
    # By question and sample, the key under which it was asked.
    asked_as: dict[tuple[str, str | None], str] = field(default_factory=dict)
    # By topic and attempt: people's rulings, and what users' own functions returned.
    _reviews: dict[tuple[str, str], _Precedent] = field(default_factory=dict)
    _results: dict[tuple[str, str], Stored[Judgment]] = field(default_factory=dict)
    # By topic and case: the baseline's rulings, which go to other attempts too.
    _precedents: dict[tuple[str, str], list[_Precedent]] = field(default_factory=dict)

    def recall(self, topic: str, attempt: str, sample: Sample, reads: tuple[str, ...]) -> Stored[Judgment] | None:
        if not (self._reviews or self._precedents or self._results):
            return None
        own = self._reviews.get((topic, attempt))
        precedents = self._precedents.get((topic, sample.case.id), ())
        # The baseline may hold in the clear what is now masked.
        real = Sample(sample.case, sample.attempt.unmasked) if isinstance(sample.attempt, LiveAttempt) else sample
        rulings = [(own, sample)] if own else []
        # A person read the answer, even where the rule that they overruled does not.
        rulings += [(ruling, real) for ruling in precedents if ruling.sample.is_known_to_match(real, reads)]
        # After the same replies, the same masks hide the same text.
        rulings += [(ruling, sample) for ruling in precedents if _is_replay_of(sample.attempt, ruling.sample.attempt)]
        for ruling, asked in rulings:
            case = identity.with_files_of(asked.case, ruling.sample.case)
            ruled = ruling.sample if case is ruling.sample.case else Sample(case, ruling.sample.attempt)
            if ruled.digest(reads) == asked.digest(reads):
                return ruling.judgment
        result = self._results.get((topic, attempt))
        return result if result and result.record.input == sample.digest(reads) else None

    def learn_calls(self, calls: Iterable[Stored[JudgeCall]], made_under: Definitions) -> None:
        """What is learnt later wins, unless it is a failure. `made_under` places a call that has no addresses."""
        for call in calls:
            model = call.record.model
            went_to = call.record.addresses or identity.addresses_tried(made_under, model)
            goes_to = identity.addresses_tried(self.definitions, model)
            if not all(map(identity.same_server, went_to, goes_to)):
                continue
            key = call.record.request, call.record.round
            if not call.record.error or key not in self.calls:
                self.calls[key] = call

    def learn_bound_calls(self, evaluation: Evaluation) -> None:
        run = evaluation.run.id
        bound = evaluation.revision.calls if evaluation.revision else []
        calls = {digest: evaluation.records.get(JudgeCall, digest, run) for digest in bound}
        self.learn_calls((Stored(digest, run, call) for digest, call in calls.items()), evaluation.definitions)
        definitions = evaluation.definitions
        for case in evaluation.cases.values() if calls else ():
            for attempt in case.attempts if prompt_may_differ(definitions.cases[case.id]) else ():
                for topic, digest in evaluation.bound(attempt, case.id):
                    if rounds := (judgment := evaluation.judgment(digest)).rounds:
                        question = identity.question_key(definitions, topic)
                        self.asked_as[question, judgment.input] = calls[rounds[0].call].request

    def _key(self, topic: Topic) -> str:
        """Today's key of the same criterion, whose modules may have been stored otherwise."""
        if isinstance(topic, Criterion) and topic.code:
            today = (c for c in self.definitions.criteria.values() if c.code and identity.same_topic(c, topic))
            topic = next(today, topic)
        return identity.topic_key(topic)

    def learn_reviews(self, evaluation: Evaluation, outdated: Container[str], *, inherited: bool) -> None:
        """Keeps each review on its attempt. Without `inherited`, only those that were made on it.

        `outdated` are the functions whose files have changed since, so that they are other rules now.
        """
        for attempt, topic, judgment in _reviews(evaluation, outdated):
            is_wanted = inherited or (judgment.review and judgment.review.attempt == attempt)
            if is_wanted and not self._has_other_gold(evaluation, attempt, topic):
                self._reviews[self._key(topic), attempt] = _ruling(evaluation, attempt, topic)

    def learn_precedents(self, baseline: Evaluation, outdated: Container[str], *, checks_only: bool) -> None:
        """A person's verdict goes to the same answer and input, unless the baseline also decided those another way."""
        reviews = _reviews(baseline, outdated)
        reviews = [r for r in reviews if not checks_only or (isinstance(r[1], Criterion) and r[1].check)]
        verdicts = defaultdict(set)
        for case in {baseline.attempt(attempt).case for attempt, _, _ in reviews}:
            for attempt in baseline.cases[case].attempts:
                answer = baseline.attempt(attempt).answer
                for topic, digest in baseline.bound(attempt):
                    judgment = baseline.judgment(digest)
                    verdicts[identity.topic_key(topic), judgment.input, answer].add(_decision(judgment))
        for attempt, topic, judgment in reviews:
            key = identity.topic_key(topic)
            if len(verdicts[key, judgment.input, baseline.attempt(attempt).answer]) == 1 and not self._has_other_gold(
                baseline, attempt, topic
            ):
                ruling = _ruling(baseline, attempt, topic)
                self._precedents.setdefault((self._key(topic), ruling.sample.case.id), []).append(ruling)

    def _has_other_gold(self, evaluation: Evaluation, name: str, topic: Topic) -> bool:
        """Whether it has changed behind a mask, which the stored cases do not show."""
        attempt = evaluation.attempt(name)
        parts = masked_parts(evaluation.definitions.cases[attempt.case], topic)
        return bool(self.gold and self.gold.differs(attempt.run, attempt.case, parts))

    def learn_results(self, evaluation: Evaluation, outdated: Container[str]) -> None:
        definitions = evaluation.definitions
        topics: list[Topic] = [*definitions.criteria.values(), *definitions.suite.scorecard.custom]
        for case in evaluation.cases.values() if any(map(definitions.runs_user_code, topics)) else ():
            for attempt in case.attempts:
                for topic, digest in evaluation.bound(attempt, case.id):
                    is_current = definitions.runs_user_code(topic) and identity.function_of(topic) not in outdated
                    if is_current and (made := evaluation.judgment(digest)).verdict != "pending":
                        self._results[self._key(topic), attempt] = Stored(digest, evaluation.run.id, made)


def _is_replay_of(attempt: Attempt, other: Attempt) -> bool:
    has_same_replies = (attempt.slot, attempt.drawn_in) == (other.slot, other.drawn_in)
    return attempt.is_replayed_whole and has_same_replies and attempt.answer == other.answer


def _reviews(evaluation: Evaluation, outdated: Container[str]) -> list[tuple[str, Topic, Judgment]]:
    return [review for review in evaluation.reviews() if identity.function_of(review[1]) not in outdated]


def _ruling(evaluation: Evaluation, name: str, topic: Topic) -> _Precedent:
    attempt = evaluation.attempt(name)
    digest = evaluation.metric_bindings(name)[topic] if isinstance(topic, str) else evaluation.bindings(name)[topic.id]
    judgment = Stored(digest, evaluation.run.id, evaluation.judgment(digest))
    return _Precedent(Sample(evaluation.definitions.cases[attempt.case], attempt).about(topic), judgment)


def _decision(judgment: Judgment) -> object:
    return judgment.score if judgment.verdict == "scored" else judgment.verdict
