"""Random histories of a project, held to the gate's one rule by a model that shares no code with giteval.

The model does not read the store. It knows the files that it wrote, the calls that the agent logged, the answers that
the judge's server scored, and what a person reviewed and accepted.
"""

import json
import random
import re
from collections import Counter
from dataclasses import dataclass, replace

import pytest

from support.isolation import copy_project
from support.project import Project
from support.server import error, verdict

SEEDS = range(4)
STEPS = 18
ATTEMPTS = 2
# "b:wrong" makes the answer to case b say "wrong". The check minds that, the red line "rude", and a judge "curt".
HABITS = ["", "a:fine", "a:wrong", "b:wrong", "c:wrong", "a:rude", "c:rude", "a:curt", "b:curt"]
NEXT_STEP = re.compile(r"`giteval \w|--[a-z]{3}")

AGENT = """
import os
import wording

HABIT = {habit!r}

def answer(question):
    if question == os.environ["CASE_THAT_IS_DOWN"]:
        raise ConnectionError("down")
    habits = [HABIT, wording.HABIT, pathlib.Path(__file__).with_name("prompt.txt").read_text()]
    log("|".join([question, *habits]))
    words = [habit[2:] for habit in habits if habit.startswith(question)]
    return dict(answer=" ".join([question, *words]), cost=1)
"""
RED_LINE = """
from banned import WORDS

def is_clean(answer):
    return not any(word in answer for word in WORDS)
"""


@dataclass(frozen=True)
class Tree:
    agent: str = ""
    module: str = ""
    prompt: str = ""
    banned: tuple = ("rude",)
    judge: str = "stern"
    unwanted: str = "wrong"
    cases: str = "abc"

    @property
    def code(self):
        return (self.agent, self.module, self.prompt)

    @property
    def rules(self):
        return (self.banned, self.judge, self.unwanted)

    def answer(self, case):
        return " ".join([case, *(habit[2:] for habit in self.code if habit.startswith(case))])

    def crosses_red_line(self, case):
        return any(word in self.answer(case) for word in self.banned)

    def passes(self, case, reviewed=()):
        answer = self.answer(case)
        is_polite = answer in reviewed or judge_likes(self.judge, answer)
        return is_polite and self.unwanted not in answer and not self.crosses_red_line(case)


def judge_likes(judge, answer):
    return judge == "mild" or "curt" not in answer


EDITS = {
    "agent": HABITS,
    "module": HABITS,
    "prompt": HABITS,
    "banned": [(), ("rude",), ("rude", "curt")],
    "judge": ["stern", "mild"],
    "unwanted": ["wrong", "false"],
    "cases": ["ab", "abc", "abcd"],
}


