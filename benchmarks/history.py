"""Commands in a store of many runs of 1,000 attempts, beside a new store: `python -m benchmarks.history [RUNS]`.

Every run is a real one, with answers of its own. The store is archived as it grows, as a team's would be.
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

import giteval as api
from benchmarks.common import GITEVAL, IDENTITY, giteval, hardware
from benchmarks.peers import measure, megabytes, prepare
from giteval.workflows.upkeep import archive

COMMANDS = {
    "run": ["run", "suite.yaml"],
    "show": ["show"],
    "gate": ["gate"],
    "compare": ["compare", "baseline", "latest"],
    "log": ["log"],
}


def grow(folder, runs):
    os.environ.update(IDENTITY)
    with contextlib.chdir(prepare(folder, 100)):
        for count in range(1, runs + 1):
            api.run("suite.yaml")
            if count % 5 == 0:
                archive(keep=0)
    giteval(folder, "baseline", "set", "latest")
    return folder


def report(new, old):
    giteval(old, "archive", "--keep", "1")
    runs = len(giteval(old, "log", "-n", "0")["runs"])
    print(f"{hardware()}\n{runs} runs; git holds {megabytes(old / 'eval-data/.git') / runs:.2f} MB for each")
    print("| Command | New store, s | Old store, s | Ratio |")
    for name, arguments in COMMANDS.items():
        pairs = [[measure([*GITEVAL, *arguments], folder)[0] for folder in (new, old)] for _ in range(5)]
        fresh, aged = map(median, zip(*pairs, strict=True))
        print(f"| `{name}` | {fresh:.2f} | {aged:.2f} | {aged / fresh:.2f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report(grow(Path(scratch, "new"), 1), grow(Path(scratch, "old"), int(sys.argv[1]) if sys.argv[1:] else 1000))
