"""Reaches a job's verdict on one suite, with as few agent calls as possible."""

from dataclasses import dataclass, replace

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.decision import Gate
from giteval.engine.ci.base_branch import BaseBranch, mask_as_the_base_does, rules_for, suites_on
from giteval.engine.ci.base_state import BaseFinder
from giteval.engine.ci.matching_runs import Conditions
from giteval.engine.ci.replay_source import allowed_replay, usual_source
from giteval.engine.ci.stored_runs import StoredRuns, content_of, is_red, was_red
from giteval.engine.code.staleness import rule_changes
from giteval.engine.code.worktree import Worktree
from giteval.engine.gate.inputs import JobRules, gate_against_baseline
from giteval.engine.outcome import Outcome
from giteval.engine.revision.draft import holding
from giteval.engine.revision.joining import join_revisions
from giteval.engine.revision.publish import commit_verdict
from giteval.engine.revision.rejudging import rejudge
from giteval.engine.revision.scoring import ScoringOptions
from giteval.engine.run.carried_attempts import carrying, lost_to_masks, same_questions
from giteval.engine.run.preflight import JobPlan, Plan
from giteval.engine.run.recordings import is_too_old
from giteval.engine.run.resuming import go_on
from giteval.engine.run.running import RunOrigin, start
from giteval.records.findings import InfrastructureRose, RedBefore
from giteval.records.judgments import Revision
from giteval.records.pins import SaltedDigest
from giteval.records.runs import Job
from giteval.records.settings import GateSettings, JobGateSettings, with_flags
from giteval.store import catalog
from giteval.store.store import Store
from giteval.wording import counted


@dataclass(frozen=True)
class JobRequest:
    flags: GateSettings
    # The environment, without what differs from one job to the next by itself.
    variables: dict[str, str]
    rerun: bool
    # Unset, it is the suite's.
    replay: bool | None = None


