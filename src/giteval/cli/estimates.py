"""What a run or a matrix will take."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from giteval.engine.run.estimating import Estimate
from giteval.reports.words import phrases
from giteval.wording import counted, listed

if TYPE_CHECKING:
    from giteval.workflows.matrix import MatrixBill


def _figures(cost: float | None, seconds: float | None) -> str:
    dollars = "cost unknown" if cost is None else phrases.money(cost)
    return f"{dollars}, {'time unknown' if seconds is None else phrases.duration(seconds)}"


def estimate_lines(estimate: Estimate) -> Iterator[str]:
    if estimate.run is None:
        yield f"Cost and time cannot be estimated. {estimate.reason}"
        return
    yield f"Estimate, from run {estimate.run[-6:]}: {_figures(estimate.cost, estimate.seconds)}."
    for name, bill, noun in (("Agent", estimate.agent, "attempt"), ("Judge", estimate.judge, "model call")):
        if bill and bill.calls:
            why = f" ({'; '.join(bill.reasons)})" if bill.reasons else ""
            yield f"{name}: {counted(bill.calls, noun)}, {_figures(bill.cost, bill.seconds)}{why}."
    if estimate.changes:
        yield f"Changed since that run, so the estimate may be off: {listed(estimate.changes)}."


def bill_lines(bill: "MatrixBill") -> Iterator[str]:
    judging = f", and up to {counted(bill.judge_calls + bill.pair_calls, 'model call')} by the judge" * bool(
        bill.judge_calls + bill.pair_calls
    )
    yield f"The bill for {counted(len(bill.estimates), 'variant')}: up to {counted(bill.calls, 'attempt')}{judging}."
    if bill.continues:
        yield f"This continues matrix {bill.continues}, which has {bill.made:,} of those attempts. --anew starts again."
    estimates = [estimate for _, estimate in bill.estimates]
    if unknown := next((estimate for estimate in estimates if estimate.run is None), None):
        yield from (f"- {label}" for label, _ in bill.estimates)
        yield from estimate_lines(unknown)
        return
    for label, one in bill.estimates:
        is_other = any(change.startswith("agent: ") for change in one.changes)
        basis = f"run {(one.run or '')[-6:]}" + " of another variant" * is_other
        yield f"- {label}: {_figures(one.cost, one.seconds)}, going by {basis}."
    costs, times = [one.cost for one in estimates], [one.seconds for one in estimates]
    cost, seconds = (None if None in known else sum(filter(None, known)) for known in (costs, times))
    pairs = f" That leaves out up to {counted(bill.pair_calls, 'model call')} for --prefer." * bool(bill.pair_calls)
    yield f"In all: {_figures(cost, seconds)}.{pairs}"
