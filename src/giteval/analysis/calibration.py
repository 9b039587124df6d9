"""Agreement between a judge and labels, and whether a run's judges have shown enough of it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.lineage import heads
from giteval.analysis.statistics import Z_95
from giteval.analysis.verdicts import reaches
from giteval.records.calibrations import Agreement, Calibration, Example, JudgeVersion
from giteval.records.codec import digest
from giteval.records.definitions import Criterion, Definitions, Judge

MIN_KAPPA = Fraction(7, 10)
MIN_EXAMPLES = 20
_CELLS = ("pass_pass", "pass_fail", "fail_pass", "fail_fail")


def version_label(judge: Judge, prompt: str) -> str:
    """Names, in a judgment, the judge that the suite asked for."""
    return f"judge/{digest([judge.model.name, judge.model.params, judge.prompts[prompt]])[:12]}"


def judge_version(definitions: Definitions, criterion: Criterion, model: str) -> JudgeVersion:
    judge, custom = definitions.judge, definitions.suite.scorecard.custom.get(criterion.metric or "")
    assert judge is not None
    return JudgeVersion(
        model=model,
        params=next((known.params for known in judge.models() if known.name == model), {}),
        prompt=digest(judge.prompts[definitions.prompt_of(criterion) or "criterion"]),
        rubric=custom.rubric if custom else criterion.judge if definitions.is_shared(criterion) else None,
        metric=criterion.metric,
    )


def judged_as(example: Example, threshold: float) -> str | None:
    if example.score is None:
        return None
    return "pass" if reaches(example.score, threshold if example.threshold is None else example.threshold) else "fail"


def kappa(confusion: Mapping[str, int]) -> Fraction | None:
    """Cohen's kappa as an exact fraction, so that 0.7 is 0.7. None where it is undefined."""
    a, b, c, d = (confusion.get(cell, 0) for cell in _CELLS)
    room = (a + b) * (b + d) + (a + c) * (c + d)
    return Fraction(2 * (a * d - b * c), room) if room else None


def _interval(confusion: Mapping[str, int], value: float) -> tuple[float, float]:
    """Wilson's interval for the observed agreement, put on kappa's scale.

    The usual large-sample formula has no width at perfect agreement, which 20 examples do not earn.
    """
    a, b, c, d = (confusion[cell] for cell in _CELLS)
    n = a + b + c + d
    observed, chance = (a + d) / n, ((a + b) * (a + c) + (c + d) * (b + d)) / n**2
    centre = (observed + Z_95**2 / (2 * n)) / (1 + Z_95**2 / n)
    margin = Z_95 * math.sqrt(observed * (1 - observed) / n + Z_95**2 / (4 * n**2)) / (1 + Z_95**2 / n)
    low, high = ((centre + side * margin - chance) / (1 - chance) for side in (-1, 1))
    return max(-1.0, min(low, value)), min(1.0, max(high, value))


def agreement(examples: Sequence[Example], threshold: float) -> Agreement:
    pairs = Counter((example.label, judged_as(example, threshold)) for example in examples)
    confusion = {cell: pairs[tuple(cell.split("_"))] for cell in _CELLS}  # type: ignore[index]
    harsh = confusion | {
        "pass_fail": confusion["pass_fail"] + pairs["pass", None],
        "fail_pass": confusion["fail_pass"] + pairs["fail", None],
    }
    scored, overall = kappa(confusion), kappa(harsh)
    unscored = pairs["pass", None] + pairs["fail", None]
    distinct = len({example.digest for example in examples})
    reasons = []
    if distinct < MIN_EXAMPLES:
        reasons.append(f"It needs {MIN_EXAMPLES} different examples, and has {distinct}.")
    if len(labels := {example.label for example in examples}) < 2:
        reasons.append(f"Every example is labelled {''.join(labels)}, and it needs both labels.")
    if scored is None:
        why = "the judge scored no example" if unscored == len(examples) else "labels and judge use one class alone"
        reasons.append(f"Kappa is undefined, because {why}.")
    elif scored < MIN_KAPPA:
        reasons.append(f"Kappa is {show_kappa(float(scored))}, below 0.7.")
    elif overall is not None and overall < MIN_KAPPA:
        reasons.append(f"With {unscored} unscored examples as disagreements, kappa is {show_kappa(float(overall))}.")

    def share(label: str) -> float | None:
        labelled = confusion[f"{label}_pass"] + confusion[f"{label}_fail"]
        return confusion[f"{label}_{label}"] / labelled if labelled else None

    return Agreement(
        examples=len(examples),
        unscored=unscored,
        confusion=confusion,
        kappa=None if scored is None else float(scored),
        interval=None if scored is None else _interval(confusion, float(scored)),
        kappa_with_unscored=None if overall is None else float(overall),
        sensitivity=share("pass"),
        specificity=share("fail"),
        passed=not reasons,
        reasons=reasons,
    )


def show_kappa(value: float | None) -> str:
    """Never rounded up, or a judge that fell short would read as 0.700."""
    return "undefined" if value is None else f"{math.floor(round(value * 1000, 6)) / 1000:.3f}"


def in_force(calibrations: Mapping[str, Calibration], version: JudgeVersion) -> list[str]:
    return heads({name: record.supersedes for name, record in calibrations.items() if record.version == version})


@dataclass(frozen=True)
class Standing:
    criterion: str
    model: str
    state: Literal["calibrated", "missing", "failed"]
    detail: str

    def __str__(self) -> str:
        return f"The judge {self.model} decides {self.criterion!r} and {self.detail}"


def standing(
    calibrations: Mapping[str, Calibration], definitions: Definitions, criterion: Criterion, model: str
) -> Standing:
    current = in_force(calibrations, judge_version(definitions, criterion, model))
    is_fallback = definitions.judge is not None and model != definitions.judge.model.name
    command = f"`giteval calibrate SUITE --criterion {criterion.id}{' --fallback' if is_fallback else ''} --gold FILE`"
    if not current:
        return Standing(
            criterion.id, model, "missing", f"is uncalibrated. Run {command}, or pass --allow-uncalibrated."
        )
    if len(current) > 1:
        return Standing(criterion.id, model, "failed", f"has two calibrations after a merge. {command} settles it.")
    record = calibrations[current[0]]
    # The scores are kept, so a changed `min` is held to the bar with no new call.
    result = agreement(record.examples, criterion.threshold) if definitions.is_shared(criterion) else record.agreement
    if not result.passed:
        return Standing(criterion.id, model, "failed", f"failed its calibration. {' '.join(result.reasons)}")
    return Standing(criterion.id, model, "calibrated", f"is calibrated, with kappa {show_kappa(result.kappa)}.")


def standings(evaluation: Evaluation) -> list[Standing]:
    """One for each LLM judge that decided a criterion in this revision."""
    deciders = evaluation.revision.deciders if evaluation.revision else {}
    calibrations = evaluation.records.all(Calibration) if deciders else {}
    definitions = evaluation.definitions
    found = (
        standing(calibrations, definitions, definitions.criteria[name], model)
        for name, models in deciders.items()
        if definitions.prompt_of(definitions.criteria[name])
        for model in models
    )
    return list(dict.fromkeys(found))
