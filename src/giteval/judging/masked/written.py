"""A suite's gold before masking, and whether it is still the gold that a run had.

The records cannot tell, since they hold only the masked gold. So the machine that makes a run writes a digest of the
real gold to the user's cache folder, outside the store. Without that note, giteval does not know if it has changed.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import orjson

from giteval.records import identity
from giteval.records.definitions import Case, Criterion, Definitions, WrittenCase
from giteval.records.identity import Topic

# By case and then by masked part, a digest of its real value.
_Note = dict[str, dict[str, str]]


def masked_parts(case: Case, topic: Topic) -> list[str]:
    """The fields of a case that were masked, and the criterion if it was."""
    own = [_part_name(topic)] if isinstance(topic, Criterion) and topic.masked else []
    return [*(case.masked or ()), *own]


def _part_name(criterion: Criterion) -> str:
    return f"criterion {criterion.id}"


def _note_file(run: str) -> Path:
    # Imported here, since only a suite with masked gold needs it.
    from platformdirs import user_cache_path

    return user_cache_path("giteval", appauthor=False) / "gold" / f"{run}.json"


def _read_note(run: str) -> _Note:
    # Earlier releases used Linux's folder on every system.
    earlier = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "giteval", "gold")
    for file in (_note_file(run), earlier / f"{run}.json"):
        with suppress(OSError, orjson.JSONDecodeError):
            note: _Note = orjson.loads(file.read_bytes())
            return note
    return {}


class WrittenGold:
    """`cases` is empty where the suite's file was not read."""

    def __init__(self, definitions: Definitions, cases: Mapping[str, Case]) -> None:
        self._definitions = definitions
        self.cases = cases
        self._noted = cache(_read_note)

    def criterion(self, case: str, stored: Criterion) -> Criterion:
        written = self.cases.get(case)
        return written.unmasked_criteria.get(stored.id, stored) if isinstance(written, WrittenCase) else stored

    @cached_property
    def _now(self) -> _Note:
        note = {}
        for name, case in self.cases.items():
            parts = {field: getattr(case, field) for field in self._definitions.cases[name].masked or ()}
            if isinstance(case, WrittenCase):
                parts |= {_part_name(c): [c.value, c.judge] for c in case.unmasked_criteria.values()}
            if parts:
                note[name] = {part: identity.key([name, value]) for part, value in parts.items()}
        return note

    def note_for(self, run: str) -> None:
        """A part that changes while the run is open matches nothing afterwards."""
        note = {
            case: {part: "" if self.differs(run, case, [part]) else digest for part, digest in parts.items()}
            for case, parts in self._now.items()
        }
        if note:
            with suppress(OSError):
                file = _note_file(run)
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                file.write_bytes(orjson.dumps(note))

    def differs(self, run: str, case: str, parts: Iterable[str]) -> bool:
        """Whether one of these parts is known to have changed since the run."""
        now = self._now.get(case, {})
        return any(part in now and self._noted(run).get(case, {}).get(part, now[part]) != now[part] for part in parts)

    def is_unchanged(self, run: str, case: str, parts: Iterable[str]) -> bool:
        """Whether all of these parts are known to be as the run had them."""
        now = self._now.get(case, {})
        return all(part in now and self._noted(run).get(case, {}).get(part) == now[part] for part in parts)
