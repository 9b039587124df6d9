import re
import sys

from agent import answer
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score, accuracy, includes, scorer
from inspect_ai.solver import solver


@solver
def call_agent():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("agent", await answer(state.input_text))
        return state

    return solve


@scorer(metrics=[accuracy()])
def has_number():
    async def score(state, target):
        return Score(value=re.search(r"number \d+", state.output.completion) is not None)

    return score


@scorer(metrics=[accuracy()])
def no_apology():
    async def score(state, target):
        return Score(value="sorry" not in state.output.completion)

    return score


count, concurrency = map(int, sys.argv[1:])
samples = [Sample(id=f"c{n}", input=f"question {n}", target=f"question {n}") for n in range(count)]
task = Task(dataset=samples, solver=call_agent(), scorer=[includes(), has_number(), no_apology()], epochs=10)
[log] = eval(task, model="none", max_samples=concurrency, display="none", log_dir="logs")
assert (log.status, log.results.completed_samples) == ("success", count * 10)
