"""Findings as the gate gathers them, by what each does to the verdict."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from giteval.analysis.human.calibration import CalibrationStatus
from giteval.records.findings import GateFinding, JudgeUntrusted, RedLineBroken
from giteval.records.settings import GateSettings


@dataclass
class GatheredFindings:
    regressions: list[GateFinding] = field(default_factory=list)
    # Reasons why it cannot be told that nothing got worse.
    doubts: list[GateFinding] = field(default_factory=list)
    waivers: list[GateFinding] = field(default_factory=list)
    remarks: list[GateFinding] = field(default_factory=list)
    # Of a short run: by case, the attempts that are needed next.
    wanted: dict[str, int] = field(default_factory=dict)

    def add(self, other: "GatheredFindings") -> None:
        for name in ("regressions", "doubts", "waivers", "remarks"):
            getattr(self, name).extend(getattr(other, name))
        self.wanted = self.wanted | {case: max(n, self.wanted.get(case, 0)) for case, n in other.wanted.items()}


def against(reference: Literal["baseline", "base"], findings: Iterable[GateFinding]) -> list[GateFinding]:
    return [finding.model_copy(update={"against": reference}) for finding in findings]


def red_lines_broken(violations: list[tuple[str, str]]) -> Iterator[GateFinding]:
    for criterion in dict.fromkeys(criterion for _, criterion in violations):
        yield RedLineBroken(criterion=criterion, cases=[case for case, violated in violations if violated == criterion])


def untrusted_judges(judges: Iterable[CalibrationStatus], settings: GateSettings) -> GatheredFindings:
    found = GatheredFindings()
    for judge in (judge for judge in judges if judge.state != "calibrated"):
        is_waived = judge.state == "missing" and settings.allow_uncalibrated
        finding = JudgeUntrusted(criterion=judge.criterion, model=judge.model, detail=judge.detail, is_waived=is_waived)
        (found.waivers if is_waived else found.doubts).append(finding)
    return found
