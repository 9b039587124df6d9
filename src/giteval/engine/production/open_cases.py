"""The cases that nothing decides yet, each with what the agent is recorded to have said and done."""

from dataclasses import dataclass

from giteval.errors import invalid_plan
from giteval.execution.agents.recorded import replies_to
from giteval.execution.replies.reading import BadReplyError, read_reply
from giteval.execution.replies.thinking import with_thinking_apart
from giteval.judging.registry import is_built_in_check
from giteval.records.base import Json
from giteval.records.definitions import Case, Criterion
from giteval.records.encoding.attachments import words_of
from giteval.records.encoding.codec import as_text, digest
from giteval.records.metrics import METRICS
from giteval.records.runs import ToolCall
from giteval.reports.words.conversations import Speech
from giteval.runtime.messages.chat import usual_role
from giteval.suites.agents import recorded_line
from giteval.suites.editing.row_files import RowFile
from giteval.suites.files.places import Fields, as_json, where
from giteval.suites.loader import LoadedSuite

_OTHER_DEFAULTS = {"tool_calls": "expected_tools", "cites": None, "interrupted": None}


@dataclass(frozen=True)
class GoldSpeech(Speech):
    # False for what the case gives the agent, such as an earlier answer.
    is_recorded: bool = False
    contexts: tuple[dict[str, Json], ...] = ()
    error: str | None = None


@dataclass(frozen=True)
class OpenCase:
    case: Case
    criteria: list[Criterion]
    speeches: list[GoldSpeech]
    # The last answer, and the calls of all turns. None where they are unknown.
    answer: str | None
    calls: list[dict[str, Json]] | None
    mark: str

    @property
    def reads(self) -> set[str | None]:
        """The fields of gold that its criteria read."""
        return set(map(gold_read_by, self.criteria))

    @property
    def lacks(self) -> list[str]:
        return _lacking(self.case, self.criteria)


def _lacking(case: Case, criteria: list[Criterion]) -> list[str]:
    return sorted({field for field in map(gold_read_by, criteria) if field and getattr(case, field) is None})


def gold_read_by(criterion: Criterion) -> str | None:
    if criterion.metric in METRICS:
        return "expected" if METRICS[criterion.metric].needs == "expected" else None
    is_default = criterion.value is None and is_built_in_check(criterion)
    return _OTHER_DEFAULTS.get(criterion.check or "", "expected") if is_default else None


def open_cases(suite: LoadedSuite) -> tuple[dict[int, str], dict[int, str]]:
    """By position: those that have no criterion or lack one's gold, and those that only the suite's criteria decide."""
    waiting, shared = {}, {}
    for position, (name, case) in enumerate(suite.written.items()):
        criteria = suite.definitions.criteria_of(name)
        if not criteria or _lacking(case, criteria):
            waiting[position] = name
        elif not any(map(gold_read_by, criteria)) and case.criteria == suite.definitions.suite.criteria:
            shared[position] = name
    return waiting, shared


def recorded_rows(suite: LoadedSuite, name: str, rows: list[Fields]) -> list[Fields]:
    return [row for row in rows if name in (row.get("case"), suite.former_ids.get(str(row.get("case"))))]


def _replies(suite: LoadedSuite, case: Case) -> list[dict[str, Json]]:
    """Of its first recorded line, one for each turn."""
    for row in recorded_rows(suite, case.id, RowFile.of_answers(suite).read())[:1]:
        line = recorded_line(row, [])
        try:
            return [_read(reply, case) for reply in (replies_to(case.turns, line) if case.is_conversation else [line])]
        except (ValueError, BadReplyError) as error:
            raise invalid_plan(where(row), f"this recorded line cannot be read: {error}. Mend it.") from None
    return []


def _read(reply: dict[str, Json], case: Case) -> dict[str, Json]:
    if reply.get("error"):
        return {"error": reply["error"]}
    read = dict[str, Json](with_thinking_apart(read_reply(reply, case.input)))
    return read | ({"unconfirmed_calls": []} if reply.get("calls_unknown") else {})


def _said_by_agent(reply: dict[str, Json]) -> GoldSpeech:
    return GoldSpeech(
        "assistant",
        reply.get("answer"),
        [(number, ToolCall(**call)) for number, call in enumerate(reply.get("tool_calls") or (), 1)],
        is_recorded=True,
        contexts=tuple(reply.get("contexts") or ()),
        error=reply.get("error") and as_text(reply["error"]),
    )


def open_case(suite: LoadedSuite, name: str) -> OpenCase:
    case = suite.definitions.cases[name]
    replies = _replies(suite, case)
    if case.turns:
        asked = [[GoldSpeech("user", as_text(turn.resume) if turn.user is None else turn.user)] for turn in case.turns]
    elif isinstance(case.input, list):
        asked = [[GoldSpeech(usual_role(str(m["role"])), words_of(m.get("content"))) for m in case.input]]
    else:
        asked = [[GoldSpeech("user", as_text(case.input))]]
    # A simulated user goes on from there.
    asked += [
        [GoldSpeech("user", as_text(reply.get("metadata", {}).get("user", "")))] for reply in replies[len(asked) :]
    ]
    speeches = [
        speech for at, turn in enumerate(asked) for speech in (*turn, *map(_said_by_agent, replies[at : at + 1]))
    ]
    is_whole = len(replies) == len(asked) and not any(reply.get("error") for reply in replies)
    are_known = is_whole and all("tool_calls" in reply and "unconfirmed_calls" not in reply for reply in replies)
    return OpenCase(
        case=case,
        criteria=suite.definitions.criteria_of(name),
        speeches=speeches,
        answer=replies[-1].get("answer") if is_whole else None,
        calls=[call for reply in replies for call in reply["tool_calls"]] if are_known else None,
        mark=digest([as_json(suite.case_rows[name], exact=True), replies])[:16],
    )
