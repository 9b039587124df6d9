"""The page of `giteval serve` on which a person gives cases their gold. It edits their file, and commits nothing."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from giteval.engine.production.open_cases import OpenCase, gold_read_by, open_case, open_cases, recorded_rows
from giteval.errors import GitevalError, refusal
from giteval.judging.checks.base import BUILT_IN, CheckError
from giteval.model_names import SMALL_MODEL
from giteval.records.base import Json
from giteval.records.definitions import ToolMatch
from giteval.reports.site.pages import gold_files
from giteval.runtime.messages.tool_calls import with_moments
from giteval.suites.editing.changes import SuiteChange, load_for_editing
from giteval.suites.editing.row_files import RowFile, dropped_from, noting_drop
from giteval.suites.files.places import as_json
from giteval.suites.files.text import read_text, shown
from giteval.suites.loader import LoadedSuite

_FILES_KEPT = 50
HeldTo = Literal["meaning", "mentions", "exact_match"]


@dataclass(frozen=True)
class GivenGold:
    case: str
    # Of what the page showed.
    mark: str
    keeps_answer: bool = False
    # By position among the recorded calls. None leaves the calls out of the gold.
    calls: list[int] | None = None
    match: ToolMatch = "includes"
    with_arguments: bool = True
    answer: str = ""
    held_to: HeldTo = "meaning"
    rubric: str = ""


def suites_in(folder: Path) -> list[Path]:
    """In it, and in the folders directly below."""
    found = []
    for file in sorted(file for pattern in ("*.y*ml", "[!.]*/*.y*ml") for file in folder.glob(pattern)):
        with suppress(GitevalError):
            found += (
                [file] if {"suite", "cases"} <= {line.partition(":")[0] for line in read_text(file).split("\n")} else []
            )
    return found


@dataclass
class GoldDesk:
    """With no `suite`, it offers those in and below the current folder."""

    suite: Path | None
    has_store: bool
    # By address, what the latest pages load.
    files: dict[str, bytes] = field(default_factory=dict)
    # What can be undone, the latest last.
    _done: list[tuple[str, SuiteChange]] = field(default_factory=list)

    def _suites(self) -> dict[str, Path]:
        return {shown(path): path for path in ([self.suite] if self.suite else suites_in(Path()))}

    def _load(self, name: str) -> LoadedSuite:
        if name not in (suites := self._suites()):
            raise refusal("refused", "serve", "there is no such suite. Name yours, as in `giteval serve suite.yaml`.")
        return load_for_editing(suites[name])

    def page(self, name: str | None, at: int, *, with_shared: bool) -> bytes:
        """Of the first open case from position `at` on, or else from the start."""
        suites = self._suites()
        name = name or next(iter(suites), "")
        values: dict[str, object] = {"suites": list(suites), "name": name, "with_shared": with_shared, "problems": []}
        values |= {
            "last": self._done[-1][0] if self._done else None,
            "done": len(self._done),
            "has_store": self.has_store,
        }
        try:
            suite = self._load(name)
            waiting, shared = open_cases(suite)
            walked = dict(sorted((waiting | shared).items())) if with_shared else waiting
            position = next((position for position in walked if position >= at), next(iter(walked), None))
            shown_case = None if position is None else open_case(suite, walked[position])
            values |= {"open": shown_case, "position": position, "left": len(walked), "shared": len(shared)}
            values["definitions"] = suite.definitions
            values |= {"file": shown(RowFile.of_cases(suite).path), "has_judge": bool(suite.document.get("judge"))}
        except GitevalError as error:
            values["problems"] = list(map(str, error.problems[:10]))
        made = gold_files(values)
        self.files = dict([*self.files.items()][-_FILES_KEPT:]) | made
        return self.files.pop("gold.html")

    def _opened(self, name: str, case: str, mark: str) -> tuple[LoadedSuite, OpenCase]:
        suite = self._load(name)
        if case not in suite.written or (found := open_case(suite, case)).mark != mark:
            raise refusal("refused", name, f"{case} has changed since this page was made. Reload it.")
        return suite, found

    def give(self, name: str, given: GivenGold) -> list[str]:
        """Returns what the person should be told."""
        suite, found = self._opened(name, given.case, given.mark)
        fields = _fields(suite, found, given)
        file, change = RowFile.of_cases(suite), SuiteChange(suite)
        with change.checked({given.case: fields}):
            change.make(file.setting(suite.case_rows[given.case], list(suite.case_rows.values()), fields))
        self._done.append((f"the gold of {given.case}", change))
        notices = [f"The gold of {given.case} is in {shown(file.path)}."]
        if any("check" not in one for one in fields.get("criteria", ())) and not suite.document.get("judge"):
            notices.append(f"It needs a judge. Add one to {name}, as in `judge: {{model: {SMALL_MODEL}}}`.")
        return notices

    def drop(self, name: str, case: str, mark: str) -> list[str]:
        suite, _ = self._opened(name, case, mark)
        file, answers, change = RowFile.of_cases(suite), RowFile.of_answers(suite), SuiteChange(suite)
        with change.checked({}, dropped=[case]):
            change.make(file.dropping(suite.case_rows[case], list(suite.case_rows.values()), case))
            if case not in dropped_from(suite):
                change.make(noting_drop(suite, case))
            while lines := recorded_rows(suite, case, rows := answers.read()):
                change.make(answers.dropping(lines[0], rows, case))
        self._done.append((f"dropping {case}", change))
        return [f"Dropped {case} from {shown(file.path)}."]

    def undo(self, done: int) -> list[str]:
        """`done` is how many changes the page knew of."""
        if done != len(self._done) or not self._done:
            raise refusal("refused", "undo", "that is no longer the last change. Reload the page.")
        self._done[-1][1].undo()
        return [f"Undid {self._done.pop()[0]}."]


def _fields(suite: LoadedSuite, found: OpenCase, given: GivenGold) -> dict[str, Json]:
    def refuse(message: str) -> GitevalError:
        return refusal("refused", given.case, message)

    masked = suite.masker.for_own_text().text
    answer, rubric = masked(given.answer.strip()), masked(given.rubric.strip())
    if given.keeps_answer and (answer or not found.answer):
        raise refuse("you also wrote an answer. Save that, or clear it." if answer else "it has no answer to keep.")
    fields: dict[str, Json] = {}
    added: list[dict[str, Json]] = []
    if answer or given.keeps_answer:
        fields["expected"] = answer or found.answer
    if (fields or found.case.expected) and "expected" not in found.reads:
        by = {"metric": "answer_correctness"} if given.held_to == "meaning" else {"check": given.held_to}
        added.append({"id": "right-answer", **by})
    if given.calls is not None:
        if found.calls is None or not set(given.calls) <= set(range(len(found.calls))):
            raise refuse("its calls are unknown, so they cannot be kept.")
        fields["expected_tools"] = _expected_calls(found.calls, given)
        match = given.match if given.calls else "exact"
        if "expected_tools" not in found.reads:
            added.append(
                {"id": "right-calls", "check": "tool_calls"} | ({} if match == "includes" else {"match": match})
            )
    if rubric:
        added.append({"id": "rubric", "judge": rubric} | ({"sees": "tool_calls"} if found.calls else {}))
    if not (fields or added):
        raise refuse("write the right answer or a rubric first.")
    taken = {criterion.id for criterion in found.criteria}
    for one in added:
        while one["id"] in taken:
            one["id"] += "-2"
    if why := _unusable(found, fields):
        raise refuse(why)
    own = as_json(suite.case_rows[given.case].get("criteria") or [], exact=True)
    return fields | ({"criteria": [*own, *added]} if added else {})


def _expected_calls(calls: list[dict[str, Json]], given: GivenGold) -> list[Json]:
    """Where the order counts, those that were made at once may come in any."""
    groups: dict[int, list[Json]] = {}
    for at, (moment, call) in enumerate(with_moments(calls)):
        if at in (given.calls or ()):
            has_arguments = given.with_arguments and isinstance(call.get("args"), dict) and call["args"]
            kept = {"name": call["name"]} | ({"args": call["args"]} if has_arguments else {})
            groups.setdefault(moment if given.match in ("in_order", "exact") else at, []).append(kept)
    return [group if group[1:] else group[0] for group in groups.values()]


def _unusable(found: OpenCase, fields: dict[str, Json]) -> str | None:
    """The suite's own check may want a number or a date."""
    if not isinstance(fields.get("expected"), str):
        return None
    case = found.case.model_copy(update={"expected": [fields["expected"]]})
    for criterion in (one for one in found.criteria if one.check and gold_read_by(one) == "expected"):
        try:
            BUILT_IN[criterion.check or ""](criterion, case)
        except CheckError as error:
            return f"the criterion {criterion.id!r} cannot use that answer: {error}"
    return None
