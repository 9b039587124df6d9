"""Aggregation version 1: from judgments to the verdict of an attempt, a case and a run."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from giteval.analysis.figures.moments import case_figures
from giteval.records.definitions import Case, Criterion
from giteval.records.judgments import CaseResult, CaseVerdict, Decision, Mean, Tally, Verdict
from giteval.records.runs import Attempt

AGGREGATION = 1
CASE_VERDICTS: tuple[CaseVerdict, ...] = ("pass", "fail", "pending", "incomplete")
_MARKS = {"pass": "+", "fail": "-", "pending": "?"}


UNDECIDED = Decision("pending")


def default_passes(attempts: int) -> int:
    """90% of N, rounded up, in integers."""
    return (9 * attempts + 9) // 10


def reaches(score: float, threshold: float) -> bool:
    # Rounded, so that a score that is the threshold on paper is not failed by the last bit of a float.
    return round(score, 12) >= threshold


def attempt_verdict(verdicts: Iterable[str]) -> Verdict:
    seen = set(verdicts)
    return "fail" if "fail" in seen else "pass" if seen == {"pass"} else "pending"


def case_verdict(
    *, n: int, k: int, valid: int, passes: int, pending: int, violations: int, pending_red_lines: int
) -> CaseVerdict:
    if violations or passes + pending + (n - valid) < k:
        return "fail"
    if valid < n:
        return "incomplete"
    if pending_red_lines or passes < k:
        return "pending"
    return "pass"


def in_order(attempts: Mapping[str, Attempt]) -> list[str]:
    """One case's attempts by slot, each after the one that it replaces."""

    def tries_before(attempt: Attempt) -> int:
        count = 0
        while attempt.replaces and attempt.replaces in attempts:
            attempt = attempts[attempt.replaces]
            count = count + 1
        return count

    return sorted(attempts, key=lambda digest: (attempts[digest].slot, tries_before(attempts[digest]), digest))


def _tally(decisions: Sequence[Decision]) -> Tally:
    verdicts = [decision.verdict for decision in decisions]
    scores = [decision.score for decision in decisions if decision.score is not None]
    passes = verdicts.count("pass")
    fails = verdicts.count("fail")
    mean = fmean(scores) if scores else None
    return Tally(passes=passes, fails=fails, pending=len(verdicts) - passes - fails, score=mean, scored=len(scores))


def mean_of(decisions: Sequence[Decision]) -> Mean:
    scores = [decision.score for decision in decisions if decision.score is not None]
    pending = sum(decision.verdict == "pending" for decision in decisions)
    return Mean(
        mean=fmean(scores) if scores else None,
        scored=len(scores),
        pending=pending,
        not_applicable=len(decisions) - len(scores) - pending,
    )


def total(tallies: Sequence[Tally]) -> Tally:
    scored = sum(tally.scored for tally in tallies)
    return Tally(
        passes=sum(tally.passes for tally in tallies),
        fails=sum(tally.fails for tally in tallies),
        pending=sum(tally.pending for tally in tallies),
        score=math.fsum((tally.score or 0) * tally.scored for tally in tallies) / scored if scored else None,
        scored=scored,
    )


def aggregate(
    case: Case,
    criteria: Sequence[Criterion],
    attempts: Mapping[str, Attempt],
    decisions: Mapping[str, Mapping[str, Decision]],
    *,
    is_short: bool = False,
    metrics: Mapping[str, Sequence[Decision]] | None = None,
) -> CaseResult:
    """`decisions` goes from attempt to criterion id, and what it lacks is pending. `metrics` are by name.

    With `is_short`, the slots after the last that was tried were never needed.
    """
    outcomes = Counter(attempt.outcome for attempt in attempts.values())
    rows = [
        [decisions.get(digest, {}).get(criterion.id, UNDECIDED) for criterion in criteria]
        for digest, attempt in attempts.items()
        if attempt.outcome == "answered"
    ]
    columns = {criterion.id: [row[index] for row in rows] for index, criterion in enumerate(criteria)}
    tallies = {name: _tally(column) for name, column in columns.items()}
    red_lines = [tallies[criterion.id] for criterion in criteria if criterion.red_line]
    decided = [attempt_verdict(decision.verdict for decision in row) for row in rows]
    counts = {
        "n": case.attempts,
        "k": case.passes,
        "valid": outcomes["answered"] + outcomes["agent_error"],
        "passes": decided.count("pass"),
        "pending": decided.count("pending"),
        "violations": sum(tally.fails for tally in red_lines),
    }
    verdict = case_verdict(**counts, pending_red_lines=sum(tally.pending for tally in red_lines))
    course = _course(list(attempts.values()), decided) if is_short else None
    if verdict == "incomplete" and course is not None and len(course) == counts["valid"]:
        verdict = "short"
    return CaseResult(
        id=case.id,
        verdict=verdict,
        course=course,
        errors=outcomes["agent_error"],
        infra_failures=outcomes["infrastructure"],
        unknown=outcomes["outcome_unknown"],
        criteria=tallies,
        attempts=in_order(attempts),
        metrics={name: mean_of(column) for name, column in (metrics or {}).items()},
        figures=case_figures(attempts.values(), columns, metrics or {}),
        **counts,
    )


def _course(attempts: Sequence[Attempt], decided: Sequence[Verdict]) -> str:
    """`decided` has a verdict for each attempt that was answered."""
    answered = (attempt.slot for attempt in attempts if attempt.outcome == "answered")
    marks = {slot: _MARKS[verdict] for slot, verdict in zip(answered, decided, strict=True)}
    marks |= {attempt.slot: "-" for attempt in attempts if attempt.outcome == "agent_error"}
    last = max((attempt.slot for attempt in attempts), default=0)
    return "".join(marks.get(slot, "?") for slot in range(1, last + 1))


def summarise(cases: Iterable[CaseResult]) -> dict[CaseVerdict, int]:
    counts = Counter(case.verdict for case in cases)
    summary = {verdict: counts[verdict] for verdict in CASE_VERDICTS}
    return summary | {"short": counts["short"]} if counts["short"] else summary
