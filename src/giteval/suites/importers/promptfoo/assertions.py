"""promptfoo's assertions, as criteria."""

import re
from typing import Any

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import items_of
from giteval.suites.files.places import as_json
from giteval.suites.importers.base import Imported, UntranslatableError, excerpt, place_of
from giteval.suites.importers.promptfoo.table import split_values
from giteval.suites.importers.trajectories import expected_call

_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_RUBRICS = ("llm-rubric", "grade")
_LIMITS = ("cost", "latency")
_NO_SUCH_CHECK = "giteval has no such check; a `python` check can do it"
_GOAL = "trajectory:goal-success"
_TOOL_SET = "tool-call-f1"


def criteria_for(assertions: list[Any], variables: dict[str, Json], place: str, imported: Imported) -> list[Json]:
    criteria: list[Json] = []
    for assertion in assertions:
        here = place_of(assertion, place)
        try:
            _check_translatable(assertion)
            kind = assertion.get("type")
            if kind == "assert-set" and isinstance(assertion.get("assert"), list):
                if _number(assertion.get("threshold")) not in (None, 1):
                    raise UntranslatableError("giteval cannot pass a set on part of its checks")
                criteria += criteria_for(assertion["assert"], variables, here, imported)
                read = {"assert", "threshold"}
            else:
                criteria += _criteria(assertion, variables)
                read = {"value", "threshold"} if kind in (*_RUBRICS, *_LIMITS, _GOAL, _TOOL_SET) else {"value"}
        except UntranslatableError as error:
            kind = assertion.get("type") if isinstance(assertion, dict) else None
            imported.leave_out(here, f"{excerpt(assertion)}: {error}", kind=f"{kind}: {error}")
        else:
            imported.leave_out_keys(assertion, {"type", *read}, here, f"the {kind} assertion's")
    return criteria


def _number(value: Any) -> float | None:
    return float(value) if re.fullmatch(r"\d{0,12}\.?\d+(e-\d+)?", str(value)) else None


def _check_translatable(assertion: Any) -> None:
    if not isinstance(assertion, dict):
        raise UntranslatableError("it is not a mapping with a `type`")
    if "$ref" in assertion:
        raise UntranslatableError("its `$ref` names nothing in this file")
    if _number(assertion.get("weight")) == 0:
        raise UntranslatableError("with a `weight` of 0 it never fails a test")
    for key in ("transform", "rubricPrompt", "contextTransform"):
        if key in assertion:
            raise UntranslatableError(f"it has a `{key}`")


def _filled(value: Json, variables: dict[str, Json]) -> str:
    if not isinstance(value, str) or not value or value.startswith(("file://", "package:")):
        raise UntranslatableError("its value is not plain text")
    if re.search(r"\{[{%]", _VARIABLE.sub(lambda match: "" if match[1] in variables else match[0], value)):
        raise UntranslatableError("its template needs more than the test's variables")
    for name in _VARIABLE.findall(value):
        if isinstance(variables[name], list) or str(variables[name]).startswith("file://"):
            raise UntranslatableError(f"its variable {name!r} is not plain text")
    return _VARIABLE.sub(lambda match: as_text(variables[match[1]]), value)


