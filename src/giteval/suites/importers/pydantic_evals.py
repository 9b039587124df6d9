"""pydantic-evals' data sets, with their evaluators as criteria."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from pydantic import TypeAdapter, ValidationError

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import items_of
from giteval.runtime.messages.chat import is_chat
from giteval.suites.files.places import Items, Plain, as_json, where
from giteval.suites.importers.base import Imported, UntranslatableError, place_of
from giteval.suites.importers.shapes import list_in, mapping_in, text_in, typed
from giteval.suites.importers.trajectories import expected_call

_SET_KEYS = {"$schema", "name", "cases", "evaluators"}
_CASE_KEYS = {"name", "inputs", "metadata", "expected_output", "evaluators"}
_JSON_TYPES = {"dict": "object", "list": "array", "int": "integer", "float": "number", "bool": "boolean"}
_FAILED_CALLS = "A call that raised an error counts as made here, and in pydantic-evals only with `include_failed`."


def recognises(document: Any) -> bool:
    cases = document.get("cases") if isinstance(document, dict) else None
    rows = [case for case in items_of(cases) if isinstance(case, dict) and "inputs" in case]
    has_evaluators = any("evaluators" in owner for owner in (document, *rows)) if rows else False
    return has_evaluators or (bool(rows) and all(row.keys() <= _CASE_KEYS for row in rows))


def read(document: dict[str, Any], file: str) -> Imported:
    imported = Imported("pydantic-evals")
    shared = _placed_evaluators(document, file)
    for number, case in enumerate(items_of(document["cases"]), 1):
        place = place_of(case, f"{file}, case {number}")
        try:
            _add(mapping_in(case, "case"), shared, place, imported)
        except UntranslatableError as error:
            imported.leave_out(place, f"this case: {error}")
    imported.leave_out_keys(document, _SET_KEYS, file, "the file's")
    return imported


def _placed_evaluators(owner: dict[str, Any], place: str) -> list[tuple[Any, str]]:
    specs = list_in(owner.get("evaluators"), "evaluators")
    return [(spec, where(specs, index) if isinstance(specs, Items) else place) for index, spec in enumerate(specs)]


def _add(written: dict[str, Any], shared: list[tuple[Any, str]], place: str, imported: Imported) -> None:
    if typed(written.get("inputs")) is None:
        raise UntranslatableError("it has no `inputs`")
    asked = as_json(written["inputs"], exact=True)
    if not (isinstance(asked, str | dict) or is_chat(asked)):
        imported.note("An input that is a list or a number is sent as its JSON text.")
        asked = as_text(asked)
    gold = _output(written.get("expected_output"))
    criteria = []
    for spec, here in (*_placed_evaluators(written, place), *shared):
        criteria += _criteria_for(spec, gold, here, imported)
    if not criteria and gold is not None:
        criteria = [{"check": "json_match"} if isinstance(gold, dict | list) else {"metric": "answer_correctness"}]
        rule = next(iter(criteria[0].values()))
        imported.note(f"Where no evaluator is translated, `expected_output` is held to {rule}. Check that.")
    metadata = typed(written.get("metadata"))
    case = {
        "input": asked,
        "expected": None if gold is None else [gold if isinstance(gold, dict) else as_text(gold)],
        "metadata": metadata if isinstance(metadata, dict | None) else {"metadata": metadata},
        "criteria": criteria,
    }
    imported.leave_out_keys(written, _CASE_KEYS, place, "the case's")
    imported.add(None if _output(written.get("name")) is None else written["name"], case)


def _output(value: Any) -> Json:
    return None if isinstance(value, Plain) and value == "~" else typed(value)


def _name_and_arguments(spec: Any) -> tuple[str, list[Any] | dict[str, Any]]:
    """From `Name`, `{Name: value}`, `{Name: {key: value}}` or `{name: Name, arguments: ...}`."""
    if isinstance(spec, str):
        return str(spec), {}
    if isinstance(spec, dict) and spec.keys() == {"name", "arguments"}:
        return str(spec["name"]), spec["arguments"] if isinstance(spec["arguments"], list | dict) else {}
    if not isinstance(spec, dict) or len(spec) != 1:
        raise UntranslatableError("it is neither a name nor a mapping from one name to its arguments")
    [(name, value)] = spec.items()
    return name, value if isinstance(value, dict) else [value]


def _criteria_for(spec: Any, gold: Json, place: str, imported: Imported) -> list[dict[str, Json]]:
    label = "an evaluator"
    try:
        name, arguments = _name_and_arguments(spec)
        label = f"the evaluator `{name[:80]}`"
        if name not in _EVALUATORS:
            raise UntranslatableError("giteval has no such check; a `python` check can do it")
        first, translate = _EVALUATORS[name]
        given = dict(arguments) if isinstance(arguments, dict) else dict(zip([first], arguments, strict=False))
        evaluator = _Evaluator(given, gold, imported)
        own_id = evaluator.take("evaluation_name")
        criteria = translate(evaluator)
    except UntranslatableError as error:
        imported.leave_out(place, f"{label}: {error}")
        return []
    imported.leave_out_keys(given, (), place, f"of {label}, its")
    return [({"id": str(own_id)[:200]} if own_id else {}) | criterion for criterion in criteria]


@dataclass
class _Evaluator:
    # Those that have not been translated yet.
    arguments: dict[str, Any]
    gold: Json
    imported: Imported

    def take(self, name: str, default: Json = None) -> Json:
        return _output(self.arguments.pop(name, default))

    def text(self, name: str) -> str:
        return text_in(self.arguments.pop(name, None), name)

    def parsed(self, name: str, kind: type, default: Json = None) -> Any:
        """As pydantic reads it, to which `no` is false and `PT2S` is two seconds."""
        try:
            return TypeAdapter(kind).validate_python(self.take(name, default))
        except ValidationError:
            raise UntranslatableError(f"its `{name}` is no {kind.__name__}") from None

    def calls(self, name: str) -> list[dict[str, Json]]:
        if name not in self.arguments:
            raise UntranslatableError(f"it has no `{name}`")
        return [{"name": text_in(tool, name)} for tool in list_in(self.arguments.pop(name), name)]

    def note_failed_calls(self, *, counted: bool = False) -> None:
        if not self.parsed("include_failed", bool, counted):
            self.imported.note(_FAILED_CALLS)

    def note_judge(self, *, is_score: bool = False) -> None:
        shown = [self.parsed(name, bool, False) for name in ("include_input", "include_expected_output")]
        if not all(shown):
            self.imported.note(
                "A judge here always sees the input and the gold, which pydantic-evals may hide from it."
            )
        if is_score:
            self.imported.note("A judge that only gives a score in pydantic-evals decides here, so check its `min`.")


def _equality(value: Json) -> dict[str, Json]:
    return {"check": "equals"} if isinstance(value, str) else {"check": "json_match", "exact": True}


def _equals(evaluator: _Evaluator) -> list[dict[str, Json]]:
    if (value := evaluator.take("value")) is None:
        raise UntranslatableError("an agent cannot answer with no value")
    return [_equality(value) | {"value": value if isinstance(value, dict) else as_text(value)}]


def _equals_expected(evaluator: _Evaluator) -> list[dict[str, Json]]:
    return [] if evaluator.gold is None else [_equality(evaluator.gold)]


def _contains(evaluator: _Evaluator) -> list[dict[str, Json]]:
    value = evaluator.take("value")
    as_strings = evaluator.parsed("as_strings", bool, False)
    folding = {} if evaluator.parsed("case_sensitive", bool, True) else {"ignore_case": True}
    if isinstance(value, dict) and not as_strings:
        if any(isinstance(item, dict | list) for item in value.values()):
            evaluator.imported.note("`json_match` allows further keys at every depth, and `Contains` only at the top.")
        return [{"check": "json_match", "value": value}]
    if isinstance(value, dict | list | bool | None) or value == "":
        raise UntranslatableError("its `value` is not text, a number or a mapping")
    if not (as_strings or isinstance(value, str)):
        return [{"check": "json_schema", "value": {"type": "array", "contains": {"const": value}}}]
    if not (as_strings or isinstance(evaluator.gold, str)):
        evaluator.imported.note("`contains` searches the answer's text, and `Contains` the items or keys of JSON.")
    return [{"check": "contains", "value": as_text(value), **folding}]


def _is_instance(evaluator: _Evaluator) -> list[dict[str, Json]]:
    if (name := evaluator.text("type_name")) not in _JSON_TYPES:
        raise UntranslatableError("an answer here has no class; a `json_schema` check can hold it to a shape")
    return [{"check": "json_schema", "value": {"type": _JSON_TYPES[name]}}]


def _max_duration(evaluator: _Evaluator) -> list[dict[str, Json]]:
    return [{"check": "max_latency", "value": evaluator.parsed("seconds", timedelta).total_seconds()}]


def _llm_judge(evaluator: _Evaluator) -> list[dict[str, Json]]:
    criterion = {"judge": evaluator.text("rubric")}
    evaluator.take("score")
    evaluator.note_judge(is_score=evaluator.take("assertion") is False)
    return [criterion]


def _structured_judge(evaluator: _Evaluator) -> list[dict[str, Json]]:
    questions = evaluator.arguments.pop("questions", None)
    if isinstance(questions, dict):
        criteria = [{"id": name[:200], "judge": text_in(rubric, "questions")} for name, rubric in questions.items()]
    else:
        criteria = [{"judge": f"The answer to this question is yes: {text_in(questions, 'questions')}"}]
    evaluator.note_judge()
    return criteria


def _g_eval(evaluator: _Evaluator) -> list[dict[str, Json]]:
    steps = list_in(evaluator.take("evaluation_steps"), "evaluation_steps")
    rubric = "\n".join([evaluator.text("criteria"), *(f"{n}. {as_text(step)}" for n, step in enumerate(steps, 1))])
    evaluator.note_judge(is_score=True)
    return [{"judge": rubric, "scale": evaluator.take("score_range", [1, 5])}]


def _tool_correctness(evaluator: _Evaluator) -> list[dict[str, Json]]:
    calls = evaluator.calls("expected_tools")
    evaluator.note_failed_calls()
    match = "includes" if evaluator.parsed("allow_extra", bool, False) else "any_order"
    return [{"check": "tool_calls", "value": calls, "match": match}]


def _trajectory_match(evaluator: _Evaluator) -> list[dict[str, Json]]:
    calls = evaluator.calls("expected_trajectory")
    evaluator.note_failed_calls()
    evaluator.imported.note("`TrajectoryMatch` only gives a score in pydantic-evals. Here it must be the full one.")
    match = "any_order" if evaluator.take("order") == "any_order" else "exact"
    return [{"check": "tool_calls", "value": calls, "match": match}]


def _argument_correctness(evaluator: _Evaluator) -> list[dict[str, Json]]:
    args = mapping_in(evaluator.take("expected_arguments"), "expected_arguments")
    call = expected_call({"name": evaluator.text("tool_name"), "args": args})
    if evaluator.arguments.get("match_mode") == "subset":
        evaluator.take("match_mode")
    evaluator.note_failed_calls()
    evaluator.imported.note("`ArgumentCorrectness` looks at one call of the tool. Here any of its calls may match.")
    return [{"check": "tool_calls", "value": [call]}]


def _max_tool_calls(evaluator: _Evaluator) -> list[dict[str, Json]]:
    if evaluator.take("max_calls") != 0:
        raise UntranslatableError("giteval has no check that counts calls; a `python` check can do it")
    evaluator.note_failed_calls(counted=True)
    return [{"check": "tool_calls", "value": [], "match": "exact"}]


# Each with its first argument, which is the one that the short form gives.
_EVALUATORS: dict[str, tuple[str, Callable[[_Evaluator], list[dict[str, Json]]]]] = {
    "Equals": ("value", _equals),
    "EqualsExpected": ("evaluation_name", _equals_expected),
    "Contains": ("value", _contains),
    "IsInstance": ("type_name", _is_instance),
    "MaxDuration": ("seconds", _max_duration),
    "LLMJudge": ("rubric", _llm_judge),
    "StructuredJudge": ("questions", _structured_judge),
    "GEval": ("criteria", _g_eval),
    "ToolCorrectness": ("expected_tools", _tool_correctness),
    "TrajectoryMatch": ("expected_trajectory", _trajectory_match),
    "ArgumentCorrectness": ("tool_name", _argument_correctness),
    "MaxToolCalls": ("max_calls", _max_tool_calls),
}
