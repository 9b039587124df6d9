"""What the gate can find. Each is a value; `reports/words/findings.py` has its words."""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, SerializeAsAny, computed_field
from pydantic.alias_generators import to_snake

from giteval.records.base import Frozen, Json
from giteval.records.choosing.preferences import PreferenceCounts
from giteval.records.judgments import Baseline


class GateFinding(Frozen):
    KINDS: ClassVar[dict[str, type["GateFinding"]]] = {}

    # What the run was measured by, where the finding is of a comparison: the baseline, or the base branch.
    against: Literal["baseline", "base"] | None = None

    def __init_subclass__(cls) -> None:
        GateFinding.KINDS[to_snake(cls.__name__)] = cls

    @computed_field  # type: ignore[prop-decorator]
    @property
    def kind(self) -> str:
        return to_snake(type(self).__name__)


def _typed(value: Json) -> Json:
    if isinstance(value, dict) and (kind := GateFinding.KINDS.get(str(value.get("kind")))):
        return kind.model_validate({name: item for name, item in value.items() if name != "kind"})
    return value


AnyFinding = Annotated[SerializeAsAny[GateFinding], BeforeValidator(_typed)]


class Totals(Frozen):
    """Passes over the cases that were compared."""

    before: int
    after: int
    attempts: int
    undecided_before: int = 0
    undecided_after: int = 0
    # Where a run stopped early, since its counts are then of fewer attempts.
    rates: tuple[float, float] | None = None


# Passes.


class PassesFell(GateFinding):
    totals: Totals
    p: float


class PassesRose(GateFinding):
    totals: Totals
    p: float


class StillBroken(GateFinding):
    """From pass to fail, though the total rose."""

    cases: list[str]


class PassesSteady(GateFinding):
    totals: Totals
    unseen_drop: float | None = None


class CasesFell(GateFinding):
    cases: list[str]


class CasesFlipped(GateFinding):
    """From pass to fail. `rule` is the one that decided what that means."""

    cases: list[str]
    rule: Literal["strict", "few_attempts", "totals_only"]


class SameRepliesOtherVerdict(GateFinding):
    """Attempts that got the replies of an earlier run, and went from pass to fail or from fail to pass."""

    run: str
    # By case, their numbers.
    attempts: dict[str, list[int]]
    is_fall: bool


class FellFromReplayed(GateFinding):
    """From the run that was replayed, where that is not the baseline's."""

    run: str
    totals: Totals
    p: float
    # Those that lost passes, the most first.
    cases: list[str] = []


class ReplayedRunUnseen(GateFinding):
    """The run that was replayed is pruned or is not on this branch, so a fall from it would not show."""

    run: str


class RedLineBroken(GateFinding):
    criterion: str
    cases: list[str]


class RedLineRose(GateFinding):
    criterion: str
    case: str
    # Violations and attempts.
    before: tuple[int, int]
    after: tuple[int, int]
    is_sure: bool


class Drifted(GateFinding):
    baselines: int
    since: str
    totals: Totals
    p: float


class BelowFloor(GateFinding):
    floor: float
    # If every undecided attempt passed.
    rate: float


class AboveFloor(GateFinding):
    """There is no baseline, so this is all that was established."""

    floor: float
    rate: float


# Scores, cost and latency.

FigureKind = Literal["cost", "tokens", "model_calls", "latency", "metric", "criterion"]


class FigureChange(Frozen):
    of: FigureKind
    name: str
    before: float
    after: float
    # A share of `before` where it is a ratio, and else a difference.
    change: float
    is_ratio: bool
    interval: tuple[float, float] | None = None


class FigureMoved(GateFinding):
    change: FigureChange


class PastLimit(GateFinding):
    # The key under `gate:`.
    key: str
    limit: float
    before: float
    after: float
    metric: str | None = None
    change: FigureChange | None = None


class LimitBroken(PastLimit):
    """By more than chance, unless the gate is strict."""


class LimitWithinNoise(PastLimit):
    unseen: float


