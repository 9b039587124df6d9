"""Everything that can be known to be wrong before a call is made. It writes nothing."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from giteval.analysis.gate.scene import Harness
from giteval.engine.gate.inputs import JobRules
from giteval.engine.local_judge import load_local_judge, pin_local_judge
from giteval.errors import GitevalError, Problem, invalid_plan
from giteval.execution.agents.base import Adapter, AgentError
from giteval.execution.agents.registry import load_agent
from giteval.execution.attachments import AttachedFiles, CaseAttachments
from giteval.execution.session import RunConfig
from giteval.execution.task import Task
from giteval.judging.metrics.local import metrics_beyond
from giteval.judging.registry import Graders
from giteval.judging.validation import criterion_problems, custom_metric_problems, judge_problems
from giteval.records.choosing.variants import Variant
from giteval.records.definitions import Agent, Case, Criterion
from giteval.records.encoding.attachments import is_inline
from giteval.records.encoding.formats import decode, encode
from giteval.records.pins import CodeTree
from giteval.records.runs import Job, Quick
from giteval.records.settings import GateSettings
from giteval.runtime.usercode.loading import forget_changed_code
from giteval.store.git.repository import Repository
from giteval.store.store import NO_IDENTITY, Store
from giteval.suites.cases.selection import select_cases, select_tagged
from giteval.suites.files.text import shown
from giteval.suites.loader import LoadedSuite, collecting, load_suite
from giteval.suites.scorecards import MetricChoice, with_choice
from giteval.suites.variants import typed_for, varied
from giteval.wording import counted, listed


@dataclass(frozen=True)
class JobPlan:
    """What `giteval ci` adds to a plan."""

    record: Job
    rules: JobRules
    # Hex digits that the run's short name starts with, by which it can be found without reading it.
    mark: str
    # The globs of `agent.ignore` that the base has too.
    ignore: list[str]


@dataclass(frozen=True)
class Plan:
    suite: LoadedSuite
    cases: list[Case]
    adapter: Adapter
    # As it is stored: described by its own code, and masked.
    agent: Agent
    variant: Variant
    quick: Quick | None = None
    fresh: bool = False
    # Set when the run is to be gated: the suite's rules, with the command's flags.
    gate: GateSettings | None = None
    # The code as a job found it, before any of its suites wrote a file.
    tree: CodeTree | None = None
    job: JobPlan | None = None

    @property
    def harness(self) -> Harness:
        return Harness(self.agent, self.suite.collection, self.suite.policy)

    @property
    def stored_variant(self) -> Variant:
        masked = self.suite.masker.record(Agent(type="", settings={}, params=dict(self.variant.params)))
        name, models = self.variant.name, {role: self.suite.masker.text(m) for role, m in self.variant.models.items()}
        return Variant(name, masked.params, models)

    @property
    def calls(self) -> int:
        return sum(self.adapter.can_answer(c.id, slot) for c in self.cases for slot in range(1, c.attempts + 1))


def load_rules(
    path: Path,
    choice: MetricChoice | None = None,
    *,
    answers_only: bool,
    stored_ids: Container[str] = (),
    variant: str | None = None,
    attempts: int | None = None,
) -> LoadedSuite:
    """The suite, with the problems of its criteria and judge added to its own."""
    forget_changed_code()
    suite = load_suite(path, answers_only=answers_only, stored_ids=stored_ids, variant=variant, attempts=attempts)
    with collecting(suite.problems):
        suite.definitions = with_choice(suite.definitions, choice or MetricChoice(), keep_others=False)
    pin_local_judge(suite)
    graders = Graders(suite.definitions, suite.base, suite.masker)
    found = criterion_problems(suite.definitions, graders, judge_declared=bool(suite.document.get("judge")))
    suite.problems += [Problem(suite.criterion_places[digest], message) for digest, message in found]
    custom = custom_metric_problems(suite.definitions, graders)
    suite.problems += [Problem(suite.where("custom_metrics", name), message) for name, message in custom]
    suite.problems += [Problem(suite.where("judge"), f"judge: {text}") for text in judge_problems(suite.definitions)]
    place = "--metrics" if choice and choice.metrics else suite.where("metrics")
    suite.problems += [Problem(place, text) for text in metrics_beyond(suite.definitions)]
    return suite


def load_name_finder(suite: LoadedSuite) -> None:
    """A model that cannot be loaded joins the suite's problems, before there is any answer to mask."""
    try:
        if suite.details.find_names:
            suite.details.find_names("")
    except GitevalError as error:
        suite.problems += [replace(problem, where=suite.where("mask_names")) for problem in error.problems]


def refuse_problems(problems: list[Problem]) -> None:
    def position(problem: Problem) -> tuple[str, int]:
        file, _, line = problem.where.rpartition(":")
        return (file, int(line)) if line.isdigit() else (problem.where, 0)

    if problems:
        raise GitevalError("invalid_plan", sorted(problems, key=position))


