"""Which stored runs may stand in for a job's calls: those that a job made, from this code, in this environment."""

from datetime import datetime, timedelta
from functools import cached_property

from giteval.analysis.evaluation import Evaluation
from giteval.engine.ci.base_branch import BaseBranch
from giteval.engine.ci.stored_runs import content_of
from giteval.engine.code.staleness import harness_changes
from giteval.engine.code.worktree import Worktree
from giteval.engine.run.preflight import Plan
from giteval.execution.agents.base import Observable
from giteval.records.base import now
from giteval.records.judgments import Baseline
from giteval.store.store import Store
from giteval.store.team import baseline_file

# On the base branch a job is also there to see what has changed outside the repository.
_OLDEST_ON_BASE = timedelta(hours=12)


class Conditions:
    """Those of one job, for one suite. `baseline` is the checkout's, with its hash."""

    def __init__(
        self,
        store: Store,
        plan: Plan,
        worktree: Worktree,
        branch: BaseBranch | None,
        variables: dict[str, str],
        ignore: list[str],
        baseline: tuple[str, Baseline] | None,
    ) -> None:
        self._store = store
        self._plan = plan
        self._worktree = worktree
        self._branch = branch
        self.variables = plan.suite.variables | variables
        self._ignore = ignore
        self._baseline = baseline
        self._same_code: dict[str, bool] = {}
        self._same_environment: dict[str, bool] = {}

    def is_same_tree(self, run: Evaluation) -> bool:
        """Whether the run could be this job's own, and need not be carried into another."""
        tree, pins = self._plan.tree, run.pins
        return bool(tree and pins and content_of(run) == tree.content and (pins.ignore or []) == sorted(self._ignore))

    def is_same_code(self, run: Evaluation) -> bool:
        if run.run.id not in self._same_code:
            plan = self._plan
            changes = harness_changes(self._worktree, run, plan.harness, tree=plan.tree, ignore=self._ignore)
            self._same_code[run.run.id] = plan.tree is not None and not any(changes)
        return self._same_code[run.run.id]

    def is_same_environment(self, run: Evaluation) -> bool:
        job = run.run.job
        if job and run.run.id not in self._same_environment:
            self._same_environment[run.run.id] = job.environment.is_of(self.variables)
        return self._same_environment.get(run.run.id, False)

    def allow(self, run: Evaluation) -> bool:
        if not (run.run.job and self._is_recent(run)):
            return False
        if self._plan.adapter.observable is Observable.NOTHING:
            # A service can go wrong with no change here.
            is_accepted = self._baseline is not None and self._baseline[1].run == run.run.id
            if not (is_accepted and self.is_same_tree(run) and self._only_accepts):
                return False
        return self.is_same_code(run) and self.is_same_environment(run)

    def _is_recent(self, run: Evaluation) -> bool:
        if self._branch and not self._branch.is_current:
            return True
        began = [run.run.started_at, *(home.partition("-")[0] for home in run.run.carried)]
        return datetime.fromisoformat(now()) - min(map(datetime.fromisoformat, began)) <= _OLDEST_ON_BASE

    @cached_property
    def _only_accepts(self) -> bool:
        """Whether the newest commit of the change sets the baseline, and touches no code."""
        paths, branch, store = self._worktree.paths, self._branch, self._store
        if not (paths.has_git and self._baseline and (tip := paths.git.resolve("HEAD"))):
            return False
        parents = paths.git.run("rev-parse", f"{tip}^@").split()
        if branch and not branch.is_current and len(parents) == 2 and parents[0] == branch.commit:
            # The host has merged the change into its base.
            tip, parents = parents[1], paths.git.run("rev-parse", f"{parents[1]}^@").split()
        if len(parents) != 1 or paths.files_at(parents[0]) != paths.files_at(tip):
            return False
        record = store.root / store.path_of(Baseline, self._baseline[0])
        file = baseline_file.beside(self._plan.suite.path) if store.team else record
        changed = ("diff-tree", "-r", "--name-only", parents[0], tip, "--", f":(literal){paths.from_top(file)}")
        return file.is_relative_to(paths.top) and bool(paths.git.run(*changed))
