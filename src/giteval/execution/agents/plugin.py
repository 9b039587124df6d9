"""`plugin: NAME`: a function that another package offers under the entry point group `giteval.agents`."""

import sys
from importlib import metadata
from pathlib import Path
from types import ModuleType

from giteval.errors import nearest
from giteval.execution.agents.base import AgentDescription, AgentError
from giteval.execution.agents.python import PythonAgent


class PluginAgent(PythonAgent):
    def _load(self, target: str) -> tuple[object, ModuleType]:
        offered = {entry.name: entry for entry in metadata.entry_points(group="giteval.agents")}
        if target not in offered:
            raise AgentError(f"no installed package offers the agent {target!r}. {nearest(target, offered)}")
        self._entry = offered[target]
        try:
            function = self._entry.load()
        except Exception as error:
            raise AgentError(f"{self._entry.value} does not import: {error}") from None
        if file := getattr(sys.modules.get(self._entry.module), "__file__", None):
            self.entry_file = Path(file).resolve()
        return function, ModuleType(target)

    def describe(self) -> AgentDescription:
        package = self._entry.dist
        return AgentDescription(clients={package.name: {"version": package.version}} if package else {})
