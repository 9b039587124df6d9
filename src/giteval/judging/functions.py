"""Checks and metrics that users write: a function that names, as parameters, the fields that it wants."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import cache
from importlib import metadata
from pathlib import Path

from giteval.errors import nearest
from giteval.judging.checks import BUILT_IN, Check, CheckError
from giteval.judging.sample import FIELDS, Finding, Sample, against, decided
from giteval.records.base import Json
from giteval.records.definitions import Case, Criterion
from giteval.runtime.background import in_thread, on_loop
from giteval.runtime.settle import settle
from giteval.runtime.usercode import CodeError, fingerprint, load

DEADLINE_SECONDS = 60
_EMPTY_BY_DEFAULT = ("metadata", "timings", "counters")


class UserFunction:
    def __init__(self, function: object, name: str, extra: dict[str, Json] | None = None) -> None:
        if not callable(function):
            raise CheckError(f"{name} is not a function.")
        self._function: Callable[..., object] = function
        self._extra = extra or {}
        known, parameters = [*FIELDS, *self._extra], inspect.signature(function).parameters.values()
        for p in parameters:
            if p.name not in known and p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL):
                raise CheckError(f"{name} asks for {p.name!r}, which is no field. {nearest(p.name, known)}")
        takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self._names = known if takes_all else [p.name for p in parameters if p.name in known]
        self.reads = tuple(name for name in self._names if name in FIELDS)

    def __call__(self, sample: Sample) -> tuple[Json, str | None]:
        """Its result, and its reason if it gave one."""
        arguments = {n: deepcopy(self._extra[n] if n in self._extra else sample.field(n)) for n in self._names}
        arguments |= {name: {} for name in _EMPTY_BY_DEFAULT if arguments.get(name, ...) is None}

        def call() -> object:
            value = self._function(**arguments)
            return on_loop(value).result() if inspect.isawaitable(value) else value

        future = in_thread(call)
        try:
            error = future.exception(DEADLINE_SECONDS)
        except TimeoutError:
            raise CheckError(f"no result within {DEADLINE_SECONDS} s") from None
        if error:
            raise CheckError(f"{type(error).__name__}: {error}")
        result = settle(future.result())
        return (result[0], str(result[1])) if isinstance(result, list) and len(result) == 2 else (result, None)


def is_score(value: Json) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1


def load_function(base: Path, target: str, code: str | None) -> UserFunction:
    """Runs only the code that was frozen, or its verdicts would be filed under another version."""
    try:
        if fingerprint(base, target) != code:
            raise CheckError(f"{target} has changed since it was frozen; judge again with --suite.")
        return UserFunction(load(base, target)[0], target)
    except CodeError as error:
        raise CheckError(str(error)) from None


class FunctionCheck(Check):
    options = ("min",)
    is_built_in = False

    def __init__(self, criterion: Criterion, case: Case, function: UserFunction, version: str) -> None:
        super().__init__(criterion, case)
        self._function, self.reads, self.version = function, function.reads, version

    def configure(self, case: Case) -> None:
        pass

    def __call__(self, sample: Sample) -> Finding:
        result, reason = self._function(sample)
        said = reason or f"{self.criterion.value if self.criterion.code else self.criterion.check} returned {result}"
        if isinstance(result, bool):
            return decided(result, said)
        if is_score(result):
            return against(result, self.criterion.threshold, said)
        if result is None:
            return Finding("pending", said)
        raise CheckError(f"it returned {str(result)[:80]}; return True, False, a score from 0 to 1, or None")


@cache
def _plugins() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group="giteval.checks")}


class CheckBuilder:
    """Builds checks for the cases of one suite, loading each function once."""

    def __init__(self, base: Path) -> None:
        self._base = base
        self._functions: dict[tuple[str, str | None], UserFunction] = {}

    def function(self, target: str, code: str | None) -> UserFunction:
        if (target, code) not in self._functions:
            self._functions[target, code] = load_function(self._base, target, code)
        return self._functions[target, code]

    def build(self, criterion: Criterion, case: Case) -> Check:
        name = criterion.check or ""
        if name in BUILT_IN:
            return BUILT_IN[name](criterion, case)
        if name == "python":
            if not isinstance(criterion.value, str):
                raise CheckError("a python check needs `value: file.py:function`.")
            function = self.function(criterion.value, criterion.code)
            return FunctionCheck(criterion, case, function, f"python/{(criterion.code or '')[:12]}")
        if name not in _plugins():
            raise CheckError(f"unknown check {name!r}. {nearest(name, [*BUILT_IN, 'python', *_plugins()])}")
        entry = _plugins()[name]
        try:
            function = UserFunction(entry.load(), name, {"value": criterion.value})
        except ImportError as error:
            raise CheckError(f"the package that adds the check {name!r} does not import: {error}") from None
        return FunctionCheck(criterion, case, function, f"{name}/{entry.dist.version if entry.dist else 0}")
