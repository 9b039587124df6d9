"""`--ray`: attempts run on a Ray cluster. The driver alone journals, judges and commits."""

import logging
import os
from concurrent.futures import Future
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from giteval.execution.agents.base import Adapter, AgentError
from giteval.execution.agents.registry import load_agent
from giteval.execution.recording import Call
from giteval.execution.results import FailedCallError, Result, abandoned, failed
from giteval.execution.session import Session, Setting, recording_of
from giteval.records.base import Input
from giteval.records.codec import hash_record
from giteval.records.definitions import Agent
from giteval.records.runs import Failure
from giteval.runtime.secrets import Masker

LOCAL = "local"
_NOT_SHIPPED = [".?*", "eval-data", "giteval-report", "node_modules", "venv"]
# In a worker: loaded once, so that an agent that holds a model keeps it between attempts.
_loaded: dict[tuple[str, str], Adapter] = {}


def _attempt(agent: Agent, setting: Setting, case_input: Input, session_id: str) -> Result:
    """Runs in a worker, whose working directory is Ray's copy of the suite's folder."""
    here, collection = Path.cwd(), setting.collection
    if isinstance(collection, Path) and collection.is_relative_to(setting.base):
        collection = here / collection.relative_to(setting.base)
    setting = replace(setting, base=here, collection=collection)
    session, key = Session(session_id, setting), (hash_record(agent), str(here))
    try:
        if key not in _loaded:
            adapter = load_agent(agent, setting, {})
            adapter.prepare()
            _loaded[key] = adapter
    except AgentError as error:
        # It loaded on the driver, so the cluster is what lacks something.
        failure = Failure(type="WorkerSetup", message=f"on a Ray worker, {error}", setup=True)
        return failed(session, FailedCallError(failure, infrastructure=True), None)
    result, masker = _loaded[key].perform(case_input, session), Masker()
    # The worker may hold keys that the driver has never seen.
    return Result(masker.json(result.fields), masker.json(result.trace))


class RayAgent(Adapter):
    def __init__(self, inner: Adapter, address: str) -> None:
        super().__init__(inner.agent, inner.setting)
        if inner.agent.type == "recorded":
            raise AgentError("recorded answers need no cluster. Leave --ray out.")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            self._ray: Any = import_module("ray")
        except ImportError:
            raise AgentError("--ray needs Ray. Install the extra, `giteval[ray]`.") from None
        environment = {"working_dir": str(inner.setting.base), "excludes": _NOT_SHIPPED}
        own = {"include_dashboard": False} if address == LOCAL else {}
        try:
            self._ray.init(address, runtime_env=environment, logging_level=logging.ERROR, log_to_driver=False, **own)
        except (OSError, ValueError, RuntimeError) as error:
            raise AgentError(f"cannot use Ray at {address}: {error}") from None
        # Ray would otherwise repeat a paid call when its worker is lost.
        self._task = self._ray.remote(max_retries=0, num_cpus=1)(_attempt)
        self._shared = self._ray.put(self.setting)
        # A call that waited in Ray's queue would spend its deadline there.
        self.capacity = max(1, int(self._ray.cluster_resources().get("CPU", 1)))

    def close(self) -> None:
        self._ray.shutdown()

    def start(self, call: Call, case_input: Input, session: Session) -> Future[Result]:
        task = self._task.remote(self.agent, self._shared, case_input, session.id)
        recording_of(session).on_abandon.append(lambda: self._ray.cancel(task, force=True))
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()

        def land(remote: Future[Result]) -> None:
            if error := remote.exception():
                failure = Failure(type=type(error).__name__, message="the Ray worker was lost during this call")
                future.set_result(abandoned(session, "outcome_unknown", failure, None))
            else:
                future.set_result(remote.result())

        task.future().add_done_callback(land)
        return future
