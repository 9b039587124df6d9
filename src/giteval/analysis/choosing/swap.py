"""Reads a model swap: is the model the bottleneck, or the harness around it?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.statistics import ALPHA

# A gain that is surely below this, in pass rate, is "nothing".
NEGLIGIBLE_GAIN = 0.05
_UNDECIDED = "No conclusion: some attempts are pending or missing. Resume or judge the runs."


@dataclass(frozen=True)
class SwapReading:
    role: str
    runs: list[Evaluation]
    bottleneck: Literal["model", "harness"] | None
    conclusion: str

    def model(self, run: Evaluation) -> str:
        return run.agent.models[self.role]


def read_swap(role: str, runs: Sequence[Evaluation]) -> SwapReading:
    """`runs` go from the weakest model to the strongest, and the two ends are what is tested."""
    weak = runs[0].agent.models[role]
    strong = runs[-1].agent.models[role]
    comparison = RunComparison(runs[0], runs[-1])

    def reading(bottleneck: Literal["model", "harness"] | None, text: str) -> SwapReading:
        return SwapReading(role, list(runs), bottleneck, text)

    if len(runs) < 2 or not comparison.scene.matches:
        return reading(None, "No conclusion: these runs differ in their cases, documents or limits.")
    if not comparison.change:
        return reading(None, _UNDECIDED)
    change, low, high = (100 * value for value in comparison.change)
    gain = f"{change:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
    if comparison.p_rise <= ALPHA:
        return reading("model", f"The model is a bottleneck: {strong} against {weak} gives {gain}.")
    if comparison.p_fall <= ALPHA:
        return reading(None, f"{strong} did worse than {weak}: {gain}. The prompt may be tuned to the weaker model.")
    if any(case.pending or case.valid < case.n for pair in comparison.pairs for case in pair):
        return reading(None, _UNDECIDED)
    if not runs[-1].summary["fail"] and not runs[0].summary["fail"]:
        return reading(None, f"Both models pass every case, {gain}, so this suite shows no bottleneck.")
    if high < 100 * NEGLIGIBLE_GAIN and comparison.unseen_drop <= 2 * NEGLIGIBLE_GAIN:
        text = f"{strong} gains nothing on {weak}, {gain}, and cases still fail"
        return reading("harness", f"The harness is the bottleneck: {text}. Look at retrieval, tools and prompts.")
    return reading(None, f"No conclusion: {strong} against {weak} gives {gain}. More cases or attempts would tell.")
