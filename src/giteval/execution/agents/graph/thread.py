"""One attempt's thread of a graph: what each turn adds to it, and where it waits."""

from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command, Interrupt

from giteval.execution.replies.reading import BadReplyError
from giteval.execution.session import Recording
from giteval.records.base import Json
from giteval.runtime.jsonable import fields_of


def _decision(value: Json) -> Json:
    if isinstance(value, bool):
        return {"type": "approve" if value else "reject"}
    return {"type": value} if isinstance(value, str) else value


def _answer_to(question: Any, value: Json, position: int) -> Json:
    """`HumanInTheLoopMiddleware` asks about all calls at once or about each, and takes decisions in its own form."""
    if not isinstance(question, dict):
        return value
    decisions = value.get("decisions", value) if isinstance(value, dict) else value
    if question.keys() >= {"action_requests", "review_configs"}:
        each = decisions if isinstance(decisions, list) else [decisions] * len(question["action_requests"])
        return {"decisions": [_decision(decision) for decision in each]}
    if question.get("type") == "tool_approval" and "tool_call_id" in question:
        if isinstance(decisions, list) and position >= len(decisions):
            raise BadReplyError(f"the graph asks about more calls than the {len(decisions)} that `resume` decides")
        return _decision(decisions[position] if isinstance(decisions, list) else decisions)
    return value


class KeepingSerializer(JsonPlusSerializer):
    """Keeps in memory what cannot be serialized, since a graph that has no checkpointer may hold any object."""

    def __init__(self) -> None:
        super().__init__(allowed_msgpack_modules=True)
        self._kept: dict[bytes, Any] = {}

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return super().dumps_typed(obj)
        except TypeError:
            key = str(id(obj)).encode()
            self._kept[key] = obj
            return "kept", key

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return self._kept[data[1]] if data[0] == "kept" else super().loads_typed(data)


@dataclass
class TurnResult:
    """What one turn did."""

    output: Any
    # The keys of the state that the turn wrote. None where the output is no state.
    written: dict[str, Any] | None
    interrupts: list[Json]


class GraphThread:
    def __init__(self, graph: Any, configuration: dict[str, Any], context: Any) -> None:
        self._graph = graph
        self._configuration = configuration
        self._context = context
        self._questions: list[Interrupt] = []
        self._is_at_breakpoint = False
        self._versions: dict[str, Any] = {}
        # The state as the last turn left it.
        self.state: dict[str, Any] = {}

    def resumption(self, value: Json) -> Command[Any] | None:
        if self._is_at_breakpoint:
            return None
        if not self._questions:
            raise BadReplyError("the turn has `resume`, but the graph had not stopped at an interrupt")
        # By id, since LangGraph takes a bare None or {} for no answer, and refuses a bare value for several.
        return Command(resume={q.id: _answer_to(q.value, value, index) for index, q in enumerate(self._questions)})

    async def advance(self, given: Any, tracer: Any, recording: Recording) -> TurnResult:
        output = await self._graph.ainvoke(given, {**self._configuration, "callbacks": [tracer]}, context=self._context)
        fields = fields_of(output)
        self.state = dict(fields or {})
        asked = {question.id: question for question in self.state.pop("__interrupt__", ())}
        waiting: list[str] = []
        written = self.state
        if self._graph.checkpointer:
            snapshot = await self._graph.aget_state(self._configuration)
            # The output has them as they happened, and the snapshot in the order of the model's calls.
            asked = {q.id: asked[q.id] for q in snapshot.interrupts if q.id in asked} | asked
            # A static breakpoint leaves no mark in the output.
            waiting = [] if asked else list(snapshot.next)
            before = self._versions
            self._versions = (await self._graph.checkpointer.aget(self._configuration))["channel_versions"]
            written = {k: v for k, v in written.items() if k not in before or before[k] != self._versions.get(k)}
        self._questions, self._is_at_breakpoint = list(asked.values()), bool(waiting)
        interrupts = [{"next": waiting}] if waiting else [recording.copier.copy(q.value) for q in self._questions]
        return TurnResult(output, None if fields is None else written, interrupts)
