"""giteval beside pydantic-evals and Inspect, as whole processes, interleaved: `make bench`."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.common import GITEVAL, environment, hardware, new_project, write_lines

WORK = Path(__file__).with_name("peer_work")
PEERS = {"pydantic-evals": "with_pydantic_evals.py", "inspect-ai": "with_inspect.py"}
CRITERIA = [
    {"check": "contains"},
    {"check": "regex", "value": r"number \d+"},
    {"check": "not_contains", "value": "sorry"},
]


def prepare(folder, cases, concurrency=32):
    suite = {"suite": "bench", "agent": {"python": "agent.py:answer"}, "attempts": 10, "criteria": CRITERIA}
    new_project(folder, suite | {"policy": {"concurrency": concurrency}, "cases": "cases.jsonl"})
    write_lines(
        folder / "cases.jsonl",
        ({"id": f"c{n}", "input": f"question {n}", "expected": f"question {n}"} for n in range(cases)),
    )
    shutil.copytree(WORK, folder, dirs_exist_ok=True)
    return folder


def measure(command, folder, **variables):
    """Wall seconds, CPU seconds and peak MB, of the process and all that it waited for."""
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=environment() | variables, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    return (
        time.perf_counter() - began,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
    )


def megabytes(folder):
    return sum(os.path.getsize(f"{parent}/{name}") for parent, _, names in os.walk(folder) for name in names) / 1e6


def peer_python(environments, name):
    python = environments / name / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environments / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", name], check=True)
    return python


def compare(scratch, pythons, cases, repeats, concurrency=32, delay=0.0):
    seen = {tool: [] for tool in ("giteval", *pythons)}
    for _ in range(repeats):
        for tool in seen:
            folder = prepare(Path(tempfile.mkdtemp(dir=scratch)), cases, concurrency)
            command = (
                [pythons[tool], PEERS[tool], str(cases), str(concurrency)]
                if tool in pythons
                else [*GITEVAL, "run", "suite.yaml"]
            )
            # So that no tool pays for the writes of the one before.
            os.sync()
            figures = measure(command, folder, BENCH_DELAY=str(delay), XDG_DATA_HOME=str(folder / "data"))
            seen[tool].append((*figures, megabytes(folder / ("logs" if tool in pythons else "eval-data"))))
    return {tool: [median(column) for column in zip(*rows, strict=True)] for tool, rows in seen.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environments", type=Path, default=Path(".venv-peers"))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    pythons = {name: peer_python(options.environments.resolve(), name) for name in PEERS}
    for name, python in pythons.items():
        subprocess.run(
            [python, "-c", f"import importlib.metadata as m; print({name!r}, m.version({name!r}))"], check=True
        )
    print(
        f"{hardware()}; medians of {options.repeats}",
        "| Work | Tool | Wall s | CPU s | Peak MB | Stored MB |",
        sep="\n",
    )
    with tempfile.TemporaryDirectory() as scratch:
        # This fills the bytecode caches.
        compare(scratch, pythons, 1, 1)
        for title, work in (
            ("1,000 attempts", (pythons, 100, options.repeats)),
            ("10,000 attempts", ({"pydantic-evals": pythons["pydantic-evals"]}, 1000, options.repeats)),
            ("10,000 attempts, once", ({"inspect-ai": pythons["inspect-ai"]}, 1000, 1)),
            ("9,600 of 200 ms, 64 at once (ideal 30 s)", ({}, 960, options.repeats, 64, 0.2)),
            # Last, since counting its files swells this process, and a child's peak starts from its parent's.
            ("100,000 attempts, once", ({}, 10_000, 1)),
        ):
            for tool, (wall, cpu, peak, stored) in compare(scratch, *work).items():
                print(f"| {title} | {tool} | {wall:.2f} | {cpu:.2f} | {peak:.0f} | {stored:.1f} |", flush=True)


if __name__ == "__main__":
    main()
