"""Loads `file.py:name`, and tells when the code behind that name has changed."""

import ast
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from giteval.records.codec import digest, hash_bytes


class CodeError(Exception):
    """The message says what is wrong with a target; the caller knows where it was written."""


# What each folder's code imported from beside itself, by module name, with the hash of the file.
_imported: dict[str, tuple[Path, str]] = {}
_folders: list[Path] = []


def locate(base: Path, target: str) -> tuple[Path, str]:
    file, _, name = target.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise CodeError(f"{target!r} is not of the form file.py:name.")
    path = base / file
    if not path.is_file():
        raise CodeError(f"there is no file {file}. Paths are relative to the suite file.")
    return path.resolve(), name


def load(base: Path, target: str) -> tuple[object, ModuleType]:
    path, name = locate(base, target)
    try:
        module = _import(path, base.resolve())
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = f" at line {frames[-1].lineno}" if frames else ""
        raise CodeError(f"{path.name} does not import{line}: {type(error).__name__}: {error}") from None
    if not hasattr(module, name):
        raise CodeError(f"{path.name} does not define {name!r}.")
    return getattr(module, name), module


def forget_changed_code() -> None:
    """Lets a long-lived process, such as a notebook, run the code that is on disk now and gets pinned."""
    _note_imports()
    if any(not path.is_file() or hash_bytes(path.read_bytes()) != was for path, was in _imported.values()):
        _forget()


def _forget() -> None:
    for name in _imported:
        sys.modules.pop(name, None)
    _imported.clear()
    importlib.invalidate_caches()


def _import(path: Path, base: Path) -> ModuleType:
    if base not in _folders:
        # Another project's `tools.py` must not stand in for this one's.
        _note_imports()
        _forget()
        _folders.clear()
    for folder in (base, path.parent):
        if folder not in _folders:
            _folders.append(folder)
        if str(folder) in sys.path:
            sys.path.remove(str(folder))
        sys.path.insert(0, str(folder))
    name = _module_name(path)
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Cached bytecode goes by size and whole seconds, so it can miss an edit; it would also dirty the tree.
    cached, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), module.__dict__)
    except BaseException:
        del sys.modules[name]
        raise
    finally:
        sys.dont_write_bytecode = cached
    _imported[name] = (path, hash_bytes(path.read_bytes()))
    _note_imports()
    return module


def _module_name(path: Path) -> str:
    """The dotted name for a file in a package, so that its relative imports work."""
    parts, root = [path.stem], path.parent
    while (root / "__init__.py").is_file():
        parts.insert(0, root.name)
        root = root.parent
    if len(parts) == 1:
        return f"giteval_user_{digest(str(path))[:12]}"
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    return ".".join(parts)


def _note_imports() -> None:
    prefixes = tuple(str(folder / "_")[:-1] for folder in _folders)
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        ours = name.partition(".")[0] in ("giteval", "__main__", "conftest") or name.startswith("test_")
        if ours or name in _imported or not isinstance(file, str) or not file.startswith(prefixes):
            continue
        if "site-packages" not in file and (path := Path(file)).is_file():
            _imported[name] = (path, hash_bytes(path.read_bytes()))


def fingerprint(base: Path, target: str) -> str:
    """A hash of the named function and of what it uses from its own file.

    A hash of the whole file would make every check beside an edited function a different criterion.
    """
    path, name = locate(base, target)
    try:
        source = importlib.util.decode_source(path.read_bytes())
        statements = ast.parse(source).body
    except (SyntaxError, ValueError) as error:
        raise CodeError(f"{path.name} does not import: {error}") from None
    lines = source.split("\n")
    wanted, used = {name}, dict[int, str]()
    while found := [(i, s) for i, s in enumerate(statements) if i not in used and _binds(s) & wanted]:
        for index, statement in found:
            first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
            used[index] = "\n".join(lines[first - 1 : statement.end_lineno])
            wanted |= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    return digest([used[index] for index in sorted(used)])


def _binds(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, ast.Store)}