class History:
    def __init__(self, project, server, monkeypatch, seed):
        self.project = project
        self.server = server
        self.monkeypatch = monkeypatch
        self.random = random.Random(seed)
        self.shared_cases = seed % 2 == 1
        self.story = [f"seed {seed}"]
        self.exits = Counter()
        self.tree = Tree()
        self.latest = None
        self.baseline = None
        self.scored = set()
        self.reviewed = set()
        self.trouble = None
        server.script = self.judge_replies

    def judge_replies(self, request):
        if self.trouble == "judge is down":
            return error(503)
        judge = request.body["model"]
        answer = request.shown("answer")
        self.scored.add((judge, answer))
        return verdict(int(judge_likes(judge, answer)))

    def write(self, tree, trouble=None):
        self.story.append(f"{tree}, trouble: {trouble}")
        self.tree = tree
        self.trouble = trouble
        self.monkeypatch.setenv("CASE_THAT_IS_DOWN", "b" if trouble == "agent is down" else "")
        self.project.agent(AGENT.format(habit=tree.agent))
        self.project.write("wording.py", f"HABIT = {tree.module!r}")
        self.project.write("prompt.txt", tree.prompt)
        self.project.write("checks.py", RED_LINE)
        self.project.write("banned.py", f"WORDS = {tree.banned!r}")
        budget = {"max_cost": self.random.choice([1, 3, 5])} if trouble == "budget" else {}
        self.project.suite(
            list(tree.cases),
            attempts=ATTEMPTS,
            criteria=[
                {"id": "right", "check": "not_contains", "value": tree.unwanted},
                {"id": "clean", "check": "python", "value": "checks.py:is_clean", "red_line": True},
                {"id": "polite", "judge": "It is polite."},
            ],
            judge=self.server.judge(model=f"openai/{tree.judge}", retries=0),
            policy={"concurrency": 1, "replacements": 0, **budget},
            gate={"strict": True, "allow_uncalibrated": True, "shared_cases": self.shared_cases},
        )

    def command(self, *arguments):
        ended = self.project.cli(*arguments, "--json")
        self.story.append(f"giteval {' '.join(arguments)} -> {ended.code}")
        return json.loads(ended.out) | {"exit": ended.code}

    def require(self, holds, problem):
        assert holds, "\n".join([problem, *self.story])

    def require_decided(self, tree, cases):
        calls = Counter(self.project.calls())
        for case in cases:
            self.require(calls["|".join([case, *tree.code])] >= ATTEMPTS, f"This code was not run on {case}.")
            answer = tree.answer(case)
            self.require((tree.judge, answer) in self.scored or answer in self.reviewed, f"{case} was not decided.")

    def require_no_worse(self, cases):
        now = self.tree
        then = self.baseline
        self.require(now.rules == then.rules, "The rules changed.")
        self.require(self.shared_cases or cases != now.cases or now.cases == then.cases, "The cases changed.")
        for case in sorted(set(cases) & set(then.cases)):
            self.require(now.passes(case, self.reviewed) or not then.passes(case), f"{case} got worse.")
            self.require(then.crosses_red_line(case) or not now.crosses_red_line(case), f"{case} crosses a red line.")

    def hold_to_the_rule(self, gate, code, cases):
        self.exits[code] += 1
        if code == 0:
            self.require_decided(self.tree, cases)
            self.require_no_worse(cases)
        if code == 3:
            reasons = [reason for reason in gate["reasons"] if reason not in gate["waivers"] + gate["remarks"]]
            self.require(NEXT_STEP.search(" ".join(reasons)), f"No next step is named: {reasons}")

    def gate(self):
        result = self.command("gate")
        self.require(result["exit"] != 2, f"The gate refused: {result}")
        self.hold_to_the_rule(result, result["exit"], self.tree.cases)
        return result["exit"]

    def run(self, *flags, cases=None):
        subset = ["--cases", ",".join(cases)] if cases else []
        result = self.command("run", "suite.yaml", "--gate", *subset, *flags)
        if result["exit"] == 2:
            self.require("--reuse" in flags, f"The run was refused: {result}")
            return 2
        self.latest = self.tree
        self.hold_to_the_rule(result["gate"], result["exit"], cases or self.tree.cases)
        if self.tree == self.baseline and not (self.trouble or flags or cases):
            self.require(result["exit"] == 0, f"Nothing changed, and yet: {result['gate']['reasons']}")
        return result["exit"]

    def run_some_cases(self):
        self.run(cases=self.random.choice(["a", "b"]))

    def reuse(self):
        self.run("--reuse", self.random.choice(["baseline", "latest"]))

    def resume(self):
        self.write(self.tree)
        self.command("resume", "latest")

    def review(self):
        case = self.random.choice(self.latest.cases)
        judgment = ["--case", case, "--attempt", "1", "--criterion", "polite", "--same-answer"]
        if self.command("review", "latest", *judgment, "--verdict", "pass", "--reason", "Fine")["exit"] == 0:
            self.reviewed.add(self.latest.answer(case))

    def accept(self):
        if self.command("baseline", "set", "latest", "--reason", "Fine", "--allow-uncalibrated")["exit"] == 0:
            self.require_decided(self.latest, self.latest.cases)
            self.baseline = self.latest

    def commit(self):
        self.story.append("git commit")
        self.project.commit_all()

    def edit(self):
        """Most edits start from what was accepted, or changes would pile up and no gate would pass."""
        tree = self.random.choice([self.baseline, self.baseline, self.tree])
        part = self.random.choice([*["agent", "module", "prompt"] * 2, *EDITS, None])
        if part:
            tree = replace(tree, **{part: self.random.choice(EDITS[part])})
        self.write(tree, self.random.choice([None] * 7 + ["budget", "agent is down", "judge is down"]))

    def start_afresh(self):
        self.write(self.tree)
        self.run()
        self.accept()
        self.require(self.baseline == self.tree, "A complete run was not accepted.")

    def play(self):
        self.write(self.tree)
        self.commit()
        self.start_afresh()
        runs = [self.run, self.run, self.run, self.reuse, self.run_some_cases, self.commit]
        sequels = [self.resume, self.review, self.accept, self.edit]
        for _ in range(STEPS // 2):
            self.edit()
            for choices in (runs, sequels):
                self.random.choice(choices)()
                self.gate()
        self.start_afresh()
        self.run()
        self.require(self.gate() == 0, "A fresh, complete run of what was accepted does not pass.")


@pytest.mark.long
def test_exit_0_is_true_whatever_came_before(project_template, tmp_path, server, monkeypatch):
    exits = Counter()
    for seed in SEEDS:
        project = copy_project(project_template, Project(tmp_path / str(seed)))
        history = History(project, server, monkeypatch, seed)
        history.play()
        exits += history.exits
    # Each history ends with two passes, which say nothing of its random steps.
    exits[0] -= 2 * len(SEEDS)
    assert min(exits[0], exits[1], exits[3]) >= 5, exits
