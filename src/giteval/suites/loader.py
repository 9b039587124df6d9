"""Reads a suite file into frozen definitions, collecting every problem on the way."""

import os
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from giteval.errors import GitevalError, Problem, invalid_plan, nearest
from giteval.records.agent_kinds import kinds_taking
from giteval.records.definitions import Case, Collection, Definitions, Judge, Scorecard, Suite
from giteval.records.encoding.codec import digest
from giteval.records.encoding.file_names import local_path
from giteval.records.encoding.formats import hash_record
from giteval.records.settings import GateSettings, Policy
from giteval.runtime.json_paths import items_of
from giteval.runtime.masking.personal.masking import DetailMasker
from giteval.runtime.masking.secrets import Masker
from giteval.runtime.masking.suite_masker import hidden_variables, suite_masker
from giteval.runtime.messages.attached import without_data
from giteval.runtime.usercode.fingerprints import code_version
from giteval.runtime.usercode.loading import CodeError
from giteval.suites.agents import DeclaredAgent, declare_agent, read_recorded, shared_text
from giteval.suites.cases.agent_columns import unchecked_tools_notices
from giteval.suites.cases.attachments import AttachmentReader
from giteval.suites.cases.case_files import read_cases
from giteval.suites.cases.freezing import CaseBuilder
from giteval.suites.documents.collection import Snapshot, snapshot
from giteval.suites.env_file import env_file_of, load_env_file
from giteval.suites.files.places import Fields, where
from giteval.suites.files.tables import ReadOptions
from giteval.suites.files.text import shown
from giteval.suites.files.yaml_reader import read_yaml
from giteval.suites.judges import (
    declare_local_judge,
    freeze_judge,
    masked_judge,
    names_llm,
    stored_rubric,
    unsent_credentials,
)
from giteval.suites.personal import detail_masker
from giteval.suites.replaying import ReplaySpec
from giteval.suites.schema import AgentSpec, LocalJudgeSpec, OutsideIndex, SuiteSpec
from giteval.suites.scorecards import freeze_scorecard
from giteval.suites.validation import validate
from giteval.suites.variants import with_variant


@dataclass
class LoadedSuite:
    """Whatever could be read. It is fit to run only when `problems` is empty."""

    path: Path
    document: Fields
    definitions: Definitions
    # The cases before masking.
    written: dict[str, Case]
    policy: Policy
    agent: DeclaredAgent | None
    masker: Masker
    # The masker uses it, unless the suite has `keep_personal`.
    details: DetailMasker
    reading: ReadOptions
    case_rows: dict[str, Fields]
    criterion_places: dict[str, str]
    gold_files: list[Path]
    # By the name that a case gives it.
    attached_files: dict[str, Path]
    collection_path: Path | None = None
    snapshot: Snapshot | None = None
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # As it is written. `engine/local_judge.py` pins it and adds it to the definitions.
    local_judge: LocalJudgeSpec | None = None
    # The blocks that the whole suite names. They decide how documents are split, whichever cases are run.
    cited: set[str] = field(default_factory=set)
    # Those of the `env_file`.
    variables: dict[str, str] = field(default_factory=dict)
    # From the id that earlier releases gave a case to the one that it has here.
    former_ids: dict[str, str] = field(default_factory=dict)
    replay: ReplaySpec | None = None

    @property
    def max_reply_age(self) -> timedelta:
        return (self.replay or ReplaySpec()).max_age

    @property
    def case_files(self) -> list[Path]:
        """All that its cases are read from."""
        return [*self.gold_files, *self.attached_files.values()]

    @property
    def base(self) -> Path:
        return self.path.parent

    @property
    def collection(self) -> Collection | None:
        return self.snapshot.record if self.snapshot else None

    @property
    def env_file(self) -> Path | None:
        return env_file_of(self.document, self.base)

    @property
    def ignore(self) -> list[str]:
        return self.agent.ignore if self.agent else []

    @property
    def local_folder(self) -> Path | None:
        folder = self.local_judge and self.local_judge.folder
        return self.base / os.path.expanduser(folder) if folder else None

    def path_of(self, name: str) -> Path:
        """Of a name relative to the suite's folder."""
        return local_path(name, self.base)

    def snapshot_of(self, collection: Path) -> Snapshot:
        return snapshot(collection, self.masker.for_own_text(), self.cited)

    def where(self, *keys: str) -> str:
        return where(self.document, *keys)


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except GitevalError as error:
        problems += error.problems


