"""Checks on how the agent came to its answer."""

import math

from giteval.analysis.sample import Sample
from giteval.analysis.text import contains_name, names_source
from giteval.judging.checks.base import Check, CheckError
from giteval.judging.outcomes import Decided, Grade, Pending
from giteval.records.definitions import Case
from giteval.wording import beside, listed


class Cites(Check):
    name = "cites"
    reads = ("answer", "citations", "source_names")

    def configure(self, case: Case) -> None:
        self._sources = self.needles([name for name, grade in case.sources.items() if grade], "sources")

    def check(self, sample: Sample) -> Grade:
        citations = sample.attempt.citations
        for source in self._sources:
            if any(names_source(c, source) for c in sample.attempt.cited) or (
                citations is None and contains_name(sample.answer, source)
            ):
                return Decided(f"cites {source}", passed=True)
        return Decided(
            f"cites {listed(citations or ['nothing'], 3)}, not {' or '.join(self._sources[:3])}", passed=False
        )


class ToolCalled(Check):
    name = "tool_called"
    reads = ("tools",)
    final_verdicts = (True,)

    def configure(self, case: Case) -> None:
        if not self.criterion.value:
            raise CheckError("tool_called needs the tool's name as its `value`.")
        self._tools = self.needles(None, "value")

    def check(self, sample: Sample) -> Grade:
        called = sample.attempt.tools
        if called is None:
            return Pending("the agent gave neither a whole trace nor `tools`, so its calls are unknown")
        if missing := [tool for tool in self._tools if tool not in called]:
            return Decided(
                f"did not call {listed(missing)}; called {listed(dict.fromkeys(called)) or 'no tool'}", passed=False
            )
        return Decided(f"called {listed(self._tools)}", passed=True)


class MaxLatency(Check):
    name = "max_latency"
    reads = ("latency",)
    unit, digits = "{} s", 3

    def configure(self, case: Case) -> None:
        try:
            self._limit = float(self.criterion.value)
        except (TypeError, ValueError):
            self._limit = math.nan
        if not 0 <= self._limit < math.inf:
            raise CheckError(f"{self.criterion.check} needs a number of 0 or more as its `value`.")

    def check(self, sample: Sample) -> Grade:
        amount = sample.field(self.reads[0])
        if amount is None:
            return Pending(f"the {self.reads[0]} is unknown")
        within = amount <= self._limit
        shown, limit = map(self.unit.format, (beside(amount, self._limit, self.digits, "g"), f"{self._limit:.12g}"))
        return Decided(f"{shown} is {'within' if within else 'over'} {limit}", passed=within)


class MaxCost(MaxLatency):
    name = "max_cost"
    reads = ("cost",)
    unit, digits = "${}", 4
