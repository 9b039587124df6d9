"""One run, with what needs attention first."""

from collections.abc import Iterable, Iterator

from giteval.analysis import explanation
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.text import counted, listed, preview
from giteval.records.codec import as_text
from giteval.records.judgments import Baseline, CaseResult
from giteval.reports import phrases
from giteval.reports.terminal.layout import badge, bold, dim, line, notes, paragraphs, table
from giteval.reports.terminal.scorecards import scorecard

MAX_CASES = 12
_MAX_CRITERIA = 12


def case_lines(evaluation: Evaluation, case: CaseResult) -> Iterator[str]:
    yield line(badge(explanation.label(case)), bold(case.id), "", explanation.standing(case))
    shown = set()
    for reason in explanation.reasons(evaluation, case.id):
        yield line(reason.text, indent=4)
        if reason.example and reason.example.hash not in shown:
            shown.add(reason.example.hash)
            yield line(dim(f"attempt {reason.example.attempt.slot}: {phrases.said(reason.example)}"), indent=6)


def _attention(evaluation: Evaluation, everything: bool) -> Iterator[str]:
    cases = explanation.by_urgency(evaluation) if everything else explanation.needing_attention(evaluation)
    # Cases that were never reached all have the same story.
    unreached = [case.id for case in cases if not case.attempts and not everything]
    cases = [case for case in cases if case.attempts or everything]
    for case in cases if everything else cases[:MAX_CASES]:
        yield from case_lines(evaluation, case)
    if len(cases) > MAX_CASES and not everything:
        yield line(f"... and {len(cases) - MAX_CASES:,} more. `giteval show {evaluation.short} --all` lists them.")
    if unreached:
        yield line(badge("incomplete"), f"{counted(len(unreached), 'case')} with no attempt: {listed(unreached)}")


def _figures(evaluation: Evaluation) -> list[str]:
    revision, cases = evaluation.revision, evaluation.cases.values()
    rows = [("Attempts", "; ".join(filter(None, [phrases.pass_rate(evaluation), phrases.reliability(evaluation)])))]
    if lost := sum(case.infra_failures for case in cases):
        rows.append(("", f"{counted(lost, 'infrastructure failure')}, kept and not counted"))
    criteria = sorted(evaluation.criteria.items(), key=lambda item: -item[1].fails)[:_MAX_CRITERIA]
    rows += [("" if i else "Criteria", f"{name} {phrases.tally(t)}") for i, (name, t) in enumerate(criteria)]
    rows.append(("Agent", phrases.spending(evaluation.spend)))
    if revision and revision.judge_spend.calls:
        rows.append(("Judge", phrases.spending(revision.judge_spend)))
    state = "sealed" if evaluation.sealed else "open"
    rows.append(("Run", f"{evaluation.name} ({state}; {evaluation.short} for short)"))
    return table((dim(name), text) for name, text in rows)


def _next_steps(evaluation: Evaluation) -> Iterator[str]:
    cases, short = evaluation.cases.values(), evaluation.short
    if any(case.unknown and case.valid < case.n for case in cases):
        command = f"`giteval resume {short} --replace-unknown`"
        yield f"Calls of unknown outcome may have been billed, so only {command} sends them again."
    if not evaluation.sealed:
        more = "" if evaluation.agent.type == "recorded" else f"`giteval resume {short}` goes on with it; "
        yield f"The run is open. {more}`giteval seal {short}` closes it as it is."
    if evaluation.revision and any(tally.pending for tally in evaluation.criteria.values()):
        yield f"`giteval judge {short}` tries the pending judgments again; `giteval review {short}` lets you decide."


def result(
    evaluation: Evaluation, notices: Iterable[str] = (), *, everything: bool = False, brief: bool = False
) -> str:
    """`brief` leaves the failing cases to a comparison that follows."""
    return paragraphs(
        [line(bold(f"{evaluation.run.scope}: {explanation.headline(evaluation)}"))],
        [] if brief else _attention(evaluation, everything),
        _figures(evaluation),
        [] if brief else scorecard(evaluation),
        notes([*phrases.caveats(evaluation), *notices, *_next_steps(evaluation)]),
    )


def one_case(evaluation: Evaluation, case_id: str) -> str:
    case, outcome = evaluation.definitions.cases[case_id], evaluation.cases[case_id]
    facts = [("Input", preview(as_text(case.input), 2000))]
    facts += [("Expected", preview(gold, 2000) or "(empty)") for gold in dict.fromkeys(case.expected or ())]
    attempts = []
    for judged in evaluation.attempts_at(case_id):
        reused = f"(reused from {judged.attempt.run})" if judged.hash in evaluation.homes else ""
        attempts.append(line(f"{judged.attempt.slot}.", badge(judged.state), phrases.said(judged, 2000), reused))
        for criterion, judgment in judged.judgments:
            if judgment and (judgment.verdict != "pass" or judgment.by != "checker"):
                by = judgment.review.author if judgment.review else judgment.model
                text = f"{criterion.id}: {judgment.verdict}{f' by {by}' if by else ''}: {preview(judgment.reason, 400)}"
                attempts.append(line(dim(text), indent=4))
    title = line(badge(explanation.label(outcome)), bold(case_id), explanation.standing(outcome))
    return paragraphs([title], table((dim(name), text) for name, text in facts), attempts)


def history(runs: list[Evaluation], current: set[str]) -> str:
    if not runs:
        return "There are no runs yet. `giteval run SUITE` makes one."

    def row(run: Evaluation) -> tuple[str, ...]:
        code = run.run.code
        marks = [*(["baseline"] if run.run.id in current else []), *([] if run.sealed else ["open"])]
        return (
            *(run.short, phrases.when(run.run.started_at), run.run.scope, explanation.headline(run)),
            phrases.share(run.pass_rate),
            (code.commit or "none")[:7] + ("+" if code.dirty else "") if code else "",
            ", ".join(marks),
        )

    return "\n".join(table(map(row, runs), ("run", "started (UTC)", "scope", "cases", "attempts", "code", "")))


def baselines(records: list[tuple[Baseline, bool]], notices: list[str]) -> str:
    if not records:
        return "There are no baselines yet. `giteval baseline set RUN` accepts a run."
    rows = [
        ("current" if current else "past", b.scope, f"{b.run}@{b.revision[:8]}", phrases.acceptance(b))
        for b, current in records
    ]
    return paragraphs(table(rows), notes(notices))
