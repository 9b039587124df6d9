"""Figures as text, the same in every kind of report."""

import math

from giteval.analysis.comparison import Comparison, Flip
from giteval.analysis.evaluation import Evaluation, JudgedAttempt
from giteval.analysis.gate import cost_per_call
from giteval.analysis.statistics import pass_hat
from giteval.analysis.text import counted, listed, preview, quoted
from giteval.records.codec import as_text
from giteval.records.definitions import Criterion
from giteval.records.judgments import Baseline, Mean, Spend, Tally
from giteval.records.metrics import DIMENSIONS, OVERALL
from giteval.records.runs import Attempt


def when(timestamp: str) -> str:
    return f"{timestamp[:10]} {timestamp[11:16]}"


def seconds(value: float | None) -> str:
    if value is None:
        return "unknown"
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s" if value < 999 else f"{value:,.0f} s"


def money(value: float | None) -> str:
    if value is None:
        return "unknown"
    # Three digits that mean something, however small the sum.
    decimals = 2 if value >= 1 or not value else 2 - math.floor(math.log10(value))
    return f"${value:,.{min(decimals, 9)}f}"


def share(value: float | None, of_what: str = "") -> str:
    return "undefined" if value is None else f"{value:.1%} {of_what}".rstrip()


def cost(spend: Spend) -> str:
    lacking = spend.calls - spend.priced
    return money(spend.cost) + (f" ({counted(lacking, 'call')} of unknown cost)" if lacking and spend.priced else "")


def spending(spend: Spend) -> str:
    tokens = "tokens unknown" if spend.tokens is None else counted(spend.tokens, "token")
    latency = ", ".join(f"{name} {seconds(spend.latency[name])}" for name in ("p50", "p95", "max") if spend.latency)
    return "; ".join([counted(spend.calls, "call"), tokens, f"cost {cost(spend)}", *filter(None, [latency])])


def pass_rate(evaluation: Evaluation) -> str:
    cases = evaluation.cases.values()
    counts = {
        "pending": sum(case.pending for case in cases),
        "missing": sum(case.n - case.valid for case in cases),
    }
    gaps = "".join(f", {count:,} {name}" for name, count in counts.items() if count)
    if evaluation.pass_rate is None:
        return f"none of {evaluation.planned:,} decided{gaps}"
    return f"{evaluation.passes:,} of {evaluation.planned:,} passed ({evaluation.pass_rate:.1%}){gaps}"


def reliability(evaluation: Evaluation) -> str | None:
    cases = list(evaluation.cases.values())
    n = min(case.n for case in cases)
    return f"pass^{n} {pass_hat(cases, n):.1%}" if n > 1 and evaluation.pass_rate is not None else None


def tally(counts: Tally) -> str:
    pending = f", {counts.pending:,} pending" if counts.pending else ""
    score = f", mean score {counts.score:.3f}" if counts.score is not None else ""
    return f"{counts.passes:,}/{counts.passes + counts.fails + counts.pending:,}{pending}{score}"


def mean(value: Mean | None) -> str:
    if value and value.mean is not None:
        return f"{value.mean:.3f}"
    return "pending" if value and value.pending else "n/a"


def coverage(value: Mean) -> str:
    counts = (("scored", value.scored), ("pending", value.pending), ("not applicable", value.not_applicable))
    return ", ".join(f"{count:,} {name}" for name, count in counts if count)


def said(judged: JudgedAttempt | None, limit: int = 160) -> str:
    if judged is None:
        return "(never sent)"
    attempt = judged.attempt
    return quoted(attempt.answer, limit) if attempt.answer is not None else f"({preview(str(attempt.error), limit)})"


def rule(criterion: Criterion) -> str:
    if criterion.metric:
        return f"{criterion.metric} of at least {criterion.threshold:g}"
    if criterion.value is not None:
        return f"{criterion.check} {preview(as_text(criterion.value), 300)}"
    return criterion.judge or f"{criterion.check}, by the case's {'sources' if criterion.check == 'cites' else 'gold'}"


def attempt_figures(attempt: Attempt) -> str:
    known = [
        attempt.latency is not None and seconds(attempt.latency),
        attempt.usage and counted(attempt.usage.total_tokens, "token"),
        attempt.cost is not None and money(attempt.cost),
        attempt.replaces and "a replacement",
    ]
    return ", ".join([f"Started {when(attempt.started_at)} UTC", *(part for part in known if part)]) + "."


def headline_metrics(evaluation: Evaluation) -> list[str]:
    """`overall` never stands without B1, since it can hide a wrong answer."""
    names = (OVERALL, "answer_correctness", *DIMENSIONS)
    return [name for name in names if name in evaluation.metrics and evaluation.metrics[name].scored]


