"""What git shows: commit messages, and the list that makes a new baseline a readable diff."""

from giteval.analysis import explanation
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.decision import Gate
from giteval.records.judgments import Baseline
from giteval.reports.escaping import one_line
from giteval.reports.words import phrases, replays

_MAX_LISTED = 10


def revision_message(evaluation: Evaluation, gate: Gate | None) -> str:
    assert evaluation.revision is not None
    cases = explanation.needing_attention(evaluation)
    listed = [f"- {explanation.label(c)}: {one_line(c.id)} ({explanation.standing(c)})" for c in cases[:_MAX_LISTED]]
    listed += [f"- and {len(cases) - _MAX_LISTED:,} more"] if len(cases) > _MAX_LISTED else []
    against = f"\n{_verdict(gate)}" if gate else ""
    against += f"\nUntil sure: {saved}." if (saved := phrases.until_sure(evaluation, gate)) else ""
    against += f"\nReplay: {replayed}." if (replayed := replays.summary(evaluation)) else ""
    verb = evaluation.revision.action.capitalize()
    parts = [
        f"{verb} {evaluation.run.scope} {evaluation.short}: {explanation.headline(evaluation)}",
        f"Attempts: {phrases.pass_rate(evaluation)}.{against}",
        "\n".join(listed),
        f"Run: {evaluation.run.id}\nRevision: {evaluation.revision_hash}",
    ]
    return "\n\n".join(filter(None, parts))


def _verdict(gate: Gate) -> str:
    base = f" and {one_line(gate.decision.base.name)}" if gate.decision.base else ""
    return f"Against the baseline{base}: {gate.verdict.replace('_', ' ')}."


def verdict_message(gate: Gate) -> str:
    evaluation = gate.after
    subject = f"Gate {evaluation.run.scope} {evaluation.short}: {explanation.headline(evaluation)}"
    return f"{subject}\n\n{_verdict(gate)}\n\nRun: {evaluation.run.id}\nRevision: {evaluation.revision_hash}"


def baseline_message(baseline: Baseline, evaluation: Evaluation) -> str:
    subject = f"Set the baseline of {baseline.scope} to {evaluation.short}: {explanation.headline(evaluation)}"
    return f"{subject}\n\n{explanation.acceptance(baseline)}\n\nRun: {baseline.run}\nRevision: {baseline.revision}"


def baseline_listing(evaluation: Evaluation) -> str:
    """Only what belongs to the case is on its line, so that a line changes only when the case does."""
    cases = sorted(evaluation.cases.values(), key=lambda case: case.id)
    return "".join(f"{one_line(c.id)}\t{explanation.label(c)}\t{c.passes}/{c.n}\n" for c in cases)
