"""promptfoo's tests: YAML, JSON Lines, or a table with `__expected` columns."""

import re
from typing import Any

from giteval.analysis.text import preview
from giteval.errors import invalid_plan
from giteval.records.base import Json
from giteval.records.codec import as_text
from giteval.suites.grids import Cell
from giteval.suites.importers.base import Imported
from giteval.suites.places import Fields, as_json, where

# In a cell, text before a colon is a type only if promptfoo knows it. Anything else is the expected answer.
_TYPES = (
    r"i?contains(?:-[a-z]+)?|equals|regex|starts-with|is-[a-z-]+|cost|latency|llm-rubric|grade|javascript|fn|eval|python"
    r"|ruby|webhook|similar|levenshtein|rouge-n|bleu|gleu|meteor|perplexity(?:-score)?|classifier|moderation|factuality"
    r"|model-graded-[a-z]+|answer-relevance|context-[a-z]+|g-eval|select-best|finish-reason|word-count|guardrails|file"
)
_CELL = re.compile(rf"(?s)((?:not-)?(?:{_TYPES}))(?:\(([\d.]+)\))?(?::(.*))?")
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TEST_KEYS = {"vars", "assert", "description", "metadata"}


class _UntranslatableError(Exception):
    pass


def recognises(row: Fields) -> bool:
    return any(key in ("vars", "assert") or key.lower().startswith("__expected") for key in row)


def _split(text: str) -> list[str]:
    return [part.strip().replace("\\,", ",") for part in re.split(r"(?<!\\),", text) if part.strip()]


def _from_cell(text: str) -> dict[str, Json]:
    match = _CELL.fullmatch(text.strip())
    if match is None:
        return {"type": "equals", "value": text.strip()}
    kind, value = match[1], (match[3] or "").strip() or None
    return {
        "type": kind,
        "threshold": match[2],
        "value": _split(value) if value and kind.endswith(("-any", "-all")) else value,
    }


def _from_table(row: Fields) -> Fields:
    test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}}
    for name, cell in row.items():
        if name.lower().startswith("__expected"):
            test["assert"] += [_from_cell(str(cell))] if str(cell or "").strip() else []
        elif name.lower().startswith("__metadata:"):
            test["metadata"][name.partition(":")[2].removesuffix("[]")] = (
                _split(cell) if name.endswith("[]") else str(cell)
            )
        elif not name.startswith("__"):
            test["vars"][name] = str(cell) if isinstance(cell, Cell) else cell
        elif cell:
            test[name.removeprefix("__").lower()] = str(cell)
    return row.like(test)


def _filled(value: Json, variables: dict[str, Json]) -> str:
    if not isinstance(value, str) or not value or value.startswith("file://"):
        raise _UntranslatableError("its value is not plain text")
    text = _VARIABLE.sub(lambda match: as_text(variables.get(match[1], match[0])), value)
    if re.search(r"\{[{%]", _VARIABLE.sub(lambda match: "" if match[1] in variables else match[0], value)):
        raise _UntranslatableError("its template needs more than the test's variables")
    return text


def _criteria(assertion: dict[str, Json], variables: dict[str, Json]) -> list[dict[str, Json]]:
    named, value, threshold = str(assertion.get("type")), assertion.get("value"), assertion.get("threshold")
    kind, no = named.removeprefix("not-"), "not_" * named.startswith("not-")
    if extra := assertion.keys() & {"transform", "rubricPrompt", "contextTransform"}:
        raise _UntranslatableError(f"it has a `{extra.pop()}`")
    if match := re.fullmatch(r"(i?)contains(-any|-all)?", kind):
        listed = value if isinstance(value, list) else _split(value) if match[2] and isinstance(value, str) else [value]
        texts, fold = [_filled(item, variables) for item in listed], {"ignore_case": True} if match[1] else {}
        if match[2] != "-all":
            return [{"check": f"{no}contains", "value": texts if len(texts) > 1 else texts[0], **fold}]
        if not no:
            return [{"check": "contains", "value": text, **fold} for text in texts]
    elif named == "equals":
        return [{"check": "equals", "value": (value and _filled(value, variables)) or ""}]
    elif kind in ("regex", "starts-with", "equals"):
        text = _filled(value, variables)
        pattern = text if kind == "regex" else rf"\A{re.escape(text)}" + r"\Z" * (kind == "equals")
        return [{"check": f"{no}regex", "value": pattern}]
    elif named == "is-json" and not isinstance(value, str):
        return [{"check": "json_schema", "value": as_json(value, exact=False) or {}}]
    elif named in ("cost", "latency") and re.fullmatch(r"\d*\.?\d+", str(threshold)):
        return [{"check": f"max_{named}", "value": float(str(threshold)) / (1000 if named == "latency" else 1)}]
    elif named in ("llm-rubric", "grade"):
        return [{"judge": _filled(value, variables), **({"min": as_json(threshold, exact=False)} if threshold else {})}]
    raise _UntranslatableError("giteval has no such check; a `python` check can do it")


def _assertions(test: Fields, place: str) -> list[Json]:
    listed = test.get("assert") or []
    if not isinstance(listed, list) or not isinstance(test.get("vars") or {}, dict):
        raise invalid_plan(
            place, "`vars` must be a mapping and `assert` a list. Put what a file:// holds in its place."
        )
    return listed


def read(rows: list[Fields], config: dict[str, Any]) -> Imported:
    imported, default = Imported("promptfoo"), config.get("defaultTest") or Fields("")
    if not isinstance(default, Fields):
        raise invalid_plan(rows[0].file, "`defaultTest` names a file. Put what that holds in its place.")
    prompts = config.get("prompts")
    if isinstance(prompts, list) and len(prompts) == 1 and isinstance(prompts[0], str) and _VARIABLE.search(prompts[0]):
        imported.agent = {"model": "openai/gpt-4o-mini", "prompt": str(prompts[0])}
    imported.untranslated += [
        f"{where(default, key)}: defaultTest's `{key}`" for key in default if key not in _TEST_KEYS
    ]
    for row in rows:
        test, place, criteria = row if {"vars", "assert"} & row.keys() else _from_table(row), where(row), []
        assertions = [*_assertions(default, place), *_assertions(test, place)]
        variables = as_json({**(default.get("vars") or {}), **(test.get("vars") or {})}, exact=True)
        for assertion in assertions:
            try:
                criteria += _criteria(assertion if isinstance(assertion, dict) else {}, variables)
            except _UntranslatableError as error:
                imported.untranslated.append(
                    f"{place}: {preview(as_text(as_json(assertion, exact=True)), 160)}: {error}"
                )
        imported.untranslated += [f"{place}: the test's `{key}`" for key in test if key not in _TEST_KEYS]
        expanded = [n for n, v in variables.items() if isinstance(v, list) or str(v).startswith("file://")]
        imported.untranslated += [
            f"{place}: the variable {name!r} is passed as it is, not loaded or expanded" for name in expanded
        ]
        values = list(variables.values())
        lone = values[0] if len(values) == 1 and isinstance(values[0], str) and not imported.agent else None
        case = {"input": lone or variables, "metadata": as_json(test.get("metadata"), exact=True), "criteria": criteria}
        imported.add(test.get("description"), case)
    return imported
