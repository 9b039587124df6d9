"""The command that is a whole CI job."""

from pathlib import Path
from typing import Any

import click

from giteval.cli import options
from giteval.cli.options import command
from giteval.cli.output import Output


@command("giteval ci suite.yaml --markdown comment.md")
@click.argument("suites", nargs=-1, required=True, metavar="SUITE...", type=click.Path(path_type=Path))
@click.option("--base", metavar="REF", help="What the change is also held to; else the target or default branch.")
@click.option("--rerun", is_flag=True, help="Call the agent, even if a stored run could stand in. Replay nothing.")
@click.option(
    "--replay/--no-replay", default=None, help="Answer requests from the base's newest green run, or else the baseline."
)
@click.option("--no-push", is_flag=True, help="Keep the records in this clone, as in a merge queue.")
@options.until_sure
@options.ci_files
def ci(output: Output, suites: tuple[Path, ...], no_push: bool, **choices: Any) -> None:
    """Sync, verify, run, gate, push and report: the whole CI job."""
    from giteval.reports.exports.job import calls_made, job_json, reasons
    from giteval.reports.terminal import comparisons, results
    from giteval.reports.terminal.layout import line, notes, paragraphs
    from giteval.workflows.ci import ci

    job = ci(suites, output.store, push=not no_push, **choices)

    def text() -> str:
        blocks = []
        for suite in job.suites:
            if gate := suite.gate:
                notices = [*suite.notices, calls_made(suite)]
                blocks += [
                    [comparisons.gate(gate, with_result=True)],
                    [results.result(gate.after, notices, brief=bool(gate.comparison))],
                ]
            else:
                blocks.append([line(f"{suite.scope}: nothing was evaluated."), *map(line, reasons(suite))])
        ending = [job.unsynced, "The records are pushed." if job.pushed else None]
        return paragraphs(*blocks, notes(job.notices), map(line, filter(None, ending)))

    output.finish(lambda: job_json(job), text, job.exit_code)
