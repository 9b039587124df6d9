"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from giteval.cli.output import Output

if TYPE_CHECKING:
    from giteval.records.settings import GateSettings

Function = Callable[..., Any]
FILE = click.Path(path_type=Path, dir_okay=False)


def together(*decorators: Callable[[Function], Function]) -> Callable[[Function], Function]:
    return lambda function: functools.reduce(lambda inner, wrap: wrap(inner), reversed(decorators), function)


def command(example: str, name: str | None = None) -> Callable[[Function], click.Command]:
    """A command with `--store` and `--json`. Its function gets the `Output` first."""

    def decorate(function: Function) -> click.Command:
        @functools.wraps(function)
        def guarded(store: str | None, as_json: bool, **arguments: Any) -> None:
            output: Output = click.get_current_context().obj
            output.store = store or output.store
            output.as_json = as_json or bool(arguments.get("brief"))
            with output.guarded():
                function(output, **arguments)

        made = click.command(name or function.__name__, epilog=f"\b\nExample:\n  {example}")(guarded)
        made.params += [
            click.Option(
                ["--store"], metavar="DIR", help="The store. The default is GITEVAL_STORE, or the nearest eval-data/."
            ),
            click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object and nothing else."),
        ]
        return made

    return decorate


def _split(form: str, values: tuple[str, ...]) -> list[tuple[str, str]]:
    found = [value.partition("=") for value in values]
    if not all(key and value for key, _, value in found):
        raise click.BadParameter(f"write it as {form}.")
    return [(key, value) for key, _, value in found]


def pairs(flag: str, name: str, form: str, help: str) -> Callable[[Function], Function]:
    """An option that may be repeated, and is handed over as a mapping."""
    return click.option(
        flag, name, multiple=True, metavar=form, callback=lambda c, p, v: dict(_split(form, v)), help=help
    )


def listed_pairs(flag: str, name: str, form: str, help: str) -> Callable[[Function], Function]:
    """The same, with a list for each key."""

    def read(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, list[Any]]:
        from giteval.suites.variants import listed_values

        found: dict[str, list[Any]] = {}
        for key, text in _split(form, values):
            found.setdefault(key, []).extend(listed_values(text))
        return found

    return click.option(flag, name, multiple=True, metavar=form, callback=read, help=help)


def _rubric(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value is not None and not value.strip():
        raise click.BadParameter('say what makes an answer better, such as "More helpful to the customer".')
    return value


def _margin(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value <= 0.5:
        raise click.BadParameter("write a share above 0 and up to 0.5, such as 0.05 for five points.")
    return value


scope = click.option("--scope", metavar="NAME", help="Which suite `latest` or `baseline` means.")
cases = together(
    click.option("--cases", multiple=True, metavar="A,B", help="Only these cases."),
    click.option("--tags", multiple=True, metavar="A,B", help="Only the cases with any of these tags."),
)
prefer = click.option(
    "--prefer", metavar="RUBRIC", callback=_rubric, help="Have the judge say which answers are better by this."
)
replace_unknown = click.option(
    "--replace-unknown", is_flag=True, help="Send again the attempts that were in flight at a crash."
)
ray = click.option(
    "--ray", is_flag=False, flag_value="local", metavar="[ADDRESS]", help="Run attempts on a Ray cluster."
)
brief = click.option("--brief", is_flag=True, help="As --json, but only what matters most, in under 4 kB.")
everything = click.option("--all", "everything", is_flag=True, help="List every case, however many.")
allow_uncalibrated = click.option("--allow-uncalibrated", is_flag=True, help="Waive a missing calibration.")

gate_rules = together(
    click.option(
        "--strict", is_flag=True, help="Any case from pass to fail, or any change past a limit, is a regression."
    ),
    click.option(
        "--totals-only", is_flag=True, help="Do not exit 3 when a case with 5 attempts or fewer goes from pass to fail."
    ),
    click.option("--shared-cases", is_flag=True, help="When cases have changed, compare only the unchanged ones."),
    click.option(
        "--accept-scene",
        multiple=True,
        type=click.Choice(["collection", "policy"]),
        help="Compare although the documents, or the limits on an attempt, differ from the baseline's.",
    ),
    allow_uncalibrated,
)
until_sure = together(
    click.option(
        "--until-sure/--no-until-sure", default=None, help="Stop calling the agent once the gate's verdict is sure."
    ),
    click.option(
        "--margin", type=float, callback=_margin, help="The fall in pass rate to rule out. The default is 0.05."
    ),
)
_metric_options = together(
    click.option("--metrics", multiple=True, metavar="mrr,ndcg", help="Names, codes, dimensions, or `all`."),
    click.option(
        "--merge",
        type=click.Choice(["rule_only", "llm_only", "max", "min", "avg"]),
        help="How to combine the rule's and the judge's scores of the retrieval metrics.",
    ),
)


def metric_choice(function: Function) -> Function:
    """Adds `--metrics` and `--merge`, and hands them over as `choice`."""

    @_metric_options
    @functools.wraps(function)
    def with_choice(*arguments: Any, metrics: tuple[str, ...], merge: Any, **others: Any) -> None:
        from giteval.suites.scorecards import MetricChoice

        function(*arguments, choice=MetricChoice(metrics, merge), **others)

    return with_choice


def variant(*, is_resuming: bool = False) -> Callable[[Function], Function]:
    """Adds `--model`, `--param` and `--variant`, and hands them over as `variant`."""
    again = "Repeat the run's {} if it held a secret."
    flags = [
        pairs("--model", "models", "ROLE=NAME", again.format("--model") if is_resuming else "Swap a model."),
        pairs(
            "--param",
            "params",
            "NAME=VALUE",
            again.format("--param") if is_resuming else "Set one of the agent's params.",
        ),
    ]
    flags += [] if is_resuming else [click.option("--variant", metavar="NAME", help="One of the suite's `variants`.")]

    def decorate(function: Function) -> Function:
        @together(*flags)
        @functools.wraps(function)
        def with_choice(*arguments: Any, models: dict[str, str], params: dict[str, str], **others: Any) -> None:
            from giteval.records.choosing.variants import Variant
            from giteval.suites.variants import one_value

            chosen = Variant(others.pop("variant", None), {k: one_value(text) for k, text in params.items()}, models)
            function(*arguments, variant=chosen, **others)

        return with_choice

    return decorate


def replay(function: Function) -> Function:
    """Adds `--replay RUN` and `--no-replay`, and hands over a run's name, False or None."""

    @click.option("--replay", metavar="RUN", help="Answer the agent's requests from this run while they are the same.")
    @click.option("--no-replay", is_flag=True, help="Send every request, although the suite has `replay`.")
    @functools.wraps(function)
    def with_choice(*arguments: Any, replay: str | None, no_replay: bool, **others: Any) -> None:
        if no_replay and replay is not None:
            raise click.UsageError("--replay and --no-replay contradict each other.")
        function(*arguments, replay=False if no_replay else replay, **others)

    return with_choice


ci_files = together(
    click.option("--markdown", type=FILE, help="Write a pull request comment to this file."),
    click.option("--junit", type=FILE, help="Write JUnit XML to this file."),
)


def gate_flags(given: dict[str, Any]) -> "GateSettings":
    """Takes the gate's options out of `given`. `until_sure` stays, since leaving it out is a choice of its own."""
    from giteval.records.settings import GateSettings

    names = (given.keys() & GateSettings.model_fields.keys()) - {"until_sure"}
    return GateSettings(**{name: given.pop(name) for name in names})
