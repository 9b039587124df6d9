"""`giteval gate`: the comparison with the baseline, as a decision for CI. It writes nothing to the store."""

from pathlib import Path

from giteval.analysis.calibration import standings
from giteval.analysis.comparison import Comparison
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate import Gate, decide
from giteval.analysis.lineage import current_baselines
from giteval.analysis.scene import (
    agent_changes,
    case_changes,
    collection_change,
    judge_changes,
    policy_change,
)
from giteval.errors import GitevalError, refusal
from giteval.records.judgments import Baseline
from giteval.records.settings import GateSettings
from giteval.records.source import Records
from giteval.reports import junit as junit_report
from giteval.reports.markdown import comment
from giteval.reports.phrases import acceptance
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.suites.loader import LoadedSuite, load_suite
from giteval.workflows.compare import unjudged, with_flags
from giteval.workflows.outcome import StorePath
from giteval.workflows.revising import suite_path


def gate(
    name: str | None = None,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    flags: GateSettings | None = None,
) -> Gate:
    store = find_store(store_path)
    if name is None and scope is None and len(scopes := catalog.scopes(store)) > 1:
        raise refusal("ambiguous_scope", "gate", f"say which scope with --scope: {', '.join(scopes)}.")
    evaluation = catalog.resolve(store, name or "latest", scope)
    if name is not None:
        return gate_evaluation(evaluation, flags)
    # Nobody chose this run, so it must be of the code and the suite that are here.
    settings, changes = evaluation.definitions.suite.gate, []
    try:
        suite = load_suite(suite_path(store, evaluation))
        settings, changes = suite.definitions.suite.gate, _drift(evaluation, suite)
    except GitevalError as error:
        changes = [str(error.problems[0])]
    fix = f"Run the suite again, or name the run: `giteval gate {evaluation.short}`."
    stale = [f"The latest run is stale, since the working tree differs: {'; '.join(changes)}. {fix}"] if changes else []
    return _decide(evaluation, with_flags(settings, flags), stale)


def _drift(evaluation: Evaluation, suite: LoadedSuite) -> list[str]:
    if suite.problems or suite.agent is None:
        return [str(problem).rstrip(".") for problem in suite.problems[:1]]
    then, now = evaluation.definitions, suite.definitions
    # What only importing the agent would tell follows from its pinned files, so it need not be run.
    described = evaluation.agent.model_dump(include={"prompts", "graph", "tools", "clients"})
    agent = suite.masker.record(suite.agent.record).model_copy(update=described)
    cases = case_changes(then, then.cases, now, now.cases)
    changes = [
        f"the suite is now named {now.suite.name}" if now.suite.name != then.suite.name else None,
        *agent_changes(evaluation.agent, agent),
        *judge_changes(then, now, cases.shared),
        str(cases),
        collection_change(evaluation.collection, suite.snapshot.record if suite.snapshot else None),
        policy_change(evaluation.run.policy, suite.policy),
    ]
    return [change for change in changes if change]


def gate_evaluation(evaluation: Evaluation, flags: GateSettings | None = None) -> Gate:
    return _decide(evaluation, with_flags(evaluation.definitions.suite.gate, flags), [])


def _decide(evaluation: Evaluation, settings: GateSettings, stale: list[str]) -> Gate:
    store, scope, obstacles = evaluation.records, evaluation.run.scope, [*stale, *unjudged(evaluation)]
    known = catalog.baselines(store, scope)
    current = list(current_baselines(known).values())
    if not current:
        obstacles.append(f"{scope} has no baseline. Accept a run with `giteval baseline set {evaluation.short}`.")
    elif len(current) > 1:
        runs = " and ".join(baseline.run for baseline in current)
        obstacles.append(f"A merge left two baselines of {scope}, {runs}. `giteval baseline set RUN` settles it.")
    elif current[0].revision == evaluation.revision_hash and not obstacles:
        return _accepted(store, evaluation, current[0], known)
    baselines = [catalog.open_baseline(store, baseline) for baseline in current]
    comparison = Comparison(baselines[0], evaluation) if len(baselines) == 1 else None
    return decide(evaluation, comparison, settings, obstacles, standings(evaluation), baselines)


def _accepted(store: Records, evaluation: Evaluation, baseline: Baseline, known: dict[str, Baseline]) -> Gate:
    earlier = [catalog.open_baseline(store, known[digest]) for digest in baseline.supersedes if digest in known]
    reasons = [f"This run is the baseline. {acceptance(baseline)}"]
    reasons += [f"What follows is the change from the baseline before it, {run.name}." for run in earlier[:1]]
    comparison = Comparison(earlier[0], evaluation) if earlier else None
    return Gate("no_change", reasons, evaluation, comparison, accepted=baseline)


def write_ci_files(evaluation: Evaluation, decision: Gate | None, *, markdown: Path | None, junit: Path | None) -> None:
    for file in filter(None, (markdown, junit)):
        file.parent.mkdir(parents=True, exist_ok=True)
    if markdown:
        markdown.write_bytes(comment(evaluation, decision).encode())
    if junit:
        junit.write_bytes(junit_report.junit(evaluation, decision))
