"""Figures as text, the same in every kind of report."""

import math
from collections.abc import Collection

from giteval.analysis import explanation, statistics
from giteval.analysis.budgets import GO_ON, Budget, uncounted
from giteval.analysis.evaluation import Evaluation, JudgedAttempt
from giteval.analysis.gate.comparison import Direction, Flip, RunComparison
from giteval.analysis.gate.decision import Gate
from giteval.analysis.text import question_in
from giteval.analysis.verdicts import reaches
from giteval.records import identity
from giteval.records.definitions import Criterion
from giteval.records.encoding.codec import as_text
from giteval.records.judgments import CaseResult, Mean, Spend, Tally
from giteval.records.metrics import DIMENSIONS, OVERALL
from giteval.records.runs import Attempt, Code, Usage
from giteval.records.settings import scale_from
from giteval.wording import abridged, beside, counted, listed, preview, quoted, when

MOVES: dict[Direction, str] = {"worse": "Got worse", "undecided": "Undecided", "better": "Got better"}


def seconds(value: float | None) -> str:
    if value is None:
        return "unknown"
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s" if value < 999 else f"{value:,.0f} s"


def duration(value: float) -> str:
    """Of a whole run."""
    return seconds(value) if value < 120 else f"{value / 60:.0f} min" if value < 7200 else f"{value / 3600:,.1f} h"


def code_commit(code: Code | None) -> str:
    """A plus marks changes that were not committed."""
    return (code.commit or "none")[:7] + ("+" if code.dirty else "") if code else ""


def money(value: float | None) -> str:
    if value is None:
        return "unknown"
    # Three digits that mean something, however small the sum.
    decimals = 2 if value >= 1 or not value else 2 - math.floor(math.log10(value))
    return f"${value:,.{min(decimals, 9)}f}"


def share(value: float | None, of_what: str = "") -> str:
    """Only all is 100%, and only none is 0%."""
    if value is None:
        return "undefined"
    rounded = min(max(value, 0.001), 0.999) if 0 < round(value, 12) < 1 else value
    return f"{rounded:.1%} {of_what}".rstrip()


def cost(spend: Spend, noun: str = "attempt") -> str:
    lacking = spend.calls - spend.priced
    return money(spend.cost) + (f" ({counted(lacking, noun)} of unknown cost)" if lacking and spend.priced else "")


def spending(spend: Spend, noun: str = "attempt") -> str:
    tokens = "tokens unknown" if spend.tokens is None else counted(spend.tokens, "token")
    latency = ", ".join(f"{name} {seconds(spend.latency[name])}" for name in ("p50", "p95", "max") if spend.latency)
    return "; ".join([counted(spend.calls, noun), tokens, f"cost {cost(spend, noun)}", *filter(None, [latency])])


def judge_spending(spend: Spend) -> str:
    return spending(spend, "model call")


def _counts(*counts: tuple[int, str]) -> list[str]:
    return [f"{count:,} {name}" for count, name in counts if count]


def gaps(cases: Collection[CaseResult]) -> list[str]:
    return _counts((sum(case.pending for case in cases), "pending"), (sum(case.missing for case in cases), "missing"))


def _floor(value: float | None, cases: Collection[CaseResult]) -> str | None:
    """A rate counts no undecided attempt as a pass, so with any it is only a floor, and a floor of 0 says nothing."""
    if any(case.undecided for case in cases):
        return f"at least {share(value)}" if value else None
    return None if value is None else share(value)


def rate(cases: Collection[CaseResult]) -> str:
    """The pass rate where there is room for little else."""
    value = statistics.pass_rate(cases)
    figure = "nothing decided" if value is None else _floor(value, cases) or "no pass yet"
    return ", ".join([figure, *gaps(cases)])


def passes(cases: Collection[CaseResult]) -> str:
    value = statistics.pass_rate(cases)
    due = sum(case.due for case in cases)
    if value is None:
        return ", ".join([f"none of {due:,} decided", *gaps(cases)])
    weighed = " with each case weighed by its planned attempts" if any(case.spared for case in cases) else ""
    figure = f" ({floor}{weighed})" if (floor := _floor(value, cases)) else ""
    return ", ".join([f"{sum(case.passes for case in cases):,} of {due:,} passed{figure}", *gaps(cases)])


