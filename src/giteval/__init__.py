"""A git-native evaluation bench for LLM and RAG agents. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from giteval.errors import GitevalError, InfrastructureError
from giteval.version import __version__

if TYPE_CHECKING:
    from giteval.api import Comparison, Result, arun, compare, gate, judge, load, run
    from giteval.execution.session import Session

__all__ = [
    "Comparison",
    "GitevalError",
    "InfrastructureError",
    "Result",
    "Session",
    "__version__",
    "arun",
    "compare",
    "gate",
    "judge",
    "load",
    "run",
]


def __getattr__(name: str) -> object:
    # On first use, so that `--help` and unrelated pytest runs import next to nothing.
    if name not in __all__:
        raise AttributeError(f"module 'giteval' has no attribute {name!r}")
    return getattr(import_module("giteval.execution.session" if name == "Session" else "giteval.api"), name)
