"""What only DeepEval's goldens have: joined contexts, expectations and a persona."""

import re

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import items_of
from giteval.suites.importers.base import Imported

_WITH_SOURCE = re.compile(r"(?s)deepeval_source=(.*?),deepeval_context=(.*)")
_MUST_NOT = "The agent does not do the following, which is forbidden"
_RUBRICS = {"must": "The agent meets this requirement", "must_not": _MUST_NOT, "mustNot": _MUST_NOT}


def split_contexts(text: str) -> list[str]:
    """DeepEval joins them with bars and escapes none, so a Markdown table has to be told by its shape."""
    parts = text.split("|") if text else []
    return [text] if any(re.fullmatch(r"\s*(:?-{3,}:?\s*)?", part) for part in parts) else parts


def with_source(context: Json) -> Json:
    match = _WITH_SOURCE.fullmatch(context) if isinstance(context, str) else None
    return {"text": match[2], "source": match[1]} if match else context


def are_expectations(value: Json) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint(_RUBRICS)


def expectation_criteria(expectations: Json, place: str, imported: Imported, *, has_calls: bool) -> list[Json]:
    """A judge that is to see the calls is pending where they are unknown, so it sees them only with `has_calls`."""
    imported.leave_out_keys(expectations, _RUBRICS, place, "the expectations'")
    sees = {"sees": "tool_calls"} if has_calls else {}
    criteria = [
        {"id": "must" if key == "must" else "must_not", "judge": f"{rubric}: {as_text(condition).strip()}", **sees}
        for key, rubric in _RUBRICS.items()
        for condition in items_of(expectations.get(key))
        if as_text(condition).strip()
    ]
    if criteria and not has_calls:
        imported.note("If a `must` or `must_not` is about what the agent does with tools, give it `sees: tool_calls`.")
    return criteria


def described_user(persona: Json, description: Json, place: str, imported: Imported) -> list[str]:
    """The lines that tell a simulated user who they are. DeepEval repeats a persona's text in `user_description`."""
    fields = persona if isinstance(persona, dict) else {"characteristics": persona}
    read = {"name": "Name: ", "characteristics": "", "metadata": "Details: "}
    imported.leave_out_keys(fields, read, place, "the persona's")
    lines = [f"{label}{as_text(fields[key])}" for key, label in read.items() if fields.get(key)]
    return list(dict.fromkeys([*lines, *([as_text(description)] if description else [])]))
