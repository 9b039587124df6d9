"""A comparison, and a gate's decision."""

from collections.abc import Iterator
from functools import partial

from giteval.analysis import explanation
from giteval.analysis.gate.code_changes import CodeChange
from giteval.analysis.gate.comparison import Flip, RunComparison
from giteval.analysis.gate.decision import Gate
from giteval.reports.terminal.choosing import preference
from giteval.reports.terminal.layout import badge, bold, capped, dim, line, notes, paragraphs, table
from giteval.reports.terminal.replays import replay_lines
from giteval.reports.terminal.results import MAX_CASES, case_lines
from giteval.reports.terminal.tags import tags_of_comparison
from giteval.reports.words import code, figures, findings, phrases
from giteval.wording import counted, preview

_FEW_COMMITS = 3
_FEW_PAIRS = 3


def _flip(flip: Flip) -> Iterator[str]:
    old = flip.before
    new = flip.after
    counts = f"{phrases.case_passes(old)} → {phrases.case_passes(new)}, {explanation.needs(new)}"
    yield line(
        badge(old.verdict),
        "→",
        badge(new.verdict),
        bold(phrases.case_title(flip.comparison.after, flip.case)),
        counts,
        dim(f"({phrases.weight(flip)}; cause: {flip.cause})"),
    )
    before, after = flip.examples
    failing = after if flip.leans_worse else before
    why = {c.id: j.reason for c, j in failing.judgments if j and j.verdict != "pass"} if failing else {}
    for name, change in phrases.criterion_changes(flip).items():
        reason = f": {preview(why[name], 300)}" if name in why and flip.leans_worse else ""
        yield line(change + reason, indent=4)
    yield from (line(change, indent=4) for change in phrases.first_few(flip.calls))
    yield line(dim(f"before: {phrases.said(before)}"), indent=6)
    yield line(dim(f"after: {phrases.said(after)}"), indent=6)


def _moves(gate: Gate, everything: bool) -> Iterator[str]:
    moves = gate.comparison.moves if gate.comparison else []
    moved = {move.case for move in moves}
    violated = dict.fromkeys(case for case, _ in gate.violations if case not in moved)
    cases = [gate.after.cases[case] for case in violated]
    more = "more over a red line. --all lists them."
    yield from capped(cases, None if everything else MAX_CASES, partial(case_lines, gate.after), more)
    for direction, title in phrases.MOVES.items():
        if gate.comparison and (group := gate.comparison.moved(direction)):
            yield line(f"{title}:")
            limit = None if everything else MAX_CASES if direction == "worse" else MAX_CASES // 2
            that = "are undecided" if direction == "undecided" else f"got {direction}"
            yield from capped(group, limit, _flip, f"more that {that}. --all lists them.")


def _moves_from_base(gate: Gate, everything: bool) -> Iterator[str]:
    worse = gate.worse_than_base
    if worse and gate.decision.base:
        yield line(f"Worse than on {gate.decision.base.name}:")
    yield from capped(worse, None if everything else MAX_CASES, _flip, "more. --json lists them.")


def _other_calls(comparison: RunComparison, everything: bool) -> Iterator[str]:
    moved = {move.case for move in comparison.moves}
    cases = [case for case in comparison.changed_calls if case not in moved]
    if cases:
        yield line("Other calls, with the same verdict:")
    calls = {case: "; ".join(phrases.first_few(comparison.changed_calls[case], 2)) for case in cases}
    limit = None if everything else MAX_CASES // 2
    yield from capped(cases, limit, lambda case: [line(bold(case), calls[case], indent=2)])


def _code_lines(change: CodeChange | None) -> list[str]:
    if not (change and (change.before.commit or change.after.commit)):
        return []
    commits = [f"{commit.id[:7]} {code.subject(commit)}" for commit in change.commits[:_FEW_COMMITS]]
    more = change.gained + change.dropped - len(commits)
    commits += [f"... and {counted(more, 'more commit')}"] if more else []
    return [code.summary(change), *commits, *filter(None, [code.files_in_brief(change)]), *code.notes(change)]


def _figures(comparison: RunComparison, change: CodeChange | None, everything: bool) -> list[str]:
    rows = [("Pass rate", phrases.rate_change(comparison))]
    for row in figures.rows(comparison, everything=everything):
        rows.append((row.title, ", ".join(filter(None, [f"{row.before} → {row.after}", row.change]))))
    for name, changes in (
        ("Agent", comparison.agent_changes or [code.unpinned(change)]),
        ("Judge", comparison.judge_changes),
        ("Code", _code_lines(change)),
    ):
        shown = changes if everything else phrases.first_few(changes, MAX_CASES)
        rows += [("" if index else name, text) for index, text in enumerate(shown)]
    rows += [
        (name, f"{side.name}: {explanation.headline(side)}")
        for name, side in (("Before", comparison.before), ("After", comparison.after))
    ]
    return table((dim(name), text) for name, text in rows)


def gate(decision: Gate, *, everything: bool = False, follows_result: bool = False) -> str:
    decision = decision.for_readers
    comparison = decision.comparison
    unshared = phrases.unshared_cases(comparison, decision.base_comparison) if comparison else []
    limit = len(unshared) if everything else 2 * MAX_CASES
    hints = [f"{len(unshared) - limit:,} more cases differ. --all lists them."] if len(unshared) > limit else []
    if comparison and comparison.judge_changes and not comparison.rejudged and comparison.flips:
        hints.append("Where a cause is unknown, `giteval compare --rejudge` settles it.")
    if comparison and comparison.metric_changes:
        hints.append(f"The metrics were not measured alike: {'; '.join(comparison.metric_changes)}.")
    return paragraphs(
        [
            line(badge(decision.verdict), bold(decision.after.run.scope)),
            *(line(r, indent=2) for r in findings.reasons(decision)),
        ],
        [preference(decision.preferences, None if everything else _FEW_PAIRS)] if decision.preferences else [],
        replay_lines(decision.after, everything) if comparison or not follows_result else [],
        _moves(decision, everything),
        _moves_from_base(decision, everything),
        _other_calls(comparison, everything) if comparison else [],
        table(unshared[:limit]),
        tags_of_comparison(comparison, everything) if comparison else [],
        _figures(comparison, decision.code, everything) if comparison else [],
        notes([*findings.notes(decision), *hints]),
    )
