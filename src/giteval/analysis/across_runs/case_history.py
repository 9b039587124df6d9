"""One case across runs."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from giteval.analysis.evaluation import Evaluation
from giteval.records import identity
from giteval.records.judgments import CaseResult


@dataclass
class CaseInRun:
    evaluation: Evaluation
    result: CaseResult
    is_baseline: bool
    # The fields and criteria in which the case differs from that of its suite's run before.
    edits: list[str] = field(default_factory=list)


def case_history(
    newest_first: Iterable[Evaluation], case: str, baselines: Container[str], limit: int | None
) -> list[CaseInRun]:
    """Reads past `limit` only as far as it takes to tell whether the oldest entries were edits."""
    entries: list[CaseInRun] = []
    later: dict[str, CaseInRun] = {}
    for run in (run for run in newest_first if case in run.cases):
        if following := later.pop(run.run.scope, None):
            edits = identity.case_edits(run.definitions, following.evaluation.definitions, case)
            is_resized = run.run.attempts_each or following.evaluation.run.attempts_each
            following.edits = [part for part in edits if not (is_resized and part in identity.SIZE_OF_A_CASE)]
        if len(entries) != limit:
            later[run.run.scope] = CaseInRun(run, run.cases[case], run.run.id in baselines)
            entries.append(later[run.run.scope])
        if not later:
            break
    return entries
