"""The tool calls that an attempt is known to have made, and how one is printed."""

from collections.abc import Sequence

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.records.runs import ANY_CALL, Attempt, ToolCall
from giteval.wording import preview


def calls_of(attempt: Attempt) -> list[ToolCall] | None:
    """With no arguments where it has only names, and None where it has neither."""
    if attempt.tool_calls is not None or attempt.tools is None:
        return attempt.tool_calls
    return [ToolCall(name=name) for name in attempt.tools]


def may_lack_calls(attempt: Attempt) -> bool:
    """Whether any call at all may have been made beside those that are known."""
    return any(call.name == ANY_CALL for call in attempt.unconfirmed_calls or ())


def with_unconfirmed_made(attempt: Attempt) -> Attempt:
    """As it would be if every call that its model asked for was made."""
    more = [call for call in attempt.unconfirmed_calls or () if call.name != ANY_CALL]
    fields = {
        "tools": [*(attempt.tools or ()), *(call.name for call in more)],
        "tool_calls": [*(calls_of(attempt) or ()), *more],
    }
    return attempt.model_copy(update=fields | {"unconfirmed_calls": None})


def show_value(value: Json) -> str:
    """As JSON, so that text has its quotes."""
    return as_text([value])[1:-1]


def _show_arguments(args: Json) -> str:
    if isinstance(args, dict):
        return ", ".join(f"{key}={show_value(value)}" for key, value in args.items())
    return as_text(args)


def show_call(name: str, args: Json = None, *, whole: bool = False) -> str:
    """As `refund(order=7)`, or the name alone. Stored reasons quote the shortened form, so it must not change."""
    shown = _show_arguments(args) if args else ""
    if not whole:
        name, shown = preview(name, 60), preview(shown, 120)
    return f"{name}({shown})" if args else name


def show_unconfirmed(calls: Sequence[ToolCall] | None) -> list[str]:
    anything = "other calls may have been made"
    return [anything if c.name == ANY_CALL else f"{show_recorded_call(c)}, with no result seen" for c in calls or ()]


def show_recorded_call(call: ToolCall) -> str:
    """Tells `refund()`, which had no arguments, from `refund(?)`, whose arguments are unknown."""
    return f"{call.name}({'?' if call.args is None else preview(_show_arguments(call.args), 200)})"


def moments_of(calls: Sequence[ToolCall]) -> list[int]:
    """When each was made. Calls that were made at once have the same."""
    return [at - (call.at_once_with or 0) for at, call in enumerate(calls)]
