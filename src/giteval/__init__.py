"""A git-native evaluation bench for LLM and RAG agents."""

from giteval.errors import GitevalError, InfrastructureError
from giteval.version import __version__

__all__ = ["GitevalError", "InfrastructureError", "__version__"]
