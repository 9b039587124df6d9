"""Agreement between a judge and labels, and whether a run's judges have shown enough of it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Literal

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.lineage import not_superseded
from giteval.analysis.statistics import wilson
from giteval.analysis.verdicts import reaches
from giteval.records import identity
from giteval.records.calibrations import Agreement, Calibration, Example, JudgeVersion
from giteval.records.definitions import Criterion, Definitions, Judge
from giteval.records.encoding.gaps import judges_calibrated_without_address
from giteval.records.source import Records

MIN_KAPPA = Fraction(7, 10)
MIN_EXAMPLES = 20
OTHER_LABEL = {"pass": "fail", "fail": "pass"}
_CELLS = ("pass_pass", "pass_fail", "fail_pass", "fail_fail")


def judged_as(example: Example, threshold: float) -> str | None:
    if example.score is None:
        return None
    return "pass" if reaches(example.score, threshold if example.threshold is None else example.threshold) else "fail"


def strict_confusion(examples: Iterable[Example], threshold: float) -> Counter[str]:
    """By label and then verdict. An example that the judge did not score counts as a disagreement."""
    return Counter(f"{e.label}_{judged_as(e, threshold) or OTHER_LABEL[e.label]}" for e in examples)


def labelled(confusion: Mapping[str, int], label: str) -> int:
    return confusion[f"{label}_pass"] + confusion[f"{label}_fail"]


def kappa(confusion: Mapping[str, int]) -> Fraction | None:
    """Cohen's kappa as an exact fraction, so that 0.7 is 0.7. None where it is undefined."""
    a, b, c, d = (confusion.get(cell, 0) for cell in _CELLS)
    room = (a + b) * (b + d) + (a + c) * (c + d)
    return Fraction(2 * (a * d - b * c), room) if room else None


def kappa_interval(confusion: Mapping[str, int], value: float, count: int | None = None) -> tuple[float, float]:
    """Wilson's interval for the observed agreement, put on kappa's scale; with `count`, as if of so many examples.

    The usual large-sample formula has no width at perfect agreement, which would overstate what 20 examples show.
    """
    a, b, c, d = (confusion[cell] for cell in _CELLS)
    n = a + b + c + d
    observed = (a + d) / n
    chance = ((a + b) * (a + c) + (c + d) * (b + d)) / n**2
    low, high = ((end - chance) / (1 - chance) for end in wilson(observed, count or n))
    return max(-1.0, min(low, value)), min(1.0, max(high, value))


def agreement(examples: Sequence[Example], threshold: float) -> Agreement:
    counts = strict_confusion((example for example in examples if example.score is not None), threshold)
    confusion = {cell: counts[cell] for cell in _CELLS}
    scored = kappa(confusion)
    overall = kappa(strict_confusion(examples, threshold))
    unscored = len(examples) - counts.total()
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
        return confusion[f"{label}_{label}"] / count if (count := labelled(confusion, label)) else None

    return Agreement(
        examples=len(examples),
        unscored=unscored,
        confusion=confusion,
        kappa=None if scored is None else float(scored),
        interval=None if scored is None else kappa_interval(confusion, float(scored)),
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
    """Those made for exactly this version that no other has superseded."""
    return [name for name, record in not_superseded(calibrations).items() if identity.same(record.version, version)]


class Calibrations:
    """Those of one store, read when they are first needed."""

    def __init__(self, records: Records) -> None:
        self._records = records

    @cached_property
    def by_name(self) -> dict[str, Calibration]:
        return self._records.all(Calibration)

    def covering(self, version: JudgeVersion) -> list[str]:
        return list(not_superseded({name: c for name, c in self.by_name.items() if self._covers(c.version, version)}))

    def _covers(self, vouched: JudgeVersion, version: JudgeVersion) -> bool:
        if not identity.same(vouched.model_copy(update={"api_base": version.api_base}), version):
            return False
        if vouched.api_base is not None:
            return identity.same_server(vouched.api_base, version.api_base or "")
        # It names no address, so it holds wherever the release that made it is known to have asked that model.
        known = {
            identity.address(m) for judge in self._earlier_judges for m in judge.models() if m.name == version.model
        }
        return not known or any(identity.same_server(address, version.api_base or "") for address in known)

    @cached_property
    def _earlier_judges(self) -> list[Judge]:
        return judges_calibrated_without_address(self._records)


@dataclass(frozen=True)
class CalibrationStatus:
    criterion: str
    model: str
    state: Literal["calibrated", "missing", "failed"]
    detail: str

    def __str__(self) -> str:
        return doubt_about(self.model, self.criterion, self.detail)


def doubt_about(model: str, criterion: str, detail: str) -> str:
    """The gate and the site share this sentence, so that a page can avoid saying it twice."""
    return f"The judge {model} decides {criterion!r} and {detail}"


def standing(
    calibrations: Calibrations, definitions: Definitions, criterion: Criterion, model: str
) -> CalibrationStatus:
    current = calibrations.covering(identity.judge_version(definitions, criterion, model))
    llm = definitions.judge if definitions.prompt_of(criterion) else None
    is_fallback = llm is not None and model != llm.model.name
    command = f"`giteval calibrate SUITE --criterion {criterion.id}{' --fallback' if is_fallback else ''} --gold FILE`"
    status = partial(CalibrationStatus, criterion.id, model)
    if not current:
        return status("missing", f"is uncalibrated. Run {command}, or pass --allow-uncalibrated.")
    if len(current) > 1:
        return status("failed", f"has two calibrations after a merge. {command} settles it.")
    record = calibrations.by_name[current[0]]
    # The scores are kept, so a changed `min` is held to the bar with no new call.
    is_shared = identity.is_shared(definitions, criterion)
    result = agreement(record.examples, criterion.threshold) if is_shared else record.agreement
    if not result.passed:
        return status("failed", f"failed its calibration. {' '.join(result.reasons)}")
    return status("calibrated", f"is calibrated, with kappa {show_kappa(result.kappa)}.")


def standings(evaluation: Evaluation) -> list[CalibrationStatus]:
    """One for each judge that decided a criterion in this revision."""
    deciders = evaluation.revision.deciders if evaluation.revision else {}
    calibrations = Calibrations(evaluation.records)
    definitions = evaluation.definitions
    found = (
        standing(calibrations, definitions, definitions.criteria[name], model)
        for name, models in deciders.items()
        if definitions.is_judged(definitions.criteria[name])
        for model in models
    )
    return list(dict.fromkeys(found))
