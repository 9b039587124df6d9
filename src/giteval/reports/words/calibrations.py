"""A calibration's facts in words, whether its judge gives verdicts or chooses between answers."""

from giteval.analysis.human.calibration import judged_as, labels_of
from giteval.records.calibrations import Calibration, Example
from giteval.reports.words.phrases import share
from giteval.wording import beside

_LABELS = {"a": "A", "b": "B"}
_VERDICTS = {"pass": "passes", "fail": "fails", "a": "chooses A", "b": "chooses B", "tie": "ties or splits"}


def label(name: str) -> str:
    return _LABELS.get(name, name)


def verdicts(record: Calibration) -> list[str]:
    """The columns of `confusion`."""
    return [_VERDICTS[name] for name in labels_of(record.examples)]


def confusion(record: Calibration) -> dict[str, list[int]]:
    """By label."""
    names = labels_of(record.examples)
    return {label(name): [record.agreement.confusion[f"{name}_{said}"] for said in names] for name in names}


def rates(record: Calibration) -> dict[str, str]:
    """None of them applies to choices."""
    result = record.agreement
    found = {
        "Threshold": f"{record.threshold:g}",
        "Sensitivity": share(result.sensitivity, "of good answers pass"),
        "Specificity": share(result.specificity, "of bad answers fail"),
    }
    return found if "pass" in labels_of(record.examples) else {}


def disagreements(record: Calibration) -> list[Example]:
    return [example for example in record.examples if judged_as(example, record.threshold) != example.label]


def said(example: Example, threshold: float) -> str:
    if example.score is None:
        return "unscored"
    return (
        f"scored {beside(example.score, threshold)}"
        if example.other_answer is None
        else f"judged {label(judged_as(example, 0) or '')}"
    )


def answers(example: Example) -> dict[str, str]:
    if example.other_answer is None:
        return {"Answer": example.answer}
    return {"Answer A": example.answer, "Answer B": example.other_answer}
