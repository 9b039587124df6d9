"""Tells the story of `giteval demo`, naming at each step the command that a user would type."""

from pathlib import Path

from giteval.cli.output import Output
from giteval.records.settings import GateSettings
from giteval.reports.exports import as_json
from giteval.reports.terminal import comparisons, results
from giteval.reports.terminal.diagnoses import suggestions
from giteval.reports.terminal.layout import bold, dim, line, paragraphs
from giteval.suites.files.text import shown
from giteval.workflows import demo, report
from giteval.workflows.baseline import set_baseline
from giteval.workflows.diagnose import diagnose
from giteval.workflows.run import run


def narrate(output: Output, folder: Path | None) -> None:
    def step(title: str, typed: str) -> None:
        output.say(f"\n{bold(title)}\n{dim(f'$ {typed}')}")

    project = demo.create(folder)
    output.say(line(f"Wrote a help-desk agent and 10 questions for it to {shown(project.folder)}/."))

    step("1. Try the agent, 6 times on each question.", "giteval run suite.yaml")
    first = run(project.suite, project.store)
    output.say(results.headline(first.evaluation))

    step("2. Make that the baseline, which later runs are compared with.", "giteval baseline set latest")
    set_baseline(first.evaluation.run.id, project.store, reason="The agent as it first shipped.")

    step(f"3. Make a change that looks harmless: {demo.BAD_CHANGE_SUBJECT.lower()}.", "git show")
    demo.make_bad_change(project)
    output.say(f"- {demo.BAD_CHANGE[0]}\n+ {demo.BAD_CHANGE[1]}")

    step("4. Try it again. It got worse, so the command exits 1.", "giteval run suite.yaml --gate")
    second = run(project.suite, project.store, gate=GateSettings())
    gate = second.gate
    assert gate is not None
    # The verdict and its reasons that are about passes. The scores are left to the report.
    output.say(paragraphs(comparisons.opening(gate)[:3], comparisons.moves(gate)))

    step("5. Ask where the failures come from.", "giteval diagnose latest")
    diagnosis = diagnose(second.evaluation.run.id, project.store).diagnosis
    output.say(suggestions(diagnosis))

    step("6. Build the report.", "giteval report")
    site = report.build(project.store, project.folder / report.DEFAULT_FOLDER)
    output.say(line(f"Open {site.index.as_uri()}"))

    data = {
        "report": str(site.index),
        "diagnosis": as_json.diagnosis(diagnosis),
        "folder": str(project.folder),
        "baseline": as_json.result(first.evaluation),
        "changed": as_json.result(second.evaluation),
        "gate": as_json.gate(gate),
    }
    closing = f"This was the short version. In {shown(project.folder)}/, `giteval gate` prints it all."
    output.finish(lambda: data, lambda: "\n" + line(closing))
