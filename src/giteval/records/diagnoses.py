"""Where a failure came from: giteval's suggestion, and a person's conclusion. Neither changes a verdict."""

from typing import Literal

from giteval.records.base import Frozen, Hash, Record

Layer = Literal[
    "infrastructure",
    "collection",
    "retrieval",
    "agent_loop",
    "prompt",
    "model",
    "citation",
    "judge",
    "insufficient_evidence",
]


class Finding(Frozen):
    """One piece of evidence, with the trace steps (from 1), blocks or judgments that show it."""

    layer: Layer
    text: str
    steps: list[int] = []
    blocks: list[str] = []
    judgments: list[Hash] = []


class Suggestion(Record):
    kind: Literal["suggestion"] = "suggestion"
    attempt: Hash
    revision: Hash
    rules: int
    layer: Layer
    findings: list[Finding]


class Conclusion(Record):
    kind: Literal["conclusion"] = "conclusion"
    attempt: Hash
    suggestion: Hash
    layer: Layer
    reason: str | None = None
    supersedes: list[Hash] = []
    author: str
    concluded_at: str
