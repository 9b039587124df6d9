"""A comparison, a gate's decision and a model swap."""

from collections.abc import Iterator

from giteval.analysis import explanation
from giteval.analysis.comparison import Comparison, Flip
from giteval.analysis.gate import Gate
from giteval.analysis.swap import SwapReading
from giteval.reports import phrases
from giteval.reports.terminal.layout import badge, bold, dim, line, notes, paragraphs, table
from giteval.reports.terminal.results import MAX_CASES, case_lines


def _flip(flip: Flip) -> Iterator[str]:
    old, new = flip.before, flip.after
    counts = f"{old.passes}/{old.n} → {new.passes}/{new.n}, needs {new.k}"
    yield line(
        badge(old.verdict),
        "→",
        badge(new.verdict),
        bold(flip.case),
        counts,
        dim(f"({phrases.weight(flip)}; cause: {flip.cause})"),
    )
    before, after = flip.examples
    failing = after if flip.is_worse else before
    why = {c.id: j.reason for c, j in failing.judgments if j and j.verdict != "pass"} if failing else {}
    for name, was, now in flip.criteria:
        reason = f": {why[name][:300]}" if name in why and flip.is_worse else ""
        yield line(f"{name} {was.passes} → {now.passes}{reason}", indent=4)
    yield line(dim(f"before: {phrases.said(before)}"), indent=6)
    yield line(dim(f"after: {phrases.said(after)}"), indent=6)


def _moves(gate: Gate, everything: bool) -> Iterator[str]:
    moves = gate.comparison.moves if gate.comparison else []
    for case in list(dict.fromkeys(c for c, _ in gate.violations if c not in {m.case for m in moves}))[:MAX_CASES]:
        yield from case_lines(gate.after, gate.after.cases[case])
    for worse, name in ((True, "worse"), (False, "better")):
        group = [move for move in moves if move.is_worse == worse]
        shown = group if everything else group[: MAX_CASES if worse else MAX_CASES // 2]
        for move in shown:
            yield from _flip(move)
        if len(shown) < len(group):
            yield line(f"... and {len(group) - len(shown):,} more that got {name}. --all lists them.")


def _figures(comparison: Comparison) -> list[str]:
    rows = [("Pass rate", phrases.rate_change(comparison))]
    rows += [(name, f"{old} → {new}") for name, old, new in phrases.spend_changes(comparison)]
    means = [(name, phrases.mean(old), phrases.mean(new)) for name, (old, new) in comparison.metrics.items()]
    rows += [(name, f"{old} → {new}") for name, old, new in means if old != new]
    for name, changes in (
        ("Agent", comparison.agent_changes or ["no pinned change"]),
        ("Judge", comparison.judge_changes),
    ):
        rows += [("" if index else name, change) for index, change in enumerate(changes[:MAX_CASES])]
    rows += [
        (name, f"{side.name}: {explanation.headline(side)}")
        for name, side in (("Before", comparison.before), ("After", comparison.after))
    ]
    return table((dim(name), text) for name, text in rows)


def gate(decision: Gate, *, everything: bool = False) -> str:
    comparison = decision.comparison
    unshared = phrases.unshared_cases(comparison) if comparison else []
    limit = len(unshared) if everything else 2 * MAX_CASES
    hints = [f"{len(unshared) - limit:,} more cases differ. --all lists them."] if len(unshared) > limit else []
    if comparison and comparison.judge_changes and not comparison.rejudged and comparison.flips:
        hints.append("Where a cause is unknown, `giteval compare --rejudge` settles it.")
    if comparison and comparison.metric_changes:
        hints.append(f"The metrics were not measured alike: {'; '.join(comparison.metric_changes)}.")
    return paragraphs(
        [line(badge(decision.verdict), bold(decision.after.run.scope)), *(line(r, indent=2) for r in decision.reasons)],
        _moves(decision, everything),
        table(unshared[:limit]),
        _figures(comparison) if comparison else [],
        notes([*decision.waivers, *hints]),
    )


def swap(reading: SwapReading) -> str:
    metrics = phrases.headline_metrics(reading.runs[0])
    rows = [
        (
            *(reading.model(run), f"{run.summary['pass']}/{len(run.cases)}", phrases.pass_rate(run)),
            *(phrases.mean(run.metrics.get(name)) for name in metrics),
            *(phrases.cost(run.spend), phrases.seconds(run.spend.latency.get("p50")), run.short),
        )
        for run in reading.runs
    ]
    header = (reading.role, "cases", "attempts", *metrics, "cost", "latency p50", "run")
    return paragraphs(table(rows, header), [line(bold(reading.conclusion))])
