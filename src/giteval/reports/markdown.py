"""Markdown for pull requests: a revision's page, a gate's comment and a calibration's report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from giteval.analysis import explanation
from giteval.analysis.calibration import judged_as, show_kappa
from giteval.analysis.comparison import Comparison, Flip
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate import Gate
from giteval.analysis.text import preview
from giteval.records.calibrations import Calibration
from giteval.records.codec import as_text
from giteval.records.judgments import Judgment, Revision
from giteval.records.runs import Attempt, Run
from giteval.reports import phrases
from giteval.reports.escaping import markdown

COMMENT_LIMIT = 65_536
_PAGE_ROWS = 25


class _Markup(str):
    """Already Markdown."""


def _row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(cell if isinstance(cell, _Markup) else markdown(cell) for cell in cells) + " |"


@dataclass
class _Section:
    """Rows are made only as far as they are shown."""

    title: str
    header: Sequence[str]
    rows: Iterable[Sequence[object]]
    count: int

    def text(self, most_rows: int, most_characters: int) -> str:
        lines = [f"### {self.title}", "", _row(self.header), "|" + " --- |" * len(self.header)]
        room, shown = most_characters - _size("\n".join(lines)) - 60, 0
        for row in map(_row, islice(self.rows, most_rows)):
            if (room := room - _size(row) - 1) < 0:
                break
            lines.append(row)
            shown += 1
        if shown < self.count:
            lines = [*(lines if shown else lines[:1]), "", f"{self.count - shown:,} {'more ' * bool(shown)}not shown."]
        return "\n".join(lines) if self.count else ""


def _size(text: str) -> int:
    """In bytes, which are never fewer than the characters that GitHub counts."""
    return len(text.encode())


def _document(opening: list[str], sections: list[_Section], closing: list[str], rows: int, limit: int) -> str:
    """Sections come most important first, and each leaves room for the titles of those after it."""
    parts = list(opening)
    room = limit - sum(_size(part) + 2 for part in opening + closing) - 120 * len(sections)
    for section in sections:
        parts.append(section.text(rows, room))
        room -= _size(parts[-1])
    return "\n\n".join(filter(None, parts + closing)) + "\n"


def _link(text: object, path: str | None) -> _Markup:
    return _Markup(f"[{markdown(text)}](../../{path})" if path else markdown(text))


def _bullets(texts: Iterable[str]) -> str:
    return "\n".join(f"- {markdown(preview(text, 600))}" for text in islice(texts, 12))


def _flip_row(flip: Flip, linked: bool) -> Sequence[object]:
    old, new, records = flip.before, flip.after, flip.comparison.after.records
    answers = [
        _link(phrases.said(e, 120), records.path_of(Attempt, e.hash, e.attempt.run) if e and linked else None)
        for e in flip.examples
    ]
    criteria = "; ".join(f"{name} {was.passes} → {now.passes}" for name, was, now in flip.criteria)
    change = f"{old.verdict} {old.passes}/{old.n} → {new.verdict} {new.passes}/{new.n}"
    return (flip.case, change, criteria, f"{flip.cause}; {phrases.weight(flip)}", *answers)


def _attention(evaluation: Evaluation, title: str, names: list[str]) -> _Section:
    def row(name: str) -> Sequence[object]:
        case = evaluation.cases[name]
        why = "; ".join(reason.text for reason in explanation.reasons(evaluation, name))
        return name, explanation.label(case), explanation.standing(case), preview(why, 400)

    return _Section(title, ("Case", "Verdict", "Attempts", "Why"), map(row, names), len(names))


def _figures(comparison: Comparison) -> _Section:
    means = [(name, phrases.mean(old), phrases.mean(new)) for name, (old, new) in comparison.metrics.items()]
    rows = [*phrases.spend_changes(comparison), *(row for row in means if row[1] != row[2])]
    return _Section("Cost and metrics", ("", "Before", "After"), rows, len(rows))


def _sections(evaluation: Evaluation, gate: Gate | None, linked: bool) -> list[_Section]:
    comparison = gate.comparison if gate else None
    moves = comparison.moves if comparison else []
    violated = list(dict.fromkeys(case for case, _ in gate.violations)) if gate and comparison else []
    told = {*violated, *(move.case for move in moves)}
    others = [case.id for case in explanation.needing_attention(evaluation) if case.id not in told]
    rest = _attention(evaluation, "Other cases that did not pass" if told else "Cases that did not pass", others)
    if comparison is None:
        return [rest]

    def flips(title: str, group: list[Flip]) -> _Section:
        header = ("Case", "Change", "Criteria", "Cause", "Before", "After")
        return _Section(title, header, (_flip_row(flip, linked) for flip in group), len(group))

    unshared, changes = phrases.unshared_cases(comparison), comparison.agent_changes + comparison.judge_changes
    return [
        _attention(evaluation, "New red lines", violated),
        flips("Got worse", [move for move in moves if move.is_worse]),
        _Section("Not compared", ("", "Case", "Verdict"), unshared, len(unshared)),
        _Section("What changed", ("In the agent or the judge",), [(change,) for change in changes], len(changes)),
        _figures(comparison),
        flips("Got better", [move for move in moves if not move.is_worse]),
        rest,
    ]


def _opening(evaluation: Evaluation, gate: Gate | None) -> list[str]:
    verdict = f"{gate.verdict.replace('_', ' ')}; " if gate else ""
    lines = [f"## {markdown(evaluation.run.scope)}: {verdict}{explanation.headline(evaluation)}"]
    facts = [*(gate.reasons + gate.waivers if gate else []), *phrases.caveats(evaluation)]
    rate = phrases.rate_change(gate.comparison) if gate and gate.comparison else phrases.pass_rate(evaluation)
    figures = [f"Pass rate: {rate}.", f"Agent: {phrases.spending(evaluation.spend)}."]
    if evaluation.revision and evaluation.revision.judge_spend.calls:
        figures.append(f"Judge: {phrases.spending(evaluation.revision.judge_spend)}.")
    return [*lines, "\n".join(filter(None, [_bullets(facts), _bullets(figures)]))]


def comment(evaluation: Evaluation, gate: Gate | None) -> str:
    """Fits in a GitHub comment, by leaving out the least important rows."""
    against = f" against `{gate.comparison.before.name}`" if gate and gate.comparison else ""
    closing = [f"Run `{evaluation.name}`{against}."]
    return _document(_opening(evaluation, gate), _sections(evaluation, gate, False), closing, 10**6, COMMENT_LIMIT)


def _changed_judgments(evaluation: Evaluation, parent: Evaluation) -> _Section:
    changed: dict[tuple[str, str, str, str], list[int]] = {}
    for case in evaluation.cases.values():
        for attempt in case.attempts:
            earlier = parent.bindings(attempt)
            for name, digest in evaluation.bindings(attempt).items():
                if earlier.get(name, digest) != digest:
                    old, new = parent.judgment(earlier[name]), evaluation.judgment(digest)
                    if old.verdict != new.verdict or new.review:
                        changed.setdefault((case.id, name, old.verdict, digest), []).append(
                            evaluation.attempt(attempt).slot
                        )

    def rows() -> Iterator[Sequence[object]]:
        for (case, name, was, digest), slots in changed.items():
            new = evaluation.judgment(digest)
            change = _link(f"{was} → {new.verdict}", evaluation.records.path_of(Judgment, digest, evaluation.run.id))
            by = new.review.author if new.review else new.model or new.version
            yield case, ", ".join(map(str, slots)), name, change, by, preview(new.reason, 300)

    return _Section(
        "Changed judgments", ("Case", "Attempt", "Criterion", "Change", "By", "Reason"), rows(), len(changed)
    )


def review_page(evaluation: Evaluation, gate: Gate | None, parent: Evaluation | None) -> str:
    """`gate` compares it with the baseline of the day, and `parent` is the revision before."""
    revision, records, run = evaluation.revision, evaluation.records, evaluation.run
    assert revision is not None
    assert evaluation.revision_hash is not None
    links = [
        _link(f"run {run.id}", records.path_of(Run, evaluation.run_hash, run.id)),
        _link(f"revision {evaluation.revision_hash[:8]}", records.path_of(Revision, evaluation.revision_hash, run.id)),
        _link("all its records", f"runs/{run.id}"),
    ]
    made = f"Made by `giteval {revision.action}`, {markdown(revision.author)}, {phrases.when(revision.created_at)} UTC"
    sections = [*([_changed_judgments(evaluation, parent)] if parent else []), *_sections(evaluation, gate, True)]
    return _document(_opening(evaluation, gate), sections, [f"{made}: {', '.join(links)}."], _PAGE_ROWS, COMMENT_LIMIT)


def calibration(record: Calibration, file: str) -> str:
    result, confusion = record.agreement, record.agreement.confusion
    interval = ", with a 95% interval of {:.3f} to {:.3f}".format(*result.interval) if result.interval else ""
    facts = [
        *result.reasons,
        f"Cohen's kappa is {show_kappa(result.kappa)}{interval}, at a threshold of {record.threshold:g}.",
        f"{result.examples:,} examples from {record.gold}; {result.unscored:,} unscored. With those counted as "
        f"disagreements, kappa is {show_kappa(result.kappa_with_unscored)}.",
        f"Sensitivity is {phrases.share(result.sensitivity)} and specificity {phrases.share(result.specificity)}.",
        f"Rubric: {record.version.rubric or record.version.metric or 'those written on single cases'}",
    ]
    matrix = [
        (f"Labelled {label}", confusion[f"{label}_pass"], confusion[f"{label}_fail"]) for label in ("pass", "fail")
    ]
    wrong = [
        (
            e.where,
            preview(as_text(e.input), 200),
            preview(e.answer, 300),
            e.label,
            "unscored" if e.score is None else f"{e.score:.2f}",
            e.reason,
        )
        for e in record.examples
        if judged_as(e, record.threshold) != e.label
    ]
    title = f"{record.version.model} on {record.criterion}: {'calibrated' if result.passed else 'not calibrated'}"
    sections = [
        _Section("Confusion matrix", ("", "Judge passes", "Judge fails"), matrix, 2),
        _Section(
            "Disagreements", ("Where", "Input", "Answer", "Label", "Score", "The judge's reason"), wrong, len(wrong)
        ),
    ]
    closing = [f"By {markdown(record.author)}, {phrases.when(record.created_at)} UTC: [the record]({file})."]
    return _document([f"## {markdown(title)}", _bullets(facts)], sections, closing, 10**9, 10**12)
