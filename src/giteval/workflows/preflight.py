"""Everything that can be known to be wrong before a call is made. It writes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from giteval.analysis.text import counted, listed
from giteval.errors import GitevalError, Problem, nearest
from giteval.execution.agents.base import Adapter, AgentError
from giteval.execution.agents.registry import load_agent
from giteval.execution.session import Setting
from giteval.judging.validation import criterion_problems, judge_problems
from giteval.records.definitions import Agent, Case
from giteval.runtime.usercode import forget_changed_code
from giteval.store.repository import Repository
from giteval.store.store import NO_IDENTITY, Store
from giteval.suites.loader import LoadedSuite, load_suite
from giteval.suites.text import shown


@dataclass(frozen=True)
class Plan:
    suite: LoadedSuite
    cases: list[Case]
    adapter: Adapter
    # As it is stored: described by its own code, and masked.
    agent: Agent
    overrides: dict[str, str]
    fresh: bool = False

    @property
    def calls(self) -> int:
        return sum(self.adapter.can_answer(c.id, slot) for c in self.cases for slot in range(1, c.attempts + 1))


def load_rules(path: Path, *, answers_only: bool) -> LoadedSuite:
    """The suite, with the problems of its criteria and judge added to its own."""
    forget_changed_code()
    suite = load_suite(path, answers_only=answers_only)
    found = criterion_problems(suite.definitions, suite.base, judge_declared=bool(suite.document.get("judge")))
    suite.problems += [Problem(suite.criterion_places[digest], message) for digest, message in found]
    if judge := suite.definitions.judge:
        suite.problems += [Problem(suite.where("judge"), f"judge: {message}") for message in judge_problems(judge)]
    return suite


def refuse_problems(problems: list[Problem]) -> None:
    def position(problem: Problem) -> tuple[str, int]:
        file, _, line = problem.where.rpartition(":")
        return (file, int(line)) if line.isdigit() else (problem.where, 0)

    if problems:
        raise GitevalError("invalid_plan", sorted(problems, key=position))


def preflight(
    store: Store | None, path: Path, cases: Sequence[str] | None = None, models: Mapping[str, str] | None = None
) -> Plan:
    suite = load_rules(path, answers_only=False)
    problems, known = suite.problems, suite.definitions.cases
    # An id may itself hold a comma.
    wanted = {part for name in cases or () for part in ([name] if name in known else filter(None, name.split(",")))}
    if cases and known:
        unknown = sorted(wanted - known.keys()) if wanted else [""]
        problems += [Problem("--cases", f"the suite has no case {name!r}. {nearest(name, known)}") for name in unknown]
    chosen = [case for name, case in known.items() if not cases or name in wanted]
    problems += _leaks(suite, store)
    if (store.repository if store else Repository(suite.base)).author is None:
        problems.append(Problem("git", NO_IDENTITY))
    adapter = _load_agent(suite, chosen, dict(models or {}))
    refuse_problems(problems)
    assert adapter is not None
    suite.masker.refresh()
    suite.notices += _recording_notices(suite, chosen)
    agent = suite.masker.record(adapter.agent.model_copy(update=adapter.describe()))
    return Plan(suite, chosen, adapter, agent, dict(models or {}))


def _leaks(suite: LoadedSuite, store: Store | None) -> Iterator[Problem]:
    """The agent may read its collection, so nothing that holds gold may be in it."""
    collection = suite.collection_path
    for path in [*suite.gold_files, *([store.root] if store else [])] if collection else ():
        if collection and path.resolve().is_relative_to(collection):
            message = f"{shown(path)} is inside the collection, where the agent could read the gold. Move it out."
            yield Problem(suite.where("collection"), message)


def _load_agent(suite: LoadedSuite, cases: list[Case], overrides: dict[str, str]) -> Adapter | None:
    declared, snapshot = suite.agent, suite.snapshot
    if declared is None:
        return None
    for role in sorted(overrides.keys() - declared.record.models.keys()):
        message = f"`agent.models` has no role {role!r}. {nearest(role, declared.record.models)}"
        suite.problems.append(Problem("--model", message))
    agent = declared.record.model_copy(update={"models": declared.record.models | overrides})
    setting = Setting(
        base=suite.base,
        models=agent.models,
        params=agent.params,
        collection=suite.collection_path or (snapshot.record.outside if snapshot else None),
        blocks=tuple(snapshot.blocks) if snapshot else (),
        timeout=suite.policy.timeout,
        max_steps=suite.policy.max_steps,
    )
    label = "agent"
    try:
        adapter = load_agent(agent, setting, declared.recorded)
        for case in cases:
            label = f"agent, given case {case.id!r}"
            adapter.check_input(suite.inputs[case.id])
    except AgentError as error:
        suite.masker.refresh()
        suite.problems.append(Problem(declared.where, suite.masker.text(f"{label}: {error}")))
        return None
    return adapter


def _recording_notices(suite: LoadedSuite, cases: list[Case]) -> Iterator[str]:
    lines = suite.agent.recorded if suite.agent else {}
    if surplus := [case.id for case in cases if len(lines.get(case.id, ())) > case.attempts]:
        yield f"More lines were recorded than N uses, for {counted(len(surplus), 'case')}: {listed(surplus)}."
