"""What a command made of a revision, when it gated it."""

from typing import Literal

from giteval.records.base import Frozen, Hash, Record, RunId
from giteval.records.findings import AnyFinding, CasesFell, CasesFlipped, PassesFell, RedLineBroken

# The last two are of `min_pass_rate`: a run under it that did not regress, and one over it that has no baseline.
GateOutcome = Literal["regressed", "cannot_tell", "improved", "no_change", "failed", "passed"]


class Reference(Frozen):
    """A result that a run was held to."""

    run: RunId
    revision: Hash


class BaseRef(Frozen):
    name: str
    commit: str
    # As `CodeTree.content`. A commit that adds only records has the same.
    content: Hash
    result: Reference | None = None


class GateDecision(Frozen):
    outcome: GateOutcome
    reasons: list[AnyFinding]
    # What was let through on request, which the output must always say.
    waivers: list[AnyFinding] = []
    # What a reader should know, and that decides nothing.
    remarks: list[AnyFinding] = []
    # Whether `giteval ci` gave it, which has no flags to offer as a way on.
    in_job: bool = False
    base: BaseRef | None = None

    @property
    def rests_on_base(self) -> bool:
        """Whether it is the base's run, and not the baseline, that the run did worse than."""
        falls = {
            f.against for f in self.reasons if isinstance(f, PassesFell | CasesFell | CasesFlipped | RedLineBroken)
        }
        return falls == {"base"}

    @property
    def exit_code(self) -> int:
        return {"regressed": 1, "failed": 1, "cannot_tell": 3}.get(self.outcome, 0)


class GateVerdict(Record):
    kind: Literal["verdict"] = "verdict"
    revision: Hash
    baseline: Reference | None = None
    decision: GateDecision
    author: str
    decided_at: str