def pass_rate(evaluation: Evaluation) -> str:
    return passes(evaluation.cases.values())


def case_passes(case: CaseResult) -> str:
    is_partly_decided = 0 < case.undecided < case.due
    return explanation.fraction(case) + (f" ({', '.join(gaps([case]))})" if is_partly_decided else "")


def calls_saved(calls: int, saved: int) -> str:
    return f"{counted(calls, 'attempt')} made and {saved:,} saved"


def savings(calls: int, saved: int, ruled_out: float | None) -> str:
    size = f"{round(100 * (ruled_out or 0), 1):g}"
    fall = (
        "no fall"
        if ruled_out is None
        else f"a fall of {size} point{'s' * (size != '1')} or more"
        if ruled_out
        else "any fall"
    )
    return f"{calls_saved(calls, saved)}; {fall} is ruled out"


def until_sure(evaluation: Evaluation, gate: Gate | None = None) -> str | None:
    """For where the gate's reasons, which say the same, are not shown."""
    revision = evaluation.revision
    if not (revision and evaluation.run.looks) or evaluation.run.matrix:
        return None
    if gate or revision.ruled_out is not None or revision.action == "run":
        return savings(evaluation.spend.calls, evaluation.spared, (gate or revision).ruled_out)
    # A later revision, such as a review, was not gated when it was made.
    made = calls_saved(evaluation.spend.calls, evaluation.spared)
    return f"{made}; `giteval gate {evaluation.short}` says what fall is ruled out"


def unfinished(evaluation: Evaluation) -> str | None:
    """None for a run that made all the attempts that it will."""
    return {"short": "stopped early", "open": "unfinished"}.get(evaluation.state)


def reliability(evaluation: Evaluation) -> str | None:
    cases = list(evaluation.cases.values())
    n = min(case.due for case in cases)
    figure = _floor(statistics.pass_hat(cases, n), cases) if n > 1 else None
    return figure and f"the chance that all {n} attempts at a case pass is {figure}"


def criterion_passes(counts: Tally) -> str:
    if counts.passes or counts.fails:
        return f"{counts.passes:,}/{counts.passes + counts.fails + counts.pending:,}"
    return "pending" if counts.pending else "not judged"


def tally(counts: Tally) -> str:
    if counts.pending and not (counts.passes or counts.fails):
        return f"{counts.pending:,} pending"
    pending = f", {counts.pending:,} pending" if counts.pending else ""
    score = f", mean score {counts.score:.3f}" if counts.score is not None else ""
    return f"{criterion_passes(counts)}{pending}{score}"


def criterion_side(counts: Tally, due: int) -> str:
    """A count out of all attempts is given only where all the rest failed."""
    if not (counts.passes or counts.fails):
        return criterion_passes(counts)
    unjudged = due - counts.passes - counts.fails - counts.pending
    if unknown := _counts((counts.pending, "pending"), (unjudged, "not judged")):
        return ", ".join([*_counts((counts.passes, "passed"), (counts.fails, "failed")), *unknown])
    return f"{counts.passes:,} of {due:,}"


def why_moved(flip: Flip, limit: int = 300) -> list[str]:
    """A line for each criterion that moved, with the reason where it got worse, and one for the agent's own errors."""
    old, new = flip.before, flip.after
    order = [criterion.id for criterion in flip.comparison.after.definitions.criteria_of(flip.case)]
    lines = [
        f"{name} {criterion_side(was, old.due)} → {criterion_side(now, new.due)}"
        + (f": {abridged(flip.reasons[name], limit)}" if flip.leans_worse and name in flip.reasons else "")
        for name, was, now in sorted(flip.criteria, key=lambda one: order.index(one[0]))
    ]
    attempts = (judged.attempt for judged in flip.comparison.after.attempts_at(flip.case))
    errors = [str(attempt.error) for attempt in attempts if attempt.outcome == "agent_error"]
    failed = f"the agent failed on {old.errors} of {old.due} → {new.errors} of {new.due}"
    return [*([f"{failed}: {preview(errors[0], limit)}"] if errors else []), *lines]


