"""Which columns of a data set hold each field."""

import re
from collections.abc import Mapping

from giteval.errors import invalid_plan, nearest
from giteval.suites.cases.column_names import ANSWER_NAMES, GOLD_NAMES, plain_name, says_gold
from giteval.suites.cases.layouts import CASES, RECORDED
from giteval.suites.importers.base import Imported

# Each field, with its names in order of preference.
NAMES = {
    "id": ("id", "name", *CASES.names["id"]),
    "input": ("input", *CASES.names["input"], "prompt"),
    "expected": ("expected", *(name for name in GOLD_NAMES if name != "answers")),
    "answer": ("actual_output", *RECORDED.names["answer"], "model_answer", "generated_answer", "predicted_answer"),
    "contexts": (*RECORDED.names["contexts"], "contexts"),
    "tools": ("tools_called", "tool_calls"),
    "expected_tools": ("expected_tools", "reference_tool_calls", "expected_tool_calls", "reference_trajectory"),
    "turns": ("turns", "messages"),
    "scenario": ("scenario",),
    "choices": ("choices",),
    "sources": (),
    "tags": ("tags",),
    "metadata": ("metadata", "additional_metadata"),
}
# Beside one of these, `answer` may be the gold or what a system said.
_DOUBTFUL = re.compile(r"(.+_)?(answer|solution|label|correct|gold|truth|verdict|score)|(gold|correct|expected)_.+")

Columns = dict[str, list[str]]


def check_mapping(present: list[str], mapped: Mapping[str, str], file: str) -> None:
    for target, name in mapped.items():
        if target not in NAMES:
            raise invalid_plan(file, f"`--column` has no field {target!r}. It takes: {', '.join(NAMES)}.")
        if plain_name(name) not in map(plain_name, present):
            raise invalid_plan(file, f"`--column` names {name!r}, which is not here. {nearest(name, present)}")


def assign(present: list[str], mapped: Mapping[str, list[str]], file: str, imported: Imported) -> Columns:
    """Each field's columns, best first: the rows of a JSON file need not have the same keys."""
    free = list(present)

    def take(*names: str) -> list[str]:
        found = list(dict.fromkeys(c for name in names for c in free if plain_name(c) == plain_name(name)))
        free[:] = [column for column in free if column not in found]
        return found

    columns = {target: take(*names) for target, names in mapped.items()}
    columns |= {target: take(*names) for target, names in NAMES.items() if target not in mapped}
    if "expected" not in mapped:
        columns["expected"] += take(*filter(says_gold, free), "answers")
    answers = take(*ANSWER_NAMES)
    if columns["expected"] or (columns["contexts"] and not columns["answer"]):
        columns["answer"] += answers if "answer" not in mapped else []
    elif answers:
        columns["expected"] = answers
        said = f"`--column answer={answers[0]}`"
        rivals = [column for column in free if _DOUBTFUL.fullmatch(plain_name(column))]
        if rivals and not columns["answer"]:
            message = f"beside {rivals[0]!r}, {answers[0]!r} may be the gold or what a system said."
            raise invalid_plan(file, f"{message} Name the gold with `--column expected=HEADER`, or pass {said}.")
        imported.note(f"The column {answers[0]!r} is taken for the gold. If it is what a system said, pass {said}.")
    if not (columns["input"] or columns["turns"] or columns["scenario"]):
        has = ", ".join(repr(column[:40]) for column in present[:20])
        raise invalid_plan(file, f"this has no input; it has {has}. Name its column with `--column input=HEADER`.")
    return columns
