"""A gate's verdict as a reader first meets it: what happened, to which cases, and what to do."""

import shlex
from collections.abc import Iterator

from giteval.analysis import explanation
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import CriterionChange, Flip
from giteval.analysis.gate.decision import Gate
from giteval.analysis.gate.early_stop import FEW_ATTEMPTS
from giteval.records import findings as found
from giteval.reports.words import figures, findings, phrases
from giteval.wording import abridged, counted, listed, preview

CRITERIA_HEADER = ("Criterion", "Passed before", "Passed now", "Lost passes in")
_FIGURES_IN_FULL = 2
_WHEN_ACCEPTED = ("regressed", "improved")
_RULES = {"strict": "any such flip counts under `strict`", "few_attempts": "too few attempts to tell from chance"}


def state(gate: Gate) -> str:
    """Accepting a regression makes the gate exit 0, and does not make it no change."""
    merits = gate.on_its_merits.outcome
    return merits if not gate.accepted or merits in (*_WHEN_ACCEPTED, "no_change") else "baseline"


def label(gate: Gate) -> str:
    return state(gate).replace("_", " ") + ", accepted" * bool(gate.accepted and state(gate) in _WHEN_ACCEPTED)


def coverage(gate: Gate) -> str:
    """For the first line of a run that left cases out."""
    run = gate.after
    return f"in {len(run.cases):,} of {len(run.definitions.cases):,} cases" if run.unrun_cases else ""


def acceptance(gate: Gate) -> str:
    assert gate.accepted
    return explanation.acceptance(gate.accepted, state(gate) if state(gate) in _WHEN_ACCEPTED else "")


def _worst_hit(gate: Gate, limit: found.LimitBroken) -> dict[str, str]:
    """The cases in which its figure got worse, the most first, each with the change."""
    change = limit.change
    figure = gate.comparison.figure(change.of, change.name) if gate.comparison and change else None
    if figure is None:
        return {}
    sign = -1 if limit.metric else 1
    worse = [(case, old, new) for case, (old, new) in figure.by_case.items() if sign * (new - old) > 0]
    worse.sort(key=lambda one: sign * (one[1] - one[2]))
    return {
        case: f"{figures.amount(figure.kind, old)} → {figures.amount(figure.kind, new)}" for case, old, new in worse
    }


def cases_to_see(gate: Gate) -> list[str]:
    """Those that a red rests on, the worst first."""
    limits = (finding for finding in gate.on_its_merits.reasons if isinstance(finding, found.LimitBroken))
    named = [
        *(case for case, _ in gate.violations),
        *(flip.case for flip in gate.worse),
        *(case for limit in limits for case in _worst_hit(gate, limit)),
    ]
    others = explanation.needing_attention(gate.after) if gate.exit_code and not named else ()
    return list(dict.fromkeys([*named, *(case.id for case in others)]))


def _where(gate: Gate, finding: found.GateFinding) -> str:
    """The cases behind a finding about the whole suite, or the reason behind one that only names cases."""
    match finding:
        case found.LimitBroken() if worst := _worst_hit(gate, finding):
            return f" It is worst in {listed((f'{case} ({change})' for case, change in worst.items()), 3)}."
        case found.PassesFell() if finding.against != "base" and gate.comparison and not gate.comparison.fallen:
            worse = [preview(flip.case, 40) for flip in gate.listing.worse if flip.lost > 0]
            return f" They fell in {listed(worse, 3)}." if worse else ""
        case found.CasesPending(cases=[case, *_]) if case in gate.after.cases:
            attempts, criteria = gate.after.attempts_at(case), gate.after.cases[case].criteria
            for name in criteria:
                if why := explanation.commonest_reason(attempts, name, ("pending",)):
                    return f" In {preview(case, 40)}, {name} is undecided: {abridged(why[0], 200)}"
    return ""