class LimitUntested(PastLimit):
    """There are too few attempts for any change to be told from chance."""


class LimitUnchecked(GateFinding):
    key: str
    metric: str | None = None
    # How the two were judged differently. With none, a figure is missing.
    changes: list[str] = []


# Preferences.


class PreferenceLost(GateFinding):
    counts: PreferenceCounts


class PreferenceHeld(GateFinding):
    counts: PreferenceCounts


class PreferencesPending(GateFinding):
    pairs: int
    other: str


class PreferencesOverruled(GateFinding):
    """The run holds its own against the baseline only by people's choices."""

    pairs: int


# Attempts that are not there, or not decided.


class CasesPending(GateFinding):
    cases: list[str]
    red_lines: list[str]


class CasesIncomplete(GateFinding):
    cases: list[str]
    has_unknown: bool


class CasesUnanswered(GateFinding):
    """Added cases on which the agent failed every time, so that no red line was checked."""

    cases: list[str]


class InfrastructureRose(GateFinding):
    before: int
    after: int


class NotJudged(GateFinding):
    run: str


class StoppedUnsure(GateFinding):
    """The run is short, and its attempts do not settle the verdict."""


class TooShortToCompare(GateFinding):
    run: str


class Savings(GateFinding):
    calls: int
    saved: int
    ruled_out: float | None = None


class PartOfSuite(GateFinding):
    ran: int
    whole: int


class QuickRun(GateFinding):
    flags: str


class SuiteNotRun(GateFinding):
    cases: list[str]
    suite_file: str


class Stale(GateFinding):
    changes: list[str]
    suite_file: str


# The baseline, the scene and the judge.


class IsBaseline(GateFinding):
    baseline: Baseline


class FollowsBaseline(GateFinding):
    """The run is the baseline, and is compared with the one that it superseded."""

    previous: str


class NoBaseline(GateFinding):
    scope: str
    # What the store holds that this checkout does not name.
    elsewhere: str = ""


class TwoBaselines(GateFinding):
    scope: str
    runs: list[str]


class BaselineFileFault(GateFinding):
    where: str
    fault: str


class CasesChanged(GateFinding):
    added: list[str] = []
    removed: list[str] = []
    # By case, the parts that differ.
    edited: dict[str, list[str]] = {}
    unchanged: int
    is_waived: bool = False


class CasesAdded(GateFinding):
    # By case, its verdict.
    verdicts: dict[str, str]


class SceneChanged(GateFinding):
    # The name that `accept_scene` takes.
    part: str
    change: str
    is_waived: bool = False


class JudgeChanged(GateFinding):
    changes: list[str]


class JudgeUntrusted(GateFinding):
    criterion: str
    model: str
    detail: str
    is_waived: bool = False


class RulesDiffer(GateFinding):
    """Built-in checks or metrics, of which the run had another version than this release has."""

    run: str
    rules: list[str]
    are_newer: bool


class RulesLoosened(GateFinding):
    changes: list[str]


class Overrule(Frozen):
    case: str
    criterion: str
    author: str
    reason: str
    attempts: int


class Overruled(GateFinding):
    """Failures that people turned into passes, and that no baseline holds."""

    overrules: list[Overrule]
    # Whether the run passes the gate only with them.
    decides: bool


# The base branch.


class NoBase(GateFinding):
    """Only the suite's own rules apply."""


class IgnoreWidened(GateFinding):
    patterns: list[str]


class BaseSuiteUnread(GateFinding):
    fault: str


class BaselineBehind(GateFinding):
    """The baseline file does not follow the base's."""

    file: str


class CasesUncovered(GateFinding):
    """The base has them and the baseline does not, no run of the base covers them, and they do not pass."""

    cases: list[str]


class HeldToBase(GateFinding):
    lacking: int
    gained: int


class BaseNotRun(GateFinding):
    """The base's code has no run."""

    # Whether the run fell from that of an earlier commit of the base.
    decides: bool


class BehindBase(GateFinding):
    """The checkout is not known to have merged the base."""


class RedBefore(GateFinding):
    runs: list[str]
