"""Which record is in force. It follows from `parent` and `supersedes`, never from a clock."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from giteval.records.calibrations import Calibration
from giteval.records.choosing.preferences import Preference
from giteval.records.diagnoses import Conclusion
from giteval.records.judgments import Baseline, Judgment, Revision
from giteval.records.labels import Label
from giteval.records.source import Records

S = TypeVar("S", Baseline, Calibration, Conclusion, Label, Preference)


def _heads(parents: Mapping[str, Iterable[str]]) -> list[str]:
    followed = {parent for listed in parents.values() for parent in listed}
    return sorted(digest for digest in parents if digest not in followed)


def newest_revisions(revisions: Mapping[str, Revision]) -> list[str]:
    """More than one after a merge of two branches."""
    return _heads({digest: revision.parents() for digest, revision in revisions.items()})


def not_superseded(records: Mapping[str, S]) -> dict[str, S]:
    return {digest: records[digest] for digest in _heads({digest: r.supersedes for digest, r in records.items()})}


def before_reviews(records: Records, judgment: Judgment) -> tuple[str | None, Judgment]:
    """The first judgment in a chain of overrulings, with its hash. The hash is None if it overrules nothing."""
    digest = None
    while judgment.review and judgment.review.overrules:
        digest = judgment.review.overrules
        judgment = records.get(Judgment, digest, judgment.review.run)
    return digest, judgment


def deed(earlier: Judgment, ruling: Judgment) -> str:
    """What a person's ruling did to the judgment before it."""
    if earlier.verdict == "pending":
        return "decided"
    is_same = earlier.verdict == ruling.verdict and (ruling.verdict != "scored" or earlier.score == ruling.score)
    return "confirmed" if is_same else "overruled"


def leading_to(baselines: Mapping[str, Baseline], current: Iterable[str]) -> dict[str, Baseline]:
    """`current` and all that they superseded, which leaves out what only other branches accepted."""
    found: dict[str, Baseline] = {}
    waiting = list(current)
    for digest in waiting:
        if digest in baselines and digest not in found:
            found[digest] = baselines[digest]
            waiting += found[digest].supersedes
    return found


def baselines_before(baselines: Mapping[str, Baseline], baseline: Baseline) -> list[Baseline]:
    """Those that it superseded. Accepting a run again does not hide what accepting it first let through."""
    direct = found = [baselines[digest] for digest in baseline.supersedes if digest in baselines]
    while found and all(earlier.run == baseline.run for earlier in found):
        found = [baselines[digest] for earlier in found for digest in earlier.supersedes if digest in baselines]
    return [earlier for earlier in found if earlier.run != baseline.run] or direct


def ancestry(revisions: Mapping[str, Revision], start: str) -> list[str]:
    """`start` and all that it descends from, nearest first."""
    found = [start]
    for digest in found:
        found += [parent for parent in revisions[digest].parents() if parent not in found]
    return found
