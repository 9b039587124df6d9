"""`--ray`: attempts run on a Ray cluster. The driver alone journals, judges and commits."""

import logging
import os
from concurrent.futures import Future, wait
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from giteval.execution.agents.base import Adapter, AgentError
from giteval.execution.agents.registry import load_agent
from giteval.execution.attempt_records import Call
from giteval.execution.results import CallResult, FailedCallError, abandoned, failed
from giteval.execution.session import TEARDOWN_SECONDS, RunConfig, Session, recording_of
from giteval.execution.task import Task
from giteval.records.definitions import Agent
from giteval.records.encoding.formats import hash_record
from giteval.records.runs import Failure
from giteval.runtime.background import in_thread
from giteval.runtime.masking.secrets import Masker, add_remote_secrets

LOCAL = "local"
_NOT_SHIPPED = [".?*", "eval-data", "giteval-report", "node_modules", "venv"]
# In a worker: loaded once, so that an agent that holds a model keeps it between attempts.
_loaded: dict[tuple[str, str], Adapter] = {}


def _attempt(agent: Agent, config: RunConfig, task: Task, session_id: str) -> CallResult:
    """Runs in a worker, whose working directory is Ray's copy of the suite's folder."""
    here = Path.cwd()
    collection = config.collection
    if isinstance(collection, Path) and collection.is_relative_to(config.base):
        collection = here / collection.relative_to(config.base)
    config = replace(config, base=here, collection=collection)
    session = Session(session_id, config, task)
    key = (hash_record(agent), str(here))
    try:
        if key not in _loaded:
            adapter = load_agent(agent, config, {})
            adapter.prepare()
            _loaded[key] = adapter
        _loaded[key].prepare_for(task)
    except AgentError as error:
        # It loaded on the driver, so the cluster is what lacks something.
        failure = Failure(type="WorkerSetup", message=f"on a Ray worker, {error}", setup=True)
        return _with_secrets(failed(session, FailedCallError(failure, infrastructure=True), None))
    return _with_secrets(_loaded[key].perform(session))


def _with_secrets(result: CallResult) -> CallResult:
    """The result is not masked here, because checks must see what the agent really said."""
    sent = (text for call in result.tape.calls for text in (call.url, call.body or "", call.received))
    traffic = [text if isinstance(text, str) else text.decode(errors="replace") for text in sent]
    return replace(result, secrets=Masker().secrets_in([result.fields, result.trace, traffic]))


class RayAgent(Adapter):
    def __init__(self, inner: Adapter, address: str) -> None:
        super().__init__(inner.agent, inner.config)
        self.footprint, self.entry_file = inner.footprint, inner.entry_file
        if inner.agent.traits.is_recorded:
            raise AgentError("recorded answers need no cluster. Leave --ray out.")
        if inner.agent.settings.get("otlp_port"):
            raise AgentError("the service's spans would reach only one worker. Leave --ray or `otlp_port` out.")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            self._ray: Any = import_module("ray")
        except ImportError:
            raise AgentError("--ray needs Ray. Install it with `pip install '.[ray]'` in a clone of giteval.") from None
        environment = {"working_dir": str(inner.config.base), "excludes": _NOT_SHIPPED}
        own = {"include_dashboard": False} if address == LOCAL else {}
        try:
            self._ray.init(address, runtime_env=environment, logging_level=logging.ERROR, log_to_driver=False, **own)
        except (OSError, ValueError, RuntimeError) as error:
            raise AgentError(f"cannot use Ray at {address}: {error}") from None
        # Ray would otherwise repeat a paid call when its worker is lost.
        self._task = self._ray.remote(max_retries=0, num_cpus=1)(_attempt)
        self._shared = self._ray.put(self.config)
        # A call that waited in Ray's queue would spend its deadline there.
        self.capacity = max(1, int(self._ray.cluster_resources().get("CPU", 1)))

    def prepare(self) -> None:
        """The workers do it."""

    def prepare_for(self, task: Task) -> None:
        """The workers do it."""

    def close(self) -> None:
        self._ray.shutdown()

    def start(self, call: Call, session: Session) -> Future[CallResult]:
        recording = recording_of(session)
        task = self._task.remote(self.agent, self._shared, recording.task, session.id)
        future: Future[CallResult] = Future()
        future.set_running_or_notify_cancel()

        def stop() -> None:
            # Without force it is a KeyboardInterrupt, after which the world is torn down.
            self._ray.cancel(task)
            wait([future], TEARDOWN_SECONDS - 1)
            self._ray.cancel(task, force=True)

        if recording.task.fixture:
            recording.when_abandoned(lambda: recording.teardowns.append(in_thread(stop)))
        else:
            recording.when_abandoned(lambda: self._ray.cancel(task, force=True))

        def deliver(remote: Future[CallResult]) -> None:
            if error := remote.exception():
                failure = Failure(type=type(error).__name__, message="the Ray worker was lost during this call")
                future.set_result(abandoned(session, "outcome_unknown", failure, None))
            else:
                add_remote_secrets(remote.result().secrets)
                future.set_result(remote.result())

        task.future().add_done_callback(deliver)
        return future
