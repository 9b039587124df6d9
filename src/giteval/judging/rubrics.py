"""`judge:` criteria. Scoring and calibration both come through here, so they cannot differ."""

from collections.abc import Callable
from dataclasses import dataclass

from giteval.analysis.calibration import version_label
from giteval.judging.panel import Panel
from giteval.judging.parsing import read_verdict
from giteval.judging.questions import JudgeInput, Question, ask, consensus
from giteval.judging.sample import Sample, against
from giteval.records.base import Json
from giteval.records.definitions import Criterion, Definitions

# All that a judge may be shown, whatever today's prompt uses, so that it does not change with the judge.
READS = ("answer", "contexts", "fused_context", "entities", "citations", "expected")


@dataclass(frozen=True)
class Plan:
    """The questions that a judgment needs answered, and how its fields follow from the answers."""

    questions: list[Question]
    decide: Callable[[Panel | None], dict[str, Json]]


def plan_criterion(definitions: Definitions, criterion: Criterion, sample: Sample) -> Plan:
    judge = definitions.judge
    assert judge is not None
    question = ask(judge, "criterion", JudgeInput.of(sample, criterion.judge), judge.rounds or 1, read_verdict)

    def decide(panel: Panel | None) -> dict[str, Json]:
        result = consensus(judge, question, panel.calls(question) if panel else [])
        score = result.score
        return {
            "by": "judge",
            "version": version_label(judge, "criterion"),
            "verdict": "pending" if score is None else against(score, criterion.threshold, "").verdict,
            "score": score,
            "reason": result.reason,
            "model": result.model,
            "rounds": result.rounds,
            "iqr": result.iqr,
            "warnings": result.warnings or None,
        }

    return Plan([question], decide)
