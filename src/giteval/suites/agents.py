"""The `agent:` block: which kind it is, the files that identify it, and recorded answers."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from giteval.errors import GitevalError, Problem, nearest
from giteval.records.base import Json
from giteval.records.definitions import Agent
from giteval.runtime.usercode import CodeError, locate
from giteval.suites.collection import files_in, hash_file
from giteval.suites.layouts import RECORDED
from giteval.suites.places import Fields, as_json, where
from giteval.suites.schema import AGENT_TYPES, AgentSpec, FileSpec
from giteval.suites.tables import Reading, read_table
from giteval.suites.validation import validate

_UNKNOWN = ("", "-", "none", "null", "nan", "na", "n/a")
_ONLY_FOR = {
    "isolate": ("python", "langgraph", "plugin"),
    "state": ("langgraph",),
    "reply": ("command",),
    "prompt": ("model",),
    "api_base": ("model",),
    "api_key_env": ("model",),
}


@dataclass
class DeclaredAgent:
    """What the suite says of the agent, unmasked. Importing it adds its graph, prompts and tools."""

    record: Agent
    where: str
    files: list[Path]
    recorded: dict[str, list[dict[str, Json]]] = field(default_factory=dict)

    @property
    def variables(self) -> list[str]:
        """Environment variables that are sent as credentials, whatever their names look like."""
        settings = self.record.settings
        named = re.findall(r"\$\{(\w+)\}", str(settings.get("http", {}).get("headers", "")))
        return [*named, *filter(None, [settings.get("api_key_env")])]


def declare_agent(document: Fields, base: Path, problems: list[Problem]) -> DeclaredAgent | None:
    fields, place = document.get("agent"), where(document, "agent")
    if not isinstance(fields, Fields):
        problems.append(Problem(place, "`agent` must say what to run, as in `agent: {python: agent.py:answer}`."))
        return None
    before = len(problems)
    spec = validate(AgentSpec, fields, problems, "agent: ")
    kinds = [kind for kind in AGENT_TYPES if spec and getattr(spec, kind) is not None]
    if spec is None or len(kinds) != 1:
        if len(problems) == before:
            problems.append(Problem(place, f"`agent` needs exactly one of: {', '.join(AGENT_TYPES)}."))
        return None
    kind = kinds[0]
    for key, allowed in _ONLY_FOR.items():
        if getattr(spec, key) and kind not in allowed:
            problems.append(Problem(where(fields, key), f"`{key}` is for a {' or '.join(allowed)} agent."))
    try:
        files = _own_files(spec, base)
    except CodeError as error:
        problems.append(Problem(where(fields, kind), f"agent: {error}"))
        return None
    pins = {}
    for index, path in enumerate([*(base / pin for pin in spec.pins), *files]):
        try:
            for file in files_in(path) if path.is_dir() else [path]:
                pins[Path(os.path.relpath(file, base)).as_posix()] = hash_file(file)
        except GitevalError as error:
            problems.append(Problem(where(fields, "pins", index), f"cannot pin {error}"))
    settings = spec.model_dump(exclude={"models", "params", "pins"}, exclude_defaults=True)
    models = {"model": settings.pop("model"), **spec.models} if kind == "model" else spec.models
    record = Agent(type=kind, settings=settings, models=models, params=spec.params, pins=pins)
    return DeclaredAgent(record, where(fields, kind), [*files, *(base / pin for pin in spec.pins)])


def _own_files(spec: AgentSpec, base: Path) -> list[Path]:
    if target := spec.python or spec.langgraph:
        return [locate(base, target)[0]]
    if spec.recorded:
        if not (base / spec.recorded.file).is_file():
            raise CodeError(f"there is no file {spec.recorded.file}. Paths are relative to the suite file.")
        return [base / spec.recorded.file]
    # The program and its first file argument. An interpreter named by an absolute path is the machine's.
    paths = [(index, base / word) for index, word in enumerate(spec.command or []) if os.path.isfile(base / word)]
    program = [path for index, path in paths if index == 0 and path.resolve().is_relative_to(base)]
    return program + [path for index, path in paths if index > 0][:1]


def read_recorded(
    agent: DeclaredAgent, base: Path, encoding: str | None, cases: list[str] | None, problems: list[Problem]
) -> None:
    """`cases` is None when the suite's own cases could not all be read."""
    spec = FileSpec(**agent.record.settings["recorded"])
    reading = Reading(spec.encoding or encoding, spec.sheet, spec.columns)
    known = set(cases or ())
    for row in read_table(base / spec.file, RECORDED, reading).rows:
        case = row.get("case")
        if not isinstance(case, str) or not (row.get("answer") is not None or row.get("error")):
            problems.append(Problem(where(row), "a recorded line needs `case`, and `answer` or `error`."))
        elif cases is not None and case not in known:
            advice = nearest(case, cases) if len(problems) < 20 else ""
            problems.append(Problem(where(row), f"the suite has no case {case!r}. {advice}"))
        else:
            reply = {key: as_json(value, exact=False) for key, value in row.items() if key != "case"}
            if isinstance(row.get("answer"), str):
                reply["answer"] = str(row["answer"])
            reply |= {key: _amount(row, key, problems) for key in ("latency", "cost") if key in reply}
            agent.recorded.setdefault(str(case), []).append(reply)


def _amount(row: Fields, key: str, problems: list[Problem]) -> float | None:
    text = str(row[key]).strip()
    if re.fullmatch(r"(\d{1,12}\.?\d*|\.\d+)([eE](-\d+|\+?0*[0-3]))?", text, re.ASCII):
        return float(text)
    if text.lower() not in _UNKNOWN:
        fix = "Write a plain number, such as 1.5, with no unit, or leave it empty."
        problems.append(Problem(where(row, key), f"`{key}` is {text[:40]!r}. {fix}"))
    return None
