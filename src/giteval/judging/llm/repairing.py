"""Reads a JSON object that a model wrote carelessly. Only its punctuation may be mended."""

import json
import re

from giteval.records.base import Json

_MAX_REPAIRED = 50_000
# Atomic groups, since `re` gets a possessive repeat of a group wrong before Python 3.11.5.
_TOKEN = re.compile(r"""(?s)"(?>(?:[^"\\]|\\.)*)"(?>(?:(?![\s,:}\]])[^"\n]*+"(?>(?:[^"\\]|\\.)*)")*)|["{}\[\]]""")
# A path that ends a string, as in "C:\logs\", would otherwise swallow the closing quote.
_PATH_END = re.compile(r"""([A-Za-z]:\\[^"\n]{0,260}(?<!\\))\\(?="\s*(?:,\s*["}]|}))""")


def _end_of_object(text: str, start: int) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(text, start, start + _MAX_REPAIRED):
        depth += (token[0] in "{[") - (token[0] in "}]")
        if token[0] == '"':
            return None
        if depth == 0:
            return token.end()
    return None


def _letters_and_digits(text: str) -> str:
    numbers_alike = re.sub(r"(?<!\d)\d*+\.\d+", lambda number: str(float(number[0])), text.lower())
    return re.sub(r"\\u[0-9a-f]{4}|none|null|[^a-z0-9]", "", numbers_alike)


def repaired_object(text: str, start: int) -> tuple[dict[str, Json], int] | None:
    """The object at `start` and where it ends; None if it is cut, or if a repair would drop or add a word."""
    import json_repair

    text = text[:start] + _PATH_END.sub(r"\1/", text[start : start + _MAX_REPAIRED])
    end = _end_of_object(text, start)
    if end is None:
        return None
    value = json_repair.loads(text[start:end])
    whole = _letters_and_digits(json.dumps(value)) == _letters_and_digits(text[start:end])
    return (value, end) if whole and isinstance(value, dict) else None
