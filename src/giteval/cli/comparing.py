"""Commands that hold one result against another."""

from pathlib import Path
from typing import Any

import click

from giteval.cli import options
from giteval.cli.options import FILE, command
from giteval.cli.output import Output


@command('giteval baseline set latest --reason "First version that ships"', name="set")
@click.argument("run")
@click.option("--reason", metavar="TEXT", help="Why you accept it. It is kept with your name.")
@click.option("--push", is_flag=True, help="Also sync the store, commit the baseline's file and push the branch.")
@options.allow_uncalibrated
@options.scope
def set_baseline(output: Output, run: str, push: bool, **choices: Any) -> None:
    """Accept a run as its suite's baseline."""
    from giteval.analysis.explanation import acceptance, headline
    from giteval.cli import presenting
    from giteval.reports.exports import as_json
    from giteval.workflows.baseline import set_and_push, set_baseline

    made, problem = (
        set_and_push(run, output.store, **choices) if push else (set_baseline(run, output.store, **choices), None)
    )
    again = f"Mend that, or pull if the remote is ahead. Then `giteval baseline set {made.evaluation.short} --push`."
    pushed = ["It is not shared yet.", problem, again] if problem else ["Pushed it, with the branch."]
    lines = [
        f"The baseline of {made.record.scope} is now {made.evaluation.name}: {headline(made.evaluation)}.",
        acceptance(made.record),
        *([f"Tagged {made.tag}."] if made.tag else []),
        *(pushed if push else []),
    ]
    data = as_json.baseline(made.record) | {"baseline": made.hash, "tag": made.tag, "commit": made.commit.id}
    data |= {"file": str(made.file) if made.file else None, "pushed": push and not problem, "problem": problem}
    presenting.message(output, data, lines, made.notices, 3 if problem else 0)


@command("giteval baseline list", name="list")
@options.scope
def list_baselines(output: Output, scope: str | None) -> None:
    """List present and past baselines."""
    from giteval.reports.exports import as_json
    from giteval.reports.terminal import results
    from giteval.workflows.baseline import list_baselines

    records, notices = list_baselines(output.store, scope)
    output.finish(
        lambda: {"baselines": [as_json.baseline(b) | {"current": now} for b, now in records], "notices": notices},
        lambda: results.baselines(records, notices),
    )


@click.group(commands=[set_baseline, list_baselines], epilog="\b\nExample:\n  giteval baseline set latest")
def baseline() -> None:
    """Accept a run as the baseline, or list the baselines."""


@command("giteval compare baseline latest")
@click.argument("before")
@click.argument("after")
@click.option(
    "--rejudge", is_flag=True, help="Judge the older answers with the newer judge, to tell what caused a change."
)
@options.prefer
@click.option("--html", type=FILE, help="Write the comparison, with the changed cases, as one HTML file.")
@options.gate_rules
@options.ci_files
@options.everything
@options.brief
@options.scope
def compare(
    output: Output,
    before: str,
    after: str,
    rejudge: bool,
    prefer: str | None,
    html: Path | None,
    markdown: Path | None,
    junit: Path | None,
    everything: bool,
    brief: bool,
    scope: str | None,
    **flags: Any,
) -> None:
    """Show which cases got better or worse from BEFORE to AFTER, and why."""
    from giteval.reports.exports import as_json, brief_json
    from giteval.reports.exports.ci_files import write_ci_files
    from giteval.reports.terminal import comparisons
    from giteval.reports.terminal.layout import line, notes, paragraphs
    from giteval.workflows.compare import compare

    notices: list[str] = []
    rules = options.gate_flags(flags)
    result = compare(
        before, after, output.store, scope=scope, flags=rules, rejudge=rejudge, prefer=prefer, notices=notices
    )
    write_ci_files(result.after, result, markdown=markdown, junit=junit)
    if html:
        from giteval.workflows.report import export_comparison

        export_comparison(result, output.store, html)
    output.finish(
        lambda: (
            brief_json.gate(result, notices)
            if brief
            else as_json.gate(result) | {"notices": notices} | ({"html": str(html)} if html else {})
        ),
        lambda: paragraphs(
            [comparisons.gate(result, everything=everything)], notes(notices), [line(f"Wrote {html}.")] if html else []
        ),
    )


@command("giteval gate --markdown comment.md --junit results.xml")
@click.argument("run", required=False)
@options.gate_rules
@options.ci_files
@options.everything
@options.brief
@options.scope
def gate(
    output: Output,
    run: str | None,
    markdown: Path | None,
    junit: Path | None,
    everything: bool,
    brief: bool,
    scope: str | None,
    **flags: Any,
) -> None:
    """Decide whether a run regressed from the baseline.

    Unless RUN is an id, the run must match the working tree. Without RUN it takes the latest.
    """
    from giteval.reports.exports import as_json, brief_json
    from giteval.reports.exports.ci_files import write_ci_files
    from giteval.reports.terminal import comparisons
    from giteval.workflows.gate import gate

    result = gate(run, output.store, scope=scope, flags=options.gate_flags(flags))
    write_ci_files(result.after, result, markdown=markdown, junit=junit)
    output.finish(
        lambda: brief_json.gate(result, []) if brief else as_json.gate(result),
        lambda: comparisons.gate(result, everything=everything),
        result.exit_code,
    )
