"""Judges 1,000 distinct answers at 500 ms a call, 32 at once: `python -m benchmarks.judging`."""

import math
import tempfile
import time
from pathlib import Path

from benchmarks.common import giteval, hardware, new_project, write_lines
from tests.support.server import Server, verdict

ANSWERS, CONCURRENCY, SECONDS = 1000, 32, 0.5


def slowly(request):
    time.sleep(SECONDS)
    return verdict(1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Server() as server:
        server.script = slowly
        suite = {
            "suite": "judging",
            "agent": {"recorded": "answers.jsonl"},
            "attempts": ANSWERS,
            "judge": server.judge(concurrency=CONCURRENCY),
            "cases": [{"id": "a", "input": "question", "criteria": [{"judge": "It is right."}]}],
        }
        folder = new_project(Path(scratch), suite)
        write_lines(folder / "answers.jsonl", ({"case": "a", "answer": f"answer {n}"} for n in range(ANSWERS)))
        assert giteval(folder, "run", "suite.yaml")["passes"] == len(server.requests) == ANSWERS
        # From the first request, which leaves the import out, to the exit, which takes the commit in.
        taken, ideal = time.monotonic() - server.requests[0].at, math.ceil(ANSWERS / CONCURRENCY) * SECONDS
    print(f"{hardware()}\n{taken:.1f} s against an ideal {ideal:.1f} s: {taken / ideal:.2f} times")
