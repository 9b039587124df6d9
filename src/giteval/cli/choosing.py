"""Commands that choose among variants of the agent."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from giteval.cli import options
from giteval.cli.options import FILE, command
from giteval.cli.output import Output
from giteval.model_names import LARGE_MODEL, SMALL_MODEL

if TYPE_CHECKING:
    from giteval.workflows.matrix import MatrixBill


def _bill_text(bill: "MatrixBill") -> str:
    from giteval.cli.estimates import bill_lines
    from giteval.reports.terminal.layout import line, notes

    return "\n".join([*map(line, bill_lines(bill)), *notes(bill.notices)])


@command(f"giteval matrix suite.yaml --param prompt=terse,kind --model main={SMALL_MODEL},{LARGE_MODEL}")
@click.argument("suite", type=FILE)
@options.listed_pairs("--param", "params", "NAME=A,B", "Values to try. One that holds a comma goes in double quotes.")
@options.listed_pairs("--model", "models", "ROLE=A,B", "Models to try in one role.")
@click.option("--variant", "variants", multiple=True, metavar="A,B", help="These of the suite's `variants`.")
@options.cases
@options.metric_choice
@options.prefer
@click.option("--until-sure", is_flag=True, help="Stop calling a variant that has surely lost.")
@click.option("--html", type=FILE, help="Write the result, with every case's answers, as one HTML file.")
@click.option("--dry-run", is_flag=True, help="Show the bill, and call nothing.")
@click.option("--anew", is_flag=True, help="Start again, although this same matrix is unfinished.")
@options.replace_unknown
def matrix(
    output: Output, suite: Path, html: Path | None, dry_run: bool, replace_unknown: bool, **choices: Any
) -> None:
    """Run several variants of the agent, and name the best.

    It tries every combination of the values given, or with none given, the suite's `variants`.
    """
    from dataclasses import asdict

    from giteval.cli import presenting
    from giteval.workflows.matrix import plan_matrix

    planned = plan_matrix(suite, output.store, **choices)
    bill = planned.bill
    if dry_run:
        output.finish(lambda: {"bill": asdict(bill)}, lambda: _bill_text(bill))
        return
    output.say(_bill_text(bill) + "\n")
    presenting.matrix(output, planned.run(replace_unknown=replace_unknown), html, {"bill": asdict(bill)})


@command(f"giteval swap suite.yaml --role reason {SMALL_MODEL} {LARGE_MODEL}")
@click.argument("suite", type=FILE)
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option("--role", required=True, help="The key of `agent.models` to change.")
@options.cases
def swap(output: Output, suite: Path, models: tuple[str, ...], role: str, **picked: Any) -> None:
    """Try several models in one role, and find the bottleneck.

    Name the weakest model first and the strongest last.
    """
    from giteval.cli import presenting
    from giteval.workflows.matrix import plan_matrix

    if len(set(models)) < max(2, len(models)):
        raise click.UsageError("name two different models or more, the weakest first.")
    planned = plan_matrix(suite, output.store, models={role: models}, role=role, anew=True, **picked)
    output.say(_bill_text(planned.bill) + "\n")
    presenting.matrix(output, planned.run())
