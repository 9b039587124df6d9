"""Gathers what the base branch has now: its cases, its baseline, and the newest run of its code."""

from collections.abc import Callable, Iterator
from functools import cached_property

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate import overrules
from giteval.analysis.gate.base_gate import Base, BaseState
from giteval.analysis.gate.rule_files import functions_of
from giteval.analysis.lineage import leading_to
from giteval.engine.ci.base_branch import BaseBranch, deepen
from giteval.engine.ci.base_suite import suite_at
from giteval.engine.ci.stored_runs import StoredRuns, content_of, is_red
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


class BaseFinder:
    """`path` is the suite's on the base, if it has one. `baseline` is the checkout's, with its hash."""

    def __init__(
        self,
        store: Store,
        worktree: Worktree,
        tree: CodeTree,
        branch: BaseBranch,
        path: str | None,
        runs: StoredRuns,
        baseline: tuple[str, Baseline] | None,
        is_like_this_job: Callable[[Evaluation], bool],
    ) -> None:
        self._store = store
        self._suite = worktree.suite
        self._paths = worktree.paths
        self._branch = branch
        self._path = path
        self._runs = runs
        self._baseline = baseline
        self._is_like_this_job = is_like_this_job
        self._files = self._paths.files(tree.commit, tree.edits) or {}
        self._head = tree.commit
        self.content = self._content_at(branch.commit)
        self._is_own_code = tree.content == self.content
        self._faults: dict[str, str] = {}

    def _content_at(self, commit: str) -> str:
        return files_digest(self._paths.files_at(commit))

    def base_for(self, own_run: str | None) -> Base:
        """`own_run` is the one that is to be gated, which is no reference for itself."""
        branch = self._branch
        obstacles: list[GateFinding] = [BaselineBehind(file=self._file_name)] if self._is_behind else []
        seen = self._seen_commit
        if self._path is None or not self._baseline or (seen and self._has_not_moved_since(seen)):
            return Base(BaseState(branch.name, branch.commit, self.content), obstacles=obstacles)
        now = self._state_at(branch.commit, own_run)
        if fault := self._faults.get(branch.commit):
            obstacles.append(BaseSuiteUnread(fault=fault))
        if not self.is_baseline_new:
            return Base(now, None, None, self._is_own_code, obstacles, self._is_contained)
        then = self._state_at(seen, own_run) if seen else None
        theirs = next((catalog.open_baseline(self._store, baseline) for baseline in self._theirs.values()), None)
        return Base(now, then, theirs, self._is_own_code, obstacles, self._is_contained)

    def _has_not_moved_since(self, commit: str) -> bool:
        if commit == self._branch.commit:
            return True
        later = ("rev-list", "-1", "--full-history", f"{commit}..{self._branch.commit}", *self._paths.pathspecs)
        return self._content_at(commit) == self.content and self._paths.git.ask(*later) == ""

    def _is_contained(self) -> bool:
        return self._paths.git.is_ancestor(self._branch.commit, self._head or "HEAD")

    @property
    def _file_name(self) -> str:
        return shown(baseline_file.beside(self._suite.path))

    @cached_property
    def _named_by_base(self) -> set[str]:
        """The records that its baseline file names, of which a conflict has two."""
        scope = self._suite.definitions.suite.name
        files = catalog.baseline_files(self._store, self._branch.commit) if self._is_in_team else []
        return {record for file in files if scope in file.scopes for record in file.records}

    @property
    def _is_in_team(self) -> bool:
        return self._store.team is not None and self._store.team.root.is_relative_to(self._paths.top)

    @cached_property
    def _known(self) -> dict[str, Baseline]:
        return catalog.baselines(self._store, self._suite.definitions.suite.name)

    @property
    def _theirs(self) -> dict[str, Baseline]:
        return {name: self._known[name] for name in sorted(self._named_by_base & self._known.keys())}

    @cached_property
    def is_baseline_new(self) -> bool:
        """Whether it was accepted for this change. Without baseline files, that is not known."""
        return self._is_in_team and self._baseline is not None and self._baseline[0] not in self._named_by_base

    @cached_property
    def _is_behind(self) -> bool:
        if not (self._baseline and self.is_baseline_new):
            return False
        unfollowed = self._named_by_base - leading_to(self._known, [self._baseline[0]]).keys()
        if not unfollowed or unfollowed & self._known.keys():
            return bool(unfollowed)
        # Nothing can follow a record that was never pushed, so a change on top of the base may replace it.
        return not self._is_contained()

    @cached_property
    def _accepted(self) -> Evaluation | None:
        return catalog.open_baseline(self._store, self._baseline[1]) if self._baseline else None

    @cached_property
    def _seen_commit(self) -> str | None:
        """The base as it stood for whoever accepted the baseline: in the job's verdict, or else under their run."""
        accepted, git = self._accepted, self._paths.git
        if not (self._baseline and accepted) or (self._is_in_team and not self.is_baseline_new):
            return None
        shown_to = [v.decision.base for v in accepted.verdicts if v.decided_at < self._baseline[1].accepted_at]
        if commits := [base.commit for base in shown_to if base and git.has_commit(base.commit)]:
            return git.resolve(commits[-1])
        made_at = accepted.run.code.commit if accepted.run.code else None
        return (
            git.ask("merge-base", "--", made_at, self._branch.commit) if made_at and git.has_commit(made_at) else None
        )

    def _state_at(self, commit: str, own_run: str | None) -> BaseState:
        files = self._paths.files_at(commit)
        content = files_digest(files)
        run, is_current = self._run_at(commit, files, content, own_run)
        changes = self._paths.changes(files, self._files)
        definitions = self._definitions_at(commit, files, run if run and content_of(run) == content else None)
        return BaseState(self._branch.name, commit, content, definitions, run, is_current, lambda: changes)

    def _definitions_at(self, commit: str, files: Files, run: Evaluation | None) -> Definitions | None:
        suite = self._suite
        changed = differences(files, self._files)
        has_functions = bool(functions_of(suite.definitions))
        gold = {self._paths.from_top(place) for file in suite.gold_files for place in (file, file.resolve())}
        if not any(path in gold or (has_functions and path.endswith(".py")) for path in changed):
            return suite.definitions
        if run and run.run.job:
            return self._store.definitions(run.run.suite)
        if self._path not in files:
            return None
        definitions, fault = suite_at(self._paths, files, str(self._path), suite)
        self._faults.update({commit: fault} if fault else {})
        return definitions

    def _run_at(self, commit: str, files: Files, content: str, own_run: str | None) -> tuple[Evaluation | None, bool]:
        """Also says whether it is of that code. If none is, an earlier commit's shows what the base had gained."""
        if run := self._best(self._runs.of(content), own_run):
            return run, True
        # As when another pull request, which changed only prose, was merged first.
        if run := self._best([run for run in self._runs.near() if self._is_of(run, files)], own_run):
            return run, True
        for earlier in self._earlier(commit):
            if run := self._best(self._runs.of(files_digest(earlier)), own_run):
                is_same = self._is_of(run, files)
                return (run if is_same or self._follows_acceptance(run) else None), is_same
        return None, False

    def _is_of(self, run: Evaluation, files: Files) -> bool:
        """Whether its suite and all that could bear on its agent are in these files."""
        if not (run.pins and run.pins.relevant_digests):
            return False
        relevant = AgentFiles(self._paths, self._suite, run.pins, run.pins.ignore or ())
        return relevant.digest_with_suite(files) in run.pins.relevant_digests

    def _follows_acceptance(self, run: Evaluation) -> bool:
        """Whether it was gated against this baseline. Otherwise the baseline may have been accepted in spite of it."""
        if not (self._baseline and self._accepted):
            return False
        since = (verdict for verdict in run.verdicts if verdict.decided_at > self._baseline[1].accepted_at)
        return any(verdict.baseline == self._accepted.reference for verdict in since)

    def _earlier(self, commit: str) -> Iterator[Files]:
        """Back to the code that the baseline was made from, before which nothing is left to find."""
        accepted = content_of(self._accepted) if self._accepted else None
        if self._content_at(commit) == accepted:
            return
        git = self._paths.git
        walk = ("rev-list", "--first-parent", f"--max-count={_COMMITS_LOOKED_BACK}", commit)
        if git.is_shallow() and len(git.run(*walk, "--").split()) < _COMMITS_LOOKED_BACK:
            deepen(self._branch, _COMMITS_LOOKED_BACK)
        for earlier in git.run(*walk, *self._paths.pathspecs).split():
            yield (files := self._paths.files_at(earlier))
            if files_digest(files) == accepted:
                return

    def _best(self, runs: list[Evaluation], own_run: str | None) -> Evaluation | None:
        runs = [run for run in runs if run.run.id != own_run]
        if self._is_own_code and (accepted := self._accepted):
            # Or a job that is run again would be held only to its own red run.
            since = [run for run in runs if run.run.started_at >= accepted.run.started_at]
            runs = [run for run in since if run.run.id == accepted.run.id or not is_red(run)]
        if len(runs) > 1:
            runs.sort(key=self._distance)
        opened = (catalog.open_run(self._store, run.run.id, any_head=True) for run in runs)
        partial = None
        for run in (run for run in opened if run.revision):
            if not (run.incomplete_cases or run.pending_cases):
                return self._unreviewed(run)
            partial = partial or run
        return partial and self._unreviewed(partial)

    def _distance(self, run: Evaluation) -> int:
        """The newest counts, unless an outage or other variables may have made it worse than the base is."""
        if self._baseline and self._baseline[1].run == run.run.id:
            return 0
        return 3 if is_red(run) else 0 if self._is_like_this_job(run) else 1 if run.run.job else 2

    def _unreviewed(self, run: Evaluation) -> Evaluation:
        """Anyone can review the base's run, and so could lower it."""
        return overrules.undone(run, list(overrules.unaccepted(run, self._accepted)))
