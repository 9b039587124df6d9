"""What an importer makes of a file."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.masking.secrets import Masker
from giteval.suites.cases.default_ids import case_id_for
from giteval.suites.files.places import Fields, as_json, where
from giteval.wording import listed, preview


class UntranslatableError(Exception):
    """Says why one part of a file is left out."""


def place_of(node: Any, otherwise: str) -> str:
    return where(node) if isinstance(node, Fields) and node.line else otherwise


def excerpt(value: Any) -> str:
    """Enough of a value to find it by. It ends up in the suite file, so it is masked."""
    if isinstance(value, dict):
        value = {key: "…" if key in ("provider", "config") else item for key, item in value.items()}
    return preview(Masker().text(as_text(as_json(value, exact=True))), 160)


def criteria_in(case: dict[str, Json]) -> list[dict[str, Json]]:
    return [criterion for owner in (*case.get("turns", ()), case) for criterion in owner.get("criteria", ())]


def _opening(case: dict[str, Json]) -> Json:
    if "input" in case:
        return case["input"]
    return case["turns"][0]["user"] if "turns" in case else case["simulated_user"]["goal"]


def _name_criteria(criteria: list[dict[str, Json]]) -> None:
    seen: dict[str, int] = {}
    for index, criterion in enumerate(criteria):
        kind = criterion.get("id") or criterion.get("check") or criterion.get("metric") or "rubric"
        seen[kind] = seen.get(kind, 0) + 1
        criteria[index] = {"id": kind, **criterion} | ({"id": f"{kind}-{seen[kind]}"} if seen[kind] > 1 else {})


@dataclass
class Imported:
    tool: str
    cases: list[dict[str, Json]] = field(default_factory=list)
    answers: list[dict[str, Json]] = field(default_factory=list)
    agent: dict[str, Json] | None = None
    # Whether the file names the agent, which is otherwise a suggestion.
    agent_is_known: bool = False
    description: str = ""
    notices: list[str] = field(default_factory=list)
    # Each id, with the last number that a repeat of it got.
    _ids: dict[str, int] = field(default_factory=dict)
    # For each kind of thing that is left out, the first of them and the place of each.
    _left_out: dict[str, tuple[str, list[str]]] = field(default_factory=dict)

    @property
    def untranslated(self) -> list[str]:
        """Each kind of thing that the file asserts and the suite will not."""
        entries = []
        for what, places in self._left_out.values():
            first, *others = dict.fromkeys(places)
            also = f", also at {listed(others, 2)}" if others else ""
            entries.append(f"{first}: {what}" + (f" ({len(places):,} times{also})" if places[1:] else ""))
        return entries

    def leave_out(self, place: str, what: str, kind: str | None = None) -> None:
        """Things of one `kind` are listed once, with their count. By default, the kind is the text."""
        self._left_out.setdefault(kind or what, (what, []))[1].append(place)

    def leave_out_keys(self, mapping: dict[str, Any], read: Container[str], place: str, owner: str) -> None:
        """Lists each key that is set and was not read. Its value may be a credential, and is not shown."""
        for key, value in mapping.items():
            if key not in read and value not in (None, "", [], {}):
                here = where(mapping, key) if isinstance(mapping, Fields) and key in mapping.lines else place
                self.leave_out(here, f"{owner} `{key}`")

    def note(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

    def add(self, name: Json, case: dict[str, Json], reply: dict[str, Json] | None = None) -> str:
        """Gives the case's id. Other tools let two cases share a name or an input, so a repeat gets a number."""
        stem = unique = str(name).strip()[:200] if name and str(name).strip() else case_id_for(_opening(case))
        while unique in self._ids:
            self._ids[stem] += 1
            unique = f"{stem}-{self._ids[stem]}"
        self._ids[unique] = 1
        for owner in (case, *case.get("turns", ())):
            _name_criteria(owner.get("criteria", []))
        self.cases.append(
            {
                "id": unique,
                **{
                    key: v for key, v in case.items() if v not in (None, {}) and (v != [] or key.startswith("expected"))
                },
            }
        )
        if reply:
            self.add_attempt(unique, reply)
        return unique

    def add_attempt(self, case: str, reply: dict[str, Json]) -> None:
        if reply["answer"] is not None:
            self.answers.append({"case": case, **{key: value for key, value in reply.items() if value is not None}})
