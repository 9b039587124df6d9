"""Lines, colours and columns. Every piece of text passes through here, so none can drive the terminal."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import click

from giteval.reports.escaping import one_line

T = TypeVar("T")
_MORE = "more. --all lists them."
_COLOURS = {
    **dict.fromkeys(("pass", "passed", "improved", "no_change"), "green"),
    **dict.fromkeys(("fail", "failed", "red line", "red_line", "regressed"), "red"),
}


class Styled(str):
    """Text that is already safe, and may hold colour codes."""


def _safe(text: object) -> str:
    return text if isinstance(text, Styled) else one_line(str(text))


def line(*parts: object, indent: int = 0) -> Styled:
    return Styled(" " * indent + " ".join(_safe(part) for part in parts if part not in (None, "")))


def bold(text: object) -> Styled:
    return Styled(click.style(_safe(text), bold=True))


def dim(text: object) -> Styled:
    return Styled(click.style(_safe(text), dim=True))


def badge(verdict: str, label: str = "") -> Styled:
    return Styled(
        click.style((label or verdict).upper().replace("_", " "), fg=_COLOURS.get(verdict, "yellow"), bold=True)
    )


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in click.unstyle(text))


def table(rows: Iterable[Sequence[object]], header: Sequence[str] = (), indent: int = 0) -> list[str]:
    cells = [[_safe(cell) for cell in row] for row in [*([list(map(dim, header))] if header else []), *rows]]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    padded = ("  ".join(c + " " * (w - _width(c)) for c, w in zip(row, widths, strict=True)) for row in cells)
    return [" " * indent + row.rstrip() for row in padded]


def paragraphs(*groups: Iterable[str]) -> str:
    return "\n\n".join(filter(None, ("\n".join(group) for group in groups)))


def notes(texts: Iterable[str]) -> list[str]:
    return [line(Styled(click.style("Note:", fg="yellow")), text) for text in texts]


def capped(
    items: Sequence[T], limit: int | None, show: Callable[[T], Iterable[str]], more: str = _MORE, indent: int = 0
) -> Iterator[str]:
    """The lines of the first `limit` items, and then one that counts the rest."""
    for item in items[:limit]:
        yield from show(item)
    if limit is not None and len(items) > limit:
        yield line(f"... and {len(items) - limit:,} {more}", indent=indent)
