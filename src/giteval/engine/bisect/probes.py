"""Each probe of a commit is a small run. One that the store holds is read, and not paid for again."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import count

from giteval.analysis.across_runs.bisection import ProbeCounts, SearchStoppedError, UntestableError, attempts_per_case
from giteval.analysis.budgets import Budget
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.statistics import spend
from giteval.engine.bisect.agent import plan_at
from giteval.engine.bisect.history import CodeHistory
from giteval.engine.bisect.worker import Redirection
from giteval.engine.outcome import commit_notices
from giteval.engine.revision.draft import holding
from giteval.engine.run.recordings import has_met_another_model
from giteval.engine.run.resuming import go_on
from giteval.engine.run.running import RunOrigin, start
from giteval.records.encoding.formats import hash_record
from giteval.records.judgments import Spend
from giteval.records.replay.marks import ReplaySource
from giteval.records.runs import Code
from giteval.store import catalog
from giteval.store.store import Store
from giteval.store.write.commits import commit as commit_records
from giteval.store.write.journal import Journal
from giteval.suites.loader import LoadedSuite

# More commits in a row than this without an answer are an outage, and no fault of theirs.
_MAX_UNANSWERED = 2


def _one_probe(suite: LoadedSuite, names: Collection[str]) -> LoadedSuite:
    """The suite with only these cases, and as many attempts as one probe makes."""
    whole = suite.definitions
    size = dict.fromkeys(("attempts", "passes"), attempts_per_case(len(names)))
    cases = {name: case.model_copy(update=size) for name, case in whole.cases.items() if name in names}
    record = whole.suite.model_copy(update={"cases": [hash_record(case) for case in cases.values()]})
    return replace(
        suite,
        definitions=replace(whole, hash=hash_record(record), suite=record, cases=cases),
        written={name: suite.written[name].model_copy(update=size) for name in cases},
    )


class Prober:
    def __init__(
        self,
        store: Store,
        suite: LoadedSuite,
        cases: Collection[str],
        history: CodeHistory,
        replay: ReplaySource | None,
        *,
        fresh: bool,
    ) -> None:
        self._store = store
        self._suite = _one_probe(suite, cases)
        self._history = history
        self._stored: dict[str, list[str]] = {}
        probes = catalog.newest_first(store, suite.definitions.suite.name, bisecting=True)
        self._replay = replay
        # By commit, where in the recordings its probes begin. No two may count the same replies.
        self._offsets: dict[str, set[int]] = defaultdict(set)
        for run in () if fresh else catalog.unpruned(store, probes):
            if run.suite == self._suite.definitions.hash and run.code and (commit := run.code.commit):
                if run.replay is None:
                    self._stored.setdefault(commit, []).append(run.id)
                elif replay and run.replay.run == replay.run and run.replay.offset not in self._offsets[commit]:
                    self._stored.setdefault(commit, []).append(run.id)
                    self._offsets[commit].add(run.replay.offset)
        self._unanswered = 0
        self._used: list[Evaluation] = []
        self.evidence: dict[str, list[Evaluation]] = {}
        self.calls = 0
        self.reused_calls = 0

    def probe(self, commit: str) -> ProbeCounts:
        try:
            evaluation = self._next_run(commit)
        except KeyboardInterrupt:
            raise SearchStoppedError("It was interrupted.") from None
        # Which attempts are undecided may depend on what they said, so the others are no fair sample either.
        if evaluation.incomplete_cases:
            errors = (judged.attempt.error for judged in evaluation if not judged.attempt.valid)
            reason = f"its attempts got no answer: {next(filter(None, errors), 'the run stopped early')}"
            self._unanswered += 1
            if self._unanswered > _MAX_UNANSWERED:
                raise SearchStoppedError(f"At {commit[:7]} too, {reason.rstrip('.')}.")
            raise UntestableError(reason)
        if evaluation.pending_cases:
            raise SearchStoppedError(f"Judgments are pending: `giteval show {evaluation.short}` says why.")
        self._unanswered = 0
        self.evidence.setdefault(commit, []).append(evaluation)
        return sum(seen_by_case([evaluation]).values(), ProbeCounts())

    def _next_run(self, commit: str) -> Evaluation:
        store = self._store
        waiting = self._stored.get(commit)
        stored = catalog.open_run(store, waiting.pop(0), any_head=True) if waiting else None
        if stored and stored.revision and not (stored.incomplete_cases or stored.pending_cases):
            self._used.append(stored)
            self.reused_calls += stored.spend.calls
            return stored
        self._check_budget()
        with self._history.checked_out(commit) as tree:
            plan = plan_at(self._suite, commit, Redirection(self._history.top, tree))
            paid = 0
            if stored and (stored.seal is None or stored.seal.complete):
                with holding(store, stored.run.id) as journal:
                    stored = catalog.open_run(store, stored.run.id)
                    paid = len(stored.stored_attempts())
                    outcome = go_on(store, journal, stored, plan, replace_unknown=True)
            else:
                origin = RunOrigin(bisected=Code(commit=commit, dirty=False), replay=self._next_recordings(commit))
                outcome = start(store, plan, origin)
        if has_met_another_model(store, plan, outcome.evaluation):
            self._replay = None
        self._used.append(outcome.evaluation)
        self.reused_calls += paid
        self.calls += outcome.evaluation.spend.calls - paid
        if outcome.interrupted:
            raise KeyboardInterrupt
        return outcome.evaluation

    def _next_recordings(self, commit: str) -> ReplaySource | None:
        if self._replay is None:
            return None
        offsets = count(0, attempts_per_case(len(self._suite.definitions.cases)))
        offset = next(offset for offset in offsets if offset not in self._offsets[commit])
        self._offsets[commit].add(offset)
        return self._replay.model_copy(update={"offset": offset})

    @property
    def spend(self) -> Spend:
        return spend(judged.attempt for evaluation in self._used for judged in evaluation)

    def _check_budget(self) -> None:
        """The suite's budgets hold for the whole search."""
        budget = Budget(self._suite.policy)
        for judged in (judged for evaluation in self._used for judged in evaluation):
            budget.add(judged.attempt.budgeted_cost, judged.attempt.paid_tokens)
        if budget.spent:
            raise SearchStoppedError(f"The search stopped, since {budget.spent}. Raise it.")

    def commit(self) -> list[str]:
        """One commit for all the probes. Returns notices."""
        store = self._store
        runs = [evaluation.run for evaluation in self._used]
        if not runs:
            return []
        message = f"Bisect {self._suite.definitions.suite.name}: attempts at older commits"
        made = commit_records(store, message, runs)
        for run in () if made.problem else runs:
            with Journal(store, run.id).held() as journal:
                journal.discard()
        return commit_notices(store, made)


def seen_by_case(evaluations: list[Evaluation]) -> dict[str, ProbeCounts]:
    seen: dict[str, ProbeCounts] = {}
    for case in (case for evaluation in evaluations for case in evaluation.cases.values()):
        seen[case.id] = seen.get(case.id, ProbeCounts()) + ProbeCounts(case.passes, case.valid, case.errors)
    return seen
