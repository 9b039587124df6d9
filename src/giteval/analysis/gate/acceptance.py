"""Whether a run can be a baseline, and what a person types to make it one."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.human.calibration import standings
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


def objections_to(evaluation: Evaluation, *, allow_uncalibrated: bool, once_filled: bool = False) -> Iterator[str]:
    """`once_filled` leaves out that the run is short."""
    short = evaluation.short
    if evaluation.run.bisect:
        yield "it is one probe of `giteval bisect` at a commit, and cannot be a baseline. Run the suite."
    if evaluation.is_short:
        if not once_filled:
            saved = counted(evaluation.spared, "call")
            yield f"it stopped once the gate was sure, {saved} short of N. Fill it up with `giteval resume {short}`."
    elif not evaluation.sealed or evaluation.revision is None:
        yield f"it is open or not yet judged. Complete it with `giteval resume {short}`."
    if absent := evaluation.unrun_cases:
        yield f"it covers only some of the suite's cases, and lacks {listed(absent)}. `run --reuse {short}` adds them."
    if short_of_n := evaluation.incomplete_cases:
        yield f"it is short of N valid attempts in {listed(short_of_n)}. Run `giteval resume {short}`."
    if pending := evaluation.pending_cases:
        yield f"judgments are pending in {listed(pending)}. Run `giteval judge {short}` or `giteval review {short}`."
    is_waived = allow_uncalibrated or evaluation.definitions.suite.gate.allow_uncalibrated
    for judge in standings(evaluation):
        if judge.state != "calibrated" and not (judge.state == "missing" and is_waived):
            yield str(judge)


def uncalibrated(evaluation: Evaluation) -> list[str]:
    """The criteria whose judge has no calibration."""
    return sorted({judge.criterion for judge in standings(evaluation) if judge.state == "missing"})
