"""Judges 1,000 distinct answers at 500 ms a call, 32 at once, beside bare litellm: `python -m benchmarks.judging`."""

import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import environment, giteval, hardware, new_project, write_lines
from tests.support.server import Server, verdict

ANSWERS, CONCURRENCY, SECONDS = 1000, 32, 0.5
BARE_LITELLM = f"""
import asyncio, sys
from giteval.runtime.llm.client import load_litellm

async def work(waiting):
    for n in waiting:
        messages = [dict(role="user", content=f"answer {{n}}")]
        await load_litellm().acompletion("openai/scripted", messages, api_base=sys.argv[1], api_key="unused")

async def work_together(waiting):
    await asyncio.gather(*(work(waiting) for _ in range({CONCURRENCY})))

asyncio.run(work_together(iter(range({ANSWERS}))))
"""


def slowly(request):
    time.sleep(SECONDS)
    return verdict(1)


def with_giteval(server, folder):
    suite = {
        "suite": "judging",
        "agent": {"recorded": "answers.jsonl"},
        "attempts": ANSWERS,
        "judge": server.judge(concurrency=CONCURRENCY),
        "cases": [{"id": "a", "input": "question", "criteria": [{"judge": "It is right."}]}],
    }
    new_project(folder, suite)
    write_lines(folder / "answers.jsonl", ({"case": "a", "answer": f"answer {n}"} for n in range(ANSWERS)))
    assert giteval(folder, "run", "suite.yaml")["passes"] == ANSWERS


def with_litellm(server, folder):
    subprocess.run([sys.executable, "-c", BARE_LITELLM, f"{server.url}/v1"], cwd=folder, env=environment(), check=True)


def times(folder, judge=with_giteval):
    """The seconds taken, and the ideal."""
    with Server() as server:
        server.script = slowly
        judge(server, folder)
        # From the first request, which leaves the import out, to the exit, which takes the commit in.
        taken = time.monotonic() - server.requests[0].at
    assert len(server.requests) == ANSWERS
    return taken, math.ceil(ANSWERS / CONCURRENCY) * SECONDS


if __name__ == "__main__":
    print(hardware())
    for name, judge in (("giteval", with_giteval), ("litellm alone", with_litellm)):
        with tempfile.TemporaryDirectory() as scratch:
            taken, ideal = times(Path(scratch), judge)
        print(f"{name}: {taken:.1f} s, {taken / ideal:.2f} times the ideal of {ideal:.1f} s")
