"""Whether a run can be a baseline, and what a person types to make it one."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.human.calibration import doubt_about, standings
from giteval.errors import Problem
from giteval.wording import counted, listed


@dataclass(frozen=True)
class Acceptance:
    """The commands that accept a run, or else what must come first."""

    commands: list[str] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)
    # Of a dedicated store.
    branch: str | None = None
    # Where the commands are typed, unless that is the top of the repository.
    folder: str | None = None


def objections_to(evaluation: Evaluation, *, allow_uncalibrated: bool, once_filled: bool = False) -> Iterator[Problem]:
    """`once_filled` leaves out that the run stopped early."""
    short = evaluation.short
    whole = "Run the whole suite, and accept that run."
    if quick := evaluation.run.quick:
        said = "it was a quick run{}, and cannot be a baseline. " + whole
        yield Problem("", said.format(f", with {quick}"), said.format(""))
        return
    if absent := evaluation.unrun_cases:
        partial = f"it covers only some of the suite's cases, and lacks {listed(absent)}."
        yield Problem("", f"{partial} `run --reuse {short}` adds them.", f"{partial} {whole}")
    yield from (Problem("", text) for text in _unfinished(evaluation, once_filled))
    if pending := evaluation.pending_cases:
        said, judge_again = f"judgments are pending in {listed(pending)}.", f"`giteval judge {short}`"
        on_page = f"{said} Decide them in the review queue, or run {judge_again}."
        yield Problem("", f"{said} Run {judge_again} or `giteval review {short}`.", on_page)
    is_waived = allow_uncalibrated or evaluation.definitions.suite.gate.allow_uncalibrated
    for judge in standings(evaluation):
        if judge.state != "calibrated" and not (judge.state == "missing" and is_waived):
            missing = "has passed no calibration. Label a random sample and calibrate it, or waive the calibration."
            on_page = doubt_about(judge.model, judge.criterion, missing) if judge.state == "missing" else ""
            yield Problem("", str(judge), on_page)


def _unfinished(evaluation: Evaluation, once_filled: bool) -> Iterator[str]:
    short = evaluation.short
    if evaluation.run.bisect:
        yield "it is one probe of `giteval bisect` at a commit, and cannot be a baseline. Run the suite."
    if evaluation.is_short:
        if not once_filled:
            saved = counted(evaluation.spared, "attempt")
            yield f"it stopped early, once the gate was sure, and lacks {saved}. Run `giteval resume {short}`."
    elif not evaluation.sealed or evaluation.revision is None:
        yield f"it is unfinished. Complete it with `giteval resume {short}`."
    if lacking := evaluation.incomplete_cases:
        yield f"it lacks valid attempts in {listed(lacking)}. Run `giteval resume {short}`."


def uncalibrated(evaluation: Evaluation) -> list[str]:
    """The criteria whose judge has no calibration."""
    return sorted({judge.criterion for judge in standings(evaluation) if judge.state == "missing"})
