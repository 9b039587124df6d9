"""The layers inside the agent. Only a complete trace can show what did not happen, so all of them need one."""

import re
from collections import Counter
from collections.abc import Iterator

from giteval.analysis.diagnosis.facts import Facts, flat, raw_text
from giteval.analysis.text import content_words, words
from giteval.records.diagnoses import Finding, Layer
from giteval.records.encoding.codec import as_text
from giteval.wording import counted, listed, preview, quoted

_REPEATS = 3
_QUESTION_SHARE = 0.8
_CUT_OFF = ("length", "max_tokens", "content_filter")
_GARBLED = re.compile(
    r"\[object Object\]|<[\w.]+ object at 0x[0-9a-f]+>|\{\{?\s*(?:question|query|input|context|passages)\s*\}\}?"
)
_LAYER_OF_STEP: dict[str, Layer] = {"model": "model", "retrieval": "retrieval"}


def _searched(facts: Facts) -> bool:
    return bool(facts.steps("retrieval", "tool")) or facts.attempt.contexts is not None


def retrieval(facts: Facts) -> Iterator[Finding]:
    searches = facts.steps("retrieval")
    results = facts.results
    rank = facts.target_rank
    steps = [number for number, _ in searches]
    wanted = listed(facts.sources) or listed(map(quoted, facts.gold))
    if errors := [(number, step) for number, step in searches if step.error and not rank]:
        yield Finding(
            layer="retrieval", text=f"The search failed: {preview(errors[0][1].error or '', 200)}", steps=[errors[0][0]]
        )
    elif not facts.needs_evidence or not _searched(facts) or not facts.can_see_target:
        return
    elif not results and (searches or facts.attempt.contexts is not None):
        asked = f" for {listed(quoted(as_text(step.input or '')) for _, step in searches)}" if searches else ""
        yield Finding(
            layer="retrieval",
            text=f"The search{asked} found nothing, where {wanted} was needed.",
            steps=steps,
            blocks=facts.sources,
        )
    elif results and rank is None:
        found = list(dict.fromkeys(context.reference for _, context in results if context.reference))
        if any(facts.is_from_source(context) for _, context in results):
            text = f"{wanted} was retrieved, but not the part that holds {quoted(facts.gold[0])}."
        else:
            instead = f": {listed(found)}" if found else ""
            text = f"{wanted} was not retrieved. The search gave {counted(len(results), 'other result')}{instead}."
        yield Finding(layer="retrieval", text=text, steps=steps or [n for n, _ in results if n], blocks=facts.sources)
    elif rank and (shown := _shown_above(facts, rank)):
        text = f"{wanted} is at rank {rank} of {len(results)}, and only the first {shown} reached the prompt."
        yield Finding(layer="retrieval", text=text, steps=steps, blocks=facts.sources)


def _shown_above(facts: Facts, rank: int) -> int:
    """How many results reached a prompt, if they are just the first few and the target is not one."""
    shown = [facts.prompt_with(context) is not None for _, context in facts.results]
    count = sum(shown)
    return count if count < rank and all(shown[:count]) else 0


def agent_loop(facts: Facts) -> Iterator[Finding]:
    assert facts.trace is not None
    steps = facts.steps()
    error = facts.attempt.error
    turns = counted(len(facts.steps("model")), "turn")
    broken = [(number, step) for number, step in steps if step.error]
    if error and facts.trace.stop_reason in ("step_budget", "interrupt"):
        yield Finding(layer="agent_loop", text=f"It stopped after {turns}: {error}", steps=[len(steps)])
    elif error and not any(step.kind in _LAYER_OF_STEP for _, step in broken):
        yield Finding(
            layer="agent_loop",
            text=f"Its own code failed: {preview(str(error), 300)}",
            steps=[n for n, _ in broken[-1:]],
        )
    calls = [
        (number, (step.name, as_text(step.input))) for number, step in facts.steps("tool") or facts.steps("retrieval")
    ]
    for call, count in Counter(call for _, call in calls).items():
        if count >= _REPEATS:
            text = f"It called {call[0]} {count} times with {preview(call[1])}."
            yield Finding(layer="agent_loop", text=text, steps=[number for number, made in calls if made == call])
    for number, step in [(number, step) for number, step in broken if step.kind == "tool"][:1]:
        yield Finding(
            layer="agent_loop", text=f"Its call of {step.name} failed: {preview(step.error or '', 200)}", steps=[number]
        )
    for criterion, judgment in facts.failed_on(("tool_called", "max_cost")):
        yield Finding(
            layer="agent_loop",
            text=f"{criterion.id} failed after {turns}: {judgment.reason}",
            steps=[n for n, _ in facts.steps("tool")],
        )
    if facts.needs_evidence and not error and not _searched(facts) and not _gold_was_shown(facts):
        yield Finding(
            layer="agent_loop", text=f"It answered after {turns} with no retrieval at all.", blocks=facts.sources
        )
    if lost := _lost_reply(facts):
        yield Finding(
            layer="agent_loop",
            text="The model's last reply holds the gold answer, and the final answer does not.",
            steps=[lost],
        )