def weight(flip: Flip) -> str:
    if flip.after.violations and not flip.before.violations:
        return "new red line"
    if {flip.before.verdict, flip.after.verdict} & {"pending", "incomplete"} and not flip.significant:
        return "undecided"
    return "more than chance" if flip.significant else "within noise"


def rate_change(comparison: Comparison) -> str:
    if comparison.change is None:
        return "no case is shared"
    (before, after, attempts), (change, low, high) = comparison.passes, (100 * x for x in comparison.change)
    interval = f"95% interval {low:+.1f} to {high:+.1f}"
    return (
        f"{before / attempts:.1%} → {after / attempts:.1%} of {attempts:,} attempts, {change:+.1f} points ({interval})"
    )


def spend_changes(comparison: Comparison) -> list[tuple[str, str, str]]:
    """Only what at least one side knows."""

    def figures(spend: Spend) -> dict[str, str]:
        return {
            "Cost a call": money(cost_per_call(spend)),
            "Tokens a call": "unknown" if spend.tokens is None else f"{spend.tokens / spend.calls:,.0f}",
            "Latency p50": seconds(spend.latency.get("p50")),
            "Latency p95": seconds(spend.latency.get("p95")),
        }

    old, new = map(figures, comparison.spends)
    return [(name, old[name], new[name]) for name in old if (old[name], new[name]) != ("unknown", "unknown")]


def unshared_cases(comparison: Comparison) -> list[tuple[str, str, str]]:
    """How each case that is not compared differs, its id, and its verdicts."""
    cases, old, new = comparison.scene.cases, comparison.before.cases, comparison.after.cases
    return [
        *(("added", name, new[name].verdict) for name in cases.added),
        *(
            ("edited", n, f"{old[n].verdict} → {new[n].verdict}; {', '.join(parts)}")
            for n, parts in cases.edited.items()
        ),
        *(("removed", name, f"was {old[name].verdict}") for name in cases.removed),
    ]


def acceptance(baseline: Baseline) -> str:
    waived = f" Uncalibrated judges were waived for: {', '.join(baseline.waived)}." if baseline.waived else ""
    reason = baseline.reason or "no reason given."
    return f"Accepted by {baseline.author} on {when(baseline.accepted_at)}: {reason}{waived}"


def caveats(evaluation: Evaluation) -> list[str]:
    """What a reader must know before trusting the figures."""
    run, revision, seal = evaluation.run, evaluation.revision, evaluation.seal
    notes = [f"The run stopped early. {preview(revision.stopped, 500)}"] if revision and revision.stopped else []
    if seal and seal.changed_documents:
        notes.append(f"The collection changed during the run: {listed(seal.changed_documents)}.")
    if len(evaluation.cases) < len(evaluation.definitions.cases):
        notes.append(f"It covers {len(evaluation.cases):,} of the suite's {len(evaluation.definitions.cases):,} cases.")
    if evaluation.homes:
        notes.append(f"{counted(len(evaluation.homes), 'attempt')} reused from {listed(run.carried)}.")
    if run.policy.max_cost and evaluation.spend.priced < sum(case.valid for case in evaluation.cases.values()):
        notes.append("Some calls have no known cost, so `max_cost` could not count them.")
    return notes + _judging_caveats(evaluation)


def _judging_caveats(evaluation: Evaluation) -> list[str]:
    revision, definitions, judge = evaluation.revision, evaluation.definitions, evaluation.definitions.judge
    notes, metrics = [], definitions.suite.scorecard.metrics
    if judge is None and any(map(definitions.metric_prompt, metrics)):
        notes.append("The suite has no judge, so rule tracks stand alone and LLM metrics do not apply.")
    if pending := [name for name in metrics if evaluation.metrics[name].pending]:
        notes.append(f"Some scores of {listed(pending)} are pending and are in no mean; `giteval judge` tries again.")
    if judge and revision and revision.calls:
        if judge.rounds == 1 or (not judge.rounds and any(definitions.criteria[c].judge for c in revision.deciders)):
            notes.append("The judge ran one round, so its jitter was not measured; `rounds: 3` measures it.")
        if others := {model for models in revision.deciders.values() for model in models} - {judge.model.name}:
            notes.append(f"The fallback judge {listed(others)} answered some calls.")
    if revision and revision.unsteady:
        notes.append(
            f"The judge's rounds disagree on {counted(len(revision.unsteady), 'judgment')}; see `giteval review`."
        )
    if revision and revision.reviews:
        notes.append(f"People decided {counted(len(revision.reviews), 'judgment')}.")
    return notes
