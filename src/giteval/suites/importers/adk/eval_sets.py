"""ADK's eval sets as cases: today's form, and the older lists of queries."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from giteval.model_names import SMALL_MODEL
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import value_at
from giteval.suites.files.text import shown
from giteval.suites.importers.adk.config import AdkRubric, AdkScoring, rubrics_in, scoring_beside
from giteval.suites.importers.base import Imported, UntranslatableError, place_of
from giteval.suites.importers.shapes import list_in, mapping_in, snake_fields, text_in, typed
from giteval.suites.importers.trajectories import expected_call

_ENDINGS = (".test.json", ".evalset.json")
# ADK makes these calls itself, and leaves them out when it compares.
_OWN_CALLS = ("adk_request_credential", "adk_request_confirmation")
# Beside those that are read, the keys that only say how the case was recorded.
_SET_KEYS = ("eval_set_id", "name", "description", "eval_cases", "creation_timestamp")
_CASE_KEYS = ("eval_id", "conversation", "conversation_scenario", "session_input", "rubrics", "creation_timestamp")
_TURN_KEYS = (
    *("user_content", "final_response", "intermediate_data", "rubrics"),
    *("invocation_id", "creation_timestamp", "duration", "model_duration", "tool_duration", "app_details"),
)
_MAX_TURNS = 20
_FREE_ARGUMENTS = "ADK also fails a call for an argument that was not expected, which `tool_calls` leaves free."
_OVERLAP = (
    "`token_f1` stands for ADK's `response_match_score`. ADK's ROUGE-1 also stems words and counts articles, "
    "so scores differ a little."
)


def recognises(document: Any, file: Path) -> bool:
    if isinstance(document, dict):
        return "eval_cases" in document or "evalCases" in document
    rows = document if isinstance(document, list) else []
    turns = [turn for row in rows for turn in (value_at(row, ["data"]) if _is_older_case(row) else [row])]
    queries = [turn for turn in turns if isinstance(turn, dict) and "query" in turn]
    return any("expected_tool_use" in turn or file.name.lower().endswith(_ENDINGS) for turn in queries)


def _is_older_case(row: Any) -> bool:
    return isinstance(value_at(row, ["data"]), list)


def read(document: Any, file: Path, encoding: str | None) -> Imported:
    imported = Imported("Google ADK")
    scoring = scoring_beside(file, encoding, imported)
    is_older = isinstance(document, list)
    if not is_older:
        fields = snake_fields(document, "top level")
        imported.description = as_text(fields.get("description") or "")
        imported.leave_out_keys(fields, _SET_KEYS, shown(file), "the file's")
        cases = list_in(fields.get("eval_cases"), "eval_cases")
    elif any(map(_is_older_case, document)):
        cases = document
    else:
        # A test file is one session.
        cases = [{"name": file.name.partition(".")[0], "data": document}]
    for number, written in enumerate(cases, 1):
        reader = _EvalCaseReader(scoring, imported, place_of(written, f"{shown(file)}, case {number}"))
        try:
            reader.add(reader.updated(written) if is_older else written)
        except UntranslatableError as error:
            imported.leave_out(reader.place, f"this case: {error}")
    return imported


def _parts(content: Any, name: str) -> list[dict[str, Any]]:
    return [snake_fields(part, "parts") for part in list_in(mapping_in(content, name).get("parts"), "parts")]


def _text(parts: list[dict[str, Any]]) -> str:
    return "\n".join(as_text(part["text"]) for part in parts if part.get("text") and not typed(part.get("thought")))


def _input_part(part: dict[str, Any]) -> dict[str, Json]:
    if "text" in part:
        return {"type": "text", "text": str(as_text(part["text"]))}
    if kind := next((key for key in ("inline_data", "file_data") if key in part), None):
        return {kind: typed(snake_fields(part[kind], kind))}
    raise UntranslatableError(f"the user sends a `{next(iter(part))}`, which is neither text nor an attachment")


def _user_says(turn: dict[str, Any]) -> str | list[dict[str, Json]]:
    parts = list(filter(None, _parts(turn.get("user_content"), "user_content")))
    if all("text" in part for part in parts):
        return text_in(_text(parts), "user_content")
    return list(map(_input_part, parts))


def _persona(persona: dict[str, Any]) -> list[str]:
    behaviours = [snake_fields(item, "behaviors") for item in list_in(persona.get("behaviors"), "behaviors")]
    orders = [order for item in behaviours for order in list_in(item.get("behavior_instructions"), "behaviors")]
    lines = [as_text(line) for line in (persona.get("description"), *orders) if line]
    return [line.replace("{{ stop_signal }}", "[DONE]") for line in lines]


@dataclass
class _EvalCaseReader:
    scoring: AdkScoring
    imported: Imported
    place: str

    def updated(self, written: Any) -> dict[str, Any]:
        """A case of the older form, in today's. Keys that are not known stay, to be listed."""
        case = dict(mapping_in(written, "case"))
        turns = []
        for item in list_in(case.pop("data", None), "data"):
            turn = dict(mapping_in(item, "data"))
            uses = [
                mapping_in(u, "expected_tool_use")
                for u in list_in(turn.pop("expected_tool_use", None), "expected_tool_use")
            ]
            for use in uses:
                self.imported.leave_out_keys(use, ("tool_name", "tool_input"), self.place, "a call's")
            calls = [{"name": use.get("tool_name"), "args": use.get("tool_input")} for use in uses]
            turn["user_content"] = {"parts": [{"text": text_in(turn.pop("query", None), "query")}]}
            turn["final_response"] = {"parts": [{"text": turn.pop("reference", None)}]}
            turns.append(turn | {"intermediate_data": {"tool_uses": calls}})
        known = {"eval_id": case.pop("name", None), "session_input": case.pop("initial_session", None)}
        return case | known | {"conversation": turns}

    def add(self, written: Any) -> None:
        fields = snake_fields(written, "case")
        rubrics = [*self.scoring.rubrics, *self._own_rubrics(fields)]
        turns = [snake_fields(turn, "conversation") for turn in list_in(fields.get("conversation"), "conversation")]
        if turns:
            case = self._conversation(turns, rubrics)
        elif scenario := snake_fields(fields.get("conversation_scenario"), "conversation_scenario"):
            case = self._scenario(scenario, rubrics)
        else:
            raise UntranslatableError("it has no conversation")
        session = snake_fields(fields.get("session_input"), "session_input")
        if state := session.get("state"):
            case["metadata"] = {"session_state": typed(state)}
            self.imported.leave_out(self.place, "the session's `state`, which is only kept in `metadata`")
        read = ("app_name", "user_id", "session_id", "state")
        self.imported.leave_out_keys(session, read, self.place, "the session's")
        self.imported.leave_out_keys(fields, _CASE_KEYS, self.place, "the case's")
        self.imported.add(fields.get("eval_id"), case)

    def _own_rubrics(self, owner: dict[str, Any]) -> list[AdkRubric]:
        if rubrics := rubrics_in(owner.get("rubrics")):
            self.imported.note("Every rubric of a case is judged here, and in ADK only under a criterion of its type.")
        return rubrics

    def _scenario(self, scenario: dict[str, Any], rubrics: list[AdkRubric]) -> dict[str, Json]:
        persona = scenario.get("user_persona")
        if isinstance(persona, str):
            self.imported.leave_out(self.place, f"the persona {persona[:60]!r}, whose text is in ADK's code")
        who = _persona(persona) if isinstance(persona, dict) else []
        plan = text_in(scenario.get("conversation_plan"), "conversation_plan")
        if not rubrics:
            self.imported.note("A scenario with no rubric is judged by whether its plan is carried out. Check that.")
        carried_out = {"id": "plan", "judge": f"The agent does all that the user wants in this plan: {plan}"}
        return {
            "turns": [{"user": text_in(scenario.get("starting_prompt"), "starting_prompt")}],
            "simulated_user": {"model": SMALL_MODEL, "goal": "\n".join([*who, plan]), "max_turns": _MAX_TURNS},
            "criteria": [dict(rubric.criterion) for rubric in rubrics] or [carried_out],
        }

    def _conversation(self, turns: list[dict[str, Any]], rubrics: list[AdkRubric]) -> dict[str, Json]:
        said = list(map(_user_says, turns))
        each = [rubric for rubric in rubrics if not rubric.is_of_the_whole]
        whole = [dict(rubric.criterion) for rubric in rubrics if rubric.is_of_the_whole]
        if len(turns) == 1:
            gold = self._gold(turns[0], each, is_alone=True)
            asked = said[0] if isinstance(said[0], str) else [{"role": "user", "content": said[0]}]
            return {"input": asked, **gold, "criteria": gold["criteria"] + whole}
        self.imported.note("ADK holds the mean of a conversation's turns to a threshold. Here every turn must pass.")
        scripted = [
            {"user": text, **self._gold(turn, each, is_alone=False)} for text, turn in zip(said, turns, strict=True)
        ]
        return {"turns": scripted, "criteria": whole}

    def _gold(self, turn: dict[str, Any], rubrics: list[AdkRubric], *, is_alone: bool) -> dict[str, Json]:
        """What must hold of a turn. Where that is the whole case, its gold goes into the case's own fields."""
        scoring, imported = self.scoring, self.imported
        gold: dict[str, Json] = {}
        criteria: list[dict[str, Json]] = []

        def check(name: str, field: str, value: Json, **options: Json) -> None:
            if is_alone:
                gold[field] = value
            criteria.append({"check": name, **({} if is_alone else {"value": value}), **options})

        calls = self._calls(turn)
        if scoring.match == "exact" or (scoring.match and calls):
            check("tool_calls", "expected_tools", calls, match=scoring.match)
            if calls and not scoring.ignores_args:
                imported.note(_FREE_ARGUMENTS)
        elif calls:
            imported.leave_out(self.place, "its expected calls, since no criterion of the configuration compares them")
        reference = _text(_parts(turn.get("final_response"), "final_response")).strip()
        if reference and scoring.overlap:
            check("token_f1", "expected", reference, min=scoring.overlap)
            imported.note(_OVERLAP)
        if reference and scoring.judges_reference:
            criteria.append({"id": "reference", "judge": f"The answer agrees in substance with this one: {reference}"})
        if bool(reference) != bool(scoring.overlap or scoring.judges_reference):
            imported.leave_out(
                self.place,
                "its reference, since no criterion of the configuration compares it"
                if reference
                else "the comparison with a reference, in a turn that has none",
            )
        criteria += [dict(rubric.criterion) for rubric in (*rubrics, *self._own_rubrics(turn))]
        imported.leave_out_keys(turn, _TURN_KEYS, self.place, "a turn's")
        return gold | {"criteria": criteria}

    def _calls(self, turn: dict[str, Any]) -> list[dict[str, Json]]:
        data = snake_fields(turn.get("intermediate_data"), "intermediate_data")
        read = ("tool_uses", "tool_responses", "invocation_events")
        self.imported.leave_out_keys(data, read, self.place, "a turn's")
        events = [
            mapping_in(e, "invocation_events") for e in list_in(data.get("invocation_events"), "invocation_events")
        ]
        parts = [part for event in events for part in _parts(event.get("content"), "content")]
        written = [*list_in(data.get("tool_uses"), "tool_uses"), *filter(None, (p.get("function_call") for p in parts))]
        calls = [call for call in map(expected_call, typed(written)) if call["name"] not in _OWN_CALLS]
        return [{"name": call["name"]} for call in calls] if self.scoring.ignores_args else calls
