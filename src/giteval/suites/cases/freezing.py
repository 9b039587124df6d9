"""Freezes the cases and criteria of a suite."""

from collections.abc import Callable, Container
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from giteval.analysis.verdicts import default_passes
from giteval.errors import GitevalError, Problem
from giteval.records.base import Input, Json
from giteval.records.definitions import Case, Criterion, WrittenCase
from giteval.records.encoding.attachments import as_written
from giteval.records.encoding.formats import as_stored, hash_record
from giteval.records.metrics import metrics_named
from giteval.records.settings import scale_from
from giteval.runtime.masking.secrets import Masker
from giteval.runtime.usercode.fingerprints import CodeVersion, code_version
from giteval.runtime.usercode.loading import CodeError
from giteval.suites.cases.attachments import AttachmentReader
from giteval.suites.cases.conversations import Script, freeze_script
from giteval.suites.cases.default_ids import case_id_for, former_id_for
from giteval.suites.files.json_reader import parse_json, read_json
from giteval.suites.files.places import Fields, as_json, where
from giteval.suites.schema import CaseSpec, CriterionSpec, ExpectedToolSpec, SimulatedUserSpec
from giteval.suites.validation import validate
from giteval.wording import counted

D = TypeVar("D", Case, Criterion)
# In their lists, too, 1 is a number.
_TAKE_JSON = ("json_match", "tool_calls", "not_tool_called")
_SCRIPT_KEYS = ("input", "turns", "simulated_user")
_REPEATS_NAMED = 5


