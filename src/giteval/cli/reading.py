"""Commands that show what the store holds."""

import click

from giteval.cli import options
from giteval.cli.options import command
from giteval.cli.output import Output


@command("giteval show latest --case returns")
@click.argument("run", default="latest")
@click.option("--case", metavar="ID", help="Show every attempt at this case.")
@options.everything
@options.scope
def show(output: Output, run: str, case: str | None, everything: bool, scope: str | None) -> None:
    """Show one run, with what needs attention first."""
    from giteval.cli import presenting
    from giteval.reports import as_json
    from giteval.reports.terminal import results
    from giteval.workflows.show import show

    shown = show(run, output.store, scope=scope, case=case)
    if case is None:
        presenting.outcome(output, shown, decides=False, everything=everything)
        return
    evaluation = shown.evaluation
    output.finish(
        lambda: as_json.result(evaluation) | {"rows": as_json.attempts(evaluation, [case])},
        lambda: results.one_case(evaluation, case),
    )


@command("giteval log -n 5")
@click.option("-n", "--limit", type=click.IntRange(0), default=20, show_default=True, help="0 lists every run.")
@options.scope
def log(output: Output, limit: int, scope: str | None) -> None:
    """List the runs, newest first."""
    from giteval.reports import as_json
    from giteval.reports.terminal import results
    from giteval.workflows.show import log

    runs, baselines = log(output.store, scope=scope, limit=limit or None)
    output.finish(
        lambda: {"runs": [as_json.brief(run) | {"baseline": run.run.id in baselines} for run in runs]},
        lambda: results.history(runs, baselines),
    )
