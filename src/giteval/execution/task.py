"""What the execution of one attempt is told of its case. It holds no gold."""

from dataclasses import dataclass, field

from giteval.execution.attachments import CaseAttachments
from giteval.execution.replay.player import ReplayScript
from giteval.records.base import Input, Json
from giteval.records.definitions import Case, Criterion, SimulatedUser, Turn
from giteval.records.encoding.codec import as_text


@dataclass(frozen=True)
class Task:
    input: Input
    turns: list[Turn] | None = None
    simulated_user: SimulatedUser | None = None
    fixture: str | None = None
    setup: Json = None
    context: dict[str, Json] | None = None
    # Where nothing expects it, stopping at an interrupt is a failed attempt.
    may_interrupt: bool = False
    # What the labels in `input` stand for.
    attachments: CaseAttachments = field(default_factory=CaseAttachments)
    # What this attempt's requests are answered from.
    script: ReplayScript | None = None

    @classmethod
    def of(cls, case: Case, criteria: list[Criterion], attachments: CaseAttachments) -> "Task":
        expects_interrupt = case.is_conversation or any(c.check == "interrupted" for c in criteria)
        return cls(
            case.input,
            case.turns,
            case.simulated_user,
            case.fixture,
            case.setup,
            case.context,
            expects_interrupt,
            attachments,
        )

    @property
    def first_input(self) -> Input:
        """What the agent is first given. The goal stands in for a simulated user's words."""
        if not self.is_conversation:
            return self.input
        return [{"role": "user", "content": self.turns[0].user if self.turns else as_text(self.input)}]

    @property
    def is_conversation(self) -> bool:
        return bool(self.turns or self.simulated_user)
