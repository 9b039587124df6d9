"""What every check shares. Building one for a case validates it, which is what preflight does."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar

from giteval.analysis.answers.json_matching import TooManyItemsError
from giteval.analysis.calls.tool_calls import may_lack_calls, show_call, with_unconfirmed_made
from giteval.analysis.sample import Sample
from giteval.analysis.turns import at_turn
from giteval.judging.grader import Reply, Request
from giteval.judging.outcomes import Decided, Grade, Pending
from giteval.records.definitions import Case, Criterion
from giteval.wording import listed, quoted

# Every subclass that has a `name` of its own.
BUILT_IN: dict[str, type["Check"]] = {}


class CheckError(Exception):
    """The criterion cannot be used as it is written."""


def options_set(criterion: Criterion) -> list[str]:
    options = ("min", "ignore_case", "tolerance", "exact", "partial", "unordered", "all", "day_first", "match", "of")
    return [name for name in (*options, "sees") if getattr(criterion, name) is not Criterion.model_fields[name].default]


def require_world(criterion: Criterion, case: Case) -> None:
    if criterion.turn:
        raise CheckError("the world is stored once, after the last turn. Move this to the case's own `criteria`.")
    # The stand-in for a suite's unreadable cases has no id.
    if case.id and not case.fixture:
        raise CheckError("there is no world to look at. Add a `fixture`, such as world.py:shop.")


class Check:
    name: ClassVar[str]
    # Raise it whenever this check would decide some input differently.
    version: ClassVar[int] = 1
    # The fingerprints of earlier versions that differ only on what no attempt of their time could hold.
    agrees_with: ClassVar[tuple[str, ...]] = ()
    options: ClassVar[tuple[str, ...]] = ()
    # True where an earlier release had no check of this name, so that a plugin which uses the name keeps it.
    yields_to_plugin: ClassVar[bool] = False
    # False for a check that forbids some text. Such a check is applied to every turn of a conversation.
    wanted: ClassVar[bool] = True
    reads: tuple[str, ...] = ("answer",)
    # For a check of tool calls: the verdicts that no further call could overturn.
    final_verdicts: tuple[bool, ...] | None = None

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            BUILT_IN[cls.name] = cls

    def __init__(self, criterion: Criterion, case: Case) -> None:
        self.criterion = criterion
        self.fingerprint = f"{criterion.check}/{self.version}"
        for option in options_set(criterion):
            if option not in self.options:
                raise CheckError(f"`{option}` means nothing to the check {criterion.check}. Remove it.")
        if not math.isfinite(criterion.tolerance or 0):
            raise CheckError("`tolerance` must be a finite number.")
        self.configure(case)
        if self.final_verdicts is not None:
            self.reads = (*self.reads, "unconfirmed_calls")
        self._covers_every_turn = not self.wanted and not criterion.turn and case.is_conversation
        if self._covers_every_turn:
            self.reads = (*self.reads, "input")

    def configure(self, case: Case) -> None:
        """Raises `CheckError` for a criterion that does not fit the case."""

    def check(self, sample: Sample) -> Grade:
        raise NotImplementedError

    def requests(self, sample: Sample) -> Sequence[Request]:
        return ()

    def grade(self, sample: Sample, replies: Sequence[Reply]) -> Grade:
        try:
            if self.final_verdicts is not None and sample.attempt.unconfirmed_calls:
                return self._check_both_ways(sample, self.final_verdicts)
            return self._check_every_turn(sample) if self._covers_every_turn else self.check(sample)
        except Exception as error:
            kind = "" if isinstance(error, CheckError | TooManyItemsError) else f"{type(error).__name__}: "
            return Pending(f"the check failed: {kind}{error}")

    def _check_both_ways(self, sample: Sample, final: tuple[bool, ...]) -> Grade:
        """A verdict holds only if it is the same whether or not the calls in doubt were made."""
        grade = self.check(replace(sample, attempt=sample.attempt.model_copy(update={"unconfirmed_calls": None})))
        if not isinstance(grade, Decided) or grade.passed in final:
            return grade
        if may_lack_calls(sample.attempt):
            return Pending("part of the attempt was not seen or not understood, so it may have made more calls")
        other = self.check(replace(sample, attempt=with_unconfirmed_made(sample.attempt)))
        if isinstance(other, Decided) and other.passed == grade.passed:
            return grade
        asked = listed((show_call(call.name, call.args) for call in sample.attempt.unconfirmed_calls or ()), 3)
        fix = "Give `tool_calls` in the reply, or record each tool's run as a step."
        return Pending(f"the model asked for {asked}, and nothing shows whether that was done. {fix}")

    def _check_every_turn(self, sample: Sample) -> Grade:
        for number in range(1, len(sample.attempt.turns or ()) + 1):
            grade = self.check(replace(sample, attempt=at_turn(sample.attempt, number)))
            if not (isinstance(grade, Decided) and grade.passed):
                return replace(grade, reason=f"turn {number}: {grade.reason}")
        last = self.check(sample)
        if not sample.attempt.turns and isinstance(last, Decided) and last.passed:
            return Pending("the answers of the earlier turns are unknown")
        return last

    def texts(self, default: list[str] | None, name: str) -> list[str]:
        """The criterion's `value`, or else the case's field `name`."""
        value = self.criterion.value
        if value is None:
            self.reads = (*self.reads, name)
        values = default if value is None else [value] if isinstance(value, str) else value
        if not values and value is None:
            raise CheckError(f"{self.criterion.check} has nothing to look for. Set `value`, or the case's `{name}`.")
        if not isinstance(values, list) or not all(isinstance(item, str) for item in values):
            raise CheckError("`value` must be text or a list of texts. Quote it if it starts with `{` or `[`.")
        return values or [""]

    def needles(self, default: list[str] | None, name: str, fold: Callable[[str], str] = str) -> list[str]:
        values = self.texts(default, name)
        if not all(map(fold, values)):
            fix = "To require an empty answer, use equals or exact_match."
            raise CheckError(f"{self.criterion.check} has nothing to look for: any answer holds empty text. {fix}")
        return values


def either(texts: list[str]) -> str:
    unique = list(dict.fromkeys(texts))
    return " or ".join(quoted(text, 60) for text in unique[:3]) + (" or others" if len(unique) > 3 else "")
