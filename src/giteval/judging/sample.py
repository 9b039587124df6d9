"""An answer beside its case's gold: all that a check or a metric may look at."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from giteval.analysis.text import question_in
from giteval.analysis.verdicts import reaches
from giteval.records.base import Input, Json
from giteval.records.codec import digest
from giteval.records.definitions import Case
from giteval.records.runs import Attempt, Context

_FROM_CASE = {
    "input": "input",
    "expected": "expected",
    "sources": "sources",
    "expected_entities": "entities",
    "aliases": "aliases",
    "multi_hop": "multi_hop",
    "case_metadata": "metadata",
}
_FROM_ATTEMPT = (
    *("answer", "contexts", "fused_context", "citations", "entities", "tools"),
    *("latency", "cost", "usage", "timings", "counters", "metadata"),
)
FIELDS = (*_FROM_CASE, *_FROM_ATTEMPT)
# All that a judge may be shown, whatever today's prompt uses, so that it does not change with the judge.
JUDGE_READS = ("answer", "contexts", "fused_context", "entities", "citations", "hops", "expected")


@dataclass(frozen=True)
class Sample:
    case: Case
    attempt: Attempt

    @classmethod
    def outside_a_run(
        cls, case_input: Input, expected: list[str] | None, answer: str, contexts: list[Context] | None
    ) -> "Sample":
        case = Case(id="", input=case_input, expected=expected, attempts=1, passes=1, criteria=[])
        unplaced: dict[str, Json] = {"run": "", "case": "", "slot": 1, "session_id": "", "started_at": ""}
        return cls(case, Attempt.model_construct(outcome="answered", answer=answer, contexts=contexts, **unplaced))

    @property
    def answer(self) -> str:
        return self.attempt.answer or ""

    @property
    def question(self) -> str:
        return question_in(self.case.input)

    @property
    def hops(self) -> int:
        """The answer's `[StepN]` markers, or else the searches and tool calls that were traced."""
        traced = self.attempt.trace_summary or {}
        marked = set(re.findall(r"(?i)\[step ?(\d+)\]", self.answer))
        return len(marked) or max(traced.get("retrieval", 0), traced.get("tool", 0))

    def field(self, name: str) -> Json:
        """As plain data."""
        if name in _FROM_CASE:
            return getattr(self.case, _FROM_CASE[name])
        value = self.hops if name == "hops" else getattr(self.attempt, name)
        if value and name in ("contexts", "usage", "step_totals"):
            return self.attempt.model_dump(include={name})[name]
        return value

    def digest(self, names: tuple[str, ...]) -> str:
        """Equal for two samples exactly when they have the same question and agree on these fields."""
        return digest([self.case.input, *map(self.field, names)])


class Finding(NamedTuple):
    verdict: Literal["pass", "fail", "pending"]
    reason: str
    score: float | None = None


def decided(holds: bool, reason: str, score: float | None = None) -> Finding:
    return Finding("pass" if holds else "fail", reason, score)


def against(score: float, threshold: float, reason: str) -> Finding:
    return decided(reaches(score, threshold), reason, score)
