"""What an agent, a search or a judge may spend, and whether it has."""

from dataclasses import dataclass

from giteval.records.definitions import Judge
from giteval.records.judgments import JudgeCall, Spend
from giteval.records.settings import Policy

GO_ON = (
    "`giteval judge RUN` continues with a fresh budget, and reuses stored replies. "
    "To raise the budget, edit the suite and add `--suite SUITE`."
)


@dataclass
class Budget:
    limits: Policy | Judge | None = None
    cost: float = 0
    tokens: int = 0

    def add(self, cost: float | None, tokens: int | None) -> None:
        self.cost += cost or 0
        self.tokens += tokens or 0

    def charge(self, call: JudgeCall) -> None:
        self.add(call.cost, call.usage.total_tokens if call.usage else None)

    @property
    def spent(self) -> str | None:
        """Which limit is reached, if one is."""
        if (limits := self.limits) is None:
            return None
        block = "policy" if isinstance(limits, Policy) else "judge"
        # Rounded, so that ten calls of $0.10 reach $1.
        if limits.max_cost is not None and round(self.cost, 10) >= limits.max_cost:
            return f"`{block}.max_cost` of {limits.max_cost:g} is spent"
        if limits.max_tokens is not None and self.tokens >= limits.max_tokens:
            return f"`{block}.max_tokens` of {limits.max_tokens:,} is spent"
        return None


def uncounted(judge: Judge | None, spend: Spend) -> list[str]:
    """What to say when a budget could not see all of the calls."""
    notes = []
    if judge and judge.max_cost and spend.priced < spend.calls:
        notes.append(
            "Some of the judge's calls have no known cost, so `judge.max_cost` could not count them. "
            "`prices` can give a model's price."
        )
    if judge and judge.max_tokens and spend.calls and spend.tokens is None:
        notes.append("The judge's calls reported no tokens, so `judge.max_tokens` could not count them.")
    return notes
