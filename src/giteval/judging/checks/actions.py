"""Checks on what the agent did: the calls that it made, and whether it stopped to ask."""

from giteval.analysis.calls.expected import CallMatcher, Group, as_calls, as_groups, is_call, show_expected
from giteval.analysis.calls.tool_calls import calls_of, show_call
from giteval.analysis.sample import UNKNOWN, Sample
from giteval.judging.checks.base import Check, CheckError
from giteval.judging.outcomes import Decided, Grade, Pending
from giteval.records.base import Json
from giteval.records.definitions import Case
from giteval.records.encoding.codec import as_text
from giteval.wording import counted, listed, preview

_NAMES_ONLY = "Give `tool_calls` with their `args` in the reply, and run the case again."
_OF_ARGUMENTS = ("partial", "unordered", "tolerance")


def _groups_in(value: Json) -> list[Group]:
    if not all(groups := as_groups(value)):
        raise CheckError("a list inside `value` is a group of calls in any order, and one is empty. Remove it.")
    for call in as_calls(value):
        if not is_call(call):
            fix = "Write a tool's name, or a call such as {name: refund, args: {order: 7}}."
            raise CheckError(f"{preview(as_text(call)) or 'empty text'} is not a call. {fix}")
    return groups


class CallsMatch(Check):
    name = "tool_calls"
    version = 2
    agrees_with = ("tool_calls/1",)
    options = ("match", *_OF_ARGUMENTS)
    yields_to_plugin = True
    reads: tuple[str, ...] = ("tools", "tool_calls")

    def configure(self, case: Case) -> None:
        value = self.criterion.value
        if value is None:
            self.reads = (*self.reads, "expected_tools")
            if (value := case.expected_tools) is None:
                raise CheckError("tool_calls has nothing to look for. Set `value`, or the case's `expected_tools`.")
        self._groups, self._expected = _groups_in(value), as_calls(value)
        self.final_verdicts = () if self.criterion.match in ("any_order", "exact") else (True,)

    def check(self, sample: Sample) -> Grade:
        if (made := calls_of(sample.attempt)) is None:
            return Pending(UNKNOWN["tool_calls"])
        match = self.criterion.match or "includes"
        if why := CallMatcher.of(self.criterion, is_hopeful=True).align(self._groups, made, match).mismatch:
            return Decided(why, passed=False)
        is_unknown = any(call.args is None for call in made)
        if is_unknown and CallMatcher.of(self.criterion).align(self._groups, made, match).mismatch:
            return Pending(f"the names match, but the arguments are unknown. {_NAMES_ONLY}")
        if not self._expected:
            return Decided(f"no call is required, and it made {counted(len(made), 'call')}", passed=True)
        return Decided(f"called {listed(map(show_expected, self._expected), 3)}", passed=True)


class NotToolCalled(Check):
    name = "not_tool_called"
    options = _OF_ARGUMENTS
    yields_to_plugin = True
    reads = ("tools", "tool_calls")
    final_verdicts = (False,)

    def configure(self, case: Case) -> None:
        if not self.criterion.value:
            raise CheckError("not_tool_called needs the names or calls to forbid as its `value`.")
        self._forbidden = as_calls(_groups_in(self.criterion.value))
        self._matcher = CallMatcher.of(self.criterion)

    def check(self, sample: Sample) -> Grade:
        if (made := calls_of(sample.attempt)) is None:
            return Pending(UNKNOWN["tool_calls"])
        doubt = None
        for at, found in self._matcher.forbidden(self._forbidden, made):
            shown = f"call {at + 1} is {show_call(made[at].name, made[at].args)}"
            if found == "yes":
                return Decided(f"{shown}, which is forbidden", passed=False)
            fix = _NAMES_ONLY if found == "unknown" else "Decide it with `giteval review`."
            doubt = Pending(f"{shown}, whose arguments are {found}, so it may be the forbidden one. {fix}")
        shown = listed(map(show_expected, self._forbidden), 3)
        return doubt or Decided(f"did not call {shown}", passed=True)


class StoppedToAsk(Check):
    name = "interrupted"
    yields_to_plugin = True
    reads = ("interrupts",)

    def configure(self, case: Case) -> None:
        value = self.criterion.value
        if value not in (None, True, False, "true", "false"):
            raise CheckError("interrupted takes true or false as its `value`.")
        self._wanted = value not in (False, "false")

    def check(self, sample: Sample) -> Grade:
        asked = sample.attempt.interrupts
        if asked is None:
            return Pending("only a graph can say whether it stopped for approval")
        if not asked:
            return Decided("did not stop for approval", passed=not self._wanted)
        return Decided(f"stopped for approval: {preview(as_text(asked[0]), 120)}", passed=self._wanted)
