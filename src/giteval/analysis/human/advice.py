"""What to do after a calibration: how many more labels would settle it, and whether another `min` agrees better.

It is worked out from the stored examples and decides nothing. As at the bar, an unscored example is a disagreement.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low, pvariance
from typing import Literal

from giteval.analysis.human.calibration import (
    MIN_EXAMPLES,
    MIN_KAPPA,
    OTHER_LABEL,
    kappa,
    kappa_interval,
    labelled,
    strict_confusion,
)
from giteval.analysis.statistics import Z_95
from giteval.records.calibrations import Example
from giteval.records.encoding.codec import as_text
from giteval.records.settings import UNIT, Scale

MOST_LABELS = 5000
_FOLDS = 5


@dataclass(frozen=True)
class MoreLabels:
    """A calibration is settled once kappa's 95% interval lies on one side of the bar."""

    outlook: Literal[
        "settled_above", "settled_below", "likely_above", "likely_below", "unknown", "too_close", "unscored"
    ]
    # None where no number would do.
    more: int | None = None
    more_pass: int | None = None
    more_fail: int | None = None


@dataclass(frozen=True)
class BestMin:
    # None unless it beats the one in use by more than chance.
    suggested: float | None
    held_out_kappa: float
    current_kappa: float
    held_out: Literal["questions", "examples"]


def _kappa(confusion: Mapping[str, int]) -> float:
    return float(kappa(confusion) or 0)


def _side(confusion: Counter[str], count: int) -> Literal["above", "below"] | None:
    low, high = kappa_interval(confusion, _kappa(confusion), count)
    return "above" if low >= MIN_KAPPA and count >= MIN_EXAMPLES else "below" if high < MIN_KAPPA else None


def more_labels(examples: Sequence[Example], threshold: float) -> MoreLabels:
    """Supposes that the judge goes on treating each kind as it has, and is right on a kind that it has not met."""
    if all(example.score is None for example in examples):
        return MoreLabels("unscored")
    seen = strict_confusion(examples, threshold)
    # A repeated example says nothing new.
    distinct = len({example.digest for example in examples})
    has = {label: round(labelled(seen, label) * distinct / len(examples)) for label in OTHER_LABEL}
    has_both = all(labelled(seen, label) for label in OTHER_LABEL)
    if has_both and (side := _side(seen, distinct)):
        return MoreLabels("settled_above", 0, 0, 0) if side == "above" else MoreLabels("settled_below")

    # The mix of labels stays, since kappa depends on it, but a scarce kind is first brought up to half the minimum.
    mix = {label: max(count, MIN_EXAMPLES // 2) for label, count in has.items()}
    expected: Counter[str] = Counter()
    for label, other in OTHER_LABEL.items():
        # Both rows are put over one denominator, so that the counts stay whole.
        scale = mix[label] * max(1, labelled(seen, other))
        expected[f"{label}_{label}"] = scale * (seen[f"{label}_{label}"] if labelled(seen, label) else 1)
        expected[f"{label}_{other}"] = scale * seen[f"{label}_{other}"]
    least = sum(mix.values())
    for count in range(max(least, distinct + 1), distinct + MOST_LABELS + 1):
        if side := _side(expected, count):
            more = count - distinct
            passes = min(more, max(0, round(count * mix["pass"] / least) - has["pass"]))
            if not has_both or distinct < MIN_EXAMPLES:
                return MoreLabels("unknown", more, passes, more - passes)
            return MoreLabels("likely_above" if side == "above" else "likely_below", more, passes, more - passes)
    return MoreLabels("too_close")


def best_min(examples: Sequence[Example], threshold: float, scale: Scale = UNIT) -> BestMin | None:
    """None where there is too little to choose from, or where cases set their own `min`."""
    if (
        len({example.digest for example in examples if example.score is not None}) < MIN_EXAMPLES
        or len({example.label for example in examples}) < 2
        or any(example.threshold is not None for example in examples)
    ):
        return None
    # Answers to one question are alike, so they are held out together wherever there are questions enough.
    by_question = len({as_text(example.input) for example in examples}) >= _FOLDS
    grouped = defaultdict(list)
    for example in sorted(examples, key=lambda example: example.digest):
        grouped[as_text(example.input) if by_question else example.digest].append(example)
    groups = list(grouped.values())
    mins = [scale.at(step / 100) for step in range(1, 101)]
    folds = [groups[start::_FOLDS] for start in range(_FOLDS)]
    parts = [{m: strict_confusion((e for group in fold for e in group), m) for m in mins} for fold in folds]
    whole = {m: sum((part[m] for part in parts), Counter[str]()) for m in mins}
    chosen = [_choose({m: whole[m] - part[m] for m in mins}) for part in parts]
    tuned = [strict_confusion(group, m) for fold, m in zip(folds, chosen, strict=True) for group in fold]
    current = [strict_confusion(group, threshold) for fold in folds for group in fold]

    (new, new_without), (old, old_without) = _jackknife(tuned), _jackknife(current)
    error = math.sqrt((len(groups) - 1) * pvariance([a - b for a, b in zip(new_without, old_without, strict=True)]))
    best = _choose(whole)
    is_better = new - old > Z_95 * error and _kappa(whole[best]) > old
    return BestMin(best if is_better else None, new, old, "questions" if by_question else "examples")


def _choose(confusions: Mapping[float, Counter[str]]) -> float:
    """The middle one of those that agree best, which leaves most room for scores not seen yet."""
    kappas = {candidate: _kappa(confusion) for candidate, confusion in confusions.items()}
    top = max(kappas.values())
    return median_low(candidate for candidate, value in kappas.items() if value == top)


def _jackknife(groups: Sequence[Counter[str]]) -> tuple[float, list[float]]:
    """Kappa, and kappa without each group in turn."""
    whole = sum(groups, Counter[str]())
    return _kappa(whole), [_kappa(whole - group) for group in groups]