def load_suite(
    file: Path,
    *,
    answers_only: bool = False,
    makes_calls: bool = True,
    stored_ids: Container[str] = (),
    variant: str | None = None,
    attempts: int | None = None,
) -> LoadedSuite:
    """`answers_only` is for judging stored answers, which needs neither the agent nor the documents.

    Without `makes_calls`, the `env_file` may be missing. `stored_ids` are those of a run that the suite is read for.
    """
    path = file.resolve()
    problems: list[Problem] = []
    notices: list[str] = []
    document = read_yaml(file)
    if not isinstance(document, Fields):
        raise invalid_plan(shown(file), "a suite is a mapping with `suite`, `agent` and `cases`.")
    document = with_variant(document, variant, notices)
    spec = _top_level(document, problems)
    variables: dict[str, str] = {}
    with collecting(problems if makes_calls else []):
        variables = load_env_file(document, path.parent)
    agent = declare_agent(document, path.parent, [] if answers_only else problems)
    judge = local_judge = None
    with collecting(problems):
        if spec.judge:
            local_judge = declare_local_judge(spec.judge, path.parent, where(document, "judge"))
        if spec.judge and names_llm(spec.judge):
            short = isinstance(document["judge"], dict) and isinstance(document["judge"].get("fallback"), str)
            judge = freeze_judge(spec.judge, path.parent, where(document, "judge", "prompt"), short_fallback=short)
    models = [spec.judge, spec.judge.fallback if spec.judge else None, spec.embedding, spec.simulated_user]
    settings = [agent.record.settings, agent.record.models, agent.record.params] if agent else []
    masker = suite_masker(spec.redact, agent.record if agent else None, models)
    masker.learn_env_file(variables)
    masker.learn([*settings, spec.trace_url, *(model.model_dump() for model in models if model)])
    case_files = [path.parent / cases] if isinstance(cases := document.get("cases"), str) else []
    is_for_a_model = agent is not None and agent.record.traits.is_one_model_call
    attachments = AttachmentReader([path, *case_files][-1].parent, is_for_a_model)
    builder = CaseBuilder(path.parent, masker.for_test_data(), spec.attempts, spec.passes, problems, attachments)
    builder.fixture = shared_text(document, "fixture")
    builder.stored_ids = stored_ids
    builder.attempts_each = attempts
    builder.simulated_user = spec.simulated_user
    builder.scales = {name: metric.scale for name, metric in spec.custom_metrics.items()}
    builder.add_shared(document)
    reading = ReadOptions(spec.encoding, spec.sheet, spec.columns, spec.expected_lines)
    rows: list[Fields] = []
    with collecting(problems):
        rows = _case_rows(document, path.parent, reading, notices)
    for row in rows:
        builder.add_case(row)
    notices += builder.repeat_notices() + attachments.notices()
    notices += unchecked_tools_notices(builder.cases.values(), builder.criteria)
    details = detail_masker(document, path.parent, lambda: without_data(rows), with_names=bool(spec.mask_names))
    if not spec.keep_personal:
        masker.mask_details(details)
    elif spec.mask_names:
        problems.append(Problem(where(document, "mask_names"), "`keep_personal` turns this off. Remove one of them."))
    scorecard = freeze_scorecard(spec, document, path.parent, builder.criteria.values(), masker, problems)
    stored_judge = masked_judge(judge, masker) if judge else None
    if judge and stored_judge:
        notices += unsent_credentials(judge, stored_judge)
    loaded = LoadedSuite(
        path=path,
        document=document,
        definitions=_freeze(spec, builder, stored_judge, scorecard, agent),
        written=builder.written,
        policy=spec.policy,
        agent=agent,
        masker=masker,
        details=details,
        reading=reading,
        case_rows=builder.rows,
        criterion_places=builder.places,
        gold_files=[path, *case_files],
        attached_files=attachments.files,
        problems=problems,
        notices=notices,
        local_judge=local_judge,
        variables=variables,
        former_ids=builder.former_ids,
        replay=spec.replay,
    )
    if isinstance(spec.collection, str):
        loaded.collection_path = (path.parent / spec.collection).resolve()
    if not answers_only:
        _load_collection(loaded, spec.collection)
        _fit_cases_to_agent(loaded)
        if agent and agent.record.traits.is_recorded:
            whole = bool(rows) and len(rows) == len(builder.cases)
            with collecting(problems):
                ids = list(builder.cases) if whole else None
                read_recorded(agent, path.parent, spec.encoding, ids, builder.former_ids, problems)
    if masker.timeouts:
        message = "a `redact` pattern takes too long on this suite's text. Avoid a repeat inside a repeat, as in (a+)+."
        problems.append(Problem(where(document, "redact"), message))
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


