"""Where each record lives in a store. No other module builds or parses such a path."""

import re
from functools import cache, lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from giteval.records.base import Record
from giteval.records.calibrations import Calibration
from giteval.records.choosing.preferences import Preference
from giteval.records.definitions import Agent, Case, Collection, Criterion, Judge, Suite
from giteval.records.diagnoses import Conclusion, Suggestion
from giteval.records.encoding.attachments import Attachment
from giteval.records.judgments import Baseline, JudgeCall, Judgment, Revision
from giteval.records.keeping import Bulk, Erasure, Pruning
from giteval.records.labels import Draw, Label
from giteval.records.pins import Pins
from giteval.records.replay.traffic import Traffic
from giteval.records.runs import Attempt, Run, Seal, Text, Trace
from giteval.records.verdicts import GateVerdict

RUNS = "runs"
DEFINITIONS = "defs"
# It sorts first, so that a pull request shows the readable pages before the records.
_PAGES = "0-review"
_SHARED: dict[type[Record], str] = {
    Suite: f"{DEFINITIONS}/suites",
    Case: f"{DEFINITIONS}/cases",
    Attachment: f"{DEFINITIONS}/attachments",
    Criterion: f"{DEFINITIONS}/criteria",
    Collection: f"{DEFINITIONS}/collections",
    Judge: f"{DEFINITIONS}/judges",
    Agent: f"{DEFINITIONS}/agents",
    Calibration: "calibrations",
    Baseline: "baselines",
    Pruning: "prunings",
    Erasure: "erasures",
    # A judge's calls that belong to no run were made for a calibration.
    JudgeCall: "calibrations/calls",
    Text: "calibrations/texts",
}
_IN_RUN: dict[type[Record], str] = {
    Run: "run",
    Pins: "pins",
    Attempt: "attempts",
    Trace: "traces",
    Traffic: "traffic",
    Text: "texts",
    Seal: "seal",
    JudgeCall: "calls",
    Judgment: "judgments",
    Revision: "revisions",
    Suggestion: "diagnoses/suggestions",
    Conclusion: "diagnoses/conclusions",
    Draw: "draws",
    Label: "labels",
    Preference: "preferences",
    GateVerdict: "verdicts",
    Bulk: "bulk",
}
# What grows with a run's attempts, and so stays off a team's branch.
_BULKY_UNLESS_A_PERSONS = tuple(_IN_RUN[kind] for kind in (Judgment, Revision, Preference))
_BULKY = {*_BULKY_UNLESS_A_PERSONS, *(_IN_RUN[k] for k in (Attempt, Trace, Traffic, Text, Seal, JudgeCall, Suggestion))}
_BY_A_PERSON = re.compile(rb'\n  "(?:by": "person|action": "(?:review|join))"')
_PAGE_OF_A_RUN = re.compile(rf"{_PAGES}/[^/]+/(\d{{8}}T\d{{6}}Z-[0-9a-f]{{6}})-")
_SHARED_KIND = {folder: kind for kind, folder in _SHARED.items()}
_KIND_IN_RUN = {folder: kind for kind, folder in _IN_RUN.items()}
KINDS = tuple(_SHARED | _IN_RUN)
SHARED_FOLDERS = [_PAGES, *(_SHARED[kind] for kind in (Baseline, Calibration, Pruning, Erasure)), DEFINITIONS]
ALL_FOLDERS = [*SHARED_FOLDERS, RUNS]
_NAME_DIGITS = 16
_RECORD_NAME = re.compile(rf"[0-9a-f]{{{_NAME_DIGITS}}}\.json")


class Place(NamedTuple):
    kind: type[Record]
    run: str | None


def kinds_in(run: str | None) -> list[type[Record]]:
    """With None, those that are outside the runs."""
    return list(_IN_RUN if run else _SHARED)


@cache
def _stored_kind(kind: type[Record]) -> type[Record]:
    return next(base for base in kind.__mro__ if base in KINDS)


