"""Commands that judge stored answers, or the judge."""

import sys
from pathlib import Path
from typing import Any

import click

from giteval.cli import options
from giteval.cli.options import FILE, command
from giteval.cli.output import Output


@command("giteval judge latest --suite suite.yaml")
@click.argument("run")
@click.option("--suite", type=FILE, help="Judge by this file's criteria, gold and judge, not the run's own.")
@click.option("--fresh", is_flag=True, help="Ask the judge again for everything.")
@options.cases
@options.metric_choice
@options.scope
def judge(output: Output, run: str, **choices: Any) -> None:
    """Judge stored answers again, without calling the agent."""
    from giteval.cli import presenting
    from giteval.workflows.judge import judge

    made = judge(run, output.store, **choices)
    presenting.outcome(output, made, made.gate)


@command('giteval review latest --case returns --attempt 1 --criterion tone --verdict pass --reason "Fine"')
@click.argument("run")
@click.option("--case", metavar="ID", help="The case; alone, it narrows the queue.")
@click.option("--attempt", type=click.IntRange(1), metavar="I", help="The attempt, counted from 1.")
@click.option("--criterion", metavar="ID", help="The criterion or metric; alone, it narrows the queue.")
@click.option(
    "--verdict",
    type=click.Choice(["pass", "fail", "pending", "undo"]),
    help="Your verdict on a criterion, or `undo` to take it back.",
)
@click.option("--score", type=float, help="Your score for a metric, on its scale.")
@click.option("--reason", metavar="TEXT", help="Why. It is kept with your name.")
@click.option("--same-answer", is_flag=True, help="Apply it to the case's other attempts with this answer.")
@click.option("--all", "selection", flag_value="all", help="Take every judgment, not only the queue.")
@click.option("--propose", "selection", flag_value="proposals", help="Take the next 10 to label for calibration.")
@click.option("--spot-check", "selection", flag_value="spot_checks", help="Take a sample of the judge's work.")
@click.option("--sample", type=click.IntRange(1), metavar="N", help="Label N random attempts, blind to the judge.")
@click.option("--export", type=FILE, help="Write the judgments to a CSV file for labelling.")
@click.option("--import", "labels", type=FILE, help="Read labels back, as one revision.")
@click.option("--encoding", metavar="NAME", help="Of the imported file, if not UTF-8.")
@click.option("--join", is_flag=True, help="Join the reviews that two branches made of this run.")
@click.option("--against", metavar="RUN", help="Take the pairs of answers in which RUN was compared with this one.")
@click.option("--prefer", metavar="RUBRIC", help="With --against: the rubric, if they were compared by several.")
@click.option("--winner", metavar="RUN|tie", help="With --against: whose answer is the better.")
@options.scope
def review(
    output: Output,
    run: str,
    scope: str | None,
    selection: Any,
    sample: int | None,
    export: Path | None,
    labels: Path | None,
    encoding: str | None,
    join: bool,
    against: str | None,
    prefer: str | None,
    winner: str | None,
    **ruling: Any,
) -> None:
    """Overrule a judgment, or walk the queue of those that need a person."""
    from giteval.cli import labelling, presenting, reviewing
    from giteval.engine.review.sheets import Sheet
    from giteval.reports.exports import sheets
    from giteval.workflows import review as workflow
    from giteval.workflows import sampling
    from giteval.workflows.join import join as join_reviews

    if against or prefer or winner:
        others = [sample, export, labels, join, ruling["criterion"], ruling["verdict"], ruling["score"] is not None]
        if not against or any(others):
            raise click.UsageError("a pair of answers takes --against, with --case, --attempt, --winner and --reason.")
        choice = (ruling["case"], ruling["attempt"], winner, ruling["reason"])
        reviewing.pairs(output, run, against, choice, scope=scope, prefer=prefer, everything=selection == "all")
        return
    interactive = sys.stdin.isatty() and not output.as_json
    sheet = Sheet(labels, encoding) if labels else None
    if sample or (sheet and sheet.is_sample):
        criterion = ruling.pop("criterion")
        if join or selection not in (None, "all") or any(v is not None and v is not False for v in ruling.values()):
            raise click.UsageError("a sample is drawn at random and labelled blind. Only --criterion narrows it.")
        if labels and (export or criterion):
            raise click.UsageError("--import reads the whole sheet, and takes neither --export nor --criterion.")
        if sheet:
            given = sampling.read_labels(sheet, run, output.store, scope)
            labelling.report(output, sampling.label(run, given, output.store, scope=scope), [])
        elif sample:
            drawn = sampling.draw(run, sample, output.store, scope=scope, criterion=criterion, again=bool(selection))
            labelling.deliver(output, *drawn, export, interactive=interactive)
        return
    rulings = reviewing.from_options(**ruling)
    rulings += workflow.read_rulings(sheet, run, output.store, scope) if sheet else []
    if join:
        ask = reviewing.ruling_prompt(output) if interactive else None
        presenting.outcome(
            output, join_reviews(run, output.store, scope=scope, rulings=rulings, ask=ask), decides=False
        )
        return
    if not rulings:
        selection = selection or ("all" if export else "queue")
        evaluation, items = workflow.select(run, output.store, scope, selection, ruling["case"], ruling["criterion"])
        if export:
            sheets.write_new(export, sheets.labels(evaluation, items))
        rulings = reviewing.walk(output, items) if interactive and not export else []
        if rulings:
            presenting.outcome(output, reviewing.save(output, evaluation, rulings), decides=False)
        else:
            reviewing.report(output, evaluation, items, export, listed=not interactive)
        return
    presenting.outcome(output, workflow.review(run, rulings, output.store, scope=scope), decides=False)


