"""Tells when the code behind `file.py:name` or `package.module:name` has changed.

Only the statements that the function depends on count. A hash of whole files would make a check another criterion
whenever its neighbour, or the agent that it borrows a constant from, is edited.
"""

import ast
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path

from giteval.records.encoding.codec import digest
from giteval.runtime.usercode.imports import ModuleFinder, SourceModule
from giteval.runtime.usercode.loading import CodeError, locate, module_of

_EVERYTHING = "*"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_TAKING_METHODS = ("pop", "popitem", "popleft", "setdefault")


@dataclass(frozen=True)
class CodeVersion:
    # Of the function and the names that it reaches in its own file. Format 1 holds this alone, so it never changes.
    code: str
    # By module, all the code that it depends on. What it reads is seen when it runs.
    modules: dict[str, str]
    # By file, the lines of that code.
    lines: dict[Path, set[int]] = field(compare=False)


def _mentions(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _binds(statement: ast.AST) -> set[str]:
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, ast.Store)}


def _run_at_import(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in node.decorator_list if isinstance(node, _FUNCTIONS) else ast.iter_child_nodes(node):
        yield from _run_at_import(child)


def _changed_by(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The names whose values these may alter."""
    for node in nodes:
        if isinstance(node, ast.Global):
            yield from node.names
        elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            yield from _mentions(node.value)
        elif isinstance(node, ast.Delete):
            yield from _mentions(node)
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            # It is called for its effect: on what it is a method of, or on what it is given.
            yield from _mentions(call.func) if isinstance(call.func, ast.Attribute) else ()
            yield from (argument.id for argument in call.args if isinstance(argument, ast.Name))
        elif isinstance(node, ast.Attribute) and node.attr in _TAKING_METHODS:
            yield from _mentions(node.value)
        elif isinstance(node, _DEFINITIONS):
            yield from (name for d in node.decorator_list if "register" in ast.unparse(d) for name in _mentions(d))


def _aliases(statements: list[ast.stmt]) -> dict[str, set[str]]:
    """For each name, those whose value, or a part of it, it may hold."""
    found: dict[str, set[str]] = {}
    for node in (node for statement in statements for node in _run_at_import(statement)):
        if isinstance(node, ast.Assign | ast.For):
            value = node.value if isinstance(node, ast.Assign) else node.iter
            if not any(isinstance(inner, ast.Call | ast.BinOp) for inner in ast.walk(value)):
                for name in set[str]().union(
                    *map(_mentions, node.targets if isinstance(node, ast.Assign) else [node.target])
                ):
                    found.setdefault(name, set()).update(_mentions(value))
    return found


class _Source:
    def __init__(self, module: SourceModule) -> None:
        self.module = module
        try:
            text = decode_source(module.file.read_bytes())
            self.statements = ast.parse(text).body
        except (SyntaxError, ValueError) as error:
            raise CodeError(f"{module.file.name} does not import: {error}") from None
        self._lines = text.split("\n")
        self._functions = {s.name: s for s in self.statements if isinstance(s, _FUNCTIONS)}
        self._aliases = _aliases(self.statements)
        self._effects = [self._effects_of(statement) for statement in self.statements]
        self.wanted: set[str] = set()
        self.used: set[int] = set()

    def text(self, indices: Iterable[int]) -> list[str]:
        return ["\n".join(self._lines[line - 1] for line in self._span(index)) for index in sorted(indices)]

    def _span(self, index: int) -> range:
        statement = self.statements[index]
        first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
        return range(first, (statement.end_lineno or first) + 1)

    def lines_in_use(self) -> set[int]:
        return {line for index in self.used for line in self._span(index)}

    def reached_by_name(self, name: str) -> set[int]:
        wanted = {name}
        used: set[int] = set()
        while found := [i for i, s in enumerate(self.statements) if i not in used and _binds(s) & wanted]:
            used.update(found)
            wanted.update(*(_mentions(self.statements[index]) for index in found))
        return used

    def _effects_of(self, statement: ast.stmt) -> set[str]:
        """The names that it binds or alters when the module is imported, also through the module's functions."""
        if isinstance(statement, ast.If) and "__name__" in _mentions(statement.test):
            return set()
        nodes = list(_run_at_import(statement))
        nested = () if isinstance(statement, _DEFINITIONS) else nodes
        names = _binds(statement).union(*(_binds(n) for n in nested if isinstance(n, ast.stmt)))
        followed: set[str] = set()
        for node in nodes:
            if isinstance(node, ast.Name) and node.id in self._functions.keys() - followed:
                followed.add(node.id)
                nodes += ast.walk(self._functions[node.id])
        changed = list(_changed_by(nodes))
        for name in changed:
            changed += self._aliases.get(name, set()).difference(changed)
        return names.union(changed)

    def imports_for_effect(self) -> Iterator[str]:
        """What it imports and never mentions can only be there to alter something."""
        mentioned = set[str]().union(*map(_mentions, self.statements))
        for statement in self.statements:
            if isinstance(statement, ast.Import):
                yield from (a.name for a in statement.names if (a.asname or a.name).partition(".")[0] not in mentioned)

    def widen(self, names: set[str]) -> list[ast.stmt]:
        """Takes in all that these names depend on, and gives every statement that is now in use."""
        self.wanted |= names
        while found := [i for i in range(len(self.statements)) if i not in self.used and self._is_needed(i)]:
            self.used.update(found)
            self.wanted.update(*(_mentions(self.statements[index]) for index in found))
        return [self.statements[index] for index in sorted(self.used)]

    def _is_needed(self, index: int) -> bool:
        effects = self._effects[index]
        return _EVERYTHING in self.wanted or _EVERYTHING in effects or bool(effects & self.wanted)


def _attributes(name: str, statements: list[ast.stmt]) -> set[str]:
    """What they take from a module that they know by this name."""
    nodes = [node for statement in statements for node in ast.walk(statement)]
    taken = [node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == name]
    uses = sum(isinstance(node, ast.Name) and node.id == name for node in nodes)
    return set(taken) if taken and len(taken) == uses else {_EVERYTHING}


def _imported_names(source: _Source, statements: list[ast.stmt]) -> Iterator[tuple[str, set[str]]]:
    """Each module that they import, and the names that they need of it."""
    yield from ((name, {_EVERYTHING}) for name in source.imports_for_effect())
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            yield from ((alias.name, _attributes(alias.asname or alias.name, statements)) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = source.module.absolute(node)
            for alias in node.names:
                local = alias.asname or alias.name
                if alias.name == _EVERYTHING or source.wanted & {local, _EVERYTHING}:
                    yield parent, {alias.name}
                    yield f"{parent}.{alias.name}".lstrip("."), _attributes(local, statements)
        elif isinstance(node, ast.Call):
            yield from ((name, {_EVERYTHING}) for name in source.module.imported_by(node))


def _paths_named(statements: Iterable[ast.stmt], folders: list[Path]) -> Iterator[Path]:
    """Text that may be a path, alone or as the parts of `folder / "a" / "b"` or `join(folder, "a", "b")`."""
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Call | ast.BinOp | ast.Assign):
            texts = sorted(
                (n for n in ast.walk(node) if isinstance(n, ast.Constant)), key=lambda n: (n.lineno, n.col_offset)
            )
            parts = [text.value for text in texts if isinstance(text.value, str) and 0 < len(text.value) < 200][:8]
            for name in {*parts, "/".join(parts)}:
                if name and not os.path.isabs(name):
                    yield from (folder / name for folder in folders)


def code_version(base: Path, target: str) -> CodeVersion:
    file, name = locate(base, target)
    base = base.resolve()
    finder = ModuleFinder(base, file)
    if (found := module_of(base, target)) and found.root:
        finder.roots.append(str(found.root))
    own = _Source(SourceModule.at(file))
    on_path = [s for s in own.statements if isinstance(s, ast.Expr) and "sys.path" in ast.unparse(s)]
    finder.roots += sorted(str(path) for path in _paths_named(on_path, [file.parent, base]) if os.path.isdir(path))
    sources = {file: own}
    waiting = [(own, {name})]
    for source, names in waiting:
        if names <= source.wanted:
            continue
        for dotted, needed in _imported_names(source, source.widen(names)):
            for module in (m for m in finder.along(dotted) if m.name == dotted):
                # One that does not parse fails when the function is loaded or called.
                with suppress(CodeError):
                    sources[module.file] = sources.get(module.file) or _Source(module)
                    waiting.append((sources[module.file], needed))
    modules = {source.module.name: digest(source.text(source.used)) for source in sources.values()}
    lines = {path: source.lines_in_use() for path, source in sources.items()}
    return CodeVersion(digest(own.text(own.reached_by_name(name))), modules, lines)
