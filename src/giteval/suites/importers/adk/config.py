"""ADK's `test_config.json`, which says how the eval sets beside it are scored."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from giteval.errors import invalid_plan
from giteval.records.base import Json
from giteval.suites.files.json_reader import read_json
from giteval.suites.files.text import shown
from giteval.suites.importers.base import Imported, UntranslatableError
from giteval.suites.importers.shapes import list_in, mapping_in, snake_fields, text_in, typed

_NAME = "test_config.json"
_DEFAULTS = {"tool_trajectory_avg_score": 1.0, "response_match_score": 0.8}
# By name and by number. ADK's `ANY_ORDER` allows other calls, which giteval's `any_order` does not.
_MATCHES = {"EXACT": "exact", "0": "exact", "IN_ORDER": "in_order", "1": "in_order"} | dict.fromkeys(
    ("ANY_ORDER", "2"), "includes"
)
_OF_THE_ANSWER = "FINAL_RESPONSE_QUALITY"
_OF_THE_WHOLE = "TRAJECTORY_QUALITY"
_RUBRIC_TYPES = {
    "rubric_based_final_response_quality_v1": _OF_THE_ANSWER,
    "rubric_based_tool_use_quality_v1": "TOOL_USE_QUALITY",
    "rubric_based_multi_turn_trajectory_quality_v1": _OF_THE_WHOLE,
}


@dataclass(frozen=True)
class AdkRubric:
    criterion: dict[str, Json]
    # Otherwise it holds of each turn.
    is_of_the_whole: bool


@dataclass
class AdkScoring:
    # For `tool_calls`, if the calls are scored.
    match: str | None = None
    ignores_args: bool = False
    # The `min` of `token_f1`, if the overlap with the reference is scored.
    overlap: float | None = None
    judges_reference: bool = False
    rubrics: list[AdkRubric] = field(default_factory=list)


def rubrics_in(written: Any, kind: str | None = None) -> list[AdkRubric]:
    rubrics = []
    for item in list_in(written, "rubrics"):
        rubric = snake_fields(item, "rubrics")
        text = snake_fields(rubric.get("rubric_content"), "rubric_content").get("text_property")
        of = kind or rubric.get("type")
        criterion: dict[str, Json] = {"id": str(rubric.get("rubric_id") or "rubric")[:200]}
        criterion["judge"] = text_in(text, "text_property")
        criterion |= {} if of in (_OF_THE_ANSWER, None) else {"sees": "tool_calls"}
        rubrics.append(AdkRubric(criterion, of == _OF_THE_WHOLE))
    return rubrics


def scoring_beside(file: Path, encoding: str | None, imported: Imported) -> AdkScoring:
    path = file.with_name(_NAME)
    place = shown(path)
    has_config = path.is_file()
    try:
        config = snake_fields(read_json(path, encoding), "top level") if has_config else {"criteria": _DEFAULTS}
        criteria = mapping_in(config.get("criteria"), "criteria")
    except UntranslatableError as error:
        raise invalid_plan(place, f"{error}. Mend it, or move the eval set away from it.") from None
    imported.note(
        f"The criteria are from {place}."
        if has_config
        else f"There is no {_NAME} beside the file, so the criteria are ADK's defaults."
    )
    scoring = AdkScoring()
    for name, written in criteria.items():
        try:
            settings = snake_fields(written, name) if isinstance(written, dict) else {"threshold": written}
            _add_metric(scoring, name, settings := typed(settings))
        except UntranslatableError as error:
            imported.leave_out(place, f"the criterion `{name}`: {error}")
        else:
            imported.leave_out_keys(settings, (), place, f"of the criterion `{name}`, its")
    imported.leave_out_keys(config, ("criteria",), place, "the configuration's")
    return scoring


def _add_metric(scoring: AdkScoring, name: str, settings: dict[str, Json]) -> None:
    """Takes from `settings` each that it translates."""
    threshold: Json = settings.get("threshold")
    if name not in (*_DEFAULTS, "final_response_match_v2", *_RUBRIC_TYPES):
        raise UntranslatableError("giteval has no such check; a `judge` or a `python` check can do it")
    if type(threshold) not in (int, float) or not 0 <= threshold <= 1:
        raise UntranslatableError("its `threshold` is not a number from 0 to 1")
    if threshold == 0:
        raise UntranslatableError("with a `threshold` of 0 it never fails a case")
    # The others are means of passes, and only their full score has an equal here.
    if name == "response_match_score" or threshold == 1:
        del settings["threshold"]
    if name == "response_match_score":
        scoring.overlap = threshold
    elif name == "final_response_match_v2":
        scoring.judges_reference = True
    elif name in _RUBRIC_TYPES:
        scoring.rubrics += rubrics_in(settings.pop("rubrics", None), _RUBRIC_TYPES[name])
    elif match := _MATCHES.get(re.sub(r"[- ]", "_", str(settings.pop("match_type", "EXACT")).strip().upper())):
        scoring.match, scoring.ignores_args = match, settings.pop("ignore_args", False) is True
    else:
        raise UntranslatableError("its `match_type` is none of EXACT, IN_ORDER and ANY_ORDER")
