"""Kills runs at random moments and resumes them: `python -m benchmarks.crashes [KILLS]`.

The agent logs its own calls, so the check does not rest on giteval's word.
"""

import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.common import GITEVAL, environment, giteval, hardware, new_project

CASES, ATTEMPTS, CONCURRENCY = 20, 4, 4
AGENT = """
import os, random, time

def log(text):
    file = os.open("calls.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(file, f"{text}\\n".encode())
    os.close(file)

def answer(question, session):
    log(f"start {question} {session.id} {time.time()}")
    time.sleep(random.uniform(0, 0.04))
    session.step("note", "done")
    log(f"end {question} {session.id} {time.time()}")
    return session.id
"""
SUITE = {
    "suite": "crashes",
    "agent": {"python": "agent.py:answer"},
    "attempts": ATTEMPTS,
    "policy": {"concurrency": CONCURRENCY},
    "criteria": [{"check": "contains", "value": "-"}],
    "cases": [{"id": f"c{number}", "input": f"c{number}"} for number in range(CASES)],
}


def _start(folder):
    """Returns once the run exists, since a kill before that has nothing to lose."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([*GITEVAL, "run", "suite.yaml"], cwd=folder, env=environment(), **quiet)
    while not any(folder.glob("eval-data/runs/*/run/*.json")) and process.poll() is None:
        time.sleep(0.002)
    return process


def _trial(folder, delay, number):
    process = _start(new_project(folder, SUITE, AGENT))
    time.sleep(delay)
    was_running = process.poll() is None
    killed_at = time.time()
    process.send_signal(number)
    process.wait()
    before = set(folder.glob("eval-data/runs/*/attempts/*.json"))
    verified = giteval(folder, "verify")["exit"] == 0
    resumed = giteval(folder, "resume", "latest")
    after = giteval(folder, "verify")
    files = set(folder.glob("eval-data/runs/*/attempts/*.json"))
    stored = {attempt["session_id"]: attempt for attempt in (json.loads(file.read_bytes()) for file in files)}
    log = [line.split() for line in (folder / "calls.log").read_text().splitlines()]
    sent = Counter(case for event, case, _, _ in log if event == "start")
    ended = {session for event, _, session, at in log if event == "end" and float(at) < killed_at}
    unknown = {session for session, attempt in stored.items() if attempt["outcome"] == "outcome_unknown"}
    accounted = sum(case["valid"] + case["unknown"] for case in resumed["cases"])
    return {
        "killed while running": was_running,
        # More unknown outcomes than could be in flight would be finished attempts under another name.
        "lost": len(before - files)
        + len({s for _, _, s, _ in log} - stored.keys())
        + max(0, len(unknown) - CONCURRENCY),
        "sent twice": sum(max(0, count - ATTEMPTS) for count in sent.values()),
        "verified": verified and after["exit"] == 0 and not after["uncommitted"] and accounted == CASES * ATTEMPTS,
        "unknown": len(unknown),
        "unknown, though the agent had returned just before the signal": len(unknown & ended),
    }


def trial_many(folder, kills, seed):
    process = _start(new_project(folder / "timing", SUITE, AGENT))
    began = time.monotonic()
    process.wait()
    span, chance, totals = time.monotonic() - began, random.Random(seed), Counter()
    for index in range(kills):
        number = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
        totals.update(
            {name: int(count) for name, count in _trial(folder / str(index), chance.uniform(0, span), number).items()}
        )
    return totals


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    with tempfile.TemporaryDirectory() as scratch:
        outcome = trial_many(Path(scratch), count, seed=0)
    print(f"{count} kills; {hardware()}", *(f"{name}: {value}" for name, value in outcome.items()), sep="\n")
    sys.exit(bool(outcome["lost"] or outcome["sent twice"] or outcome["verified"] < count))