def _filled_json(value: Json, variables: dict[str, Json]) -> Json:
    if isinstance(value, dict):
        return {key: _filled_json(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled_json(item, variables) for item in value]
    return _filled(value, variables) if isinstance(value, str) and value else value


def _calls(items: list[Any], variables: dict[str, Json]) -> list[dict[str, Json]]:
    if not items:
        raise UntranslatableError("it names no tool")
    for item in items:
        if isinstance(item, dict) and (others := sorted(item.keys() - {"name", "args", "arguments"})):
            raise UntranslatableError(f"`tool_calls` has nothing for its `{others[0]}`")
    return [expected_call(_filled_json(as_json(item, exact=False), variables)) for item in items]


def _criteria(assertion: dict[str, Json], variables: dict[str, Json]) -> list[dict[str, Json]]:
    named = str(assertion.get("type"))
    value = assertion.get("value")
    threshold = _number(assertion.get("threshold"))
    kind = named.removeprefix("not-")
    no = "not_" * named.startswith("not-")
    if match := re.fullmatch(r"(i?)contains(-any|-all)?", kind):
        listed = split_values(_filled(value, variables)) if match[2] and isinstance(value, str) else value
        texts = [_filled(item, variables) for item in (listed if listed and isinstance(listed, list) else [listed])]
        fold = {"ignore_case": True} if match[1] else {}
        if match[2] != "-all":
            return [{"check": f"{no}contains", "value": texts if len(texts) > 1 else texts[0], **fold}]
        if not no:
            return [{"check": "contains", "value": text, **fold} for text in texts]
    elif named == "equals" and isinstance(value, dict | list):
        # As text, since a list in `value` would be a choice of answers.
        whole = as_json(value, exact=False)
        return [{"check": "json_match", "value": as_text(whole) if isinstance(whole, list) else whole, "exact": True}]
    elif named == "equals":
        return [{"check": "equals", "value": (value and _filled(value, variables)) or ""}]
    elif kind in ("regex", "starts-with", "equals"):
        text = _filled(value, variables)
        pattern = text if kind == "regex" else rf"\A{re.escape(text)}" + r"\Z" * (kind == "equals")
        return [{"check": f"{no}regex", "value": pattern}]
    elif named == "is-json" and not isinstance(value, str):
        return [{"check": "json_schema", "value": as_json(value, exact=False) or {}}]
    elif named in _LIMITS and threshold is not None:
        return [{"check": f"max_{named}", "value": threshold / (1000 if named == "latency" else 1)}]
    elif kind.startswith("trajectory:") or named == _TOOL_SET:
        return _tool_criteria(assertion, variables)
    elif named in _RUBRICS:
        if threshold is None and assertion.get("threshold") is not None:
            raise UntranslatableError("its `threshold` is not a number")
        return [{"judge": _filled(value, variables), **({"min": threshold} if threshold else {})}]
    raise UntranslatableError(_NO_SUCH_CHECK)


def _tool_criteria(assertion: dict[str, Json], variables: dict[str, Json]) -> list[dict[str, Json]]:
    named = str(assertion.get("type"))
    value = assertion.get("value")
    threshold = _number(assertion.get("threshold"))
    kind = named.removeprefix("not-")
    no = named != kind
    if named == _GOAL:
        goal = _filled(value.get("goal") if isinstance(value, dict) else value, variables)
        least = {"min": threshold} if threshold else {}
        return [{"judge": f"The agent reaches this goal: {goal}", "sees": "tool_calls", **least}]
    if named == _TOOL_SET:
        if assertion.get("threshold") is not None and threshold != 1:
            raise UntranslatableError("giteval cannot pass on part of the tools")
        names = (
            [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else items_of(value)
        )
        return [{"check": "tool_calls", "value": _calls(names, variables), "match": "any_order"}]
    if kind == "trajectory:tool-used":
        calls = _calls(items_of(value), variables)
        if not no or len(calls) == 1:
            return [{"check": "not_tool_called" if no else "tool_calls", "value": calls}]
    elif kind == "trajectory:tool-args-match" and isinstance(value, dict):
        if value.get("mode") not in (None, "partial"):
            raise UntranslatableError("giteval leaves free the arguments that are not listed")
        call = {key: item for key, item in value.items() if key != "mode"}
        return [
            {"check": "not_tool_called" if no else "tool_calls", "value": _calls([call], variables), "partial": True}
        ]
    elif named == "trajectory:tool-sequence":
        steps, mode = (value.get("steps"), value.get("mode")) if isinstance(value, dict) else (value, None)
        match_as = "exact" if mode == "exact" else "in_order"
        return [{"check": "tool_calls", "value": _calls(items_of(steps), variables), "match": match_as}]
    raise UntranslatableError(_NO_SUCH_CHECK)
