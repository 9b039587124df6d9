"""Reads a file of cases: which column is the gold, and what other tools write in their cells."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from giteval.records.metrics import METRICS, metrics_named
from giteval.runtime.json_paths import value_at
from giteval.suites.cases.agent_columns import with_agent_columns
from giteval.suites.cases.column_names import ANSWER_NAMES, gold_columns, plain_name, says_gold
from giteval.suites.cases.layouts import CASES
from giteval.suites.files.input_cells import structured_input
from giteval.suites.files.literals import parse_literal
from giteval.suites.files.places import Fields, as_json, where
from giteval.suites.files.tables import Layout, ReadOptions, Table, read_named_rows, table_of
from giteval.suites.files.text import shown
from giteval.suites.files.unfilled_rows import filled_rows
from giteval.wording import counted, listed

# Beside one of these, `answer` may be the gold or what a system said.
_MAKES_ANSWER_AMBIGUOUS = ("label", "solution", "correct", "key", "contexts", "retrieved_contexts", "retrieval_context")


def read_cases(path: Path, reading: ReadOptions, suite: Fields) -> Table:
    """`suite` is the suite file, as written."""
    rows = read_named_rows(path, CASES, reading)
    skipped: list[str] = []
    # With the suite's goal for a simulated user, an id is a whole case.
    if not value_at(suite, ["simulated_user", "goal"]):
        rows, skipped = filled_rows(rows, reading.columns, shown(path))
    shapes = list(dict.fromkeys(map(tuple, rows)))
    mapped = reading.mapped_names
    shapes = [tuple(name for name in shape if plain_name(name) not in mapped) for shape in shapes]
    layout = _layout(shapes, needs_gold=_needs_gold(suite.get("criteria")))
    table = table_of(rows, shown(path), with_agent_columns(layout, rows, reading, suite), reading)
    table.notices += skipped + _read_inputs(table.rows, suite.get("input_cells"))
    if "expected" not in reading.columns:
        table.notices += _ambiguity_notices(shapes, shown(path))[:1]
    for row in table.rows:
        if "expected" in row:
            row["expected"] = _without_offsets(row["expected"])
    if odd := [row for row in table.rows if _wrap_metadata(row)]:
        table.notices.append(f"{where(odd[0])}: `metadata` is not a mapping, so it is kept as `metadata.metadata`.")
    return table


def _read_inputs(rows: list[Fields], setting: str | None) -> list[str]:
    """Such a cell was once always text, so the notice stays until the suite says which it means."""
    found = [] if setting == "text" else [(row, held) for row in rows if (held := structured_input(row.get("input")))]
    for row, held in found:
        row["input"] = held
    if not found or setting == "json":
        return []
    return [
        f"{where(found[0][0])}: the agent gets a mapping or chat messages, and not text, from "
        f"{counted(len(found), '`input` cell')}. If you mean that, set `input_cells: json`. Set `input_cells: text` "
        "to send what was typed, as earlier releases did, and so keep the ids and baselines of those cases."
    ]


def _needs_gold(criteria: Any) -> bool:
    def needs(criterion: dict[str, Any]) -> bool:
        if "check" in criterion:
            return criterion["check"] != "cites" and criterion.get("value") is None
        return [METRICS[name].needs for name in metrics_named(str(criterion.get("metric")))] == ["expected"]

    return isinstance(criteria, list) and any(needs(item) for item in criteria if isinstance(item, dict))


def _layout(shapes: list[tuple[str, ...]], *, needs_gold: bool) -> Layout:
    """A column such as `truth` is read as the gold only if the file also has `answer`, or the criteria need a gold."""
    # One row that has both shows that `answer` is a system's, even in the rows that have no gold.
    is_recorded = any(_answers(shape) and gold_columns(shape) != _answers(shape) for shape in shapes)
    last_resort = {name: field for name, field in CASES.last_resort.items() if field != "expected" or not is_recorded}
    if is_recorded or needs_gold:
        last_resort |= {name: "expected" for shape in shapes for name in shape if says_gold(name)}
    return replace(CASES, last_resort=last_resort)


def _answers(columns: tuple[str, ...]) -> list[str]:
    return [name for name in columns if plain_name(name) in ANSWER_NAMES]


def _ambiguity_notices(shapes: list[tuple[str, ...]], file: str) -> list[str]:
    return [
        f"{file}: `{gold[0]}` is read as the gold, though the file also has {listed(others)}. "
        "If it holds what a system said, name the gold with `columns: {expected: NAME}`."
        for shape in shapes
        if (gold := _answers(shape))
        and gold == gold_columns(shape)
        and (others := [name for name in shape if plain_name(name) in _MAKES_ANSWER_AMBIGUOUS])
    ]


def _without_offsets(gold: Any) -> Any:
    """SQuAD and its like give each answer with its place in the passage. That is no JSON gold."""
    if isinstance(gold, list):
        return [_without_offsets(item) for item in gold]
    return gold["text"] if isinstance(gold, dict) and {"text", "answer_start"} <= gold.keys() else gold


def _wrap_metadata(row: Fields) -> bool:
    """Makes the row's metadata a mapping. Returns True if it had to be wrapped under the key `metadata`."""
    value = row.get("metadata")
    if isinstance(value, str) and (parsed := parse_literal(value)) is not None:
        value = row["metadata"] = parsed
    if isinstance(value, dict) or as_json(value, exact=True) in (None, "~"):
        return False
    row["metadata"] = {"metadata": value}
    return True
