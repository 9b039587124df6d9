"""An answer beside its case's gold: all that a check or a metric may look at."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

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
    def hops(self) -> int:
        """The answer's `[StepN]` markers, or else the searches and tool calls that were traced."""
        traced = self.attempt.trace_summary or {}
        marked = set(re.findall(r"(?i)\[step ?(\d+)\]", self.answer))
        return len(marked) or max(traced.get("retrieval", 0), traced.get("tool", 0))

    def names(self, source: str) -> bool:
        """Whether the answer's own text names this source, and not a longer name that holds it."""
        return re.search(rf"(?<![A-Za-z0-9_/-]){re.escape(source)}(?![A-Za-z0-9_-])", self.answer) is not None

    def field(self, name: str) -> Json:
        """As plain data."""
        if name in _FROM_CASE:
            return getattr(self.case, _FROM_CASE[name])
        value = getattr(self.attempt, name)
        if name == "contexts" and value is not None:
            return [context.model_dump() for context in value]
        return value.model_dump() if name == "usage" and value else value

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
