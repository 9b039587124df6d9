"""The agent of an older commit, put in front of today's cases and criteria."""

import os
import pickle
import sys
from dataclasses import replace
from pathlib import Path

from giteval.analysis.across_runs.bisection import UntestableError
from giteval.engine.bisect.worker import Redirection
from giteval.engine.run.preflight import Plan, run_config_of, task_of
from giteval.errors import GitevalError
from giteval.execution.agents.base import Adapter
from giteval.execution.agents.isolated import IsolatedAgent, Launch
from giteval.execution.agents.process import run_process
from giteval.execution.replies.reading import MAX_REPLY_BYTES
from giteval.execution.session import RunConfig, Session, recording_of
from giteval.records.choosing.variants import Variant
from giteval.records.definitions import Agent
from giteval.records.encoding.codec import digest
from giteval.records.pins import CodeTree
from giteval.runtime.background import in_thread
from giteval.runtime.environment import real_environment
from giteval.suites.env_file import env_file_of, read_variables
from giteval.suites.files.places import Fields
from giteval.suites.files.yaml_reader import read_yaml
from giteval.suites.loader import LoadedSuite

# Loading may take longer than a suite allows one attempt.
_LEAST_SECONDS_TO_LOAD = 120


class _CommittedAgent(IsolatedAgent):
    def __init__(self, launch: Launch, config: RunConfig) -> None:
        # It shows no target, or the files that the target names in the checkout would be pinned as its own.
        super().__init__(Adapter(Agent(type="plugin", settings={}), config))
        self._launch = launch

    def launch(self) -> Launch:
        return self._launch


def plan_at(suite: LoadedSuite, commit: str, move: Redirection) -> Plan:
    """Raises `UntestableError` where the commit does not load."""
    try:
        return _plan_at(suite, commit, move)
    except (GitevalError, UntestableError) as error:
        reason = suite.masker.text(str(error).replace(f"{move.worktree}/", ""))
        raise UntestableError(f"it does not load: {reason}") from None


def _plan_at(suite: LoadedSuite, commit: str, move: Redirection) -> Plan:
    file = move.moved(suite.path)
    # A suite that was written or moved later lends its `agent:` block.
    document = read_yaml(file) if file.is_file() else suite.document
    if not isinstance(document, Fields):
        raise UntestableError(f"{file.name} is not a suite.")
    here = move.moved(Path.cwd())
    for folder in (file.parent, here):
        folder.mkdir(parents=True, exist_ok=True)
    collection = move.moved(suite.collection_path) if suite.collection_path else None
    if collection and collection != suite.collection_path and collection.exists():
        suite = replace(suite, collection_path=collection, snapshot=suite.snapshot_of(collection))
    config = replace(run_config_of(suite), base=file.parent)
    cases = list(suite.definitions.cases.values())
    argv = [sys.executable, "-P", "-m", Redirection.__module__, str(move.checkout), str(move.worktree)]
    environment = _environment(suite, env_file_of(document, file.parent))
    job = pickle.dumps((here, document, config, {case.id: task_of(suite, case) for case in cases}))
    session = Session(commit, config, task_of(suite, cases[0]))
    loading = in_thread(lambda: run_process([*argv, "inspect"], job, environment, 16 * MAX_REPLY_BYTES, session))
    try:
        ended = loading.result(max(config.timeout, _LEAST_SECONDS_TO_LOAD))
    except TimeoutError:
        raise UntestableError("importing it did not end.") from None
    finally:
        if not loading.done():
            recording_of(session).abandon()
    answer = f"its process {ended}" if ended.code or not ended.output else pickle.loads(ended.output)
    if isinstance(answer, str):
        raise UntestableError(answer)
    agent, description, config = answer
    suite.masker.learn([agent.settings, agent.models, agent.params])
    adapter = _CommittedAgent(Launch([*argv, "attempt"], environment, str(here), agent), config)
    tree = CodeTree(commit=commit, digest=digest(commit), agent_digest=digest(commit))
    return Plan(suite, cases, adapter, suite.masker.record(description.added_to(agent)), Variant(), tree=tree)


def _environment(suite: LoadedSuite, committed: Path | None) -> dict[str, str]:
    """Today's `env_file` is in the environment already. One that the commit holds overrides it."""
    real = real_environment()
    variables = read_variables(committed, real) if committed and committed.is_file() else {}
    suite.masker.learn(variables)
    environment = {**os.environ, **variables, **real}
    if entries := environment.get("PYTHONPATH"):
        # The process starts in another folder.
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, entries.split(os.pathsep)))
    return environment
