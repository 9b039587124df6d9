"""Tells whether a suite has a case already, so that `--into` adds only what is new."""

from giteval.analysis.text import question_in
from giteval.engine.production.choosing import wording_of
from giteval.records.base import Json
from giteval.records.definitions import Case
from giteval.records.encoding.codec import as_text, digest
from giteval.runtime.json_paths import first_given, items_of
from giteval.runtime.messages.attached import without_data
from giteval.suites.editing.row_files import dropped_from
from giteval.suites.files.places import as_json
from giteval.suites.importers.base import Imported
from giteval.suites.loader import LoadedSuite

_SHORTEST_UNIQUE_ID = 16


def _trace_key(name: str, said: list[str]) -> tuple[str, str]:
    """A short id may be a row's number, which the next log uses again, so it counts only with the opening words."""
    return name, wording_of(said[:1]) if len(name) < _SHORTEST_UNIQUE_ID else ""


def _said_in(case: Case) -> list[str]:
    if not isinstance(case.input, list):
        return [question_in(case.input)]
    return [as_text(message.get("content") or "") for message in case.input if message.get("role") == "user"]


def _asked(row: dict[str, Json]) -> str:
    """What the agent meets, letter for letter."""
    turns = [first_given(one, "user", "resume") if isinstance(one, dict) else one for one in items_of(row.get("turns"))]
    goal = items_of(row.get("simulated_user"))
    asked = [row.get("input"), turns, [user.get("goal") for user in goal], row.get("setup"), row.get("context")]
    return digest(without_data(as_json(asked, exact=True)))


class KnownCases:
    def __init__(self, suite: LoadedSuite | None) -> None:
        cases = suite.written if suite else {}
        self._ids = set(cases)
        self._dropped = dropped_from(suite) if suite else set()
        said = {name: _said_in(case) for name, case in cases.items()}
        self._wordings = set(map(wording_of, said.values()))
        self._asked = {_asked(row) for row in suite.case_rows.values()} if suite else set()
        self._traces = {
            _trace_key(str(trace), said[name])
            for name, case in cases.items()
            for key in ("trace_id", "later_trace_ids")
            for trace in items_of(case.metadata.get(key))
        }
        self.met = 0

    def has_conversation(self, name: str, texts: list[str], traces: list[str]) -> bool:
        """By its id, by a trace that it has, or as a near-duplicate. One that was dropped stays so."""
        is_known = (
            name in self._ids or name in self._dropped or any(_trace_key(t, texts) in self._traces for t in traces)
        )
        is_known = is_known or wording_of(texts) in self._wordings
        self.met += is_known
        return is_known

    def take_out_of(self, imported: Imported) -> None:
        """Another tool's cases may differ by one number on purpose, and its ids may be those of other cases here."""
        names = {}
        taken = self._ids | {case["id"] for case in imported.cases}
        for case in imported.cases:
            if _asked(case) in self._asked or case["id"] in self._dropped:
                self.met += 1
                continue
            name, number = case["id"], 1
            while name in self._ids or (number > 1 and name in taken):
                name = f"{case['id']}-{(number := number + 1)}"
            names[case["id"]] = name
            taken.add(name)
        imported.cases = [case | {"id": names[case["id"]]} for case in imported.cases if case["id"] in names]
        imported.answers = [line | {"case": names[line["case"]]} for line in imported.answers if line["case"] in names]
