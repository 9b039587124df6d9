"""Logs of chats. A row is a conversation, a request with its reply, or one message."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from giteval.engine.production.exports.entries import Entry, as_id, as_messages, decoded, seconds
from giteval.errors import invalid_plan
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import first_given, path_keys, value_at
from giteval.runtime.messages.blocks import ARGUMENT_KEYS
from giteval.suites.importers.columns import NAMES
from giteval.wording import quoted

NAME = "a log of chats"
# Each field that `--column` takes, with the names under which it is found unasked.
COLUMNS = {
    "id": ("trace_id", "id", "request_id", "uuid"),
    "conversation": ("conversation_id", "thread_id", "session_id", "chat_id", "ticket_id", "session", "thread"),
    "turns": (
        "messages",
        "conversation",
        "conversations",
        "transcript",
        "turns",
        "dialog",
        "dialogue",
        "chat",
        "history",
    ),
    "input": (*NAMES["input"], "user_message", "user_query", "request", "inputs", "message", "user"),
    "answer": (
        *NAMES["answer"],
        "answer",
        "reply",
        "completion",
        "assistant",
        "assistant_message",
        "bot_response",
        "bot",
    ),
    "contexts": NAMES["contexts"],
    "tools": NAMES["tools"],
    "role": ("role", "from", "sender", "speaker", "author"),
    "text": ("content", "text", "value", "message", "body"),
    "time": ("timestamp", "created_at", "start_time", "time", "ts", "created", "date"),
}
_ROLES = {
    **dict.fromkeys(("customer", "client", "visitor", "caller", "end_user", "end-user"), "user"),
    **dict.fromkeys(("bot", "gpt", "agent", "function_call"), "assistant"),
    "observation": "tool",
}

_SPEAKER = re.compile(rf"(?im)^({'|'.join(['user', 'human', 'assistant', 'ai', 'system', *_ROLES])}):")


@lru_cache(maxsize=4096)
def _squeezed(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def header_score(cells: list[str]) -> int:
    return len(set(map(_squeezed, cells)) & {_squeezed(name) for names in COLUMNS.values() for name in names})


def is_row(piece: dict[str, Json], *, holds_items: bool) -> bool:
    """Of a mapping with a list under a name that envelopes use too, such as `results`."""
    names = set(map(_squeezed, piece))
    asks, answers = (not names.isdisjoint(map(_squeezed, COLUMNS[side])) for side in ("input", "answer"))
    return header_score(list(piece)) > 2 or (asks and (answers or not holds_items))


@dataclass
class ChatLog:
    mapped: Mapping[str, str]
    # The first time that could not be read, with its place.
    odd_time: str | None = None

    def _values(self, row: dict[str, Json], field: str) -> Iterator[Json]:
        """Best first."""
        columns = {_squeezed(column): value for column, value in row.items() if value not in (None, "")}
        named = self.mapped.get(field)
        if named and _squeezed(named) not in columns and (keys := path_keys(named)):
            columns[_squeezed(named)] = value_at(decoded(columns.get(_squeezed(keys[0]))), keys[1:])
        names = map(_squeezed, [named] if named else COLUMNS[field])
        return (columns[name] for name in names if columns.get(name) is not None)

    def _value(self, row: dict[str, Json], field: str) -> Json:
        return next(self._values(row, field), None)

    def _message(self, given: Json) -> Json:
        """In a form that the reader of messages knows."""
        if not isinstance(given, dict) or not isinstance(role := self._value(given, "role"), str):
            return given
        role = role.strip().lower()
        own = {key: decoded(value) for key, value in given.items() if key == "tool_calls" and value}
        content = {} if given.keys() & {"content", "parts"} else {"content": self._value(given, "text")}
        if role == "function_call":
            # ShareGPT's.
            content = {"content": None, "tool_calls": [decoded(self._value(given, "text"))]}
        return given | own | content | {"role": _ROLES.get(role, role)}

    def entry(self, row: Json, place: str) -> Entry:
        row = {"messages": row} if isinstance(row, list) else row
        if not isinstance(row, dict):
            raise invalid_plan(place, "a row of a log is a mapping, or a list of messages.")
        name, conversation = as_id(self._value(row, "id")), as_id(self._value(row, "conversation"))
        start = seconds(time := self._value(row, "time"))
        if conversation and time is not None and start is None:
            self.odd_time = self.odd_time or f"{place}: the time {quoted(as_text(time), 40)}"
        listed = next((v for v in map(_listed, self._values(row, "turns")) if isinstance(v, list) and v), [])
        answer = self._value(row, "answer")
        if not listed and answer is None and isinstance(self._value(row, "role"), str):
            if conversation is None:
                fix = "Name its column with `--column conversation=HEADER`."
                raise invalid_plan(place, f"this is one message, and nothing says of which conversation. {fix}")
            return Entry(conversation, row, "message", self._message(row), start, conversation)
        # Beside messages, `user` is who wrote them.
        asked = self._value({k: v for k, v in row.items() if k != "user" or not listed}, "input")
        content = {
            "id": name or conversation,
            "messages": [self._message(m) for one in listed for m in self._pair(one)],
            "input": decoded(asked) if as_text(asked).startswith(("{", "[")) else asked,
            "answer": said if isinstance(said := decoded(answer), dict | list) and _holds_messages(said) else answer,
            "contexts": decoded(self._value(row, "contexts")),
            "tool_calls": next(map(decoded, self._values(row, "tools")), _if_calls(decoded(row.get("tools")))),
            "error": row.get("error"),
        }
        said_by = {
            role: [m.get("content") for m in content["messages"] if value_at(m, ["role"]) == role]
            for role in ("user", "assistant")
        }
        sides = {"input": [asked, *said_by["user"]], "output": [answer, *said_by["assistant"]]}
        return Entry(None, sides | row, "chat", content, start, conversation)

    def _pair(self, turn: Json) -> list[Json]:
        """A turn may hold both sides, as `{user: …, bot: …}` does."""
        if not isinstance(turn, dict) or self._value(turn, "role") or "type" in turn:
            return [turn]
        unmapped = ChatLog({})
        asked, answer = unmapped._value(turn, "input"), unmapped._value(turn, "answer")
        return [*(as_messages(asked, "user") or ()), *(as_messages(answer, "assistant") or ())] or [turn]


def _listed(value: Json) -> Json:
    """A transcript may be one text, in which each message starts a line with who said it."""
    if not isinstance(value := decoded(value), str):
        return value
    _, *parts = _SPEAKER.split(value)
    return [{"role": role, "content": text.strip()} for role, text in zip(parts[::2], parts[1::2], strict=True)]


def _if_calls(tools: Json) -> Json:
    """A request's `tools` are those on offer, which have no arguments."""
    are_calls = (
        isinstance(tools, list)
        and tools
        and all(isinstance(one, dict) and one.keys() & set(ARGUMENT_KEYS) for one in tools)
    )
    return tools if are_calls else None


def _holds_messages(value: Json) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, dict) and first_given(first, "role", "choices", "candidates", "messages") is not None
