"""Says in a few words how a request differs from the recording's, with a short diff."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from difflib import SequenceMatcher
from functools import cache

from giteval.execution.protocols.events import MISSHAPEN
from giteval.execution.wire.asking import UnreadRequestError, model_request, prompt_of
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.records.replay.traffic import Party
from giteval.runtime.json_paths import items_of, json_in
from giteval.runtime.messages.transcripts import names_in
from giteval.wording import listed

_LINES_A_SIDE = 3
_AROUND = 50
_WIDTH = 200
# Matching lines takes time by their square.
_MOST_LINES = 2000
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%B %d", "%b %d", "%d %B", "%d %b", "%A", "%a")
_CLOCK = re.compile(r"(?<![\d:])\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?")
_RANDOM = re.compile(
    r"(?i)(?<![a-z\d])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|\d{10,}(?:\.\d+)?|[\da-f]{8,}"
    r"|(?=[a-z\d]*\d)(?=[a-z\d]*[a-z])[a-z\d]{16,})(?![a-z\d])"
)
_MESSAGES = {"user": "the user's message", "assistant": "an earlier reply in the prompt"}


@dataclass(frozen=True)
class Sent:
    party: Party
    # With plain masks.
    parts: list[str]
    at: str


@dataclass(frozen=True)
class Difference:
    what: str
    diff: list[str] = field(default_factory=list)
    is_volatile: bool = False


def title(request: Sent) -> str:
    names = {"model": "a request to the model", "user": "a request to the simulated user"}
    return names.get(request.party) or f"`{request.parts[0].partition('?')[0]}`"


def difference(old: Sent, new: Sent) -> Difference:
    before, after = _facts(old), _facts(new)
    changed = [name for name in after | before if before.get(name) != after.get(name)]
    if not changed:
        return Difference(f"{title(new)} differs behind a mask, or came in another order")
    name = changed[0]
    was, now = before.get(name), after.get(name)
    subject = name.partition("\0")[0]
    if was is None or now is None:
        what = f"{subject} {'is new' if was is None else 'is gone'}"
    else:
        is_one_line = subject == "the system prompt" and max(map(len, _changed_lines(was, now))) == 1
        what = f"{'one line of ' * is_one_line}{subject} changed"
    is_volatile = {"the model", "the model's address"}.isdisjoint(changed) and all(
        _steady(lost, old.at) == _steady(gained, new.at)
        for lost, gained in (_without_common_lines(before.get(key, ""), after.get(key, "")) for key in changed)
    )
    party = "for the simulated user, " * (new.party == "user")
    return Difference(party + what, short_diff(was or "", now or ""), is_volatile)


def _facts(request: Sent) -> dict[str, str]:
    """By what people call them, the most telling first. What follows a NUL only keeps the names apart."""
    address, *parts = request.parts
    body: dict[str, Json] = {}
    for part in parts:
        fields = found if isinstance(found := json_in(part), dict) else {"body": part}
        for key, value in fields.items():
            body[key] = [*items_of(body[key]), *items_of(value)] if key in body else value
    if request.party == "service":
        fields = {f"`{key}` in {title(request)}": _readable(value) for key, value in body.items()}
        return {"the address of a request to a service": address} | fields
    path, _, server = address.partition(" ")[2].rpartition(" at ")
    whole = {f"`{key}` in the request": _readable(value) for key, value in body.items()}
    return _asked(path, body) | {"the model's address": f"{path} at {server}"} | whole


def _asked(path: str, body: dict[str, Json]) -> dict[str, str]:
    try:
        if (found := model_request(path, body)) is None:
            return {}
        messages = [message for message in prompt_of(found[1]) if isinstance(message, dict)]
    except (UnreadRequestError, *MISSHAPEN):
        return {}
    system = [message for message in messages if message.get("role") in ("system", "developer")]
    facts = {"the model": found[2]}
    facts |= {"the system prompt": "\n".join(as_text(m.get("content")) for m in system)} if system else {}
    for tool in items_of(found[1].tools):
        facts[f"the tool {listed(f'`{name}`' for name in names_in(tool))}"] = _readable(tool)
    tools = {call.get("id"): call.get("name") for message in messages for call in message.get("tool_calls") or ()}
    for position, message in enumerate(message for message in messages if message not in system):
        tool = message.get("name") or tools.get(message.get("tool_call_id"))
        result = f"the result of `{tool}`" if tool else "a tool's result"
        subject = result if message.get("role") == "tool" else _MESSAGES.get(message.get("role", ""), "a message")
        said = (as_text(message[key]) for key in ("content", "tool_calls") if message.get(key))
        facts[f"{subject}\0{position}"] = "\n".join(said)
    return facts


def _readable(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)


@cache
def _dates_around(day: str) -> re.Pattern[str]:
    """That day in some time zone, as people write it."""
    days = (date.fromisoformat(day) + timedelta(days=days) for days in (0, -1, 1))
    written = [one.strftime(form) for one in days for form in _DATES]
    spellings = [*written, *(re.sub(r"\b0", "", text) for text in written)]
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, spellings))})(?![a-z\d])")


def _steady(text: str, at: str) -> str:
    """Without what changes by itself. A date counts only if it is that of the request."""
    text = _dates_around(at[:10]).sub("\0", re.sub(r"\\+[nrt]", " ", text))
    return _RANDOM.sub("\0", _CLOCK.sub("\0", text))


def _without_common_lines(was: str, now: str) -> tuple[str, str]:
    old, new = was.split("\n"), now.split("\n")
    if len(old) != len(new):
        return was, now
    lost, gained = zip(*(pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]), ("", ""), strict=True)
    return "\n".join(lost), "\n".join(gained)


def _alike_at_first(first: Sequence[object], second: Sequence[object]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(first), len(second)))


def _changed_lines(was: str, now: str) -> tuple[list[str], list[str]]:
    old, new = was.split("\n") if was else [], now.split("\n") if now else []
    same = _alike_at_first(old, new)
    old, new = old[same : same + _MOST_LINES], new[same : same + _MOST_LINES]
    changes = [opcode for opcode in SequenceMatcher(None, old, new).get_opcodes() if opcode[0] != "equal"]
    return [line for _, a, b, _, _ in changes for line in old[a:b]], [line for *_, c, d in changes for line in new[c:d]]


def short_diff(was: str, now: str) -> list[str]:
    old, new = _changed_lines(was, now)
    lines = []
    for sign, own, other in (("-", old, new), ("+", new, old)):
        for position, line in enumerate(own[:_LINES_A_SIDE]):
            same = _alike_at_first(line, other[position]) if position < len(other) else 0
            start = max(0, same - _AROUND) if len(line) > _WIDTH else 0
            end = start + _WIDTH
            lines.append(f"{sign} {'…' * bool(start)}{line[start:end]}{'…' * (len(line) > end)}")
        lines += [f"{sign} … and {len(own) - _LINES_A_SIDE:,} more"] * (len(own) > _LINES_A_SIDE)
    return lines
