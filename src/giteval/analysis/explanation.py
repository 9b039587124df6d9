"""Why a case did not pass, in the words that every report uses."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from giteval.analysis.evaluation import Evaluation, JudgedAttempt
from giteval.records.definitions import Criterion
from giteval.records.judgments import Baseline, CaseResult
from giteval.wording import abridged, counted, preview, when

_URGENCY = {"fail": 1, "pending": 2, "incomplete": 3, "short": 4, "pass": 5}
_LOST = {
    "agent_error": "the agent failed",
    "infrastructure": "infrastructure failed",
    "outcome_unknown": "outcome unknown",
}


@dataclass(frozen=True)
class Reason:
    text: str
    example: JudgedAttempt | None = None
    criterion: Criterion | None = None


def plain_verdict(verdict: str) -> str:
    return "stopped early" if verdict == "short" else verdict


def label(case: CaseResult) -> str:
    return "red line" if case.violations else plain_verdict(case.verdict)


def fraction(case: CaseResult) -> str:
    """Passes, which are unknown and not 0 while no attempt is decided."""
    return f"{case.passes if case.passes or case.fails else '?'}/{case.due}"


def standing(case: CaseResult) -> str:
    extras = [f"{case.pending} pending"] if case.pending else []
    extras += [f"only {case.valid} of {case.due} attempts valid"] if case.missing else []
    return ", ".join([f"{fraction(case)} passed", needs(case), *extras])


def needs(case: CaseResult) -> str:
    return f"needs {case.k}" + (f" of {case.n}" if case.spared else "")


def unsent(case: CaseResult, attempts: list[JudgedAttempt]) -> int:
    return case.due - len({judged.attempt.slot for judged in attempts})


def by_urgency(evaluation: Evaluation) -> list[CaseResult]:
    return sorted(evaluation.cases.values(), key=lambda case: 0 if case.violations else _URGENCY[case.verdict])


def needing_attention(evaluation: Evaluation) -> list[CaseResult]:
    return [case for case in by_urgency(evaluation) if case.verdict not in ("pass", "short")]


def headline(evaluation: Evaluation) -> str:
    summary = evaluation.summary
    total = len(evaluation.cases)
    if summary["pass"] == total:
        return f"all {total:,} cases passed" if total > 1 else "its one case passed"
    violated = sum(bool(case.violations) for case in evaluation.cases.values())
    failed = f"{summary['fail']:,} failed" + (f" ({violated} on a red line)" if violated else "")
    others = [f"{summary[verdict]:,} {verdict}" for verdict in ("pending", "incomplete") if summary[verdict]]
    if short := summary.get("short"):
        others.append(f"{short:,} stopped early")
    passed = [f"{summary['pass']:,} passed"] if summary["pass"] or not short else []
    parts = [*([failed] if summary["fail"] else []), *others, *passed]
    return f"{', '.join(parts)} of {counted(total, 'case')}"


def commonest_reason(
    attempts: list[JudgedAttempt], criterion: str, verdicts: Sequence[str]
) -> tuple[str, JudgedAttempt, int] | None:
    """For the first of these verdicts that it has: the reason, an attempt with it, and how many have the verdict."""
    for verdict in verdicts:
        if found := [(j.reason, a) for a in attempts for c, j in a.with_verdict(verdict) if c.id == criterion]:
            reason = Counter(text for text, _ in found).most_common(1)[0][0]
            return reason, next(attempt for text, attempt in found if text == reason), len(found)
    return None


def reasons(evaluation: Evaluation, case_id: str) -> Iterator[Reason]:
    """One for each criterion that did not hold and each kind of lost attempt, with its commonest cause."""
    case = evaluation.cases[case_id]
    attempts = evaluation.attempts_at(case_id)
    criteria = sorted(evaluation.definitions.criteria_of(case_id), key=lambda criterion: not criterion.red_line)
    for criterion in criteria:
        for verdict, verb in (("fail", "was violated" if criterion.red_line else "failed"), ("pending", "is pending")):
            if found := commonest_reason(attempts, criterion.id, (verdict,)):
                reason, example, count = found
                yield Reason(
                    f"{criterion.id} {verb} on {count} of {case.valid}: {abridged(reason, 300)}", example, criterion
                )
    for outcome, phrase in _LOST.items():
        if errors := [str(a.attempt.error) for a in attempts if a.attempt.outcome == outcome]:
            commonest = Counter(errors).most_common(1)[0][0]
            yield Reason(f"{phrase} on {counted(len(errors), 'attempt')}: {preview(commonest, 300)}")
    if evaluation.revision is None and case.pending:
        yield Reason(f"{counted(case.pending, 'answer')} not judged yet")
    if count := unsent(case, attempts):
        lacking = "have no recorded line" if evaluation.agent.traits.is_recorded else "were never sent"
        yield Reason(f"{count} of {case.n} attempts {lacking}")


def acceptance(baseline: Baseline, verdict: str = "") -> str:
    """`verdict` is what the gate made of the run before anyone accepted it."""
    waived = f" Uncalibrated judges were waived for: {', '.join(baseline.waived)}." if baseline.waived else ""
    reason = baseline.reason or "no reason given."
    lead = f"{verdict.capitalize()}, accepted" if verdict else "Accepted"
    return f"{lead} by {baseline.author} on {when(baseline.accepted_at)}: {reason}{waived}"
