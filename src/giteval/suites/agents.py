"""The `agent:` block: which kind it is, the files that identify it, and recorded answers."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from giteval.errors import GitevalError, Problem, nearest
from giteval.records.agent_kinds import AGENT_KINDS, kinds_taking, kinds_that
from giteval.records.base import Json
from giteval.records.definitions import Agent
from giteval.records.encoding.file_names import recorded_path
from giteval.runtime.usercode.imports import is_library
from giteval.runtime.usercode.loading import CodeError, locate
from giteval.runtime.usercode.targets import is_module_name
from giteval.suites.cases.layouts import RECORDED
from giteval.suites.documents.collection import content_hash, files_in
from giteval.suites.files.literals import parse_literal
from giteval.suites.files.places import Fields, as_json, where
from giteval.suites.files.tables import ReadOptions, read_table
from giteval.suites.globs import fault_of
from giteval.suites.schema import AgentSpec, FileSpec
from giteval.suites.validation import is_unset, validate

_LISTS = ("messages", "tool_calls", "turns")
_UNKNOWN = ("", "-", "none", "null", "nan", "na", "n/a")
_NO_SETTINGS = {"models", "params", "pins", "ignore", "fixture", "env_file"}


@dataclass
class DeclaredAgent:
    """What the suite says of the agent, unmasked. Importing it adds its graph, prompts and tools."""

    record: Agent
    where: str
    files: list[Path]
    ignore: list[str]
    recorded: dict[str, list[dict[str, Json]]] = field(default_factory=dict)


def declare_agent(document: Fields, base: Path, problems: list[Problem]) -> DeclaredAgent | None:
    fields = document.get("agent")
    place = where(document, "agent")
    if not isinstance(fields, Fields):
        problems.append(Problem(place, "`agent` must say what to run, as in `agent: {python: agent.py:answer}`."))
        return None
    before = len(problems)
    fields = _with_shared_keys(fields, document, problems)
    spec = validate(AgentSpec, fields, problems, "agent: ")
    kinds = [kind for kind in AGENT_KINDS if spec and getattr(spec, kind) is not None]
    if spec is None or len(kinds) != 1:
        if len(problems) == before:
            problems.append(Problem(place, f"`agent` needs exactly one of: {', '.join(AGENT_KINDS)}."))
        return None
    kind = kinds[0]
    problems += _misplaced_keys(spec, kind, fields)
    try:
        files = _own_files(spec, base)
    except CodeError as error:
        problems.append(Problem(where(fields, kind), f"agent: {error}"))
        return None
    pins = {}
    for index, path in enumerate([*(base / pin for pin in spec.pins), *files]):
        if not (os.path.isfile(path) or os.path.isdir(path)):
            problem = "is neither a file nor a folder" if os.path.exists(path) else "is not there"
            problem = "holds a NUL character" if "\0" in str(path) else problem
            name = os.path.relpath(path, base)
            problems.append(
                Problem(where(fields, "pins", index), f"cannot pin {name!r}: it {problem}. Remove or correct it.")
            )
            continue
        try:
            for file in files_in(path) if path.is_dir() else [path]:
                if not (spec.env_file and os.path.normpath(file) == os.path.normpath(base / spec.env_file)):
                    pins[_pin_name(file, base, spec)] = content_hash(file)
        except GitevalError as error:
            problems.append(Problem(where(fields, "pins", index), f"cannot pin {error}"))
    for index, pattern in enumerate(spec.ignore):
        if fault := fault_of(pattern):
            problems.append(Problem(where(fields, "ignore", index), f"`agent.ignore`: {pattern!r} {fault}"))
    settings = spec.model_dump(exclude=_NO_SETTINGS, exclude_defaults=True)
    models = {"model": settings.pop("model"), **spec.models} if AGENT_KINDS[kind].is_one_model_call else spec.models
    record = Agent(type=kind, settings=settings, models=models, params=spec.params, pins=pins)
    return DeclaredAgent(record, where(fields, kind), [*files, *(base / pin for pin in spec.pins)], spec.ignore)


def _misplaced_keys(spec: AgentSpec, kind: str, fields: Fields) -> Iterator[Problem]:
    for key, value in spec:
        if value and (allowed := kinds_taking(key)) and kind not in allowed:
            yield Problem(where(fields, key), f"`{key}` is for a {' or '.join(allowed)} agent.")
    is_imported = AGENT_KINDS[kind].is_imported
    if kind in kinds_taking("capture") and spec.capture == ("proxy" if is_imported else "on"):
        fix = "Remove it, since this agent is heard as it is." if is_imported else "Write `capture: proxy`."
        yield Problem(where(fields, "capture"), f"`capture: {spec.capture}` is not for a {kind} agent. {fix}")
    if spec.record and spec.capture == "off":
        yield Problem(where(fields, "record"), "with `capture: off`, `record` hears nothing. Remove one of them.")


def shared_text(document: Fields, key: str) -> str | None:
    """From the top of the suite or from under `agent`, even if the agent itself cannot be read."""
    values = (owner.get(key) for owner in (document, document.get("agent")) if isinstance(owner, dict))
    return next((str(v) for v in values if isinstance(v, str) and not is_unset(key, v)), None)


def _with_shared_keys(fields: Fields, document: Fields, problems: list[Problem]) -> Fields:
    """Some keys mean the same at the top of the suite and under `agent`."""
    fields = fields.like(fields)
    for key, shape in (("fixture", str), ("env_file", str), ("context", dict)):
        if isinstance(document.get(key), shape):
            if fields.get(key) not in (None, document[key]):
                problems.append(Problem(where(document, key), f"`{key}` is also set under `agent`. Remove one."))
            fields[key] = document[key]
            fields.lines[key] = document.lines[key]
    return fields


def _target(spec: AgentSpec) -> str:
    return next(filter(None, (getattr(spec, name) for name in kinds_that(lambda kind: kind.has_target))), "")


def _pin_name(file: Path, base: Path, spec: AgentSpec) -> str:
    """An installed module goes by its name, since its place differs from one machine to the next."""
    target = _target(spec)
    module = target.rpartition(":")[0]
    if is_library(str(file)) and is_module_name(module) and file == locate(base, target)[0]:
        return module
    return recorded_path(file, base)


def _own_files(spec: AgentSpec, base: Path) -> list[Path]:
    if target := _target(spec):
        return [locate(base, target)[0]]
    if spec.recorded:
        if not (base / spec.recorded.file).is_file():
            raise CodeError(f"there is no file {spec.recorded.file}. Paths are relative to the suite file.")
        return [base / spec.recorded.file]
    # The program and its first file argument. An interpreter named by an absolute path is the machine's.
    paths = [(index, base / word) for index, word in enumerate(spec.command or []) if os.path.isfile(base / word)]
    program = [path for index, path in paths if index == 0 and path.resolve().is_relative_to(base)]
    return program + [path for index, path in paths if index > 0][:1]


def recorded_file(agent: DeclaredAgent, base: Path, encoding: str | None) -> tuple[Path, ReadOptions]:
    spec = FileSpec(**agent.record.settings["recorded"])
    return base / spec.file, ReadOptions(spec.encoding or encoding, spec.sheet, spec.columns)


def read_recorded(
    agent: DeclaredAgent,
    base: Path,
    encoding: str | None,
    cases: list[str] | None,
    former_ids: Mapping[str, str],
    problems: list[Problem],
) -> None:
    """`cases` is None when the suite's own cases could not all be read."""
    file, reading = recorded_file(agent, base, encoding)
    known = set(cases or ())
    for row in read_table(file, RECORDED, reading).rows:
        case = row.get("case")
        if isinstance(case, str) and case not in known:
            case = former_ids.get(case, case)
        lists = [key for key in _LISTS if row.get(key)]
        if not isinstance(case, str) or not (row.get("answer") is not None or row.get("error") or lists):
            problems.append(Problem(where(row), "a recorded line needs `case`, and `answer` or `error`."))
        elif row.get("answer") is None and not row.get("error") and (key := _unreadable_list(row)):
            problems.append(Problem(where(row, key), f"`{key}` is not a list. Write it as JSON, or add `answer`."))
        elif cases is not None and case not in known:
            advice = nearest(case, cases) if len(problems) < 20 else ""
            problems.append(Problem(where(row), f"the suite has no case {case!r}. {advice}"))
        else:
            agent.recorded.setdefault(str(case), []).append(recorded_line(row, problems))


