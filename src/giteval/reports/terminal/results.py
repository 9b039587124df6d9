"""One run, with what needs attention first."""

from collections.abc import Iterable, Iterator
from functools import partial

from giteval.analysis import explanation
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.human.people_rates import people_rates
from giteval.records.judgments import Baseline, CaseResult
from giteval.reports.terminal.layout import badge, bold, capped, dim, line, notes, paragraphs, table
from giteval.reports.terminal.replays import replay_lines
from giteval.reports.terminal.samples import corrected
from giteval.reports.terminal.scorecards import scorecard
from giteval.reports.terminal.tags import tags_of_run
from giteval.reports.words import phrases, verdicts
from giteval.wording import counted, listed, when

MAX_CASES = 12
_MAX_CRITERIA = 12


def case_lines(evaluation: Evaluation, case: CaseResult) -> Iterator[str]:
    yield line(
        badge(explanation.label(case)), bold(phrases.case_title(evaluation, case.id)), "", explanation.standing(case)
    )
    shown = set()
    for reason in explanation.reasons(evaluation, case.id):
        yield line(reason.text, indent=4)
        if reason.example and reason.example.hash not in shown:
            shown.add(reason.example.hash)
            yield line(dim(f"attempt {reason.example.attempt.slot}: {phrases.said(reason.example)}"), indent=6)


def attention(evaluation: Evaluation, everything: bool) -> Iterator[str]:
    cases = explanation.by_urgency(evaluation) if everything else explanation.needing_attention(evaluation)
    # Cases that were never reached all have the same story.
    unreached = [case.id for case in cases if not case.attempts and not everything]
    cases = [case for case in cases if case.attempts or everything]
    more = f"more. `giteval show {evaluation.short} --all` lists them."
    yield from capped(cases, None if everything else MAX_CASES, partial(case_lines, evaluation), more)
    if unreached:
        yield line(badge("incomplete"), f"{counted(len(unreached), 'case')} with no attempt: {listed(unreached)}")


def _figures(evaluation: Evaluation, brief: bool, everything: bool) -> list[str]:
    revision = evaluation.revision
    cases = evaluation.cases.values()
    rows = [("Attempts", "; ".join(filter(None, [phrases.pass_rate(evaluation), phrases.reliability(evaluation)])))]
    if lost := sum(case.infra_failures for case in cases):
        rows.append(("", f"{counted(lost, 'infrastructure failure')}, kept and not counted"))
    criteria = sorted(evaluation.criteria.items(), key=lambda item: (-item[1].fails, -item[1].pending))
    tallies = [f"{name} {phrases.tally(counts)}" for name, counts in criteria]
    shown = tallies if everything else phrases.first_few(tallies, _MAX_CRITERIA)
    rows += [("" if index else "Criteria", text) for index, text in enumerate(shown)]
    rows.append(("Agent", phrases.spending(evaluation.spend)))
    if revision and revision.judge_spend.calls:
        rows.append(("Judge", phrases.judge_spending(revision.judge_spend)))
    if not brief and (saved := phrases.until_sure(evaluation)):
        rows.append(("Until sure", saved))
    is_stored = not evaluation.run.is_scratch
    rows.append(("Run", f"{evaluation.short} (in full, {evaluation.name})" if is_stored else "not stored"))
    return table((dim(name), text) for name, text in rows)


def _next_steps(evaluation: Evaluation, brief: bool) -> Iterator[str]:
    cases = evaluation.cases.values()
    short = evaluation.short
    failed = [case.id for case in explanation.needing_attention(evaluation) if case.verdict == "fail"]
    if failed and not brief:
        yield verdicts.how_to_look(evaluation, failed[0])
    if (evaluation.run.quick or evaluation.unrun_cases) and not (evaluation.exit_code or brief):
        yield "This was not the whole suite. Next: run that, with --gate, to see if anything else got worse."
    if evaluation.run.is_scratch:
        return
    if any(case.unknown and case.missing for case in cases):
        command = f"`giteval resume {short} --replace-unknown`"
        yield f"Attempts of unknown outcome may have been billed, so only {command} makes them again."
    if evaluation.is_short:
        yield f"It stopped early, so some cases have no verdict of their own. `giteval resume {short}` makes the rest."
    elif not evaluation.sealed:
        more = "" if evaluation.agent.traits.is_recorded else f"`giteval resume {short}` continues it; "
        yield f"The run is unfinished. {more}`giteval seal {short}` closes it as it is."
    if evaluation.revision and any(tally.pending for tally in evaluation.criteria.values()):
        yield f"`giteval judge {short}` tries the pending judgments again; `giteval review {short}` lets you decide."


def headline(evaluation: Evaluation) -> str:
    return line(bold(f"{evaluation.run.scope}: {explanation.headline(evaluation)}"))


def result(
    evaluation: Evaluation, notices: Iterable[str] = (), *, everything: bool = False, brief: bool = False
) -> str:
    """`brief` leaves the failing cases to a comparison that comes with it."""
    rates = people_rates(evaluation)
    return paragraphs(
        [headline(evaluation), *(line(step, indent=2) for step in _next_steps(evaluation, brief))],
        [] if brief else replay_lines(evaluation, everything),
        [] if brief else attention(evaluation, everything),
        [] if brief else tags_of_run(evaluation, everything),
        _figures(evaluation, brief, everything),
        corrected(rates),
        [] if brief else scorecard(evaluation),
        notes([*phrases.caveats(evaluation), *(rates.notes if rates else ()), *notices]),
    )


def history(runs: list[Evaluation], current: set[str], pruned: set[str]) -> str:
    if not runs:
        return "There are no runs yet. `giteval run SUITE` makes one."

    def row(run: Evaluation) -> tuple[str, ...]:
        marks = [*(["baseline"] if run.run.id in current else []), *filter(None, [phrases.unfinished(run)])]
        marks += [f"quick run, with {run.run.quick}"] if run.run.quick else []
        marks += filter(None, [run.run.overrides.label, f"matrix {run.run.matrix.id}" if run.run.matrix else ""])
        marks += ["pruned"] if run.run.id in pruned else []
        marks += [f"{replay.whole:,} replayed, {replay.live:,} live"] if (replay := run.spend.replay) else []
        return (
            *(run.short, when(run.run.started_at), run.run.scope, explanation.headline(run)),
            phrases.rate(run.cases.values()),
            phrases.code_commit(run.run.code),
            ", ".join(marks),
        )

    return "\n".join(table(map(row, runs), ("run", "started (UTC)", "suite", "cases", "attempts passed", "code", "")))


def baselines(records: list[tuple[Baseline, bool]], notices: list[str]) -> str:
    if not records:
        return paragraphs(["There are no baselines yet. `giteval baseline set RUN` accepts a run."], notes(notices))
    rows = [
        ("current" if current else "past", b.scope, f"{b.run}@{b.revision[:8]}", explanation.acceptance(b))
        for b, current in records
    ]
    return paragraphs(table(rows), notes(notices))
