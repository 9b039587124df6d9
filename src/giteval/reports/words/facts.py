"""What a person who rules on an answer is shown: everything that its grader could read, but not its verdict."""

from giteval.analysis.human.review_queue import ReviewItem
from giteval.analysis.human.sampling import LabelRequest
from giteval.analysis.sample import FIELDS, NAMED_ONLY, Sample, judge_reads
from giteval.records.definitions import Criterion
from giteval.records.encoding.codec import as_text
from giteval.reports.words import phrases

# Each fact is one text or more, such as the chunks of a retrieval.
ShownFacts = dict[str, list[str]]
ORDER = (
    *("input", "conversation", "expected", "fused_context", "contexts", "citations", "entities", "hops"),
    *("expected_tools", "tool_calls", "unconfirmed_calls", "world", "answer", "rule", "also_recorded"),
)


def _texts(sample: Sample, name: str) -> list[str]:
    value = sample.field(name)
    if name == "contexts":
        return [f"[{c.reference or rank}] {c.text}" for rank, c in enumerate(sample.attempt.contexts or (), 1)]
    if name in ("answer", "expected"):
        return [text or "(empty)" for text in dict.fromkeys([sample.answer] if name == "answer" else value or ())]
    if name == "tool_calls" and value:
        return list(map(as_text, value))
    # That no tool was called, or that the world is empty, is evidence too.
    return [as_text(value)] if value or (value is not None and name in NAMED_ONLY) else []


def _message(message: dict[str, object]) -> str:
    role = "agent" if message["role"] == "assistant" else message["role"]
    asked = f" (interrupts: {as_text(message['interrupts'])})" if "interrupts" in message else ""
    return f"{role}: {as_text(message['content'])}{asked}"


def _read(whole: Sample, criterion: Criterion, reads: tuple[str, ...], rule: list[str]) -> ShownFacts:
    sample = whole.about(criterion)
    found = {name: _texts(sample, name) for name in reads}
    if sample.attempt.turns:
        found["conversation"] = list(map(_message, sample.field("input")))
    found["input"] = [] if sample.attempt.turns else [as_text(sample.input)]
    if criterion.turn and not criterion.check:
        # The case's gold is for its last answer.
        found["expected"] = []
    found["rule"] = rule
    others = [name for name in found if name not in (*ORDER, "turns")]
    found["also_recorded"] = [f"{name}: {text}" for name in others for text in found[name]]
    return {name: found[name] for name in ORDER if found.get(name)}


def to_label(ask: LabelRequest) -> ShownFacts:
    criterion = ask.criterion
    # Without `min`, which is on the judge's scale and which a label outlives.
    rule = ask.rubric or criterion.judge or f"Its {title(criterion.metric or '').lower()} is good enough."
    return _read(Sample(ask.case, ask.attempt), criterion, judge_reads(criterion), [rule])


def to_review(item: ReviewItem) -> ShownFacts:
    """A check or a metric may be the user's own function, which can read any field."""
    criterion = item.criterion
    reads = judge_reads(criterion) if criterion.judge else (*judge_reads(criterion), *FIELDS, *NAMED_ONLY)
    rule = phrases.rule(criterion) if criterion.value is None else f"{criterion.check} {as_text(criterion.value)}"
    return _read(Sample(item.case, item.attempts[0].attempt), criterion, reads, list(filter(None, [rule, item.rubric])))


def flat(facts: ShownFacts) -> dict[str, str]:
    return {name: "\n".join(texts) for name, texts in facts.items()}


def title(fact: str) -> str:
    return fact.replace("_", " ").capitalize()
