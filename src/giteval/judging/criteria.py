"""Criteria that a rubric or a metric decides. Scoring and calibration both come through here."""

from giteval.analysis.calibration import version_label
from giteval.analysis.verdicts import reaches
from giteval.judging.panel import Panel, Plan
from giteval.judging.parsing import read_verdict
from giteval.judging.questions import JudgeInput, ask, consensus
from giteval.judging.sample import Sample
from giteval.records.base import Json
from giteval.records.definitions import Criterion, Judge


def _verdict(score: float | None, criterion: Criterion) -> str:
    return "pending" if score is None else "pass" if reaches(score, criterion.threshold) else "fail"


def plan_rubric(judge: Judge, criterion: Criterion, sample: Sample) -> Plan:
    question = ask(judge, "criterion", JudgeInput.of(sample, criterion.judge), judge.rounds or 1, read_verdict)

    def decide(panel: Panel | None) -> dict[str, Json]:
        result = consensus(judge, question, panel.calls(question) if panel else [])
        return {
            "by": "judge",
            "version": version_label(judge, "criterion"),
            "verdict": _verdict(result.score, criterion),
            "score": result.score,
            "reason": result.reason,
            "model": result.model,
            "rounds": result.rounds,
            "iqr": result.iqr,
            "warnings": result.warnings or None,
        }

    return Plan([question], decide)


def with_threshold(metric: Plan, criterion: Criterion) -> Plan:
    def decide(panel: Panel | None) -> dict[str, Json]:
        fields = metric.decide(panel)
        if fields["verdict"] == "not_applicable":
            reason = f"{criterion.metric} does not apply: {fields['reason']}"
        elif fields["score"] is None:
            reason = fields["reason"]
        else:
            reason = (
                f"{criterion.metric} is {fields['score']:.2f}, and needs {criterion.threshold:g}: {fields['reason']}"
            )
        return fields | {"verdict": _verdict(fields["score"], criterion), "reason": reason}

    return Plan(metric.questions, decide)
