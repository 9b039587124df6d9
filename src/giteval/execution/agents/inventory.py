"""Finds the prompts, tools and model clients that an agent's module holds, so that a run can pin them."""

from collections.abc import Iterable
from contextlib import suppress
from types import ModuleType
from typing import Any

from giteval.execution.agents.base import AgentDescription
from giteval.runtime.jsonable import is_a, jsonable

# Anything else on a client may be an address or a handle that differs from one process to the next.
_MODEL_SETTINGS = ("model", "model_name", "temperature", "top_p", "max_tokens", "seed", "reasoning_effort")


def describe_module(module: ModuleType, more_tools: Iterable[object] = ()) -> AgentDescription:
    prompts = {}
    tools = {}
    clients = {}
    named: list[tuple[str, Any]] = [*vars(module).items(), *(("", tool) for tool in more_tools)]
    for name, value in named:
        # The objects are the user's. One that cannot describe itself is still pinned by its file.
        with suppress(Exception):
            if isinstance(value, str) and name.isupper() and name.endswith(("PROMPT", "TEMPLATE", "INSTRUCTIONS")):
                prompts[name] = value
            elif is_a(value, "langchain", "BasePromptTemplate"):
                prompts[name] = value.pretty_repr()
            elif is_a(value, "langchain", "BaseTool"):
                from langchain_core.utils.function_calling import convert_to_openai_tool

                tools[value.name] = convert_to_openai_tool(value)["function"]
            elif is_a(value, "langchain", "BaseLanguageModel", "RunnableBinding"):
                model = getattr(value, "bound", value)
                settings = {key: getattr(model, key, None) for key in _MODEL_SETTINGS}
                known = {key: item for key, item in settings.items() if isinstance(item, str | int | float)}
                clients[name] = {"class": type(model).__name__, **known}
    return AgentDescription(prompts=jsonable(prompts), tools=jsonable(tools), clients=jsonable(clients))
