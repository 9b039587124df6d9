"""Commands that ask where a failure came from."""

from typing import TYPE_CHECKING, Any

import click

from giteval.cli import options
from giteval.cli.options import command
from giteval.cli.output import Output

if TYPE_CHECKING:
    from giteval.workflows.diagnose import Diagnosed

# Spelled out, since importing the records would slow `--help`.
LAYER = click.Choice(
    [
        "infrastructure",
        "collection",
        "retrieval",
        "agent_loop",
        "prompt",
        "model",
        "citation",
        "judge",
        "insufficient_evidence",
    ]
)


def _present(output: Output, made: "Diagnosed", *, everything: bool = False, brief: bool = False) -> None:
    from giteval.cli.presenting import committed
    from giteval.reports.exports import as_json, brief_json
    from giteval.reports.terminal.diagnoses import diagnosis_text
    from giteval.reports.terminal.layout import paragraphs

    output.finish(
        lambda: (
            brief_json.diagnosis(made.diagnosis, made.notices)
            if brief
            else as_json.diagnosis(made.diagnosis) | {"commit": made.commit.id, "notices": made.notices}
        ),
        lambda: paragraphs(
            [diagnosis_text(made.diagnosis, made.notices, everything=everything)], committed(made.commit)
        ),
    )


@command("giteval diagnose latest")
@click.argument("run", default="latest")
@options.everything
@options.brief
@options.scope
def diagnose(output: Output, run: str, everything: bool, brief: bool, scope: str | None) -> None:
    """Suggest the cause, such as retrieval or the prompt, of each failure."""
    from giteval.workflows.diagnose import diagnose

    _present(output, diagnose(run, output.store, scope=scope), everything=everything, brief=brief)


@command('giteval conclude latest --case returns --layer retrieval --reason "The index is stale"')
@click.argument("run")
@click.option("--case", metavar="ID", help="The attempts of this case.")
@click.option("--attempt", type=click.IntRange(1), metavar="I", help="With --case: one attempt, counted from 1.")
@click.option("--suggested", type=LAYER, metavar="LAYER", help="The attempts for which this layer is suggested.")
@click.option(
    "--layer", type=LAYER, metavar="LAYER", help="The layer at fault. Without it, you confirm the suggestion."
)
@click.option("--reason", metavar="TEXT", help="Why. It is kept with your name.")
@options.scope
def conclude(output: Output, run: str, **choices: Any) -> None:
    """Confirm or correct a diagnosis, for one attempt or a group."""
    from giteval.workflows.diagnose import conclude

    if not choices["case"] and (choices["attempt"] or not choices["suggested"]):
        raise click.UsageError("say which attempts, with --case (and --attempt) or --suggested.")
    _present(output, conclude(run, output.store, **choices))


@command("giteval replay latest --case returns --attempt 3 --pdb")
@click.argument("run")
@click.option("--case", required=True, metavar="ID", help="The case.")
@click.option("--attempt", type=click.IntRange(min=1), help="Its number. The default is the first that did not pass.")
@click.option("--live", is_flag=True, help="Send the requests that have no recording, and ask the judge.")
@click.option("--pdb", "debugs", is_flag=True, help="Stop in the debugger at the agent's exception.")
@click.option("--suite", type=options.FILE, help="Where the suite file is, if it has moved.")
@options.scope
def replay(output: Output, run: str, debugs: bool, **choices: Any) -> None:
    """Run one attempt again from its recording, and store nothing."""
    from giteval.reports.exports import as_json
    from giteval.reports.terminal.replays import rerun_text
    from giteval.workflows.replay import replay

    def on_error(error: BaseException) -> None:
        if debugs:
            import pdb
            import traceback

            traceback.print_exception(error)
            pdb.post_mortem(error.__traceback__)

    rerun = replay(run, output.store, stays_offline=output.owns_process, on_error=on_error, **choices)
    output.finish(lambda: as_json.rerun(rerun), lambda: rerun_text(rerun), rerun.exit_code)