def reasons(gate: Gate) -> Iterator[str]:
    """Of a baseline, how it did against the one before. Most figures that moved are left to their table."""
    if state(gate) == "baseline" or (gate.accepted and not gate.unaccepted):
        return
    decision, wording = gate.on_its_merits, findings.Wording.of(gate)
    moved = [finding for finding in decision.reasons if isinstance(finding, found.FigureMoved)]
    # A score that fell is more urgent than one that rose.
    moved.sort(key=lambda finding: (finding.change.change < 0) != (finding.change.of in ("metric", "criterion")))
    # On a red, they would come between the verdict and what to do.
    figures_in_full = 0 if decision.exit_code else _FIGURES_IN_FULL
    folded = moved[figures_in_full:] if moved[figures_in_full + 1 :] else []
    for finding in (finding for finding in decision.reasons if finding not in folded):
        yield findings.sentence(finding, wording) + _where(gate, finding)
    if folded:
        names = (figures.title(finding.change.of, finding.change.name) for finding in folded)
        yield f"{len(folded)}{' more' * bool(figures_in_full)} figures moved by more than chance: {listed(names, 3)}."


def how_to_look(evaluation: Evaluation, case: str) -> str:
    if evaluation.run.is_scratch:
        return "Nothing was stored. To read the attempts with `giteval show`, run it without --scratch."
    show = f"`giteval show {evaluation.short} --case {shlex.quote(preview(case, 200))}`"
    return f"Next: {show} shows the attempts, and `giteval diagnose {evaluation.short}` suggests the cause."


def next_steps(gate: Gate) -> Iterator[str]:
    """A verdict of "cannot tell" has the next step in each of its reasons."""
    run, accept = gate.after.run, findings.Wording.of(gate).accept
    if gate.exit_code == 1 and (named := cases_to_see(gate)):
        yield how_to_look(gate.after, named[0])
    if gate.verdict == "regressed" and gate.acceptance and not (gate.acceptance.objections or gate.after.is_short):
        yield f"If the change is intended, accept it with {accept}."
    if gate.verdict == "improved" and gate.is_against_baseline and run.is_as_written and not gate.decision.in_job:
        yield f"Next: {accept} holds later runs to this gain."


def opening(gate: Gate) -> list[str]:
    """For an output that is about the gate alone."""
    if not gate.accepted:
        return list(reasons(gate))
    before = (
        [f"What follows is the change from the baseline before it, {gate.comparison.before.short}."]
        if gate.comparison
        else []
    )
    return [f"This run is the baseline. {acceptance(gate)}", *before, *reasons(gate)]


def weight(gate: Gate, flip: Flip) -> str:
    """Why the case is listed."""
    if flip.crosses_red_line:
        return "new red line"
    if flip.direction == "undecided":
        return "undecided"
    if flip.certain:
        return "after the same replies"
    if flip.significant:
        return "more than chance"
    if flip.comparison.totals_fell if flip.is_worse else flip.comparison.totals_rose:
        return f"part of the {'fall' if flip.is_worse else 'rise'}"
    flipped = (f.rule for f in gate.on_its_merits.reasons if isinstance(f, found.CasesFlipped) and flip.case in f.cases)
    # The gate never comes to that rule where it has another doubt, as with a quick run.
    is_untold = gate.on_its_merits.exit_code and flip.is_worse and flip.after.n <= FEW_ATTEMPTS
    return _RULES.get(next(flipped, "few_attempts" if is_untold else ""), "within noise")


def noise(gate: Gate) -> str | None:
    if not (flips := gate.listing.noise):
        return None
    worse = sum(flip.is_worse for flip in flips)
    ways = [f"{count:,} to {verdict}" for count, verdict in ((worse, "fail"), (len(flips) - worse, "pass")) if count]
    return f"{counted(len(flips), 'case')} flipped within noise: {' and '.join(ways)}."


def criterion_row(change: CriterionChange) -> tuple[str, str, str, str]:
    before, after = (phrases.criterion_side(*change.side(at)) for at in (0, 1))
    cases = f"{counted(len(change.worse), 'case')}: {listed((preview(case, 40) for case in change.worse), 3)}"
    return change.name, before, after, cases if change.worse else ""


def criteria_rows(gate: Gate) -> list[tuple[str, str, str, str]]:
    """Under `CRITERIA_HEADER`, for a red in which any lost passes."""
    changes = gate.comparison.criteria if gate.comparison and gate.on_its_merits.exit_code == 1 else []
    return list(map(criterion_row, changes)) if any(change.worse for change in changes) else []
