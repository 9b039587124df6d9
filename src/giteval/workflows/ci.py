"""`giteval ci`: sync, verify, run, gate, push and report."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from giteval.analysis.gate.job import JobVerdict, SuiteVerdict
from giteval.engine.ci.base_branch import BaseBranch, find_base
from giteval.engine.ci.pruning import prunable, record_pruning
from giteval.engine.ci.store_sync import open_store, push_records, refuse_damage
from giteval.engine.ci.verdict import JobRequest, SuiteJob
from giteval.engine.code.code_paths import JobOutputs
from giteval.engine.code.worktree import Worktree
from giteval.engine.outcome import StorePath
from giteval.engine.run.preflight import preflight
from giteval.errors import GitevalError, crash, refusal
from giteval.records.pins import CodeTree
from giteval.records.settings import GateSettings
from giteval.reports.exports.job import write_job_files
from giteval.runtime.environment import chosen_variables
from giteval.store.git.identity import committing_as_job
from giteval.store.git.repository import Repository
from giteval.store.store import Store
from giteval.suites.files.text import shown
from giteval.suites.loader import load_suite
from giteval.suites.naming import apparent_name
from giteval.wording import counted


def ci(
    suites: Sequence[Path],
    store_path: StorePath = None,
    *,
    base: str | None = None,
    markdown: Path | None = None,
    junit: Path | None = None,
    push: bool = True,
    rerun: bool = False,
    replay: bool | None = None,
    until_sure: bool | None = None,
    margin: float | None = None,
) -> JobVerdict:
    files = {path.resolve(): SuiteVerdict(shown(path), apparent_name(path)) for path in suites}
    job = JobVerdict(list(files.values()))
    summary = Path(name) if (name := os.environ.get("GITHUB_STEP_SUMMARY")) else None
    request = JobRequest(GateSettings(until_sure=until_sure, margin=margin), chosen_variables(), rerun, replay)
    with _refusing(job.suites), committing_as_job(Repository(Path.cwd())):
        store = open_store(store_path, job, push=push)
        try:
            outputs = JobOutputs(store, filter(None, (markdown, junit, summary)))
            branches = _evaluate_all(store, files, base, request, outputs)
            if rerun and push and not job.unsynced:
                job.notices += _prune(store, branches)
        finally:
            if push:
                push_records(store, job)
    write_job_files(job, comment=markdown, junit=junit, summary=summary)
    return job


@contextmanager
def _refusing(verdicts: list[SuiteVerdict]) -> Iterator[None]:
    """Any failure becomes the verdict of the suites that have none yet, so that the job still reports."""
    try:
        yield
        return
    except GitevalError as error:
        failure = error
    except KeyboardInterrupt:
        failure = _interruption()
    except OSError as error:
        failure = refusal("cannot_write", error.filename or "", f"{error.strerror or error}.")
    except Exception as error:
        failure = crash(error)
    for verdict in verdicts:
        if not (verdict.gate or verdict.refusal):
            verdict.refusal = failure


def _interruption() -> GitevalError:
    return refusal("interrupted", "", "The job was interrupted. Run it again, and it goes on where it stopped.")


def _evaluate_all(
    store: Store, files: dict[Path, SuiteVerdict], asked: str | None, request: JobRequest, outputs: JobOutputs
) -> list[BaseBranch]:
    """Returns the base of each repository that holds a suite."""
    # Every tree is taken first, since one suite's agent may write files.
    ready: list[tuple[SuiteVerdict, Worktree, CodeTree | None, BaseBranch | None]] = []
    bases: dict[Path | None, BaseBranch | None] = {}
    for path, verdict in files.items():
        with _refusing([verdict]):
            suite = load_suite(path)
            code = Repository(suite.base)
            top = code.top if code.exists else None
            if top not in bases:
                bases[top] = find_base(code, asked)
            worktree = Worktree(suite, store)
            ready.append((verdict, worktree, worktree.snapshot(outputs), bases[top]))
    refuse_damage(store, bases.get(store.repository.top))
    for verdict, worktree, tree, base in ready:
        is_interrupted = False
        with _refusing([verdict]), outputs.noting(worktree.paths):
            plan = replace(preflight(store, worktree.suite.path), tree=tree)
            verdict.scope = plan.suite.definitions.suite.name
            outcome, verdict.calls = SuiteJob(store, plan, base, request).result()
            verdict.gate, verdict.notices, is_interrupted = outcome.gate, outcome.notices, outcome.interrupted
        if is_interrupted or (verdict.refusal and verdict.refusal.code == "interrupted"):
            raise _interruption()
    return list(filter(None, bases.values()))


def _prune(store: Store, branches: list[BaseBranch]) -> list[str]:
    """Only on the base branch itself, so that no change can bring its own `keep_days`."""
    if not (store.team and store.team.keep_days and branches and all(branch.is_current for branch in branches)):
        return []
    age = timedelta(days=store.team.keep_days)
    if runs := prunable(store, age, branches[0]).runs:
        record_pruning(store, runs, age)
    return [f"Pruned {counted(len(runs), 'run')} older than {counted(age.days, 'day')}."] if runs else []
