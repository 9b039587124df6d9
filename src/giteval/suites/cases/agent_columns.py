"""The columns for conversations, tools and worlds.

Data sets use these names for other things, so each is read only where the suite shows that it means them.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from giteval.records.agent_kinds import kinds_taking
from giteval.records.definitions import Case, Criterion
from giteval.suites.agents import shared_text
from giteval.suites.cases.column_names import plain_name
from giteval.suites.files.literals import parse_literal
from giteval.suites.files.places import Fields
from giteval.suites.files.spreadsheets import Cell
from giteval.suites.files.tables import Layout, ReadOptions
from giteval.suites.schema import TurnSpec
from giteval.wording import counted, listed

_FIELDS = ("turns", "simulated_user", "fixture", "setup", "context", "expected_tools")
_IDLE = {
    "expected_tools": "To check the calls, add `{check: tool_calls}` to `criteria`.",
    "simulated_user": "To have a model play the user, add `simulated_user: {model: NAME}` to the suite.",
    "setup": "If it is what a world starts from, give the suite a `fixture`.",
    "fixture": "If it names each case's world, set `columns: {fixture: fixture}` in the suite.",
}


def with_agent_columns(layout: Layout, rows: list[Fields], reading: ReadOptions, suite: Fields) -> Layout:
    used = _used(layout, rows, reading, suite)
    fields = [name for name in _FIELDS if name in reading.columns or used[name]]
    return replace(
        layout,
        names={**layout.names, **dict.fromkeys(fields, ())},
        required=() if {"turns", "simulated_user"}.intersection(fields) else layout.required,
        lists=(*layout.lists, "expected_tools"),
        structured=(*layout.structured, *fields),
        idle={name: advice for name, advice in _IDLE.items() if name not in fields},
    )


def unchecked_tools_notices(cases: Iterable[Case], criteria: Mapping[str, Criterion]) -> list[str]:
    """`criteria` are by hash. A Python check may ask for the expected calls."""
    reading = {
        name for name, c in criteria.items() if c.check == "python" or (c.check == "tool_calls" and c.value is None)
    }
    idle = [case.id for case in cases if case.expected_tools and reading.isdisjoint(case.criteria)]
    said = f"Nothing reads `expected_tools` in {counted(len(idle), 'case')}: {listed(idle, 3)}."
    return [f"{said} {_IDLE['expected_tools']}"] if idle else []


def _used(layout: Layout, rows: list[Fields], reading: ReadOptions, suite: Fields) -> dict[str, bool]:
    columns = {column: plain_name(column) for column in {column for row in rows for column in row}}

    def cells(field: str) -> list[Any]:
        source = reading.columns.get(field, field)
        found = [column for column, name in columns.items() if isinstance(source, str) and name == plain_name(source)]
        values = (row.get(column) for column in found for row in rows)
        return [(parse_literal(value) or value) if isinstance(value, Cell) else value for value in values if value]

    agent = suite["agent"] if isinstance(suite.get("agent"), dict) else {}
    inputs = {"input", "prompt", *layout.names["input"]}
    has_input = "input" in reading.columns or not inputs.isdisjoint(columns.values())
    turns = cells("turns")
    has_turns = any(map(_is_turns, turns)) or (bool(turns) and not has_input)
    owners = [suite, *(turn for cell in turns if has_turns for turn in _mappings(cell))]
    criteria = [
        c for cell in (*(owner.get("criteria") for owner in owners), *cells("criteria")) for c in _mappings(cell)
    ]
    has_world = bool(shared_text(suite, "fixture")) or "fixture" in reading.columns
    has_world = has_world or any(c.get("of") or "world" in str(c.get("sees")) for c in criteria)
    users = [cell for cell in cells("simulated_user") if isinstance(cell, dict)]
    has_user = bool(users) and bool(suite.get("simulated_user") or any({"goal", "model"} <= u.keys() for u in users))
    expects_tools = any(c.get("check") == "tool_calls" and c.get("value") is None for c in criteria)
    has_context = has_turns or has_world or has_user or expects_tools or "context" in suite or "context" in agent
    contexts = cells("context") if has_context and any(kind in agent for kind in kinds_taking("context")) else []
    return {
        "turns": has_turns,
        "simulated_user": has_user,
        "fixture": has_world,
        "setup": has_world,
        "context": bool(contexts) and all(isinstance(cell, dict) for cell in contexts),
        "expected_tools": expects_tools,
    }


def _mappings(value: Any) -> Iterator[dict[str, Any]]:
    return (item for item in (value if isinstance(value, list) else ()) if isinstance(item, dict))


def _is_turns(value: Any) -> bool:
    turns = list(_mappings(value))
    is_ours = all(turn.keys() <= TurnSpec.model_fields.keys() for turn in turns)
    return bool(turns) and len(turns) == len(value) and "user" in turns[0] and is_ours
