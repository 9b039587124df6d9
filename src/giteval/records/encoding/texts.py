"""A long text is a record of its own, so that a context or a prompt that comes again costs only a reference."""

from collections.abc import Callable

from giteval.records.base import Json

# In characters. A shorter text costs less than its file and its reference would.
LONG = 256
# Any text that starts so is put away too, however short, so that a reference is never mistaken.
MARK = "@text:"
# As in a file's name. A run holds tens of thousands of references, and their digits do not compress.
DIGITS = 16
_WORTH_SPLITTING = 4096
# A whole document would else become hundreds of files.
_MOST_LONG_LINES = 64

_OF_A_TURN = ("contexts", "fused_context", "tool_calls", "unconfirmed_calls", "world", "metadata", "interrupts")
_OF_A_STEP = ("input", "output", "details")
Change = Callable[[str], str]
# Parts of a record, each with the names of its fields that may hold long texts.
Places = list[tuple[dict[str, Json], tuple[str, ...]]]


def in_lines(text: str) -> str | list[str]:
    """A prompt differs each time, but the passages that it quotes do not. Each long line is then a text of its own."""
    if len(text) < _WORTH_SPLITTING or "\n" not in text:
        return text
    lines = text.split("\n")
    return lines if 1 < sum(len(line) >= LONG for line in lines) <= _MOST_LONG_LINES else text


def _places(fields: dict[str, Json]) -> Places:
    """Answers, replies and reasons stay where they are, for whoever reads a diff."""
    match fields.get("kind"):
        case "attempt":
            return [(part, _OF_A_TURN) for part in (fields, *fields.get("turns", ()))]
        case "trace":
            return [(step, ("input", "details") if step["kind"] == "model" else _OF_A_STEP) for step in fields["steps"]]
        case "traffic":
            return [(fields, ("parts",))]
        case "call":
            return [(fields, ("messages",))]
        case "text" if isinstance(fields["text"], list):
            return [(fields, ("text",))]
    return []


def _changed(value: Json, change: Change, longest: float) -> Json:
    if isinstance(value, str):
        return change(value) if len(value) > longest or value.startswith(MARK) else value
    if isinstance(value, dict):
        return {key: _changed(item, change, longest) for key, item in value.items()}
    if isinstance(value, list):
        return [_changed(item, change, longest) for item in value]
    return value


def _change(places: Places, change: Change, longest: float) -> None:
    for part, names in places:
        for name in names:
            if part.get(name):
                part[name] = _changed(part[name], change, longest)


def put_away(fields: dict[str, Json], name_of: Change) -> None:
    """Replaces a record's long texts with references. `name_of` gives the hash of a text's record."""
    if places := _places(fields):
        _change(places, lambda text: MARK + name_of(text)[:DIGITS], LONG - 1)


def put_back(fields: dict[str, Json], text_of: Change) -> None:
    """`text_of` is given the start of a text record's hash."""
    _change(_places(fields), lambda reference: text_of(reference.removeprefix(MARK)), float("inf"))