def preflight(
    store: Store | None,
    path: Path,
    cases: Sequence[str] | None = None,
    variant: Variant | None = None,
    choice: MetricChoice | None = None,
    tags: Sequence[str] | None = None,
    stored_ids: Container[str] = (),
    quick: Quick | None = None,
) -> Plan:
    variant = variant or Variant()
    attempts = quick.attempts if quick else None
    suite = load_rules(path, choice, answers_only=False, stored_ids=stored_ids, variant=variant.name, attempts=attempts)
    problems = suite.problems
    wanted = select_cases(cases, suite.definitions.cases, suite.problems)
    wanted = select_tagged(tags, suite.definitions.cases, wanted, suite.problems)
    chosen = [case for name, case in suite.definitions.cases.items() if name in wanted]
    problems += _leaks(suite, store)
    problems += _erased_definitions(suite, store) if store and store.erasures else []
    if not (store and store.is_scratch) and (store.repository if store else Repository(suite.base)).author is None:
        problems.append(Problem("git", NO_IDENTITY))
    if suite.agent:
        variant = replace(variant, params=typed_for(suite.agent.record, variant.params))
    suite.masker.learn([dict(variant.models), dict(variant.params)])
    adapter = _load_agent(suite, chosen, variant)
    if not problems:
        # Last, since it may download a model.
        load_local_judge(suite)
        load_name_finder(suite)
    refuse_problems(problems)
    assert adapter is not None
    suite.masker.refresh()
    suite.notices += [] if attempts else _recording_notices(suite, chosen)
    agent = suite.masker.record(adapter.describe().added_to(adapter.agent))
    return Plan(suite, chosen, adapter, agent, variant, quick)


def on_cluster(plan: Plan, address: str | None) -> Plan:
    """The same plan, with its attempts on Ray if there is an address. The records do not differ."""
    if address is None:
        return plan
    from giteval.execution.agents.cluster import RayAgent

    try:
        return replace(plan, adapter=RayAgent(plan.adapter, address))
    except AgentError as error:
        raise invalid_plan("--ray", str(error)) from None


def _leaks(suite: LoadedSuite, store: Store | None) -> Iterator[Problem]:
    """The agent may read its collection, so nothing that holds gold may be in it."""
    collection = suite.collection_path
    for path in [*suite.gold_files, *([store.root] if store else [])] if collection else ():
        if collection and path.resolve().is_relative_to(collection):
            message = f"{shown(path)} is inside the collection, where the agent could read the gold. Move it out."
            yield Problem(suite.where("collection"), message)


def _erased_definitions(suite: LoadedSuite, store: Store) -> Iterator[Problem]:
    """The store keeps their stand-ins. A run could not be read if those went by another id than its attempts."""
    for name, record in suite.definitions.records().items():
        path = store.path_of(type(record), name)
        if isinstance(record, Case | Criterion) and store.erasures.may_touch(path):
            said = f"the {record.kind} {record.id!r}"
            if decode(type(record), store.erasures.applied(path, encode(record)), path).id != record.id:
                yield Problem(shown(suite.path), f"the id of {said} was erased from the store. Rename or remove it.")
            else:
                suite.notices.append(f"The suite still has {said}, which was erased from the store. Edit or remove it.")


def task_of(suite: LoadedSuite, case: Case) -> Task:
    written = suite.written[case.id]
    spellings = written.attachments or {}
    attachments = CaseAttachments(
        {label: suite.definitions.attachment(label) for label in spellings},
        spellings,
        {label: suite.attached_files[name] for label, name in spellings.items() if not is_inline(name)},
    )
    return Task.of(written, suite.definitions.criteria_of(case.id), attachments)


def run_config_of(suite: LoadedSuite) -> RunConfig:
    """The suite's part of it. `RunConfig.for_agent` adds the agent's."""
    return RunConfig(
        base=suite.base,
        models={},
        params={},
        collection=suite.collection_path or (suite.collection.outside if suite.collection else None),
        blocks=tuple(suite.snapshot.blocks) if suite.snapshot else (),
        timeout=suite.policy.timeout,
        max_steps=suite.policy.max_steps,
        prices=suite.definitions.suite.prices,
    )


def _load_agent(suite: LoadedSuite, cases: list[Case], variant: Variant) -> Adapter | None:
    declared = suite.agent
    if declared is None:
        return None
    agent = varied(declared.record, variant, suite.base, suite.problems, suite.notices)
    config = run_config_of(suite).for_agent(agent)
    label = "agent"
    try:
        adapter = load_agent(agent, config, declared.recorded)
        for case in cases:
            label = f"agent, given case {case.id!r}"
            adapter.check_context(suite.written[case.id].context)
            task = task_of(suite, case)
            adapter.check_input(adapter.given(task.first_input, AttachedFiles(task.attachments)))
            adapter.check_task(case.id, task)
    except AgentError as error:
        suite.masker.refresh()
        suite.problems.append(Problem(declared.where, suite.masker.text(f"{label}: {error}")))
        return None
    return adapter


def _recording_notices(suite: LoadedSuite, cases: list[Case]) -> Iterator[str]:
    lines = suite.agent.recorded if suite.agent else {}
    if surplus := [case.id for case in cases if len(lines.get(case.id, ())) > case.attempts]:
        yield f"More lines were recorded than `attempts` uses, for {counted(len(surplus), 'case')}: {listed(surplus)}."