def _gold_was_shown(facts: Facts) -> bool:
    """Gold that the question itself names is in every prompt, so it counts only if the case has no other gold."""
    asked = flat(facts.question)
    golds = [text for text in facts.gold if flat(text) not in asked]
    if facts.gold and not golds:
        golds = [text for text in facts.case.expected or () if words(text)] or facts.gold
    return any(flat(text) in prompt for text in golds for _, prompt in facts.prompts)


def _lost_reply(facts: Facts) -> int | None:
    golds = [flat(text) for text in facts.case.expected or () if text.strip()]
    last = facts.steps("model")[-1:]
    if facts.wrong_answer and last and not any(gold in flat(facts.attempt.answer) for gold in golds):
        return last[0][0] if any(gold in flat(last[0][1].output) for gold in golds) else None
    return None


def prompt(facts: Facts) -> Iterator[Finding]:
    calls = facts.steps("model")
    rank = facts.target_rank
    if not calls:
        return
    numbers = [number for number, _ in calls]
    asked = content_words(facts.question)
    shown = (content_words(facts.without_results(step.input)) for _, step in calls)
    if all(len(asked & held) < _QUESTION_SHARE * len(asked) for held in shown):
        yield Finding(layer="prompt", text="No prompt holds the question.", steps=numbers)
    if facts.needs_evidence and rank and not _shown_above(facts, rank):
        step, context = facts.results[rank - 1]
        if facts.prompt_with(context) is None:
            text = f"The evidence was retrieved at rank {rank}, but no prompt holds it."
            yield Finding(layer="prompt", text=text, steps=[*filter(None, [step]), *numbers], blocks=facts.sources)
    for number, call in calls:
        if (garbled := _GARBLED.search(raw_text(call.input))) and garbled[0] not in raw_text(facts.case.input):
            yield Finding(
                layer="prompt", text=f"The prompt holds {garbled[0]}, where a value should be.", steps=[number]
            )
        if isinstance(call.output, dict) and call.output.get("invalid_tool_calls"):
            text = f"The model's action was malformed: {preview(as_text(call.output['invalid_tool_calls']), 200)}"
            yield Finding(layer="prompt", text=text, steps=[number])


def model(facts: Facts) -> Iterator[Finding]:
    calls = facts.steps("model")
    rank = facts.target_rank
    for number, step in calls:
        if step.error and facts.attempt.error:
            yield Finding(layer="model", text=f"The model call failed: {preview(step.error, 200)}", steps=[number])
        elif (reason := str((step.details or {}).get("finish_reason")).lower()) in _CUT_OFF:
            yield Finding(layer="model", text=f"The reply was cut off (finish reason: {reason}).", steps=[number])
    if not calls or not facts.wrong_answer or _lost_reply(facts):
        return
    criterion, judgment = facts.wrong_answer[0]
    outcome = f"{criterion.id} failed all the same: {preview(judgment.reason, 200)}"
    judgments = [facts.judgment_hash(criterion)]
    if not facts.needs_evidence:
        # With no gold evidence named, nothing shows that what was retrieved was enough.
        if not facts.attempt.turns and (not facts.results or criterion.red_line or facts.case.expected == [""]):
            yield Finding(
                layer="model",
                text=f"The prompt held the question, and {outcome}",
                steps=[calls[-1][0]],
                judgments=judgments,
            )
    elif (shown := rank and facts.prompt_with(facts.results[rank - 1][1])) or (
        not facts.results and _gold_was_shown(facts)
    ):
        text = f"The evidence was in the prompt, and {outcome}"
        yield Finding(
            layer="model", text=text, steps=[shown or calls[-1][0]], blocks=facts.sources, judgments=judgments
        )


def slowest(facts: Facts) -> Iterator[Finding]:
    timed = [
        (step.duration, number, step) for number, step in facts.steps("model", "tool", "retrieval") if step.duration
    ]
    if facts.failed_on(("max_latency",)) and timed and not facts.attempt.replayed:
        seconds, number, step = max(timed, key=lambda item: item[0])
        text = f"It was too slow, and its slowest step is {step.name}, at {seconds:.3g} s."
        yield Finding(layer=_LAYER_OF_STEP.get(step.kind, "agent_loop"), text=text, steps=[number])


def citation(facts: Facts) -> Iterator[Finding]:
    if not facts.citation_failures:
        return
    manifest = facts.evaluation.collection
    citations = list(map(facts.attempt.own_name, facts.attempt.citations or ()))
    retrieved = {address for _, context in facts.results for address in facts.attempt.addresses_of(context)}
    judgments = [facts.judgment_hash(criterion) for criterion, _ in facts.citation_failures]
    if not citations:
        yield Finding(layer="citation", text="The answer cites nothing.", judgments=judgments)
    for cited in citations:
        if manifest and not manifest.outside and not manifest.holds(cited):
            owners = [name for name, d in manifest.documents.items() if cited.rpartition("#")[2] in d.blocks]
            problem = f"names a block that belongs to {owners[0]}" if len(owners) == 1 else "does not exist"
        elif retrieved and cited not in retrieved:
            problem = "was never retrieved"
        else:
            problem = f"does not support the answer{f'; {listed(facts.sources)} would' if facts.sources else ''}"
        yield Finding(layer="citation", text=f"The citation {cited} {problem}.", blocks=[cited], judgments=judgments)
