"""What the agent did, and where a conversation went wrong. The attempt itself is the evidence."""

from collections.abc import Iterator

from giteval.analysis.calls.tool_calls import calls_of, show_call
from giteval.analysis.diagnosis.facts import Facts, flat
from giteval.records.diagnoses import Finding
from giteval.wording import listed, preview, quoted


def actions(facts: Facts) -> Iterator[Finding]:
    calls = calls_of(facts.attempt)
    for criterion, judgment in facts.wrong_actions:
        text = f"{criterion.id} failed: {preview(judgment.reason, 400)}"
        if criterion.of and (calls or (calls is not None and not facts.attempt.unconfirmed_calls)):
            latest = listed((show_call(call.name, call.args) for call in calls[-3:]), 3)
            text += f". Its last calls: {latest}." if calls else ". It called no tool."
        steps = [number for number, step in facts.steps("tool") if step.name in text]
        yield Finding(layer="agent_loop", text=text, steps=steps, judgments=[facts.judgment_hash(criterion)])


def first_bad_turn(facts: Facts) -> str:
    """Says which turn first went wrong. It is empty if no single turn is at fault."""
    turns = facts.attempt.turns or []
    failed = [(c.turn, f"{c.id} failed: {preview(j.reason, 200)}") for c, j in facts.failed if c.turn]
    failed += [(number, "the agent failed") for number, turn in enumerate(turns, 1) if turn.answer is None]
    if not failed or (number := min(failed)[0]) > len(turns):
        return ""
    said = turns[number - 1].user
    return f"In turn {number}, after {'the resume' if said is None else quoted(said, 60)}, {min(failed)[1]}."


def conversation(facts: Facts) -> Iterator[Finding]:
    """Needs a whole trace, to tell a model that was not shown the earlier turns from one that was."""
    turns = facts.attempt.turns or []
    wrong = [criterion for criterion, _ in facts.wrong_answer]
    if not (turns and wrong and facts.prompts):
        return
    criterion = min(wrong, key=lambda criterion: criterion.turn or len(turns))
    number = criterion.turn or len(turns)
    said = [flat(turn.user) for turn in turns[:number] if turn.user]
    steps = [step for step, prompt in facts.prompts if said and said[-1] in prompt]
    whole = [step for step, prompt in facts.prompts if all(text in prompt for text in said)]
    judgments = [facts.judgment_hash(criterion)]
    outcome = f"{criterion.id} failed: {preview(facts.evaluation.judgment(judgments[0]).reason, 200)}"
    if whole:
        text = f"The prompt held the conversation up to turn {number}, and {outcome}"
        yield Finding(layer="model", text=text, steps=whole[:1], judgments=judgments)
    elif steps:
        text = f"No prompt of turn {number} holds all the earlier turns, and {outcome}"
        yield Finding(layer="prompt", text=text, steps=steps[:1], judgments=judgments)
