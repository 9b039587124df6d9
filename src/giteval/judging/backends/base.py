"""What the scheduler needs from any way of asking a model."""

from typing import Protocol

from giteval.judging.grader import Request
from giteval.records.judgments import JudgeCall


class Backend(Protocol):
    concurrency: int

    @property
    def may_run_beside_agent(self) -> bool:
        """Whether it may make calls while the agent runs. If not, they wait until the agent has finished."""

    def prepare(self) -> None:
        """Does slow set-up before any deadline starts. It is called again after each round of the agent's calls."""

    def can_reuse(self, call: JudgeCall) -> bool:
        """Whether a stored call came from a model that it would still ask, with the same parameters."""

    async def ask(self, request: Request, number: int) -> JudgeCall:
        """One round. A failure is a call with an `error`, never an exception."""
