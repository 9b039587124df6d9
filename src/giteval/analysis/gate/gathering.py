"""Findings as the gate gathers them, by what each does to the verdict."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from giteval.records.findings import GateFinding, RedLineBroken


@dataclass
class GatheredFindings:
    regressions: list[GateFinding] = field(default_factory=list)
    # Reasons why it cannot be told that nothing got worse.
    doubts: list[GateFinding] = field(default_factory=list)
    waivers: list[GateFinding] = field(default_factory=list)
    remarks: list[GateFinding] = field(default_factory=list)
    # Of a short run: by case, the attempts that are needed next.
    wanted: dict[str, int] = field(default_factory=dict)


def against(reference: Literal["baseline", "base"], findings: Iterable[GateFinding]) -> list[GateFinding]:
    return [finding.model_copy(update={"against": reference}) for finding in findings]


def red_lines_broken(violations: list[tuple[str, str]]) -> Iterator[GateFinding]:
    for criterion in dict.fromkeys(criterion for _, criterion in violations):
        yield RedLineBroken(criterion=criterion, cases=[case for case, violated in violations if violated == criterion])
