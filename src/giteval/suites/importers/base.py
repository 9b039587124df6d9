"""What an importer makes of a file."""

from dataclasses import dataclass, field

from giteval.records.base import Json
from giteval.suites.cases import case_id_for


@dataclass
class Imported:
    tool: str
    cases: list[dict[str, Json]] = field(default_factory=list)
    answers: list[dict[str, Json]] = field(default_factory=list)
    agent: dict[str, Json] | None = None
    # Each thing that the file asserts and the suite will not.
    untranslated: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    _ids: set[str] = field(default_factory=set)

    def add(self, name: Json, case: dict[str, Json], reply: dict[str, Json] | None = None) -> None:
        """Other tools let two cases share a name or an input, so a repeat gets a number."""
        stem = unique = str(name).strip()[:200] if name and str(name).strip() else case_id_for(case["input"])
        count = 1
        while unique in self._ids:
            count += 1
            unique = f"{stem}-{count}"
        self._ids.add(unique)
        criteria, seen = case.get("criteria", []), dict[str, int]()
        for index, criterion in enumerate(criteria):
            kind = criterion.get("check") or criterion.get("metric") or "rubric"
            seen[kind] = seen.get(kind, 0) + 1
            criteria[index] = {"id": kind if seen[kind] == 1 else f"{kind}-{seen[kind]}", **criterion}
        self.cases.append(
            {
                "id": unique,
                **{key: v for key, v in case.items() if v not in (None, {}) and (v != [] or key == "expected")},
            }
        )
        if reply and reply["answer"] is not None:
            self.answers.append({"case": unique, **{key: value for key, value in reply.items() if value is not None}})
