"""`langgraph: file.py:name`: a graph, or a function that builds one."""

import copy
import inspect
from dataclasses import is_dataclass, replace
from typing import Any

from langgraph.channels import LastValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore
from pydantic import BaseModel, ValidationError

from giteval.execution.agents.base import Adapter, AgentDescription, AgentError, Observable
from giteval.execution.agents.graph.hooks import awaitable_nodes
from giteval.execution.agents.graph.replies import reply_in
from giteval.execution.agents.graph.thread import GraphThread, KeepingSerializer
from giteval.execution.agents.graph.tracer import GraphTracer
from giteval.execution.agents.inventory import describe_module
from giteval.execution.attachments import AttachedFiles
from giteval.execution.replies.reading import BadReplyError
from giteval.execution.session import RunConfig, Session, recording_of
from giteval.records.base import Input, Json
from giteval.records.definitions import Agent
from giteval.runtime.background import on_loop
from giteval.runtime.jsonable import jsonable
from giteval.runtime.llm.failures import StepBudgetError
from giteval.runtime.messages.chat import as_messages
from giteval.runtime.usercode.loading import load

DEFAULT_MAX_STEPS = 100


def _fresh_store(store: Any) -> InMemoryStore:
    """What the module put in an in-memory store belongs to the agent; what attempts put there does not."""
    if not isinstance(store, InMemoryStore):
        return InMemoryStore()
    # Through `put`, each item would be embedded, and paid for, again.
    fresh = copy.copy(store)
    fresh._data = copy.deepcopy(store._data)
    fresh._vectors = copy.deepcopy(store._vectors)
    return fresh


def _with_subgraphs(graph: Any) -> list[Any]:
    return [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))]