@command("giteval calibrate suite.yaml --criterion tone --gold labels.csv")
@click.argument("suite", type=FILE)
@click.option("--criterion", metavar="ID", help="A criterion that an LLM judge decides.")
@click.option(
    "--prefer",
    is_flag=False,
    flag_value="",
    metavar="[RUBRIC]",
    help="Or its choices between answers, by this or `gate.prefer`.",
)
@click.option("--gold", type=FILE, help="Rows of input, answer and label. Without it, people's labels and reviews.")
@options.pairs("--column", "columns", "FIELD=NAME", "The column of the gold file that holds a field.")
@click.option("--sheet", metavar="NAME", help="Of an xlsx gold file.")
@click.option("--encoding", metavar="NAME", help="Of the gold file, if not the suite's.")
@click.option("--fallback", is_flag=True, help="Calibrate the fallback model.")
def calibrate(
    output: Output,
    suite: Path,
    criterion: str | None,
    prefer: str | None,
    gold: Path | None,
    fallback: bool,
    **reading: Any,
) -> None:
    """Measure how well the judge agrees with labelled examples."""
    from giteval.cli import presenting
    from giteval.reports.exports import as_json
    from giteval.reports.terminal import judges
    from giteval.reports.terminal.layout import line, paragraphs
    from giteval.reports.words import next_steps
    from giteval.suites.files.tables import ReadOptions
    from giteval.suites.files.text import shown
    from giteval.workflows.calibrate import calibrate

    if (criterion is None) == (prefer is None):
        raise click.UsageError("give one of --criterion and --prefer.")
    made = calibrate(
        suite, criterion, output.store, prefer=prefer, gold=gold, reading=ReadOptions(**reading), fallback=fallback
    )
    result = made.record.agreement
    output.finish(
        lambda: {
            **result.model_dump(),
            "advice": next_steps.as_json(made.record),
            "calibration": made.hash,
            "report": str(made.report),
            "proposals": list(map(as_json.item, made.proposals)),
            "spot_checks": list(map(as_json.item, made.spot_checks)),
            "commit": made.commit.id,
            "notices": made.notices,
        },
        lambda: paragraphs(
            [judges.calibration(made.record, made.proposals, made.spot_checks, made.notices)],
            [line(f"Every disagreement is in {shown(made.report)}."), *presenting.committed(made.commit)],
        ),
        0 if result.passed else 1,
    )


@command("giteval metrics")
def metrics(output: Output) -> None:
    """List the metrics, and what each needs."""
    from giteval.records.metrics import METRICS
    from giteval.reports.terminal.scorecards import catalogue

    rows = [
        {"code": m.code, "name": m.name, "rule": m.has_rule, "llm": bool(m.prompt), "needs": m.needs}
        for m in METRICS.values()
    ]
    output.finish(lambda: {"metrics": rows}, catalogue)
