"""`isolate: true`: a process for each attempt, for code that keeps global state or may crash."""

import os
import pickle
import sys

from giteval.execution.agents.base import Adapter
from giteval.execution.agents.process import run_process
from giteval.execution.replies import MAX_REPLY_BYTES, too_large
from giteval.execution.results import FailedCallError, Result, failed
from giteval.execution.session import Session
from giteval.records.base import Input, Json
from giteval.records.runs import Failure

_MAX_RESULT_BYTES = 16 * MAX_REPLY_BYTES


class IsolatedAgent(Adapter):
    def __init__(self, inner: Adapter) -> None:
        super().__init__(inner.agent, inner.setting)
        self._inner = inner

    def describe(self) -> dict[str, Json]:
        return self._inner.describe()

    def check_input(self, case_input: Input) -> None:
        self._inner.check_input(case_input)

    def can_use(self, role: str) -> bool:
        return self._inner.can_use(role)

    def perform(self, case_input: Input, session: Session) -> Result:
        argv = [sys.executable, "-P", "-m", "giteval.execution.agents.worker"]
        # The worker starts beside the suite, so it is told where the user is.
        job = pickle.dumps((os.getcwd(), self.agent, self.setting, case_input, session.id))
        ended = run_process(argv, job, dict(os.environ), _MAX_RESULT_BYTES, self.setting, session)
        if ended.flooded:
            return failed(session, too_large(), None)
        if ended.code or not ended.output:
            failure = Failure(type="ProcessDied", message=f"the agent's process {ended}")
            return failed(session, FailedCallError(failure, infrastructure=False), None)
        result: Result = pickle.loads(ended.output)
        return result
