"""A conversation as graders see it: what came before an answer, and one turn as an attempt of its own."""

from giteval.records.base import Json
from giteval.records.replay.marks import Times
from giteval.records.runs import Attempt, Exchange, LiveAttempt

_TEXTS_OF_A_TURN = ("answer", "interrupts", "tool_calls", "unconfirmed_calls", "contexts", "citations", "metadata")
_OF_THE_WHOLE = ("fused_context", "entities", "usage", "timings", "counters", "trace_summary")


def history(turns: list[Exchange]) -> list[dict[str, Json]]:
    """Every message before the last answer."""
    messages: list[dict[str, Json]] = []
    for turn in turns:
        is_said = turn.user is not None
        messages.append({"role": "user" if is_said else "resume", "content": turn.user if is_said else turn.resume})
        asked = {"interrupts": turn.interrupts} if turn.interrupts else {}
        messages.append({"role": "assistant", "content": turn.answer or "", **asked})
    return messages[:-1]


def at_turn(attempt: Attempt, number: int) -> Attempt:
    """It has no answer where that turn was not recorded."""
    turns = (attempt.turns or [])[:number]
    turn = turns[-1] if len(turns) == number else Exchange()
    fields: dict[str, Json] = {name: getattr(turn, name) for name in (*_TEXTS_OF_A_TURN, "latency", "cost")}
    fields |= dict.fromkeys(_OF_THE_WHOLE)
    fields |= {"turns": turns, "tools": None if turn.tool_calls is None else [call.name for call in turn.tool_calls]}
    if replayed := attempt.replayed:
        latency = next(iter(replayed.times.turns[number - 1 : number]), None)
        fields["replayed"] = replayed.model_copy(update={"times": Times(latency=latency)})
    # A record does not say in which turn or field a mask is.
    masked = [name for name in attempt.masked or () if name in ("turns", "world")]
    fields["masked"] = [*masked, *((*_TEXTS_OF_A_TURN, "tools") if "turns" in masked else ())] or None
    if isinstance(attempt, LiveAttempt):
        fields["unmasked"] = at_turn(attempt.unmasked, number)
    return attempt.model_copy(update=fields)
