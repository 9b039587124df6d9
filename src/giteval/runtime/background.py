"""Runs users' code where it can be abandoned: on daemon threads, and on one event loop of our own.

The caller's event loop, if there is one, is never touched. There is one loop because clients such as
litellm's and httpx's bind their connections to the loop that first used them. Judges have another, so that
neither they nor an agent wait for the other.
"""

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_STALL_SECONDS = 0.25
_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None
# True in a judge's or a check's work, whose requests to a model are not the agent's.
is_grading = contextvars.ContextVar("giteval_grading", default=False)


class _DaemonExecutor(ThreadPoolExecutor):
    """The standard pool joins its threads at exit, so one hung call would keep the process alive."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return in_thread(lambda: fn(*args, **kwargs))


def in_thread(function: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return future


def on_loop(awaitable: Awaitable[T]) -> Future[T]:
    """Cancelling the future cancels the task."""
    return _submit(awaitable, _current_loop())


def on_judges_loop(awaitable: Awaitable[T]) -> Future[T]:
    with _lock:
        loop = _judges_loop()
    grading = contextvars.copy_context()
    grading.run(is_grading.set, True)
    return grading.run(_submit, awaitable, loop)


def _submit(awaitable: Awaitable[T], loop: asyncio.AbstractEventLoop) -> Future[T]:
    async def work() -> T:
        return await awaitable

    return asyncio.run_coroutine_threadsafe(work(), loop)


def _new_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_DaemonExecutor())
    threading.Thread(target=_serve, args=(loop,), daemon=True).start()
    return loop


_judges_loop = cache(_new_loop)


def _current_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        _loop = _loop or _new_loop()
        return _loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while not loop.is_closed():
        # `sys.exit` in any task unwinds the whole loop, which the other tasks still need.
        try:
            loop.run_forever()
        except (SystemExit, KeyboardInterrupt):
            continue


def replace_loop_if_blocked() -> bool:
    """A coroutine that blocks, as `time.sleep` does, holds the loop. Later calls then get a new one."""
    global _loop
    with _lock:
        if _loop is None:
            return False
        alive = threading.Event()
        _loop.call_soon_threadsafe(alive.set)
        if alive.wait(_STALL_SECONDS):
            return False
        _loop = None
        return True
