"""The process in which a commit's agent is loaded or called. It cannot import the user's checkout."""

import os
import pickle
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from giteval.execution.agents import worker
from giteval.runtime.usercode.imports import is_library


@dataclass(frozen=True)
class Redirection:
    """From the checkout to the worktree. It is also a finder, for editable installs that bring their own."""

    checkout: Path
    worktree: Path

    def moved(self, name: str | Path) -> Path:
        path = Path(name).resolve()
        is_own = path.is_relative_to(self.checkout) and not path.is_relative_to(self.worktree)
        if not is_own or is_library(f"{path}/") or path.is_relative_to(sys.base_prefix + "/lib"):
            return path
        return self.worktree / path.relative_to(self.checkout)

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        found = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        if (spec := next(filter(None, found), None)) is None:
            return None
        places = spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else [])
        folders = [self.moved(place).parent for place in places if self.moved(place) != Path(place).resolve()]
        if not folders:
            return spec
        if then := PathFinder.find_spec(name, list(map(str, folders))):
            return then
        raise ModuleNotFoundError(f"this commit has no module {name!r}", name=name)

    def install(self) -> None:
        entries = {entry: str(self.moved(entry)) for entry in sys.path}
        own = [new for new in entries.values() if Path(new).is_relative_to(self.worktree)]
        sys.path[:] = [new if new in own else old for old, new in entries.items()]
        sys.meta_path.insert(0, self)
        # For the programs that the agent starts. giteval's own folder is imported already.
        inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        os.environ["PYTHONPATH"] = os.pathsep.join([*own, *(str(self.moved(entry)) for entry in inherited)])


def _inspect() -> None:
    """Answers with the agent and its config, or with why it does not load."""
    from giteval.errors import GitevalError, Problem
    from giteval.execution.agents.registry import load_in_process
    from giteval.suites.agents import declare_agent

    folder, document, config, tasks = pickle.load(sys.stdin.buffer)
    os.chdir(folder)
    with os.fdopen(os.dup(1), "wb") as results:
        os.dup2(2, 1)
        try:
            problems: list[Problem] = []
            if (declared := declare_agent(document, config.base, problems)) is None:
                raise GitevalError("invalid_plan", [Problem("", problem.message) for problem in problems])
            agent = declared.record
            config = config.for_agent(agent)
            adapter = load_in_process(agent, config)
            for name, task in tasks.items():
                adapter.check_input(task.first_input)
                adapter.check_task(name, task)
            pickle.dump((agent, adapter.describe(), config), results)
        except Exception as error:
            pickle.dump(str(error), results)
    os._exit(0)


if __name__ == "__main__":
    checkout, worktree, job = sys.argv[1:]
    Redirection(Path(checkout), Path(worktree)).install()
    {"inspect": _inspect, "attempt": worker.main}[job]()
