"""What a column's name says: which column holds the gold, and where a dotted name leads."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from giteval.runtime.json_paths import path_keys, value_at
from giteval.suites.files.literals import parse_literal
from giteval.suites.files.places import Fields
from giteval.suites.files.spreadsheets import Cell

ID_NAMES = ("id", "case_id", "case")
GOLD_NAMES = (
    *("reference", "references", "reference_answer", "ground_truth", "ground_truths", "gold", "gold_answer"),
    *("expected_answer", "expected_answers", "expected_output", "ideal", "target", "answers", "标准答案"),
)
# Alone, such a column is the gold. Beside a gold column, it is what a system said.
ANSWER_NAMES = ("answer", "答案")
_SAYS_GOLD = re.compile(
    r"(correct|true|right|gold(en|standard)?|(ground)?truth|gt|ref(erence)?|expected|ideal|target|desired|canonical"
    r"|accepted|acceptable|official|best)(final)?(answer|ans|response|output|result|reply|completion|solution|text|value)s?"
    r"|(ground)?truths?|gt|golds|golden|goldstandard|targets|answerkey|answer(gold|truth|gt|expected|reference)"
    r"|(正确|正確|参考|參考|期望|预期|標準)(答案|回答)|正解"
)


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def says_gold(column: str) -> bool:
    """For names beyond `GOLD_NAMES`, such as `correct_answer`, `truth` and `Expected response (v2)`."""
    return bool(_SAYS_GOLD.fullmatch(re.sub(r"\([^()]*\)|[\W_]", "", column.casefold())))


def gold_columns(columns: Collection[str]) -> list[str]:
    """The columns with the best claim to hold the gold. With several, the user has to choose."""
    named, usual, answers = (
        [column for column in columns if plain_name(column) in names]
        for names in (("expected",), GOLD_NAMES, ANSWER_NAMES)
    )
    return named or usual or list(filter(says_gold, columns)) or answers


def with_paths(row: Fields, names: Collection[str], keep: Iterable[str] = ()) -> Fields:
    """The row with a column for each name that is a path into one, such as `inputs.question`.

    A column that a path enters gives way to its parts, unless it is in `names` or `keep`.
    """
    paths = {name: keys for name in names if len(keys := path_keys(name)) > 1 or name.startswith("$.")}
    if not paths:
        return row
    columns = {plain_name(column): column for column in row}
    whole = set(map(plain_name, [*names, *keep]))
    found = {}
    entered = {}
    followed = []
    for name, keys in paths.items():
        if keys and plain_name(name) not in columns and (column := columns.get(plain_name(keys[0]))):
            root = parse_literal(row[column]) if isinstance(row[column], Cell) else row[column]
            if (value := value_at(root, keys[1:])) is not None:
                found[name] = value
                followed.append([column, *keys[1:]])
            if plain_name(column) not in whole:
                entered[column] = root
    kept = {column: value for column, value in row.items() if column not in entered}
    rest = {name: v for column, root in entered.items() for name, v in _beside([column], root, followed)}
    return row.like(kept | rest | found)


def _beside(keys: list[str], value: Any, followed: list[list[str]]) -> Iterator[tuple[str, Any]]:
    """The parts of a value that no path leads to."""
    if len(keys) > 1 and not any(path[: len(keys)] == keys for path in followed):
        yield ".".join(keys), value
    elif isinstance(value, dict) and keys not in followed:
        for key, item in value.items():
            yield from _beside([*keys, key], item, followed)
