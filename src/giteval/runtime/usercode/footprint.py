"""Sees which files and libraries a user's code touches, through Python's audit events."""

import inspect
import os
import shlex
import sys
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import FrameType
from typing import Any
from urllib.parse import unquote, urlsplit

from giteval.runtime.usercode.imports import ModuleFinder, is_library

_WRITING = os.O_WRONLY | os.O_RDWR
_PROGRAMS = frozenset({"subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.startfile"})
_FORKS = frozenset({"os.fork", "os.forkpty"})
_NATIVE = frozenset({"ctypes.dlopen", "ctypes.dlsym"})
_FILES = frozenset({"open", "exec", "os.rename", "os.listdir", "os.scandir", "sqlite3.connect"})
_EVENTS = _PROGRAMS | _FORKS | _NATIVE | _FILES | {"import"}
# These start programs to ask about the machine, as SDKs do for their user agent, and never about the project.
_ASK_ABOUT_THE_MACHINE = ("platform", "uuid", "ctypes.util", "distro", "distro.distro")
_LISTING_FOR_IMPORTS = ("importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "importlib_metadata")
_STARTED_A_PROGRAM = "started another process"
_CALLED_NATIVE_CODE = "called native code"
_NOT_UNDERSTOOD = "did something that giteval could not follow"
# True in giteval's own work. A thread that an agent starts has no context, and so is the agent's.
is_own_work: ContextVar[bool] = ContextVar("giteval_own_work", default=False)


@dataclass
class Footprint:
    """Paths are absolute."""

    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
    # Given to a program or a database, which may read or write them.
    handed_over: set[str] = field(default_factory=set)
    libraries: set[str] = field(default_factory=set)
    # What it did that audit events cannot follow, such as starting another process.
    blind_spots: set[str] = field(default_factory=set)

    def add(self, other: "Footprint") -> None:
        for name, seen in vars(other).items():
            getattr(self, name).update(seen)

    def copy(self) -> "Footprint":
        """Safe while the agent's threads go on adding."""
        return Footprint(**{name: seen.copy() for name, seen in vars(self).items()})

    def __len__(self) -> int:
        return sum(map(len, vars(self).values()))


_watching: list[Footprint] = []
# By module and line, what was done while it was imported under watch. That is not done again for a later user.
by_module: dict[str, dict[int, Footprint]] = {}


def _users_paths(path: object) -> set[str]:
    """The path as it was named and with its links resolved. A library's path gives nothing."""
    if not isinstance(path, str | bytes | os.PathLike):
        return set()
    absolute = os.path.abspath(os.fsdecode(path))
    if is_library(absolute) or f"{os.sep}__pycache__" in absolute:
        return set()
    return {
        name
        for name in (absolute, os.path.realpath(path if isinstance(path, str) else absolute))
        if not is_library(name)
    }


def _callers() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_filename != __file__:
            yield frame
        frame = frame.f_back


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _importing_line() -> list[Footprint]:
    """The footprint of the line at which a user's module is being imported, if one is."""
    modules = (f for f in _callers() if f.f_code.co_name == "<module>" and not is_library(f.f_code.co_filename))
    frame = next(modules, None)
    if frame is None or _module_of(frame) == "__main__":
        return []
    lines = by_module.setdefault(os.path.realpath(frame.f_code.co_filename), {})
    return [lines.setdefault(frame.f_lineno, Footprint())]


def _words(command: Any) -> list[str]:
    """A command's arguments, and the words of any argument that is a shell's command line."""
    words = [os.fsdecode(word) for word in (command if isinstance(command, list | tuple) else [command])]
    for line in [word for word in words if " " in word]:
        with suppress(ValueError):
            words += shlex.split(line)
    return words


def _touched(event: str, arguments: tuple[Any, ...]) -> Iterator[tuple[str, object]]:
    if event == "open":
        yield "written" if arguments[2] & _WRITING else "read", arguments[0]
    elif event == "exec":
        # A module that has cached bytecode is run without its source being opened.
        if getattr(arguments[0], "co_name", None) == "<module>" and arguments[0].co_filename.endswith(".py"):
            yield "read", arguments[0].co_filename
    elif event == "os.rename":
        yield "written", arguments[1]
    elif event == "sqlite3.connect":
        name = os.fsdecode(arguments[0])
        yield "handed_over", unquote(urlsplit(name).path) if name.startswith("file:") else name
    elif event == "subprocess.Popen":
        yield from (("handed_over", os.path.join(arguments[2] or "", word)) for word in _words(arguments[1]))
    elif event == "os.system":
        yield from (("handed_over", word) for word in _words(arguments[0]))
    elif event in ("os.listdir", "os.scandir") and not _module_of(next(_callers())).startswith(_LISTING_FOR_IMPORTS):
        yield "listed", "." if arguments[0] is None else arguments[0]


def _blind_spot(event: str, arguments: tuple[Any, ...]) -> str | None:
    if event in _PROGRAMS or event in _FORKS:
        return None if any(_module_of(frame) in _ASK_ABOUT_THE_MACHINE for frame in _callers()) else _STARTED_A_PROGRAM
    if event == "open" and isinstance(arguments[0], int):
        # It spawns with no event of its own, and then opens a pipe to the child.
        return _STARTED_A_PROGRAM if _module_of(next(_callers())).startswith("multiprocessing.popen") else None
    if event in _NATIVE:
        caller = next(frame for frame in _callers() if not _module_of(frame).startswith("ctypes"))
        is_users = not (is_library(caller.f_code.co_filename) or caller.f_code.co_filename.startswith("<frozen"))
        return _CALLED_NATIVE_CODE if is_users else None
    if event == "import" and arguments[1] and arguments[1].endswith(tuple(EXTENSION_SUFFIXES)):
        return None if is_library(arguments[1]) else _CALLED_NATIVE_CODE
    return None


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    found = [("blind_spots", spot)] if (spot := _blind_spot(event, arguments)) else []
    if event == "import":
        found.append(("libraries", arguments[0].partition(".")[0]))
    found += [(how, path) for how, given in _touched(event, arguments) for path in _users_paths(given)]
    if event == "exec":
        by_module.update({name: {} for _, name in found if name not in by_module})
    for footprint in [*_watching, *_importing_line()] if found else ():
        for how, name in found:
            getattr(footprint, how).add(name)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and _watching and not is_own_work.get():
        try:
            _note(event, arguments)
        except Exception:
            # Raised from here, it would surface in the agent's own call.
            footprints = list(_watching)
            with suppress(Exception):
                footprints += _importing_line()
            for footprint in footprints:
                footprint.blind_spots.add(_NOT_UNDERSTOOD)


@cache
def _install_hook() -> None:
    """A hook cannot be removed, so there is one, and only once some user's code is to be watched."""
    sys.addaudithook(_on_audit_event)


@contextmanager
def watched(footprint: Footprint, *, this_thread: bool) -> Iterator[None]:
    """`this_thread` says whether what the caller itself does is the user's code."""
    _install_hook()
    token = is_own_work.set(not this_thread)
    _watching.append(footprint)
    try:
        yield
    finally:
        _watching[:] = [other for other in _watching if other is not footprint]
        is_own_work.reset(token)


def follow_imports(footprint: Footprint, finder: ModuleFinder, known: Container[str] = ()) -> None:
    """Adds the modules that its sources import, and what those did when they were loaded, which they do only once."""
    followed: set[str] = set()
    while sources := {p for p in footprint.read.copy() - followed if p.endswith(".py") and p not in known}:
        loaded = {getattr(module, "__dict__", {}).get("__file__") for module in sys.modules.copy().values()}
        modules, libraries = finder.closure(map(Path, sources))
        followed.update(sources, map(str, modules))
        footprint.add(Footprint(read=set(map(str, modules)), libraries=libraries))
        for module in map(str, modules):
            for done in by_module.get(module, {}).copy().values():
                footprint.add(done)
            if module in loaded and not (module in by_module or is_library(module)):
                footprint.blind_spots.add("uses a module that was imported before giteval could watch")
