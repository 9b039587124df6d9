"""What a judge is shown after its prompt: the calls and the world that a criterion `sees`."""

from dataclasses import dataclass

from giteval.analysis.calls.tool_calls import may_lack_calls
from giteval.analysis.sample import UNKNOWN, Sample, judge_reads
from giteval.judging.outcomes import Pending
from giteval.records.base import Json
from giteval.records.definitions import Criterion
from giteval.records.encoding.codec import as_text, digest

_TITLES = {
    "tool_calls": "The tools that the answerer called, in order",
    "unconfirmed_calls": "Calls that the answerer's model asked for, and that may or may not have been made",
    "world": "The state that the answerer left behind",
}
_WHOLE_CONVERSATION = (
    "The question is a conversation, and the answer is its last message. "
    "Hold all that the assistant said in it to the rubric, unless the rubric is about the last message alone."
)
_CUT = " [cut]"


@dataclass(frozen=True)
class PromptEvidence:
    # Empty where the prompt shows all that is needed.
    text: str
    cut: bool = False


def prompt_evidence(sample: Sample, criterion: Criterion, limit: int) -> PromptEvidence | Pending:
    parts = [_WHOLE_CONVERSATION] if sample.case.is_conversation and not criterion.turn else []
    cut = False
    for name in (name for name in _TITLES if name in judge_reads(criterion)):
        if name == "unconfirmed_calls" and not sample.attempt.unconfirmed_calls:
            continue
        if getattr(sample.attempt, name) is None:
            return Pending(UNKNOWN[name])
        value = sample.field(name)
        title = _TITLES[name]
        if name == "tool_calls" and (any("args" not in call for call in value) or may_lack_calls(sample.attempt)):
            return Pending(UNKNOWN[name])
        if len(as_text(value)) > limit:
            if name == "world" or (value := _with_shorter_results(value, limit)) is None:
                return Pending(f"`{name}` is over the judge's {limit:,} characters. Raise `judge.context_chars`.")
            title += f", with long results shortened where they end in{_CUT}"
            cut = True
        # The tag is a hash of the data, so the data cannot contain it and close it early.
        tag = f"{name}-{digest([sample.answer, value])[:8]}"
        parts.append(f"{title}:\n<{tag}>\n{as_text(value)}\n</{tag}>")
    closing = ["Take that into account, and reply in the form that was asked for."] if parts else []
    return PromptEvidence("\n\n".join([*parts, *closing]), cut)


def _with_shorter_results(calls: list[dict[str, Json]], limit: int) -> list[dict[str, Json]] | None:
    """Names and arguments are what is judged, so they are never cut."""
    room = limit - len(as_text([call | {"result": _CUT} for call in calls]))
    if room < 0:
        return None
    share = room // len(calls)
    return [
        call | {"result": text[:share] + _CUT} if len(text := as_text(call.get("result", ""))) > share else call
        for call in calls
    ]
