import re
import sys
from dataclasses import dataclass

from agent import answer
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator


@dataclass
class HoldsExpected(Evaluator):
    def evaluate(self, ctx):
        return ctx.expected_output in ctx.output


@dataclass
class HasNumber(Evaluator):
    def evaluate(self, ctx):
        return re.search(r"number \d+", ctx.output) is not None


@dataclass
class NoApology(Evaluator):
    def evaluate(self, ctx):
        return "sorry" not in ctx.output


count, concurrency = map(int, sys.argv[1:])
cases = [Case(name=f"c{n}", inputs=f"question {n}", expected_output=f"question {n}") for n in range(count)]
dataset = Dataset(name="bench", cases=cases, evaluators=[HoldsExpected(), HasNumber(), NoApology()])
report = dataset.evaluate_sync(answer, max_concurrency=concurrency, repeat=10, progress=False)
assert (len(report.cases), report.averages().assertions) == (count * 10, 1)