def is_shared(kind: type[Record]) -> bool:
    """Whether it never belongs to one run."""
    return _stored_kind(kind) not in _IN_RUN


def run_folder(run: str) -> str:
    return f"{RUNS}/{run}"


@lru_cache(maxsize=256)
def folder_of(kind: type[Record], run: str | None = None) -> str:
    kind = _stored_kind(kind)
    return f"{RUNS}/{run}/{_IN_RUN[kind]}" if run and kind in _IN_RUN else _SHARED[kind]


def path_of(kind: type[Record], digest: str, run: str | None = None) -> str:
    return file_in(folder_of(kind, run), digest)


def file_in(folder: str, digest: str) -> str:
    # A reference to a text is not validated as a hash is, and must not lead out of the folder.
    return f"{folder}/{digest[:_NAME_DIGITS].replace('/', '')}.json"


def texts_beside(path: str) -> str:
    """The folder of the long texts that this record refers to, wherever the record is kept."""
    return f"{path.rsplit('/', 2)[0]}/{_IN_RUN[Text]}"


def pattern_of(kind: type[Record], run: str = "*") -> str:
    """A glob for its records, in the runs that match."""
    return f"{folder_of(kind, run)}/*.json"


def run_of(path: str) -> str | None:
    top, _, rest = path.partition("/")
    return rest.partition("/")[0] if top == RUNS and rest else None


def place_of(path: str) -> Place | None:
    """None for a path that is not a record's."""
    folder, run = path.rpartition("/")[0], run_of(path)
    kind = _KIND_IN_RUN.get(folder.removeprefix(f"{RUNS}/{run}/")) if run else _SHARED_KIND.get(folder)
    return Place(kind, run) if kind and is_record(path) else None


def is_record(path: str) -> bool:
    return _RECORD_NAME.fullmatch(path.rpartition("/")[2]) is not None


def is_named(path: str, digest: str) -> bool:
    return path.rpartition("/")[2] == f"{digest[:_NAME_DIGITS]}.json"


def is_bulky(folder: str) -> bool:
    """Whether a team's store keeps some of this folder's records under the run's own refs."""
    parts = folder.split("/", 2)
    return len(parts) == 3 and parts[0] == RUNS and parts[2] in _BULKY


def is_bulk(path: str, data: bytes) -> bool:
    """A review stays on the log, though it is a judgment and a revision. A run's pages quote its answers."""
    folder = path.rpartition("/")[0]
    if not is_bulky(folder):
        return run_of_page(path) is not None
    return not (folder.endswith(_BULKY_UNLESS_A_PERSONS) and _BY_A_PERSON.search(data))


def run_of_page(path: str) -> str | None:
    return page[1] if (page := _PAGE_OF_A_RUN.match(path)) else None


def bulk_group_of(path: str) -> str:
    return run_of(path) or run_of_page(path) or ""


def page_of(scope: str, name: str) -> str:
    return f"{_PAGES}/{scope}/{name}.md"


def page_beside(kind: type[Record], digest: str) -> tuple[str, str]:
    """The page's path, and the record's as seen from there."""
    path = PurePosixPath(path_of(kind, digest))
    return str(path.with_suffix(".md")), path.name


def baseline_listing_of(scope: str) -> str:
    return f"{_SHARED[Baseline]}/{scope}.txt"


def group_of(path: str) -> str:
    """The folder that is committed as a whole with it."""
    parts = path.split("/", 2)
    return "/".join(parts[:2]) if parts[0] in (RUNS, _PAGES) else parts[0]


def groups_about(subject: Run | type[Record]) -> list[str]:
    """The folders that a commit must hold for nothing about this run, or of this kind, to dangle."""
    if not isinstance(subject, Run):
        return [folder_of(subject)]
    return [f"{_PAGES}/{subject.scope}", DEFINITIONS, *map(run_folder, (subject.id, *subject.carried))]
