"""Reads a suite file into frozen definitions, collecting every problem on the way."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from giteval.errors import GitevalError, Problem, invalid_plan, nearest
from giteval.records.base import Input
from giteval.records.codec import hash_record
from giteval.records.definitions import Collection, Definitions, Judge, Scorecard, Suite
from giteval.records.settings import Policy
from giteval.runtime.secrets import Masker
from giteval.suites.agents import DeclaredAgent, declare_agent, read_recorded
from giteval.suites.cases import CaseBuilder
from giteval.suites.collection import Snapshot, snapshot
from giteval.suites.judges import freeze_judge
from giteval.suites.layouts import CASES
from giteval.suites.places import Fields, where
from giteval.suites.schema import AgentSpec, OutsideIndex, SuiteSpec
from giteval.suites.scorecards import freeze_scorecard
from giteval.suites.tables import Reading, read_table
from giteval.suites.text import shown
from giteval.suites.validation import validate
from giteval.suites.yaml_reader import read_yaml


@dataclass
class LoadedSuite:
    """Whatever could be read. It is fit to run only when `problems` is empty."""

    path: Path
    document: Fields
    definitions: Definitions
    inputs: dict[str, Input]
    policy: Policy
    agent: DeclaredAgent | None
    masker: Masker
    reading: Reading
    case_rows: dict[str, Fields]
    criterion_places: dict[str, str]
    gold_files: list[Path]
    collection_path: Path | None = None
    snapshot: Snapshot | None = None
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def base(self) -> Path:
        return self.path.parent

    def where(self, *keys: str) -> str:
        return where(self.document, *keys)


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except GitevalError as error:
        problems += error.problems


def load_suite(file: Path, *, answers_only: bool = False) -> LoadedSuite:
    """`answers_only` is for judging stored answers, which needs neither the agent nor the documents."""
    path, problems, notices = file.resolve(), list[Problem](), list[str]()
    document = read_yaml(file)
    if not isinstance(document, Fields):
        raise invalid_plan(shown(file), "a suite is a mapping with `suite`, `agent` and `cases`.")
    spec = _top_level(document, problems)
    agent = declare_agent(document, path.parent, [] if answers_only else problems)
    judge = None
    with collecting(problems):
        if spec.judge:
            short = isinstance(document["judge"], dict) and isinstance(document["judge"].get("fallback"), str)
            judge = freeze_judge(spec.judge, path.parent, where(document, "judge", "prompt"), short_fallback=short)
    models = [spec.judge, spec.judge and spec.judge.fallback, spec.embedding]
    keys = [model.api_key_env for model in models if model and model.api_key_env]
    masker = Masker(spec.redact, keys + (agent.variables if agent else []))
    builder = CaseBuilder(path.parent, masker, spec.attempts, spec.passes, problems)
    builder.add_shared(document)
    reading = Reading(spec.encoding, spec.sheet, spec.columns, spec.expected_lines)
    rows = []
    with collecting(problems):
        rows = _case_rows(document, path.parent, reading, notices)
    for row in rows:
        builder.add_case(row)
    scorecard = freeze_scorecard(spec, document, path.parent, builder.criteria.values(), masker, problems)
    loaded = LoadedSuite(
        path=path,
        document=document,
        definitions=_freeze(spec, builder, masker.record(judge) if judge else None, scorecard),
        inputs=builder.inputs,
        policy=spec.policy,
        agent=agent,
        masker=masker,
        reading=reading,
        case_rows=builder.rows,
        criterion_places=builder.places,
        gold_files=[path, *([path.parent / cases] if isinstance(cases := document.get("cases"), str) else [])],
        problems=problems,
        notices=notices,
    )
    if isinstance(spec.collection, str):
        loaded.collection_path = (path.parent / spec.collection).resolve()
    if not answers_only:
        _load_collection(loaded, spec.collection)
        if agent and agent.record.type == "recorded":
            whole = bool(rows) and len(rows) == len(builder.cases)
            with collecting(problems):
                read_recorded(agent, path.parent, spec.encoding, list(builder.cases) if whole else None, problems)
    return loaded


def _top_level(document: Fields, problems: list[Problem]) -> SuiteSpec:
    # The agent, criteria and cases are read one by one, so that a fault in one hides none in the next.
    stand_ins = {"agent": AgentSpec(), "criteria": None, "cases": ""}
    spec = validate(SuiteSpec, document.like({**document, **stand_ins}), problems)
    spec = spec or validate(SuiteSpec, document.like({**document, **stand_ins, "suite": "unnamed"}), [])
    assert spec is not None
    if spec.passes and spec.passes > spec.attempts:
        message = f"`passes` ({spec.passes}) is above `attempts` ({spec.attempts}), so no case could pass. Lower it."
        problems.append(Problem(where(document, "passes"), message))
    return spec


def _case_rows(document: Fields, base: Path, reading: Reading, notices: list[str]) -> list[Fields]:
    cases, place = document.get("cases"), where(document, "cases")
    if isinstance(cases, str):
        if not (base / cases).is_file():
            raise invalid_plan(place, f"there is no file {cases}. Paths are relative to the suite file.")
        table = read_table(base / cases, CASES, reading)
        notices += table.notices
        return table.rows
    if not isinstance(cases, list) or not cases:
        raise invalid_plan(place, "`cases` must be a list of one case or more, or the path of a file of cases.")
    for index, row in enumerate(cases):
        if not isinstance(row, Fields):
            raise invalid_plan(where(document, "cases", index), "a case is a mapping with at least `input`.")
    return cases


def _freeze(spec: SuiteSpec, builder: CaseBuilder, judge: Judge | None, scorecard: Scorecard) -> Definitions:
    suite = Suite(
        name=spec.suite,
        description=builder.masker.text(spec.description) if spec.description else None,
        cases=[hash_record(case) for case in builder.cases.values()],
        criteria=builder.shared,
        judge=hash_record(judge) if judge else None,
        scorecard=scorecard,
        trace_url=builder.masker.json(spec.trace_url),
        gate=spec.gate,
        # A pattern that is the secret itself must not be stored as it is.
        redact=[builder.masker.text(pattern) for pattern in spec.redact],
    )
    return Definitions(hash_record(suite), suite, builder.cases, builder.criteria, judge)


def _load_collection(loaded: LoadedSuite, named: str | OutsideIndex | None) -> None:
    if isinstance(named, OutsideIndex):
        loaded.snapshot = Snapshot(Collection(outside=loaded.masker.text(named.id)))
    if loaded.collection_path is None:
        return
    try:
        taken = snapshot(loaded.collection_path, loaded.masker)
    except GitevalError as error:
        loaded.problems += [Problem(loaded.where("collection"), f"collection {p}") for p in error.problems]
        return
    loaded.snapshot = taken
    collection = taken.record
    if failed := collection.failed():
        listed = "; ".join(f"{name} ({reason})" for name, reason in list(failed.items())[:5])
        loaded.notices.append(f"{len(failed)} documents of the collection have no blocks: {listed}.")
    for case in loaded.definitions.cases.values():
        for source in case.sources:
            if not collection.holds(source):
                name = source.rpartition("#")[0]
                document = collection.documents.get(name)
                known = [f"{name}#{block}" for block in document.blocks] if document else collection.documents
                advice = nearest(source, known) if len(loaded.problems) < 20 else ""
                message = f"case {case.id!r}: the source {source!r} is not in the collection. {advice}"
                loaded.problems.append(Problem(where(loaded.case_rows[case.id], "sources"), message))
