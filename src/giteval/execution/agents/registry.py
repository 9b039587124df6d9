"""Picks the adapter for an agent. Each is imported only when a suite uses it."""

from importlib import import_module

from giteval.execution.agents.base import Adapter, AgentError
from giteval.execution.agents.isolated import IsolatedAgent
from giteval.execution.agents.recorded import RecordedAgent
from giteval.execution.session import RunConfig
from giteval.records.base import Json
from giteval.records.definitions import Agent
from giteval.runtime.llm.client import keep_litellm_offline
from giteval.runtime.usercode.footprint import watched
from giteval.runtime.usercode.loading import CodeError, footprint_of, load, locate

_ADAPTERS = {
    "python": ("python", "PythonAgent"),
    "langgraph": ("graph.adapter", "GraphAgent"),
    "http": ("http", "HttpAgent"),
    "command": ("command", "CommandAgent"),
    "plugin": ("plugin", "PluginAgent"),
    "model": ("model", "ModelAgent"),
}


def load_in_process(agent: Agent, config: RunConfig) -> Adapter:
    module, name = _ADAPTERS[agent.type]
    # The agent's own code may be the first to import it.
    keep_litellm_offline()
    kind: type[Adapter] = getattr(import_module(f"{__package__}.{module}"), name)
    if not agent.traits.is_imported:
        return kind(agent, config)
    target = agent.settings[agent.type]
    try:
        footprint = footprint_of(config.base, f"{agent.type} {target}")
        if agent.traits.has_target:
            # Its module is watched by itself. The watch below is for what a graph's builder reads.
            load(config.base, target)
        with watched(footprint, this_thread=True):
            adapter = kind(agent, config)
        if agent.traits.has_target:
            adapter.entry_file = locate(config.base, target)[0]
    except CodeError as error:
        raise AgentError(str(error)) from None
    adapter.footprint = footprint
    return adapter


def load_agent(agent: Agent, config: RunConfig, recorded: dict[str, list[dict[str, Json]]]) -> Adapter:
    if agent.traits.is_recorded:
        return RecordedAgent(agent, config, recorded)
    adapter = load_in_process(agent, config)
    return IsolatedAgent(adapter) if agent.settings.get("isolate") else adapter
