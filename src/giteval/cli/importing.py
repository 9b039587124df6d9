"""`giteval import`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from giteval.cli.options import FILE, command, pairs
from giteval.cli.output import Output

if TYPE_CHECKING:
    from giteval.workflows.importing import ImportResult


@command("giteval import traces.json --where feedback=down --sample 40 --into suite.yaml", name="import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--out", type=FILE, metavar="SUITE", help="The suite file to write.")
@click.option("--into", type=FILE, metavar="SUITE", help="Add the new cases to this suite, or start it.")
@click.option("--from", "origin", type=click.Choice(["production"]), help="FILE is a log of real chats.")
@click.option("--where", multiple=True, metavar="FIELD=VALUE", help="Only traces with this. Also !=, ~, < and >.")
@click.option("--sample", type=click.IntRange(1, 10_000), metavar="N", help="Take this many, as varied as they come.")
@click.option("--keep-personal", is_flag=True, help="Do not replace people's details in traffic.")
@click.option("--mask-names", is_flag=True, help="Find more names and addresses, with the model of the `names` extra.")
@pairs("--column", "columns", "FIELD=HEADER", "The column that holds a field, such as input, expected or answer.")
@click.option("--encoding", metavar="NAME", help="Of FILE, if not UTF-8.")
def import_cases(
    output: Output,
    files: tuple[Path, ...],
    out: Path | None,
    into: Path | None,
    origin: str | None,
    where: tuple[str, ...],
    sample: int | None,
    keep_personal: bool,
    mask_names: bool,
    columns: dict[str, str],
    encoding: str | None,
) -> None:
    """Make a suite from traces, a log of chats, or another tool's cases."""
    suite = out or into
    if suite is None or (out and into):
        raise click.UsageError("give either --out for a new suite, or --into for one to add to.")
    if keep_personal and mask_names:
        raise click.UsageError("--keep-personal and --mask-names contradict each other.")
    from giteval.cli import presenting
    from giteval.engine.production.reading import TrafficChoice
    from giteval.workflows.importing import import_cases

    choice = TrafficChoice(origin is not None, where, sample, columns, encoding)
    result = import_cases(files, suite, choice, adds=bool(into), keep_personal=keep_personal, mask_names=mask_names)
    made = result.imported
    data = {
        "cases": len(made.cases),
        "untranslated": made.untranslated,
        "tool": made.tool,
        "answers": len(made.answers),
        "known": result.known,
        "undecided": len(result.undecided),
        "traffic": result.tally and vars(result.tally) | {"replaced": result.replaced},
    }
    presenting.message(output, data, _lines(result, suite, is_filtered=bool(where)), made.notices)


def _lines(result: "ImportResult", suite: Path, *, is_filtered: bool) -> list[str]:
    from giteval.wording import counted

    made, lines = result.imported, []
    if tally := result.tally:
        read = f"Read {counted(tally.traces, 'trace')}: {counted(tally.conversations, 'conversation')}"
        read += " after --where" * is_filtered
        if folded := tally.conversations - tally.distinct:
            read += f", or {tally.distinct:,} with {counted(folded, 'near-duplicate')} folded"
        lines.append(read + (f". The sample has {tally.taken:,}." if tally.taken < tally.distinct else "."))
    if result.files:
        lines.append(
            f"Wrote {counted(len(made.cases), 'case')} from {made.tool} to {' and '.join(map(str, result.files))}."
        )
    if result.known:
        lines.append(
            f"{suite} has, or had, {result.known:,} of them already." + " Nothing is new." * (not result.files)
        )
    lines += [f"{'Left out' if result.tally else 'Not translated'}: {text}" for text in made.untranslated]
    return [*lines, f"Next: giteval {'serve' if result.undecided or result.tally else 'check'} {suite}"]
