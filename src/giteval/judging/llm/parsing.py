"""Finds the judge's verdict in its reply. It tolerates wrapping, and never guesses or clamps."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from giteval.analysis.answers.json_values import parsed
from giteval.analysis.answers.thinking import without_thinking
from giteval.judging.llm.repairing import repaired_object
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.records.judgments import JudgeCall
from giteval.records.settings import UNIT, Scale
from giteval.runtime.json_paths import items_of
from giteval.runtime.jsonable import jsonable
from giteval.wording import preview

_MAX_REPLY = 200_000
_OBJECT_START = re.compile(r"""\{\s*(?:"|'\w+'\s*:|(?:score|reason|winner)\s*:)""")
_MOST_REPAIRS = 20
_MOST_WRAPPERS = 4
_RULING = re.compile(r"(?i)overall|total|final|pass|verdict|score|grade|rating")
_REASON_KEYS = ("reason", "reasons", "reasoning", "rationale", "explanation", "justification")
_WINNERS = {"a": 1.0, "tie": 0.5, "b": 0.0}


class UnusableError(Exception):
    """Why a reply is no verdict."""


@dataclass(frozen=True)
class Reading:
    """What one round said. `score` is None when the question did not apply, as with no claims to check."""

    score: float | None
    reason: str
    details: Json = None


def _without_rivals(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    fields = dict(pairs)
    if any(name != "reason" and fields[name] is not value and fields[name] != value for name, value in pairs):
        raise UnusableError("the reply holds several verdicts that disagree")
    return fields


# Models write real line breaks inside strings, which changes no meaning.
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_rivals)


def _unwrapped(value: Json, key: str, depth: int = 0) -> Iterator[dict[str, Json]]:
    """The outermost objects that have `key`, with their keys in lower case."""
    if isinstance(value, dict) and any(name.lower() == key for name in value):
        yield _without_rivals([(name.lower(), item) for name, item in value.items()])
    elif depth < _MOST_WRAPPERS:
        parts = _parts(value)
        found = [list(_unwrapped(item, key, depth + 1)) for _, item in parts]
        if any(found) and any(_may_rule(*part) for part, inner in zip(parts, found, strict=True) if not inner):
            raise UnusableError("the reply has a verdict on a part, beside what may be another in another form")
        yield from chain.from_iterable(found)


def _parts(value: Json) -> list[tuple[str, Json]]:
    if isinstance(value, dict):
        return list(value.items())
    return [
        ("", item) for item in (parsed(value) if isinstance(value, str) else value if isinstance(value, list) else ())
    ]


def _may_rule(name: str, value: Json) -> bool:
    """Beside its verdict, a wrapper may hold only remarks."""
    return bool(_RULING.search(name)) or not all(isinstance(item, str) for item in items_of(value))


def _objects(text: str, key: str) -> Iterator[tuple[int, int, Json]]:
    """Each object that has `key`, with the span of the outermost one around it. One beyond repair gives None."""
    position = repairs = 0
    while match := _OBJECT_START.search(text, position):
        start = match.start()
        try:
            try:
                value, position = _DECODER.raw_decode(text, start)
            except json.JSONDecodeError as error:
                repairs += 1
                mended = repaired_object(text, start) if repairs <= _MOST_REPAIRS else None
                value, position = mended or (None, max(error.pos, start + 1))
        except (RecursionError, ValueError):
            raise UnusableError("the reply is nested too deeply, or holds an endless number") from None
        if value is None and f'"{key}"' in text[start : position + len(key) + 2]:
            yield start, position, None
        for inner in _unwrapped(value, key):
            yield start, position, inner


def _is_repeated(written: str, verdict: dict[str, Json], shown: str) -> bool:
    """An answer can hold a verdict of its own, for the judge to repeat, perhaps inside a wrapper."""
    inner = _squeezed(json.dumps(verdict, ensure_ascii=False))
    return written in shown or (inner != _squeezed(written) and inner in _squeezed(shown))


def _squeezed(text: str) -> str:
    return re.sub(r"""[\s"'\\]|(?<=\d)\.0+\b|(?<=\.\d)0+\b""", "", text).lower()


def _labelled_lines(text: str, shown: str) -> dict[str, Json] | None:
    """Small models often write `Reason: ...` and `Score: 1` on lines of their own, which says the same."""
    scores, reasons = (
        list(re.finditer(rf"(?im)^[ *]*{label}[ *]*:[ *]*(\S.*?)[ *]*$", text)) for label in ("score", "reason")
    )
    if len(scores) != 1 or len(reasons) != 1 or scores[0][0].strip() in shown:
        return None
    return {"score": scores[0][1], "reason": reasons[0][1]}


def final_object(call: JudgeCall, key: str) -> dict[str, Json]:
    if call.error:
        raise UnusableError(call.error)
    if call.finish_reason == "length":
        limit = call.params.get("max_tokens") or call.params.get("max_completion_tokens") or "the model's own"
        raise UnusableError(f"the reply was cut at the token limit ({limit}); raise `judge.params.max_tokens`")
    if not (call.reply or "").strip():
        raise UnusableError(f"the reply was empty (finish reason: {call.finish_reason})")
    text = without_thinking(call.reply or "").answer
    if len(text) > _MAX_REPLY or not text:
        raise UnusableError("the reply does not come to a verdict")
    shown = call.messages[-1]["content"]
    found = [
        (start, end, value)
        for start, end, value in _objects(text, key)
        if value is None or not _is_repeated(text[start:end], value, shown)
    ]
    if not found and key == "score" and (labelled := _labelled_lines(text, shown)):
        return labelled
    if not found or found[-1][2] is None:
        raise UnusableError(f'the reply holds no complete JSON object with "{key}": {preview(text, 160)}')
    start, _, final = found[-1]
    rivals = [end for _, end, value in found[:-1] if value is not None and value[key] != final[key]]
    if rivals and "final" not in text[rivals[-1] : start].lower():
        raise UnusableError("the reply holds several verdicts that disagree")
    return dict(jsonable(final))


def read_score(value: Json, what: str = "the score", scale: Scale = UNIT) -> float:
    if isinstance(value, str) and re.fullmatch(r"-?\d{1,7}(\.\d+)?", value):
        value = float(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not scale.holds(value):
        raise UnusableError(f"{what} is {preview(str(value), 40)}, which is no number from {scale}")
    return float(value)


def _reason_of(verdict: dict[str, Json]) -> str:
    """A list of reasons, or a mapping of them, becomes one line."""
    given = next((verdict[name] for name in _REASON_KEYS if verdict.get(name) is not None), None)
    if isinstance(given, dict):
        given = [f"{name}: {as_text(item)}" for name, item in given.items()]
    if not (isinstance(given, str) or (isinstance(given, list) and given)):
        raise UnusableError("the verdict gives no reason")
    return given if isinstance(given, str) else "; ".join(map(as_text, given))


def read_verdict(call: JudgeCall, scale: Scale = UNIT) -> Reading:
    verdict = final_object(call, "score")
    if verdict["score"] is None:
        raise UnusableError(f"the judge could not tell: {_reason_of(verdict)}")
    return Reading(read_score(verdict["score"], scale=scale), _reason_of(verdict))


def read_winner(call: JudgeCall) -> Reading:
    """Its score is 1 for the answer that was shown first, 0 for the other, and a half for a tie."""
    verdict = final_object(call, "winner")
    winner = str(verdict["winner"]).strip().lower().removeprefix("answer ")
    if winner not in _WINNERS:
        raise UnusableError(f'the winner is {preview(str(verdict["winner"]), 40)}, and not "A", "B" or "tie"')
    return Reading(_WINNERS[winner], _reason_of(verdict))
