"""Gathers what the base branch has now: its cases, its baseline, and the newest run of its code."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate import overrules
from giteval.analysis.gate.base_gate import Base, BaseState
from giteval.analysis.gate.rule_files import functions_of
from giteval.analysis.lineage import leading_to
from giteval.engine.ci.base_branch import BaseBranch, deepen
from giteval.engine.ci.base_suite import suite_at
from giteval.engine.ci.stored_runs import StoredRuns, content_of, is_red, last_job_verdict
from giteval.engine.code.code_paths import AgentFiles, Files, differences
from giteval.engine.code.worktree import Worktree
from giteval.records.definitions import Definitions
from giteval.records.encoding.file_names import files_digest
from giteval.records.findings import BaselineBehind, BaseSuiteUnread, GateFinding
from giteval.records.judgments import Baseline
from giteval.records.pins import CodeTree
from giteval.store import catalog
from giteval.store.store import Store
from giteval.store.team import baseline_file
from giteval.suites.files.text import shown

_COMMITS_LOOKED_BACK = 20


@dataclass
class BaseFinder:
    store: Store
    worktree: Worktree
    tree: CodeTree
    branch: BaseBranch
    # The suite's path on the base, if the base has it.
    path: str | None
    runs: StoredRuns
    # The checkout's baseline, with its hash.
    baseline: tuple[str, Baseline] | None
    is_like_this_job: Callable[[Evaluation], bool]
    # By commit: why its suite could not be read whole.
    _faults: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._suite, self._paths = self.worktree.suite, self.worktree.paths
        self._files = self._paths.files(self.tree.commit, self.tree.edits) or {}
        self.content = self._content_at(self.branch.commit)
        self._is_own_code = self.tree.content == self.content

    def _content_at(self, commit: str) -> str:
        return files_digest(self._paths.files_at(commit))

    def base_for(self, own_run: str | None) -> Base:
        """`own_run` is the run that is being gated, and so cannot serve as the base's run."""
        branch = self.branch
        file = shown(baseline_file.beside(self._suite.path))
        obstacles: list[GateFinding] = [BaselineBehind(file=file)] if self._is_behind else []
        seen = self._seen_commit
        if self.path is None or not self.baseline or (seen and self._has_not_moved_since(seen)):
            return Base(BaseState(branch.name, branch.commit, self.content), obstacles=obstacles)
        now = self._state_at(branch.commit, own_run)
        if fault := self._faults.get(branch.commit):
            obstacles.append(BaseSuiteUnread(fault=fault))
        if not self._is_baseline_new:
            return Base(now, None, None, self._is_own_code, obstacles, self._has_merged_base)
        then = self._state_at(seen, own_run) if seen else None
        record = min(self._named_by_base & self._known.keys(), default=None)
        theirs = catalog.open_baseline(self.store, self._known[record]) if record else None
        return Base(now, then, theirs, self._is_own_code, obstacles, self._has_merged_base)

    def _has_not_moved_since(self, commit: str) -> bool:
        if commit == self.branch.commit:
            return True
        later = ("rev-list", "-1", "--full-history", f"{commit}..{self.branch.commit}", *self._paths.pathspecs)
        return self._content_at(commit) == self.content and self._paths.git.ask(*later) == ""

    def _has_merged_base(self) -> bool:
        return self._paths.git.is_ancestor(self.branch.commit, self.tree.commit or "HEAD")

    @cached_property
    def _named_by_base(self) -> set[str]:
        """The records that the base's baseline file names. A file with a conflict names two."""
        scope = self._suite.definitions.suite.name
        files = catalog.baseline_files(self.store, self.branch.commit) if self._is_in_team else []
        return {record for file in files if scope in file.scopes for record in file.records}

    @property
    def _is_in_team(self) -> bool:
        return self.store.team is not None and self.store.team.root.is_relative_to(self._paths.top)

    @cached_property
    def _known(self) -> dict[str, Baseline]:
        return catalog.baselines(self.store, self._suite.definitions.suite.name)

    @cached_property
    def _is_baseline_new(self) -> bool:
        """Whether the baseline was accepted for this change. Only a baseline file can show that."""
        return self._is_in_team and self.baseline is not None and self.baseline[0] not in self._named_by_base

    @cached_property
    def _is_behind(self) -> bool:
        if not (self.baseline and self._is_baseline_new):
            return False
        unfollowed = self._named_by_base - leading_to(self._known, [self.baseline[0]]).keys()
        if not unfollowed or unfollowed & self._known.keys():
            return bool(unfollowed)
        # Nothing can follow a record that was never pushed, so a change on top of the base may replace it.
        return not self._has_merged_base()

    @cached_property
    def _accepted(self) -> Evaluation | None:
        return catalog.open_baseline(self.store, self.baseline[1]) if self.baseline else None

    @cached_property
    def _seen_commit(self) -> str | None:
        """The base's commit when the baseline was accepted: the one in the job's verdict, or else the merge base."""
        accepted, git = self._accepted, self._paths.git
        if not (self.baseline and accepted) or (self._is_in_team and not self._is_baseline_new):
            return None
        shown_to = [v.decision.base for v in accepted.verdicts if v.decided_at < self.baseline[1].accepted_at]
        if commits := [base.commit for base in shown_to if base and git.has_commit(base.commit)]:
            return git.resolve(commits[-1])
        made_at = accepted.run.code.commit if accepted.run.code else None
        return git.ask("merge-base", "--", made_at, self.branch.commit) if made_at and git.has_commit(made_at) else None

    def _state_at(self, commit: str, own_run: str | None) -> BaseState:
        files = self._paths.files_at(commit)
        content = files_digest(files)
        run, is_current = self._run_at(commit, files, content, own_run)
        changes = self._paths.changes(files, self._files)
        definitions = self._definitions_at(commit, files, run if run and content_of(run) == content else None)
        return BaseState(self.branch.name, commit, content, definitions, run, is_current, lambda: changes)

    def _definitions_at(self, commit: str, files: Files, run: Evaluation | None) -> Definitions | None:
        suite = self._suite
        changed = differences(files, self._files)
        has_functions = bool(functions_of(suite.definitions))
        gold = {self._paths.from_top(place) for file in suite.case_files for place in (file, file.resolve())}
        if not any(path in gold or (has_functions and path.endswith(".py")) for path in changed):
            return suite.definitions
        if run and run.run.job:
            return self.store.definitions(run.run.suite)
        if self.path not in files:
            return None
        definitions, fault = suite_at(self._paths, files, str(self.path), suite)
        self._faults.update({commit: fault} if fault else {})
        return definitions

    def _run_at(self, commit: str, files: Files, content: str, own_run: str | None) -> tuple[Evaluation | None, bool]:
        """Returns the run, and whether it is of that code. Failing that, an earlier run shows the base's gains."""
        if run := self._best(self.runs.of(content), own_run):
            return run, True
        # The content differs when, for example, a pull request that changed only prose was merged first.
        if run := self._best([run for run in self.runs.near() if self._is_of(run, files)], own_run):
            return run, True
        for earlier in self._earlier(commit):
            if run := self._best(self.runs.of(files_digest(earlier)), own_run):
                is_same = self._is_of(run, files)
                return (run if is_same or self._follows_acceptance(run) else None), is_same
        return None, False

    def newest_of_a_job(self) -> Evaluation | None:
        """The last run that a job gated of the base's code, or else of the nearest commit before it."""

        def candidates() -> Iterator[list[Evaluation]]:
            files = self._paths.files_at(self.branch.commit)
            yield self.runs.of(self.content)
            yield [run for run in self.runs.near() if self._is_of(run, files)]
            yield from (self.runs.of(files_digest(earlier)) for earlier in self._earlier(self.branch.commit))

        runs = (run for newest_first in candidates() for run in newest_first)
        return next(filter(last_job_verdict, runs), None)

    def _is_of(self, run: Evaluation, files: Files) -> bool:
        """Whether these files hold the run's suite, and all that could bear on its agent, unchanged."""
        if not (run.pins and run.pins.relevant_digests):
            return False
        relevant = AgentFiles(self._paths, self._suite, run.pins, run.pins.ignore or ())
        return relevant.digest_with_suite(files) in run.pins.relevant_digests

    def _follows_acceptance(self, run: Evaluation) -> bool:
        """Whether the run was gated against this baseline. If not, the baseline may have been meant to replace it."""
        if not (self.baseline and self._accepted):
            return False
        since = (verdict for verdict in run.verdicts if verdict.decided_at > self.baseline[1].accepted_at)
        return any(verdict.baseline == self._accepted.reference for verdict in since)

    def _earlier(self, commit: str) -> Iterator[Files]:
        """The files of earlier commits, newest first, back to the code that the baseline was made from."""
        accepted = content_of(self._accepted) if self._accepted else None
        if self._content_at(commit) == accepted:
            return
        git = self._paths.git
        walk = ("rev-list", "--first-parent", f"--max-count={_COMMITS_LOOKED_BACK}", commit)
        if git.is_shallow() and len(git.run(*walk, "--").split()) < _COMMITS_LOOKED_BACK:
            deepen(self.branch, _COMMITS_LOOKED_BACK)
        for earlier in git.run(*walk, *self._paths.pathspecs).split():
            yield (files := self._paths.files_at(earlier))
            if files_digest(files) == accepted:
                return

    def _best(self, runs: list[Evaluation], own_run: str | None) -> Evaluation | None:
        runs = [run for run in runs if run.run.id != own_run]
        if self._is_own_code and (accepted := self._accepted):
            # Otherwise a job that is run again would be held only to its own red run.
            since = [run for run in runs if run.run.started_at >= accepted.run.started_at]
            runs = [run for run in since if run.run.id == accepted.run.id or not is_red(run)]
        if len(runs) > 1:
            runs.sort(key=self._rank)
        opened = (catalog.open_run(self.store, run.run.id, any_head=True) for run in runs)
        partial = None
        for run in (run for run in opened if run.revision):
            if not (run.incomplete_cases or run.pending_cases):
                return self._without_overrules(run)
            partial = partial or run
        return partial and self._without_overrules(partial)

    def _rank(self, run: Evaluation) -> int:
        """Lower is better. An outage or other variables may have made a run worse than the base really is."""
        if self.baseline and self.baseline[1].run == run.run.id:
            return 0
        return 3 if is_red(run) else 0 if self.is_like_this_job(run) else 1 if run.run.job else 2

    def _without_overrules(self, run: Evaluation) -> Evaluation:
        """Reviews that nobody accepted are left out, since anyone could use one to lower the base's results."""
        return overrules.undone(run, list(overrules.unaccepted(run, self._accepted)))
