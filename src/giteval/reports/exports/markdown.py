"""Markdown for pull requests: a revision's page, a gate's comment and a calibration's report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from giteval.analysis import explanation, slices
from giteval.analysis.divergences import divergences
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.code_changes import CodeChange, FileDiff
from giteval.analysis.gate.comparison import Direction, Flip, RunComparison
from giteval.analysis.gate.decision import Gate
from giteval.analysis.human.calibration import show_kappa
from giteval.records.calibrations import Calibration
from giteval.records.encoding.codec import as_text
from giteval.records.judgments import Judgment, Revision
from giteval.records.runs import Attempt, Run
from giteval.reports.escaping import markdown, markdown_message, one_line
from giteval.reports.words import (
    behaviour,
    by_tag,
    calibrations,
    code,
    figures,
    findings,
    next_steps,
    phrases,
    preferences,
    replays,
    verdicts,
)
from giteval.wording import counted, preview, when

COMMENT_LIMIT = 65_536
# Hidden, and followed by the scope. It lets a job find its own comment again.
COMMENT_MARK = "<!-- giteval:"
_FLIP_HEADER = ("Case", "Change", "Why", "Cause", "Before", "After")
_PAGE_ROWS = 25
_CODE_ROWS = 20
_DIVERGENCES_SHOWN = 6
_DIFF_BYTES = 12_000
# A run may get hundreds of reviews, and each has a page.
_REVIEW_PAGE_BYTES = 10_000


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
        room = most_characters - _size("\n".join(lines)) - 60
        shown = 0
        for row in map(_row, islice(self.rows, most_rows)):
            if (room := room - _size(row) - 1) < 0:
                break
            lines.append(row)
            shown += 1
        if shown < self.count:
            lines = [*(lines if shown else lines[:1]), "", f"{self.count - shown:,} {'more ' * bool(shown)}not shown."]
        return "\n".join(lines) if self.count else ""


@dataclass
class _Diffs:
    """As many whole diffs as fit, folded."""

    diffs: list[FileDiff]
    count: int

    def text(self, most_rows: int, most_characters: int) -> str:
        room = min(most_characters - 250, _DIFF_BYTES)
        blocks = []
        for diff in self.diffs[:most_rows]:
            block = code.fenced(diff)
            if _size(block) + 2 <= room:
                blocks.append(block)
                room -= _size(block) + 2
        title = f"<details><summary>The diff of {len(blocks):,} of {counted(self.count, 'changed file')}</summary>"
        return "\n\n".join([title, *blocks, "</details>"]) if blocks else ""


@dataclass
class _Divergences:
    evaluation: Evaluation

    def text(self, most_rows: int, most_characters: int) -> str:
        groups = divergences(self.evaluation)
        room = min(most_characters - 150, _DIFF_BYTES // 2)
        blocks = []
        for group in groups[:_DIVERGENCES_SHOWN]:
            block = f"**{markdown(replays.headline(group, self.evaluation))}**"
            if group.example.diff:
                block += f"\n\n{markdown(replays.example(group))}\n\n{code.fenced_lines(group.example.diff)}"
            if (room := room - _size(block) - 2) < 0:
                break
            blocks.append(block)
        more = [f"{len(groups) - len(blocks):,} more not shown."] * (len(blocks) < len(groups))
        return "\n\n".join([f"### {replays.TITLE}", *blocks, *more]) if groups else ""


@dataclass
class _Folded:
    """Its title is the one line that shows."""

    section: _Section

    def text(self, most_rows: int, most_characters: int) -> str:
        body = self.section.text(most_rows, most_characters - 50).partition("\n\n")[2]
        return body and f"<details><summary>{self.section.title}</summary>\n\n{body}\n\n</details>"


_Part = _Section | _Folded | _Diffs | _Divergences


def _size(text: str) -> int:
    """In bytes, which are never fewer than the characters that GitHub counts."""
    return len(text.encode())


def _document(opening: list[str], sections: Sequence[_Part], closing: list[str], rows: int, limit: int) -> str:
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
    return "\n".join(f"- {markdown_message(preview(text, 600))}" for text in phrases.first_few(list(texts), 12))


def _flip_row(gate: Gate, flip: Flip, linked: bool) -> Sequence[object]:
    old = flip.before
    new = flip.after
    records = flip.comparison.after.records
    answers = [
        _link(phrases.said(e, 120), records.path_of(Attempt, e.hash, e.attempt.run) if e and linked else None)
        for e in flip.examples
    ]
    why = "; ".join(phrases.first_few(phrases.why_moved(flip, 200), 3))
    change = " → ".join(f"{explanation.plain_verdict(side.verdict)} {phrases.case_passes(side)}" for side in (old, new))
    title = phrases.case_title(flip.comparison.after, flip.case)
    return (title, change, why, f"{flip.cause}; {verdicts.weight(gate, flip)}", *answers)


def _attention(evaluation: Evaluation, title: str, names: list[str]) -> _Section:
    def row(name: str) -> Sequence[object]:
        case = evaluation.cases[name]
        why = "; ".join(reason.text for reason in explanation.reasons(evaluation, name))
        return (
            phrases.case_title(evaluation, name),
            explanation.label(case),
            explanation.standing(case),
            preview(why, 400),
        )

    return _Section(title, ("Case", "Verdict", "Attempts", "Why"), map(row, names), len(names))


def _figures(comparison: RunComparison) -> _Section:
    rows = figures.rows(comparison, everything=False)
    return _Section("Cost and metrics", figures.HEADER, rows, len(rows))


def _tags(header: Sequence[str], rows: Sequence[Sequence[str]]) -> _Section:
    shown = ((preview(tag), *figures) for tag, *figures in rows[: by_tag.AT_FIRST])
    return _Section("By tag", header, shown, len(rows))


def _job_sections(gate: Gate | None, linked: bool) -> list[_Section]:
    if gate is None:
        return []
    worse, base = gate.worse_than_base, gate.decision.base
    title = f"Worse than on {markdown(base.name)}" if base else ""
    rulings = [(o.case, o.criterion, o.attempts, o.author, preview(o.reason, 300)) for o in findings.overrules(gate)]
    return [
        _Section("Overruled failures", ("Case", "Criterion", "Attempts", "By", "Reason"), rulings, len(rulings)),
        _Section(title, _FLIP_HEADER, (_flip_row(gate, flip, linked) for flip in worse), len(worse)),
    ]


def _behaviour(comparison: RunComparison) -> _Section:
    found = behaviour.of(comparison)
    said = [*map(behaviour.sentence, found.changes), *filter(None, [behaviour.gap(found)])]
    rows = ([_Markup(markdown_message(text))] for text in said[:_PAGE_ROWS])
    return _Section(behaviour.TITLE, (behaviour.CAPTION.capitalize(),), rows, len(said))


def _sections(evaluation: Evaluation, gate: Gate | None, linked: bool) -> list[_Part]:
    comparison = gate.comparison if gate else None
    violated = list(dict.fromkeys(case for case, _ in gate.violations)) if gate and comparison else []
    told = {*violated, *gate.listing.cases, *(flip.case for flip in gate.worse_than_base)} if gate else set()
    others = [case.id for case in explanation.needing_attention(evaluation) if case.id not in told]
    rest = _attention(evaluation, "Other cases that did not pass" if told else "Cases that did not pass", others)
    if not (gate and comparison):
        return [
            *_job_sections(gate, linked),
            _tags(by_tag.RUN_HEADER, list(map(by_tag.run_row, slices.of_run(evaluation)))),
            rest,
        ]

    def flips(title: str, group: list[Flip]) -> _Section:
        return _Section(title, _FLIP_HEADER, (_flip_row(gate, flip, linked) for flip in group), len(group))

    def moved(direction: Direction) -> _Section:
        return flips(phrases.MOVES[direction], gate.listing.groups.get(direction, []))

    unshared = phrases.unshared_cases(comparison, gate.base_comparison)
    listed = (flip for group in gate.listing.groups.values() for flip in group[:_PAGE_ROWS])
    calls = [(flip.case, line) for flip in listed for line in phrases.first_few(flip.calls)]
    changes = comparison.agent_changes + comparison.judge_changes
    criteria = verdicts.criteria_rows(gate)
    is_review = bool(linked and evaluation.revision and evaluation.revision.action == "review")
    return [
        _attention(evaluation, "New red lines", violated),
        *_job_sections(gate, linked),
        # These two are short, and a flood of cases must not crowd them out.
        _Section("By criterion", verdicts.CRITERIA_HEADER, criteria[:_CODE_ROWS], len(criteria)),
        *([] if is_review else [_behaviour(gate.wider or comparison)]),
        moved("worse"),
        moved("undecided"),
        _tags(by_tag.CHANGE_HEADER, list(map(by_tag.change_row, slices.of_comparison(comparison)))),
        _Section("Tool calls in those answers", ("Case", "Change"), calls, len(calls)),
        _Section("Not compared", ("", "Case", "Verdict"), unshared, len(unshared)),
        _Section("What changed", ("In the agent or the judge",), [(change,) for change in changes], len(changes)),
        _figures(comparison),
        moved("better"),
        _Folded(flips(verdicts.noise(gate) or "", gate.listing.noise)),
        rest,
    ]


def _opening(evaluation: Evaluation, comparison: RunComparison | None, gate: Gate | None) -> list[str]:
    verdict = f"{verdicts.label(gate)} {verdicts.coverage(gate)}".rstrip() + "; " if gate else ""
    lines = [f"## {markdown(evaluation.run.scope)}: {verdict}{explanation.headline(evaluation)}"]
    said = [*verdicts.opening(gate), *islice(verdicts.next_steps(gate), 1), *findings.notes(gate)] if gate else []
    facts = [*said, *phrases.caveats(evaluation)]
    if gate and (table := gate.preferences):
        facts += [f"{preferences.headline(table)} {preferences.summary(table)}", *preferences.warnings([table])]
    rate = phrases.rate_change(comparison) if comparison else phrases.pass_rate(evaluation)
    totals = [f"Pass rate: {rate}.", f"Agent: {phrases.spending(evaluation.spend)}."]
    if replayed := replays.summary(evaluation):
        totals.append(f"Replay: {replayed}.")
    if not gate and (saved := phrases.until_sure(evaluation)):
        totals.append(f"Until sure: {saved}.")
    if evaluation.revision and evaluation.revision.judge_spend.calls:
        totals.append(f"Judge: {phrases.judge_spending(evaluation.revision.judge_spend)}.")
    return [*lines, "\n".join(filter(None, [_bullets(facts), _bullets(totals)]))]


def _code_facts(change: CodeChange) -> str:
    whole = f" All of it: `{change.command}`." if change.command and (change.files or change.gap) else ""
    lines = [f"- Code: {markdown(code.summary(change))}.{whole}", _bullets(code.notes(change))]
    return "\n".join(filter(None, lines))


def _code_sections(change: CodeChange) -> list[_Section]:
    commits = [(commit.id[:7], code.subject(commit), commit.author) for commit in change.commits[:_CODE_ROWS]]
    files = [(file.path, code.about(file)) for file in change.files[:_CODE_ROWS]]
    return [
        _Section("Commits", ("Commit", "Subject", "Author"), commits, change.gained + change.dropped),
        _Section("Changed files", ("File", ""), files, len(change.files)),
    ]


def _how_to_accept(gate: Gate | None) -> list[str]:
    if not (gate and (acceptance := gate.acceptance)):
        return []
    if acceptance.objections:
        return ["### Next step", "This run cannot be accepted as it stands:", _bullets(acceptance.objections)]
    place = f" The run is on the store's branch {markdown(acceptance.branch)}." if acceptance.branch else ""
    place += f" Type this in {markdown(acceptance.folder)}." if acceptance.folder else ""
    commands = "\n".join(["```sh", *map(one_line, acceptance.commands), "```"])
    return ["### Accept this run", f"If these results are intended, make them the baseline.{place}", commands]


def comment(evaluation: Evaluation, gate: Gate | None, limit: int = COMMENT_LIMIT) -> str:
    """Fits in a GitHub comment, by leaving out the least important rows."""
    gate = gate and gate.for_readers
    comparison = gate.comparison if gate else None
    against = f" against `{comparison.before.name}`" if comparison else ""
    closing = [
        *_how_to_accept(gate),
        f"Run `{evaluation.name}`{against}.",
        f"{COMMENT_MARK} {evaluation.run.scope} -->",
    ]
    opening = _opening(evaluation, comparison, gate)
    sections: list[_Part] = _sections(evaluation, gate, False)
    if change := gate.code if gate else None:
        opening[-1] += f"\n{_code_facts(change)}"
        # They are short, and come after the red lines so that a flood of flips cannot crowd them out.
        sections[1:1] = _code_sections(change)
        sections.append(_Diffs(change.diffs[:_CODE_ROWS], len(change.files)))
    return _document(opening, [_Divergences(evaluation), *sections], closing, 10**6, limit)


def _changed_judgments(evaluation: Evaluation, parent: Evaluation) -> _Section:
    changed: dict[tuple[str, str, str, str], list[int]] = {}
    for case in evaluation.cases.values():
        for attempt in case.attempts:
            earlier = parent.bindings(attempt)
            for name, digest in evaluation.bindings(attempt).items():
                if earlier.get(name, digest) != digest:
                    old = parent.judgment(earlier[name])
                    new = evaluation.judgment(digest)
                    if old.verdict != new.verdict or new.review:
                        changed.setdefault((case.id, name, old.verdict, digest), []).append(
                            evaluation.attempt(attempt).slot
                        )

    def rows() -> Iterator[Sequence[object]]:
        for (case, name, was, digest), slots in changed.items():
            new = evaluation.judgment(digest)
            change = _link(
                phrases.ruling_change(was, new.verdict), evaluation.records.path_of(Judgment, digest, evaluation.run.id)
            )
            by = new.review.author if new.review else new.model or new.version
            yield case, ", ".join(map(str, slots)), name, change, by, preview(new.reason, 300)

    return _Section(
        "Changed judgments", ("Case", "Attempt", "Criterion", "Change", "By", "Reason"), rows(), len(changed)
    )


def review_page(
    evaluation: Evaluation, comparison: RunComparison | None, gate: Gate | None, parent: Evaluation | None
) -> str:
    """`comparison` is with the baseline of the day, `gate` is the command's, and `parent` the revision before."""
    revision = evaluation.revision
    records = evaluation.records
    run = evaluation.run
    assert revision is not None
    assert evaluation.revision_hash is not None
    links = [
        _link(f"run {run.id}", records.path_of(Run, evaluation.run_hash, run.id)),
        _link(f"revision {evaluation.revision_hash[:8]}", records.path_of(Revision, evaluation.revision_hash, run.id)),
        _link("all its records", records.folder_of_run(run.id)),
    ]
    made = f"Made by `giteval {revision.action}`, {markdown(revision.author)}, {when(revision.created_at)} UTC"
    sections: list[_Part] = [
        *([_changed_judgments(evaluation, parent)] if parent else []),
        *([] if revision.action == "review" else [_Divergences(evaluation)]),
        *_sections(evaluation, gate or (Gate.undecided(comparison) if comparison else None), True),
    ]
    limit = _REVIEW_PAGE_BYTES if revision.action == "review" else COMMENT_LIMIT
    return _document(
        _opening(evaluation, comparison, gate), sections, [f"{made}: {', '.join(links)}."], _PAGE_ROWS, limit
    )


