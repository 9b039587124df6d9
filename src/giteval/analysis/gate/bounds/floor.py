"""`gate.min_pass_rate`: the pass rate that a run must have, whatever it is compared with."""

import math

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.early_stop import next_look, reached_look
from giteval.analysis.gate.gathering import GatheredFindings
from giteval.analysis.verdicts import reaches
from giteval.records.findings import BelowFloor


def hold_to_floor(after: Evaluation, floor: float | None) -> GatheredFindings:
    """A short run must be clear of it, on one side or the other."""
    if floor is None or (rate := after.pass_rate) is None:
        return GatheredFindings()
    margin = 0.0
    if after.is_short:
        look = reached_look(after)
        count = sum(min(look.attempts, case.n) for case in after.cases.values()) if look else 0
        margin = look.clearance * math.sqrt(floor * (1 - floor) / count) + 1 / count if look else 1.0
    if not reaches(after.best_pass_rate + margin, floor):
        return GatheredFindings([BelowFloor(floor=floor, rate=after.best_pass_rate)])
    return GatheredFindings(wanted={} if reaches(rate - margin, floor) else next_look(after))
