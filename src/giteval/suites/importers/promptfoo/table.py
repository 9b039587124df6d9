"""A row with `__expected` columns, as the test that it stands for."""

import re
from contextlib import suppress
from typing import Any

from giteval.records.base import Json
from giteval.suites.files.places import Fields
from giteval.suites.files.spreadsheets import Cell
from giteval.suites.importers.base import UntranslatableError

# In a cell, text before a colon is a type only if promptfoo knows it. Anything else is the expected answer.
_TYPES = (
    r"i?contains(?:-[a-z]+)?|equals|regex|starts-with|is-[a-z-]+|cost|latency|llm-rubric|grade|javascript|fn|eval|python"
    r"|ruby|webhook|similar|levenshtein|rouge-n|bleu|gleu|meteor|perplexity(?:-score)?|classifier|moderation|factuality"
    r"|model-graded-[a-z]+|answer-relevance|context-[a-z]+|g-eval|select-best|finish-reason|word-count|guardrails|file"
    r"|(?:agent|search)-rubric|conversation-relevance|pi|tool-call-f1|skill-used|trajectory:[a-z-]+|trace-[a-z-]+"
)
_CELL = re.compile(rf"(?s)((?:not-)?(?:{_TYPES}))(?:\(([\d.]+)\))?(?::(.*))?")


# In quotes, `""` and `\"` are a quote, and two backslashes are one. No `csv` dialect reads all of that.
_VALUE = re.compile(r"""(?s)(?:"((?:\\["\\]|""|[^"])*+)"\s*|([^",][^,]*))(?:,[\s,]*|\Z)""")
_THRESHOLD = re.compile(r"(?i)__config:__expected([1-9]\d{0,3})?:threshold")


def split_values(text: str) -> list[str]:
    """The values of `contains-any` and `contains-all`, as in `"1,000", free`."""
    text = re.sub(r"\A[\s,]+", "", text)
    values = []
    position = 0
    while position < len(text):
        if not (match := _VALUE.match(text, position)):
            raise UntranslatableError("its quotes do not pair up, or a comma is missing after one")
        values.append(match[2].strip() if match[2] else re.sub(r'\\(["\\])|"(")', r"\1\2", match[1]))
        position = match.end()
    return values


def _split_metadata(text: str) -> list[str]:
    return [part.strip().replace("\\,", ",") for part in re.split(r"(?<!\\),", text) if part.strip()]


def _from_cell(text: str) -> dict[str, Json]:
    match = _CELL.fullmatch(text.strip())
    if match is None:
        return {"type": "equals", "value": text.strip()}
    kind = match[1]
    value: Json = (match[3] or "").strip() or None
    if value and kind.endswith(("-any", "-all")):
        # A cell is split before its variables are filled in. One that cannot be is listed with the other assertions.
        with suppress(UntranslatableError):
            value = split_values(value)
    return {"type": kind, "threshold": match[2], "value": value}


def as_test(row: Fields) -> Fields:
    test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}}
    thresholds = {}
    for name, cell in row.items():
        if name.lower().startswith("__expected"):
            test["assert"] += [_from_cell(str(cell))] if str(cell or "").strip() else []
        elif name.lower().startswith("__metadata:"):
            test["metadata"][name.partition(":")[2].removesuffix("[]")] = (
                _split_metadata(str(cell or "")) if name.endswith("[]") else str(cell)
            )
        elif match := _THRESHOLD.fullmatch(name):
            thresholds[int(match[1] or 1)] = str(cell or "").strip()
        elif not name.startswith("__"):
            test["vars"][name] = str(cell) if isinstance(cell, Cell) else cell
        elif cell:
            test[name.removeprefix("__").lower()] = str(cell)
    # promptfoo counts only the cells that are filled.
    for number, assertion in enumerate(test["assert"], 1):
        if thresholds.get(number):
            assertion["threshold"] = thresholds[number]
    return row.like(test)