def _case_rows(document: Fields, base: Path, reading: ReadOptions, notices: list[str]) -> list[Fields]:
    cases = document.get("cases")
    place = where(document, "cases")
    if isinstance(cases, str):
        if not (base / cases).is_file():
            raise invalid_plan(place, f"there is no file {cases}. Paths are relative to the suite file.")
        table = read_cases(base / cases, reading, document)
        notices += table.notices
        return table.rows
    if not isinstance(cases, list) or not cases:
        raise invalid_plan(place, "`cases` must be a list of one case or more, or the path of a file of cases.")
    for index, row in enumerate(cases):
        if not isinstance(row, Fields):
            raise invalid_plan(where(document, "cases", index), "a case is a mapping with at least `input`.")
    return cases


def _freeze(
    spec: SuiteSpec, builder: CaseBuilder, judge: Judge | None, scorecard: Scorecard, agent: DeclaredAgent | None
) -> Definitions:
    suite = Suite(
        name=spec.suite,
        description=builder.masker.text(spec.description) if spec.description else None,
        cases=[hash_record(case) for case in builder.cases.values()],
        criteria=builder.shared,
        judge=hash_record(judge) if judge else None,
        scorecard=scorecard,
        trace_url=_masked_link(spec.trace_url, builder.masker) if spec.trace_url else None,
        gate=masked_gate(spec.gate, builder.masker),
        redact=builder.masker.stored_patterns(spec.redact),
        secret_variables=hidden_variables(builder.masker, agent.record if agent else None) or None,
        keep_personal=spec.keep_personal or None,
        mask_names=True if spec.mask_names else None,
        prices={builder.masker.text(model): price for model, price in spec.prices.items()} or None,
    )
    return Definitions(hash_record(suite), suite, builder.cases, builder.criteria, judge, builder.attachments.find)


def masked_gate(gate: GateSettings, masker: Masker) -> GateSettings:
    return gate.model_copy(update={"prefer": stored_rubric(gate.prefer, masker)}) if gate.prefer else gate


def _masked_link(url: str, masker: Masker) -> str:
    """The scheme and `{trace_id}` are never masked, so that the result is still a link."""
    scheme, _, rest = url.partition(":")
    return scheme + "{trace_id}".join(map(masker.text, f":{rest}".split("{trace_id}")))


def _fit_cases_to_agent(loaded: LoadedSuite) -> None:
    """A fixture's code is pinned with the agent's: attempts in another world are of another scene."""
    agent = loaded.agent
    if agent is None or agent.record.traits.is_recorded:
        return
    rows = loaded.case_rows
    if not agent.record.traits.takes_context:
        able = " or ".join(kinds_taking("context"))
        for case in [case for case in loaded.written.values() if case.context][:1]:
            message = f"case {case.id!r}: `context` is for a {able} agent. Remove it, or make it part of `input`."
            loaded.problems.append(Problem(where(rows[case.id], "context"), message))
    pins = dict(agent.record.pins)
    for fixture, name in {case.fixture: case.id for case in loaded.written.values() if case.fixture}.items():
        try:
            version = code_version(loaded.base, fixture)
            pins[fixture] = digest([version.code, version.modules])
        except CodeError as error:
            shared = loaded.where("fixture") if "fixture" in loaded.document else loaded.where("agent", "fixture")
            place = where(rows[name], "fixture") if rows[name].get("fixture") else shared
            loaded.problems.append(Problem(place, f"fixture: {error}"))
    agent.record = agent.record.model_copy(update={"pins": pins})


def _cited(loaded: LoadedSuite) -> set[str]:
    values = [c.value for c in loaded.definitions.criteria.values() if c.check == "cites" and c.value]
    named = {str(name) for value in values for name in items_of(value)}
    return named.union(*(case.sources for case in loaded.written.values()))


def _load_collection(loaded: LoadedSuite, named: str | OutsideIndex | None) -> None:
    if isinstance(named, OutsideIndex):
        loaded.snapshot = Snapshot(Collection(outside=loaded.masker.for_own_text().text(named.id)))
    if loaded.collection_path is None:
        return
    loaded.cited = _cited(loaded)
    try:
        taken = loaded.snapshot_of(loaded.collection_path)
    except GitevalError as error:
        loaded.problems += [Problem(loaded.where("collection"), f"collection {p}") for p in error.problems]
        return
    loaded.snapshot = taken
    collection = taken.record
    loaded.notices += taken.notices
    for case in loaded.written.values():
        for source in case.sources:
            if not collection.holds(source):
                name = source.rpartition("#")[0]
                document = collection.documents.get(name)
                known = [f"{name}#{block}" for block in document.blocks] if document else collection.documents
                advice = nearest(source, known) if len(loaded.problems) < 20 else ""
                message = f"case {case.id!r}: the source {source!r} is not in the collection. {advice}"
                loaded.problems.append(Problem(where(loaded.case_rows[case.id], "sources"), message))
