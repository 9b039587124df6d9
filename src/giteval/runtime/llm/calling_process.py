"""The process in which `callers` has its requests made. Deadlines, retries and records stay with its parent."""

import asyncio
import os
import pickle
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress

from giteval.runtime.background import in_thread, on_loop
from giteval.runtime.llm.callers import READY, RelayedError
from giteval.runtime.llm.client import keep_litellm_offline, warm_litellm
from giteval.runtime.llm.failures import classify


class _Service:
    def __init__(self) -> None:
        self._replies = os.fdopen(os.dup(1), "wb")
        # Whatever a library prints must not mix with the replies.
        os.dup2(2, 1)
        self._under_way: dict[int, Future[None]] = {}

    async def answer(self, number: int, function: Callable[..., Awaitable[object]], *arguments: object) -> None:
        try:
            reply = pickle.dumps((number, await function(*arguments)))
        except Exception as error:
            reply = pickle.dumps((number, RelayedError(*classify(error))))
        self._replies.write(reply)
        self._replies.flush()

    def listen(self) -> None:
        """Until the parent is gone. A request with no job cancels the one of that number."""
        with suppress(EOFError):
            while True:
                number, job = pickle.load(sys.stdin.buffer)
                self._under_way = {key: task for key, task in self._under_way.items() if not task.done()}
                if job:
                    function, arguments, environment = job
                    if environment:
                        _take_over(environment)
                    self._under_way[number] = on_loop(self.answer(number, function, *arguments))
                elif number in self._under_way:
                    self._under_way[number].cancel()


def _take_over(environment: dict[str, str]) -> None:
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
    keep_litellm_offline()


async def _load() -> None:
    await asyncio.wrap_future(in_thread(warm_litellm))


def main() -> None:
    service = _Service()
    on_loop(service.answer(READY, _load))
    try:
        service.listen()
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