def recorded_line(row: Fields, problems: list[Problem]) -> dict[str, Json]:
    reply = {key: as_json(value, exact=False) for key, value in row.items() if key != "case"}
    if isinstance(row.get("answer"), str):
        reply["answer"] = str(row["answer"])
    for key in _LISTS:
        if isinstance(row.get(key), str) and isinstance(listed := parse_literal(row[key]), list):
            reply[key] = as_json(listed, exact=False)
            if isinstance(metadata := reply.get("metadata") or {}, dict):
                reply["metadata"] = {key: str(row[key])} | metadata
    return reply | {key: _amount(row, key, problems) for key in ("latency", "cost") if key in reply}


def _unreadable_list(row: Fields) -> str | None:
    for key in ("messages", "tool_calls"):
        value = row.get(key) or []
        if not isinstance(parse_literal(value) if isinstance(value, str) else value, list):
            return key
    return None


def _amount(row: Fields, key: str, problems: list[Problem]) -> float | None:
    text = str(row[key]).strip()
    if re.fullmatch(r"(\d{1,12}\.?\d*|\.\d+)([eE](-\d+|\+?0*[0-3]))?", text, re.ASCII):
        return float(text)
    if text.lower() not in _UNKNOWN:
        fix = "Write a plain number, such as 1.5, with no unit, or leave it empty."
        problems.append(Problem(where(row, key), f"`{key}` is {text[:40]!r}. {fix}"))
    return None
