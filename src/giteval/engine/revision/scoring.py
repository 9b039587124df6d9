"""Judges a draft revision, with all that the store already knows."""

import threading
from collections import deque
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from giteval.analysis.budgets import Budget
from giteval.analysis.evaluation import Evaluation, by_case
from giteval.analysis.gate.scene import case_changes, judge_changes
from giteval.analysis.human.calibration import Calibrations, standing
from giteval.engine.maskers import masker_for
from giteval.engine.progress_line import announce
from giteval.engine.revision.draft import Draft
from giteval.engine.revision.inheriting import Sources
from giteval.engine.suite_files import suite_path
from giteval.judging.backends.base import Backend
from giteval.judging.backends.embedding import EmbeddingBackend, NearestPhrases
from giteval.judging.backends.llm import LlmBackend
from giteval.judging.backends.local import AnswerToAssess, LocalBackend
from giteval.judging.engine import GradingEngine, GradingLimits
from giteval.judging.grader import Request
from giteval.judging.llm.questions import Question
from giteval.judging.masked.originals import Originals
from giteval.judging.masked.unmasking import Unmasker
from giteval.judging.masked.written import WrittenGold
from giteval.judging.memory import Memory, RoundKey
from giteval.judging.registry import Graders, asks_llm, versions_used
from giteval.judging.scheduler import CallScheduler
from giteval.records import identity
from giteval.records.base import R, Record
from giteval.records.definitions import Definitions
from giteval.records.encoding.gaps import rules_of_calls
from giteval.records.identity import Topic
from giteval.records.judgments import JudgeCall
from giteval.records.runs import Attempt
from giteval.records.source import Stored
from giteval.runtime.llm.callers import Caller, caller_beside_agent
from giteval.runtime.masking.secrets import Masker
from giteval.runtime.progress import current_meter
from giteval.runtime.usercode.loading import forget_changed_code
from giteval.store import catalog
from giteval.store.store import Store
from giteval.suites.env_file import load_env_file_of
from giteval.suites.loader import LoadedSuite
from giteval.wording import preview

_AFTER_A_FAULT = (
    "The agent goes on, and its answers are kept. Check the judge's key, model and address; "
    "`giteval judge RUN --suite SUITE` then judges what is pending."
)


@dataclass(frozen=True)
class ScoringOptions:
    # The suite's file, beside which users' functions are found.
    path: Path
    masker: Masker
    fresh: bool = False
    # False when the suite was read anew, so that what its functions import may have changed.
    same_rules: bool = True
    distrust_fallback: bool = False
    # The judge is asked only about these.
    cases: Container[str] | None = None
    # The suite as it is written, secrets included, where its file was read.
    suite: LoadedSuite | None = None
    # An agent is about to run, whose latency the judge must not add to.
    beside_agent: bool = False

    @property
    def base(self) -> Path:
        return self.path.parent


@dataclass(frozen=True)
class SharedJudging:
    """What the runs of one command have in common: the judge's budget, and its replies so far."""

    budget: Budget
    calls: dict[RoundKey, Stored[JudgeCall]] = field(default_factory=dict)


@dataclass(frozen=True)
class StoreKeeper:
    """With no run, it keeps a calibration's calls."""

    store: Store
    run: str | None

    def add(self, record: Record, *, durable: bool = False) -> str:
        return self.store.put(record, self.run, durable=durable)

    def adopt(self, stored: Stored[R]) -> None:
        self.store.adopt(stored, self.run)

    def secure(self, call: JudgeCall) -> None:
        self.store.put_ahead(call, self.run)


def frozen_options(store: Store, evaluation: Evaluation) -> ScoringOptions:
    """For the rules that a run already has."""
    forget_changed_code()
    path = suite_path(store, evaluation)
    load_env_file_of(path)
    # Of the graders, only a judge has much to say that was not masked before.
    return ScoringOptions(path, masker_for(evaluation, for_storing=evaluation.definitions.judge is not None))