def mean(value: Mean | None) -> str:
    if value and value.mean is not None:
        return f"{value.mean:.3f}"
    return "pending" if value and value.pending else "n/a"


def mean_so_far(value: Mean | None) -> str:
    """For where its coverage is not shown."""
    return mean(value) + (f" ({value.pending:,} pending)" if value and value.pending and value.mean is not None else "")


def coverage(value: Mean) -> str:
    return ", ".join(
        _counts((value.scored, "scored"), (value.pending, "pending"), (value.not_applicable, "not applicable"))
    )


def said(judged: JudgedAttempt | None, limit: int = 160) -> str:
    if judged is None:
        return "(never sent)"
    attempt = judged.attempt
    return quoted(attempt.answer, limit) if attempt.answer is not None else f"({preview(str(attempt.error), limit)})"


def case_title(evaluation: Evaluation, name: str) -> str:
    """An id that giteval made says nothing, so the start of the input goes with it."""
    case = evaluation.definitions.cases[name]
    return f"{name} {quoted(question_in(case.input), 60)}" if identity.has_made_id(case) else name


def first_few(lines: list[str], most: int = 5) -> list[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f"and {len(lines) - most:,} more"]


def score_by(value: float, criterion: Criterion | None) -> str:
    return beside(value, criterion.threshold) if criterion else f"{value:.2f}"


def rule(criterion: Criterion) -> str:
    if criterion.metric:
        return f"{criterion.metric} of at least {criterion.threshold:.12g}"
    if criterion.value is not None:
        return f"{criterion.check} {preview(as_text(criterion.value), 300)}"
    if criterion.check == "interrupted":
        return "stops for approval"
    basis = {"cites": "sources", "tool_calls": "expected calls"}.get(criterion.check or "", "gold")
    if criterion.judge and criterion.scale:
        return f"{criterion.judge} (at least {criterion.threshold:.12g} on a scale from {scale_from(criterion.scale)})"
    return criterion.judge or f"{criterion.check}, by the case's {basis}"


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


def ruling_change(old: str, new: str) -> str:
    return f"confirmed {new}" if old == new else f"{old} → {new}"


def least_change(points: float) -> str:
    return f"a {'fall' if points < 0 else 'rise'} of at least {abs(points):.1f} points"


def rate_change(comparison: RunComparison) -> str:
    if not comparison.pairs:
        return "no case is shared"
    before, after = zip(*comparison.pairs, strict=True)
    if comparison.change is None:
        return (
            "; ".join(
                f"nothing is decided {name} ({', '.join(gaps(side)) or 'no attempt'})"
                for name, side in (("in the older run", before), ("in the newer run", after))
                if statistics.pass_rate(side) is None
            )
            + ", so no change can be told"
        )
    change, low, high = (100 * x for x in comparison.change)
    if any(comparison.undecided) or comparison.rates is None:
        return f"{passes(before)} → {passes(after)}; {least_change(change) if change else 'no change can be told yet'}"
    rates = " → ".join(map(share, comparison.rates))
    interval = f"95% interval {low:+.1f} to {high:+.1f}"
    whole = len(comparison.after.cases)
    part = f" at {len(after):,} of the {whole:,} cases" * (len(after) < whole)
    return f"{rates} of {comparison.totals.attempts:,} attempts{part}, {change:+.1f} points ({interval})"


def unshared_cases(comparison: RunComparison, with_base: RunComparison | None = None) -> list[tuple[str, str, str]]:
    """How each case that is not compared differs, its id, and its verdicts."""
    held = set(with_base.scene.cases.shared if with_base else ())
    cases = comparison.scene.cases
    old = comparison.before.cases
    new = comparison.after.cases
    return [
        *(("added", name, explanation.label(new[name])) for name in cases.added if name not in held),
        *(
            ("edited", n, f"{old[n].verdict} → {new[n].verdict}; {', '.join(parts)}")
            for n, parts in cases.edited.items()
        ),
        *(("removed", name, f"was {old[name].verdict}") for name in cases.removed),
    ]


