"""`recorded: FILE`: answers made elsewhere. A case's first line is its first attempt, and so on."""

from concurrent.futures import Future

from giteval.execution.agents.base import Adapter
from giteval.execution.recording import Call
from giteval.execution.results import FailedCallError, Result, answered, failed
from giteval.execution.session import Session, Setting
from giteval.records.base import Input, Json
from giteval.records.codec import as_text
from giteval.records.definitions import Agent
from giteval.records.runs import Failure


class RecordedAgent(Adapter):
    def __init__(self, agent: Agent, setting: Setting, lines: dict[str, list[dict[str, Json]]]) -> None:
        super().__init__(agent, setting)
        self._lines = lines

    def can_answer(self, case: str, slot: int) -> bool:
        return slot <= len(self._lines.get(case, ()))

    def can_use(self, role: str) -> bool:
        return False

    def start(self, call: Call, case_input: Input, session: Session) -> Future[Result]:
        reply = dict(self._lines[call.case][call.slot - 1])
        latency = reply.pop("latency", None)
        future: Future[Result] = Future()
        if error := reply.pop("error", None):
            failure = Failure(type="RecordedError", message=as_text(error))
            future.set_result(failed(session, FailedCallError(failure, infrastructure=False), latency))
        else:
            future.set_result(answered(session, reply, latency))
        return future
