"""Writes the reference pages from the code: `make docs`. A test checks that they are current."""

import json
from pathlib import Path

import click

from giteval.cli.main import giteval
from giteval.records.settings import GateSettings, Policy, Price
from giteval.suites import schema

BLOCKS = {
    "Top level": schema.SuiteSpec,
    "A case": schema.CaseSpec,
    "A criterion": schema.CriterionSpec,
    "`agent`": schema.AgentSpec,
    "`agent.http`": schema.HttpSpec,
    "`agent.recorded`": schema.FileSpec,
    "`agent.state`": schema.StateKeys,
    "`judge`": schema.JudgeSpec,
    "`judge.local`": schema.LocalJudgeSpec,
    "`judge.fallback` and `embedding`": schema.JudgeModelSpec,
    "`policy`": Policy,
    "Each of `prices`": Price,
    "`gate`": GateSettings,
    "A custom metric": schema.CustomMetricSpec,
}
NOTICE = "<!-- Written by `make docs`. -->"


def default_of(field):
    if field.is_required():
        return "required"
    return f"`{json.dumps(field.default)}`" if isinstance(field.default, str | int | float) else ""


def suite_page():
    parts = [
        NOTICE,
        "# The suite file",
        "Paths are relative to the suite file. An unknown key is an error. `judge`, `judge.fallback`, `embedding`, "
        "`agent.http` and `agent.recorded` also take just a model, a URL or a file.",
    ]
    for title, model in BLOCKS.items():
        rows = [f"| `{key}` | {default_of(field)} | {field.description} |" for key, field in model.model_fields.items()]
        parts += [f"## {title}", "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows])]
    return "\n\n".join(parts) + "\n"


def commands(context):
    yield context
    for name, command in getattr(context.command, "commands", {}).items():
        yield from commands(click.Context(command, context, name))


def root_context():
    return click.Context(giteval, info_name="giteval", terminal_width=100, **giteval.context_settings)


def commands_page():
    parts = [NOTICE, "# Commands", "See also [naming a run](../concepts.md#naming-a-run) and [exit codes](json.md)."]
    for context in commands(root_context()):
        parts += [f"## {context.command_path}", f"```text\n{context.get_help()}\n```"]
    return "\n\n".join(parts) + "\n"


def pages():
    return {
        "reference/suite.md": suite_page(),
        "reference/commands.md": commands_page(),
        "suite.schema.json": json.dumps(schema.json_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parent / name).write_text(text, encoding="utf-8")
