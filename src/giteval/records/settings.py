"""Settings that are typed in a suite file and stored, defaults filled in, inside records."""

from typing import Literal, NamedTuple

from pydantic import Field

from giteval.records.base import Frozen

DEFAULT_MIN = 0.55
DEFAULT_MARGIN = 0.05

Merge = Literal["rule_only", "llm_only", "max", "min", "avg"]


class Scale(NamedTuple):
    """The range of a score. Scores and thresholds are stored on it."""

    low: float
    high: float

    @property
    def span(self) -> float:
        return self.high - self.low

    def at(self, share: float) -> float:
        return round(self.low + share * self.span, 12)

    def share(self, score: float) -> float:
        return (score - self.low) / self.span

    def holds(self, score: float) -> bool:
        return self.low <= score <= self.high

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


UNIT = Scale(0, 1)


def scale_from(ends: tuple[float, float] | None) -> Scale:
    return Scale(*ends) if ends else UNIT


class Policy(Frozen):
    timeout: float = Field(300, gt=0, le=604_800, description="Seconds that one attempt may take.")
    concurrency: int = Field(3, ge=1, le=4096, description="Attempts in flight at once.")
    replacements: int = Field(3, ge=0, description="Further tries for each case after infrastructure fails.")
    max_cost: float | None = Field(None, gt=0, description="No attempt starts once the run has cost this much.")
    max_tokens: int | None = Field(None, gt=0, description="No attempt starts once the run has used this many tokens.")
    max_steps: int | None = Field(None, gt=0, description="Steps that one attempt may take before it fails.")
    keep_traces: Literal["all", "failures"] = Field("all", description="Which traces are committed.")


class Price(Frozen):
    input: float = Field(ge=0, le=1_000_000, description="Dollars for a million input tokens.")
    output: float = Field(ge=0, le=1_000_000, description="Dollars for a million output tokens; 0 for an embedding.")
    cached: float | None = Field(
        None, ge=0, le=1_000_000, description="For a million input tokens read from a cache. Unset: as `input`."
    )
    cache_write: float | None = Field(
        None, ge=0, le=1_000_000, description="For a million input tokens written to a cache. Unset: as `input`."
    )


class GateSettings(Frozen):
    strict: bool = Field(False, description="Any case from pass to fail, or any change past a limit, is a regression.")
    totals_only: bool = Field(False, description="Do not exit 3 when a case with few attempts flips to fail.")
    shared_cases: bool = Field(False, description="When cases have changed, compare only the unchanged ones.")
    accept_scene: list[Literal["collection", "policy"]] = Field(
        [], description="What may differ from the baseline's: `collection` or `policy`."
    )
    allow_uncalibrated: bool = Field(False, description="Waive a missing calibration, never a failed one.")
    max_cost_increase: float | None = Field(None, ge=0, description="0.2 lets an attempt cost 20% more.")
    max_latency_increase: float | None = Field(None, ge=0, description="0.2 lets the median take 20% longer.")
    max_metric_drop: dict[str, float] = Field({}, description="How far the mean of each metric may fall.")
    min_pass_rate: float | None = Field(
        None, gt=0, le=1, description="The share of attempts that must pass. A run that has it may fail some cases."
    )
    prefer: str | None = Field(
        None, pattern=r"\S", description="A rubric. Losing to the baseline's answers by it is a regression."
    )
    until_sure: bool | None = Field(None, description="Stop calling the agent once the gate's verdict is sure.")
    margin: float | None = Field(
        None,
        gt=0,
        le=0.5,
        description=f"The fall in pass rate that `until_sure` rules out. The default is {DEFAULT_MARGIN}.",
    )

    @property
    def margin_in_force(self) -> float:
        return self.margin or DEFAULT_MARGIN


class JobGateSettings(GateSettings):
    """Under `giteval ci`, a case may be added, no other change of cases is waived, and overrules must be accepted."""


def with_flags(settings: GateSettings, flags: GateSettings | None) -> GateSettings:
    """Flags add to what the suite's `gate:` block allows."""
    if flags is None:
        return settings
    accepted = list(dict.fromkeys([*settings.accept_scene, *flags.accept_scene]))
    return settings.model_copy(update={**flags.model_dump(exclude_defaults=True), "accept_scene": accepted})


class Look(Frozen):
    # The first attempts of each case that this look sees.
    attempts: int
    # The p-value at or below which the totals have surely moved.
    level: float
    # How many standard errors the fall must lie below the margin.
    clearance: float


class LookPlan(Frozen):
    """The looks before N, which are fixed before the first call. A run that reaches N is gated as any other."""

    margin: float
    looks: list[Look]
    # The suite's rules with the command's flags, by which an interrupted run goes on.
    gate: GateSettings

    def satisfies(self, rules: GateSettings) -> bool:
        return bool(rules.until_sure) and self.margin <= rules.margin_in_force
