"""Finds where passes fell along a line of commits, when every probe of a commit is noisy.

Each commit is a hypothesis: all before it pass at one unknown rate, and it and all after it at another. The next
probe goes where the posterior is halved, so a commit that was classed wrongly by chance is probed again.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Literal

from giteval.analysis.statistics import PassCounts, fisher_fall
from giteval.records.replay.marks import ReplayCounts

CERTAINTY = 0.99
# Low, since the same two commits may be compared after each of several probes.
_LEVEL = 0.005
_ATTEMPTS_IN_A_PROBE = 4
_PROBES_AT_AN_END = 12
_PROBES_BEFORE_GIVING_UP = 3
_MAX_PROBES = 80

Ending = Literal["placed", "no_fall", "skipped", "unsure", "stopped"]


@dataclass(frozen=True)
class ProbeCounts:
    """Decided attempts. `crashes` are those in which the agent raised."""

    passes: int = 0
    attempts: int = 0
    crashes: int = 0

    def __add__(self, other: "ProbeCounts") -> "ProbeCounts":
        return ProbeCounts(self.passes + other.passes, self.attempts + other.attempts, self.crashes + other.crashes)

    def __str__(self) -> str:
        return f"{self.passes}/{self.attempts}"


class UntestableError(Exception):
    """This commit can give no evidence, and the search goes on without it."""


class SearchStoppedError(Exception):
    """No commit can give evidence now."""


@dataclass(frozen=True)
class Narrowed:
    ending: Ending
    # The oldest first. Empty where the ends showed no fall.
    suspects: list[str]
    # The commits on either side, as far as they could be tested.
    good: str
    bad: str
    probability: float | None = None
    stopped: str | None = None


def attempts_per_case(cases: int) -> int:
    """For one probe. Every case gets the same number, so that the passes of two commits can be compared."""
    return math.ceil(_ATTEMPTS_IN_A_PROBE / cases)


def fell(before: ProbeCounts, after: ProbeCounts) -> bool:
    return fisher_fall(PassCounts(before.passes, before.attempts, after.passes, after.attempts)) <= _LEVEL


def _log_likelihood(passes: int, attempts: int) -> float:
    """Of one unknown rate, under Jeffreys' prior and up to a constant."""
    return math.lgamma(passes + 0.5) + math.lgamma(attempts - passes + 0.5) - math.lgamma(attempts + 1)


@dataclass
class Search:
    """`probe` makes one more batch of attempts at a commit. The same answers lead to the same probes."""

    probe: Callable[[str], ProbeCounts]
    seen: dict[str, ProbeCounts] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    probes: list[str] = field(default_factory=list)

    def narrow(self, line: Sequence[str]) -> Narrowed:
        """`line` goes from the commit that is said to be good to the one that is said to be bad."""
        while True:
            usable = [commit for commit in line if commit not in self.skipped]
            step = self._next(line, usable) if usable[1:] else Narrowed("skipped", list(line[1:]), line[0], line[-1])
            if isinstance(step, Narrowed):
                return step
            if len(self.probes) >= _MAX_PROBES:
                return self._so_far(line, usable, "unsure")
            try:
                self._probe(step, usable)
            except UntestableError as error:
                self.skipped[step] = str(error)
            except SearchStoppedError as error:
                return self._so_far(line, usable, "stopped", str(error))

    def _at(self, commit: str) -> ProbeCounts:
        return self.seen.get(commit, ProbeCounts())

    def _probe(self, commit: str, usable: list[str]) -> None:
        seen = self.probe(commit)
        self.probes.append(commit)
        self.seen[commit] = total = self._at(commit) + seen
        # A program that cannot start shows only when it is called, and is not the fault that is looked for.
        is_inside = commit not in (usable[0], usable[-1])
        if is_inside and total.crashes == total.attempts and not self._at(usable[-1]).crashes:
            raise UntestableError("the agent crashed on every attempt, as it never does at the bad commit.")

    def _next(self, line: Sequence[str], usable: list[str]) -> str | Narrowed:
        good, bad = usable[0], usable[-1]
        if not fell(self._at(good), self._at(bad)):
            return self._check_ends(good, bad)
        chances = self._posterior(line, usable)
        best = chances.index(max(chances))
        before, after = usable[best : best + 2]
        if chances[best] < CERTAINTY:
            below = [0, *accumulate(chances)]
            return usable[min(range(len(usable)), key=lambda index: abs(below[index] - 0.5))]
        # The model assumes one fall. The two neighbours must show it by themselves too.
        if not fell(self._at(before), self._at(after)):
            return min(after, before, key=self.probes.count)
        suspects = _after(line, before, after)
        return Narrowed("skipped" if suspects[1:] else "placed", suspects, before, after, chances[best])

    def _check_ends(self, good: str, bad: str) -> str | Narrowed:
        behind = min(bad, good, key=self.probes.count)
        probes = self.probes.count(behind)
        was, now = self._at(good), self._at(bad)
        is_hopeless = probes >= _PROBES_BEFORE_GIVING_UP and was.passes * now.attempts <= now.passes * was.attempts
        return Narrowed("no_fall", [], good, bad) if is_hopeless or probes >= _PROBES_AT_AN_END else behind

    def _posterior(self, line: Sequence[str], usable: list[str]) -> list[float]:
        """For each two neighbours, the chance that the fall lies between them."""
        place = {commit: index for index, commit in enumerate(line)}
        *sums, total = accumulate(map(self._at, usable))
        logs = [
            math.log(place[after] - place[before])
            + _log_likelihood(left.passes, left.attempts)
            + _log_likelihood(total.passes - left.passes, total.attempts - left.attempts)
            for (before, after), left in zip(pairwise(usable), sums, strict=True)
        ]
        highest = max(logs)
        weights = [math.exp(log - highest) for log in logs]
        whole = sum(weights)
        return [weight / whole for weight in weights]

    def _so_far(self, line: Sequence[str], usable: list[str], ending: Ending, stopped: str | None = None) -> Narrowed:
        good, bad = line[0], line[-1]
        if fell(self._at(usable[0]), self._at(usable[-1])):
            tail = (1 - CERTAINTY) / 2
            below = list(accumulate(self._posterior(line, usable)))
            good = usable[next(index for index, chance in enumerate(below) if chance > tail)]
            bad = usable[next(index for index, chance in enumerate(below) if chance >= 1 - tail) + 1]
        return Narrowed(ending, _after(line, good, bad), good, bad, stopped=stopped)


def _after(line: Sequence[str], good: str, bad: str) -> list[str]:
    return list(line[line.index(good) + 1 : line.index(bad) + 1])


@dataclass(frozen=True)
class CommitEvidence:
    commit: str
    subject: str
    cases: dict[str, ProbeCounts]
    runs: list[str]
    skipped: str | None

    @property
    def total(self) -> ProbeCounts:
        return sum(self.cases.values(), ProbeCounts())


@dataclass(frozen=True)
class Bisection:
    """What `giteval bisect` found."""

    narrowed: Narrowed
    # Why no commit was placed, and what to do next.
    reason: str | None
    cases: list[str]
    # Of the commits that were tried, the oldest first.
    evidence: list[CommitEvidence]
    subjects: dict[str, str]
    diff: str | None
    calls: int
    reused_calls: int
    notices: list[str]
    replay: ReplayCounts | None = None

    @property
    def commit(self) -> str | None:
        return self.narrowed.suspects[0] if self.narrowed.ending == "placed" else None
