"""Where a judge's requests are made: in this process, or in one of their own.

litellm takes seconds to import and milliseconds for each call, all with the interpreter's lock held. In the agent's
process that would count as the agent's latency. The standard process pools do not serve here, since they can neither
run many awaited calls in one worker nor cancel one that has started.
"""

import asyncio
import atexit
import itertools
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import cache
from typing import IO, Any, TypeVar, cast

from giteval.records.runs import Failure
from giteval.runtime.background import in_thread
from giteval.runtime.llm.bookkeeping import has_listeners
from giteval.runtime.llm.client import load_litellm, warm_litellm
from giteval.runtime.llm.failures import classify
from giteval.runtime.usercode.footprint import is_own_work

T = TypeVar("T")
# The reply with this number says that litellm is imported.
READY = 0


class RelayedError(Exception):
    """An error in the other process. It holds what `classify` made of the error there."""


def blame(error: Exception) -> tuple[bool, Failure]:
    """As `classify`, wherever the request was made."""
    return cast(tuple[bool, Failure], error.args) if isinstance(error, RelayedError) else classify(error)


class Caller:
    """Calls in this process, with whatever the user's code has told litellm."""

    @property
    def may_run_beside_agent(self) -> bool:
        """litellm runs callbacks on one event loop at a time."""
        return not has_listeners(load_litellm())

    def prepare(self) -> None:
        warm_litellm()

    async def ready(self) -> None:
        """To be awaited before a deadline starts."""

    async def call(self, function: Callable[..., Awaitable[T]], *arguments: object) -> T:
        return await function(*arguments)


class _CallingProcess:
    def __init__(self) -> None:
        # In a session of its own it does not get our Ctrl-C. It ends with its input, and so with us.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "giteval.runtime.llm.calling_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._numbers = itertools.count(READY + 1)
        self._environment: dict[str, str] = {}
        self._lock = threading.Lock()
        self.ready: Future[None] = Future()
        # One caller that gives up must not cancel it for the others.
        self.ready.set_running_or_notify_cancel()
        self._awaited: dict[int, Future[Any]] = {READY: self.ready}
        self.has_ended = False
        atexit.register(self._process.kill)
        in_thread(self._read)

    def _read(self) -> None:
        is_own_work.set(True)
        with suppress(Exception), cast(IO[bytes], self._process.stdout) as replies:
            while True:
                self._deliver(*pickle.load(replies))
        self._process.kill()
        code = self._process.wait()
        with self._lock:
            self.has_ended = True
        for number in list(self._awaited):
            self._deliver(number, ConnectionError(f"giteval's process for calls to models ended with {code}"))

    def _deliver(self, number: int, outcome: object) -> None:
        if future := self._awaited.pop(number, None):
            with suppress(InvalidStateError):
                future.set_exception(outcome) if isinstance(outcome, Exception) else future.set_result(outcome)

    def _send(self, number: int, job: object) -> None:
        # If it has ended, the reader says so to all who wait.
        with suppress(OSError):
            self._requests.write(pickle.dumps((number, job)))
            self._requests.flush()

    async def call(self, function: Callable[..., Awaitable[T]], arguments: tuple[object, ...]) -> T:
        future: Future[T] = Future()
        # An agent may load its keys late, and each suite has its own `env_file`.
        environment = dict(os.environ)
        with self._lock:
            if self.has_ended:
                raise ConnectionError("giteval's process for calls to models has ended")
            self._awaited[number := next(self._numbers)] = future
            self._send(number, (function, arguments, None if environment == self._environment else environment))
            self._environment = environment
        try:
            return await asyncio.wrap_future(future)
        finally:
            if self._awaited.pop(number, None):
                with self._lock:
                    self._send(number, None)


class _RemoteCaller(Caller):
    """One process serves all the commands of a program. If it is killed, the next call starts another."""

    def __init__(self) -> None:
        self._process = _CallingProcess()

    @property
    def may_run_beside_agent(self) -> bool:
        return True

    def prepare(self) -> None:
        """The other process loads litellm by itself."""

    async def ready(self) -> None:
        if self._process.has_ended:
            self._process = _CallingProcess()
        # The call that follows reports a failure.
        with suppress(Exception):
            await asyncio.wrap_future(self._process.ready)

    async def call(self, function: Callable[..., Awaitable[T]], *arguments: object) -> T:
        await asyncio.wrap_future(self._process.ready)
        return await self._process.call(function, arguments)


@cache
def _remote_caller(owner: int) -> Caller:
    """A forked program cannot share its parent's."""
    return _RemoteCaller()


def caller_beside_agent() -> Caller:
    """Uses another process, unless the user's code has imported litellm and so may have configured it in this one."""
    caller = Caller() if "litellm" in sys.modules else _remote_caller(os.getpid())
    caller.prepare()
    return caller
