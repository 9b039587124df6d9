"""A row with `__expected` columns, as the test that it stands for."""

import re
from typing import Any

from giteval.records.base import Json
from giteval.suites.files.places import Fields
from giteval.suites.files.spreadsheets import Cell

# In a cell, text before a colon is a type only if promptfoo knows it. Anything else is the expected answer.
_TYPES = (
    r"i?contains(?:-[a-z]+)?|equals|regex|starts-with|is-[a-z-]+|cost|latency|llm-rubric|grade|javascript|fn|eval|python"
    r"|ruby|webhook|similar|levenshtein|rouge-n|bleu|gleu|meteor|perplexity(?:-score)?|classifier|moderation|factuality"
    r"|model-graded-[a-z]+|answer-relevance|context-[a-z]+|g-eval|select-best|finish-reason|word-count|guardrails|file"
)
_CELL = re.compile(rf"(?s)((?:not-)?(?:{_TYPES}))(?:\(([\d.]+)\))?(?::(.*))?")


def split_commas(text: str) -> list[str]:
    return [part.strip().replace("\\,", ",") for part in re.split(r"(?<!\\),", text) if part.strip()]


def _from_cell(text: str) -> dict[str, Json]:
    match = _CELL.fullmatch(text.strip())
    if match is None:
        return {"type": "equals", "value": text.strip()}
    kind = match[1]
    value = (match[3] or "").strip() or None
    return {
        "type": kind,
        "threshold": match[2],
        "value": split_commas(value) if value and kind.endswith(("-any", "-all")) else value,
    }


def as_test(row: Fields) -> Fields:
    test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}}
    for name, cell in row.items():
        if name.lower().startswith("__expected"):
            test["assert"] += [_from_cell(str(cell))] if str(cell or "").strip() else []
        elif name.lower().startswith("__metadata:"):
            test["metadata"][name.partition(":")[2].removesuffix("[]")] = (
                split_commas(str(cell or "")) if name.endswith("[]") else str(cell)
            )
        elif not name.startswith("__"):
            test["vars"][name] = str(cell) if isinstance(cell, Cell) else cell
        elif cell:
            test[name.removeprefix("__").lower()] = str(cell)
    return row.like(test)
