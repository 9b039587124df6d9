"""What a run that replayed shows besides its counts: verdicts that changed for certain, and a fall from its source."""

from collections.abc import Iterator

from giteval.analysis import statistics
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.gate.listing import listing_of
from giteval.analysis.gate.shared_replies import as_evidence
from giteval.analysis.statistics import PassCounts
from giteval.records.findings import FellFromReplayed, GateFinding, SameRepliesOtherVerdict

# The baseline's tests spend nearly all of the false alarms that the gate allows itself.
_FALL_LEVEL = 0.001


def certain_changes(comparison: RunComparison, *, is_fall: bool) -> Iterator[SameRepliesOtherVerdict]:
    certain = comparison.certain(is_fall=is_fall)
    if attempts := {case: [pair.slot for pair in pairs] for case, pairs in certain.items()}:
        yield SameRepliesOtherVerdict(run=comparison.before.short, attempts=attempts, is_fall=is_fall)


def falls_from_source(source: RunComparison) -> Iterator[GateFinding]:
    """For a run that was answered from another than the baseline's."""
    yield from certain_changes(source, is_fall=True)
    # No look allows for this test, so only a whole run takes it.
    if source.after.is_short or not any(source.shared_replies.values()):
        return
    tables = (
        as_evidence(PassCounts(old.passes, old.due, new.n - new.fails, new.n), source.shared_replies.get(new.id, ()))
        for old, new in source.pairs
    )
    if (p := statistics.total_fall(tables)) <= _FALL_LEVEL:
        cases = [flip.case for flip in listing_of(source, 1).worse]
        yield FellFromReplayed(run=source.before.short, totals=source.totals, p=p, cases=cases)
