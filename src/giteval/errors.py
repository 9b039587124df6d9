"""The errors that users see."""

import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches


@dataclass(frozen=True)
class Problem:
    where: str
    message: str
    # What `giteval serve` says in its place, where it names flags.
    on_page: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class GitevalError(Exception):
    """A refusal. `code` is the `error` key of `--json`; each problem names a place and a fix."""

    def __init__(self, code: str, problems: Iterable[Problem]) -> None:
        self.code = code
        self.problems = list(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems)))

    def __reduce__(self) -> tuple[object, ...]:
        return GitevalError, (self.code, self.problems)


class InfrastructureError(Exception):
    """Raise this from an agent when something that it depends on failed, and the agent is not to blame."""

    def __init__(self, message: str = "", *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def refusal(code: str, where: object, message: str, on_page: str = "") -> GitevalError:
    return GitevalError(code, [Problem(str(where), message, on_page)])


def invalid_plan(where: object, message: str) -> GitevalError:
    return refusal("invalid_plan", where, message)


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the right one."""
    names = sorted(known)
    if close := get_close_matches(name, names, n=1):
        return f"Did you mean {close[0]!r}?"
    if not names:
        return "There are none."
    return f"Use one of: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."


def crash(error: BaseException) -> GitevalError:
    """Prints the traceback. The message leaves out the error's text, which may hold a secret and may be published."""
    traceback.print_exception(error)
    return refusal(
        "crashed", "giteval", f"it stopped at {type(error).__name__}. The traceback before this has the rest."
    )
