"""What `check` says that a run will take."""

from collections.abc import Iterator

from giteval.engine.run.estimating import Estimate
from giteval.reports.words import phrases
from giteval.wording import counted, listed


def _figures(calls: int, cost: float | None, seconds: float | None) -> str:
    dollars = "cost unknown" if cost is None else phrases.money(cost)
    return f"{counted(calls, 'call')}, {dollars}, {'time unknown' if seconds is None else phrases.duration(seconds)}"


def estimate_lines(estimate: Estimate) -> Iterator[str]:
    if estimate.run is None:
        yield f"Cost and time cannot be estimated. {estimate.reason}"
        return
    yield f"Estimate, from run {estimate.run[-6:]}: {_figures(estimate.calls or 0, estimate.cost, estimate.seconds)}."
    for name, bill in (("Agent", estimate.agent), ("Judge", estimate.judge)):
        if bill and bill.calls:
            why = f" ({'; '.join(bill.reasons)})" if bill.reasons else ""
            yield f"{name}: {_figures(bill.calls, bill.cost, bill.seconds)}{why}."
    if estimate.changes:
        yield f"Changed since that run, so the estimate may be off: {listed(estimate.changes)}."
