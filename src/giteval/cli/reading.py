"""Commands that show what the store holds."""

from pathlib import Path

import click

from giteval.cli import options
from giteval.cli.options import FILE, command
from giteval.cli.output import Output


@command("giteval show latest --case returns")
@click.argument("run", default="latest")
@click.option("--case", metavar="ID", help="Show every attempt at this case.")
@click.option("--attempt", type=click.IntRange(1), metavar="I", help="With --case: only this attempt, counted from 1.")
@click.option("--trace", is_flag=True, help="With --case: the steps of --attempt, or of the first that did not pass.")
@click.option("--flaky", is_flag=True, help="List the cases that both passed and failed with nothing changed.")
@options.everything
@options.scope
def show(
    output: Output,
    run: str,
    case: str | None,
    attempt: int | None,
    trace: bool,
    flaky: bool,
    everything: bool,
    scope: str | None,
) -> None:
    """Show one run, with what needs attention first, or a matrix."""
    from giteval.cli import presenting
    from giteval.reports.exports import as_json, choices_json
    from giteval.reports.terminal import attempts, choosing
    from giteval.reports.terminal.flaky import flaky_list
    from giteval.workflows.show import flaky_in, matrix_named, show

    if (attempt or trace) and case is None:
        raise click.UsageError("--attempt and --trace need --case.")
    if flaky and case is not None:
        raise click.UsageError("--flaky lists cases and --case shows one. Give one of the two.")
    if reading := matrix_named(run, output.store):
        if flaky or case is not None:
            raise click.UsageError("--flaky and --case are for one run. Name one of the matrix's.")
        output.finish(lambda: choices_json.matrix(reading, []), lambda: choosing.matrix(reading))
        return
    shown = show(run, output.store, scope=scope, case=case)
    evaluation = shown.evaluation
    if flaky:
        found = flaky_in(evaluation, output.store)
        output.finish(
            lambda: as_json.result(evaluation) | {"flaky": list(map(vars, found))},
            lambda: flaky_list(evaluation, found),
        )
    elif case is None:
        presenting.outcome(output, shown, decides=False, everything=everything)
    else:
        only = evaluation.attempt_asked_for(case, attempt) if attempt or trace else None

        def data() -> dict[str, object]:
            rows = [
                row for row in as_json.attempts(evaluation, [case]) if not only or row["attempt"] == only.attempt.slot
            ]
            steps = {"steps": as_json.steps(evaluation.records.trace(only.attempt))} if only and trace else {}
            return {**(as_json.brief(evaluation) if only else as_json.result(evaluation)), "rows": rows, **steps}

        output.finish(data, lambda: attempts.one_case(evaluation, case, only, trace=trace))


@command("giteval log -n 5")
@click.option("-n", "--limit", type=click.IntRange(0), default=20, show_default=True, help="0 lists every run.")
@click.option("--case", metavar="ID", help="Show this case's passes across runs and commits.")
@options.scope
def log(output: Output, limit: int, case: str | None, scope: str | None) -> None:
    """List the runs, newest first."""
    from giteval.reports.exports import as_json
    from giteval.reports.terminal import results
    from giteval.reports.terminal.case_history import case_history
    from giteval.workflows.show import case_log, log

    if case is not None:
        entries = case_log(case, output.store, scope=scope, limit=limit or None)
        output.finish(
            lambda: {"case": case, "runs": list(map(as_json.case_in_run, entries))}, lambda: case_history(entries)
        )
        return
    runs, baselines, pruned = log(output.store, scope=scope, limit=limit or None)
    output.finish(
        lambda: {
            "runs": [
                as_json.brief(run) | {"baseline": run.run.id in baselines, "pruned": run.run.id in pruned}
                for run in runs
            ]
        },
        lambda: results.history(runs, baselines, pruned),
    )


_last = click.option("--last", type=click.IntRange(1), metavar="N", help="Only the newest N runs, and the baselines.")


@command("giteval report --out site")
@click.argument("run", required=False)
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="Where the site goes. The default is giteval-report/."
)
@_last
@click.option("--html", type=FILE, help="Instead of the site, write RUN, or a matrix, as one HTML file.")
@click.option("--csv", type=FILE, help="Instead of the site, write RUN's attempts as CSV.")
@options.scope
def report(
    output: Output,
    run: str | None,
    out: Path | None,
    last: int | None,
    html: Path | None,
    csv: Path | None,
    scope: str | None,
) -> None:
    """Build the static site from the records, or export one run."""
    from giteval.cli import presenting
    from giteval.reports.site.model import ALL_RUNS
    from giteval.wording import counted
    from giteval.workflows import report as workflow
    from giteval.workflows.show import matrix_named

    if run and html and not csv and (reading := matrix_named(run, output.store)):
        workflow.export_matrix(reading, html)
        presenting.message(output, {"matrix": run, "files": [str(html)]}, [f"Wrote matrix {run} to {html}."], [])
    elif files := [str(file) for file in (html, csv) if file]:
        exported = workflow.export(run or "latest", output.store, scope=scope, html=html, csv=csv)
        lines = [f"Wrote run {exported.name} to {' and '.join(files)}."]
        presenting.message(output, {"run": exported.run.id, "files": files}, lines, [])
    elif run or scope:
        raise click.UsageError("RUN and --scope are for --html FILE and --csv FILE; the site holds every run.")
    else:
        built = workflow.build(output.store, out, last=last, may_fork=output.owns_process)
        runs = f"{built.runs:,} of " * bool(built.left_out) + counted(built.runs + built.left_out, "run")
        lines = [f"Built the site of {runs}, writing {counted(built.written, 'file')}."]
        lines += [ALL_RUNS] if built.left_out else []
        data = {
            "index": str(built.index.resolve()),
            "runs": built.runs,
            "left_out": built.left_out,
            "written": built.written,
        }
        presenting.message(output, data, [*lines, f"Open {built.index.resolve().as_uri()}"], [])


@command("giteval serve")
@click.argument("suite", type=FILE, required=False)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. By default, a free one.")
@_last
def serve(output: Output, suite: Path | None, port: int, last: int | None) -> None:
    """Browse the site, and review, conclude and accept in it. With SUITE, give its cases their gold."""
    from tempfile import TemporaryDirectory

    from giteval.cli.server import listen
    from giteval.errors import GitevalError
    from giteval.store.location import find_store
    from giteval.suites.editing.changes import load_for_editing

    if suite:
        load_for_editing(suite)
    try:
        store = find_store(output.store).root
    except GitevalError as error:
        # Gold can be given before there is a store.
        if suite is None or output.store or error.code != "no_store":
            raise
        store = None
    with TemporaryDirectory(prefix="giteval-") as site:
        server, url = listen(store, Path(site), port, last, suite)
        output.finish(lambda: {"url": url}, lambda: f"Open {url}\nCtrl-C stops the server.")
        server.serve_forever()
