"""The agent that all three tools evaluate: async, with every answer different."""

import asyncio
import itertools
import os

DELAY = float(os.environ.get("BENCH_DELAY", "0"))
_count = itertools.count()


async def answer(question: str) -> str:
    if DELAY:
        await asyncio.sleep(DELAY)
    return f"The answer to {question} is number {next(_count)}."
