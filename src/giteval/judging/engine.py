"""Grades attempts as they arrive. It shares judgments between equal answers, reuses earlier ones, and awaits judges."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from giteval.analysis.bindings import Bindings
from giteval.analysis.sample import Sample
from giteval.judging.grader import FixedGrader, Grader, Request
from giteval.judging.llm.questions import Question
from giteval.judging.masked.originals import Original
from giteval.judging.masked.unmasking import Grading, Unmasker
from giteval.judging.masked.written import masked_parts
from giteval.judging.memory import Memory
from giteval.judging.metrics.grader import RULES
from giteval.judging.metrics.outlook import judged_attempts
from giteval.judging.outcomes import NotApplicable, Pending, to_judgment
from giteval.judging.registry import Graders, asks_llm, is_built_in_check
from giteval.judging.scheduler import CallScheduler, Keeper
from giteval.records import identity
from giteval.records.definitions import Case, Criterion, Definitions
from giteval.records.encoding.codec import digest as digest_of
from giteval.records.identity import Topic
from giteval.records.judgments import Judgment, MaskedView
from giteval.records.runs import Attempt

_NOT_COVERED = FixedGrader("metrics/1", (), NotApplicable("it is past `metric_attempts`"))


@dataclass(frozen=True)
class GradingLimits:
    # The cases about which the judge may be asked, or None for all.
    cases: Container[str] | None = None
    # By criterion, the fallback models whose answers are to be replaced.
    distrusted: Mapping[str, set[str]] = field(default_factory=dict)
    # The built-in checks and metrics to apply, or None for every grader.
    rules: Container[str] | None = None


@dataclass(frozen=True)
class _Target:
    """A criterion or an observed metric, as it applies to one case."""

    topic: Topic
    # The criterion's hash, or None for a metric.
    criterion: str | None
    key: str
    grader: Grader
    # The attempts that it covers, from the first.
    slots: int
    is_quick: bool
    # Its questions may be put while the agent runs.
    asks_early: bool

    @property
    def name(self) -> str:
        return self.topic if isinstance(self.topic, str) else self.topic.id


@dataclass
class _Work:
    """One judgment, and the attempts that share it."""

    target: _Target
    grader: Grader
    sample: Sample
    digest: str
    view: MaskedView | None = None
    requests: Sequence[Request] = ()
    attempts: list[str] = field(default_factory=list)
    made: tuple[str, Judgment] | None = None


class GradingEngine:
    """Fills in `bindings`. A judgment that they already hold is not made again."""

    def __init__(
        self,
        definitions: Definitions,
        graders: Graders,
        memory: Memory,
        scheduler: CallScheduler,
        keeper: Keeper,
        bindings: Bindings,
        limits: GradingLimits,
        unmasker: Unmasker,
    ) -> None:
        self._definitions = definitions
        self._graders = graders
        self._memory = memory
        self._scheduler = scheduler
        self._keeper = keeper
        self._bindings = bindings
        self._limits = limits
        self._unmasker = unmasker
        self._keys = {digest: identity.topic_key(criterion) for digest, criterion in definitions.criteria.items()}
        # By case, until it is closed.
        self._targets: dict[str, list[_Target]] = {}
        self._shared: dict[str, dict[tuple[str, str], _Work]] = {}
        # By the key of a request that is under way.
        self._waiting: dict[str, list[_Work]] = {}
        self._is_early = False

    def take(self, name: str, attempt: Attempt, *, early: bool = False) -> None:
        """With `early`, the agent is still running, so this only applies built-in checks and starts LLM calls."""
        self._is_early = early
        if attempt.outcome != "answered":
            return
        sample = Sample(self._definitions.cases[attempt.case], attempt)
        for target in self._targets_of(sample.case):
            bound = self._bindings.criteria if target.criterion else self._bindings.metrics
            if (target.is_quick or target.asks_early or not early) and target.name not in bound.get(name, ()):
                self._grade(name, sample.about(target.topic), target)
        self.take_replies()

    def take_replies(self) -> None:
        self._resume(self._scheduler.collect())

    def forget_unfinished(self) -> None:
        """Call this after an error, so that a retried attempt is graded in full. Its calls are not repeated."""
        self._shared.clear()

    def close_case(self, case: str) -> None:
        """Frees what was held for further attempts at it."""
        self._targets.pop(case, None)
        self._shared.pop(case, None)

    def finish(self) -> None:
        """Waits for the judge. What is still unanswered when it is told to stop stays pending."""
        self._scheduler.drain(self._resume)
        self._resume(list(self._waiting))

    def _applies(self, topic: Topic) -> bool:
        return self._limits.rules is None or identity.built_in_rule(topic) in self._limits.rules

    def _asks_early(self, topic: Topic) -> bool:
        # Finding the phrases to embed is as slow as the rule itself.
        embeds = identity.metric_of(topic) == "context_recall" and self._definitions.suite.scorecard.embedding
        return asks_llm(self._definitions, topic) and not embeds

    def _targets_of(self, case: Case) -> list[_Target]:
        if case.id not in self._targets:
            self._targets[case.id] = list(self._build_targets(case))
        return self._targets[case.id]

    def _build_targets(self, case: Case) -> Iterator[_Target]:
        definitions = self._definitions
        for digest in case.criteria:
            if self._applies(criterion := definitions.criteria[digest]):
                grader = self._graders.for_criterion(criterion, case)
                is_quick, asks_early = is_built_in_check(criterion), self._asks_early(criterion)
                yield _Target(criterion, digest, self._keys[digest], grader, case.attempts, is_quick, asks_early)
        for name in filter(self._applies, definitions.suite.scorecard.metrics):
            slots = judged_attempts(definitions, name, case)
            yield _Target(name, None, name, self._graders.for_metric(name), slots, False, self._asks_early(name))

    def _grade(self, attempt: str, sample: Sample, target: _Target) -> None:
        grader = target.grader if sample.attempt.slot <= target.slots else _NOT_COVERED
        if earlier := self._memory.recall(target.key, attempt, sample, target.grader.reads):
            self._keeper.adopt(earlier)
            self._bindings.bind(attempt, target.name, earlier.hash, earlier.record)
            return
        if sample.attempt.answer is None and isinstance(target.topic, Criterion) and target.topic.turn:
            grader = FixedGrader(grader.fingerprint, grader.reads, Pending(f"turn {target.topic.turn} has no answer"))
        has_masks = sample.attempt.masked or masked_parts(sample.case, target.topic)
        if self._unmasker.is_erased(sample, target.topic) and grader is target.grader:
            self._grade_masked(attempt, target, self._unmasker.after_erasure(attempt, sample, target.topic, grader))
        elif has_masks and grader is target.grader:
            self._grade_masked(attempt, target, self._unmasker.plan(attempt, sample, target.topic, grader))
        else:
            self._share(attempt, _Work(target, grader, sample, sample.digest(grader.reads)))

    def _grade_masked(self, attempt: str, target: _Target, plan: Grading | Original) -> None:
        if isinstance(plan, Grading):
            self._share(attempt, _Work(target, plan.grader, plan.sample, plan.digest, plan.view))
            return
        for call in plan.calls:
            self._keeper.adopt(call)
        self._keeper.adopt(plan.judgment)
        self._bindings.bind(attempt, target.name, plan.judgment.hash, plan.judgment.record)

    def _share(self, attempt: str, wanted: _Work) -> None:
        target = wanted.target
        if self._is_early and identity.metric_of(target.topic) in RULES:
            # Its rule may be slow, and is worked out later, with the other rules of the attempt.
            self._ask(wanted)
            return
        # Checking again costs less than remembering, and gives the same record.
        shared = {} if target.is_quick else self._shared.setdefault(wanted.sample.case.id, {})
        if (work := shared.setdefault((target.key, wanted.digest), wanted)) is wanted:
            self._ask(work)
            self._advance(work)
        if work.made:
            self._bindings.bind(attempt, target.name, *work.made)
        else:
            work.attempts.append(attempt)

    def _ask(self, work: _Work) -> None:
        work.requests = [self._as_asked_before(request, work) for request in work.grader.requests(work.sample)]
        if work.view and work.view.lookalike:
            work.requests = [self._asked_apart(request, work.view.lookalike) for request in work.requests]
        cases = self._limits.cases
        for request in work.requests:
            if cases is None or work.sample.case.id in cases or not request.is_opinion:
                self._scheduler.fetch_missing_rounds(
                    request, self._limits.distrusted.get(work.target.criterion or "", ())
                )

    def _as_asked_before(self, request: Request, work: _Work) -> Request:
        if not (self._memory.asked_as and request.is_opinion) or self._scheduler.knows(request):
            return request
        if isinstance(request, Question) and (request.attachments or request.unseen):
            # An earlier release asked it without them.
            return request
        question = identity.question_key(self._definitions, work.target.topic)
        seen = work.sample.for_models.digest(work.grader.reads) if work.view else work.digest
        return replace(request, key=self._memory.asked_as.get((question, seen), request.key))

    def _asked_apart(self, request: Request, lookalike: int) -> Request:
        """Gives different secrets with equal masks separate calls, unless an earlier run already made the call."""
        apart = replace(request, key=digest_of([request.key, lookalike]))
        is_paid = (request.key, 1) in self._memory.calls and (request.key, 1) not in self._memory.spent
        return request if not request.is_opinion or (is_paid and not self._scheduler.knows(apart)) else apart

    def _resume(self, keys: list[str]) -> None:
        for key in keys:
            for work in self._waiting.pop(key, ()):
                self._advance(work)

    def _advance(self, work: _Work) -> None:
        for request in work.requests:
            if self._scheduler.is_waiting_for(request):
                self._waiting.setdefault(request.key, []).append(work)
                return
        target = work.target
        judgment = to_judgment(
            work.grader.grade(work.sample, [self._scheduler.reply(request) for request in work.requests]),
            criterion=target.criterion,
            metric=None if target.criterion else target.name,
            sample=work.digest,
            version=work.grader.fingerprint,
        )
        if work.view:
            judgment = judgment.model_copy(update={"view": work.view})
        work.made = self._keeper.add(judgment), judgment
        work.requests = ()
        for attempt in work.attempts:
            self._bindings.bind(attempt, target.name, *work.made)
