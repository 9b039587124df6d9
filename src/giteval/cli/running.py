"""Commands that call the agent, or get ready to."""

import gc
from pathlib import Path
from typing import Any

import click

from giteval.cli import options
from giteval.cli.options import FILE, command
from giteval.cli.output import Output


@command("giteval check suite.yaml")
@click.argument("suite", type=FILE)
@options.cases
@options.variant()
@options.metric_choice
def check(output: Output, suite: Path, **choices: Any) -> None:
    """Find every problem in a suite, and estimate its attempts, dollars and time."""
    from dataclasses import asdict

    from giteval.cli import presenting
    from giteval.cli.estimates import estimate_lines
    from giteval.wording import counted
    from giteval.workflows.check import check

    checked = check(suite, output.store, **choices)
    judging = f", and up to {counted(checked.judge_calls, 'model call')} by the judge" if checked.judge_calls else ""
    text = f"{checked.suite} is ready: {counted(checked.cases, 'case')}, {counted(checked.calls, 'attempt')}{judging}."
    presenting.message(
        output, asdict(checked), [text, *estimate_lines(checked.estimate)], [*checked.notices, *checked.estimate.notes]
    )


@command("giteval run suite.yaml --gate")
@click.argument("suite", type=FILE)
@options.cases
@options.variant()
@options.metric_choice
@click.option("--failed", is_flag=True, help="Only the cases that did not pass last time. It cannot pass the gate.")
@click.option(
    "--attempts", type=click.IntRange(1, 1000), metavar="N", help="So many at each case. It cannot pass the gate."
)
@click.option("--scratch", is_flag=True, help="Store nothing. It cannot pass the gate.")
@click.option("--reuse", metavar="RUN", help="Keep this run's attempts where nothing has changed.")
@options.replay
@click.option("--fresh", is_flag=True, help="Judge every answer, even one that the baseline has decided.")
@options.ray
@click.option("--gate", "gated", is_flag=True, help="Compare with the baseline, and exit as the gate does.")
@options.until_sure
@options.gate_rules
@options.ci_files
def run(output: Output, suite: Path, gated: bool, markdown: Path | None, junit: Path | None, **choices: Any) -> None:
    """Run a suite, judge the answers and commit the records."""
    from giteval.cli import presenting
    from giteval.reports.exports.ci_files import write_ci_files
    from giteval.workflows.run import run

    if output.owns_process:
        # What is imported so far lives to the end, so the collector can leave it alone, at exit too.
        gc.freeze()
    flags = options.gate_flags(choices)
    gated = gated or bool(choices["until_sure"] or flags.margin)
    if flags.model_dump(exclude_defaults=True) and not gated:
        raise click.UsageError("the gate's options need --gate.")
    made = run(suite, output.store, gate=flags if gated else None, **choices)
    write_ci_files(made.evaluation, made.gate, markdown=markdown, junit=junit)
    presenting.outcome(output, made, made.gate)


@command("giteval resume latest")
@click.argument("run")
@options.replace_unknown
@click.option("--suite", type=FILE, help="Where the suite file is, if it has moved.")
@options.variant(is_resuming=True)
@options.ray
@options.scope
def resume(output: Output, run: str, **choices: Any) -> None:
    """Continue a run or a matrix, sending only the attempts that it lacks."""
    from giteval.cli import presenting
    from giteval.engine.outcome import Outcome
    from giteval.reports.exports import as_json
    from giteval.workflows.resume import resume

    made = resume(run, output.store, **choices)
    if isinstance(made, Outcome):
        presenting.outcome(
            output, made, made.gate if made.evaluation.run.looks or not made.evaluation.exit_code else None
        )
        return
    named = (one for one in made.reading.runs if run in (one.run.id, one.short))
    presenting.matrix(output, made, more=as_json.result(next(named, made.reading.runs[-1])))


@command("giteval seal latest")
@click.argument("run")
@options.scope
def seal(output: Output, run: str, scope: str | None) -> None:
    """Close an unfinished run as it is."""
    from giteval.cli import presenting
    from giteval.workflows.resume import seal

    presenting.outcome(output, seal(run, output.store, scope=scope), decides=False)
