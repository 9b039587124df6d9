"""Whether a job replays, and which run `ci --replay` and `replay: true` answer from."""

from datetime import timedelta

from giteval.analysis.evaluation import Evaluation
from giteval.engine.ci.base_branch import BaseBranch, known_base
from giteval.engine.ci.base_state import BaseFinder
from giteval.engine.ci.stored_runs import StoredRuns, last_job_verdict
from giteval.engine.code.worktree import Worktree
from giteval.records.judgments import Baseline
from giteval.records.replay.marks import ReplaySource
from giteval.store import catalog
from giteval.store.git.repository import Repository
from giteval.store.store import Store
from giteval.suites.files.places import Fields
from giteval.suites.loader import LoadedSuite
from giteval.suites.replaying import ReplaySpec, replay_in

_NO_SOURCE = "There is no baseline to replay yet, so every attempt is live."


def allowed_replay(
    suite: LoadedSuite, branch: BaseBranch | None, there: dict[str, Fields], asked: bool | None
) -> ReplaySpec | None:
    """A change can neither turn it on for itself, nor let older replies in. `asked` is the job's flag."""
    own, theirs = suite.replay, [replay_in(document) for document in there.values()] or [None]
    specs = [own, *theirs] if branch else [own]
    if asked or (asked is None and all(specs)):
        return min((spec or ReplaySpec() for spec in specs), key=lambda spec: spec.max_age)
    if own and asked is None:
        suite.notices.append("`replay` applies once the base branch has it, so this job replays nothing.")
    return None


def usual_source(
    suite: LoadedSuite, finder: BaseFinder | None, baseline: Baseline | None, max_age: timedelta
) -> ReplaySource | None:
    """The base's newest run, unless one unlucky run would then turn every later job red."""
    if baseline is None:
        suite.notices.append(_NO_SOURCE)
        return None
    newest = finder.newest_of_a_job() if finder else None
    run, revision = (newest and _green(newest, baseline)) or (baseline.run, baseline.revision)
    return ReplaySource(run=run, revision=revision, max_age=max_age.total_seconds())


def _green(run: Evaluation, baseline: Baseline) -> tuple[str, str] | None:
    """The run and its revision, if the last job that gated it passed it against this very baseline."""
    last = last_job_verdict(run)
    if last and not last.decision.exit_code and last.baseline and last.baseline.revision == baseline.revision:
        return run.run.id, last.revision
    return None


def usual_source_here(store: Store, suite: LoadedSuite, max_age: timedelta) -> ReplaySource | None:
    """Outside a job, the base is the one that this clone last saw."""
    scope = suite.definitions.suite.name
    baseline = catalog.in_force(store, scope).sole
    finder = None
    branch = known_base(Repository(suite.base)) if baseline else None
    if baseline and branch and (tree := (worktree := Worktree(suite, store)).snapshot()):
        runs = StoredRuns(store, scope, baseline[1].run)
        finder = BaseFinder(store, worktree, tree, branch, None, runs, baseline, lambda run: False)
    return usual_source(suite, finder, baseline[1] if baseline else None, max_age)
