"""The conversation of `giteval review`."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.human.disagreements import Disagreement
from giteval.analysis.human.review_queue import ReviewItem
from giteval.cli.output import Output
from giteval.engine.outcome import Outcome
from giteval.engine.review.conflicts import ClashError
from giteval.engine.review.rulings import UNDO, Ruling
from giteval.errors import GitevalError, Problem
from giteval.records.labels import LabelVerdict
from giteval.reports.exports import as_json, choices_json
from giteval.reports.terminal import choosing, judges
from giteval.reports.terminal.layout import line, notes, paragraphs
from giteval.wording import counted, quoted
from giteval.workflows.review import review, review_pairs

_VERDICTS: dict[str, LabelVerdict] = {"p": "pass", "f": "fail"}
_MAX_LISTED = 30
T = TypeVar("T")


def from_options(
    case: str | None,
    attempt: int | None,
    criterion: str | None,
    verdict: str | None,
    score: float | None,
    reason: str | None,
    same_answer: bool,
) -> list[Ruling]:
    decision = verdict or score
    reason = reason or "" if verdict == UNDO else reason
    if decision is None and attempt is None and reason is None:
        return []
    if case is None or attempt is None or criterion is None or decision is None or reason is None:
        raise click.UsageError("a review needs --case, --attempt, --criterion, --verdict (or --score) and --reason.")
    return [Ruling(case, attempt, criterion, decision, reason, same_answer)]


def _reason() -> str:
    while not (reason := str(click.prompt("Reason", err=True)).strip()):
        pass
    return reason


def ask_each(output: Output, entries: list[T], show: Callable[[T, int, int], str]) -> Iterator[tuple[T, LabelVerdict]]:
    """Shows each entry in turn, and yields those that get a verdict, until the person quits."""
    keys = click.Choice(["p", "f", "s", "q"], case_sensitive=False)
    for position, entry in enumerate(entries, 1):
        output.say("\n" + show(entry, position, len(entries)) + "\n")
        key = click.prompt("[p]ass, [f]ail, [s]kip, or [q]uit and save", type=keys, show_choices=False, err=True)
        if key == "q":
            return
        if key in _VERDICTS:
            yield entry, _VERDICTS[key]


def walk(output: Output, items: list[ReviewItem]) -> list[Ruling]:
    """Quitting, and Ctrl-C too, keeps what was decided so far."""
    rulings = []
    with suppress(click.Abort):
        for item, verdict in ask_each(output, items, judges.item_in_full):
            reason = _reason()
            rulings += [Ruling(item.case.id, slot, item.criterion.id, verdict, reason) for slot in item.slots]
    return rulings


def _command(run: str, ruling: Ruling) -> str:
    options = {"case": ruling.case, "attempt": ruling.attempt, "criterion": ruling.criterion}
    options |= {"verdict": ruling.verdict, "reason": ruling.reason}
    return shlex.join(["giteval", "review", run, *(f"--{name}={value}" for name, value in options.items())])


def save(output: Output, seen: Evaluation, rulings: list[Ruling]) -> Outcome:
    """Saves the rulings that do not clash. For each that is not saved, it gives a command that would save it."""

    def handed_back(unsaved: list[Ruling]) -> list[Problem]:
        return [Problem("not saved", f"`{_command(seen.short, ruling)}` saves it.") for ruling in unsaved]

    problems: list[Problem] = []
    while rulings:
        try:
            made = review(seen.name, rulings, output.store)
        except ClashError as clash:
            problems += [*clash.problems, *handed_back([r for r in rulings if r.place in clash.places])]
            rulings = [ruling for ruling in rulings if ruling.place not in clash.places]
        except GitevalError as error:
            raise GitevalError(error.code, [*problems, *error.problems, *handed_back(rulings)]) from None
        else:
            made.notices += map(str, problems)
            return made
    raise GitevalError("refused", problems)


def ruling_prompt(output: Output) -> Callable[[Disagreement], Ruling]:
    def ask(disagreement: Disagreement) -> Ruling:
        attempt = disagreement.attempt
        output.say(
            paragraphs([line("They disagree on", disagreement), line("Answer:", quoted(attempt.answer or "", 2000))])
        )
        verdict: str | float
        if disagreement.judgments[0].criterion:
            verdict = _VERDICTS[
                click.prompt("[p]ass or [f]ail", type=click.Choice(["p", "f"]), show_choices=False, err=True)
            ]
        else:
            verdict = click.prompt("Score", type=click.FloatRange(0, 1), err=True)
        return Ruling(attempt.case, attempt.slot, disagreement.subject, verdict, _reason())

    return ask


def report(
    output: Output, evaluation: Evaluation, items: list[ReviewItem], export: Path | None, *, listed: bool
) -> None:
    def text() -> str:
        count = counted(len(items), "judgment")
        if export:
            then = f"`giteval review {evaluation.short} --import {export}`"
            return line(f"Wrote {count} to {export}. Fill in `label`, then run {then}.")
        if not items:
            return "Nothing waits for review. --all takes every judgment."
        if not listed:
            return "Nothing was reviewed."
        advice = "Run this in a terminal to walk them, or label them with --export FILE and --import FILE."
        return paragraphs(judges.items(f"{count} to review", items[:_MAX_LISTED]), [advice])

    output.finish(lambda: as_json.result(evaluation) | {"queue": list(map(as_json.item, items))}, text)


def pairs(
    output: Output, run: str, against: str, choice: tuple[Any, Any, Any, Any], *, everything: bool, **naming: str | None
) -> None:
    """Lists two runs' pairs of answers, or stores `choice`: a case, an attempt, the winner and a reason."""
    case = choice[0]
    if None in choice and any(part is not None for part in choice[1:]):
        raise click.UsageError("choosing between two answers needs --case, --attempt, --winner and --reason.")
    table, notices = review_pairs(run, against, output.store, ruling=None if None in choice else choice, **naming)
    command = f"giteval review {table.after.short} --against {table.before.short} --case ID --attempt I --winner RUN"
    rows = [row for row in choices_json.pairs(table) if case in (None, row["case"])]
    output.finish(
        lambda: {"preference": as_json.preference(table), "pairs": rows, "notices": notices},
        lambda: paragraphs(
            [choosing.preference(table, None if everything else _MAX_LISTED, case)],
            notes([*notices, *[f'`{command} --reason "..."` overrules a pair.'] * (None in choice)]),
        ),
    )
