"""Lets a graph be awaited although some of its LangChain middleware has only a synchronous hook."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from langchain_core.runnables.config import run_in_executor
from langgraph.pregel import Pregel

# Such middleware inherits these methods, which only raise. They are given by name, as `langchain` may be absent.
_STUB_HOOKS = ("AgentMiddleware.awrap_model_call", "AgentMiddleware.awrap_tool_call")


def _enclosed(function: Any) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            yield from cell.cell_contents if isinstance(cell.cell_contents, list) else [cell.cell_contents]


def _lacks_async_hook(node: Any) -> bool:
    """`create_agent` keeps its middleware only in the closures that chain the hooks."""
    waiting = [getattr(node, "afunc", None), getattr(node, "_awrap_tool_call", None)]
    seen = set()
    while waiting:
        function = waiting.pop()
        if inspect.isfunction(function) and function not in seen:
            seen.add(function)
            if function.__qualname__ in _STUB_HOOKS:
                return True
            if function.__module__ == "langchain.agents.factory":
                waiting.extend(_enclosed(function))
    return False


def awaitable_nodes(graph: Any) -> dict[str, Any]:
    """The graph's nodes, with copies that run in a thread in place of those that cannot be awaited."""
    nodes = dict(graph.nodes)
    for name, node in graph.nodes.items():
        if isinstance(node.bound, Pregel):
            nodes[name] = node.copy({"bound": node.bound.copy({"nodes": awaitable_nodes(node.bound)})})
        elif _lacks_async_hook(node.bound):
            threaded = copy.copy(node.bound)
            threaded.afunc = partial(_in_thread, node.bound.func)
            nodes[name] = node.copy({"bound": threaded})
    return nodes


async def _in_thread(function: Any, *args: Any, **kwargs: Any) -> Any:
    return await run_in_executor(None, partial(function, *args, **kwargs))
