"""Makes a case, and a recorded answer if there is one, from each row of a data set."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from giteval.errors import invalid_plan
from giteval.model_names import SMALL_MODEL
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import items_of
from giteval.runtime.messages.chat import ChatMessage, is_chat
from giteval.suites.cases.column_names import plain_name, with_paths
from giteval.suites.files.input_cells import structured_input
from giteval.suites.files.literals import parse_literal
from giteval.suites.files.places import Fields, as_json, where
from giteval.suites.files.spreadsheets import Cell
from giteval.suites.files.unfilled_rows import is_filled
from giteval.suites.importers import deepeval, langsmith, trajectories
from giteval.suites.importers.base import Imported, UntranslatableError
from giteval.suites.importers.choices import choice_criterion, split_choices, with_options
from giteval.suites.importers.columns import Columns, assign, check_mapping
from giteval.suites.importers.source_tools import DEEPEVAL, LANGSMITH, RAGAS, SCORING_COLUMNS, SourceTool, tool_with
from giteval.wording import listed

_QUOTED_LIST = re.compile(r"""(?s)\s*\[\s*['"“‘].*\]\s*""")


def _structured(value: Any) -> Json:
    """Parses a cell that holds a list or a mapping, and leaves any other value as it is."""
    parsed = parse_literal(value) if isinstance(value, str) else None
    return as_json(parsed if parsed is not None else str(value) if isinstance(value, Cell) else value, exact=True)


def _is_literal(text: str) -> bool:
    return isinstance(text, Cell) and parse_literal(text) is not None


def _text_or_json(value: Any) -> Json:
    return str(value) if isinstance(value, str) else as_json(value, exact=True)


def _unnested(row: Fields) -> Fields:
    """Ragas keeps an annotated sample's own fields one level down."""
    inner = row.get("metric_input")
    return row.like({**row, **inner, "metric_input": None}) if isinstance(inner, dict) else row


def _present(rows: list[Fields]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column, value in row.items() if is_filled(value)))


def read(rows: list[Fields], mapped: Mapping[str, str], file: str) -> Imported:
    headers = list(dict.fromkeys(column for row in rows for column in row))
    is_langsmith = langsmith.recognises(headers)
    rows = [with_paths(langsmith.flattened(row) if is_langsmith else _unnested(row), mapped.values()) for row in rows]
    # A gold column counts even while it is empty: `answer` beside it is still what a system said.
    present = list(dict.fromkeys(column for row in rows for column in row))
    check_mapping(present, mapped, file)
    tool = LANGSMITH if is_langsmith else tool_with(set(map(plain_name, _present(rows))))
    imported = Imported(tool.name)
    named = {target: [name] for target, name in mapped.items()}
    if is_langsmith:
        has_dots = any("." in header for header in headers)
        named |= langsmith.mapping(present, mapped, has_dots, file, imported)
    reader = _RowReader(tool, assign(present, named, file, imported), imported)
    reader.expects_tools = any(_structured(row.get(c)) for c in reader.columns["expected_tools"] for row in rows)
    for row in rows:
        try:
            reader.add(row)
        except UntranslatableError as error:
            imported.leave_out(where(row), f"this row: {error}")
    if reader.kept:
        imported.note(f"Kept in `metadata`, which only a `python` check reads: {listed(list(reader.kept), 20)}.")
    return imported


@dataclass
class _RowReader:
    tool: SourceTool
    columns: Columns
    imported: Imported
    # The columns that went to `metadata`.
    kept: dict[str, None] = field(default_factory=dict)
    # Where no row expects a call, an empty list is only an export's default.
    expects_tools: bool = False
    # What is left of the row in hand, and its place.
    _rest: dict[str, Any] = field(default_factory=dict)
    _place: str = ""
    _has_split: bool = False
    # Of the cases that have epochs, by all that they are.
    _ids: dict[str | None, str] = field(default_factory=dict)

    def add(self, row: Fields) -> None:
        self._rest = {column: value for column, value in row.items() if is_filled(value)}
        self._place = where(row)
        if self.tool is DEEPEVAL:
            self._split_contexts()
        case: dict[str, Json]
        case, transcript = self._conversation()
        case |= {"expected": None, "criteria": []}
        self._add_expected_tools(case)
        if "input" not in case:
            self._add_outcome(case)
        self._add_gold(case)
        case |= {name: [as_text(item) for item in self._items(name) or ()] for name in ("sources", "tags")}
        reply = self._reply(transcript)
        self._add_expectations(case, reply)
        name = self._take("id")
        # Rows of one case that differ in `epoch`, as in a table of Inspect's samples, are its attempts.
        same = as_text([name and str(name), case]) if reply and self._named("epoch") is not None else None
        if reply and same in self._ids:
            self.imported.add_attempt(self._ids[same], reply)
            return
        case["metadata"] = self._metadata()
        case["criteria"] = case.pop("criteria")
        unique = self.imported.add(name, case, reply)
        self._ids |= {same: unique} if same else {}

    def _leave_out(self, what: str) -> None:
        self.imported.leave_out(self._place, what)

    def _take(self, name: str) -> Any:
        return next((self._rest.pop(column) for column in self.columns[name] if column in self._rest), None)

    def _items(self, name: str) -> list[Json] | None:
        if (value := self._take(name)) is None:
            return None
        parsed = parse_literal(value) if isinstance(value, Cell) else value
        if isinstance(parsed, list):
            return [
                as_json(item, exact=True) if isinstance(item, dict | list) else str(item)
                for item in parsed
                if item is not None
            ]
        if not isinstance(value, str):
            return [as_json(value, exact=True)]
        if isinstance(value, Cell) and _QUOTED_LIST.fullmatch(value):
            self._leave_out(f"its `{name}` looks like a list but cannot be read as one, so it is kept as one text")
        elif name == "choices":
            return split_choices(value)
        return [str(value)]

    def _split_contexts(self) -> None:
        """Both those that were retrieved and the gold ones, whether or not the row has an answer."""
        for column, value in self._rest.items():
            is_contexts = column in self.columns["contexts"] or plain_name(column) == "context"
            if not (is_contexts and isinstance(value, str)) or _QUOTED_LIST.fullmatch(value) or _is_literal(value):
                continue
            self._rest[column] = deepeval.split_contexts(str(value))
            if self._rest[column][1:] and not self._has_split:
                self._has_split = True
                said = "contexts are split at each `|`, here and below, as DeepEval joins them."
                self.imported.note(f"{self._place}: {said}")

    def _messages(self, name: str) -> list[ChatMessage] | None:
        """The field as messages, if it is that. It stays in the row."""
        held = (self._rest[column] for column in self.columns[name] if column in self._rest)
        return trajectories.messages_in(_structured(next(held, None)))

    def _conversation(self) -> tuple[dict[str, Json], list[ChatMessage] | None]:
        """What the agent is told, and the messages of a conversation that the row records."""
        has_input = any(column in self._rest for column in self.columns["input"])
        asked, turns = self._messages("input"), self._messages("turns")
        # Chat messages that end with the user's are one input. Ragas puts a whole conversation there.
        if asked and asked[-1].role in ("assistant", "tool") and self.tool is RAGAS:
            self._take("input")
            turns = asked
        elif has_input or not (self.columns["turns"] or self.columns["scenario"]):
            if not trajectories.has_reply(turns):
                return {"input": self._input()}, None
            self._take("turns")
            return {"input": self._input()}, turns
        elif turns or not any(_structured(self._rest.get(column)) for column in self.columns["turns"]):
            self._take("turns")
        else:
            raise UntranslatableError("its turns are not messages with a `role` and `content`")
        case: dict[str, Json] = {}
        if said := trajectories.said_by("user", turns or []):
            case["turns"] = [{"user": text} for text in said]
        if trajectories.said_by("system", turns or []):
            self._leave_out("its system message, which belongs to the agent")
        if said and trajectories.has_reply(turns):
            return case, turns
        if scenario := self._take("scenario"):
            persona, description = _structured(self._named("persona")), self._named("user_description")
            who = deepeval.described_user(persona, description, self._place, self.imported)
            case["simulated_user"] = {"model": SMALL_MODEL, "goal": "\n".join([*who, as_text(scenario)])}
        if not case:
            raise invalid_plan(self._place, "this has no input, turns or scenario. Fill one, or remove it.")
        return case, None

    def _named(self, name: str) -> Any:
        return next((self._rest.pop(column) for column in list(self._rest) if plain_name(column) == name), None)

    def _add_outcome(self, case: dict[str, Json]) -> None:
        """Of a conversation, Ragas's `reference` is the goal that it should reach, and no gold answer."""
        if outcome := self._named("expected_outcome") or (self._take("expected") if self.tool is RAGAS else None):
            case["criteria"].append({"judge": f"The conversation reaches this outcome: {as_text(outcome)}"})

    def _add_expectations(self, case: dict[str, Json], reply: dict[str, Json] | None) -> None:
        held = (_structured(value) for column, value in self._rest.items() if plain_name(column) == "expectations")
        if deepeval.are_expectations(expectations := next(held, None)):
            self._named("expectations")
            has_calls = bool(reply.keys() & {"tools", "messages"}) if reply else "expected_tools" in case
            case["criteria"] += deepeval.expectation_criteria(
                expectations, self._place, self.imported, has_calls=has_calls
            )

    def _add_expected_tools(self, case: dict[str, Json]) -> None:
        match = {RAGAS.name: "exact", LANGSMITH.name: "in_order"}.get(self.tool.name, "includes")
        field = next((name for name in ("expected_tools", "expected") if self._messages(name)), None)
        if messages := self._messages(field) if field else None:
            self._take(str(field))
            wanted: list[Json] | None = trajectories.written_calls(messages)
            case["expected"] = trajectories.said_by("assistant", messages)[-1:] or None
            if not wanted and case["expected"]:
                case["criteria"].append(dict(self.tool.criterion))
                return
            match = "exact"
        elif not (wanted := self._items("expected_tools")) and (wanted is None or not self.expects_tools):
            return
        case["expected_tools"] = list(map(trajectories.expected_call, wanted or ()))
        match = match if wanted else "exact"
        case["criteria"].append({"check": "tool_calls", **({} if match == "includes" else {"match": match})})
        self.imported.note("The file does not say how tool calls were matched, so check each `match` of `tool_calls`.")

    def _input(self) -> Json:
        columns = self.columns["input"]
        asked: Any
        if self.tool is LANGSMITH and len(columns) > 1:
            parts = {langsmith.part_name(c): _text_or_json(self._rest.pop(c)) for c in columns if c in self._rest}
            asked = parts or None
        else:
            asked = self._take("input")
        if asked is None:
            raise invalid_plan(self._place, f"this has no input. Fill its {columns[0]!r}, or remove it.")
        if structured := structured_input(asked):
            asked = structured
            self.imported.note(
                "An `input` cell that holds a mapping or chat messages is read as that. "
                "To send it as text, name this file in a suite's `cases`, with `input_cells: text`."
            )
        if isinstance(asked, list) and not is_chat(asked):
            if not (chat := trajectories.messages_in(asked)):
                raise UntranslatableError("its input is a list, but not of messages with a `role`")
            asked = list(map(trajectories.input_message, chat))
        return _text_or_json(asked)

    def _add_gold(self, case: dict[str, Json]) -> None:
        held = [self._rest[column] for column in self.columns["expected"] if column in self._rest]
        golds = self._items("expected")
        # `[1, 2]` is far more often the answer itself than two acceptable answers.
        if golds and isinstance(held[0], Cell) and isinstance(parsed := _structured(held[0]), list):
            golds = golds if all(isinstance(item, str) for item in parsed) else [str(held[0])]
        for column in self.columns["expected"]:
            if column in self._rest and items_of(_structured(self._rest[column])) != golds:
                self._leave_out(f"a second gold, {column!r}; to use it, pass `--column expected={column}`")
        # SQuAD and its like give each answer with its place in the passage. That is no JSON gold.
        if golds and all(isinstance(gold, dict) and {"text", "answer_start"} <= gold.keys() for gold in golds):
            golds = [text for gold in golds for text in items_of(gold["text"])]
        case["expected"] = case["expected"] if golds is None else [as_text(gold) for gold in golds]
        if "input" in case and (choices := [as_text(choice) for choice in self._items("choices") or ()]):
            try:
                case["criteria"].append(choice_criterion(case["expected"] or [], choices))
            except UntranslatableError as error:
                self._leave_out(str(error))
            case["input"] = with_options(case["input"], choices, several=any("all" in c for c in case["criteria"]))
        elif golds and all(isinstance(gold, dict) for gold in golds):
            case["criteria"].append({"check": "json_match"})
        elif golds is not None:
            case["criteria"].append(dict(self.tool.criterion))
            rule = self.tool.criterion.get("check") or self.tool.criterion["metric"]
            held_to = f"The file does not say how it was scored, so gold answers are held to {rule}. Check that."
            self.imported.note(f"{held_to} {self.tool.difference}".strip())

    def _reply(self, transcript: list[ChatMessage] | None) -> dict[str, Json] | None:
        """Without an answer nothing is recorded, and the contexts and tools are left for `metadata`."""
        if trajectories.has_reply(said := self._messages("answer")):
            transcript = said
        answer = self._take("answer")
        if answer is None and not transcript:
            return None
        reply = trajectories.recorded_reply(transcript) if transcript else {}
        if not transcript or (isinstance(answer, str) and not said):
            reply["answer"] = _text_or_json(answer)
        if (contexts := self._items("contexts")) is not None:
            reply["contexts"] = list(map(deepeval.with_source, contexts))
        if (called := self._items("tools")) is not None:
            steps = trajectories.messages_in(called)
            calls = list(map(trajectories.tool_call, trajectories.written_calls(steps) if steps else called))
            reply["tools"] = [call["name"] for call in calls]
            reply["tool_calls"] = calls if any(len(call) > 1 for call in calls) else None
        return reply

    def _metadata(self) -> dict[str, Json]:
        own = _structured(self._take("metadata"))
        metadata = own if isinstance(own, dict) else {} if own is None else {"metadata": own}
        for column, value in self._rest.items():
            name = plain_name(column)
            if name in SCORING_COLUMNS and value:
                self._leave_out(f"its `{name}`, which is only kept in `metadata`")
            while name in metadata:
                name += "_"
            metadata[name] = _structured(value)
            self.kept[column] = None
        return metadata
