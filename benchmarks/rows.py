"""The rows of `make bench`. Each yields ratios whose two sides were measured by turns, on the same machine.

Rows import what they need as they begin: a child's peak memory starts from that of this process.
"""

import math
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import peers
from benchmarks.common import GITEVAL
from benchmarks.peers import IN_A_TEAM, PEERS, Taken

MEMORY_MB = 250


class Ratio(NamedTuple):
    work: str
    measured: float
    over: str
    base: float
    target: float | None = None
    unit: str = "s"

    def line(self):
        ratio = self.measured / self.base
        verdict = "" if self.target is None else f"{self.target:g}, {'met' if ratio <= self.target else 'MISSED'}"
        measured, base = (f"{value:.4g} {self.unit}" for value in (self.measured, self.base))
        return f"| {self.work} | {measured} | {self.over}, {base} | {ratio:.2f} | {verdict} |"


def _medians(rows):
    return [median(column) for column in zip(*rows, strict=True)]


@dataclass
class Bench:
    scratch: Path
    environments: Path
    repeats: int
    # By work and tool, each repeat's figures. Rows share them.
    taken: dict = field(default_factory=dict)
    pythons: dict = field(default_factory=dict)

    def python(self, tool):
        """The first use installs a peer, and fills the bytecode caches."""
        if tool not in self.pythons:
            self.pythons[tool] = peers.peer_python(self.environments, tool) if tool in PEERS else None
            peers.run_once(self.scratch, tool, self.pythons[tool], 1)
        return self.pythons[tool]

    def note(self, work, tool, taken):
        self.taken.setdefault(work, {}).setdefault(tool, []).append(taken)

    def typical(self, work, tool):
        return Taken(*_medians(self.taken[work][tool]))

    def by_turns(self, work, tools, *settings, repeats=None):
        if not self.taken.get(work, {}).keys() >= set(tools):
            for tool in list(tools) * (repeats or self.repeats):
                self.note(work, tool, peers.run_once(self.scratch, tool, self.python(tool), *settings)[0])
        return [self.typical(work, tool) for tool in tools]

    def instant(self, attempts, *others, repeats=None):
        return self.by_turns(f"{attempts:,} attempts", ("giteval", *others), attempts // 10, repeats=repeats)

    def repeated(self, times):
        """`times` takes a new folder, and gives seconds."""
        return _medians(times(Path(tempfile.mkdtemp(dir=self.scratch))) for _ in range(self.repeats))


def thousand(bench, attempts=1000):
    ours, pydantic, inspect = bench.instant(attempts, *PEERS)
    yield Ratio(f"{attempts:,} attempts", ours.wall, "pydantic-evals", pydantic.wall, 0.8)
    yield Ratio(f"{attempts:,} attempts", ours.wall, "Inspect", inspect.wall)


def ten_thousand(bench, attempts=10_000):
    ours, shared, pydantic = bench.instant(attempts, IN_A_TEAM, "pydantic-evals")
    yield Ratio(f"{attempts:,} attempts", ours.wall, "pydantic-evals", pydantic.wall, 0.9)
    yield Ratio("The same, in a team's store", shared.wall, "pydantic-evals", pydantic.wall, 0.7)


def memory(bench, attempts=10_000):
    folder = peers.prepare(bench.scratch / "memory", attempts // 10)
    _, _, peak = peers.watch([*GITEVAL, "run", "suite.yaml"], folder, 0.02)
    yield Ratio(f"Memory of all processes at {attempts:,} attempts, once", peak, "the limit", MEMORY_MB, 1, "MB")


def judged(bench, attempts=320, at_once=16, agent_seconds=1, judge_seconds=0.5):
    work = f"{attempts:,} attempts of {agent_seconds:g} s, judged in {judge_seconds:g} s, {at_once} of each at once"
    settings = (attempts // 10, at_once, agent_seconds)
    with_judge, without = [], []
    for _ in range(bench.repeats):
        for tool in ("giteval", *PEERS):
            taken, folder = peers.run_judged(bench.scratch, tool, bench.python(tool), *settings, judge_seconds)
            bench.note(work, tool, taken)
            if tool == "giteval":
                with_judge.append(peers.latency(folder))
        without.append(peers.latency(peers.run_once(bench.scratch, "giteval", None, *settings)[1]))
    ours = bench.typical(work, "giteval").wall
    yield Ratio(work, ours, "the ideal", math.ceil(attempts / at_once) * agent_seconds + judge_seconds, 1.3)
    yield Ratio("The same", ours, "pydantic-evals", bench.typical(work, "pydantic-evals").wall)
    yield Ratio("The same", ours, "Inspect", bench.typical(work, "inspect-ai").wall)
    for share in ("p50", "p95"):
        beside, alone = (1000 * median(run[share] for run in runs) for runs in (with_judge, without))
        yield Ratio(f"Its agent's latency, {share}", beside, "with no judge", alone, unit="ms")


def slow_agent(bench, attempts=9600, at_once=64, seconds=0.2):
    work = f"{attempts:,} attempts of {seconds * 1000:g} ms, {at_once} at once"
    [ours] = bench.by_turns(work, ("giteval",), attempts // 10, at_once, seconds)
    yield Ratio(work, ours.wall, "the ideal", math.ceil(attempts / at_once) * seconds, 1.1)


def scaling(bench, attempts=1000):
    [small], [middle], [large] = (bench.instant(attempts * n, repeats=1 if n == 100 else None) for n in (1, 10, 100))
    yield Ratio(f"{attempts * 10:,} attempts", middle.wall, f"{attempts:,} attempts", small.wall, 11)
    yield Ratio(f"{attempts * 100:,} attempts, once", large.wall, f"{attempts * 10:,} attempts", middle.wall, 11)


def inspect_ten_thousand(bench, attempts=10_000):
    ours, inspect = bench.instant(attempts, "inspect-ai", repeats=1)
    yield Ratio(f"{attempts:,} attempts", ours.wall, "Inspect, once", inspect.wall)


def contexts(bench):
    from benchmarks.contexts import times

    measured, bare = bench.repeated(times)
    yield Ratio("Rule metrics of dimension A on long contexts", measured, "the run without", bare, 3)


def report(bench, attempts=5000):
    from benchmarks.report import times

    built, ran = bench.repeated(lambda scratch: times(scratch, attempts // 10))
    yield Ratio(f"`report` for {attempts:,} attempts", built, "the run", ran, 0.7)


def judging(bench):
    from benchmarks.judging import times

    taken, ideal = bench.repeated(times)
    yield Ratio("Judging 1,000 answers at 500 ms, 32 at once", taken, "the ideal", ideal, 1.25)


def capture(bench):
    from benchmarks.capture import milliseconds

    for is_streamed, work in ((False, "a call"), (True, "a call streamed in 100 chunks")):
        waited, in_all, plain = bench.repeated(partial(milliseconds, is_streamed=is_streamed))
        yield Ratio(f"What capture adds to {work}", waited, "the limit", 2, 1, "ms")
        yield Ratio("The same, with reading, masking and storing it", in_all, "the call itself", plain, unit="ms")


def replay(bench):
    from benchmarks.replay import CHANGES, calls_and_seconds

    calls, seconds, *others = bench.repeated(calls_and_seconds)
    for (change, (_, of_calls, of_time)), sent, taken in zip(CHANGES.items(), others[::2], others[1::2], strict=True):
        yield Ratio(f"Live model calls after {change}", sent, "a live run", calls, of_calls, "calls")
        yield Ratio("Its time", taken, "a live run", seconds, of_time)


def exact_tests(bench, cases=5000):
    from benchmarks.exact_tests import times

    quick, plain = bench.repeated(lambda _: times(cases))
    yield Ratio(f"The gate's exact tests on {cases:,} cases", quick, "the limit", 0.5, 1)
    yield Ratio("The same", quick, "plain Python with the same p-values", plain)


def log(bench, runs=1000):
    from benchmarks.history import log_seconds

    new, old = log_seconds(runs)
    yield Ratio(f"`log` after {runs:,} runs", old, "a new store", new, 1.5)


# In the order in which they run: those that measure memory come first.
ROWS = {
    "1k": thousand,
    "10k": ten_thousand,
    "memory": memory,
    "judged": judged,
    "slow-agent": slow_agent,
    "scaling": scaling,
    "inspect-10k": inspect_ten_thousand,
    "contexts": contexts,
    "report": report,
    "judging": judging,
    "capture": capture,
    "replay": replay,
    "exact-tests": exact_tests,
    "log": log,
}
ONLY_BY_NAME = {"inspect-10k", "replay"}
