"""The `giteval` command. Commands import their workflow when they run, so that `--help` is instant."""

import gc
import os
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

import click

from giteval.cli import (
    bisecting,
    choosing,
    ci,
    comparing,
    diagnosing,
    importing,
    judging,
    keeping,
    reading,
    running,
    upkeep,
)
from giteval.cli.output import Output
from giteval.errors import GitevalError, Problem, crash
from giteval.version import __version__

_SECTIONS = {
    "Start": [upkeep.init, upkeep.demo, importing.import_cases, upkeep.schema],
    "Run": [running.check, running.run, running.resume, running.seal],
    "Judge": [judging.judge, judging.review, judging.calibrate, judging.metrics],
    "Compare": [comparing.baseline, comparing.compare, comparing.gate, ci.ci],
    "Choose": [choosing.matrix, choosing.swap],
    "Diagnose": [diagnosing.diagnose, diagnosing.conclude, diagnosing.replay, bisecting.bisect],
    "Read": [reading.show, reading.log, reading.report, reading.serve],
    "Keep the store": [upkeep.sync, upkeep.verify, upkeep.commit, upkeep.archive, keeping.prune, keeping.erase],
}


class _Root(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:<9}", c.get_short_help_str(70)) for c in commands])


@click.group(
    cls=_Root,
    commands=[command for commands in _SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 passed or done, 1 failed or regressed, 2 could not run, 3 could not tell.",
)
@click.option("--store", hidden=True)
@click.version_option(__version__, prog_name="giteval")
@click.pass_obj
def giteval(output: Output, store: str | None) -> None:
    """Find out whether your LLM agent got worse, with every fact kept in git.

    \b
    New here?          giteval demo
    Shell completion:  eval "$(_GITEVAL_COMPLETE=bash_source giteval)"  (or zsh_source, fish_source)
    """
    output.store = store


def invoke(arguments: Sequence[str], output: Output) -> int:
    """Runs one command and returns its exit code. Only here do errors become messages."""
    output.as_json = "--json" in arguments or "--brief" in arguments
    try:
        giteval.main(arguments, "giteval", standalone_mode=False, obj=output)
    except GitevalError as error:
        output.refuse(error)
        # The request was sound, and could not be told yet.
        if error.code in ("budget_spent", "unreachable", "pruned"):
            return 3
    except click.ClickException as error:
        if output.as_json:
            output.refuse(GitevalError("usage", [Problem("usage", error.format_message())]))
        else:
            error.show()
        return 2
    except click.Abort:
        output.refuse(GitevalError("interrupted", [Problem("", "Interrupted. What had finished is kept.")]))
        return 3
    except OSError as error:
        output.refuse(GitevalError("cannot_write", [Problem(str(error.filename or ""), f"{error.strerror or error}.")]))
    except (Exception, SystemExit) as error:
        # Python would exit with 1, which means a regression.
        if isinstance(error, SystemExit) and error.code != 1:
            raise
        output.refuse(crash(error))
    return output.exit_code


def main() -> NoReturn:
    # Records hold no cycles, and at the default threshold the collector walks them again and again.
    gc.set_threshold(50_000)
    code = invoke(sys.argv[1:], Output(owns_process=True))
    if "giteval.runtime.usercode.loading" not in sys.modules:
        # No user's object waits to be finalized, so the interpreter need not take ours apart.
        gc.freeze()
    # An agent may have left a thread that never ends, and the interpreter would wait for it.
    watchdog = threading.Timer(2, os._exit, [code])
    watchdog.daemon = True
    sys.stdout.flush()
    watchdog.start()
    sys.exit(code)