def calibration(record: Calibration, file: str) -> str:
    result = record.agreement
    interval = ", with a 95% interval of {:.3f} to {:.3f}".format(*result.interval) if result.interval else ""
    facts = [
        *result.reasons,
        f"Cohen's kappa is {show_kappa(result.kappa)}{interval}.",
        f"{result.examples:,} examples from {record.gold}; {result.unscored:,} unscored. With those counted as "
        f"disagreements, kappa is {show_kappa(result.kappa_with_unscored)}.",
        *(f"{name}: {text}." for name, text in calibrations.rates(record).items()),
        f"Rubric: {record.version.rubric or record.version.metric or 'those written on single cases'}",
        *next_steps.sentences(record),
    ]
    matrix = [(f"Labelled {label}", *counts) for label, counts in calibrations.confusion(record).items()]
    wrong = [
        (
            e.where,
            preview(as_text(e.input), 200),
            " / ".join(preview(answer, 300) for answer in calibrations.answers(e).values()),
            calibrations.label(e.label),
            calibrations.said(e, record.threshold).removeprefix("scored "),
            e.reason,
        )
        for e in calibrations.disagreements(record)
    ]
    title = f"{record.version.model} on {record.criterion}: {'calibrated' if result.passed else 'not calibrated'}"
    sections = [
        _Section(
            "Confusion matrix", ("", *(f"Judge {said}" for said in calibrations.verdicts(record))), matrix, len(matrix)
        ),
        _Section(
            "Disagreements", ("Where", "Input", "Answer", "Label", "Score", "The judge's reason"), wrong, len(wrong)
        ),
    ]
    closing = [f"By {markdown(record.author)}, {when(record.created_at)} UTC: [the record]({file})."]
    return _document([f"## {markdown(title)}", _bullets(facts)], sections, closing, 10**9, 10**12)
