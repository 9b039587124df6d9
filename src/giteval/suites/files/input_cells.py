"""What an `input` cell of a table means, to a suite's `cases` and to `import` alike."""

from typing import Any

from giteval.runtime.messages.chat import is_chat
from giteval.suites.files.literals import parse_literal
from giteval.suites.files.spreadsheets import Cell


def structured_input(value: Any) -> dict[str, Any] | list[Any] | None:
    """The mapping or the chat messages that a cell spells out. None for any other cell, and outside a table.

    Each cell is read by itself, so that a new row never changes another case.
    """
    parsed = parse_literal(value) if isinstance(value, Cell) else None
    if isinstance(parsed, list):
        # A list of people may have a `role` too.
        return parsed if is_chat(parsed) and any("content" in message for message in parsed) else None
    return parsed or None
