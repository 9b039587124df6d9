"""The world of one attempt: its fixture is set up, its final state is read, and it is torn down."""

import asyncio
import contextvars
import inspect
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any

import orjson

from giteval.execution.replies.reading import MAX_REPLY_BYTES
from giteval.execution.results import CallResult, as_infrastructure_failure, failed
from giteval.execution.session import Session, recording_of
from giteval.records.base import Json
from giteval.records.runs import Failure
from giteval.runtime.background import in_thread, on_loop
from giteval.runtime.jsonable import JsonCopier, fields_of
from giteval.runtime.llm.failures import classify
from giteval.runtime.usercode.loading import CodeError, load

# How long an abandoned attempt has to tear its world down on its own thread, as SQLite needs.
_OWN_THREAD_SECONDS = 1.0


def _is_manager(value: object) -> bool:
    return hasattr(type(value), "__enter__") or hasattr(type(value), "__aenter__")


class Fixture:
    """Building one imports and checks it, but never calls it."""

    def __init__(self, base: Path, target: str) -> None:
        self.target = target
        found, module = load(base, target)
        # An agent that imports the fixture's file must share its globals with the fixture.
        imported = sys.modules.get(Path(module.__file__ or "").stem)
        if getattr(imported, "__file__", None) == module.__file__:
            found = getattr(imported, target.rpartition(":")[2], found)
        if _is_manager(found) or not callable(found):
            fix = "Name a function with @contextmanager, or a class, so that each attempt gets a world of its own."
            raise CodeError(f"{target} does not make a context manager. {fix}")
        self._make: Callable[..., Any] = found
        if inspect.isgeneratorfunction(found):
            self._make = contextmanager(found)
        elif inspect.isasyncgenfunction(found):
            self._make = asynccontextmanager(found)
        try:
            signature = inspect.signature(found)
        except ValueError:
            signature = inspect.Signature()
        positional = [p for p in signature.parameters.values() if p.kind <= p.VAR_POSITIONAL]
        self._arguments = 2 if [p.name for p in positional[1:2]] == ["session"] else min(1, len(positional))
        self._has_default = self._arguments == 1 and positional[0].default is not inspect.Parameter.empty
        try:
            signature.bind(*[None] * self._arguments)
        except TypeError:
            raise CodeError(f"{target} may take the case's setup, and `session`; it takes {signature}.") from None

    def manager(self, session: Session) -> Any:
        setup = deepcopy(recording_of(session).task.setup)
        arguments = () if setup is None and self._has_default else (setup, session)[: self._arguments]
        made = self._make(*arguments)
        if inspect.isawaitable(made) and not _is_manager(made):
            made = on_loop(made).result()
        if not _is_manager(made):
            raise TypeError(f"it returned {type(made).__name__}, not a context manager. Yield the world instead.")
        return made


def _plain(value: Any) -> object:
    if (fields := fields_of(value)) is not None:
        return dict(fields)
    if isinstance(value, Decimal | PurePath):
        return str(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    # A row of a database has keys. Anything else raises TypeError here.
    return list(value) if isinstance(value, tuple) else dict(zip(value.keys(), value, strict=True))


def world_as_json(value: object) -> bytes | None:
    try:
        return orjson.dumps(value, _plain, orjson.OPT_NON_STR_KEYS)
    except TypeError:
        return None


def _snapshot(world: Any) -> object:
    return world.snapshot() if callable(getattr(world, "snapshot", None)) else world


@dataclass
class _OpenWorld:
    """A world that is set up. An async one stays in one task, as its cancel scopes and context variables need."""

    world: object
    read: Callable[[], bytes | None]
    leave: Callable[[], object]
    context: contextvars.Context = field(default_factory=contextvars.copy_context)


def _open_plain(manager: Any) -> _OpenWorld:
    world = manager.__enter__()

    def read() -> bytes | None:
        state = _snapshot(world)
        return world_as_json(on_loop(state).result() if inspect.isawaitable(state) else state)

    # It is never told of the agent's error, so the lines after a bare `yield` run too.
    return _OpenWorld(world, read, lambda: manager.__exit__(None, None, None))


def _open_async(manager: Any) -> _OpenWorld:
    entered: Future[_OpenWorld] = Future()
    released: Future[None] = Future()

    async def hold() -> None:
        async with manager as world:
            entered.set_result(_OpenWorld(world, lambda: on_loop(read(world)).result(), leave))
            await asyncio.wrap_future(released)

    async def read(world: object) -> bytes | None:
        state = _snapshot(world)
        return world_as_json(await state if isinstance(state, Awaitable) else state)

    def leave() -> None:
        released.set_result(None)
        holding.result()

    holding = on_loop(hold())
    either: list[Future[Any]] = [entered, holding]
    wait(either, return_when="FIRST_COMPLETED")
    if not entered.done():
        holding.result()
    return entered.result()


def _failure(fixture: Fixture, stage: str, error: BaseException) -> Failure:
    cause = classify(error)[1]
    message = f"the {stage} of the fixture {fixture.target} failed: {cause.type}: {cause.message}"
    return Failure(type="FixtureError", message=message, traceback=cause.traceback)


def _keep_state(result: CallResult, fixture: Fixture, data: bytes | None) -> None:
    copier = JsonCopier()
    state: Json = copier.copy(orjson.loads(data)) if data and len(data) <= MAX_REPLY_BYTES else None
    if data is None:
        why = "it is not JSON. Give it a `snapshot()` that returns JSON"
    elif len(data) > MAX_REPLY_BYTES or copier.cut:
        why = "it is past the limits of a reply. Give it a `snapshot()` that returns less"
    else:
        result.fields["world"] = {"state": state}
        return
    result.add_note(f"The final state of the world of {fixture.target} is unknown: {why}.")


def in_world(fixture: Fixture, session: Session, play: Callable[[], CallResult]) -> CallResult:
    """Plays the attempt on this thread, between the fixture's set-up and its teardown."""
    recording = recording_of(session)
    torn_down: Future[None] = Future()
    recording.teardowns.append(torn_down)
    try:
        manager = fixture.manager(session)
        held = _open_async(manager) if hasattr(manager, "__aenter__") else _open_plain(manager)
    except BaseException as error:
        torn_down.set_result(None)
        return as_infrastructure_failure(failed(session, error, None), _failure(fixture, "set-up", error))
    claim = threading.Lock()
    failures: list[Failure] = []

    def tear_down() -> None:
        if claim.acquire(blocking=False):
            try:
                held.leave()
            except BaseException as error:
                failures.append(_failure(fixture, "teardown", error))
            torn_down.set_result(None)

    def tear_down_late() -> None:
        wait([torn_down], _OWN_THREAD_SECONDS)
        tear_down()

    recording.when_abandoned(lambda: in_thread(tear_down_late))
    session.world = held.world
    try:
        result = held.context.run(play)
        try:
            if not recording.is_abandoned:
                _keep_state(result, fixture, held.read())
        except BaseException as error:
            failures.append(_failure(fixture, "snapshot", error))
    finally:
        tear_down()
    if failures and result.fields["outcome"] == "answered":
        return as_infrastructure_failure(result, failures[0])
    for failure in failures:
        # The agent failed first, and a replacement would hide that.
        result.add_note(f"After a failed call, {failure.message}")
    return result