def backends_for(
    definitions: Definitions, options: ScoringOptions, revision: str | None, caller: Caller | None = None
) -> Mapping[type[Request], Backend]:
    masker = options.masker
    backends: dict[type[Request], Backend] = {}
    if definitions.judge:
        backends[Question] = LlmBackend(
            definitions.judge, masker, revision, definitions.attachment, definitions.suite.prices, caller
        )
    if embedding := definitions.suite.scorecard.embedding:
        backends[NearestPhrases] = EmbeddingBackend(embedding, masker, definitions.suite.prices, caller)
    if local := definitions.suite.scorecard.local_judge:
        stored = options.base / local.folder if local.folder else None
        folder = options.suite.local_folder if options.suite else stored
        backends[AnswerToAssess] = LocalBackend(local, folder, masker, revision)
    return backends


class DraftScorer:
    """Fills in a draft's bindings. Once `stop` is set, what still needs the judge stays pending."""

    def __init__(
        self, draft: Draft, options: ScoringOptions, stop: threading.Event, shared: SharedJudging | None = None
    ) -> None:
        """Drafts that are `shared` are judged one after another, so that the judge's `concurrency` holds."""
        definitions = draft.definitions
        caller = caller_beside_agent() if options.beside_agent and _may_call_model(draft) else None
        gold = WrittenGold(definitions, options.suite.written if options.suite else {})
        if draft.action in ("run", "resume"):
            gold.note_for(draft.parent.run.id)
        previous = _previous(draft)
        self._sources = Sources(
            draft,
            previous,
            options.path,
            is_suite_read=bool(options.suite),
            same_rules=options.same_rules and not options.fresh,
        )
        memory = _recall(draft, options, self._sources, gold)
        keeper = StoreKeeper(draft.store, draft.parent.run.id)
        titles = draft.parent.titles if definitions.suite.scorecard.metrics else {}
        graders = self._graders = Graders(definitions, options.base, options.masker, titles)
        limits = GradingLimits(
            options.cases, _distrusted(draft.store, definitions) if options.distrust_fallback else {}
        )
        self._draft = draft
        current_meter().failing_answers[:] = [
            *(current_meter().failing_answers if shared else ()),
            draft.bindings.failing,
        ]
        backends = backends_for(definitions, options, draft.parent.revision_hash, caller)
        self._judge = backends.get(Question) if caller else None
        self._announced: set[str] = set()
        # What an earlier process or run answered.
        self._inherited = deque(draft.attempts.items() if self._judge else ())
        self._works_early = shared is None
        self.options, self.stop = options, stop
        self.shared = shared = shared or SharedJudging(Budget(definitions.judge))
        self._scheduler = CallScheduler(backends, memory, keeper, stop, shared.budget, shared.calls)
        unmasker = Unmasker(definitions, graders, options.masker, gold, Originals(previous, draft.parent))
        self._engine = GradingEngine(
            definitions, graders, memory, self._scheduler, keeper, draft.bindings, limits, unmasker
        )

    def take_early(self, name: str, attempt: Attempt) -> None:
        self._early(lambda: self._engine.take(name, attempt, early=True))

    def use_gap(self) -> bool:
        """For when no new attempt waits. It says whether it has more to do at once."""
        if not isinstance(self._judge, LlmBackend):
            return False
        for fault in self._judge.setup_faults:
            if fault not in self._announced:
                self._announced.add(fault)
                announce(f"The judge's set-up is at fault. {preview(fault, 500)}\n{_AFTER_A_FAULT}")
        if self._inherited:
            self.take_early(*self._inherited.popleft())
        else:
            self._early(self._engine.take_replies)
        return bool(self._inherited)

    def _early(self, work: Callable[[], None]) -> None:
        """An error here must not cost the agent's calls in flight. `finish` does the same work, and raises it."""
        if self._works_early:
            self._scheduler.make_way_for_agent()
            try:
                work()
            except Exception:
                self._works_early = False
                self._engine.forget_unfinished()

    def close(self) -> None:
        self._scheduler.cancel()

    def finish(self) -> None:
        draft = self._draft
        self._inherited.clear()
        self._scheduler.catch_up()
        attempts_by_case = by_case(draft.attempts)
        try:
            for case in draft.cases:
                for name, attempt in attempts_by_case.get(case, {}).items():
                    self._engine.take(name, attempt)
                self._engine.close_case(case)
            self._engine.finish()
        finally:
            self.close()
        draft.calls = self._scheduler.made
        draft.versions = versions_used(draft.definitions)
        draft.reads = self._sources.reads_after(self._graders.in_use)


