"""LangSmith's exports. `outputs` is the gold in a data set, and what a system said in an experiment."""

import re
from collections.abc import Mapping

from giteval.errors import invalid_plan
from giteval.suites.cases.column_names import ANSWER_NAMES, plain_name, says_gold
from giteval.suites.files.literals import parse_literal
from giteval.suites.files.places import Fields
from giteval.suites.files.spreadsheets import Cell
from giteval.suites.importers.base import Imported
from giteval.suites.importers.columns import NAMES

_PART = re.compile(r"(input|output|reference)(?:_outputs?)?s?[._](.+)")
_GROUPS = ("inputs", "outputs", "reference", "reference_outputs")
_TRAJECTORIES = ("trajectory", "expected_trajectory", "expected_steps", "tool_calls", *NAMES["expected_tools"])
_OF_A_RUN = re.compile(r"feedback.*|execution_time|run_(id|type)|trace_id|session_(id|name)|latency|start_time|status")


def recognises(present: list[str]) -> bool:
    names = set(map(plain_name, present))
    return not names & set(NAMES["input"]) and any(re.fullmatch(r"inputs|inputs?[._].+", name) for name in names)


def flattened(row: Fields) -> Fields:
    """With a column such as `inputs.question` for each part of a group."""
    flat = row.like({})
    for column, value in row.items():
        parts = (parse_literal(value) if isinstance(value, Cell) else value) if plain_name(column) in _GROUPS else None
        flat |= {f"{column}.{key}": part for key, part in parts.items()} if isinstance(parts, dict) else {column: value}
    return flat


def mapping(
    present: list[str], mapped: Mapping[str, str], has_dots: bool, file: str, imported: Imported
) -> dict[str, list[str]]:
    """The columns of the fields that the user has not named. Several inputs make one mapping."""
    groups: dict[str, dict[str, str]] = {"input": {}, "output": {}, "reference": {}}
    taken = set(map(plain_name, mapped.values()))
    for column in present:
        name = plain_name(column)
        match = _PART.fullmatch(f"{name}.output" if name in _GROUPS else name)
        if match and name not in taken and match[2] not in ("tokens", "cost", "example_id"):
            groups[match[1]][column] = match[2]

    def main(group: str, field: str) -> list[str]:
        parts = {
            column: part for column, part in groups[group].items() if part not in NAMES["contexts"] + _TRAJECTORIES
        }
        usual = (*ANSWER_NAMES, *NAMES["answer"], *NAMES["expected"])
        found = [column for column, part in parts.items() if part in usual or says_gold(part)] or list(parts)
        if len(found) > 1 and field not in mapped:
            message = f"both {found[0]!r} and {found[1]!r} could be {field!r}."
            raise invalid_plan(file, f"{message} Choose with `--column {field}=HEADER`.")
        return found

    def calls(group: str) -> list[str]:
        return [column for column, part in groups[group].items() if part in _TRAJECTORIES]

    found = {"input": list(groups["input"])}
    others = [column for column in present if not any(column in group for group in groups.values())]
    has_gold = groups["reference"] or any(plain_name(c) in NAMES["expected"] or says_gold(c) for c in others)
    if has_gold or "expected" in mapped or any(_OF_A_RUN.fullmatch(plain_name(column)) for column in others):
        found |= {"expected": main("reference", "expected"), "answer": main("output", "answer")}
        found |= {"expected_tools": calls("reference"), "tools": calls("output")}
        found["contexts"] = [column for column, part in groups["output"].items() if part in NAMES["contexts"]]
    elif "answer" not in mapped and (gold := main("output", "expected") or calls("output")):
        said = f"`--column answer={gold[0]}`"
        # An experiment's table has dotted headers, and a data set's has not.
        if has_dots:
            message = f"{gold[0]!r} may be the gold or what a system said."
            raise invalid_plan(file, f"{message} Pass `--column expected={gold[0]}` or {said}.")
        found |= {"expected": main("output", "expected"), "expected_tools": calls("output")}
        imported.note(f"The column {gold[0]!r} is taken for the gold. If it is what a system said, pass {said}.")
    return {field: columns for field, columns in found.items() if columns and field not in mapped}


def part_name(column: str) -> str:
    return re.sub(r"(?i)^inputs?[._ ]", "", column.strip())