def caveats(evaluation: Evaluation) -> list[str]:
    """What a reader must know before trusting the figures."""
    run = evaluation.run
    revision = evaluation.revision
    seal = evaluation.seal
    notes = [f"The run stopped early. {preview(revision.stopped, 500)}"] if revision and revision.stopped else []
    if label := run.overrides.label:
        notes.append(f"It is the variant {label}" + (f", of matrix {run.matrix.id}." if run.matrix else "."))
    if (floor := evaluation.floor) and evaluation.summary["fail"] and not run.matrix:
        is_under = not reaches(evaluation.best_pass_rate, floor)
        how = "is under" if is_under else "reaches" if reaches(evaluation.pass_rate or 0, floor) else "may yet reach"
        notes.append(f"Its pass rate {how} `gate.min_pass_rate` of {100 * floor:g}%.")
    if seal and seal.changed_documents:
        notes.append(f"The collection changed during the run: {listed(seal.changed_documents)}.")
    if run.quick:
        notes.append(f"It is a quick run, with {run.quick}, so it cannot pass the gate or be a baseline.")
    if len(evaluation.cases) < len(evaluation.definitions.cases):
        notes.append(f"It covers {len(evaluation.cases):,} of the suite's {len(evaluation.definitions.cases):,} cases.")
    if evaluation.homes:
        notes.append(f"{counted(len(evaluation.homes), 'attempt')} reused from {listed(run.carried)}.")
    if run.policy.max_cost and evaluation.spend.priced < sum(case.valid for case in evaluation.cases.values()):
        notes.append("Some attempts have no known cost, so `max_cost` could not count them.")
    return notes + _judging_caveats(evaluation)


def _judging_caveats(evaluation: Evaluation) -> list[str]:
    revision = evaluation.revision
    definitions = evaluation.definitions
    judge = evaluation.definitions.judge
    notes = []
    metrics = definitions.suite.scorecard.metrics
    if judge is None and any(map(definitions.metric_prompt, metrics)):
        kind = "LLM judge" if definitions.suite.scorecard.local_judge else "judge"
        notes.append(
            f"The suite has no {kind}, so metrics are scored by rule alone, and those that need one are left out."
        )
    if pending := [name for name in metrics if evaluation.metrics[name].pending]:
        notes.append(f"Some scores of {listed(pending)} are pending and are in no mean; `giteval judge` tries again.")
    if revision:
        used = revision.judge_spend
        spent = Budget(judge, used.cost or 0, used.tokens or 0).spent
        if spent and (pending or evaluation.pending_cases):
            notes.append(f"{spent}. {GO_ON.replace('RUN', evaluation.short)}")
        notes += uncounted(judge, used)
    if judge and revision and revision.calls:
        if judge.rounds == 1 or (not judge.rounds and any(definitions.criteria[c].judge for c in revision.deciders)):
            notes.append(
                "The judge was asked once about each answer, so how much it varies is unknown. `rounds: 3` measures it."
            )
        by_llm = (models for c, models in revision.deciders.items() if definitions.prompt_of(definitions.criteria[c]))
        if others := {model for models in by_llm for model in models} - {judge.model.name}:
            notes.append(f"The fallback judge {listed(others)} answered some of the model calls.")
    if revision and revision.unsteady:
        notes.append(
            f"The judge's rounds disagree on {counted(len(revision.unsteady), 'judgment')}; see `giteval review`."
        )
    if revision and revision.reviews:
        notes.append(f"People decided {counted(len(revision.reviews), 'judgment')}.")
    return notes


def tokens(usage: Usage | None) -> str:
    if usage is None:
        return "none recorded"
    parts = {
        "in": usage.input_tokens,
        "of them cached": usage.cached_tokens,
        "of them written to a cache": usage.cache_write_tokens,
        "out": usage.output_tokens,
        "of them reasoning": usage.reasoning_tokens,
    }
    known = ", ".join(f"{count:,} {name}" for name, count in parts.items() if count is not None)
    return f"{usage.total_tokens:,} ({known})" if known else f"{usage.total_tokens:,}"


def suggested_cause(layer: str) -> str:
    return "No cause can be suggested" if layer == "insufficient_evidence" else f"Suggested cause: {layer}"
