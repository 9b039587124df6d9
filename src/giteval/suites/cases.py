"""Freezes the cases and criteria of a suite."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from giteval.analysis.verdicts import default_passes
from giteval.errors import GitevalError, Problem
from giteval.records.base import Input
from giteval.records.codec import digest, hash_record
from giteval.records.definitions import Case, Criterion
from giteval.records.metrics import metrics_named
from giteval.runtime.secrets import Masker
from giteval.runtime.usercode import CodeError, fingerprint
from giteval.suites.json_reader import parse_json, read_json
from giteval.suites.places import Fields, as_json, where
from giteval.suites.schema import CaseSpec, CriterionSpec
from giteval.suites.validation import validate


def case_id_for(case_input: Input) -> str:
    """Made from the input alone, so that it survives reordering and a corrected gold answer."""
    words = re.findall(r"\w+", case_input.lower()) if isinstance(case_input, str) else []
    return f"{'-'.join(words[:5])[:32].strip('-') or 'case'}-{digest(case_input)[:8]}"


@dataclass
class CaseBuilder:
    base: Path
    masker: Masker
    attempts: int
    passes: int | None
    problems: list[Problem]
    cases: dict[str, Case] = field(default_factory=dict)
    criteria: dict[str, Criterion] = field(default_factory=dict)
    shared: list[str] = field(default_factory=list)
    # What the agent gets. It differs from the stored input when that holds a secret.
    inputs: dict[str, Input] = field(default_factory=dict)
    # The row of each case, and the place of each criterion by its hash.
    rows: dict[str, Fields] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)
    _shared_is_whole: bool = True

    def add_shared(self, owner: Fields) -> None:
        before = len(self.problems)
        self.shared = self._criteria(owner, [], "")
        self._shared_is_whole = len(self.problems) == before

    def add_case(self, row: Fields) -> None:
        before = len(self.problems)
        label = f"case {row['id']!r}: " if isinstance(row.get("id"), str) else ""
        spec = validate(CaseSpec, row.like({**row, "criteria": None}), self.problems, label)
        own = self._criteria(row, self.shared, label)
        if spec is None:
            return
        stored_input = self.masker.json(spec.input)
        name = self.masker.text(spec.id) if spec.id else case_id_for(stored_input)
        if name in self.cases:
            same = f"duplicate id {name!r}: it is also at" if spec.id else "this input is also at"
            fix = "Give each case its own `id`."
            self.problems.append(Problem(where(row, "id"), f"{same} {where(self.rows[name], 'id')}. {fix}"))
            return
        if not own and not self.shared and self._shared_is_whole and len(self.problems) == before:
            fix = "Give it or the suite `criteria`, such as `[{check: contains}]`."
            self.problems.append(Problem(where(row), f"{label}nothing decides this case. {fix}"))
        n = spec.attempts or self.attempts
        k = spec.passes or (self.passes if n == self.attempts else None) or default_passes(n)
        if spec.passes and k > n:
            message = f"{label}`passes` ({k}) is above `attempts` ({n}), so it could never pass. Lower it."
            self.problems.append(Problem(where(row, "passes"), message))
        case = Case(
            **spec.model_dump(include={"sources", "entities", "aliases", "multi_hop", "tags", "metadata"}),
            id=name,
            input=stored_input,
            expected=[""] if spec.expected == [] else spec.expected,
            attempts=n,
            passes=k,
            criteria=self.shared + own,
        )
        self.cases[name], self.inputs[name], self.rows[name] = self.masker.record(case), spec.input, row

    def _criteria(self, owner: Fields, inherited: list[str], label: str) -> list[str]:
        listed: Any = owner.get("criteria") or []
        if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
            message = f"{label}`criteria` must be a list of mappings, such as `[{{check: contains}}]`."
            self.problems.append(Problem(where(owner, "criteria"), message))
            return []
        taken = {self.criteria[name].id for name in inherited}
        hashes = []
        for item in listed:
            fields = item if isinstance(item, Fields) else Fields(owner.file, owner.line).like(item)
            if (criterion := self._criterion(fields, label)) is None:
                continue
            if criterion.id in taken:
                message = f"{label}duplicate criterion id {criterion.id!r}. Give each criterion its own `id`."
                self.problems.append(Problem(where(fields, "id"), message))
            taken.add(criterion.id)
            hashes.append(hash_record(criterion))
            self.criteria[hashes[-1]] = criterion
            self.places.setdefault(hashes[-1], where(fields))
        return hashes

    def _criterion(self, fields: Fields, label: str) -> Criterion | None:
        before = len(self.problems)
        spec = validate(CriterionSpec, fields, self.problems, label)
        if spec is None:
            return None
        if sum(way is not None for way in (spec.check, spec.judge, spec.metric)) != 1:
            if len(self.problems) == before:
                message = f"{label}a criterion needs exactly one of `check`, `judge` and `metric`."
                self.problems.append(Problem(where(fields), message))
            return None
        try:
            is_code = spec.check == "python" and isinstance(spec.value, str)
            code = fingerprint(self.base, spec.value) if is_code else None
            value = spec.value
            if spec.check == "json_schema" and isinstance(value, str):
                is_file = value.endswith(".json")
                value = read_json(self.base / value) if is_file else parse_json(value, fields.file, fields.line or 1)
        except (CodeError, GitevalError) as error:
            self.problems.append(Problem(where(fields, "value"), f"{label}{error}"))
            return None
        criterion = Criterion(
            **spec.model_dump(include={"check", "judge", "min", "ignore_case", "red_line"}),
            metric=named[0] if len(named := metrics_named(spec.metric or "")) == 1 else spec.metric,
            id=spec.id or spec.check or spec.metric or "judge",
            value=_as_typed(value),
            code=code,
        )
        return self.masker.record(criterion)


def _as_typed(value: Any) -> Any:
    """Text stays text, alone or in a list. A mapping, such as a JSON Schema, gets JSON's types."""
    if isinstance(value, list):
        return [_as_typed(item) for item in value]
    return str(value) if isinstance(value, str) else as_json(value, exact=False)
