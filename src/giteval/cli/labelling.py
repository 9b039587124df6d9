"""The conversation of `giteval review --sample`. Nothing here prints a verdict of a case or an attempt."""

from contextlib import suppress
from pathlib import Path

import click

from giteval.analysis.human.people_rates import people_rates
from giteval.analysis.human.sampling import LabelRequest
from giteval.cli import presenting
from giteval.cli.output import Output
from giteval.cli.reviewing import ask_each
from giteval.engine.outcome import Outcome
from giteval.engine.review.conflicts import ClashError
from giteval.reports.exports import as_json, sheets
from giteval.reports.terminal import samples
from giteval.reports.terminal.layout import line, notes, paragraphs
from giteval.wording import counted
from giteval.workflows.sampling import GivenLabel, label


def deliver(output: Output, made: Outcome, asks: list[LabelRequest], export: Path | None, *, interactive: bool) -> None:
    if export and not asks:
        made.notices.append(f"Nothing waits for a label, so {export} was not written. --all takes the whole sample.")
    if export and asks:
        sheets.write_new(export, sheets.sample(made.evaluation, asks))
        report(output, made, asks, export)
    elif not interactive:
        report(output, made, asks)
    elif given := _walk(output, asks):
        # By name, since `latest` may be another run by now.
        labelled = _save(output, made.evaluation.name, given)
        labelled.notices[:0] = made.notices
        report(output, labelled, [])
    else:
        report(output, made, [])


def _save(output: Output, run: str, given: list[GivenLabel]) -> Outcome:
    """Saves the labels that do not clash, and adds a notice for each that does."""
    try:
        return label(run, given, output.store)
    except ClashError as clash:
        if not (rest := [one for one in given if one.place not in clash.places]):
            raise
        made = _save(output, run, rest)
        made.notices += [f"One of yours was not saved, and --all asks again. {p.message}" for p in clash.problems]
        return made


def _walk(output: Output, asks: list[LabelRequest]) -> list[GivenLabel]:
    """Quitting, and Ctrl-C too, keeps what was labelled so far."""
    given = []
    with suppress(click.Abort):
        for ask, verdict in ask_each(output, asks, samples.ask_in_full):
            given.append(GivenLabel(*ask.place, verdict, mark=ask.mark, seen=ask.labels))
    return given


def report(output: Output, made: Outcome, asks: list[LabelRequest], export: Path | None = None) -> None:
    """`asks` are the requests that still wait for a label."""
    evaluation = made.evaluation
    rates = people_rates(evaluation)
    assert rates is not None

    def text() -> str:
        count = counted(len(asks), "answer")
        body: list[str]
        if export:
            then = f"`giteval review {evaluation.short} --import {export}`"
            body = [line(f"Wrote {count} to {export}. Fill in `label` from the top down, then run {then}.")]
        elif asks:
            body = [line(f"{count} to label. Run this in a terminal, add --export FILE, or use `giteval serve`.")]
        else:
            body = samples.corrected(rates)
        return paragraphs(
            body, notes([*made.notices, *([] if asks else rates.notes)]), presenting.committed(made.commit)
        )

    output.finish(
        lambda: {
            "run": evaluation.run.id,
            "revision": evaluation.revision_hash,
            "sample": list(map(as_json.ask, asks)),
            "corrected": as_json.corrected(rates),
            "commit": made.commit.id,
            "notices": made.notices,
        },
        text,
    )
