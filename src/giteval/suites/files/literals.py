"""Reads a list or a mapping out of a cell, as JSON, Python and numpy write them.

`ast.literal_eval` would join numpy's `['a' 'b']` into one text, and would turn `1.10` into `1.1`.
"""

import ast
import io
import tokenize
import warnings
from collections.abc import Iterator
from typing import Any

from giteval.errors import GitevalError
from giteval.runtime.jsonable import jsonable_text
from giteval.suites.files.json_reader import parse_json
from giteval.suites.files.places import Plain
from giteval.suites.files.text import MAX_DEPTH

_WORDS = {"None": None, "null": None, "nan": None} | {w: Plain(w.lower()) for w in ("True", "true", "False", "false")}
_WRAPPERS = ("array", "list", "str_", "int32", "int64", "float32", "float64")
_SCALARS = (tokenize.STRING, tokenize.NUMBER, tokenize.NAME)


def parse_literal(text: str) -> list[Any] | dict[str, Any] | None:
    """None if the text is no list or mapping. As from `parse_json`, numbers and booleans are `Plain`."""
    text = text.strip()
    if not (text.startswith(("[", "{")) and text.endswith(("]", "}"))):
        return None
    try:
        value = parse_json(text, "", 1)
    except GitevalError:
        try:
            with warnings.catch_warnings(action="ignore"):
                value = _value(ast.parse(" ".join(_tokens(text)), mode="eval").body, 0)
        except (ValueError, SyntaxError, RecursionError, MemoryError, tokenize.TokenError):
            return None
    return value if isinstance(value, list | dict) else None


def _tokens(text: str) -> Iterator[str]:
    """With the commas that numpy leaves out, since Python would join `'a' 'b'` into one text."""
    opened: list[str] = []
    after_value = False
    previous = ""
    previous_end = (1, 0)
    for kind, token, start, end, _ in tokenize.generate_tokens(io.StringIO(text).readline):
        if not token.strip():
            continue
        is_spaced = start != previous_end
        # `[1 - 2]` and `[2024-1-5]` are no lists of numbers.
        if previous == "-" and is_spaced:
            raise ValueError(token)
        previous, previous_end = token, end
        if after_value and (kind in _SCALARS or token in ("[", "{", "-")):
            if opened[-1:] != ["["] or not is_spaced:
                raise ValueError(token)
            yield ","
        if token in ("[", "{", "("):
            opened.append(token)
        elif token in ("]", "}", ")"):
            del opened[-1:]
        after_value = kind in _SCALARS or token in ("]", "}", ")")
        # As bytes, a number keeps the digits that were typed.
        yield f"b'{token}'" if kind == tokenize.NUMBER else token


def _value(node: ast.expr | None, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(depth)
    match node:
        case ast.Constant(str(text)):
            return jsonable_text(text)
        case ast.Constant(bytes(digits)):
            return Plain(digits.decode())
        case ast.UnaryOp(ast.USub(), ast.Constant(bytes(digits))):
            return Plain(f"-{digits.decode()}")
        case ast.Constant(word) | ast.Name(word) if str(word) in _WORDS:
            return _WORDS[str(word)]
        case ast.List(items) | ast.Tuple(items):
            return [_value(item, depth + 1) for item in items]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            mapping = {str(_value(key, depth + 1)): _value(item, depth + 1) for key, item in pairs}
            if len(mapping) == len(keys):
                return mapping
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [inner]) if name in _WRAPPERS:
            return _value(inner, depth + 1)
    raise ValueError(node)
