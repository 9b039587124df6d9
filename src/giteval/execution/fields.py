"""The fields of an attempt and a trace on their way to the records: plain data, and not yet masked."""

from typing import Literal, TypedDict

from giteval.records.base import Json
from giteval.records.runs import AttemptOutcome, TraceStatus


class AttemptFields(TypedDict, total=False):
    outcome: AttemptOutcome
    error: dict[str, Json]
    answer: str
    contexts: list[dict[str, Json]]
    fused_context: str
    citations: list[str]
    source_names: dict[str, str]
    entities: list[str]
    tools: list[str]
    tool_calls: list[dict[str, Json]]
    unconfirmed_calls: list[dict[str, Json]]
    turns: list[dict[str, Json]]
    interrupts: list[Json]
    world: dict[str, Json]
    latency: float | None
    first_token: float
    usage: dict[str, int]
    cost: float
    timings: dict[str, float]
    counters: dict[str, float]
    metadata: dict[str, Json]
    models: list[str]
    roles_used: list[str]
    notes: list[str]
    trace_status: TraceStatus
    trace_summary: dict[str, int]
    step_totals: dict[str, dict[str, float]]
    trace_id: str | None
    # What calls that were read from messages leave out: a last message has no earlier ones. It is never stored.
    calls_may_lack: Literal["sub-agents", "earlier"]


class TraceFields(TypedDict):
    steps: list[dict[str, Json]]
    stop_reason: str
    cut: bool
