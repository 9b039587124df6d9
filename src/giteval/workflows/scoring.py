"""Judges a draft revision, with all that the store already knows."""

import threading
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from giteval.analysis.calibration import standing
from giteval.analysis.evaluation import Evaluation, by_case
from giteval.analysis.scene import judge_changes
from giteval.judging.client import JudgeClient
from giteval.judging.memory import Memory
from giteval.judging.metrics.embedding import Embedder
from giteval.judging.panel import Panel
from giteval.judging.planning import Planner
from giteval.judging.scoring import Scorer
from giteval.records.calibrations import Calibration
from giteval.records.definitions import Definitions
from giteval.records.judgments import JudgeCall
from giteval.runtime.secrets import Masker
from giteval.runtime.usercode import forget_changed_code
from giteval.store import catalog
from giteval.store.store import Store
from giteval.workflows.revising import Draft, masker_for, suite_path


@dataclass(frozen=True)
class Scoring:
    # Where users' functions are found.
    base: Path
    masker: Masker
    fresh: bool = False
    # False when the suite was read anew, so that what its functions import may have changed.
    same_rules: bool = True
    distrust_fallback: bool = False
    # The judge is asked only about these.
    cases: Container[str] | None = None


def frozen_scoring(store: Store, evaluation: Evaluation) -> Scoring:
    """For the rules that a run already has."""
    forget_changed_code()
    return Scoring(suite_path(store, evaluation).parent, masker_for(evaluation.definitions))


class Judging:
    """Fills in a draft's bindings. It can begin, through `scorer`, while the attempts are still coming in."""

    def __init__(self, draft: Draft, how: Scoring) -> None:
        self._draft, self._how, self._memory = draft, how, _recall(draft, how)
        definitions, run = draft.definitions, draft.parent.run.id
        embedding = definitions.suite.scorecard.embedding
        self._embedder = Embedder(embedding, self._memory.calls, self._keep, how.masker) if embedding else None
        collection = draft.parent.collection if definitions.suite.scorecard.metrics else None
        titles = {name: document.title or "" for name, document in collection.documents.items()} if collection else {}
        planner = Planner(definitions, how.base, how.masker, titles, self._embedder)
        self.scorer = Scorer(definitions, planner, self._memory, lambda record: draft.store.put(record, run))

    def _keep(self, call: JudgeCall, is_new: bool) -> str:
        return self._draft.store.put(call, self._draft.parent.run.id, durable=is_new)

    def finish(self, stop: threading.Event) -> None:
        """Once `stop` is set, what still needs the judge stays pending."""
        draft, how, memory = self._draft, self._how, self._memory
        definitions, grouped, panel = draft.definitions, by_case(draft.attempts), None
        for name in draft.cases:
            self.scorer.score_case(definitions.cases[name], grouped.get(name, {}))
        if judge := definitions.judge:
            client = JudgeClient(judge, how.masker, draft.parent.revision_hash)
            panel = Panel(judge, client, memory.calls, self._keep, stop, memory.spent)
        distrusted = _distrusted(draft.store, definitions) if how.distrust_fallback else {}
        draft.bindings = self.scorer.finish(panel, how.cases or set(draft.cases), distrusted)
        draft.calls = [*(panel.made if panel else ()), *(self._embedder.made if self._embedder else ())]


def _recall(draft: Draft, how: Scoring) -> Memory:
    """What is learnt later wins: the baseline, then the run's own past, then what a crash left."""
    store, parent, memory = draft.store, draft.parent, Memory()
    source = parent.run.resume_of or parent.run.reuse_of
    previous = catalog.open_run(store, source, any_head=True) if source and not parent.revision else parent
    own_calls = sorted(store.all(JudgeCall, parent.run.id).values(), key=lambda call: call.asked_at)
    memory.learn_calls(own_calls)
    if not how.fresh and (baseline := catalog.sole_baseline(store, parent.run.scope)):
        memory.learn_bound_calls(baseline)
        if baseline.revision and baseline.revision.reviews:
            new_judge = judge_changes(baseline.definitions, draft.definitions, draft.cases)
            memory.learn_precedents(baseline, checks_only=bool(new_judge))
    memory.learn_bound_calls(previous)
    if how.same_rules and not how.fresh and previous.revision:
        memory.learn_results(previous)
    memory.learn_reviews(previous, inherited=not how.fresh)
    left_by_crash = [call for call in own_calls if call.after == parent.revision_hash and not call.error]
    memory.learn_calls(left_by_crash)
    if how.fresh:
        memory.spent = memory.calls.keys() - {(call.request, call.round) for call in left_by_crash}
    return memory


def _distrusted(store: Store, definitions: Definitions) -> dict[str, set[str]]:
    """Where a fallback with no calibration of its own answered, the first model is asked again."""
    judge = definitions.judge
    if judge is None or judge.fallback is None:
        return {}
    calibrations, name = store.all(Calibration), judge.fallback.name
    return {
        digest: {name}
        for digest, criterion in definitions.criteria.items()
        if definitions.prompt_of(criterion)
        and standing(calibrations, definitions, criterion, name).state != "calibrated"
    }
