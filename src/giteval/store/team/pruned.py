"""Which runs are pruned. One that a person turns out to have relied on is not, whatever a pruning says."""

from collections.abc import Iterable
from functools import cached_property

from giteval.errors import refusal
from giteval.records.choosing.preferences import Preference
from giteval.records.diagnoses import Conclusion
from giteval.records.encoding.formats import decode
from giteval.records.judgments import Baseline, Revision
from giteval.records.keeping import Pruning
from giteval.records.labels import Draw, Label
from giteval.records.runs import Run
from giteval.records.source import Records
from giteval.store import layout
from giteval.store.git.repository import Repository

# The only revisions on the log are reviews, and those of runs that lie there whole.
_PEOPLES_WORK = (Revision, Draw, Label, Conclusion, Preference)


class Pruned:
    def __init__(self, records: Records, repository: Repository) -> None:
        self._records = records
        self._repository = repository

    @cached_property
    def _listed(self) -> dict[str, Pruning]:
        return {run: pruning for pruning in self._records.all(Pruning).values() for run in pruning.runs}

    @cached_property
    def _places(self) -> dict[str, layout.Place]:
        """By path, of the runs' records that the log has."""
        if (listing := self._repository.ask("ls-tree", "-rz", "--name-only", "HEAD", "--", layout.RUNS)) is None:
            message = "git cannot list its runs, so it is unknown which were reviewed. Run `git fsck` there."
            raise refusal("damaged_store", self._repository.folder, message)
        return {path: place for path in listing.split("\0") if (place := layout.place_of(path))}

    @cached_property
    def _kinds(self) -> dict[str, set[type]]:
        kinds: dict[str, set[type]] = {}
        for place in self._places.values():
            if place.run:
                kinds.setdefault(place.run, set()).add(place.kind)
        return kinds

    @cached_property
    def relied_on(self) -> set[str]:
        """The runs that are or were a baseline, or that a person reviewed, labelled or diagnosed."""
        accepted = {baseline.run for baseline in self._records.all(Baseline).values()}
        choices = (path for path, place in self._places.items() if place.kind is Preference)
        compared = {
            decode(Preference, self._repository.blob(f"HEAD:{path}") or b"", path).other_run for path in choices
        }
        return accepted | compared | {run for run, kinds in self._kinds.items() if not kinds.isdisjoint(_PEOPLES_WORK)}

    def with_their_sources(self, runs: Iterable[str]) -> set[str]:
        """These, and the runs that hold attempts which they carried."""
        found = set(waiting := list(runs))
        for run in waiting:
            new = {home for record in self._records.all(Run, run).values() for home in record.carried} - found
            found |= new
            waiting += new
        return found

    @cached_property
    def _needed(self) -> set[str]:
        return self.with_their_sources(self.relied_on | (self._kinds.keys() - self._listed.keys()))

    def by(self, run: str) -> Pruning | None:
        return self._listed[run] if run in self._listed and run not in self._needed else None
