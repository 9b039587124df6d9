"""Agreement between a judge and labels, and whether a run's judges have shown enough of it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product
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
CHOICES = ("a", "b", "tie")
# What stands for the criterion where a judge chooses between answers.
PREFERENCE = "prefer"
CalibrationState = Literal["calibrated", "missing", "failed"]


def labels_of(examples: Sequence[Example]) -> tuple[str, ...]:
    return CHOICES if any(example.other_answer is not None for example in examples) else tuple(OTHER_LABEL)


def judged_as(example: Example, threshold: float) -> str | None:
    if example.score is None:
        return None
    if example.other_answer is not None:
        return {1.0: "a", 0.0: "b"}.get(example.score, "tie")
    return "pass" if reaches(example.score, threshold if example.threshold is None else example.threshold) else "fail"


def strict_confusion(examples: Iterable[Example], threshold: float) -> Counter[str]:
    """By label and then verdict. An example that the judge did not score counts as a disagreement."""
    return Counter(f"{e.label}_{judged_as(e, threshold) or OTHER_LABEL.get(e.label, 'none')}" for e in examples)


def labelled(confusion: Mapping[str, int], label: str) -> int:
    return sum(count for cell, count in confusion.items() if cell.startswith(f"{label}_"))


def _agreements(confusion: Mapping[str, int]) -> tuple[int, int, int]:
    """The number of examples, of those agreed on, and of the pairs of a label and a verdict that are the same."""
    labels, verdicts, agreed = Counter[str](), Counter[str](), 0
    for cell, count in confusion.items():
        label, _, verdict = cell.partition("_")
        labels[label] += count
        verdicts[verdict] += count
        agreed += count * (label == verdict)
    return labels.total(), agreed, sum(count * verdicts[label] for label, count in labels.items())


def kappa(confusion: Mapping[str, int]) -> Fraction | None:
    """Cohen's kappa as an exact fraction, so that 0.7 is 0.7. None where it is undefined."""
    n, agreed, by_chance = _agreements(confusion)
    return Fraction(n * agreed - by_chance, room) if (room := n**2 - by_chance) else None


def kappa_interval(confusion: Mapping[str, int], value: float, count: int | None = None) -> tuple[float, float]:
    """Wilson's interval for the observed agreement, put on kappa's scale; with `count`, as if of so many examples.

    The usual large-sample formula has no width at perfect agreement, which would overstate what 20 examples show.
    """
    n, agreed, by_chance = _agreements(confusion)
    observed, chance = agreed / n, by_chance / n**2
    low, high = ((end - chance) / (1 - chance) for end in wilson(observed, count or n))
    return max(-1.0, min(low, value)), min(1.0, max(high, value))


def agreement(examples: Sequence[Example], threshold: float) -> Agreement:
    counts = strict_confusion((example for example in examples if example.score is not None), threshold)
    cells = (f"{label}_{verdict}" for label, verdict in product(labels_of(examples), repeat=2))
    confusion = {cell: counts[cell] for cell in cells}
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
    state: CalibrationState
    detail: str

    def __str__(self) -> str:
        return doubt_about(self.model, self.criterion, self.detail)


def doubt_about(model: str, criterion: str, detail: str) -> str:
    """The gate and the site share this sentence, so that a page can avoid saying it twice."""
    return f"The judge {model} decides {criterion!r} and {detail}"


def standing(
    calibrations: Calibrations, definitions: Definitions, criterion: Criterion, model: str
) -> CalibrationStatus:
    llm = definitions.judge if definitions.prompt_of(criterion) else None
    option = f"--criterion {criterion.id}" + " --fallback" * (llm is not None and model != llm.model.name)
    # The scores are kept, so a changed `min` is held to the bar with no new call.
    threshold = criterion.threshold if identity.is_shared(definitions, criterion) else None
    version = identity.judge_version(definitions, criterion, model)
    return CalibrationStatus(criterion.id, model, *_state(calibrations, version, option, threshold))


def preference_standing(calibrations: Calibrations, judge: Judge, rubric: str, model: str) -> CalibrationStatus:
    option = "--prefer" + " --fallback" * (model != judge.model.name)
    version = identity.prompt_version(judge, model, "preference", rubric=rubric)
    return CalibrationStatus(PREFERENCE, model, *_state(calibrations, version, option, None))


def _state(
    calibrations: Calibrations, version: JudgeVersion, option: str, threshold: float | None
) -> tuple[CalibrationState, str]:
    current = calibrations.covering(version)
    command = f"`giteval calibrate SUITE {option} --gold FILE`"
    if not current:
        unknown = "so nobody knows how often it agrees with people"
        return "missing", f"is uncalibrated, {unknown}. Run {command}, or pass `--allow-uncalibrated`."
    if len(current) > 1:
        return "failed", f"has two calibrations after a merge. {command} settles it."
    record = calibrations.by_name[current[0]]
    result = record.agreement if threshold is None else agreement(record.examples, threshold)
    if not result.passed:
        return "failed", f"failed its calibration. {' '.join(result.reasons)}"
    return "calibrated", f"is calibrated, with kappa {show_kappa(result.kappa)}."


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
