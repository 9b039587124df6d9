"""What the scheduler needs from any way of asking a model."""

from typing import Protocol

from giteval.judging.grader import Request
from giteval.records.judgments import JudgeCall


class Backend(Protocol):
    concurrency: int

    @property
    def may_run_beside_agent(self) -> bool:
        """Otherwise its calls wait until the agent has made its own."""

    def prepare(self) -> None:
        """Slow set-up, before any deadline starts. It is asked for again whenever the agent has ended a round."""

    def can_reuse(self, call: JudgeCall) -> bool:
        """Whether a stored call came from a model that it would still ask, with the same parameters."""

    async def ask(self, request: Request, number: int) -> JudgeCall:
        """One round. A failure is a call with an `error`, never an exception."""