@dataclass
class CaseBuilder:
    base: Path
    masker: Masker
    attempts: int
    passes: int | None
    problems: list[Problem]
    attachments: AttachmentReader
    # The suite's, for the cases that name none.
    fixture: str | None = None
    simulated_user: SimulatedUserSpec | None = None
    # By name, those of the custom metrics.
    scales: dict[str, tuple[float, float] | None] = field(default_factory=dict)
    # The ids of a stored run. A case keeps the one that an earlier release gave it there.
    stored_ids: Container[str] = ()
    # In place of every case's `attempts`. Each needs the same share of passes, rounded up.
    attempts_each: int | None = None
    # From the id that earlier releases gave a case to the one that it has here.
    former_ids: dict[str, str] = field(default_factory=dict)
    cases: dict[str, Case] = field(default_factory=dict)
    criteria: dict[str, Criterion] = field(default_factory=dict)
    shared: list[str] = field(default_factory=list)
    # As they were written, with any secret in them. The agent's input comes from these.
    written: dict[str, Case] = field(default_factory=dict)
    # The row of each case, and the place of each criterion by its hash.
    rows: dict[str, Fields] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)
    # By the id of a case that has none of its own, the ids of the rows that repeat it.
    _repeats: dict[str, list[str]] = field(default_factory=dict)
    _shared_is_whole: bool = True
    # By id, the suite's own criteria that masking changes, as they were written.
    _shared_unmasked: dict[str, Criterion] = field(default_factory=dict)
    # By target, since many cases may name one Python check.
    _versions: dict[str, CodeVersion] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._as_before = self.masker.shaping_literals()

    def add_shared(self, owner: Fields) -> None:
        before = len(self.problems)
        self.shared = self._criteria(owner, [], "", self._shared_unmasked)
        self._shared_is_whole = len(self.problems) == before

    def add_case(self, row: Fields) -> None:
        before = len(self.problems)
        label = f"case {row['id']!r}: " if isinstance(row.get("id"), str) else ""
        spec = validate(CaseSpec, _without_criteria(row), self.problems, label)
        unmasked = dict(self._shared_unmasked)
        own: list[str] = []
        for number, turn in enumerate(row["turns"] if isinstance(row.get("turns"), list) else (), 1):
            if isinstance(turn, dict):
                own += self._criteria(_placed(turn, row), self.shared, label, unmasked, number)
        own += self._criteria(row, self.shared + own, label, unmasked)
        if spec is None or (script := self._script(spec, row, label, has_problems=len(self.problems) > before)) is None:
            return
        name = _name(spec, script, self.masker, case_id_for)
        former = _name(spec, script, self._as_before, partial(self._former_id, script))
        name = former if former in self.stored_ids else name
        expected = [""] if spec.expected == [] else spec.expected
        if name in self.cases and not spec.id and self.written[name].expected == expected:
            first, name = name, self._repeat_of(name)
            former += name.removeprefix(first)
        if name in self.cases:
            first = where(self.rows[name], "id")
            same = f"duplicate id {name!r}: it is also at {first}"
            same = same if spec.id else f"this input is also at {first}, with another gold answer"
            fix = "Give each case its own `id`" + ("." if spec.id else ", or list both answers in one `expected`.")
            self.problems.append(Problem(where(row, "id"), f"{same}. {fix}"))
            return
        if not own and not self.shared and self._shared_is_whole and len(self.problems) == before:
            fix = "Give it or the suite `criteria`, such as `[{check: mentions}]`."
            self.problems.append(Problem(where(row), f"{label}nothing decides this case. {fix}"))
        n = spec.attempts or self.attempts
        k = spec.passes or (self.passes if n == self.attempts else None) or default_passes(n)
        if spec.passes and k > n:
            message = f"{label}`passes` ({k}) is above `attempts` ({n}), so it could never pass. Lower it."
            self.problems.append(Problem(where(row, "passes"), message))
        if self.attempts_each:
            n, k = self.attempts_each, -(-k * self.attempts_each // n)
        tools = spec.expected_tools
        case = Case(
            **spec.model_dump(include={"sources", "entities", "aliases", "multi_hop", "tags", "metadata"}),
            id=name,
            input=script.input,
            attachments=script.attachments,
            turns=script.turns,
            simulated_user=script.simulated_user,
            fixture=spec.fixture or self.fixture,
            setup=spec.setup,
            context=spec.context,
            expected_tools=None if tools is None else list(map(_calls, tools)),
            expected=expected,
            attempts=n,
            passes=k,
            criteria=self.shared + own,
        )
        self.cases[name] = self._masked(case)
        self.written[name] = WrittenCase(**dict(case), unmasked_criteria=unmasked) if unmasked else case
        self.rows[name] = row
        if former != name:
            self.former_ids[former] = name

    def _script(self, spec: CaseSpec, row: Fields, label: str, *, has_problems: bool) -> Script | None:
        if has_problems and any(row.get(key) is not None and getattr(spec, key) is None for key in _SCRIPT_KEYS):
            return None
        try:
            script = freeze_script(spec, self.simulated_user, row, label, self.attachments)
        except GitevalError as error:
            self.problems += error.problems
            return None
        if user := script.simulated_user:
            self.masker.learn(user.model.model_dump())
            if user.model.api_key_env:
                self.masker.learn_variable(user.model.api_key_env)
        return script

    def _former_id(self, script: Script, case_input: Input, scene: Json) -> str:
        """Earlier releases had no labels."""
        spellings = self._as_before.json(script.attachments)
        return former_id_for(*as_written([case_input, scene], spellings, self.attachments.find))

    def _repeat_of(self, name: str) -> str:
        repeats = self._repeats.setdefault(name, [])
        repeats.append(f"{name}-{len(repeats) + 2}")
        return repeats[-1]

    def repeat_notices(self) -> list[str]:
        pairs = [(first, name) for first, repeats in self._repeats.items() for name in repeats]
        notices = [
            f"{where(self.rows[name])}: this input is also at {where(self.rows[first])}, so it counts again, "
            f"as {name}. Remove one, or give each its own `id`."
            for first, name in pairs[:_REPEATS_NAMED]
        ]
        more = len(pairs) - len(notices)
        return notices + ([f"An earlier input is repeated in {counted(more, 'more row')}."] if more else [])

    def _masked(self, written: D) -> D:
        masked = self.masker.record(written)
        if masked is not written and (changed := [name for name, value in written if value != getattr(masked, name)]):
            masked = masked.model_copy(update={"masked": changed})
        return as_stored(masked)

    def _criteria(
        self, owner: Fields, inherited: list[str], label: str, unmasked: dict[str, Criterion], turn: int | None = None
    ) -> list[str]:
        """Gives their hashes, and adds to `unmasked` those that masking changes."""
        listed: Any = owner.get("criteria") or []
        if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
            message = f"{label}`criteria` must be a list of mappings, such as `[{{check: mentions}}]`."
            self.problems.append(Problem(where(owner, "criteria"), message))
            return []
        taken = {self.criteria[name].id for name in inherited}
        hashes = []
        for item in listed:
            fields = _placed(item, owner)
            if (written := self._criterion(fields, label, turn)) is None:
                continue
            criterion = self._masked(written)
            if criterion.masked:
                unmasked[criterion.id] = as_stored(written)
            if criterion.id in taken:
                message = f"{label}duplicate criterion id {criterion.id!r}. Give each criterion its own `id`."
                self.problems.append(Problem(where(fields, "id"), message))
            taken.add(criterion.id)
            hashes.append(hash_record(criterion))
            self.criteria[hashes[-1]] = criterion
            self.places.setdefault(hashes[-1], where(fields))
        return hashes

    def _version_of(self, target: str) -> CodeVersion:
        if target not in self._versions:
            self._versions[target] = code_version(self.base, target)
        return self._versions[target]

    def _scale(self, spec: CriterionSpec, fields: Fields, label: str) -> tuple[float, float] | None:
        ends = spec.scale if spec.judge else self.scales.get(spec.metric or "")
        if spec.scale and spec.scale != ends:
            message = (
                f"{label}`scale` is for a `judge` criterion or for a metric under `custom_metrics`. Move it there."
            )
            self.problems.append(Problem(where(fields, "scale"), message))
        elif spec.min is not None and not scale_from(ends).holds(spec.min):
            fix = "Change it" + (", or say which `scale` it is on." if spec.judge and not ends else ".")
            message = f"{label}`min` is {spec.min:g}, and must be from {scale_from(ends)}. {fix}"
            self.problems.append(Problem(where(fields, "min"), message))
        return ends

    def _criterion(self, fields: Fields, label: str, turn: int | None) -> Criterion | None:
        before = len(self.problems)
        spec = validate(CriterionSpec, fields, self.problems, label)
        if spec is None:
            return None
        if sum(way is not None for way in (spec.check, spec.judge, spec.metric)) != 1:
            if len(self.problems) == before:
                message = f"{label}a criterion needs exactly one of `check`, `judge` and `metric`."
                self.problems.append(Problem(where(fields), message))
            return None
        if spec.sees and spec.judge is None:
            self.problems.append(
                Problem(where(fields, "sees"), f"{label}`sees` is for a `judge` criterion. Remove it.")
            )
        scale = self._scale(spec, fields, label)
        try:
            is_code = spec.check == "python" and isinstance(spec.value, str)
            version = self._version_of(spec.value) if is_code else None
            value = spec.value
            if spec.check == "json_schema" and isinstance(value, str):
                is_file = value.endswith(".json")
                value = read_json(self.base / value) if is_file else parse_json(value, fields.file, fields.line or 1)
        except (CodeError, GitevalError) as error:
            self.problems.append(Problem(where(fields, "value"), f"{label}{error}"))
            return None
        return Criterion(
            **spec.model_dump(include={"check", "judge", "min", "ignore_case", "tolerance", "red_line", "match", "of"}),
            sees=sorted(set(spec.sees)) or None,
            scale=scale,
            turn=turn,
            **{name: getattr(spec, name) or None for name in ("exact", "partial", "unordered", "all")},
            day_first=spec.day_first,
            metric=named[0] if len(named := metrics_named(spec.metric or "")) == 1 else spec.metric,
            id=(f"turn{turn}." if turn else "") + (spec.id or spec.check or spec.metric or "judge"),
            value=as_json(value, exact=False)
            if spec.check in _TAKE_JSON and not isinstance(value, str)
            else _as_typed(value),
            code=version.code if version else None,
            modules=version.modules if version else None,
        )


def _name(spec: CaseSpec, script: Script, masker: Masker, id_for: Callable[[Input, Json], str]) -> str:
    if spec.id:
        return masker.text(spec.id)
    scene = spec.model_dump(include={"fixture", "setup", "context"}, exclude_none=True)
    if not script.turns:
        return id_for(masker.json(script.input), masker.json(scene))
    scene["turns"] = [turn.model_dump() for turn in script.turns]
    scene["goal"] = script.simulated_user and script.simulated_user.goal
    return id_for(masker.json(script.turns[0].user), masker.json(scene))


def _calls(group: list[ExpectedToolSpec]) -> dict[str, Json] | list[dict[str, Json]]:
    calls: list[dict[str, Json]] = [{"name": str(call.name), "args": call.args or {}} for call in group]
    return calls if calls[1:] else calls[0]


def _placed(item: dict[str, Any], owner: Fields) -> Fields:
    return item if isinstance(item, Fields) else Fields(owner.file, owner.line).like(item)


def _without_criteria(row: Fields) -> Fields:
    """Criteria are read one by one, so that a fault in one hides none in the next."""
    bare = row.like({**row, "criteria": None})
    if isinstance(turns := row.get("turns"), list):
        bare["turns"] = copy(turns)
        bare["turns"][:] = [_placed(t, row).like({**t, "criteria": []}) if isinstance(t, dict) else t for t in turns]
    return bare


def _as_typed(value: Any) -> Any:
    """Text stays text, alone or in a list. A mapping, such as a JSON Schema, gets JSON's types."""
    if isinstance(value, list):
        return [_as_typed(item) for item in value]
    return str(value) if isinstance(value, str) else as_json(value, exact=False)
