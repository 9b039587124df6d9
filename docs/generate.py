"""Writes the reference pages from the code: `make docs`. A test checks that they are current."""

import json
import re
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
        "Paths are relative to the suite file, and an unknown key is an error. In place of a block, `judge`, "
        "`judge.fallback` and `embedding` also take a model's name, `agent.http` takes a URL, and `agent.recorded` "
        "takes a file.",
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


def options_of(context):
    records = (parameter.get_help_record(context) for parameter in context.command.get_params(context))
    return list(filter(None, records))


def shared_options(root):
    first, *others = (options_of(context) for context in commands(root) if not isinstance(context.command, click.Group))
    return [option for option in first if all(option in options for options in others)]


def help_without(shared, context):
    text = context.get_help()
    for flags, meaning in shared:
        words = r"\s*".join(map(re.escape, meaning.replace(" ", "")))
        text = re.sub(rf"\n  {re.escape(flags)} +{words}(?=\n)", "", text)
    return text.replace("\nOptions:\n\n", "\n")


def commands_page():
    root = root_context()
    shared = shared_options(root)
    parts = [
        NOTICE,
        "# Commands",
        "See also [naming a run](../concepts.md#naming-a-run) and [exit codes](json.md). "
        "Every command takes these options, which are not repeated below:",
        "\n".join(["| Option | Meaning |", "|---|---|", *(f"| `{flags}` | {text} |" for flags, text in shared)]),
    ]
    for context in commands(root):
        parts += [f"## {context.command_path}", f"```text\n{help_without(shared, context)}\n```"]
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
