"""How often a comparison lists a change of behaviour: `python -m benchmarks.behaviour [PAIRS]`.

Each attempt is drawn, with replacement, from its task's four real trials in `tau-conversations`.
"""

import random
import sys
import tempfile
from pathlib import Path

from benchmarks.common import giteval, new_project, public_data
from giteval.analysis.behaviour.changes import changes_in
from giteval.analysis.behaviour.traits import conduct_of
from giteval.reports.words.conversations import turns_in
from giteval.store import catalog
from giteval.store.location import find_store

TOOL = "get_user_details"
# The share of the newer run's attempts that leave the tool out.
SKIPPED = 0.5


def real_attempts(folder):
    data = public_data() / "tau-conversations"
    agent, criteria = {"recorded": str(data / "trials.jsonl")}, [{"check": "tool_calls"}]
    suite = {"suite": "tau", "agent": agent, "cases": str(data / "cases.jsonl"), "attempts": 4, "criteria": criteria}
    run = giteval(new_project(folder, suite), "run", "suite.yaml")["run"]
    evaluation = catalog.open_run(find_store(folder / "eval-data"), run)
    return {name: list(map(evaluation.attempt, case.attempts)) for name, case in evaluation.cases.items()}


def without_the_tool(attempt):
    calls = [call for call in attempt.tool_calls if call.name != TOOL]
    return attempt.model_copy(update={"tool_calls": calls, "tools": [call.name for call in calls]})


def main(pairs):
    with tempfile.TemporaryDirectory() as folder:
        attempts = real_attempts(Path(folder))
    usual, skipping = (
        {name: [conduct_of(change(one), turns_in(one)) for one in own] for name, own in attempts.items()}
        for change in (lambda one: one, without_the_tool)
    )
    chance = random.Random(0)

    def changes(n, skipped):
        def drawn(name, share):
            return [chance.choice((skipping if chance.random() < share else usual)[name]) for _ in range(n)]

        return changes_in({name: (drawn(name, 0), drawn(name, skipped)) for name in usual})

    print(f"| Cases, N | No change: anything listed | `{TOOL}` skipped half the time: listed |\n|---|---|---|")
    for n in (1, 2, 5, 10):
        false = sum(bool(changes(n, 0)) for _ in range(pairs))
        found = sum(any(one.trait[:2] == ("tool", TOOL) for one in changes(n, SKIPPED)) for _ in range(pairs))
        print(f"| {len(usual)}, {n} | {false / pairs:.1%} | {found / pairs:.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
