"""Where the attempts of a run that replayed parted from their recordings, with those that parted alike together."""

from dataclasses import dataclass

from giteval.analysis.evaluation import Evaluation, JudgedAttempt, State
from giteval.records.replay.marks import Divergence
from giteval.records.runs import Attempt, Trace


@dataclass(frozen=True)
class DivergenceGroup:
    # The first attempt's.
    example: Divergence
    attempts: list[Attempt]

    @property
    def cases(self) -> list[str]:
        return list(dict.fromkeys(attempt.case for attempt in self.attempts))

    @property
    def other_diffs(self) -> int:
        return len({tuple(attempt.divergence.diff) for attempt in self.attempts if attempt.divergence}) - 1


def divergences(evaluation: Evaluation) -> list[DivergenceGroup]:
    """Changes of the agent come first, and then the largest."""
    groups: dict[object, DivergenceGroup] = {}
    for case in evaluation.cases.values() if evaluation.spend.replay else ():
        for attempt in map(evaluation.attempt, case.attempts):
            if attempt.valid and (found := attempt.divergence):
                key = found.cause, found.what, found.is_volatile
                groups.setdefault(key, DivergenceGroup(found, [])).attempts.append(attempt)
    return sorted(groups.values(), key=lambda group: (group.example.what is None, -len(group.attempts)))


@dataclass(frozen=True)
class Rerun:
    """What `giteval replay` found."""

    was: JudgedAttempt
    judged: JudgedAttempt
    trace: Trace | None
    notices: list[str]
    # The requests that were held back.
    refused: str | None = None

    @property
    def state(self) -> State:
        return "unknown" if self.refused else self.judged.state

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "fail": 1, "red_line": 1}.get(self.state, 3)
