"""Follows import statements to the files that they name, without running any."""

import ast
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

_NOT_THE_USERS = tuple(
    f"{Path(folder).resolve()}/" for folder in (sysconfig.get_path("stdlib"), Path(__file__).parents[2])
)
_INSTALLED = re.compile(r".*[/\\](?:site|dist)-packages[/\\]", re.DOTALL)
# The folder of the suite whose code is loaded, ending in a separator.
project: list[str] = []


def is_library(path: str) -> bool:
    """A `site-packages` folder that holds the project itself does not count as a library."""
    installed = _INSTALLED.match(path)
    return path.startswith(_NOT_THE_USERS) or bool(installed and not any(p.startswith(installed[0]) for p in project))


def package_root(file: Path) -> Path:
    root = file.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    return root


@dataclass(frozen=True)
class SourceModule:
    name: str
    file: Path

    @classmethod
    def at(cls, file: Path) -> "SourceModule":
        return cls(".".join(file.relative_to(package_root(file)).with_suffix("").parts), file)

    def absolute(self, statement: ast.ImportFrom) -> str:
        parts = self.name.removesuffix(".__init__").split(".") + ["__init__"] * (self.file.name == "__init__.py")
        package = parts[: -statement.level] if statement.level else []
        return ".".join([*package, *filter(None, [statement.module])])

    def imported_by(self, node: ast.AST) -> Iterator[str]:
        """Every name that may be a module."""
        for inner in ast.walk(node):
            if isinstance(inner, ast.Import):
                yield from (alias.name for alias in inner.names)
            elif isinstance(inner, ast.ImportFrom):
                parent = self.absolute(inner)
                yield from (f"{parent}.{alias.name}".lstrip(".") for alias in inner.names)
            elif isinstance(inner, ast.Call) and ast.unparse(inner.func).endswith(("import_module", "__import__")):
                yield from (a.value for a in inner.args[:1] if isinstance(a, ast.Constant) and isinstance(a.value, str))


class ModuleFinder:
    def __init__(self, base: Path, file: Path) -> None:
        self.roots = [str(package_root(file)), str(file.parent), str(base.resolve())]
        # The package that a suite names is the user's, wherever it is installed.
        self._own = SourceModule.at(file).name.partition(".")[0] if is_library(str(file)) else None

    def _top(self, name: str) -> ModuleSpec | None:
        with suppress(ImportError, ValueError):
            return PathFinder.find_spec(name, self.roots) or find_spec(name)
        return None

    def along(self, name: str) -> list[SourceModule]:
        """The user's modules that importing this name runs, outermost first."""
        top, *rest = name.split(".")
        spec = self._top(top) if top else None
        found = []
        reached = top
        while spec and (top == self._own or not is_library(spec.origin or "")):
            if spec.origin and spec.origin.endswith(".py"):
                found.append(SourceModule(reached, Path(spec.origin).resolve()))
            if not rest or not spec.submodule_search_locations:
                break
            reached = f"{reached}.{rest[0]}"
            spec = PathFinder.find_spec(rest.pop(0), list(spec.submodule_search_locations))
        return found

    def closure(self, files: Iterable[Path]) -> tuple[set[Path], set[str]]:
        """These and all the user's modules that they import, and the top names of the libraries that those do."""
        reached = set(files)
        waiting = [SourceModule.at(file) for file in reached]
        libraries = set()
        for module in waiting:
            with suppress(OSError, SyntaxError, ValueError, RecursionError):
                for name in {module.name, *module.imported_by(ast.parse(module.file.read_bytes()))}:
                    found = self.along(name)
                    waiting += [other for other in found if other.file not in reached]
                    reached.update(other.file for other in found)
                    top = name.partition(".")[0]
                    libraries.update([] if found and top != self._own else [top])
        return reached, libraries - sys.stdlib_module_names
