"""Loads `file.py:name` or `package.module:name`."""

import importlib.util
import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from giteval.records.encoding.codec import digest
from giteval.records.encoding.file_names import recorded_name
from giteval.runtime.usercode.file_hashes import hash_file
from giteval.runtime.usercode.footprint import Footprint, by_module, watched
from giteval.runtime.usercode.imports import SourceModule, is_library, package_root, project
from giteval.runtime.usercode.targets import FoundModule, find_module, is_module_name


class CodeError(Exception):
    """The message says what is wrong with a target; the caller knows where it was written."""


_OURS = ("giteval", "__main__", "conftest")
# What each folder's code imported from beside itself, by module name, with the hash of the file.
_imported: dict[str, tuple[Path, str]] = {}
_folders: list[Path] = []
_put_on_path: set[str] = set()
_inputs: dict[Path, str | None] = {}
_footprints: dict[str, Footprint] = {}


def locate(base: Path, target: str) -> tuple[Path, str]:
    file, _, name = target.rpartition(":")
    if not (file.endswith(".py") or is_module_name(file)) or not name.isidentifier():
        raise CodeError(f"{target!r} is not of the form file.py:name or package.module:name.")
    if found := module_of(base, target):
        return found.file, name
    path = base / file
    if not path.is_file():
        raise CodeError(f"there is no file {file}. Paths are relative to the suite file.")
    return path.resolve(), name


def module_of(base: Path, target: str) -> FoundModule | None:
    """None for a target that names a file."""
    dotted = target.rpartition(":")[0]
    if not is_module_name(dotted):
        return None
    if found := find_module(base, dotted, _put_on_path):
        return found
    fix = "Install its package where giteval is installed, or name its file, as in file.py:name."
    raise CodeError(f"there is no module {dotted} in the suite's project or among the installed packages. {fix}")


def load(base: Path, target: str) -> tuple[object, ModuleType]:
    path, name = locate(base, target)
    found = module_of(base, target)
    dotted = target.rpartition(":")[0]
    label = dotted if found else path.name
    try:
        module = _import_by_name(dotted, found, base.resolve()) if found else _import(path, base.resolve())
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = f" at line {frames[-1].lineno}" if frames else ""
        raise CodeError(f"{label} does not import{line}: {type(error).__name__}: {error}") from None
    if not hasattr(module, name):
        raise CodeError(f"{label} does not define {name!r}.")
    return getattr(module, name), module


def footprint_of(base: Path, target: str) -> Footprint:
    """It lasts as long as the loaded code, which may keep what it read in an earlier run."""
    enter_project(base.resolve())
    return _footprints.setdefault(target, Footprint())


def note_inputs(files: Iterable[Path]) -> None:
    """Loaded code may hold what these files hold now, so it is loaded again once one has changed."""
    new = {file: _state(file) for file in files if file not in _inputs}
    _inputs.update(new)
    # Such as the modules of a parent repository, which lie outside the suite's folders.
    sources = {str(file): state for file, state in new.items() if state and str(file) in by_module}
    for name, module in sys.modules.copy().items() if sources else ():
        if (file := getattr(module, "__dict__", {}).get("__file__")) in sources:
            _imported.setdefault(name, (Path(file), sources[file]))


def _state(path: Path) -> str | None:
    return hash_file(path) if path.is_file() else str(sorted(path.iterdir())) if path.is_dir() else None


def forget_changed_code() -> None:
    """Lets a long-lived process, such as a notebook, run the code that is on disk now and gets pinned."""
    _note_imports()
    if any(_state(path) != was for path, was in (*_imported.values(), *_inputs.items())):
        _forget()


def _forget() -> None:
    for name, (path, _) in _imported.items():
        sys.modules.pop(name, None)
        by_module.pop(str(path), None)
        # Cached bytecode goes by size and whole seconds, so it can miss an edit.
        with suppress(OSError):
            Path(importlib.util.cache_from_source(str(path))).unlink()
    _imported.clear()
    _inputs.clear()
    _footprints.clear()
    importlib.invalidate_caches()


def enter_project(base: Path) -> None:
    if base not in _folders:
        # Another project's `tools.py` must not stand in for this one's.
        _note_imports()
        _forget()
        _folders[:] = [base]
        project[:] = [os.path.join(base, "")]
        sys.path[:] = [entry for entry in sys.path if entry not in _put_on_path]
        _put_on_path.clear()


def _search_first(*folders: Path) -> None:
    for folder in folders:
        if folder not in _folders:
            _folders.append(folder)
        if str(folder) in sys.path:
            sys.path.remove(str(folder))
        else:
            _put_on_path.add(str(folder))
        sys.path.insert(0, str(folder))


@contextmanager
def _importing() -> Iterator[None]:
    # Cached bytecode goes by size and whole seconds, so it can miss an edit; it would also dirty the tree.
    cached = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        with watched(Footprint(), this_thread=True):
            yield
    finally:
        sys.dont_write_bytecode = cached


def _import_by_name(dotted: str, found: FoundModule, base: Path) -> ModuleType:
    enter_project(base)
    _search_first(base)
    if not is_library(str(found.file)):
        if found.root:
            _search_first(found.root)
        elif (root := package_root(found.file)) not in _folders:
            _folders.append(root)
    importlib.invalidate_caches()
    with _importing():
        module = importlib.import_module(dotted)
    _note_imports()
    if Path(module.__file__ or "").resolve() != found.file:
        raise ImportError(f"another module has this name, so {found.file.name} is hidden. Rename it.")
    return module


def _import(path: Path, base: Path) -> ModuleType:
    enter_project(base)
    _search_first(base, path.parent)
    name = _module_name(path)
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        code = compile(path.read_bytes(), str(path), "exec", dont_inherit=True)
        with _importing():
            exec(code, module.__dict__)
    except BaseException:
        del sys.modules[name]
        raise
    _imported[name] = (path, hash_file(path))
    _note_imports()
    return module


def _module_name(path: Path) -> str:
    """The dotted name for a file in a package, so that its relative imports work."""
    root = package_root(path)
    if root == path.parent:
        return f"giteval_user_{digest(recorded_name(str(path)))[:12]}"
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
        _put_on_path.add(str(root))
    return SourceModule.at(path).name


def _note_imports() -> None:
    if not _folders:
        return
    prefixes = tuple(str(folder / "_")[:-1] for folder in _folders)
    for name, module in sys.modules.copy().items():
        file = getattr(module, "__dict__", {}).get("__file__")
        if name in _imported or not isinstance(file, str) or not file.startswith(prefixes):
            continue
        if not (is_library(file) or name.partition(".")[0] in _OURS or name.startswith("test_")):
            # One whose file is gone matches no state, and so is forgotten.
            _imported[name] = (Path(file), _state(Path(file)) or "gone")
