"""The two commands that take something out of the store."""

import sys
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from giteval.cli import options
from giteval.cli.options import command
from giteval.cli.output import Output
from giteval.wording import read_age

if TYPE_CHECKING:
    from giteval.store.erasure.searching import Found


def _age(context: click.Context, parameter: click.Parameter, value: str | None) -> timedelta | None:
    try:
        return None if value is None else read_age(value)
    except ValueError as error:
        raise click.BadParameter(f"it {error}.") from None


@command("giteval prune --older-than 30d")
@click.option(
    "--older-than", metavar="AGE", callback=_age, help="Such as 30d. The default is giteval.toml's keep_days."
)
@click.option("--dry-run", is_flag=True, help="Only say which runs would go.")
def prune(output: Output, older_than: timedelta | None, dry_run: bool) -> None:
    """Drop the attempts and traces of old runs. Their counts stay."""
    from giteval.cli import presenting
    from giteval.reports.terminal.keeping import pruning
    from giteval.workflows.prune import prune

    result = prune(output.store, older_than, dry_run=dry_run)
    runs, kept = result.chosen.runs, result.chosen.kept
    data = {"pruned": runs, "kept": kept, "dry_run": dry_run, "problem": result.problem, "ok": not result.problem}
    lines = [*pruning(runs, kept, dry_run=dry_run), *filter(None, [result.problem])]
    presenting.message(output, data, lines, result.notices, 3 if result.problem else 0)


@command('giteval erase --matching "Jane Doe" --reason "Request 1234"')
@click.option("--matching", metavar="TEXT", help="Erase this text, in any letter case.")
@click.option("--run", metavar="RUN", help="Erase what was said in this run.")
@click.option("--case", metavar="ID", help="Erase this case's texts, and what was said at it.")
@click.option("--reason", required=True, metavar="WHY", help="For the tombstone. It must not hold the text.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@options.scope
def erase(
    output: Output, matching: str | None, run: str | None, case: str | None, reason: str, yes: bool, scope: str | None
) -> None:
    """Take a text, a run or a case out of the store and its history."""
    from giteval.cli import presenting
    from giteval.reports.terminal import keeping
    from giteval.workflows.erase import EraseRequest, erase

    if run is None and case is None and (matching is None or scope):
        raise click.UsageError("Say what to erase, with --matching, --run or --case. --scope goes with the last two.")

    def confirm(found: "Found") -> bool:
        output.say(keeping.to_be_erased(list(found.records), [page.place for page in found.pages], len(found.messages)))
        if output.as_json and not sys.stdin.isatty():
            return yes
        try:
            return yes or click.confirm("Erase these for good?", err=True)
        except click.Abort:
            return False

    result = erase(output.store, EraseRequest(reason, matching, run, case, scope), confirm)
    found, is_done = result.found, not (result.is_declined or result.unfinished)
    data = {
        "ok": is_done,
        "erased": bool(result.tombstones),
        "tombstones": result.tombstones,
        "records": sorted(found.records),
        "pages": sorted({page.place for page in found.pages}),
        "messages": len(found.messages),
        "unfinished": result.unfinished,
        "beyond_reach": result.beyond_reach,
    }
    lines = ["Nothing was erased. --yes erases without asking."]
    if not result.is_declined:
        lines = keeping.erasure(result.tombstones, result.unfinished, result.beyond_reach)
    presenting.message(output, data, lines, result.notices, 0 if is_done else 3)