class SuiteJob:
    def __init__(self, store: Store, plan: Plan, branch: BaseBranch | None, request: JobRequest) -> None:
        suite = plan.suite
        self._store = store
        self._plan = plan
        self._is_rerun = request.rerun
        self._worktree = Worktree(suite, store)
        there = suites_on(branch, suite) if branch else {}
        rules, self._ignore, self._remarks = rules_for(suite, branch, there)
        if branch:
            mask_as_the_base_does(suite, there)
        self._settings = JobGateSettings(**with_flags(rules, request.flags).model_dump())
        baseline = catalog.in_force(store, suite.definitions.suite.name).sole
        self._baseline = baseline[1] if baseline else None
        self._accepted = baseline[1].run if baseline else None
        self._replay = None if request.rerun else allowed_replay(suite, branch, there, request.replay)
        self._runs = StoredRuns(store, suite.definitions.suite.name, self._accepted)
        variables = suite.variables | request.variables
        self._conditions = Conditions(store, plan, self._worktree, branch, variables, self._ignore, baseline)
        self._finder = None
        if branch and plan.tree:
            path, is_alike = next(iter(there), None), self._conditions.is_same_environment
            self._finder = BaseFinder(store, self._worktree, plan.tree, branch, path, self._runs, baseline, is_alike)
        contents = [plan.tree.content if plan.tree else None, self._finder.content if self._finder else None]
        self._stored = self._runs.near(*filter(None, contents))

    def result(self) -> tuple[Outcome, int]:
        """Returns the gated run, and the number of agent calls that this job made."""
        own = [] if self._is_rerun else self._own_runs()
        chosen = own[0] if len(own) == 1 else min(own, key=self._precedence, default=None)
        return self._finish(chosen) if chosen else self._start()

    def _rules(self, own_run: str | None) -> JobRules:
        earlier = [run for run in self._stored if run.run.id != own_run and was_red(run)]
        red = [run.run.id for run in earlier if self._conditions.is_same_code(run)]
        remarks = [*self._remarks, *([RedBefore(runs=red)] if red else [])]
        return JobRules(self._settings, self._finder.base_for(own_run) if self._finder else None, remarks)

    def _gate(self, run: Evaluation, rules: JobRules) -> Gate:
        return gate_against_baseline(self._store, run, self._settings, job=rules)

    def _planned(self, rules: JobRules) -> Plan:
        tree = self._plan.tree
        record = Job(environment=SaltedDigest.of(self._conditions.variables), is_rerun=self._is_rerun or None)
        job = JobPlan(record, rules, self._runs.mark(tree.content) if tree else "", self._ignore)
        return replace(self._plan, gate=self._settings, job=job)

    def _own_runs(self) -> list[Evaluation]:
        """The runs of exactly this code and suite that may be used again, back to the last `--rerun`."""
        found = []
        for run in self._stored:
            is_own = run.run.suite == self._plan.suite.definitions.hash and self._conditions.is_same_tree(run)
            if is_own and self._conditions.allow(run):
                found.append(run)
                if run.run.job and run.run.job.is_rerun:
                    break
        accepted = [run for run in found if run.run.id == self._accepted]
        opened = map(self._open, accepted or found)
        return [run for run in opened if self._is_sound(run) and not any(rule_changes(self._worktree, run))]

    def _open(self, run: Evaluation) -> Evaluation:
        return join_revisions(self._store, run.run.id, self._plan.suite.definitions.hash)

    def _precedence(self, run: Evaluation) -> tuple[bool, bool, bool]:
        """Of several runs of one tree the worst counts, so that running again cannot turn a regression into a pass."""
        gate = self._gate(run, self._rules(run.run.id))
        return gate.exit_code != 1, self._is_unfinished(gate) or bool(run.pending_cases), gate.exit_code == 0

    def _is_unfinished(self, gate: Gate) -> bool:
        run = gate.after
        if run.is_short and run.run.looks:
            return bool(gate.wanted or run.incomplete_cases) or not run.run.looks.satisfies(self._settings)
        return not (run.revision and run.sealed) or bool(run.incomplete_cases)

    def _finish(self, evaluation: Evaluation) -> tuple[Outcome, int]:
        store, suite = self._store, self._plan.suite
        rules = self._rules(evaluation.run.id)
        gate = self._gate(evaluation, rules)
        if self._is_unfinished(gate):
            return self._resume(evaluation.run.id, rules)
        is_pending = evaluation.pending_cases or any(mean.pending for mean in evaluation.metrics.values())
        is_unasked = gate.preferences and gate.preferences.counts.pending and not gate.accepted
        if is_pending or is_unasked or evaluation.definitions.hash != suite.definitions.hash:
            options = ScoringOptions(suite.path, suite.masker, same_rules=False, suite=suite)
            outcome = rejudge(store, evaluation, suite.definitions, options, rules)
            outcome.notices.append(f"Run {evaluation.short} is of this code and was judged again.")
        else:
            outcome = commit_verdict(store, gate)
            outcome.notices.append(f"Run {evaluation.short} is of this code, so nothing was sent.")
        return outcome, 0

    def _resume(self, run_id: str, rules: JobRules) -> tuple[Outcome, int]:
        with holding(self._store, run_id) as journal:
            evaluation = catalog.open_run(self._store, run_id)
            before = evaluation.stored_attempts()
            # Nobody is there to ask, and a new run would send those calls again too.
            outcome = go_on(self._store, journal, evaluation, self._planned(rules), replace_unknown=True)
        lost = sum(attempt.outcome == "outcome_unknown" for attempt in before.values())
        again = f", with {counted(lost, 'attempt')} that a crash left unanswered" if lost else ""
        outcome.notices.append(f"Run {evaluation.short} is of this code and was resumed{again}.")
        return outcome, len(outcome.evaluation.stored_attempts().keys() - before.keys())

    def _start(self) -> tuple[Outcome, int]:
        source = None if self._is_rerun else self._source()
        # Nobody is there to review what a mask would leave pending.
        again = lost_to_masks(self._plan, source, rule_changes(self._worktree, source)) if source else ()
        origin = carrying(self._plan, source, again) if source else RunOrigin()
        if self._replay:
            replayed = usual_source(self._plan.suite, self._finder, self._baseline, self._replay.max_age)
            origin = replace(origin, replay=replayed)
        outcome = start(self._store, self._planned(self._rules(None)), origin, replace_unknown=True)
        return outcome, len(outcome.evaluation.stored_attempts()) - len(origin.carried)

    def _source(self) -> Evaluation | None:
        """The run of this agent that has answered most of these cases. Among equals, the base's, then the newest."""
        base = self._finder.content if self._finder else None
        # The base's job may have met an outage, which is no fault of this change.
        suspect = {run.run.id for run in self._stored if content_of(run) == base and is_red(run)} - {self._accepted}
        jobs = [run for run in self._stored if run.run.job and run.run.id not in suspect]
        answered = {run.run.id: len(same_questions(self._plan, run.run.id, run.definitions)) for run in jobs}
        jobs.sort(key=lambda run: (-answered[run.run.id], content_of(run) != base))
        allowed = (self._open(run) for run in jobs if answered[run.run.id] and self._conditions.allow(run))
        return next((run for run in allowed if self._is_sound(run)), None)

    def _is_sound(self, run: Evaluation) -> bool:
        """False for a run that a person resumed with their own variables, or that was finished during an outage."""
        if run.run.id == self._accepted:
            return True
        by_jobs = {verdict.revision for verdict in run.verdicts if verdict.decision.in_job}
        resumes = {name for name, r in self._store.all(Revision, run.run.id).items() if r.action == "resume"}
        last = run.verdicts[-1].decision.reasons if run.verdicts else []
        is_clouded = not run.incomplete_cases and any(isinstance(finding, InfrastructureRose) for finding in last)
        return resumes <= by_jobs and not is_clouded and self._allows_replies_of(run)

    def _allows_replies_of(self, run: Evaluation) -> bool:
        """A run that replayed stands in only for a job that could replay the same."""
        oldest = run.spend.replay.oldest_reply if run.spend.replay else None
        if self._replay is None:
            return not (oldest or (run.run.replay and not run.sealed))
        return not (oldest and is_too_old(oldest, self._replay.max_age.total_seconds()))
