"""A calibration's advice, in the same words for every output."""

from dataclasses import asdict
from typing import Any

from giteval.analysis.human.advice import MOST_LABELS, BestMin, MoreLabels, best_min, more_labels
from giteval.analysis.human.calibration import CHOICES, MIN_KAPPA, labels_of, show_kappa
from giteval.records.calibrations import Calibration
from giteval.records.settings import scale_from
from giteval.wording import counted


def as_json(record: Calibration) -> dict[str, Any]:
    if labels_of(record.examples) == CHOICES:
        return {"labels": None, "min": None}
    best = best_min(record.examples, record.threshold, scale_from(record.version.scale))
    return {"labels": asdict(more_labels(record.examples, record.threshold)), "min": asdict(best) if best else None}


def sentences(record: Calibration) -> list[str]:
    if labels_of(record.examples) == CHOICES:
        mend = "Read the disagreements, then add pairs, or mend the labels, the rubric or the choice of judge."
        return [
            "With this rubric as `gate.prefer`, losing to the baseline is a regression."
            if record.agreement.passed
            else mend
        ]
    labels = _labels(more_labels(record.examples, record.threshold), record)
    if (best := best_min(record.examples, record.threshold, scale_from(record.version.scale))) is None:
        return [labels]
    if best.suggested is None:
        return [labels, f"Keep `min` at {record.threshold:g}: no other is clearly better on held-out {best.held_out}."]
    return [_new_min(best, record), f"If `min` stays at {record.threshold:g}, {labels[0].lower()}{labels[1:]}"]


def _new_min(best: BestMin, record: Calibration) -> str:
    short = " That is still below 0.7." if best.held_out_kappa < float(MIN_KAPPA) else ""
    return (
        f"Set `min: {best.suggested:g}` on the criterion {record.criterion!r}, which costs no call. "
        f"On {best.held_out} that had no part in choosing it, kappa rises "
        f"from {show_kappa(best.current_kappa)} to {show_kappa(best.held_out_kappa)}.{short}"
    )


def _labels(found: MoreLabels, record: Calibration) -> str:
    unscored = record.agreement.unscored
    counting = f" That counts {counted(unscored, 'unscored example')} against the judge." if unscored else ""
    match found.outlook:
        case "unscored":
            return "No number of labels would help, since the judge scored nothing. Its reasons say why."
        case "settled_above":
            return "No more labels are needed: kappa is above 0.7 by more than chance."
        case "settled_below":
            return (
                f"More labels would not help: kappa is below 0.7 by more than chance.{counting} "
                "Read the disagreements, then mend the labels, the rubric or the choice of judge."
            )
        case "too_close":
            return f"Kappa is so near 0.7 that {MOST_LABELS:,} more labels would not settle it.{counting}"
    kinds = {"pass": found.more_pass, "fail": found.more_fail}
    mix = " and ".join(f"{count:,} that should {label}" for label, count in kinds.items() if count)
    outcome = {
        "likely_above": "If the judge agrees as often on those, kappa will be above 0.7 by more than chance.",
        "likely_below": "If the judge agrees as often on those, kappa will be below 0.7 by more than chance.",
        "unknown": "That is a rough guess, since these examples are too few or of one kind.",
    }[found.outlook]
    return f"About {counted(found.more or 0, 'more label')} would settle it: {mix}. {outcome}{counting}"
