"""A calibration, and judgments that wait for a person."""

from collections.abc import Iterable, Iterator
from functools import partial

from giteval.analysis.human.calibration import show_kappa
from giteval.analysis.human.review_queue import ReviewItem
from giteval.records.calibrations import Calibration, Example
from giteval.reports.terminal.layout import badge, bold, capped, dim, line, notes, paragraphs, table
from giteval.reports.words import calibrations, facts, next_steps, phrases
from giteval.wording import counted, preview, quoted

_MAX_DISAGREEMENTS = 8


def _place(item: ReviewItem) -> str:
    return f"{item.case.id}, attempt {', '.join(map(str, item.slots))}, {item.criterion.id}"


def _ruling(item: ReviewItem, limit: int = 400) -> str:
    judgment = item.judgment
    score = "" if judgment.score is None else f" {phrases.score_by(judgment.score, item.criterion)}"
    return f"{judgment.verdict}{score}: {preview(judgment.reason, limit)}"


def items(title: str, entries: list[ReviewItem]) -> Iterator[str]:
    if entries:
        yield line(bold(title))
    for item in entries:
        yield line(_place(item), dim(f"({item.concern})") if item.concern else "", indent=2)
        yield line(dim(quoted(item.answer, 160)), indent=4)
        yield line(_ruling(item), indent=4)


def in_full(shown: facts.ShownFacts) -> Iterator[str]:
    """Nothing is cut, since a person rules on it."""
    width = max(map(len, shown)) + 1
    for name, whole in facts.flat(shown).items():
        for index, text in enumerate([part for part in whole.splitlines() if part.strip()] or ["(empty)"]):
            label = "." if index else facts.title(name)
            yield line(dim(label), text, indent=width - len(label))


def item_in_full(item: ReviewItem, position: int, total: int) -> str:
    ruling = [_ruling(item, len(item.judgment.reason)), *(item.judgment.warnings or ())]
    title = line(bold(f"[{position}/{total}] {_place(item)}"), dim(f"({item.concern})") if item.concern else "")
    return paragraphs([title], in_full(facts.to_review(item) | {"judgment": ruling}))


def _disagreement(threshold: float, example: Example) -> list[str]:
    said = f"labelled {calibrations.label(example.label)}, {calibrations.said(example, threshold)}:"
    return [line(example.where, said, preview(example.reason, 200), indent=2)]


def calibration(
    record: Calibration, proposals: list[ReviewItem], samples: list[ReviewItem], notices: Iterable[str]
) -> str:
    result = record.agreement
    interval = " (95% interval {:.2f} to {:.2f})".format(*result.interval) if result.interval else ""
    title = f"{record.version.model} on {record.criterion}: kappa {show_kappa(result.kappa)}{interval}"
    matrix = [(f"labelled {label}", *counts) for label, counts in calibrations.confusion(record).items()]
    rows = [
        ("Examples", f"{result.examples:,}, of which {result.unscored:,} unscored"),
        *calibrations.rates(record).items(),
        ("Judge", phrases.judge_spending(record.spend)),
    ]
    wrong = calibrations.disagreements(record)
    disagreements: list[str] = [line(bold(counted(len(wrong), "disagreement")))] if wrong else []
    disagreements += capped(
        wrong, _MAX_DISAGREEMENTS, partial(_disagreement, record.threshold), "more, in `giteval report`.", indent=2
    )
    return paragraphs(
        [line(badge("pass" if result.passed else "fail"), bold(title)), *(line(r, indent=2) for r in result.reasons)],
        table(matrix, ("", *(f"judge {said}" for said in calibrations.verdicts(record)))),
        table((dim(name), text) for name, text in rows),
        disagreements,
        [line(bold("What to do next")), *(line(step, indent=2) for step in next_steps.sentences(record))],
        items("Label these next, with `giteval review latest --propose`", proposals),
        items("Spot check: does each reason fit its score?", samples),
        notes(notices),
    )
