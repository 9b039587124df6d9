"""Which stored runs may stand in for a job's calls: those that a job made, from this code, in this environment."""

from dataclasses import dataclass, field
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

# A job on the base branch must also notice changes outside the repository, so it uses no older run.
_OLDEST_ON_BASE = timedelta(hours=12)


@dataclass
class Conditions:
    """What a stored run must have in common with this job, for one suite."""

    store: Store
    plan: Plan
    worktree: Worktree
    branch: BaseBranch | None
    variables: dict[str, str]
    ignore: list[str]
    # The checkout's baseline, with its hash.
    baseline: tuple[str, Baseline] | None
    _same_code: dict[str, bool] = field(default_factory=dict)
    _same_environment: dict[str, bool] = field(default_factory=dict)

    def is_same_tree(self, run: Evaluation) -> bool:
        """Whether the run could be this job's own, and need not be carried into another."""
        tree, pins = self.plan.tree, run.pins
        return bool(tree and pins and content_of(run) == tree.content and (pins.ignore or []) == sorted(self.ignore))

    def is_same_code(self, run: Evaluation) -> bool:
        if run.run.id not in self._same_code:
            plan = self.plan
            changes = harness_changes(self.worktree, run, plan.harness, tree=plan.tree, ignore=self.ignore)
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
        if self.plan.adapter.observable is Observable.NOTHING:
            # A service can go wrong with no change to this code, so it is nearly always called.
            is_accepted = self.baseline is not None and self.baseline[1].run == run.run.id
            if not (is_accepted and self.is_same_tree(run) and self._only_accepts):
                return False
        return self.is_same_code(run) and self.is_same_environment(run)

    def _is_recent(self, run: Evaluation) -> bool:
        if self.branch and not self.branch.is_current:
            return True
        began = [run.run.started_at, *(home.partition("-")[0] for home in run.run.carried)]
        return datetime.fromisoformat(now()) - min(map(datetime.fromisoformat, began)) <= _OLDEST_ON_BASE

    @cached_property
    def _only_accepts(self) -> bool:
        """Whether the newest commit of the change sets the baseline, and touches no code."""
        paths, branch, store = self.worktree.paths, self.branch, self.store
        if not (paths.has_git and self.baseline and (tip := paths.git.resolve("HEAD"))):
            return False
        parents = paths.git.run("rev-parse", f"{tip}^@").split()
        if branch and not branch.is_current and len(parents) == 2 and parents[0] == branch.commit:
            # The host has merged the change into its base.
            tip, parents = parents[1], paths.git.run("rev-parse", f"{parents[1]}^@").split()
        if len(parents) != 1 or paths.files_at(parents[0]) != paths.files_at(tip):
            return False
        record = store.root / store.path_of(Baseline, self.baseline[0])
        file = baseline_file.beside(self.plan.suite.path) if store.team else record
        changed = ("diff-tree", "-r", "--name-only", parents[0], tip, "--", f":(literal){paths.from_top(file)}")
        return file.is_relative_to(paths.top) and bool(paths.git.run(*changed))
