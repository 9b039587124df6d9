"""Finds a suite's stored runs by the content of their code. It reads a bounded number, since each may be fetched."""

from giteval.analysis.evaluation import Evaluation
from giteval.engine.revision.draft import holding
from giteval.records.encoding.codec import digest
from giteval.records.runs import Run
from giteval.records.verdicts import GateVerdict
from giteval.store import catalog
from giteval.store.store import Store
from giteval.store.write.journal import Journal, journalled_runs

_RUNS_LOOKED_AT = 10
_MARK_DIGITS = 3


class StoredRuns:
    """Runs are returned without their revisions, which `catalog.open_run` adds."""

    def __init__(self, store: Store, scope: str, baseline: str | None) -> None:
        self._store = store
        self._scope = scope
        self._ids = catalog.run_ids(store)
        self._usual = {*self._ids[-_RUNS_LOOKED_AT:], *filter(None, [baseline])}
        self._read: dict[str, Evaluation | None] = {}

    def mark(self, content: str) -> str:
        """The first digits of the short name of a job's run. They find the run however many came after it."""
        return digest([self._scope, content])[:_MARK_DIGITS]

    def near(self, *contents: str) -> list[Evaluation]:
        """The latest runs, the baseline's run, and those that may be of this code, newest first."""
        marks = tuple(map(self.mark, contents))
        marked = [run_id for run_id in self._ids if run_id[-6:].startswith(marks)]
        runs = list(filter(None, map(self._open, sorted({*self._usual, *marked[-_RUNS_LOOKED_AT * len(marks) :]}))))
        resumed = {run.run.resume_of for run in runs}
        return sorted((run for run in runs if run.run.id not in resumed), key=lambda e: e.run.started_at, reverse=True)

    def of(self, content: str) -> list[Evaluation]:
        return [run for run in self.near(content) if content_of(run) == content]

    def _open(self, run_id: str) -> Evaluation | None:
        if run_id not in self._read:
            runs = () if self._store.pruning_of(run_id) else self._store.all(Run, run_id).items()
            plain = (Evaluation(self._store, name, run, None, None) for name, run in runs if self._is_plain(run))
            self._read[run_id] = next((run for run in plain if self._is_recovered(run_id)), None)
        return self._read[run_id]

    def _is_plain(self, run: Run) -> bool:
        return run.scope == self._scope and run.is_as_written

    def _is_recovered(self, run_id: str) -> bool:
        """After a crash, a run's tree may be only in its journal. False while another process works on the run."""
        store = self._store
        if run_id not in journalled_runs(store):
            return True
        if Journal(store, run_id).is_held_elsewhere():
            return False
        with holding(store, run_id):
            return True


def content_of(run: Evaluation) -> str | None:
    return run.pins.tree.content if run.pins and run.pins.tree else None


def last_job_verdict(run: Evaluation) -> GateVerdict | None:
    return next((verdict for verdict in reversed(run.verdicts) if verdict.decision.in_job), None)


def is_red(run: Evaluation) -> bool:
    """Whether the last job that gated the run found a regression."""
    last = last_job_verdict(run)
    return last is not None and last.decision.exit_code == 1


def was_red(run: Evaluation) -> bool:
    return any(verdict.decision.in_job and verdict.decision.exit_code == 1 for verdict in run.verdicts)
