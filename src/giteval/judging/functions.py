"""Checks and metrics that users write: a function that names, as parameters, the fields that it wants."""

import inspect
import sys
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from importlib.metadata import EntryPoint
from pathlib import Path

from giteval.analysis.sample import FIELDS, NAMED_ONLY, UNKNOWN, Sample
from giteval.errors import nearest
from giteval.judging.checks.base import CheckError
from giteval.records.base import Json
from giteval.records.definitions import Criterion, CustomMetric
from giteval.records.encoding.attachments import Finder, as_written
from giteval.records.encoding.gaps import same_modules
from giteval.records.settings import UNIT, Scale
from giteval.runtime.background import in_thread, is_grading, on_loop
from giteval.runtime.jsonable import jsonable
from giteval.runtime.usercode.fingerprints import code_version
from giteval.runtime.usercode.footprint import Footprint, by_module, follow_imports, watched
from giteval.runtime.usercode.imports import ModuleFinder
from giteval.runtime.usercode.loading import CodeError, footprint_of, load, locate

DEADLINE_SECONDS = 60
_EMPTY_BY_DEFAULT = ("metadata", "timings", "counters")
_CALLS = {"tools", "tool_calls"}
# Attempts that differ only in this share one result.
_IN_NO_DIGEST: dict[str, Json] = {"at_once_with": True, "tool_calls": {"__all__": {"at_once_with"}}}


class UserFunction:
    """`footprint` gains what it does when it is called. `own_code` are the files that its definition covers."""

    def __init__(
        self,
        function: object,
        name: str,
        extra: dict[str, Json] | None = None,
        footprint: Footprint | None = None,
        own_code: Callable[[], set[Path]] = set,
    ) -> None:
        if not callable(function):
            raise CheckError(f"{name} is not a function.")
        self._function: Callable[..., object] = function
        self.footprint = Footprint() if footprint is None else footprint
        self.own_code = own_code
        self.by_case: dict[str, Footprint] = {}
        self._extra = extra or {}
        # Set by whoever knows the suite. The function gets an input as it was written.
        self.find_attachment: Finder | None = None
        known = [*FIELDS, *NAMED_ONLY, *self._extra]
        parameters = inspect.signature(function).parameters.values()
        for p in parameters:
            if p.name not in known and p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL):
                raise CheckError(f"{name} asks for {p.name!r}, which is no field. {nearest(p.name, known)}")
        takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)
        named = [p.name for p in parameters if p.name in known and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        self._names = list(dict.fromkeys([*FIELDS, *self._extra, *named])) if takes_all else named
        self._optional = {p.name for p in parameters if p.name in NAMED_ONLY and p.default is not p.empty}
        # It would take the calls that were made for all that there are.
        self._ignores_doubt = "unconfirmed_calls" not in named and not _CALLS.isdisjoint(self._names)
        self.trusts_calls = self._ignores_doubt and not _CALLS.isdisjoint(named)
        self.reads = tuple(name for name in self._names if name not in self._extra)
        self.reads += ("unconfirmed_calls",) if self._ignores_doubt else ()

    def __call__(self, sample: Sample) -> tuple[Json, str | None]:
        """Its result, and its reason if it gave one."""
        if self._ignores_doubt and sample.attempt.unconfirmed_calls:
            sample = replace(sample, attempt=sample.attempt.model_copy(update=dict.fromkeys(_CALLS)))
        for name in self.reads:
            if name in UNKNOWN and name not in self._optional and getattr(sample.attempt, name) is None:
                raise CheckError(UNKNOWN[name])
        arguments = {n: deepcopy(self._extra[n] if n in self._extra else _argument(sample, n)) for n in self._names}
        arguments = {
            name: value for name, value in arguments.items() if value is not None or name not in self._optional
        }
        if "input" in arguments and self.find_attachment:
            arguments["input"] = as_written(arguments["input"], sample.case.attachments, self.find_attachment)
        arguments |= {name: {} for name in _EMPTY_BY_DEFAULT if arguments.get(name, ...) is None}

        own = self.by_case.setdefault(sample.case.id, Footprint())

        def call() -> object:
            is_grading.set(True)
            with watched(self.footprint, this_thread=True), watched(own, this_thread=True):
                value = self._function(**arguments)
                return on_loop(value).result() if inspect.isawaitable(value) else value

        future = in_thread(call)
        try:
            error = future.exception(DEADLINE_SECONDS)
        except TimeoutError:
            raise CheckError(f"no result within {DEADLINE_SECONDS} s") from None
        if error:
            raise CheckError(f"{type(error).__name__}: {error}")
        result = jsonable(future.result())
        return (result[0], str(result[1])) if isinstance(result, list) and len(result) == 2 else (result, None)


def _argument(sample: Sample, name: str) -> Json:
    """A call or a turn has all its keys, also those that are null."""
    if name in ("tool_calls", "unconfirmed_calls", "turns") and (records := getattr(sample.attempt, name)):
        return [record.model_dump(exclude=_IN_NO_DIGEST) for record in records]
    return sample.field(name)


def is_score(value: Json, scale: Scale = UNIT) -> bool:
    """True and False are scores only from 0 to 1."""
    return isinstance(value, int | float) and scale.holds(value) and (scale == UNIT or not isinstance(value, bool))


def load_function(base: Path, target: str, frozen: Criterion | CustomMetric) -> UserFunction:
    """Runs only the code that was frozen, or its verdicts would be filed under another version."""
    try:
        version = code_version(base, target)
        if version.code != frozen.code or not same_modules(frozen, CustomMetric(modules=version.modules)):
            raise CheckError(f"{target} has changed since it was frozen; judge again with --suite.")
        function, file = load(base, target)[0], locate(base, target)[0]
    except CodeError as error:
        raise CheckError(str(error)) from None
    footprint = footprint_of(base, f"check {target}")
    # The rest of a module may be the agent's, and what that reads is nothing to the check.
    for module, lines in version.lines.items():
        for line in by_module.get(str(module), {}).keys() & lines:
            footprint.add(by_module[str(module)][line])
    return UserFunction(function, target, None, footprint, own_code=lambda: ModuleFinder(base, file).closure([file])[0])


def load_plugin(base: Path, name: str, entry: EntryPoint, extra: dict[str, Json]) -> UserFunction:
    footprint = footprint_of(base, f"check plugin {name}")
    is_new = not footprint.read
    try:
        with watched(footprint, this_thread=True):
            function = entry.load()
    except ImportError as error:
        raise CheckError(f"the package that adds the check {name!r} does not import: {error}") from None
    if is_new and (file := getattr(sys.modules.get(getattr(function, "__module__", "")), "__file__", None)):
        footprint.read.add(str(source := Path(file).resolve()))
        follow_imports(footprint, ModuleFinder(base, source))
    return UserFunction(function, name, extra, footprint)
