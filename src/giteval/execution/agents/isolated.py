"""`isolate: true`: a process for each attempt, for code that keeps global state or may crash."""

import os
import pickle
import sys
from dataclasses import dataclass

from giteval.execution.agents.base import Adapter, AgentDescription, Observable
from giteval.execution.agents.process import run_process
from giteval.execution.replies.reading import MAX_REPLY_BYTES, too_large
from giteval.execution.results import CallResult, FailedCallError, failed
from giteval.execution.session import Session, recording_of
from giteval.records.base import Input, Json
from giteval.records.definitions import Agent
from giteval.records.runs import Failure

_MAX_RESULT_BYTES = 16 * MAX_REPLY_BYTES


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    environment: dict[str, str]
    # The worker starts beside the suite, so it is told where the user is.
    folder: str
    agent: Agent


class IsolatedAgent(Adapter):
    observable = Observable.CHECKOUT

    def __init__(self, inner: Adapter) -> None:
        super().__init__(inner.agent, inner.config)
        self.inner = inner
        self.footprint, self.entry_file = inner.footprint, inner.entry_file

    def describe(self) -> AgentDescription:
        return self.inner.describe()

    def check_input(self, case_input: Input) -> None:
        self.inner.check_input(case_input)

    def check_context(self, context: dict[str, Json] | None) -> None:
        self.inner.check_context(context)

    def can_use(self, role: str) -> bool:
        return self.inner.can_use(role)

    def can_use_params(self) -> bool:
        return self.inner.can_use_params()

    def prepare(self) -> None:
        """Each process does it."""

    def launch(self) -> Launch:
        argv = [sys.executable, "-P", "-m", "giteval.execution.agents.worker"]
        return Launch(argv, dict(os.environ), os.getcwd(), self.agent)

    def perform(self, session: Session) -> CallResult:
        task = recording_of(session).task
        launch = self.launch()
        job = pickle.dumps((launch.folder, launch.agent, self.config, task, session.id))
        ended = run_process(
            launch.argv, job, launch.environment, _MAX_RESULT_BYTES, session, holds_world=bool(task.fixture)
        )
        if ended.is_too_large:
            return failed(session, too_large(), None)
        if ended.code or not ended.output:
            failure = Failure(type="ProcessDied", message=f"the agent's process {ended}")
            return failed(session, FailedCallError(failure, infrastructure=False), None)
        result: CallResult = pickle.loads(ended.output)
        if self.footprint is not None and result.footprint:
            self.footprint.add(result.footprint)
        return result
