"""Data sets of Ragas, DeepEval, OpenAI Evals and Inspect. They hold gold answers, and leave scoring to code."""

import ast
from contextlib import suppress
from typing import Any

from giteval.errors import GitevalError, invalid_plan
from giteval.records.base import Json
from giteval.records.codec import as_text
from giteval.suites.grids import Cell
from giteval.suites.importers.base import Imported
from giteval.suites.json_reader import parse_json
from giteval.suites.layouts import CASES
from giteval.suites.places import Fields, as_json, where
from giteval.suites.tables import plain_name

# The keys that give each tool away, and the criterion that comes nearest to its usual scoring.
_TOOLS: dict[str, tuple[set[str], dict[str, Json]]] = {
    "DeepEval": ({"expected_output", "actual_output", "retrieval_context"}, {"metric": "answer_correctness"}),
    "OpenAI Evals": ({"ideal"}, {"check": "exact_match"}),
    "Ragas": (
        {
            "user_input",
            "reference",
            "ground_truth",
            "ground_truths",
            "expected_answer",
            "retrieved_contexts",
            "contexts",
        },
        {"metric": "answer_correctness"},
    ),
    "Inspect": ({"input", "question", "target"}, {"check": "contains", "ignore_case": True}),
}
INPUT_NAMES = ("input", *CASES.names["input"], "prompt")


def _take(fields: dict[str, Any], *names: str) -> Any:
    return next((fields.pop(name) for name in names if name in fields), None)


def _structured(value: Any, row: Fields) -> Json:
    """A cell that holds JSON, as that JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(GitevalError):
            return as_json(parse_json(value, row.file, 1), exact=True)
    return as_json(str(value) if isinstance(value, Cell) else value, exact=True)


def _texts(value: Any, row: Fields, separator: str | None = None) -> list[Json] | None:
    found = _structured(value, row) if isinstance(value, Cell | list) else value
    if isinstance(found, str) and isinstance(value, Cell) and found.startswith(("['", '["')):
        # What pandas writes for a list.
        with suppress(ValueError, SyntaxError, RecursionError):
            found = ast.literal_eval(found)
    if isinstance(found, list):
        return [item if isinstance(item, dict) else as_text(item) for item in found]
    return (
        None
        if value is None
        else str(value).split(separator)
        if separator and isinstance(value, Cell)
        else [str(value)]
    )


def _tool_name(tool: Json) -> str:
    return str(tool.get("name") if isinstance(tool, dict) else tool)


def _flattened(row: Fields) -> dict[str, Any]:
    """Ragas keeps an annotated sample's own fields one level down."""
    inner = row.get("metric_input")
    fields = {**row, **inner, "metric_input": None} if isinstance(inner, dict) else row
    return {
        plain_name(name): value
        for name, value in fields.items()
        if value is not None and not (isinstance(value, Cell) and not value)
    }


def read(rows: list[Fields]) -> Imported:
    keys = {key for row in rows for key in _flattened(row)}
    tool = next((name for name, (signs, _) in _TOOLS.items() if signs & keys), "Inspect")
    imported, default = Imported(tool), _TOOLS[tool][1]
    # Beside a gold answer or contexts, `answer` is what a system said. Alone, it is the gold.
    said = bool(keys & {*CASES.names["expected"], "expected", "contexts"})
    for row in rows:
        fields, place = _flattened(row), where(row)
        if (asked := _take(fields, *INPUT_NAMES)) is None:
            raise invalid_plan(place, f"this has no input. Name its column one of: {', '.join(INPUT_NAMES)}.")
        gold = _take(fields, "expected", *CASES.names["expected"], *(() if said else ("answer",)))
        expected = [as_text(item) for item in _texts(gold, row) or ()] if gold is not None else None
        answer = _take(fields, "actual_output", "response", "answer")
        reply = {
            "answer": None
            if answer is None
            else str(answer)
            if isinstance(answer, str)
            else as_json(answer, exact=True),
            "contexts": _texts(
                _take(fields, "retrieved_contexts", "retrieval_context", "contexts"),
                row,
                "|" if tool == "DeepEval" else None,
            ),
            "tools": None
            if (called := _texts(_take(fields, "tools_called"), row)) is None
            else list(map(_tool_name, called)),
        }
        criteria = [dict(default)] if expected is not None else []
        for wanted in _texts(_take(fields, "expected_tools"), row) or ():
            criteria.append({"check": "tool_called", "value": _tool_name(wanted)})
            if isinstance(wanted, dict) and any(value for key, value in wanted.items() if key != "name"):
                imported.untranslated.append(
                    f"{place}: the arguments expected of {_tool_name(wanted)}; only its call is checked"
                )
        case_input = str(asked) if isinstance(asked, str) else as_json(asked, exact=True)
        if choices := _texts(_take(fields, "choices"), row):
            case_input = {"question": case_input, "choices": choices}
        imported.untranslated += [
            f"{place}: its `{key}`" for key in ("sandbox", "files", "setup", "metric_output") if key in fields
        ]
        name, own = _take(fields, "id", "name"), _structured(_take(fields, "metadata", "additional_metadata"), row)
        metadata = {key: _structured(value, row) for key, value in fields.items() if value} | (
            own if isinstance(own, dict) else {}
        )
        imported.add(
            name, {"input": case_input, "expected": expected, "metadata": metadata, "criteria": criteria}, reply
        )
    if any(case.get("expected") is not None for case in imported.cases):
        rule = default.get("check") or default["metric"]
        imported.notices.append(
            f"The file does not say how it was scored, so gold answers are held to {rule}. Check that."
        )
    return imported
