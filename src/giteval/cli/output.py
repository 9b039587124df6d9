"""Standard output carries the result and nothing else, whatever an agent prints."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, TextIO

import click

from giteval.errors import GitevalError

_MAX_PROBLEMS = 50


class Output:
    def __init__(self, *, owns_process: bool) -> None:
        self.as_json = False
        self.store: str | None = None
        self.exit_code = 0
        self.owns_process = owns_process
        self._stream: TextIO = sys.stdout

    @contextmanager
    def guarded(self) -> Iterator[None]:
        if self.owns_process:
            # For good, and down to the descriptor: a child process or an abandoned thread may print later.
            self._stream = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
            os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield

    def _write(self, text: str, stream: TextIO) -> None:
        # `giteval log | head` closes the pipe early, which is no error.
        with suppress(BrokenPipeError):
            click.echo(text, stream, color=False if os.environ.get("NO_COLOR") else None)

    def say(self, text: str) -> None:
        """For people, on the way to the result."""
        self._write(text, sys.stderr if self.as_json else self._stream)

    def finish(self, data: Callable[[], dict[str, Any]], text: Callable[[], str], exit_code: int = 0) -> None:
        """Only the form that was asked for is made."""
        self.exit_code = exit_code
        # ASCII, so that it means the same under any locale and can drive no terminal.
        self._write(json.dumps(data(), allow_nan=False) if self.as_json else text(), self._stream)

    def refuse(self, error: GitevalError) -> None:
        from giteval.reports.escaping import one_line
        from giteval.runtime.masking.secrets import Masker

        mask = Masker().text
        problems = [{"where": mask(p.where), "message": mask(p.message)} for p in error.problems]
        if self.as_json:
            self.finish(lambda: {"error": error.code, "problems": problems}, str, 2)
            return
        lines = [one_line(": ".join(filter(None, problem.values()))) for problem in problems[:_MAX_PROBLEMS]]
        lines += [f"... and {len(problems) - len(lines):,} more; --json lists them all."] * (len(problems) > len(lines))
        title = click.style(f"error ({error.code}):", fg="red", bold=True)
        self._write(
            f"{title} {lines[0]}" if len(lines) == 1 else "\n  ".join([f"{title} {len(problems)} problems", *lines]),
            sys.stderr,
        )
        self.exit_code = 2