class GraphAgent(Adapter):
    observable = Observable.PROCESS
    is_async = True
    tracks_roles = True

    def __init__(self, agent: Agent, config: RunConfig) -> None:
        super().__init__(agent, config)
        self._name = agent.settings["langgraph"]
        self._keys: dict[str, str] = agent.settings.get("state", {})
        self._target, self._module = load(config.base, self._name)
        try:
            built = self._build(self._configuration(Session("preflight", config)))
            self._sample = self._compiled(
                on_loop(built).result(config.timeout) if inspect.isawaitable(built) else built
            )
        except AgentError:
            raise
        except Exception as error:
            raise AgentError(f"{self._name} did not build a graph: {type(error).__name__}: {error}") from None
        self._check_keys()
        nodes = [node.bound for graph in _with_subgraphs(self._sample) for node in getattr(graph, "nodes", {}).values()]
        self._tools = [tool for node in nodes for tool in getattr(node, "tools_by_name", {}).values()]

    def _check_keys(self) -> None:
        state = self._state_keys()
        for key in self._keys.values():
            if state and key not in state:
                raise AgentError(f"`state` names {key!r}, but the graph's state has {', '.join(state)}.")
        if state and "messages" not in state and "answer" not in self._keys and "answer" not in state:
            fix = "Name its keys, as in `state: {input: question, answer: reply}`."
            raise AgentError(f"the graph's state has {', '.join(state)}, and no `messages`. {fix}")

    def _state_keys(self) -> list[str]:
        return list(getattr(getattr(self._sample, "builder", None), "channels", ()))

    def check_input(self, case_input: Input) -> None:
        state = self._state_keys()
        if state and not ("messages" in state or "input" in self._keys or self._is_state(case_input)):
            raise AgentError(f"say which of {', '.join(state)} takes the input, as in `state: {{input: question}}`.")

    def given(self, case_input: Input, files: AttachedFiles) -> Json:
        return files.with_paths(files.attachments.with_files_as_parts(case_input))

    def check_context(self, context: dict[str, Json] | None) -> None:
        self._context(context)

    def _context(self, of_case: dict[str, Json] | None) -> Any:
        of_agent = self.agent.settings.get("context")
        if of_agent is None and of_case is None:
            return None
        context = copy.deepcopy({**(of_agent or {}), **(of_case or {})})
        schema = self._sample.context_schema
        if not (isinstance(schema, type) and (is_dataclass(schema) or issubclass(schema, BaseModel))):
            return context
        try:
            return schema(**context)
        except ValidationError as error:
            problem = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        except Exception as error:
            problem = str(error)
        raise AgentError(f"`context` does not fit the graph's {schema.__name__} ({problem}). Correct its keys.")

    def _is_state(self, case_input: Input) -> bool:
        return isinstance(case_input, dict) and case_input.keys() <= set(self._state_keys() or case_input)

    def _build(self, configuration: Any) -> Any:
        graph: Any = self._target
        if not isinstance(graph, Pregel | StateGraph) and callable(graph):
            parameters = inspect.signature(graph).parameters.values()
            wants = any(p.name == "config" or p.default is p.empty for p in parameters)
            graph = graph(configuration) if wants else graph()
        return graph

    def _compiled(self, graph: Any) -> Any:
        graph = graph.compile() if isinstance(graph, StateGraph) else graph
        if not isinstance(graph, Pregel):
            raise AgentError(f"{self._name} is neither a LangGraph graph nor a function that returns one.")
        return graph

    def _configuration(self, session: Session) -> dict[str, Any]:
        return {
            # LangGraph counts the step that finds nothing left to do.
            "recursion_limit": (self.config.max_steps or DEFAULT_MAX_STEPS) + 1,
            "configurable": {
                "thread_id": session.id,
                "models": session.models,
                "params": session.params,
                "session": session,
                # Or a subgraph that was compiled with a cache would write this attempt's results into it.
                "__pregel_cache": None,
            },
        }

    def _isolated(self, graph: Any, *, may_interrupt: bool) -> Any:
        """A new `thread_id` is not a fresh session: the store and the node cache outlive it."""
        graphs = _with_subgraphs(graph)
        store = next((g.store for g in graphs if getattr(g, "store", None) is not None), None)
        built_for_this_attempt = store is not None and store is graph.store and store is not self._sample.store
        saves = any(getattr(g, "checkpointer", None) for g in graphs)
        pauses = may_interrupt or any(
            getattr(g, "interrupt_before_nodes", None) or getattr(g, "interrupt_after_nodes", None) for g in graphs
        )
        return graph.copy(
            {
                "nodes": awaitable_nodes(graph),
                "checkpointer": InMemorySaver(serde=KeepingSerializer()) if saves or pauses else None,
                "store": store if store is None or built_for_this_attempt else _fresh_store(store),
                "cache": None,
            }
        )

    def _state(self, case_input: Input) -> Any:
        if "input" in self._keys:
            return {self._keys["input"]: case_input}
        if self._is_state(case_input):
            return case_input
        return {"messages": as_messages(case_input)}

    def _next_state(self, messages: list[dict[str, Json]]) -> Any:
        said = messages[-1]["content"]
        # Without a reducer, the new message would take the place of the history.
        forgets = "input" not in self._keys and isinstance(self._sample.channels.get("messages"), LastValue)
        return self._state(messages if forgets else said if "input" in self._keys else messages[-1:])

    async def _thread(self, session: Session) -> GraphThread:
        recording = recording_of(session)
        if not isinstance(recording.kept, GraphThread):
            configuration = self._configuration(session)
            built = self._build(configuration)
            graph = self._compiled(await built if inspect.isawaitable(built) else built)
            graph = self._isolated(graph, may_interrupt=recording.task.may_interrupt)
            recording.traced_tools |= {tool.name for tool in self._tools}
            recording.kept = GraphThread(graph, configuration, self._context(recording.task.context))
        return recording.kept

    async def call(self, case_input: Input, session: Session) -> object:
        recording = recording_of(session)
        thread = await self._thread(session)
        resumed = None
        if recording.turn is None:
            given = self._state(case_input)
        elif recording.turn.user is None:
            given, resumed = thread.resumption(copy.deepcopy(recording.turn.resume)), thread.state
        else:
            given = self._next_state(as_messages(case_input))
        recording.stop_reason = None
        tracer = GraphTracer(recording)
        try:
            result = await thread.advance(given, tracer, recording)
        except GraphRecursionError:
            steps = self.config.max_steps or DEFAULT_MAX_STEPS
            raise StepBudgetError(f"the graph was still running after {steps} steps (`policy.max_steps`)") from None
        recording.observed["interrupts"] = result.interrupts
        if result.interrupts:
            recording.stop_reason = "interrupt"
            if not recording.task.may_interrupt:
                fix = "If it should, add `check: interrupted`, or give the case `turns` with a `resume`"
                raise BadReplyError(f"the graph stopped at an interrupt. {fix}")
        elif (result.written or {}).get("structured_response") is not None:
            recording.not_calls.update(tracer.latest_calls)
        if result.written is None and not result.interrupts:
            return result.output
        key = self._keys.get("answer", "messages" if "messages" in thread.state else "answer")
        return reply_in(result.written or {}, self._keys, key, resumed=resumed, stopped=bool(result.interrupts))

    def describe(self) -> AgentDescription:
        drawn = self._sample.get_graph(xray=True)
        edges = (f"{edge.source} {'?>' if edge.conditional else '->'} {edge.target}" for edge in drawn.edges)
        return replace(
            describe_module(self._module, self._tools),
            graph=jsonable({"nodes": sorted(drawn.nodes), "edges": sorted(edges)}),
        )
