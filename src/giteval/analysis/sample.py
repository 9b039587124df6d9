"""An answer beside its case's gold: all that a check or a metric may look at."""

import dataclasses
import re
from dataclasses import dataclass, replace
from typing import TypeVar

from giteval.analysis.answers.thinking import without_thinking
from giteval.analysis.text import question_in
from giteval.analysis.turns import at_turn, history
from giteval.records import identity
from giteval.records.base import Input, Json
from giteval.records.definitions import Case, Criterion
from giteval.records.encoding.formats import as_stored
from giteval.records.runs import Attempt, Context, Exchange

S = TypeVar("S", Attempt, Exchange)
FROM_CASE = {
    "input": "input",
    "expected": "expected",
    "sources": "sources",
    "expected_entities": "entities",
    "aliases": "aliases",
    "multi_hop": "multi_hop",
    "case_metadata": "metadata",
    "expected_tools": "expected_tools",
    "setup": "setup",
}
_FROM_ATTEMPT = (
    *("answer", "contexts", "fused_context", "citations", "entities", "tools"),
    *("latency", "cost", "usage", "timings", "counters", "metadata"),
)
# Stored digests lack these, so each counts only when it is set, and `**kwargs` does not ask for them.
NAMED_ONLY = (
    *("expected_tools", "setup", "tool_calls", "unconfirmed_calls"),
    *("turns", "interrupts", "world", "source_names"),
)
FIELDS = tuple(name for name in (*FROM_CASE, *_FROM_ATTEMPT) if name not in NAMED_ONLY)
# Why a grader that needs one of these is pending without it.
UNKNOWN = {
    "tool_calls": "the calls are unknown. Record a whole trace, or give `tool_calls` or `messages` in the reply.",
    "world": "no world was stored. Give the case a `fixture` that yields JSON or has a `snapshot()`, and run it again.",
}
# All that a judge may be shown, whatever today's prompt uses, so that it does not change with the judge.
JUDGE_READS = ("answer", "contexts", "fused_context", "entities", "citations", "hops", "expected")


def judge_reads(criterion: Criterion) -> tuple[str, ...]:
    seen = identity.seen_by(criterion) or []
    return (*JUDGE_READS, *seen, *["unconfirmed_calls"] * ("tool_calls" in seen))


def as_graded(attempt: Attempt) -> Attempt:
    """Without the reasoning blocks that an earlier release left in its answers. With none, it is the same object."""
    if attempt.is_thinking_handled:
        return attempt

    def bare(said: S) -> S:
        answer, thinking = without_thinking(said.answer or "")
        return said if thinking is None else said.model_copy(update={"answer": answer})

    turns = attempt.turns and list(map(bare, attempt.turns))
    return bare(attempt if turns == attempt.turns else attempt.model_copy(update={"turns": turns}))


@dataclass(frozen=True)
class Sample:
    case: Case
    attempt: Attempt
    # Set on a sample that holds secrets: what a model may see of it.
    shown: "Sample | None" = None
    # Most of an attempt's checks read the same fields.
    _digests: dict[tuple[str, ...], str] = dataclasses.field(default_factory=dict, init=False, compare=False)

    @classmethod
    def outside_a_run(
        cls, case_input: Input, expected: list[str] | None, answer: str, contexts: list[Context] | None
    ) -> "Sample":
        case = as_stored(Case(id="", input=case_input, expected=expected, attempts=1, passes=1, criteria=[]))
        unplaced: dict[str, Json] = {"run": "", "case": "", "slot": 1, "session_id": "", "started_at": ""}
        return cls(case, Attempt.model_construct(outcome="answered", answer=answer, contexts=contexts, **unplaced))

    def about(self, topic: identity.Topic) -> "Sample":
        """What is graded: the turn that a criterion is about, or else the whole."""
        attempt = as_graded(self.attempt)
        if not isinstance(topic, str) and topic.turn:
            attempt = at_turn(attempt, topic.turn)
        return self if attempt is self.attempt else replace(self, attempt=attempt)

    @property
    def input(self) -> Input:
        """What the answer replies to."""
        return history(self.attempt.turns) if self.attempt.turns else self.case.input

    @property
    def for_models(self) -> "Sample":
        return self.shown or self

    @property
    def answer(self) -> str:
        return self.attempt.answer or ""

    @property
    def question(self) -> str:
        return question_in(self.input)

    @property
    def hops(self) -> int:
        """The answer's `[StepN]` markers, or else the searches and tool calls that were traced."""
        traced = self.attempt.trace_summary or {}
        marked = set(re.findall(r"(?i)\[step ?(\d+)\]", self.answer))
        return len(marked) or max(traced.get("retrieval", 0), traced.get("tool", 0))

    def field(self, name: str) -> Json:
        """As plain data."""
        if name == "input":
            return self.input
        if name == "world":
            return self.attempt.world and self.attempt.world.state
        if name in ("latency", "timings") and self.attempt.replayed:
            return getattr(self.attempt.replayed.times, name)
        if name in FROM_CASE:
            return getattr(self.case, FROM_CASE[name])
        value = self.hops if name == "hops" else getattr(self.attempt, name)
        return value if isinstance(value, str) else identity.plain(value)

    def is_known_to_match(self, other: "Sample", names: tuple[str, ...]) -> bool:
        """Whether both attempts said the same, with no mask in that or in these fields to hide a difference."""
        masked = {*(self.attempt.masked or ()), *(other.attempt.masked or ())}
        has_same_past = not (self.attempt.turns or other.attempt.turns) or identity.same(self.input, other.input)
        is_readable = not (self.attempt.erased or other.attempt.erased)
        return (
            self.answer == other.answer
            and is_readable
            and has_same_past
            and masked.isdisjoint(("answer", "turns", *names))
        )

    def digest(self, names: tuple[str, ...]) -> str:
        """Equal for two samples exactly when they have the same question and agree on these fields."""
        if known := self._digests.get(names):
            return known
        fields = [self.field(name) for name in names if name not in NAMED_ONLY]
        later = {name: value for name in names if name in NAMED_ONLY and (value := self.field(name)) is not None}
        if self.attempt.turns:
            later["input"] = self.input
        self._digests[names] = identity.sample_digest(self.case, [*fields, later] if later else fields)
        return self._digests[names]
