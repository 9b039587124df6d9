"""Refuses a person's write if somebody else has written on the same question since that person last saw it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from giteval.analysis.lineage import newest_revisions
from giteval.errors import GitevalError, Problem
from giteval.records.base import R
from giteval.records.diagnoses import Conclusion
from giteval.records.judgments import Baseline, Judgment, Revision
from giteval.records.labels import Label
from giteval.records.source import Records
from giteval.wording import quoted

# A case, an attempt's number, and a criterion or metric.
Place = tuple[str, int, str]
Decisive = Judgment | Label | Conclusion | Revision | Baseline


@dataclass(frozen=True)
class Clash:
    problem: Problem
    # Set for a ruling or a label, so that the person's others can still be saved.
    place: Place | None = None


class ClashError(GitevalError):
    def __init__(self, clashes: Collection[Clash], unseen: Mapping[str, str] | None) -> None:
        super().__init__("refused", (clash.problem for clash in clashes))
        self.places = {clash.place for clash in clashes}
        self.unseen = unseen


def clash(record: Decisive, where: str, lead: str, place: Place | None = None) -> Clash:
    """Says who wrote `record`, and what it decided."""
    return Clash(Problem(where, f"{lead} {_what_was_done(record)}"), place)


def unseen_by(seen: Collection[str] | None, in_force: Mapping[str, R]) -> list[R]:
    """`seen` are the hashes that the person was shown. With None, they mean to replace whatever is in force."""
    return [record for name, record in in_force.items() if seen is not None and name not in seen]


def unseen_revisions(records: Records, run: str, seen: Collection[str] | None) -> list[Clash]:
    revisions = records.all(Revision, run)
    newest = {name: revisions[name] for name in newest_revisions(revisions)}
    return [clash(revision, f"run {run}", "this run has changed; reload.") for revision in unseen_by(seen, newest)]


def refuse_clashes(clashes: Iterable[Clash], unseen: Mapping[str, str] | None = None) -> None:
    """`unseen` are the fields with which a form can be sent again to overrule what is in force."""
    if found := list(clashes):
        raise ClashError(found, unseen)


def _what_was_done(record: Decisive) -> str:
    match record:
        case Judgment():
            score = "" if record.score is None else f" {record.score:g}"
            author = record.review.author if record.review else f"the {record.by}"
            deed = f"{author} has since ruled {record.verdict}{score}"
        case Label(verdict=None):
            deed = f"{record.author} has since taken a label back"
        case Label():
            deed = f"{record.author} has since labelled it {record.verdict}"
        case Conclusion():
            deed = f"{record.author} has since concluded {record.layer}"
        case Baseline():
            deed = f"{record.author} has since accepted {record.run[-6:]}"
        case Revision():
            return f"{record.author} has since made a revision, by `{record.action}`."
    return f"{deed}: {quoted(record.reason, 1000)}." if record.reason else f"{deed}."
