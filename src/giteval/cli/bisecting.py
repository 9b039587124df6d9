"""The command that finds the commit behind a regression."""

from pathlib import Path
from typing import Any

import click

from giteval.cli import options
from giteval.cli.options import FILE, command
from giteval.cli.output import Output


@command("giteval bisect suite.yaml --good v1.2 --case returns")
@click.argument("suite", type=FILE)
@click.option("--good", metavar="COMMIT", help="Where the cases still passed. The default is the baseline's commit.")
@click.option("--bad", metavar="COMMIT", default="HEAD", help="Where they are worse. The default is HEAD.")
@click.option(
    "--case",
    "cases",
    multiple=True,
    metavar="ID",
    help="A case to test. The default is those that regressed in the latest run.",
)
@click.option("--fresh", is_flag=True, help="Use no attempt of an earlier search.")
@options.replay
def bisect(output: Output, suite: Path, **choices: Any) -> None:
    """Find the commit that made cases worse."""
    from giteval.reports.exports import as_json
    from giteval.reports.terminal.bisection import bisection_text
    from giteval.workflows.bisect import bisect

    def on_probe(commit: str, seen: object) -> None:
        click.echo(f"At {commit[:7]}, {seen} passed.", err=True)

    found = bisect(suite, output.store, on_probe=on_probe, **choices)
    output.finish(lambda: as_json.bisection(found), lambda: bisection_text(found), 0 if found.commit else 3)