def _may_call_model(draft: Draft) -> bool:
    definitions = draft.definitions
    card = definitions.suite.scorecard
    embeds = bool(card.embedding) and "context_recall" in card.metrics
    criteria = {digest for case in draft.cases for digest in definitions.cases[case].criteria}
    topics: list[Topic] = [*card.metrics, *(definitions.criteria[digest] for digest in criteria)]
    return embeds or any(asks_llm(definitions, topic) for topic in topics)


def _previous(draft: Draft) -> Evaluation:
    """The result that the draft's attempts were last judged in."""
    parent = draft.parent
    source = parent.run.resume_of or parent.run.reuse_of
    return catalog.open_run(draft.store, source, any_head=True) if source and not parent.revision else parent


def _recall(draft: Draft, options: ScoringOptions, sources: Sources, gold: WrittenGold) -> Memory:
    """What is learnt later wins: the baseline, the run that is replayed, the run's own past, then what a crash left."""
    store = draft.store
    parent, previous = draft.parent, sources.previous
    memory = Memory(draft.definitions, gold)
    own_calls = [Stored(name, parent.run.id, call) for name, call in store.all(JudgeCall, parent.run.id).items()]
    own_calls.sort(key=lambda call: call.record.asked_at)
    made_under = rules_of_calls(store, parent.run.id, own_calls)
    for call in own_calls:
        memory.learn_calls([call], made_under.get(call.hash, parent.definitions))
    if not options.fresh and (baseline := sources.baseline):
        memory.learn_bound_calls(baseline)
        if baseline.revision and baseline.revision.reviews:
            new_judge = judge_changes(baseline.definitions, draft.definitions, draft.cases)
            renamed = case_changes(baseline.definitions, baseline.cases, draft.definitions, draft.cases).renamed
            precedents = baseline.relabelled(renamed)
            memory.learn_precedents(precedents, sources.other_rules(baseline), checks_only=bool(new_judge))
    if not options.fresh and (replayed := catalog.open_replayed(store, parent.run.replay)):
        memory.learn_bound_calls(replayed)
    memory.learn_bound_calls(previous)
    if previous is not parent and not previous.revision:
        # A crash came before any revision could bind them.
        paid = store.all(JudgeCall, previous.run.id).items()
        memory.learn_calls((Stored(name, previous.run.id, call) for name, call in paid), previous.definitions)
    if sources.keeps_results:
        memory.learn_results(previous, sources.outdated_results)
    memory.learn_reviews(previous, sources.other_rules(previous), inherited=not options.fresh)
    left_by_crash = [c for c in own_calls if c.record.after == parent.revision_hash and not c.record.error]
    memory.learn_calls(left_by_crash, parent.definitions)
    if options.fresh:
        memory.spent = memory.calls.keys() - {(call.record.request, call.record.round) for call in left_by_crash}
    return memory


def _distrusted(store: Store, definitions: Definitions) -> dict[str, set[str]]:
    """Where a fallback with no calibration of its own answered, the first model is asked again."""
    judge = definitions.judge
    if judge is None or judge.fallback is None:
        return {}
    calibrations = Calibrations(store)
    name, _ = identity.named_models(judge)[-1]
    return {
        digest: {name}
        for digest, criterion in definitions.criteria.items()
        if definitions.prompt_of(criterion)
        and standing(calibrations, definitions, criterion, name).state != "calibrated"
    }
