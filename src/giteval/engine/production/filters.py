"""`--where`, and the search for a field by name that it shares with the conversation's id."""

import operator
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from giteval.engine.production.exports.entries import decoded, seconds
from giteval.errors import nearest, refusal
from giteval.records.base import Json
from giteval.runtime.masking.secrets import Masker
from giteval.wording import listed, quoted

_CONDITION = re.compile(r"(?s)\s*([^=!<>~]+?)\s*(!=|<=|>=|==?|<|>|~)\s*(.+)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# An id in one of these belongs to what was said, such as a tool's argument.
_SAID = {"input", "inputs", "output", "outputs", "messages", "events", "content"}
# Best first.
_CONVERSATION_IDS = ("conversationid", "threadid", "sessionid")
# Other names with a dot, such as `thread.id` and `mcp.session.id`, are of the machinery.
_DOTTED_IDS = re.compile(r"(?:conversation|(?<!mcp\.)session)\.id\.$")
_FEEDBACK = re.compile(r"feedback|thumbs?|rating|scores")
_MOST_KEPT = 500

Fact = tuple[str, Json]


@lru_cache(maxsize=2**14)
def _plain(path: str) -> str:
    """So that `userId` is `user_id`, and a name matches only whole parts."""
    return f".{re.sub(r'[ _-]', '', path.casefold())}."


def facts(value: Json, path: str = "", *, with_said: bool) -> Iterator[Fact]:
    """Each value with the keys that lead to it."""
    if isinstance(value, str) and path.endswith("metadata"):
        value = decoded(value)
    if isinstance(value, dict):
        for key, item in value.items():
            if with_said or key not in _SAID:
                yield from facts(item, f"{path}.{key}" if path else key, with_said=with_said)
    elif isinstance(value, list):
        for item in value:
            yield from facts(item, path, with_said=with_said)
    elif value is not None and value != "":
        yield path, value


@lru_cache(maxsize=2**14)
def conversation_rank(path: str) -> int | None:
    """None unless the field names a conversation. The lowest has the best claim."""
    parts = _plain(path).strip(".").split(".")
    if _SAID.intersection(parts):
        return None
    name = "".join(parts[-2:]) if _DOTTED_IDS.search(_plain(path)) else parts[-1]
    return _CONVERSATION_IDS.index(name) if name in _CONVERSATION_IDS else None


@lru_cache(maxsize=2**14)
def is_feedback(path: str) -> bool:
    return bool(_FEEDBACK.search(path.casefold())) and not _SAID.intersection(path.split(".")[:1])


def _text(value: Json) -> str:
    return str(value).strip().casefold()


def _comparable(value: Json, wanted: str) -> tuple[Json, Json]:
    if _DATE.match(wanted) and None not in (times := (seconds(value), seconds(wanted.upper()))):
        return times
    with suppress(ValueError, OverflowError):
        return float(value), float({"true": 1, "false": 0}.get(wanted, wanted))
    return _text(value), wanted


@dataclass
class Condition:
    name: str
    sign: str
    wanted: list[str]
    # Some of the values that the field had, for when none fits.
    seen: dict[str, None] = field(default_factory=dict)

    @classmethod
    def of(cls, written: str) -> "Condition":
        if not (parts := _CONDITION.fullmatch(written)):
            fix = "Write it as FIELD=VALUE, or with !=, ~, <, <=, > or >=."
            raise refusal("usage", "--where", f"{quoted(written)} is no condition. {fix}")
        return cls(parts[1], parts[2], list(map(_text, parts[3].split("|"))))

    def is_met_by(self, path: str, value: Json) -> bool:
        """For `!=`, whether it has the value that it must not have."""
        if _plain(self.name) not in _plain(path):
            return False
        if len(self.seen) < 8:
            self.seen[str(value)] = None
        if self.sign == "~":
            return any(wanted in _text(value) for wanted in self.wanted)
        pairs = (_comparable(value, wanted) for wanted in self.wanted)
        if self.sign in _ORDERS:
            # A word is neither above nor below a number.
            return any(_ORDERS[self.sign](a, b) for a, b in pairs if not (isinstance(b, str) and _is_number(b)))
        return any(
            _text(value) == wanted or (a == b and len(wanted) < 16)
            for wanted, (a, b) in zip(self.wanted, pairs, strict=True)
        )


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d*\.?\d+", text))


class Filter:
    """A trace passes if it meets every condition, each in any of its parts."""

    def __init__(self, written: list[str]) -> None:
        self.conditions = list(map(Condition.of, written))
        self._passing = sum(1 << at for at, condition in enumerate(self.conditions) if condition.sign != "!=")
        self._names: set[str] = set()

    def marks(self, found: list[Fact]) -> int:
        """A bit for each condition. Those of a trace's parts are joined with `|`."""
        if self.conditions and len(self._names) < _MOST_KEPT:
            self._names.update(path.removeprefix("around.") for path, _ in found)
        met = (any(condition.is_met_by(*fact) for fact in found) for condition in self.conditions)
        return sum(is_met << at for at, is_met in enumerate(met))

    def passes(self, marks: int) -> bool:
        return marks == self._passing

    def refuse_unknown_fields(self) -> None:
        for condition in (condition for condition in self.conditions if not condition.seen):
            names = self._names | {name.rpartition(".")[2] for name in self._names}
            near = [name for name in names if condition.name.casefold() in name.casefold()]
            advice = nearest(condition.name, near or names)
            raise refusal("usage", "--where", f"no trace has the field {condition.name!r}. {advice}")

    def values_seen(self) -> str:
        masker = Masker()
        return " ".join(
            f"`{condition.name}` has {listed((quoted(masker.text(value), 30) for value in condition.seen), 7)}."
            for condition in self.conditions
        )
