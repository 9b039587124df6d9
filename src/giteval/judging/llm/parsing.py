"""Finds the judge's verdict in its reply. It tolerates wrapping, and never guesses or clamps."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from giteval.judging.llm.repairing import repaired_object
from giteval.records.base import Json
from giteval.records.judgments import JudgeCall
from giteval.records.settings import UNIT, Scale
from giteval.runtime.jsonable import jsonable
from giteval.wording import preview

_MAX_REPLY = 200_000
_THINKING = re.compile(r"(?s)\A.*</think(?:ing)?>")
_OBJECT_START = re.compile(r"""\{\s*(?:"|'\w+'\s*:|(?:score|reason|winner)\s*:)""")
_MOST_REPAIRS = 20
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


def _objects(text: str, key: str) -> Iterator[tuple[int, int, Json]]:
    """Each outermost object that mentions `key`, with its span. One that is beyond repair gives None."""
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
        if key in value if value is not None else f'"{key}"' in text[start : position + len(key) + 2]:
            yield start, position, value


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
    text = _THINKING.sub("", call.reply or "")
    if len(text) > _MAX_REPLY or re.match(r"\s*<think", text):
        raise UnusableError("the reply does not come to a verdict")
    shown = call.messages[-1]["content"]
    # An answer can hold a verdict of its own, for the judge to repeat.
    found = [item for item in _objects(text, key) if item[2] is None or text[item[0] : item[1]] not in shown]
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


def read_verdict(call: JudgeCall, scale: Scale = UNIT) -> Reading:
    verdict = final_object(call, "score")
    reason = verdict.get("reason")
    if verdict["score"] is None:
        raise UnusableError(f"the judge could not tell: {reason}")
    score = read_score(verdict["score"], scale=scale)
    if not isinstance(reason, str):
        raise UnusableError("the verdict gives no reason")
    return Reading(score, reason)


def read_winner(call: JudgeCall) -> Reading:
    """Its score is 1 for the answer that was shown first, 0 for the other, and a half for a tie."""
    verdict = final_object(call, "winner")
    winner, reason = str(verdict["winner"]).strip().lower().removeprefix("answer "), verdict.get("reason")
    if winner not in _WINNERS:
        raise UnusableError(f'the winner is {preview(str(verdict["winner"]), 40)}, and not "A", "B" or "tie"')
    if not isinstance(reason, str):
        raise UnusableError("the verdict gives no reason")
    return Reading(_WINNERS[winner], reason)
