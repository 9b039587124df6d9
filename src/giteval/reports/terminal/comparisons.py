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
from giteval.reports.terminal.results import MAX_CASES, attention, case_lines
from giteval.reports.terminal.tags import tags_of_comparison
from giteval.reports.words import behaviour, code, figures, findings, phrases, verdicts
from giteval.wording import counted

_FEW_COMMITS = 3
_FEW_PAIRS = 3


def _flip(gate: Gate, flip: Flip) -> Iterator[str]:
    old, new = flip.before, flip.after
    was = [badge(explanation.plain_verdict(old.verdict)), "→"] * (old.verdict != new.verdict)
    yield line(
        *was,
        badge(explanation.plain_verdict(new.verdict)),
        bold(phrases.case_title(flip.comparison.after, flip.case)),
        f"{phrases.case_passes(old)} → {phrases.case_passes(new)}, {explanation.needs(new)}",
        dim(f"({verdicts.weight(gate, flip)}; cause: {flip.cause})"),
    )
    yield from (line(change, indent=4) for change in (*phrases.why_moved(flip), *phrases.first_few(flip.calls)))
    for name, example in zip(("before", "after"), flip.examples, strict=True):
        yield line(dim(f"{name}: {phrases.said(example)}"), indent=6)


def moves(gate: Gate, everything: bool = False) -> Iterator[str]:
    listing, show = gate.listing, partial(_flip, gate)
    violated = dict.fromkeys(case for case, _ in gate.violations if case not in listing.cases)
    cases = [gate.after.cases[case] for case in violated]
    more = "more over a red line. --all lists them."
    yield from capped(cases, None if everything else MAX_CASES, partial(case_lines, gate.after), more)
    yield from [""] * bool(cases and listing.groups)
    for direction, group in listing.groups.items():
        yield line(f"{phrases.MOVES[direction]}:")
        limit = None if everything else MAX_CASES if direction == "worse" else MAX_CASES // 2
        that = "are undecided" if direction == "undecided" else f"got {direction}"
        yield from capped(group, limit, show, f"more that {that}. --all lists them.")
    if noise := verdicts.noise(gate):
        yield line(noise, "" if everything else "--all lists them.")
        yield from capped(listing.noise if everything else [], None, show)


def _moves_from_base(gate: Gate, everything: bool) -> Iterator[str]:
    worse = gate.worse_than_base
    if worse and gate.decision.base:
        yield line(f"Worse than on {gate.decision.base.name}:")
    yield from capped(worse, None if everything else MAX_CASES, partial(_flip, gate), "more. --json lists them.")


def behaviour_lines(comparison: RunComparison, everything: bool = False) -> Iterator[str]:
    found = behaviour.of(comparison)
    if found.changes:
        yield line(behaviour.TITLE, dim(f"({behaviour.CAPTION}):"))
    limit = None if everything else MAX_CASES
    yield from capped(found.changes, limit, lambda change: [line(behaviour.sentence(change), indent=2)], indent=2)
    yield from map(line, filter(None, [behaviour.gap(found)]))


def _other_calls(gate: Gate) -> Iterator[str]:
    """Two passing attempts often differ in their calls, so these are listed only on request."""
    changed = gate.comparison.changed_calls if gate.comparison else {}
    told = set(gate.listing.cases)
    if cases := [case for case in changed if case not in told]:
        yield line("Cases in which no attempt made the calls of an earlier one, which may be chance:")
    yield from (line(bold(case), "; ".join(phrases.first_few(changed[case], 2)), indent=2) for case in cases)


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


def opening(gate: Gate) -> list[str]:
    title = line(badge(verdicts.state(gate), verdicts.label(gate)), bold(gate.after.run.scope), verdicts.coverage(gate))
    return [title, *(line(text, indent=2) for text in (*verdicts.opening(gate), *verdicts.next_steps(gate)))]


def gate(decision: Gate, *, everything: bool = False, with_result: bool = False) -> str:
    """`with_result` says that the run's own text follows, which has its cases where nothing is compared."""
    decision = decision.for_readers
    comparison = decision.comparison
    unshared = phrases.unshared_cases(comparison, decision.base_comparison) if comparison else []
    limit = len(unshared) if everything else 2 * MAX_CASES
    hints = [f"{len(unshared) - limit:,} more cases differ. --all lists them."] if len(unshared) > limit else []
    if comparison and comparison.judge_changes and not comparison.rejudged and comparison.flips:
        hints.append("Where a cause is unknown, `giteval compare --rejudge` settles it.")
    if comparison and comparison.metric_changes:
        hints.append(f"The metrics were not measured alike: {'; '.join(comparison.metric_changes)}.")
    criteria = verdicts.criteria_rows(decision)[: None if everything else MAX_CASES]
    is_under_floor = decision.verdict == "failed"
    return paragraphs(
        opening(decision),
        [preference(decision.preferences, None if everything else _FEW_PAIRS)] if decision.preferences else [],
        replay_lines(decision.after, everything) if comparison or not with_result else [],
        moves(decision, everything),
        attention(decision.after, everything) if is_under_floor and (comparison or not with_result) else [],
        _moves_from_base(decision, everything),
        table(criteria, [name.lower() for name in verdicts.CRITERIA_HEADER]) if criteria else [],
        behaviour_lines(decision.wider or comparison, everything) if comparison else [],
        _other_calls(decision) if everything else [],
        table(unshared[:limit]),
        tags_of_comparison(comparison, everything) if comparison else [],
        _figures(comparison, decision.code, everything) if comparison else [],
        notes([*findings.notes(decision), *hints]),
    )
