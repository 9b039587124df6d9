"""`langgraph: file.py:name`: a graph, or a function that builds one."""

import copy
import inspect
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore

from giteval.execution.agents.base import Adapter, AgentError
from giteval.execution.agents.graph_tracer import GraphTracer
from giteval.execution.agents.inventory import inventory
from giteval.execution.replies import REPLY_KEYS, BadReplyError
from giteval.execution.session import Session, Setting, recording_of
from giteval.records.base import Input, Json
from giteval.records.definitions import Agent
from giteval.runtime.failures import StepBudgetError
from giteval.runtime.llm import as_messages
from giteval.runtime.settle import fields_of, settle
from giteval.runtime.usercode import load

DEFAULT_MAX_STEPS = 100


def _fresh_store(store: Any) -> InMemoryStore:
    """What the module put in an in-memory store belongs to the agent; what attempts put there does not."""
    if not isinstance(store, InMemoryStore):
        return InMemoryStore()
    fresh = copy.copy(store)
    fresh._data, fresh._vectors = copy.deepcopy(store._data), copy.deepcopy(store._vectors)
    return fresh


class GraphAgent(Adapter):
    is_async = True
    tracks_roles = True

    def __init__(self, agent: Agent, setting: Setting) -> None:
        super().__init__(agent, setting)
        self._name = agent.settings["langgraph"]
        self._keys: dict[str, str] = agent.settings.get("state", {})
        self._target, self._module = load(setting.base, self._name)
        try:
            self._sample = self._build(self._configuration(Session("preflight", setting)))
        except AgentError:
            raise
        except Exception as error:
            raise AgentError(f"{self._name} did not build a graph: {type(error).__name__}: {error}") from None
        self._check_keys()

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

    def _is_state(self, case_input: Input) -> bool:
        return isinstance(case_input, dict) and case_input.keys() <= set(self._state_keys() or case_input)

    def _build(self, configuration: Any) -> Any:
        graph: Any = self._target
        if not isinstance(graph, Pregel | StateGraph) and callable(graph):
            parameters = inspect.signature(graph).parameters.values()
            wants = any(p.name == "config" or p.default is p.empty for p in parameters)
            graph = graph(configuration) if wants else graph()
        graph = graph.compile() if isinstance(graph, StateGraph) else graph
        if not isinstance(graph, Pregel):
            raise AgentError(f"{self._name} is neither a LangGraph graph nor a function that returns one.")
        return graph

    def _configuration(self, session: Session) -> dict[str, Any]:
        return {
            # LangGraph counts the step that finds nothing left to do.
            "recursion_limit": (self.setting.max_steps or DEFAULT_MAX_STEPS) + 1,
            "configurable": {
                "thread_id": session.id,
                "models": session.models,
                "params": session.params,
                "session": session,
                # Reaches subgraphs that were compiled with a cache of their own.
                "__pregel_cache": None,
            },
        }

    def _isolated(self, graph: Any) -> Any:
        """A new `thread_id` is not a fresh session: the store and the node cache outlive it."""
        graphs = [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))]
        store = next((g.store for g in graphs if getattr(g, "store", None) is not None), None)
        built_for_this_attempt = store is not None and store is graph.store and store is not self._sample.store
        saves = any(getattr(g, "checkpointer", None) for g in graphs)
        return graph.copy(
            {
                "checkpointer": InMemorySaver() if saves else None,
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

    async def call(self, case_input: Input, session: Session) -> object:
        recording, configuration = recording_of(session), self._configuration(session)
        graph = self._isolated(self._build(configuration))
        try:
            state = await graph.ainvoke(
                self._state(case_input), {**configuration, "callbacks": [GraphTracer(recording)]}
            )
        except GraphRecursionError:
            steps = self.setting.max_steps or DEFAULT_MAX_STEPS
            raise StepBudgetError(f"the graph was still running after {steps} steps (`policy.max_steps`)") from None
        fields = fields_of(state)
        if fields and fields.get("__interrupt__"):
            recording.stop_reason = "interrupt"
            raise BadReplyError("the graph stopped at an interrupt, waiting for input that a case cannot give")
        return state if fields is None else self._reply(dict(fields))

    def _reply(self, state: dict[str, Any]) -> dict[str, object]:
        key = self._keys.get("answer", "messages" if "messages" in state else "answer")
        answer = state.get(key)
        if isinstance(answer, list) and answer and (key == "messages" or isinstance(answer[-1], BaseMessage)):
            answer = answer[-1]
            if getattr(answer, "type", None) == "human":
                raise BadReplyError("the graph added no message after the user's")
            answer = answer.get("content") if isinstance(answer, dict) else answer
            answer = answer[-1] if isinstance(answer, tuple) else answer
        if answer is None:
            raise BadReplyError(f"the graph ended with nothing in {key!r}")
        named = {name: state.get(source) for name, source in self._keys.items() if name in REPLY_KEYS}
        text = str(answer.text) if isinstance(answer, BaseMessage) else answer
        return {"citations": state.get("citations"), **named, "answer": text}

    def describe(self) -> dict[str, Json]:
        graphs = [self._sample, *(inner for _, inner in self._sample.get_subgraphs(recurse=True))]
        nodes = [node.bound for graph in graphs for node in getattr(graph, "nodes", {}).values()]
        tools = [tool for node in nodes for tool in getattr(node, "tools_by_name", {}).values()]
        drawn = self._sample.get_graph(xray=True)
        edges = (f"{edge.source} {'?>' if edge.conditional else '->'} {edge.target}" for edge in drawn.edges)
        return {
            **inventory(self._module, tools),
            "graph": settle({"nodes": sorted(drawn.nodes), "edges": sorted(edges)}),
        }
