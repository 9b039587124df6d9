"""What a run replayed, and one attempt that was run again."""

from collections.abc import Iterator

from giteval.analysis.divergences import DivergenceGroup, Rerun, divergences
from giteval.analysis.evaluation import Evaluation
from giteval.reports.terminal.attempts import step_lines
from giteval.reports.terminal.layout import badge, bold, capped, dim, line, notes, paragraphs
from giteval.reports.words import phrases, replays
from giteval.wording import preview

_GROUPS_SHOWN = 4


def replay_lines(evaluation: Evaluation, everything: bool) -> Iterator[str]:
    def group_lines(group: DivergenceGroup) -> Iterator[str]:
        yield line(replays.headline(group, evaluation), indent=2)
        if group.example.diff:
            yield line(dim(replays.example(group)), indent=4)
            yield from (line(text, indent=4) for text in group.example.diff)

    if said := replays.summary(evaluation):
        attempts, _, figures = said.partition("; ")
        yield line(bold("Replay:"), f"{attempts}.")
        yield line(dim(f"{figures}."), indent=2)
        yield from capped(divergences(evaluation), None if everything else _GROUPS_SHOWN, group_lines, indent=2)


def rerun_text(rerun: Rerun) -> str:
    judged, attempt = rerun.judged, rerun.judged.attempt
    is_stopped = judged.state not in (rerun.state, "pass")
    title = line(badge(rerun.state), bold(attempt.case), f"attempt {attempt.slot}; it was", badge(rerun.was.state))
    steps = step_lines(rerun.trace, 200) if rerun.trace else []
    verdicts = [
        line(badge(judgment.verdict), f"{criterion.id}:", preview(judgment.reason, 400), indent=2)
        for criterion, judgment in judged.judgments
        if judgment
    ]
    ending = (
        [] if is_stopped else [line("Answer:" if attempt.answer is not None else "Error:", phrases.said(judged, 2000))]
    )
    where = (attempt.error.traceback or "").splitlines() if attempt.error and not is_stopped else []
    found = attempt.divergence
    parted = ["Every request was the same as in the recording."] * (attempt.is_replayed_whole and not rerun.refused)
    if found and found.request:
        parted = [f"Request {found.request} is the first that differs: {replays.cause(found)}."]
    elif found:
        parted = [f"{(said := replays.cause(found))[0].upper()}{said[1:]}."]
    return paragraphs(
        [title],
        ["Steps:", *steps] if steps else [],
        [*ending, *(line(dim(frame), indent=2) for frame in where), *verdicts],
        [*map(line, parted), *(line(text, indent=2) for text in (found.diff if found else ()))],
        notes(rerun.notices),
    )
